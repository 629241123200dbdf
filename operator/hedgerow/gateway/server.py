"""The gateway's HTTP application: who may call, how much at once, and how failures are worded."""

import logging
from collections import Counter

from aiohttp import web
from aiohttp.typedefs import Handler

from hedgerow.contract.workspace import Answer
from hedgerow.gateway import attempt_calls, smart_http
from hedgerow.gateway.callers import CALLER, Authenticate, Unverifiable, refuse, reply
from hedgerow.ledger.refs import LedgerError

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 * 2**20
MAX_CALLS_AT_ONCE = 16
_MAX_TOKEN_LENGTH = 4096


def application(authenticate: Authenticate) -> web.Application:
    busy: Counter[str] = Counter()

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        try:
            plausible = scheme.lower() == "bearer" and token.isascii() and 0 < len(token) <= _MAX_TOKEN_LENGTH
            caller = await authenticate(token) if plausible else None
        except Unverifiable:
            raise refuse(
                web.HTTPServiceUnavailable, "Unavailable", "the token cannot be checked yet"
            ) from None
        if caller is None:
            raise refuse(web.HTTPUnauthorized, "Unauthorized", "the token is not valid here")
        request[CALLER] = caller
        # A holder that floods the gateway must still be able to keep its lease.
        if busy[token] >= MAX_CALLS_AT_ONCE and request.path != "/v1/heartbeat":
            raise refuse(
                web.HTTPTooManyRequests, "TooManyCalls", f"at most {MAX_CALLS_AT_ONCE} calls at once"
            )
        busy[token] += 1
        try:
            return await handler(request)
        except web.HTTPRequestEntityTooLarge as error:
            return reply(Answer(ok=False, reason="TooLarge", message=error.text or ""), error.status)
        except (LedgerError, OSError) as error:
            if not isinstance(error, ConnectionError):
                logger.exception("%s failed", request.path, extra={"repository": caller.engine.name})
            raise refuse(web.HTTPServiceUnavailable, "Unavailable", "the ledger cannot be written") from None
        finally:
            busy[token] -= 1
            if not busy[token]:
                del busy[token]

    app = web.Application(middlewares=[guard], client_max_size=MAX_BODY_BYTES)
    app.add_routes(smart_http.routes)
    app.add_routes(attempt_calls.routes)
    return app
