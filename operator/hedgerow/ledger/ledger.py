"""One repository's ledger: the transactions that change its records.

One thread writes. Others may read the attributes at any time, because records are immutable and
are replaced only after their transaction is on disk. Every transaction advances the journal and
verifies the policy, so one that was decided on an outdated view fails as a whole.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import pygit2
from pydantic import ValidationError

from hedgerow.api.candidate import CandidatePhase
from hedgerow.contract.model import Model, explain
from hedgerow.git.command import git
from hedgerow.git.objects import EMPTY_TREE, Objects
from hedgerow.ledger.artifacts import Artifacts
from hedgerow.ledger.layout import JOURNAL, POLICY, QUEUE, ROOT, attempt_ref, receipt_ref, ref_of
from hedgerow.ledger.memory import Memory
from hedgerow.ledger.records import (
    Candidate,
    Claim,
    Entry,
    Halt,
    Manifest,
    Pull,
    Receipt,
    Record,
    Result,
    State,
    Terms,
)
from hedgerow.ledger.refs import ABSENT, LedgerError, Refs

# The journal is cut after this many entries, so that it cannot fill the disk. Claims keep their own history.
_JOURNAL_LENGTH = 10000

M = TypeVar("M", bound=Model)


class StaleCandidate(LedgerError):
    """A candidate at the fence is not the current work of a current contract."""


@dataclass
class Transition:
    """All that one transaction changes."""

    kind: str
    write: list[Record] = field(default_factory=list)
    drop: list[Record] = field(default_factory=list)
    target: str | None = None
    queue: str | None = None
    pins: Mapping[str, str] = field(default_factory=dict)
    """Refs that only keep pushed commits alive."""


class Ledger(Memory):
    def __init__(self, directory: Path, branch: str) -> None:
        self._store = Refs(directory)
        self._branch = f"refs/heads/{branch}"
        self.listeners: list[Callable[[Record], None]] = []
        try:
            self._store.point_head_at(self._branch)
            self.objects = Objects(directory, durable=True)
            self.artifacts = Artifacts(directory / "artifacts")
            self._load(self._store.read())
            self._entries = int(git(directory, "rev-list", "--count", "--ignore-missing", JOURNAL, "--"))
        except BaseException:
            self._store.close()
            raise

    def let_go(self) -> None:
        """Frees what was read so far, and the packs that have been deleted."""
        self.objects.reopen()
        self._store.rest()

    def close(self) -> None:
        self.objects.close()
        self._store.close()

    @property
    def is_new(self) -> bool:
        return POLICY not in self._refs

    @property
    def target(self) -> str:
        """The newest commit known to be on the upstream branch."""
        return self._refs[self._branch]

    @property
    def queue(self) -> str:
        """The newest accepted commit."""
        return self._refs[QUEUE]

    @property
    def in_flight(self) -> bool:
        return self.queue != self.target

    @property
    def delivering(self) -> bool:
        """Whether anything that passed the fence could still reach the target."""
        return self.in_flight or bool(self.pulls)

    @property
    def tampered(self) -> bool:
        """Whether the branch or the queue is somewhere that no transition put it."""
        entry = self._read(self._refs[JOURNAL], Entry)
        return (entry.target, entry.queue) != (self._refs.get(self._branch), self._refs.get(QUEUE))

    def manifest(self, attempt: str) -> Manifest | None:
        commit = self.manifest_id(attempt)
        return self._read(commit, Manifest) if commit else None

    def manifest_id(self, attempt: str) -> str | None:
        return self._refs.get(attempt_ref(attempt, "manifest"))

    def manifests(self) -> Iterator[Manifest]:
        for ref, commit in list(self._refs.items()):
            if ref.startswith(f"{ROOT}attempts/") and ref.endswith("/manifest"):
                yield self._read(commit, Manifest)

    def receipt(self, contract_digest: str) -> Receipt | None:
        commit = self._refs.get(receipt_ref(contract_digest))
        return self._read(commit, Receipt) if commit else None

    def history(self, task: str) -> Iterator[Claim]:
        """Every state that the task has been in, newest first."""
        commit = self._refs.get(ref_of(self.claims[task])) if task in self.claims else None
        while commit:
            yield self._read(commit, Claim)
            commit = next(map(str, self.objects.commit(commit).parent_ids), None)

    def fence(self, receipts: Sequence[Receipt], now: float) -> None:
        """Accepts a batch: verifies the policy, consumes the claims and moves the queue, all at once."""
        if self.in_flight or self.halt:
            raise LedgerError("landing is halted, or another batch is in flight")
        transition, parent, policy = Transition("fence"), self.queue, self.terms.digest
        for receipt in receipts:
            transition.write += self._accepted(receipt, parent, policy, now)
            parent = receipt.commit
        transition.queue = parent
        self.commit(transition, now)

    def fence_pull(self, receipt: Receipt, pull: Pull, now: float) -> None:
        """Accepts one candidate for a pull request, or again on a newer target. The queue stays."""
        if self.in_flight or self.halt:
            raise LedgerError("landing is halted, or a batch is in flight")
        claim, candidate = self._accepted(receipt, self.target, self.terms.digest, now)
        self.commit(Transition("fence", [claim, candidate.but(waits_for="to be pushed"), pull]), now)

    def _accepted(self, receipt: Receipt, parent: str, policy: str, now: float) -> tuple[Claim, Candidate]:
        candidate, claim = self.candidates[receipt.candidate], self.claims[receipt.task]
        waiting = (State.SUBMITTED, CandidatePhase.QUEUED)
        if claim.task in self.pulls:
            waiting = (State.ACCEPTED, CandidatePhase.ACCEPTED)
        if (claim.state, candidate.phase) != waiting:
            raise StaleCandidate(f"{candidate.name} is not waiting to land")
        if (claim.generation, claim.contract.digest) != (candidate.generation, candidate.contract_digest):
            raise StaleCandidate(f"{candidate.name} was made under a superseded contract")
        if claim.contract.policy_digest != policy:
            raise StaleCandidate(f"{candidate.name} was made under a superseded policy")
        if [str(id) for id in self.objects.commit(receipt.commit).parent_ids] != [parent]:
            raise StaleCandidate(f"{candidate.name} was not tested on the head of the queue")
        return (
            claim.but(state=State.ACCEPTED, at=now),
            candidate.but(phase=CandidatePhase.ACCEPTED, at=now, receipt=receipt),
        )

    def _guard_pulls(self, transition: Transition) -> None:
        """A forge merges a green pull request whoever owns the task by then, so its contract must stand."""
        staying = self.pulls.keys() - {record.task for record in transition.drop if isinstance(record, Pull)}
        for record in transition.write if staying else ():
            if isinstance(record, Terms) or (
                isinstance(record, Claim) and record.task in staying and record.state != State.ACCEPTED
            ):
                raise LedgerError(f"{transition.kind} would supersede a pull request that may be open")

    def commit(self, transition: Transition, now: float) -> None:
        self._guard_pulls(transition)
        new = dict(transition.pins)
        for record in transition.drop:
            new[ref_of(record)] = ABSENT
            if isinstance(record, Manifest):
                new |= {attempt_ref(record.attempt, leaf): ABSENT for leaf in ("head", "snapshot")}
        written = {ref_of(record): record for record in transition.write}
        with self.objects.together():
            for ref, record in written.items():
                new[ref] = self._write(record, self._parents(ref, record), now)
            new[self._branch] = transition.target or self.target
            new[QUEUE] = transition.queue or self.queue
            new.setdefault(POLICY, self._refs.get(POLICY, ABSENT))
            entry = Entry(
                kind=transition.kind,
                at=now,
                subjects=tuple(ref.removeprefix(ROOT) for ref in written)[:100],
                target=new[self._branch],
                queue=new[QUEUE],
            )
            chained = JOURNAL in self._refs and self._entries < _JOURNAL_LENGTH
            self._entries = self._entries + 1 if chained else 1
            new[JOURNAL] = self._write(entry, [self._refs[JOURNAL]] if chained else [], now)
        try:
            self._store.transact({ref: (self._refs.get(ref, ABSENT), value) for ref, value in new.items()})
        except LedgerError:
            # It may have committed without saying so. Only the disk knows.
            on_disk = self._store.read()
            if on_disk.get(JOURNAL) != new[JOURNAL]:
                if on_disk != self._refs:
                    self._distrust(on_disk, now)
                raise
        self._refs |= {ref: value for ref, value in new.items() if value != ABSENT}
        for ref in [ref for ref, value in new.items() if value == ABSENT]:
            self._refs.pop(ref, None)
        for record in transition.drop:
            self._forget(record)
        for record in written.values():
            self._remember(record)
        for record in [*transition.drop, *written.values()]:
            for listener in self.listeners:
                listener(record)

    def _distrust(self, on_disk: dict[str, str], now: float) -> None:
        """Someone else wrote refs. Only what came with a journal entry stands, and landing stops."""
        if on_disk.get(JOURNAL) == self._refs.get(JOURNAL):
            ours = {r: (on_disk.get(r, ABSENT), self._refs.get(r, ABSENT)) for r in on_disk | self._refs}
            self._store.transact({ref: move for ref, move in ours.items() if move[0] != move[1]})
        else:
            self._load(on_disk)
        self.commit(Transition("halt", [unexplained_refs()]), now)

    def repair(self, now: float) -> None:
        """Puts the branch and the queue back where the journal left them, and stops landing."""
        entry = self._read(self._refs[JOURNAL], Entry)
        self.commit(Transition("halt", [unexplained_refs()], target=entry.target, queue=entry.queue), now)

    def _parents(self, ref: str, record: Record) -> list[str]:
        """A record's earlier versions, then the head that it keeps from being collected."""
        earlier = self._refs.get(ref) if isinstance(record, Terms | Claim | Manifest) else None
        head = record.head if isinstance(record, Candidate | Manifest) else ""
        kept = (*record.earlier, record.commit) if isinstance(record, Pull) else (earlier, head)
        return [commit for commit in kept if commit and self.objects.has_commit(commit)]

    def _write(self, record: Model, parents: list[str], now: float) -> str:
        signature = pygit2.Signature("Hedgerow", "hedgerow@hedgerow.invalid", int(now), 0)
        message = record.model_dump_json(exclude_defaults=True) + "\n"
        return self.objects.write_commit(EMPTY_TREE, parents, message, signature, signature)

    def _read(self, commit: str, model: type[M]) -> M:
        try:
            return model.model_validate_json(self.objects.commit(commit).raw_message)
        except ValidationError as error:
            raise LedgerError(
                f"record {commit} is damaged, or from a newer release: {explain(error)}"
            ) from None

    def _load(self, refs: dict[str, str]) -> None:
        self._refs = refs
        self._forget_all()
        models: dict[str, type[Record]] = {
            "policy": Terms,
            "halt": Halt,
            "claims": Claim,
            "candidates": Candidate,
            "pulls": Pull,
            "results": Result,
        }
        for ref, commit in refs.items():
            if model := models.get(ref.removeprefix(ROOT).partition("/")[0]):
                self._remember(self._read(commit, model))
        for manifest in self.manifests():
            self._remember(manifest)


def unexplained_refs() -> Halt:
    return Halt.because("LedgerChanged", "Something other than this operator moved refs of the ledger.")
