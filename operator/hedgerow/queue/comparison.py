"""Where another integrator's history differs from what the gate and the queue would have made of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import pygit2

from hedgerow.api.candidate import CandidatePhase
from hedgerow.contract.contract import Contract
from hedgerow.contract.model import Model
from hedgerow.contract.policy import Policy
from hedgerow.gate.gate import MAX_FILES, Gate
from hedgerow.gate.verdict import Ruling, Verdict
from hedgerow.gate.waivers import RESOURCE_RULES
from hedgerow.git import trees
from hedgerow.git.history import start_of
from hedgerow.git.objects import Objects
from hedgerow.ledger.records import Candidate

MAX_COMMITS = 2000
_NOBODY = pygit2.Signature("Hedgerow", "hedgerow@hedgerow.invalid", 0, 0)

Content = tuple[str, str | None]
"""A path, and the blob that a change leaves there."""


class Difference(Model):
    kind: str
    """`winner`, `tree` or `resource`."""
    commit: str
    task: str
    candidate: str
    message: str


class Comparison(Model):
    compared: int
    """The target's commits that are the work of a candidate."""
    unmatched: int
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class Entrant:
    candidate: Candidate
    contract: Contract | None
    """None if it was submitted under no contract that the ledger signed."""


def compare(
    objects: Objects, gate: Gate, policy: Policy, entrants: Sequence[Entrant], target: str
) -> Comparison:
    """Follows the target's own line from the oldest base of the `entrants`. Nothing is waived."""
    strict = policy.but(mode="Enforce")
    bases, line = {entrant.candidate.base for entrant in entrants}, []
    for commit in islice(objects.first_parents(target), MAX_COMMITS):
        bases.discard(commit)
        if not bases or not objects.commit(commit).parent_ids:
            break
        line.append(commit)
    open_ = {e.candidate.name: e for e in sorted(entrants, key=lambda e: e.candidate.submitted_at)}
    contents = {name: _content(objects, entrant.candidate, target) for name, entrant in open_.items()}
    compared, differences = 0, list[Difference]()
    for commit in reversed(line):
        if (landed := _match(objects, commit, open_, contents)) is None:
            continue
        compared += 1
        open_ = {name: other for name, other in open_.items() if other.candidate.uid != landed.candidate.uid}
        names = {"commit": commit, "task": landed.candidate.task, "candidate": landed.candidate.name}
        found = _differences(objects, gate, strict, landed, commit, list(open_.values()))
        differences += (Difference(kind=kind, message=message, **names) for kind, message in found)
    return Comparison(compared=compared, unmatched=len(line) - compared, differences=tuple(differences))


def _changed(objects: Objects, old: str, new: str) -> set[Content]:
    try:
        changes = trees.diff(objects, objects.tree_of(old), objects.tree_of(new), MAX_FILES)
    except trees.TooLarge:
        return set()
    return {(change.path, change.new.id if change.new else None) for change in changes}


def _content(objects: Objects, candidate: Candidate, target: str) -> set[Content]:
    own = objects.since(candidate.base, candidate.head)
    # Once it has been fast-forwarded onto the target, only its base still shows where it began.
    start = start_of(objects, candidate.base, candidate.head, own, target)
    return _changed(objects, start if start and start != candidate.head else candidate.base, candidate.head)


def _match(
    objects: Objects, commit: str, entrants: Mapping[str, Entrant], contents: Mapping[str, set[Content]]
) -> Entrant | None:
    """The candidate that a commit is or merges; after a squash or a rebase, the one most like it."""
    parents = list(map(str, objects.commit(commit).parent_ids))
    if exact := [e for e in entrants.values() if e.candidate.head in (commit, *parents[1:])]:
        return exact[-1]
    landed = _changed(objects, parents[0], commit)
    paths, likeness = {path for path, _ in landed}, defaultdict[str, float](float)
    for name, entrant in entrants.items():
        own = contents[name]
        if own and not objects.is_ancestor(commit, entrant.candidate.head):
            same_paths = paths == {path for path, _ in own}
            likeness[name] = len(own & landed) / len(own | landed) + same_paths / 2 * _same_author(
                objects, commit, entrant
            )
    best = max(reversed(likeness), key=likeness.__getitem__, default=None)
    return entrants[best] if best and likeness[best] >= 0.5 else None


def _same_author(objects: Objects, commit: str, entrant: Entrant) -> bool:
    return objects.commit(commit).author.raw_email == objects.commit(entrant.candidate.head).author.raw_email


def _differences(
    objects: Objects, gate: Gate, policy: Policy, landed: Entrant, commit: str, others: Sequence[Entrant]
) -> Iterator[tuple[str, str]]:
    candidate, parent = landed.candidate, str(objects.commit(commit).parent_ids[0])
    if candidate.reason in ("StaleGeneration", "CheckFailed", "RejectedInReview") or landed.contract is None:
        yield "winner", f"it landed, and was {candidate.phase} here: {candidate.message}"
    if landed.contract is None:
        return
    ruling = gate.judge(landed.contract, policy, candidate.head, parent)
    for violation in ruling.violations[:20]:
        if violation.rule in RESOURCE_RULES:
            yield "resource", f"it landed, and the gate says {violation.verdict}: {violation.message}"
        elif violation.verdict != Verdict.REVIEW:
            yield "winner", f"it landed, and the gate says {violation.verdict}: {violation.message}"
    if ruling.tree and ruling.tree != objects.tree_of(commit):
        yield "tree", f"it landed as the tree {objects.tree_of(commit)}; the gate merges it to {ruling.tree}"
    for other in others if ruling.tree else ():
        rival = other.candidate
        # It was ahead in the queue, and still waits or was sent back only afterwards.
        troubled = rival.phase == CandidatePhase.NEEDS_REPLAN and candidate.submitted_at <= rival.at
        if (
            other.contract
            and rival.submitted_at < candidate.submitted_at
            and (troubled or rival.phase == CandidatePhase.QUEUED)
        ):
            first = gate.judge(other.contract, policy, rival.head, parent)
            if rival.reason != "CheckFailed" and (
                second := _behind(objects, gate, policy, landed, first, parent)
            ):
                yield (
                    "winner",
                    f"{rival.task} would have landed first, and then: {second.violations[0].message}",
                )


def _behind(
    objects: Objects, gate: Gate, policy: Policy, landed: Entrant, first: Ruling, parent: str
) -> Ruling | None:
    """The gate's refusal of what landed, had `first` landed before it."""
    if first.tree is None or landed.contract is None:
        return None
    staged = objects.write_commit(first.tree, [parent], "Staged for a comparison\n", _NOBODY, _NOBODY)
    second = gate.judge(landed.contract, policy, landed.candidate.head, staged)
    return None if second.tree else second
