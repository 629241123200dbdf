"""The transitions of a pull request after its fence: someone pushes to it, it is closed, or it is merged."""

import secrets
from collections.abc import Collection, Sequence
from itertools import takewhile

from hedgerow import metrics
from hedgerow.api.candidate import CandidatePhase
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.forge.forge import Status
from hedgerow.gate.gate import Gate
from hedgerow.gate.verdict import Verdict
from hedgerow.ledger.layout import attempt_ref
from hedgerow.ledger.ledger import Transition
from hedgerow.ledger.records import Candidate, CheckReceipt, Closing, Halt, Pull, Record, State
from hedgerow.queue.checks import Definition
from hedgerow.queue.delivery import landed
from hedgerow.queue.pulls.watch import CHECK_UNDECIDED

CLOSED_BY_PERSON = "PullRequestClosed"
_MERGED_STALE = "MergedStale"
_SUPERSEDED = (CandidatePhase.FENCED, CandidatePhase.REJECTED, CandidatePhase.NEEDS_REPLAN)


class Outcomes:
    def __init__(self, coordinator: Coordinator, gate: Gate) -> None:
        self._coordinator = coordinator
        self._ledger = coordinator.ledger
        self._gate = gate

    def candidate_of(self, pull: Pull) -> Candidate:
        return self._ledger.candidates[self._ledger.claims[pull.task].candidate]

    def parent_of(self, commit: str) -> str:
        return str(self._ledger.objects.commit(commit).parent_ids[0])

    def pushed_to(self, pull: Pull, head: str, now: float) -> None:
        """Someone else's commit becomes the task's candidate, which must pass the gate and the fence."""
        claim, old = self._ledger.claims[pull.task], self.candidate_of(pull)
        records: list[Record] = [pull.but(pushed=head)]
        if head != old.head:
            name = f"{claim.attempt}-{head[:8]}{secrets.token_hex(2)}"
            new = old.but(name=name, head=head, submitted_at=now, at=now, approvals=(), receipt=None)
            new = new.but(waits_for="for a new commit to be judged")
            message = f"someone pushed {head[:12]} to its pull request, and {name} replaced it"
            records += [
                old.but(
                    phase=CandidatePhase.FENCED, at=now, reason="Replaced", message=message, receipt=None
                ),
                new,
                claim.but(candidate=name),
                self._coordinator.manifest_of(claim).but(head=head, work=head),
            ]
        pins = {attempt_ref(claim.attempt, "head"): head}
        self._ledger.commit(Transition("pushed", records, pins=pins), now)

    def closed(self, pull: Pull, closing: Closing, now: float) -> None:
        """It was read back as closed, so its contract may now be superseded."""
        claim, candidate = (
            self._ledger.claims[pull.task],
            self.candidate_of(pull).but(receipt=None, waits_for=""),
        )
        cause = self._coordinator.must_end(claim)
        if cause is None and closing.verdict:
            then = State.FAILED if closing.reason in (CLOSED_BY_PERSON, "NoChange") else State.HELD
            # Once is free. A change that makes a check hang would otherwise never run out of attempts.
            free = closing.reason == CHECK_UNDECIDED and claim.reason != CHECK_UNDECIDED
            cause = Cause(closing.reason, closing.message, closing.log, free, then, closing.verdict)
        records: list[Record] = (
            self._coordinator.ending(claim, cause, now, candidate)
            if cause
            else [
                claim.but(state=State.SUBMITTED, at=now),
                candidate.but(phase=CandidatePhase.QUEUED, at=now),
            ]
        )
        self._ledger.commit(Transition(cause.reason if cause else "withdraw", records, [pull]), now)
        self._coordinator.count(records)

    def merged(
        self,
        pull: Pull,
        span: tuple[str, str],
        tip: str,
        statuses: Sequence[Status],
        queued: bool,
        now: float,
    ) -> None:
        """`span` is its first and last commit. Whatever the audit finds, the task has landed."""
        ledger, objects = self._ledger, self._ledger.objects
        parent, arrival = self.parent_of(self._arrival(span[0], tip)), self._arrival(span[1], tip)
        checks = tuple(
            CheckReceipt(
                name=status.name,
                definition=Definition.on_forge(status.name).digest,
                log=ledger.artifacts.put(status.detail.encode(errors="replace")),
            )
            for status in statuses
            if status.outcome == "passed"
        )
        tree = objects.tree_of
        step = (tree(parent), tree(arrival))
        tested = next(
            (c for c in (pull.commit, *pull.earlier) if (tree(self.parent_of(c)), tree(c)) == step), None
        )
        receipt = pull.receipt.but(
            commit=arrival,
            tested_tree=objects.tree_of(tested or pull.commit),
            checks=(*pull.receipt.checks, *checks),
            pull_request=pull.url,
            at=now,
        )
        claim, candidate = ledger.claims[pull.task], self.candidate_of(pull)
        records = landed(self._coordinator, claim, candidate.but(receipt=receipt, waits_for=""), now)
        unmet = [status.name for status in statuses if status.outcome != "passed"]
        if (tested is None or unmet) and (halt := self._audit(pull, parent, arrival, unmet, queued)):
            records.append(halt)
        ledger.commit(Transition("land", records, [pull]), now)
        metrics.LANDINGS.labels(self._coordinator.name).inc()

    def audit_closed(self, merged: Collection[str], now: float) -> None:
        """Halts if one of these addresses is of a superseded pull request. A squash can hide its trailers."""
        ledger = self._ledger
        theirs = [c for c in ledger.candidates.values() if c.pull_request in merged] if merged else []
        explained = {
            c.pull_request
            for c in theirs
            if c.phase not in _SUPERSEDED or c.reason == _MERGED_STALE or ledger.receipt(c.contract_digest)
        }
        if not ledger.halt and (stale := [c for c in theirs if c.pull_request not in explained]):
            message = f"{', '.join(sorted({c.pull_request for c in stale}))} was closed, and then merged."
            halt = Halt.because("UnexplainedCommit", message)
            marked = (c.but(reason=_MERGED_STALE, message=message) for c in stale)
            ledger.commit(Transition("halt", [halt, *marked]), now)

    def _arrival(self, commit: str, tip: str) -> str:
        """The commit of the target's own line that brought it in."""
        objects = self._ledger.objects
        *_, oldest = takewhile(lambda later: objects.is_ancestor(commit, later), objects.first_parents(tip))
        return oldest

    def _audit(self, pull: Pull, parent: str, commit: str, unmet: Sequence[str], queued: bool) -> Halt | None:
        """For a merge that is not what passed the fence and the checks. Only a merge queue may make one."""
        ledger = self._ledger
        contract, policy = ledger.claims[pull.task].contract, ledger.terms.policy
        ruling = self._gate.judge(contract, policy, commit, parent)
        expected = self._gate.judge(contract, policy, pull.commit, parent).tree
        if ruling.verdict is not Verdict.ACCEPT and expected != ledger.objects.tree_of(commit):
            reason, fault = (
                "MergedOutsideContract",
                f"which the gate does not accept: {ruling.violations[0].message}",
            )
        elif not queued:
            reason, fault = "MergedUntested", "whose tree is not one that was tested."
            fault = f"though {', '.join(unmet)} had not passed." if unmet else fault
        else:
            return None
        message = f"{pull.url or pull.branch} was merged as {commit[:12]}, {fault}"
        return Halt.because(reason, message)
