"""What people may read of a ledger, below `/view/<namespace>/<repository>/`. See `docs/view.md`."""

import contextlib
from itertools import islice
from typing import Any

from aiohttp import web

from hedgerow.api.candidate import CandidatePhase
from hedgerow.contract.model import Model
from hedgerow.contract.resources import normalise
from hedgerow.coordinator.tasks import Wait
from hedgerow.engine.engine import Engine, now
from hedgerow.gate.writes import resources_of
from hedgerow.gateway import audit, changes
from hedgerow.gateway.callers import refuse
from hedgerow.gateway.viewers import PLACE, PLAIN, aside, engine_of, missing, stream
from hedgerow.ledger.records import UNDECIDED, Claim, Manifest

routes = web.RouteTableDef()

BASE = "/{namespace}/{repository}"
MAX_HISTORY = 1000
_DIGEST = "{digest:sha256:[0-9a-f]{64}}"
_IN_BRIEF = {
    "task",
    "uid",
    "generation",
    "state",
    "at",
    "attempts",
    "candidate",
    "commit",
    "reason",
    "message",
}

Json = dict[str, Any]


def _whole(record: Model | None) -> Json | None:
    return record.model_dump(mode="json") if record else None


def _wait(wait: Wait | None) -> Json | None:
    return {"reason": wait.reason, "message": wait.message, "failed": wait.failed} if wait else None


def _brief(claim: Claim) -> Json:
    return claim.model_dump(mode="json", include=_IN_BRIEF) | {"attempt": claim.attempt}


def _holding(claim: Claim) -> Json:
    return _brief(claim) | {"paths": claim.paths, "resources": claim.resources, "runner": claim.runner}


def _line(engine: Engine) -> list[Json]:
    tasks, waits = engine.coordinator.tasks, engine.coordinator.waits
    return [
        {"task": name, "paths": task.spec.paths, "resources": task.spec.resources, "needs": task.spec.needs}
        | (_wait(wait) or {})
        for name, wait in waits.items()
        if (task := tasks.get(name))
    ]


@routes.get(BASE + "/overview")
async def overview(request: web.Request) -> web.Response:
    engine = engine_of(request)

    def look() -> Json:
        ledger = engine.ledger
        candidates = (ledger.candidates.get(claim.candidate) for claim in ledger.live())
        return {
            "repository": engine.name,
            "branch": engine.spec.branch,
            "now": now(),
            "suspended": engine.coordinator.spec.suspend,
            "target": ledger.target,
            "queue": ledger.queue,
            "epoch": ledger.terms.epoch,
            "policyGeneration": ledger.terms.generation,
            "problem": _wait(engine.problem()),
            "claims": [_holding(claim) for claim in ledger.live()],
            "line": _line(engine),
            "candidates": [_whole(each) for each in candidates if each and each.phase in UNDECIDED],
            "runs": [
                {"check": run.definition.label, "number": run.number, "commit": run.commit}
                | {"tree": run.tree, "members": run.members}
                for run in engine.queue.runs
            ],
        }

    return web.json_response(await engine.read(look))


@routes.get(BASE + "/tasks")
async def tasks(request: web.Request) -> web.Response:
    engine = engine_of(request)
    return web.json_response(await engine.read(lambda: [_brief(c) for c in engine.ledger.claims.values()]))


@routes.get(BASE + "/tasks/{task}")
async def task(request: web.Request) -> web.Response:
    engine, name = engine_of(request), request.match_info["task"]

    def look() -> Json:
        ledger = engine.ledger
        claim, wait = ledger.claims.get(name), engine.coordinator.waits.get(name)
        if claim is None and name not in engine.coordinator.tasks:
            raise missing(f"task {name} in the ledger of {engine.name}")
        # A name can be used again. What the earlier task of that name did is not this one's.
        wanted = engine.coordinator.tasks.get(name)
        claim = claim if claim and (wanted is None or wanted.uid == claim.uid) else None
        uid = claim.uid if claim else None
        history = [state for state in islice(ledger.history(name), MAX_HISTORY) if state.uid == uid][::-1]
        attempts = dict.fromkeys(state.attempt for state in history if state.attempt)
        candidates = sorted(
            (c for c in ledger.candidates.values() if c.uid == uid), key=lambda c: c.submitted_at
        )
        landed = (ledger.receipt(c.contract_digest) for c in candidates if c.phase == CandidatePhase.LANDED)
        return {
            "claim": _whole(claim),
            "wait": _wait(wait),
            "history": [_brief(state) for state in history],
            "manifests": [_whole(found) for attempt in attempts if (found := ledger.manifest(attempt))],
            "candidates": [_whole(candidate) for candidate in candidates],
            "receipt": _whole(next(landed, None)),
        }

    return web.json_response(await engine.read(look))


