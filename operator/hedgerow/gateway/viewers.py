"""People at the gateway: who may look at which ledger, and what the view needs from the cluster."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from aiohttp import web

from hedgerow.engine.engine import Engine
from hedgerow.gateway.callers import refuse
from hedgerow.git.objects import Objects

T = TypeVar("T")

# Whatever agents wrote is served as text, and never as a page.
PLAIN = {"Content-Type": "text/plain; charset=utf-8"}
# Not the event loop's own threads, which deliveries wait for.
_READERS = ThreadPoolExecutor(2, thread_name_prefix="view")


@dataclass(frozen=True)
class Viewer:
    """May read every ledger of one namespace."""

    namespace: str
    admin: bool = False
    """May also back them up and restore them."""


class Place(Protocol):
    """Where the ledgers are served. A repository is named `namespace/name`."""

    async def viewer(self, token: str) -> Viewer | None:
        """May raise `Unverifiable`."""

    def engine(self, repository: str) -> Engine | None:
        """None unless its ledger is open."""

    def directory(self, repository: str) -> Path | None:
        """Where its ledger belongs, even if that cannot be opened."""

    async def reopen(self, repository: str) -> None: ...

    def live_log(self, repository: str, attempt: str, follow: bool) -> AsyncGenerator[bytes, None] | None:
        """The runner's output, if the attempt has a pod that started."""


PLACE: web.AppKey[Place] = web.AppKey("place")
VIEWER = web.RequestKey("viewer", Viewer)


def repository_of(request: web.Request) -> str:
    return f"{request.match_info['namespace']}/{request.match_info['repository']}"


def engine_of(request: web.Request) -> Engine:
    repository = repository_of(request)
    if engine := request.app[PLACE].engine(repository):
        return engine
    if request.app[PLACE].directory(repository) is None:
        raise missing(f"Repository {repository}")
    message = f"the ledger of {repository} is not open; the Repository's status says why"
    raise refuse(web.HTTPServiceUnavailable, "LedgerClosed", message)


def missing(what: str) -> web.HTTPException:
    return refuse(web.HTTPNotFound, "NotFound", f"there is no {what}")


async def aside(engine: Engine, function: Callable[[Objects], T]) -> T:
    """Reads git objects off the ledger's thread, so that no viewer holds up a landing."""

    def read() -> T:
        with contextlib.closing(Objects(engine.directory)) as objects:
            return function(objects)

    return await asyncio.wrap_future(_READERS.submit(read))


async def stream(request: web.Request, blocks: AsyncIterator[bytes]) -> web.StreamResponse:
    response = web.StreamResponse(headers=PLAIN)
    await response.prepare(request)
    async for block in blocks:
        await response.write(block)
    return response
