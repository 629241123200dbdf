"""Checks the token that a pod presents: it is bound to that pod, and good for the gateway alone."""

import asyncio
from typing import NamedTuple

from cachetools import TLRUCache

from hedgerow.cluster.client import POD, TOKEN_REVIEW, ApiError
from hedgerow.cluster.context import ATTEMPT, ROLE, WORKSPACE, Context
from hedgerow.cluster.pods import AUDIENCE
from hedgerow.engine.engine import now
from hedgerow.gateway.callers import HOLDER_PREFIX, Caller, Unverifiable, holder, key_digest

_REMEMBERED = 100_000
_REVIEWS_AT_ONCE = 16


class _Pod(NamedTuple):
    namespace: str
    name: str
    uid: str


class Tokens:
    """A token is reviewed once an hour, so heartbeats cost the API server nothing. It dies with its pod."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._reviews = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._known: TLRUCache[str, _Pod | None] = TLRUCache(
            _REMEMBERED, lambda _, pod, at: at + (3600 if pod else 1)
        )

    async def authenticate(self, token: str) -> Caller | None:
        context = self._context
        if token.startswith(HOLDER_PREFIX):
            return await holder(context.engines, token)
        digest = key_digest(token)
        try:
            if digest not in self._known:
                self._known[digest] = await self._review(token)
            if (bound := self._known.get(digest)) is None:
                return None
            pod = context.pods.get(bound.namespace, bound.name) or await context.api.get(POD, *bound[:2])
        except ApiError:
            # Whoever this was may be a healthy holder.
            for served in context.engines.values():
                served.coordinator.leases.excuse_all(now())
            raise Unverifiable from None
        if (
            pod is None
            or pod["metadata"]["uid"] != bound.uid
            or ROLE not in pod["metadata"].get("labels", {})
        ):
            return None
        if (engine := context.engines.get(context.pods.key_of(pod).served)) is None:
            raise Unverifiable
        labels = pod["metadata"]["labels"]
        # A copy of a workspace, as `kubectl debug` makes one, has the labels and another name.
        return Caller(
            engine, bound.name if (labels[ROLE], labels.get(ATTEMPT)) == (WORKSPACE, bound.name) else None
        )

    async def _review(self, token: str) -> _Pod | None:
        async with self._reviews:
            body = {"spec": {"token": token, "audiences": [AUDIENCE]}}
            status = (await self._context.api.create(TOKEN_REVIEW, None, body))["status"]
        user = status.get("user", {})
        bound = [
            user.get("extra", {}).get(f"authentication.kubernetes.io/pod-{part}") for part in ("name", "uid")
        ]
        if not (status.get("authenticated") and AUDIENCE in status.get("audiences", ()) and all(bound)):
            return None
        namespace, served = user["username"].split(":")[2], self._context.settings.namespaces
        return _Pod(namespace, bound[0][0], bound[1][0]) if not served or namespace in served else None
