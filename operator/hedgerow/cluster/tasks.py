"""Reconciles one `WorkspaceOwnership`: hands it to the coordinator, tends its pods, and mirrors its claim."""

import asyncio
from dataclasses import dataclass

from pydantic import ValidationError

from hedgerow import metrics
from hedgerow.api.ownership import MUTABLE, OwnershipPhase, OwnershipSpec, OwnershipStatus
from hedgerow.cluster.client import Body
from hedgerow.cluster.context import Context, seconds
from hedgerow.cluster.finalizer import set_finalizer
from hedgerow.cluster.mirror import mirror
from hedgerow.cluster.pool import Pools
from hedgerow.cluster.statuses import task_status, waiting_status
from hedgerow.cluster.store import ARRIVAL, Key
from hedgerow.cluster.workspaces import Progress, Workspaces
from hedgerow.contract.model import explain
from hedgerow.coordinator.tasks import Task, Wait, wants_claim
from hedgerow.engine.engine import Engine, now

_FINISHED = (OwnershipPhase.LANDED, OwnershipPhase.FAILED)


@dataclass(frozen=True)
class _Parsed:
    version: tuple[str, int]
    task: Task | None
    """After a bad edit of a task that has begun, the task without the bad fields."""
    problem: Wait | None


def _seen(body: Body) -> OwnershipStatus:
    return OwnershipStatus.model_validate(body.get("status", {}), extra="ignore")


def _version(body: Body) -> tuple[str, int]:
    return body["metadata"]["uid"], body["metadata"]["generation"]


def _parse(body: Body) -> _Parsed:
    meta, seen, fields, problem = body["metadata"], _seen(body), body.get("spec", {}), None
    try:
        spec = OwnershipSpec.model_validate(fields)
    except ValidationError as error:
        problem = Wait("InvalidSpec", explain(error, "spec"), failed=True)
        bad = {str(detail["loc"][0]) for detail in error.errors() if detail["loc"]}
        if not (seen.generation and bad and bad <= set(MUTABLE)):
            return _Parsed(_version(body), None, problem)
        spec = OwnershipSpec.model_validate({name: fields[name] for name in fields.keys() - bad})
    created, arrival = seconds(meta["creationTimestamp"]), meta.get(ARRIVAL, 0)
    task = Task(meta["name"], meta["uid"], spec, created, seen.but(conditions=(), message=""), arrival)
    return _Parsed(_version(body), task, problem)


def _wanted(body: Body, parsed: _Parsed) -> Task | None:
    return None if "deletionTimestamp" in body["metadata"] else parsed.task


