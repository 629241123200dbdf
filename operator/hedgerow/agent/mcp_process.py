"""Runs the MCP server only while it is in use: the SDK needs twice the memory of the whole sidecar."""

import http.client
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from time import monotonic

from hedgerow.agent.errors import Transient

_IDLE_SECONDS = 30


class McpProcess:
    """It keeps no sessions, so a client never notices that it was stopped in between."""

    def __init__(self, sidecar: str) -> None:
        self._sidecar = sidecar
        self._process: subprocess.Popen[bytes] | None = None
        self._port = 0
        self._lock = threading.Lock()
        self._callers, self._last_used = 0, 0.0

    @contextmanager
    def exchange(self, body: bytes, headers: Mapping[str, str]) -> Iterator[http.client.HTTPResponse]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            self._callers += 1
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=600)) as connection:
                try:
                    connection.request("POST", "/mcp", body, {**headers, "Content-Type": "application/json"})
                    response = connection.getresponse()
                except (OSError, http.client.HTTPException) as error:
                    raise Transient(f"the MCP server did not answer: {error}") from error
                yield response
        finally:
            with self._lock:
                self._callers -= 1
                self._last_used = monotonic()

    def stop(self, idle: float = _IDLE_SECONDS) -> None:
        """End it if nobody has used it for that many seconds. With 0, end it anyway."""
        with self._lock:
            if self._process and (not idle or (not self._callers and monotonic() - self._last_used > idle)):
                self._process.kill()
                self._process.wait()
                self._process = None

    def _start(self) -> None:
        # It inherits a socket that already listens, so a request simply waits for it to load.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self._port, descriptor = listener.getsockname()[1], listener.fileno()
            # -P: the working directory may be the runner's, and is no place to import from.
            command = [
                sys.executable,
                "-P",
                "-m",
                "hedgerow.agent.mcp_server",
                self._sidecar,
                str(descriptor),
            ]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[descriptor])
