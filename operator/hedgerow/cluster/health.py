"""The probes, `/metrics` and webhooks."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from hedgerow.cluster import webhooks


def application(ready: Callable[[], bool], hooks: webhooks.Webhooks | None = None) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        return (
            web.Response(text="ok\n") if ready() else web.Response(status=503, text="reading the cluster\n")
        )

    app = web.Application()
    app.add_routes(
        [
            web.get("/healthz", alive),
            web.get("/readyz", readiness),
            web.get("/metrics", make_aiohttp_handler()),
        ]
    )
    if hooks:
        app.router.add_post(webhooks.PATH, hooks.take)
    return app
