"""Grants claims and takes them back.

Everything here runs on the ledger's one thread and is given the time. A generation rises in the
ledger before anyone is told to clean up, because a pod that is being deleted can still push.
A claim in the batch that is being delivered is left alone until that batch settles.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from hedgerow import metrics
from hedgerow.api.candidate import CandidatePhase
from hedgerow.api.repository import RepositorySpec
from hedgerow.contract.scope import Scope
from hedgerow.contract.workspace import Artifact, Handover
from hedgerow.coordinator import signing
from hedgerow.coordinator.leases import Leases
from hedgerow.coordinator.line import Line, Waiter
from hedgerow.coordinator.tasks import Task, Wait, dependency_waits, unfit, wants_claim
from hedgerow.ledger.ledger import Ledger, Transition
from hedgerow.ledger.records import UNDECIDED, Candidate, Claim, Manifest, Record, State, Terms

logger = logging.getLogger(__name__)

# So that a flood of new tasks does not keep submissions waiting.
_GRANTS_PER_TRANSACTION = 100


@dataclass(frozen=True, slots=True)
class Cause:
    """Why an attempt ends."""

    reason: str
    message: str
    log: str = ""
    free: bool = False
    """It does not count against `maxAttempts`."""
    then: State = State.HELD
    """`HELD` asks for a new attempt, if one is left."""
    verdict: CandidatePhase = CandidatePhase.FENCED
    """What becomes of its candidate."""


_CANCELLED = Cause("Cancelled", "the task was cancelled or deleted", then=State.FAILED)


class Coordinator:
    def __init__(self, name: str, ledger: Ledger, spec: RepositorySpec, now: float) -> None:
        self.name = name
        self.ledger = ledger
        self.spec = spec
        self.leases = Leases(now)
        self.tasks: dict[str, Task] = {}
        self.waits: dict[str, Wait] = {}
        self.oldest_wait: float | None = None
        self.queue_stopped_at = 0.0
        """When nothing could last land, through no candidate's fault."""
        self.on_wait: Callable[[str], None] = lambda task: None
        self._pending: dict[str, Task] = {}
        self._unsettled = set(ledger.claims)
        self._line, self._line_changed = Line(), True
        self._target = ""
        ledger.listeners.append(self._noticed)

    def want(self, task: Task) -> None:
        self.tasks[task.name] = task
        self._unsettled.add(task.name)

    def forget(self, name: str) -> None:
        self.tasks.pop(name, None)
        self._unsettled.add(name)

    def configure(self, spec: RepositorySpec) -> None:
        self.spec = spec
        self._line_changed = True

    def claim_of(self, task: Task) -> Claim | None:
        claim = self.ledger.claims.get(task.name)
        return claim if claim and claim.uid == task.uid else None

    def task_of(self, claim: Claim) -> Task | None:
        """The task, while it exists and still wants its claim."""
        task = self.tasks.get(claim.task)
        return task if task and task.uid == claim.uid and not task.spec.cancel else None

    def manifest_of(self, claim: Claim) -> Manifest:
        manifest = self.ledger.manifest(claim.attempt)
        assert manifest is not None, f"{claim.attempt} was signed without a manifest"
        return manifest

    def must_end(self, claim: Claim) -> Cause | None:
        """Why the task's author wants this live claim's attempt ended, if they do."""
        if (task := self.task_of(claim)) is None:
            return _CANCELLED
        if task.spec.take_over == claim.attempt:
            return Cause("TakenOver", "a person asked for a new attempt", free=True)
        return None

    def _noticed(self, record: Record) -> None:
        if isinstance(record, Claim):
            self._unsettled.add(record.task)
            scope = record.signed.scope if record.signed else Scope(())
            self._line.claim_changed(record.task, scope, record.resources)

    def settle(self, now: float) -> None:
        """Brings the ledger in line with the tasks that changed: cancels, deletes and holders."""
        while self._unsettled:
            name = next(iter(self._unsettled))
            task, claim = self.tasks.get(name), self.ledger.claims.get(name)
            if claim and claim.state in (State.HELD, State.SUBMITTED):
                if cause := self.must_end(claim):
                    self.end_attempt(claim, cause, now)
                    continue
                self._bind_holder(self.tasks[name], claim, now)
            elif claim and claim.state == State.YIELDED and not self.task_of(claim):
                # Retention counts from here.
                ended = claim.but(reason=_CANCELLED.reason, message=_CANCELLED.message, max_attempts=0)
                self.ledger.commit(Transition(ended.reason, [signing.revoked(ended, State.FAILED, now)]), now)
                continue
            self._unsettled.discard(name)
            self._line_changed = True
            if task and wants_claim(task, claim):
                self._pending[name] = task
            else:
                self._pending.pop(name, None)

    def _bind_holder(self, task: Task, claim: Claim, now: float) -> None:
        key = task.spec.holder
        if key and not claim.runner and key.attempt == claim.attempt and not claim.workspaces:
            manifest = self.manifest_of(claim)
            if not manifest.holder:
                held = claim.but(workspaces=(*claim.workspaces, claim.attempt), started_at=now)
                self.ledger.commit(Transition("hold", [held, manifest.but(holder=key.digest)]), now)

    def grant(self, now: float) -> bool:
        """Signs contracts for whoever may go. True if there may be more to grant."""
        self.settle(now)
        # A task may be waiting for its base to reach the target.
        self._line_changed |= self._target != self.ledger.target
        self._target = self.ledger.target
        if not self._line_changed:
            return False
        waits = self._held_back()
        waiters = [self._waiter(task) for name, task in self._pending.items() if name not in waits]
        seats = self.spec.max_running
        if any(waiter.needs_seat for waiter in waiters):
            seats -= sum(bool(c.runner) and c.state == State.HELD for c in self.ledger.live())
        granted, blocked = self._line.admit(waiters, self.ledger.index, seats, _GRANTS_PER_TRANSACTION)
        if granted:
            records: list[Record] = [
                record for waiter in granted for record in self._first_attempt(waiter, now)
            ]
            self.ledger.commit(Transition("grant", records), now)
            self.settle(now)
        for waiter in granted:
            metrics.CLAIM_WAIT.labels(self.name).observe(max(0, now - waiter.since))
        self.oldest_wait = min((waiter.since for waiter in waiters if waiter.name in blocked), default=None)
        self._line_changed = len(granted) == _GRANTS_PER_TRANSACTION
        before, self.waits = self.waits, waits | blocked
        for name in before.keys() | self.waits.keys():
            if before.get(name) != self.waits.get(name):
                self.on_wait(name)
        return bool(granted)

    def _held_back(self) -> dict[str, Wait]:
        """The pending tasks that are not in line yet."""
        waits = {name: wait for name, task in self._pending.items() if (wait := self._own_wait(task))}
        dependants = {
            n: task for n, task in self._pending.items() if task.spec.depends_on or task.spec.inputs
        }
        needs = {need for task in dependants.values() for need in task.spec.needs}
        ended = {need: state for need in needs if (state := self._end_of(need))}
        linked = {name: task for name, task in self._pending.items() if name in dependants or name in needs}
        for name, wait in dependency_waits(linked, ended, self.tasks, waits).items():
            waits.setdefault(name, wait)
        for name, task in dependants.items():
            if name not in waits and isinstance(inputs := self._inputs(task), Wait):
                waits[name] = inputs
        return waits

    def _own_wait(self, task: Task) -> Wait | None:
        old, spec = self.ledger.claims.get(task.name), task.spec
        if spec.cancel:
            return Wait("Cancelled", "the task was cancelled", failed=True)
        if wait := unfit(spec, self.spec):
            return wait
        if old and (old.signed or old.workspaces):
            return Wait("PreviousAttempt", "waits until the last workspace of this name is gone")
        objects, base = self.ledger.objects, self._base_of(task)
        if base and not (objects.has_commit(base) and objects.is_ancestor(base, self.ledger.target)):
            return Wait("BaseNotFound", f"spec.base: {base} is not on {self.spec.branch}")
        if self.spec.suspend:
            return Wait("Suspended", "the Repository's spec.suspend is set")
        return None

    def _base_of(self, task: Task) -> str | None:
        """Only its first attempt starts at `spec.base`."""
        return task.spec.base if self.claim_of(task) is None else None

    def _end_of(self, name: str) -> State | None:
        task, claim = self.tasks.get(name), self.ledger.claims.get(name)
        if name in self._pending:
            return None
        if task and not self.claim_of(task):
            return State.LANDED if task.seen.phase == "Landed" else State.FAILED
        return claim.state if claim and (task or claim.state == State.LANDED) else None

    def _inputs(self, task: Task) -> tuple[Artifact, ...] | Wait:
        found: list[Artifact] = []
        for position, wanted in enumerate(task.spec.inputs):
            source = self.ledger.claims.get(wanted.task)
            artifact = next((a for a in (source.artifacts if source else ()) if a.name == wanted.name), None)
            if artifact is None or wanted.digest not in (None, artifact.digest):
                what = f"{wanted.name} with that digest" if artifact else wanted.name
                return Wait(
                    "InputMissing", f"spec.inputs[{position}]: {wanted.task} has no {what}", failed=True
                )
            if any(other.name == artifact.name for other in found):
                return Wait("InvalidSpec", f"spec.inputs[{position}]: two inputs have one name", failed=True)
            found.append(artifact)
        return tuple(found)

    def _waiter(self, task: Task) -> Waiter:
        own, claims = self.claim_of(task), self.ledger.claims
        paths, resources = (own.paths, own.resources) if own else (task.spec.paths, task.spec.resources)
        since = max(
            [own.at if own else task.created, *(claims[n].at for n in task.spec.needs if n in claims)]
        )
        scope = task.spec.scope(paths, self.ledger.terms.policy)
        return Waiter(
            task.name, since, task.arrival, task.spec.priority, scope, resources, bool(task.spec.runner)
        )

    def _first_attempt(self, waiter: Waiter, now: float) -> tuple[Claim, Manifest]:
        task, old = self.tasks[waiter.name], self.ledger.claims.get(waiter.name)
        claim = self.claim_of(task) or Claim(
            task=task.name,
            uid=task.uid,
            # Generations only grow, also across a task made again and a ledger that was lost.
            generation=max(old.generation if old else 0, task.seen.generation),
            state=State.YIELDED,
            at=now,
            paths=task.spec.paths,
            resources=task.spec.resources,
            runner=task.spec.runner,
            required_checks=task.spec.required_checks,
        )
        claim = claim.but(checks=signing.acceptance_checks(task.spec, self.spec), inputs=self._inputs(task))
        claim = claim.but(
            granted_at=claim.granted_at if claim.state == State.YIELDED and claim.granted_at else now
        )
        base = self._base_of(task) or self.ledger.target
        task_id = f"{self.name.partition('/')[0]}/{task.name}"
        return signing.new_attempt(claim, task.spec, self.ledger.terms, task_id, base, now)

    def end_attempt(self, claim: Claim, cause: Cause, now: float, *also: Record) -> None:
        records = self.ending(claim, cause, now, *also)
        self.ledger.commit(Transition(cause.reason, records), now)
        self.count(records)
        logger.info("%s ended: %s", claim.attempt, cause.message, extra={"repository": self.name})

    def ending(self, claim: Claim, cause: Cause, now: float, *also: Record) -> list[Record]:
        """What raises the generation. `also` are a manifest, candidate or terms newer than the ledger's."""
        manifest = next((r for r in also if isinstance(r, Manifest)), None) or self.manifest_of(claim)
        candidate = next(
            (r for r in also if isinstance(r, Candidate)), self.ledger.candidates.get(claim.candidate)
        )
        terms = next((r for r in also if isinstance(r, Terms)), self.ledger.terms)
        records: list[Record] = [manifest.but(ended_at=now, cause=f"{cause.reason}: {cause.message}")]
        if candidate and candidate.phase in UNDECIDED:
            decided = {"reason": cause.reason, "message": cause.message, "log": cause.log}
            records.append(candidate.but(phase=cause.verdict, at=now, **decided))
        inherited = claim.previous.commit if claim.previous else None
        handover = Handover(
            attempt=claim.attempt,
            cause=cause.message,
            base=claim.contract.base_commit,
            commit=manifest.work or inherited,
            log=cause.log,
        )
        claim = claim.but(
            attempts=claim.attempts - cause.free,
            previous=handover,
            reason=cause.reason,
            message=cause.message,
        )
        task = self.task_of(claim)
        if task and cause.then == State.HELD and claim.attempts < task.spec.max_attempts:
            task_id, base = claim.contract.task_id, self.ledger.target
            return [*records, *signing.new_attempt(claim, task.spec, terms, task_id, base, now)]
        state = cause.then if task and cause.then != State.HELD else State.FAILED
        if state == State.LANDED:
            claim = claim.but(artifacts=manifest.artifacts)
        return [
            *records,
            signing.revoked(claim, state, now).but(max_attempts=task.spec.max_attempts if task else 0),
        ]

    def count(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Candidate) and record.phase != CandidatePhase.QUEUED:
                metrics.FENCE_DECISIONS.labels(self.name, record.phase, record.reason).inc()

    def reclaim(self, attempt: str, cause: Cause, now: float) -> None:
        """Takes the claim from an attempt that has not submitted."""
        claim = self.ledger.holder_of(attempt)
        if claim and claim.state == State.HELD:
            self.end_attempt(claim, cause, now)
            metrics.RECLAIMS.labels(self.name, cause.reason).inc()

    def vacate(self, task: str, attempt: str, now: float) -> None:
        """The attempt's workspace is gone, so its ports and tenants may be handed on."""
        claim = self.ledger.claims.get(task)
        if claim and attempt in claim.workspaces:
            left = tuple(other for other in claim.workspaces if other != attempt)
            self.ledger.commit(Transition("vacate", [claim.but(workspaces=left)]), now)
