"""The HTTP client under rate limits, redirects, proxies and bad replies. GitHub is the mock."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from hedgerow.forge import http
from hedgerow.git.transport import UpstreamError


@pytest.mark.parametrize(
    ("status", "headers", "message"),
    [(429, {"Retry-After": "30"}, ""), (403, {}, "You have exceeded a secondary rate limit.")],
)
def test_no_call_is_made_while_a_rate_limit_lasts(github, forge_world, monkeypatch, status, headers, message):
    github.protect()
    world = forge_world(github)
    github.calls.clear()
    github.interruptions = [(status, headers, message)]
    world.offer("a")
    for _ in range(3):
        world.sync(61)
    assert (len(github.calls), list(world.problems())) == (1, ["RateLimited"])
    real = http.time.monotonic
    monkeypatch.setattr(http.time, "monotonic", lambda: real() + 61)
    world.until_landed("a")


def test_the_pause_doubles_while_a_rate_limit_names_no_end(github, forge_world, monkeypatch):
    forge, limit = forge_world(github).link().forge, (403, {}, "You have exceeded a secondary rate limit.")
    began, asked_at = http.time.monotonic(), []
    github.interruptions = [limit] * 3
    for minute in range(10):
        monkeypatch.setattr(http.time, "monotonic", lambda minute=minute: began + 61 * minute)
        github.calls.clear()
        github.interruptions += [limit] * (minute == 8)
        with suppress(UpstreamError):
            forge.tip()
        asked_at += [minute] * len(github.calls)
    assert asked_at == [0, 1, 3, 7, 8, 9]


def test_reads_that_succeed_do_not_shorten_the_pause_of_a_limit_on_writes(github, forge_world, monkeypatch):
    forge, limit = forge_world(github).link().forge, (403, {}, "You have exceeded a secondary rate limit.")
    began, asked_at = http.time.monotonic(), []
    for minute in range(10):
        monkeypatch.setattr(http.time, "monotonic", lambda minute=minute: began + 61 * minute)
        with suppress(UpstreamError):
            forge.find("branch")
            github.interruptions = [limit]
            asked_at.append(minute)
            forge.open("branch", "title", "body")
    assert asked_at == [0, 1, 3, 7]


def test_a_redirect_is_not_followed(github, forge_world):
    world = forge_world(github)
    github.interruptions = [(301, {"Location": f"{github.site}/api/v3/elsewhere"}, "Moved Permanently")]
    with pytest.raises(UpstreamError, match="301 Moved Permanently"):
        world.link().forge.rules()


def test_a_server_that_the_secrets_authority_does_not_vouch_for_gets_nothing(github, forge_world):
    world = forge_world(github)
    del world.secret["ca.crt"]
    github.calls.clear()
    world.sync()
    assert (set(world.problems()), github.calls) == ({"UpstreamUnreachable", "ForgeUnreachable"}, [])


def test_git_and_the_api_go_through_the_secrets_proxy(github, forge_world, monkeypatch):
    """The forge's name resolves nowhere: only the proxy knows it."""
    port = int(github.site.rpartition(":")[2])

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked = self.request.recv(65536)
            if not asked.startswith(b"CONNECT github.example:443") or b"dXNlcjpwYXNz" not in asked:
                demand = b'Proxy-Authenticate: Basic realm="proxy"\r\nConnection: close'
                return self.request.sendall(b"HTTP/1.1 407 No\r\n%s\r\nContent-Length: 0\r\n\r\n" % demand)
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as server:
                other = {server: self.request, self.request: server}
                while block := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(block)
            return None

    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        github.protect()
        github.url = "https://github.example/team/shop.git"
        github.secret["proxy"] = f"http://user:pass@127.0.0.1:{proxy.server_address[1]}"
        world = forge_world(github)
        world.offer("a")
        world.until_landed("a")
        proxy.shutdown()


def test_an_empty_reply_is_a_named_fault_and_no_crash(github, forge_world, monkeypatch):
    world = forge_world(github)
    monkeypatch.setattr(http, "_content", lambda response: b"")
    with pytest.raises(UpstreamError, match="not JSON"):
        world.link().forge.rules()
