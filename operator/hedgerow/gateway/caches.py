"""Dependency caches, by key. Only the sidecar of a pod may publish one, and the first to do so wins."""

import asyncio
import contextlib
import os
import tempfile
from pathlib import Path

from aiohttp import web

from hedgerow.contract.workspace import Answer
from hedgerow.gateway.callers import CALLER, attempt_of, refuse, reply

MAX_CACHE_BYTES = 2 * 2**30
MAX_STORED_BYTES = 4 * 2**30
# The ledgers are on the same volume, and they come first.
_SPARE_BYTES = 2**30
ROUTE = "/v1/caches/{key:[0-9a-f]{64}}"


def _path(request: web.Request) -> Path:
    caller = request[CALLER]
    if caller.outside or not (caller.attempt or caller.later):
        raise refuse(web.HTTPForbidden, "NotAPod", "caches are for the pods of runner profiles")
    return caller.engine.directory / "caches" / request.match_info["key"]


async def fetch(request: web.Request) -> web.StreamResponse:
    try:
        os.utime(path := _path(request))
    except FileNotFoundError:
        raise refuse(web.HTTPNotFound, "NoCache", "nobody has published that cache") from None
    return web.FileResponse(path, chunk_size=2**20)


async def publish(request: web.Request) -> web.Response:
    path, (engine, attempt) = _path(request), attempt_of(request)
    manifest = await engine.read(lambda: engine.ledger.holder_of(attempt) and engine.ledger.manifest(attempt))
    if not manifest or manifest.work:
        raise refuse(web.HTTPConflict, "TooLate", "a cache is published before the runner starts")
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix="draft-") as draft:
        async for block in request.content.iter_any():
            await asyncio.to_thread(draft.write, block)
            room = os.fstatvfs(draft.fileno())
            if draft.tell() > MAX_CACHE_BYTES or room.f_bavail * room.f_frsize < _SPARE_BYTES:
                message = f"a cache may have {MAX_CACHE_BYTES >> 30} GiB, and must leave the volume 1 GiB"
                return reply(Answer(ok=False, reason="TooLarge", message=message), 413)
        draft.flush()
        await asyncio.to_thread(os.fsync, draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return reply(Answer(ok=True, reason="Exists", message="another attempt published it first"))
    await asyncio.to_thread(_evict, path.parent)
    return reply(Answer(ok=True, reason="Published", message=""))


def _evict(folder: Path) -> None:
    """Keeps the ones that were used last."""
    found = []
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append((path.stat(), path))
    total = 0
    for status, path in sorted(found, key=lambda each: -each[0].st_mtime):
        if (total := total + status.st_size) > MAX_STORED_BYTES:
            path.unlink(missing_ok=True)
