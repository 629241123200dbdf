"""Runs the MCP server only while it is in use: the SDK needs twice the memory of the whole sidecar."""

import http.client
import socket
import subprocess
import sys
import tempfile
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
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()
        self._callers, self._last_used = 0, 0.0

    @contextmanager
    def exchange(self, body: bytes, headers: Mapping[str, str]) -> Iterator[http.client.HTTPResponse]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            assert self._folder
            address = f"{self._folder.name}/mcp"
            self._callers += 1
        try:
            # The address only fills the Host header, which the SDK checks.
            with closing(http.client.HTTPConnection("127.0.0.1", 1)) as connection:
                try:
                    connection.sock = socket.socket(socket.AF_UNIX)
                    connection.sock.settimeout(600)
                    connection.sock.connect(address)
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
                assert self._folder
                self._folder.cleanup()

    def _start(self) -> None:
        # It inherits a socket that already listens, so a request simply waits for it to load.
        # A port would let other users of a shared host past the sidecar's own test of who calls.
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{self._folder.name}/mcp")
            listener.listen()
            descriptor = listener.fileno()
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
