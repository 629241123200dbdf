"""Carries a workspace's calls from loopback to the gateway, through the API server's proxy.

Git and the agent's client speak HTTPS with a bearer token, and the proxy takes neither from them.
"""

import asyncio
import hmac
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
from aiohttp import web

from hedgerow.cli.view import TOKEN_HEADER
from hedgerow.gateway import tls

_SENT = ("Content-Type", "Content-Encoding", "Content-Length", "Accept", "Git-Protocol")


@contextmanager
def relay(socket_path: str, prefix: str, token: str, private: Path) -> Iterator[tuple[str, str]]:
    """Its address, and its certificate. It lends the user's Kubernetes rights, so it serves one token."""
    context, certificate = tls.server_context(private / "tls", "hedgerow")

    async def forward(request: web.BaseRequest) -> web.StreamResponse:
        shown = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(shown, f"Bearer {token}".encode()):
            raise web.HTTPUnauthorized
        if not request.path.startswith("/v1/") or ".." in request.path.split("/"):
            raise web.HTTPNotFound
        headers = {name: request.headers[name] for name in _SENT if name in request.headers}
        response = web.StreamResponse()
        try:
            async with session.request(
                request.method,
                f"http://localhost{prefix}{request.raw_path}",
                headers=headers | {TOKEN_HEADER: token},
                data=request.content if request.body_exists else None,
                allow_redirects=False,
            ) as answer:
                response.set_status(answer.status)
                response.content_type = answer.content_type
                await response.prepare(request)
                async for block in answer.content.iter_any():
                    await response.write(block)
        except (aiohttp.ClientError, ConnectionError) as error:
            if not response.prepared:
                raise web.HTTPBadGateway(text=str(error)) from None
            if request.transport:
                request.transport.abort()
        return response

    async def start() -> tuple[aiohttp.ClientSession, web.ServerRunner]:
        runner = web.ServerRunner(web.Server(forward, auto_decompress=False), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        connector = aiohttp.UnixConnector(socket_path)
        return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()), runner

    async def stop() -> None:
        await session.close()
        await runner.cleanup()

    loop = asyncio.new_event_loop()
    session, runner = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"https://localhost:{runner.addresses[0][1]}", certificate
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
