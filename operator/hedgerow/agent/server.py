"""What the runner finds on localhost: the git remote, the hook, the operations and MCP."""

import http.client
import logging
import socket
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError

from hedgerow.agent import chunks, hooks
from hedgerow.agent.attempt import Attempt
from hedgerow.agent.client import BLOCK, PATIENCE
from hedgerow.agent.errors import Transient, WorkspaceError, patiently
from hedgerow.agent.lease import note
from hedgerow.agent.mcp_process import McpProcess
from hedgerow.agent.operations import perform
from hedgerow.agent.requests import OPERATIONS, READ_ONLY
from hedgerow.contract.model import Model, explain
from hedgerow.contract.workspace import Answer

log = logging.getLogger(__name__)

_REQUEST_LIMIT = 1 << 20
_BEFORE_PUSH = "/repo.git/info/refs?service=git-receive-pack"
_PUSH = "/repo.git/git-receive-pack"
_GIT_CALLS = {
    ("GET", "/repo.git/info/refs?service=git-upload-pack"),
    ("GET", _BEFORE_PUSH),
    ("POST", "/repo.git/git-upload-pack"),
    ("POST", _PUSH),
}
_GIT_HEADERS = ("Content-Type", "Content-Encoding", "Accept", "Git-Protocol", "User-Agent")


class Server(ThreadingHTTPServer):
    def __init__(
        self,
        listener: socket.socket,
        attempt: Attempt,
        mcp: McpProcess,
        admits: Callable[[socket.socket], bool] | None,
    ) -> None:
        super().__init__(listener.getsockname(), Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.attempt, self.mcp, self._admits = attempt, mcp, admits

    def verify_request(self, request: object, client_address: object) -> bool:
        return self._admits is None or (isinstance(request, socket.socket) and self._admits(request))


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)

    def do_POST(self) -> None:
        # The connection ends unless the whole body is read, or what is left would be taken for a request.
        self._last_request, self.close_connection = self.close_connection, True
        self._answering = self._reusable = False
        try:
            self._route()
        except ValidationError as error:
            self._refuse(400, "BadRequest", explain(error))
        except Transient as error:
            self._refuse(503, "Unreachable", str(error))
        except WorkspaceError as error:
            self._refuse(409, "Refused", str(error))
        except ValueError as error:
            self._refuse(400, "BadRequest", str(error))
        except ConnectionError:
            log.debug("the runner hung up")
        except OSError as error:
            self._refuse(500, "Failed", str(error))

    do_GET = do_DELETE = do_POST

    def _route(self) -> None:
        attempt, url = self.server.attempt, urlsplit(self.path)
        name = url.path.removeprefix("/")
        # On a laptop, a web page could call us too.
        host = urlsplit(f"//{self.headers.get('Host', '')}").hostname
        if "Origin" in self.headers or host not in ("127.0.0.1", "localhost"):
            self._refuse(403, "Forbidden", "Only programs in the workspace may call, at 127.0.0.1.")
        elif (self.command, self.path) in _GIT_CALLS:
            self._relay_git()
        elif self.command == "POST" and name.startswith("hook/"):
            call = self._read(hooks.CALL_LIMIT)
            decision = hooks.answer(name.removeprefix("hook/"), call, attempt.root, attempt.judge)
            self._send(200, "application/json", [decision.encode()])
        elif self.command == "POST" and name == "mcp":
            passed = {
                key: value
                for key, value in self.headers.items()
                if key.lower().startswith(("mcp-", "accept"))
            }
            with self.server.mcp.exchange(self._read(_REQUEST_LIMIT), passed) as response:
                self._relay(response)
        elif name in OPERATIONS and self.command == "POST":
            self._reply(
                perform(attempt, OPERATIONS[name].model_validate_json(self._read(_REQUEST_LIMIT) or "{}"))
            )
        elif name in READ_ONLY and self.command == "GET":
            self._reply(perform(attempt, OPERATIONS[name].model_validate(dict(parse_qsl(url.query)))))
        elif name in (*OPERATIONS, "mcp"):
            self._refuse(405, "BadRequest", "Use POST.")
        else:
            self._refuse(404, "NotFound", f"The operations are /{', /'.join(OPERATIONS)}.")

    def _relay_git(self) -> None:
        attempt = self.server.attempt
        if self.path == _BEFORE_PUSH:
            attempt.attach_outputs()
        headers = {name: self.headers[name] for name in _GIT_HEADERS if name in self.headers}
        blocks = chunks.received(self)
        start = _take(blocks, _REQUEST_LIMIT)
        # A short request is kept, so that it can be sent again. A pack flows through.
        whole = len(start) <= _REQUEST_LIMIT
        body = (start or None) if whole else chain([start], blocks)

        def relay() -> None:
            with attempt.client.exchange(self.command, f"/v1{self.path}", body, headers, 600) as response:
                try:
                    self._relay(response)
                except (OSError, http.client.HTTPException) as error:
                    log.warning("a git transfer broke off: %s", error)

        patiently(relay, PATIENCE if whole else 0)
        if self.path == _PUSH:
            attempt.runner_pushed()

    def _read(self, limit: int) -> bytes:
        if len(body := _take(chunks.received(self), limit)) > limit:
            raise ValueError(f"the request is larger than {limit >> 20} MiB")
        self._reusable = not self._last_request
        return body

    def _relay(self, response: http.client.HTTPResponse) -> None:
        kind = response.getheader("Content-Type", "text/plain")
        self._send(response.status, kind, iter(lambda: response.read1(BLOCK), b""))

    def _reply(self, message: Model, refusal: int = 409) -> None:
        status = refusal if isinstance(message, Answer) and not message.ok else 200
        self._send(status, "application/json", [message.model_dump_json().encode() + b"\n"])

    def _refuse(self, status: int, reason: str, message: str) -> None:
        if self._answering:
            return
        if self.path.startswith("/repo.git/"):
            # Git shows a refusal only if it is plain text.
            self._send(status, "text/plain", [f"{note(message)}\n".encode()])
        else:
            self._reply(Answer(ok=False, reason=reason, message=note(message)), status)

    def _send(self, status: int, kind: str, blocks: Iterable[bytes]) -> None:
        self._answering = True
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if not self._reusable:
            self.send_header("Connection", "close")
        chunks.send(self, blocks)
        self.close_connection = not self._reusable


def _take(blocks: Iterator[bytes], limit: int) -> bytes:
    """All of a body, or a little more than `limit` of it."""
    taken = bytearray()
    while len(taken) <= limit and (block := next(blocks, b"")):
        taken += block
    return bytes(taken)
