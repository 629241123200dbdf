"""Settles the ledger against the upstream's tip, once someone has fetched it."""

from collections.abc import Sequence

from hedgerow import metrics
from hedgerow.api.candidate import CandidatePhase
from hedgerow.api.repository import RepositoryStatus
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.coordinator.terms import first_terms, new_epoch
from hedgerow.ledger.ledger import Transition
from hedgerow.ledger.records import Candidate, Claim, Halt, Receipt, Record, State
from hedgerow.queue import trailers

_STUCK = "DeliveryStuck"
_RESTORED = "the ledger was restored from an earlier state"


def landed(coordinator: Coordinator, claim: Claim, candidate: Candidate, now: float) -> list[Record]:
    """What files a receipt and frees its claim."""
    assert candidate.receipt
    manifest = coordinator.manifest_of(claim)
    outcome = {"commit": candidate.receipt.commit, "artifacts": manifest.artifacts, "previous": None}
    return [
        candidate.receipt,
        candidate.but(phase=CandidatePhase.LANDED, at=now),
        manifest.but(ended_at=now, cause="Landed"),
        claim.but(state=State.LANDED, at=now, signed=None, reason="", message="", **outcome),
    ]


class Delivery:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._ledger = coordinator.ledger

    def recover(self, repo: str, tip: str, seen: RepositoryStatus, now: float) -> None:
        """Comes before any grant. A ledger that is new or behind takes a new epoch and learns what landed."""
        ledger = self._ledger
        if ledger.is_new:
            terms = first_terms(repo, self._coordinator.spec)
            ledger.commit(
                Transition("create", [terms, *self._learnt(tip, None, now)], target=tip, queue=tip), now
            )
            return
        if ledger.tampered:
            ledger.repair(now)
        if ledger.halt:
            # Even a halted ledger delivers its batch, which may have been superseded after the copy was made.
            if self._behind(seen):
                self._confirm(tip, now)
                restore = Transition("restore", drop=list(ledger.pulls.values()))
                new_epoch(self._coordinator, restore, _RESTORED, now)
            return
        # Before the batch is judged lost or landed: a restored ledger knows nothing of what came after it.
        self._confirm(tip, now)
        if not ledger.objects.is_ancestor(ledger.target, tip) or self._superseded_work(tip):
            self.observe(tip, now)
        elif self._unexpected(tip) or self._behind(seen):
            # The pull requests are then strays, which are closed before anything is granted.
            learnt, pulls = self._learnt(tip, self.oldest_base(), now), list(ledger.pulls.values())
            new_epoch(self._coordinator, Transition("restore", learnt, [*pulls], target=tip), _RESTORED, now)

    def _superseded_work(self, tip: str) -> bool:
        """Whether a pull request whose contract this ledger ended was merged after all."""
        ended = {c.contract_digest for c in self._ledger.candidates.values() if c.pull_request}
        ended -= {claim.contract.digest for claim in self._ledger.live()}
        return bool(ended) and any(receipt.contract_digest in ended for receipt in self._unexpected(tip))

    def oldest_base(self) -> str:
        """A commit of the target before which nothing that is being delivered can have landed."""
        first = min(self._ledger.pulls.values(), key=lambda pull: pull.since, default=None)
        return self._ledger.claims[first.task].contract.base_commit if first else self._ledger.target

    def send_back(self, candidate: Candidate, cause: Cause | None, now: float) -> None:
        """For one that has not passed the fence. With no cause, it needs review."""
        if cause:
            self._coordinator.end_attempt(self._ledger.claims[candidate.task], cause, now, candidate)
        else:
            self._ledger.commit(Transition("review", [candidate.but(at=now)]), now)
            self._coordinator.count([candidate])

    def _behind(self, seen: RepositoryStatus) -> bool:
        terms, claims = self._ledger.terms, self._ledger.claims
        if seen.epoch and (seen.epoch != terms.epoch or seen.policy_generation > terms.generation):
            return True
        return any(
            task.seen.epoch == terms.epoch
            and task.seen.generation > (claims[name].generation if name in claims else 0)
            for name, task in self._coordinator.tasks.items()
        )

    def observe(self, tip: str, now: float, *, refused: bool = False) -> None:
        """`refused`: the upstream said no to the batch, and no earlier push of it has an unknown outcome."""
        ledger = self._ledger
        self._confirm(tip, now)
        acknowledged = ledger.halt is not None and ledger.halt.token == self._coordinator.spec.acknowledge
        if ledger.in_flight and (refused or acknowledged or tip != ledger.target):
            self._unwind(now)
        if ledger.halt:
            if ledger.halt.reason == _STUCK and not ledger.in_flight:
                ledger.commit(Transition("resume", drop=[ledger.halt]), now)
            elif acknowledged and not ledger.delivering:
                resume = Transition(
                    "resume", self._learnt(tip, ledger.target, now), [ledger.halt], target=tip
                )
                new_epoch(self._coordinator, resume, ledger.halt.message, now)
        elif tip != ledger.target:
            if halt := self._unexplained(tip):
                ledger.commit(Transition("halt", [halt]), now)
            else:
                ledger.commit(Transition("follow", target=tip, queue=tip), now)

    def give_up(self, said: str, now: float) -> None:
        """The batch is refused again and again, but an earlier push may yet arrive. A person decides."""
        if not self._ledger.halt:
            message = f"The upstream refuses the batch, and an earlier push got no answer: {said}."
            halt = Halt.because(_STUCK, message)
            self._ledger.commit(Transition("halt", [halt]), now)

    def _unexplained(self, tip: str) -> Halt | None:
        target = self._ledger.target
        if not self._ledger.objects.is_ancestor(target, tip):
            reason, message = (
                "TargetRewritten",
                f"The target was force-pushed from {target[:12]} to {tip[:12]}.",
            )
        elif unknown := self._unexpected(tip):
            reason = "UnexplainedCommit"
            message = f"Commit {unknown[0].commit[:12]} has this Repository's trailers, and no receipt."
        else:
            return None
        return Halt.because(reason, message)

    def _unexpected(self, tip: str) -> list[Receipt]:
        expected = {pull.receipt.contract_digest for pull in self._ledger.pulls.values()}
        return [
            r for r in self._without_receipt(tip, self._ledger.target) if r.contract_digest not in expected
        ]

    def _without_receipt(self, tip: str, since: str | None) -> list[Receipt]:
        found = trailers.landings(self._ledger.objects.git_dir, self._coordinator.name, tip, since)
        return [receipt for receipt in found if self._ledger.receipt(receipt.contract_digest) is None]

    def _learnt(self, tip: str, since: str | None, now: float) -> list[Record]:
        """Receipts rebuilt from trailers, and the end of the tasks that they name."""
        records: list[Record] = []
        for receipt in reversed(self._without_receipt(tip, since)):
            records.append(receipt)
            task, known = self._coordinator.tasks.get(receipt.task), self._ledger.claims.get(receipt.task)
            if task and task.uid == receipt.uid:
                generation = max(task.seen.generation, known.generation + 1 if known else 1)
                landed = Claim(
                    task=task.name, uid=task.uid, generation=generation, state=State.LANDED, at=now
                )
                records.append(
                    landed.but(commit=receipt.commit, workspaces=known.workspaces if known else ())
                )
        return records

    def batch(self) -> Sequence[tuple[Claim, Candidate]]:
        accepted = [claim for claim in self._ledger.live() if claim.state == State.ACCEPTED]
        return [(claim, self._ledger.candidates[claim.candidate]) for claim in accepted]

    def _confirm(self, tip: str, now: float) -> None:
        """If the batch is read back from the upstream, files its receipts and frees its claims."""
        ledger = self._ledger
        if not (ledger.in_flight and ledger.objects.is_ancestor(ledger.queue, tip)):
            return
        batch, transition = self.batch(), Transition("land", target=ledger.queue)
        for claim, candidate in batch:
            transition.write += landed(self._coordinator, claim, candidate, now)
        ledger.commit(transition, now)
        metrics.LANDINGS.labels(self._coordinator.name).inc(len(batch))

    def _unwind(self, now: float) -> None:
        transition = Transition("unwind", queue=self._ledger.target)
        for claim, candidate in self.batch():
            transition.write += [
                claim.but(state=State.SUBMITTED, at=now),
                candidate.but(phase=CandidatePhase.QUEUED, at=now, receipt=None),
            ]
        self._ledger.commit(transition, now)