@routes.get(BASE + "/holders")
async def holders(request: web.Request) -> web.Response:
    engine = engine_of(request)
    asked, resource = request.query.get("path", ""), request.query.get("resource", "")
    path = asked.rstrip("/")

    def look() -> list[Json]:
        index = engine.ledger.index
        if path:
            names = resources_of(path, engine.ledger.terms.policy)
            found = [*index.holders(path), *(t for name in names for t in index.resource_holders(name))]
            # A folder is held by whoever holds something in it.
            if asked.endswith("/") or changes.is_folder(engine.ledger.objects, engine.ledger.target, path):
                found += [holder for holder, _ in index.conflicts(changes.below(path), ())]
        else:
            found = index.resource_holders(normalise(resource))
        return [_holding(engine.ledger.claims[name]) for name in dict.fromkeys(found)]

    try:
        return web.json_response(await engine.read(look))
    except ValueError as error:
        raise refuse(web.HTTPBadRequest, "InvalidRequest", f"name a path or a resource: {error}") from None


async def _manifest(request: web.Request) -> tuple[Engine, Manifest]:
    engine, attempt = engine_of(request), request.match_info["attempt"]
    if (manifest := await engine.read(lambda: engine.ledger.manifest(attempt))) is None:
        raise missing(f"attempt {attempt} in the ledger")
    return engine, manifest


async def _diff(request: web.Request, engine: Engine, base: str, head: str) -> web.StreamResponse:
    target = await engine.read(lambda: engine.ledger.target)
    start = await aside(engine, lambda objects: changes.start(objects, base, head, target))
    if start is None:
        raise missing(f"commit {head} in the ledger")
    async with contextlib.aclosing(
        changes.diff(engine.directory, start, head, "stat" in request.query)
    ) as diff:
        return await stream(request, diff)


@routes.get(BASE + "/candidates/{name}/diff")
async def candidate_diff(request: web.Request) -> web.StreamResponse:
    engine, name = engine_of(request), request.match_info["name"]
    if (candidate := engine.ledger.candidates.get(name)) is None:
        raise missing(f"candidate {name} in the ledger")
    return await _diff(request, engine, candidate.base, candidate.head)


@routes.get(BASE + "/attempts/{attempt}/diff")
async def attempt_diff(request: web.Request) -> web.StreamResponse:
    engine, manifest = await _manifest(request)
    return await _diff(request, engine, manifest.base, manifest.work or manifest.base)


@routes.get(BASE + "/attempts/{attempt}/transcript")
async def transcript(request: web.Request) -> web.StreamResponse:
    engine, manifest = await _manifest(request)
    if manifest.transcript:
        return _stored(engine, manifest.transcript.digest)
    if live := request.app[PLACE].live_log(engine.name, manifest.attempt, "follow" in request.query):
        async with contextlib.aclosing(live):
            return await stream(request, live)
    raise missing(f"transcript of {manifest.attempt}: no runner of it has started in a pod")


def _stored(engine: Engine, digest: str) -> web.StreamResponse:
    if not (path := engine.ledger.artifacts.path(digest)).is_file():
        raise missing(f"artifact {digest}; the Repository's spec.retention may have ended")
    return web.FileResponse(path, headers=PLAIN)


@routes.get(f"{BASE}/artifacts/{_DIGEST}")
async def artifact(request: web.Request) -> web.StreamResponse:
    return _stored(engine_of(request), request.match_info["digest"])


@routes.get(f"{BASE}/receipts/{_DIGEST}")
async def receipt(request: web.Request) -> web.Response:
    engine, digest = engine_of(request), request.match_info["digest"]
    if (found := await engine.read(lambda: engine.ledger.receipt(digest))) is None:
        raise missing(f"receipt for the contract {digest}")
    return web.json_response(_whole(found))


@routes.get(BASE + "/commits/{commit:[0-9a-f]{4,40}}")
async def commit(request: web.Request) -> web.Response:
    engine, prefix = engine_of(request), request.match_info["commit"]
    target, policy = await engine.read(lambda: (engine.ledger.target, engine.ledger.terms.policy))
    try:
        found = await aside(engine, lambda objects: changes.footprint(objects, prefix, target, policy))
    except ValueError as error:
        raise refuse(web.HTTPBadRequest, "InvalidRequest", str(error)) from None
    return web.json_response(found)


@routes.get(BASE + "/audit")
async def audited(request: web.Request) -> web.Response:
    engine, since = engine_of(request), request.query.get("since", "")
    branch, halt = engine.spec.branch, engine.ledger.halt
    try:
        report = await aside(engine, lambda objects: audit.audit(objects, engine.name, branch, halt, since))
    except ValueError as error:
        raise refuse(web.HTTPBadRequest, "InvalidRequest", str(error)) from None
    return web.json_response(_whole(report))
