"""Carries out the planner's decisions: stages sets, reads results, blames, and fences a batch.

It runs on the ledger's thread. Checks run elsewhere and at once; all they send back is a result for
one tree and one definition, so one that arrives late or twice is harmless. While a batch is being
delivered, testing goes on above it, but nothing is landed or blamed on a head that may be unwound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from hedgerow import metrics
from hedgerow.api.candidate import CandidatePhase
from hedgerow.api.pods import Check
from hedgerow.coordinator import review
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.ledger import records
from hedgerow.ledger.records import Candidate, CheckReceipt, Receipt
from hedgerow.queue.checks import Definition
from hedgerow.queue.planning.dependants import behind
from hedgerow.queue.planning.order import ordered
from hedgerow.queue.planning.planner import Plan
from hedgerow.queue.planning.trials import (
    INITIAL_BAD_RATE,
    Entry,
    Members,
    Snapshot,
    State,
    Trial,
    advance,
    next_bad_rate,
    relevant,
    started,
)
from hedgerow.queue.results import Results, Staged, subject
from hedgerow.queue.route import Route
from hedgerow.queue.staging import Staging, Step

Planner = Callable[[Snapshot], Plan]

# A red target may have been a long flake, or an outside service that is back.
_RED_RETEST_SECONDS = 300
_STALLED_SECONDS = 600


@dataclass(frozen=True)
class Run:
    """One run of one check that the queue is waiting for."""

    tree: str
    definition: Definition
    number: int
    commit: str
    members: Members

    @property
    def check(self) -> Check:
        assert self.definition.check, "the forge runs this one"
        return self.definition.check


class Queue:
    def __init__(self, coordinator: Coordinator, staging: Staging, route: Callable[[], Route]) -> None:
        self._coordinator = coordinator
        self._ledger = coordinator.ledger
        self._route = route
        self._staging = staging
        self._terms = self._ledger.terms
        self._trials: list[Trial] = []
        self._staged: dict[tuple[str, Members], Staged] = {}
        # A candidate that does not merge with others waits until the head moves or one of them leaves.
        self._deferred: dict[str, tuple[str, Members]] = {}
        self._stalled: dict[str, float] = {}
        self._results = Results(self._ledger)
        self._bad_rate = INITIAL_BAD_RATE
        self._red_tested = 0.0
        self.runs: tuple[Run, ...] = ()
        """Those that are Jobs."""
        self.on_forge: tuple[Run, ...] = ()
        self.red: frozenset[str] = frozenset()
        """The checks that the target itself fails."""
        self.closed = False
        """Set while the policy that should be in force cannot be read."""
        self.indexing = False
        """Set from the start until the symbol index is made. Staging would hold up the thread till then."""

    def awaits(self, run: Run) -> bool:
        return not self._results.passed(run, run.definition) and run.number > self._results.failures(
            run, run.definition
        )

    def report(self, run: Run, passed: bool, log: str, now: float) -> None:
        """Records a result. `log` is the digest of its log."""
        if not self.awaits(run):
            return
        if passed and self._results.failures(run, run.definition):
            metrics.FLAKY_CHECKS.labels(self._coordinator.name).inc()
        self._results.record(run, run.definition, passed, log, now)

    def stalls(self, run: Run, now: float) -> None:
        """A run keeps ending with no result. Nobody is blamed, but the others need not wait for it."""
        head, members = next(
            (key for key, staged in self._staged.items() if staged.commit == run.commit), ("", ())
        )
        for name in members:
            step = self._staging.step(self._ledger.candidates[name], head)
            if run.definition in step.checks:
                self._stalled[name] = now + _STALLED_SECONDS
                return
            head = step.commit or head

    def step(self, now: float) -> None:
        if self._terms is not self._ledger.terms:
            self._terms, self._trials = self._ledger.terms, []
        self._route().step(now)
        while self._act(now):
            pass
        running = {(t.head, t.members): t for t in self._trials if t.state is State.RUNNING}
        self._staged = {key: self._staged[key] for key in running}
        runs = {
            (subject(staged, check), check): Run(
                staged.tree, check, self._results.failures(staged, check) + 1, staged.commit, key[1]
            )
            for key, staged in self._staged.items()
            for check in self._results.unsettled(running[key], staged)
        }
        self._results.expect(runs)
        self.runs = tuple(run for run in runs.values() if run.definition.check)
        self.on_forge = tuple(run for run in runs.values() if not run.definition.check)
        if not (self._ledger.queued or self._ledger.pulls):
            self._staging.clear()
            self._results.failed_on.clear()

    def _act(self, now: float) -> bool:
        """One round of planning. True if it changed something that the planner should see."""
        self._coordinator.settle(now)
        head, settings = self._ledger.queue, self._coordinator.spec.queue
        waiting = self._waiting(head, now)
        self._trials = [self._updated(trial) for trial in relevant(self._trials, head, waiting)]
        plan = self._route().plan(
            Snapshot(head, waiting, self._trials, settings.slots, settings.retries, self._bad_rate)
        )
        self._trials = [trial for trial in self._trials if trial not in plan.stop]
        self.red = plan.red
        if not (self._ledger.in_flight or self._ledger.halt or self.closed):
            if plan.blame:
                self._blame(plan.blame[0], now)
                return True
            if plan.land and self._route().takes(now):
                self._land(plan.land, now)
                return True
        for members in plan.start or self._retest(head, now):
            if (staged := self._stage(head, members, now)) is None:
                return True
            self._staged[head, members] = staged
            self._trials = started(self._trials, head, members)
            if not plan.start:
                # The ledger remembers more failures than this process has seen.
                runs = 1 + max((self._results.failures(staged, check) for check in staged.checks), default=0)
                self._trials[-1] = replace(self._trials[-1], runs=runs)
        return any(self._updated(trial) is not trial for trial in self._trials)

    def _retest(self, head: str, now: float) -> list[Members]:
        running = [t for t in self._trials if t.state is State.RUNNING]
        if not self.red or any((t.head, t.members) == (head, ()) for t in running):
            self._red_tested = now
        elif (
            now - self._red_tested > _RED_RETEST_SECONDS and len(running) < self._coordinator.spec.queue.slots
        ):
            self._red_tested = now
            return [()]
        return []

    def _waiting(self, head: str, now: float) -> list[Entry]:
        queued, tasks = self._route().waiting(now), self._coordinator.tasks
        self._deferred = {
            name: (on, others)
            for name, (on, others) in self._deferred.items()
            if on == head and (all(other in queued for other in others) if others else self._ledger.in_flight)
        }
        self._stalled = {
            name: until for name, until in self._stalled.items() if until > now and name in queued
        }
        if not queued or self.indexing:
            return []
        # On a red target those ahead of it may never leave, and it may be the fix.
        held_back = {name for name, (_, others) in self._deferred.items() if not (others and self.red)}
        if queued.keys() - held_back - self._stalled.keys():
            held_back |= self._stalled.keys()
        dependants, chain = behind(tasks[name] for name in self._coordinator.waits if name in tasks)
        entries = (
            Entry(
                id=candidate.name,
                since=candidate.submitted_at,
                priority=tasks[candidate.task].spec.priority,
                alone=candidate.alone or candidate.name in self._deferred,
                risk=5 * math.log2(1 + candidate.changed)
                + 5 * len(self._ledger.claims[candidate.task].resources),
                dependants=dependants[candidate.task],
                critical_path=chain[candidate.task],
            )
            for candidate in queued.values()
            if candidate.name not in held_back
        )
        return ordered(entries, self._coordinator.spec.queue.order)

    def _steps(self, head: str, members: Members, now: float) -> list[Step] | None:
        """The members on top of the head. None if one of them had to be taken out."""
        steps: list[Step] = []
        onto = head
        for position, name in enumerate(members):
            candidate = self._ledger.candidates[name]
            step = self._staging.step(candidate, onto)
            cause = review.refusal(step.ruling) or review.contested(self._ledger, candidate.task, step.shared)
            again = review.judged(candidate, step.ruling)
            if step.commit and not cause and again.phase == CandidatePhase.QUEUED:
                steps.append(step)
                onto = step.commit
                continue
            if position or self._ledger.in_flight:
                self._deferred[name] = (head, members[:position])
            else:
                self._take_out(again, step, cause, now)
            return None
        return steps

    def _take_out(self, candidate: Candidate, step: Step, cause: Cause | None, now: float) -> None:
        if cause is None and step.commit is None:
            message = "the target already has this change"
            cause = Cause("NoChange", message, then=records.State.FAILED, verdict=CandidatePhase.REJECTED)
        self._route().send_back(candidate, cause, now)

    def _stage(self, head: str, members: Members, now: float) -> Staged | None:
        if (steps := self._steps(head, members, now)) is None:
            return None
        commit = (steps[-1].commit if steps else None) or head
        checks = [check for step in steps for check in step.checks] if steps else self._staging.catalogue.all
        tree = self._ledger.objects.tree_of(commit)
        inherited = self._results.failed_on.get(tree, ()) if steps else ()
        return Staged(commit, tree, tuple(dict.fromkeys((*checks, *inherited))))

    def _updated(self, trial: Trial) -> Trial:
        if trial.state is not State.RUNNING:
            return trial
        return self._results.updated(
            trial, self._staged[trial.head, trial.members], self._staging.catalogue.all
        )

    def _blame(self, trial: Trial, now: float) -> None:
        if (staged := self._stage(trial.head, trial.members, now)) is None:
            return
        failed = [check for check in staged.checks if not self._results.passed(staged, check)]
        if self._results.unwitnessed(staged, failed):
            self._results.forgive(staged, failed, now)
            self._trials.remove(trial)
            return
        head = Staged(trial.head, self._ledger.objects.tree_of(trial.head), ())
        at_fault = [check for check in failed if check.own or self._results.passed(head, check)] or failed
        # The planner remembers that the head passed for longer than the ledger keeps the result.
        expired = not trial.own_failed and any(
            check in self._staging.catalogue.all and not self._results.of(head, check) for check in at_fault
        )
        if not at_fault or expired or self._results.doubt(head, staged, at_fault, now):
            outdated = (trial.head, () if at_fault else trial.members)
            self._trials = [other for other in self._trials if (other.head, other.members) != outdated]
            return
        results = [(check, self._results.of(staged, check)) for check in at_fault]
        logs = [f"--- {c.label}\n{self._ledger.artifacts.tail(r.log)}" for c, r in results[:3] if r]
        message = f"{', '.join(check.label for check in at_fault)} failed with it on {trial.head[:12]}"
        cause = Cause("CheckFailed", message, log="\n".join(logs), verdict=CandidatePhase.NEEDS_REPLAN)
        self._route().send_back(self._ledger.candidates[trial.members[0]], cause, now)
        self._results.forgive(staged, failed, now)
        self._bad_rate = next_bad_rate(self._bad_rate, bad=True)

    def _land(self, trial: Trial, now: float) -> None:
        with metrics.FENCE_DURATION.labels(self._coordinator.name).time():
            steps, staged = self._steps(trial.head, trial.members, now), None
            if steps is None or (staged := self._stage(trial.head, trial.members, now)) is None:
                return
            results = {check: self._results.of(staged, check) for check in staged.checks}
            checks = tuple(
                CheckReceipt(
                    name=check.label, definition=check.digest, log=result.log, flaky=result.failures > 0
                )
                for check, result in results.items()
                if result and result.passed
            )
            # The planner's word is not enough: the ledger must hold a pass for this very tree.
            if len(checks) < len(staged.checks):
                self._trials.remove(trial)
                return
            receipts = [
                self._receipt(self._ledger.candidates[name], step, staged.tree, checks, now)
                for name, step in zip(trial.members, steps, strict=True)
            ]
            self._route().accept(receipts, now)
        self._coordinator.count([self._ledger.candidates[name] for name in trial.members])
        # The fence of a pull request leaves the head where it is.
        moved = advance(self._trials, trial, staged.commit) if self._ledger.in_flight else self._trials
        self._staged = {
            (new.head, new.members): self._staged[old.head, old.members]
            for old, new in zip(self._trials, moved, strict=True)
            if old.state is State.RUNNING
        }
        self._trials = moved
        for _ in receipts:
            self._bad_rate = next_bad_rate(self._bad_rate, bad=False)

    def _receipt(
        self, candidate: Candidate, step: Step, tree: str, checks: tuple[CheckReceipt, ...], now: float
    ) -> Receipt:
        assert step.commit
        relevant_checks = {check.digest for check in (*step.checks, *self._staging.catalogue.all)}
        return Receipt(
            task=candidate.task,
            uid=candidate.uid,
            contract_digest=candidate.contract_digest,
            commit=step.commit,
            contract=self._ledger.claims[candidate.task].contract,
            candidate=candidate.name,
            head=candidate.head,
            tested_tree=tree,
            checks=tuple(check for check in checks if check.definition in relevant_checks),
            waived=review.waivers(step.ruling),
            approvals=candidate.approvals,
            at=now,
        )