class Tasks:
    def __init__(self, context: Context, pools: Pools) -> None:
        self._context = context
        self._workspaces = Workspaces(context, pools)
        self._parsed: dict[Key, _Parsed] = {}
        self._phases: dict[Key, OwnershipPhase] = {}
        self._counts: dict[tuple[str, OwnershipPhase], int] = {}

    async def all_of(self, served: str) -> list[Task]:
        """Every task of a repository, with what its status shows right now."""
        bodies = {key: self._context.tasks.of(key)[key.name] for key in self._context.tasks.keys(served)}
        parsed = await asyncio.to_thread(lambda: {key: _parse(body) for key, body in bodies.items()})
        self._parsed |= parsed
        return [task for key, body in bodies.items() if (task := _wanted(body, parsed[key]))]

    async def reconcile(self, key: Key) -> float | None:
        body = self._context.tasks.of(key).get(key.name)
        task, problem = await self._read(key, body)
        if (engine := self._context.engines.get(key.served)) is None:
            await self._without_repository(key, body, problem)
            return None
        claim = engine.ledger.claims.get(key.name)
        # Uninstalling takes the finalizer off tasks that hold a claim.
        holds = task and claim and claim.uid == task.uid and claim.signed
        if body and task and (holds or wants_claim(task, claim)) and not task.spec.cancel:
            await self._set_finalizer(body, True)
        if engine.coordinator.tasks.get(key.name) != task:
            await engine.want(key.name, task)
        try:
            progress = await self._workspaces.reconcile(key, engine, body, task)
        except Exception as error:
            # It is retried, but the status must not stand still meanwhile.
            if body and self._context.engines.get(key.served) is engine:
                wait = Wait("WorkspaceError", f"its pod could not be tended, which is retried: {error}")
                await self._report(key, engine, body, Progress(wait=wait))
            raise
        if body := self._context.tasks.of(key).get(key.name):
            await self._report(key, engine, body, progress)
        else:
            self._count(key, None)
        return max(0.05, min(progress.wake) - now()) if progress.wake else None

    async def _read(self, key: Key, body: Body | None) -> tuple[Task | None, Wait | None]:
        if body is None:
            self._parsed.pop(key, None)
            return None, None
        parsed = self._parsed.get(key)
        if parsed is None or parsed.version != _version(body):
            parsed = self._parsed[key] = await asyncio.to_thread(_parse, body)
        return _wanted(body, parsed), parsed.problem

    async def _report(self, key: Key, engine: Engine, body: Body, progress: Progress) -> None:
        parsed, claim = self._parsed.get(key), engine.ledger.claims.get(key.name)
        if parsed is None or parsed.version != _version(body):
            return
        wait, status = engine.coordinator.waits.get(key.name), None
        claim = claim if claim and claim.uid == body["metadata"]["uid"] else None
        if claim and parsed.task:
            flags = engine.flags.get(claim.attempt, {}) | (
                {"SpecValid": parsed.problem} if parsed.problem else {}
            )
            candidate = engine.ledger.candidates.get(claim.candidate)
            status = task_status(
                parsed.task, claim, engine.ledger.terms.epoch, wait, candidate, progress, flags
            )
        elif wait := parsed.problem or wait:
            status = waiting_status(wait, OwnershipStatus(generation=_seen(body).generation))
        deleting = "deletionTimestamp" in body["metadata"]
        holds_nothing = claim is None or not (claim.signed or claim.workspaces)
        if status and not (deleting and holds_nothing):
            await mirror(self._context, self._context.tasks, body, status)
        self._count(key, status.phase if status else _seen(body).phase)
        # A finished task has nothing left to fence, so it can be deleted with no operator there.
        ended = claim is not None and status is not None and status.phase in _FINISHED
        if holds_nothing and (deleting or (ended and parsed.task and not wants_claim(parsed.task, claim))):
            await self._set_finalizer(body, False)

    async def _without_repository(self, key: Key, body: Body | None, problem: Wait | None) -> None:
        """Nothing lands without an open ledger, and opening one first fences the tasks that are gone."""
        self._count(key, None)
        self._workspaces.forget(key)
        if self._context.repositories.get(key.namespace, key.repository) is None:
            wait = Wait(
                "RepositoryNotFound", f"spec.repository: this namespace has no Repository {key.repository}"
            )
        elif closed := self._context.closed.get(key.served):
            wait = Wait("RepositoryNotReady", f"the Repository is not ready: {closed.reason}")
        else:
            return
        if body and "deletionTimestamp" in body["metadata"]:
            await self._set_finalizer(body, False)
        elif body and not (seen := _seen(body)).generation:
            await mirror(self._context, self._context.tasks, body, waiting_status(problem or wait, seen))
        elif body and seen.phase not in _FINISHED:
            await mirror(
                self._context, self._context.tasks, body, seen.but(reason=wait.reason, message=wait.message)
            )

    async def _set_finalizer(self, body: Body, present: bool) -> None:
        await set_finalizer(self._context.api, self._context.tasks, body, present)

    def _count(self, key: Key, phase: OwnershipPhase | None) -> None:
        old = self._phases.pop(key, None)
        if phase:
            self._phases[key] = phase
            self._add(key.served, phase, 1)
        if old:
            self._add(key.served, old, -1)

    def _add(self, served: str, phase: OwnershipPhase, step: int) -> None:
        """A series goes with its last task, or those of deleted repositories would pile up."""
        if count := self._counts.pop((served, phase), 0) + step:
            self._counts[served, phase] = count
            metrics.CLAIMS.labels(served, phase).set(count)
        else:
            metrics.CLAIMS.remove(served, phase)
