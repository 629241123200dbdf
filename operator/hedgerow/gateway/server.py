"""The gateway's HTTP application: who may call, how much at once, and how failures are worded."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from hedgerow.contract.workspace import Answer
from hedgerow.gateway import attempt_calls, backups, linked, report, scene, smart_http, view
from hedgerow.gateway.callers import CALLER, Authenticate, Unverifiable, refuse, reply
from hedgerow.gateway.viewers import PLACE, VIEWER, Place
from hedgerow.git.command import GitError
from hedgerow.git.objects import UnreadableObject
from hedgerow.ledger.refs import LedgerError

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 * 2**20
MAX_CALLS_AT_ONCE = 16
MAX_VIEWS_AT_ONCE = 64
# The API server's service proxy keeps `Authorization` to itself.
TOKEN_HEADER = "Hedgerow-Token"
_MAX_TOKEN_LENGTH = 4096
_VIEW = "/view/"

T = TypeVar("T")


def _token(request: web.Request) -> str:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    return request.headers.get(TOKEN_HEADER, bearer if scheme.lower() == "bearer" else "")


async def _identify(token: str, check: Callable[[str], Awaitable[T | None]]) -> T:
    try:
        found = await check(token) if token.isascii() and 0 < len(token) <= _MAX_TOKEN_LENGTH else None
    except Unverifiable:
        raise refuse(web.HTTPServiceUnavailable, "Unavailable", "the token cannot be checked yet") from None
    if found is None:
        raise refuse(web.HTTPUnauthorized, "Unauthorized", "the token is not valid here")
    return found


@contextmanager
def _counted(busy: Counter[str], who: str, limit: int | None) -> Iterator[None]:
    if limit and busy[who] >= limit:
        raise refuse(web.HTTPTooManyRequests, "TooManyCalls", f"at most {limit} calls at once")
    busy[who] += 1
    try:
        yield
    finally:
        busy[who] -= 1
        if not busy[who]:
            del busy[who]


def application(authenticate: Authenticate, place: Place | None = None) -> web.Application:
    """Without a `place`, only workspaces are served."""
    busy: Counter[str] = Counter()

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.apps[-1] is not app:
            return await handler(request)  # The view has a guard of its own.
        token = _token(request)
        caller = request[CALLER] = await _identify(token, authenticate)
        try:
            # A holder that floods the gateway must still be able to keep its lease.
            with _counted(busy, token, None if request.path == "/v1/heartbeat" else MAX_CALLS_AT_ONCE):
                return await handler(request)
        except web.HTTPRequestEntityTooLarge as error:
            return reply(Answer(ok=False, reason="TooLarge", message=error.text or ""), error.status)
        except (LedgerError, OSError) as error:
            if not isinstance(error, ConnectionError):
                logger.exception("%s failed", request.path, extra={"repository": caller.engine.name})
            raise refuse(web.HTTPServiceUnavailable, "Unavailable", "the ledger cannot be written") from None

    app = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    app.add_routes(smart_http.routes)
    app.add_routes(linked.routes)
    app.add_routes(attempt_calls.routes)
    if place:
        app.add_subapp(_VIEW, _for_people(place))
    return app


def _for_people(place: Place) -> web.Application:
    busy: Counter[str] = Counter()

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        viewer = request[VIEWER] = await _identify(_token(request), place.viewer)
        if request.match_info.get("namespace", viewer.namespace) != viewer.namespace:
            raise refuse(web.HTTPForbidden, "Forbidden", f"the token is for the namespace {viewer.namespace}")
        try:
            with _counted(busy, viewer.namespace, MAX_VIEWS_AT_ONCE):
                return await handler(request)
        except (LedgerError, GitError, UnreadableObject, OSError) as error:
            if not isinstance(error, ConnectionError):
                logger.exception("%s failed", request.path)
            # An answer that has begun can only be broken off.
            if request.writer.output_size and request.transport:
                request.transport.abort()
            message = "the ledger cannot be read; the operator's log says why"
            raise refuse(web.HTTPServiceUnavailable, "Unavailable", message) from None

    async def as_text(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})

    people = web.Application(middlewares=[guard])
    people[PLACE] = place
    people.on_response_prepare.append(as_text)
    people.add_routes(view.routes)
    people.add_routes(scene.routes)
    people.add_routes(backups.routes)
    people.add_routes(report.routes)
    return people
