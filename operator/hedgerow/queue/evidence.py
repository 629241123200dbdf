"""What past trials suggest about the waiting candidates.

This only steers which sets are tried. Nothing lands and nobody is blamed on its word.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hedgerow.queue.trials import Members, Snapshot, State, Trial

_MIN_BAD_RATE = 0.002
_MAX_BAD_RATE = 0.5


@dataclass(frozen=True)
class Evidence:
    # Candidates that were in a set that passed, and are under no suspicion.
    cleared: frozenset[str]
    # Disjoint sets, each of which holds the cause of a failure.
    groups: Sequence[Members]
    # For each waiting candidate, the chance that it is bad; and the chance for one nothing is known of.
    chance: dict[str, float]
    bad_rate: float

    def pass_chance(self, members: Iterable[str]) -> float:
        return math.prod(1 - self.chance.get(member, 0) for member in members)

    def dooms(self, members: Members) -> bool:
        held = set(members)
        return any(held.issuperset(group) for group in self.groups)


def weigh(snapshot: Snapshot) -> Evidence:
    waiting = {entry.id for entry in snapshot.waiting}
    first_pass: dict[str, int] = {}
    last_pass: dict[str, int] = {}
    for index, trial in enumerate(snapshot.trials):
        if trial.state is State.PASSED:
            last_pass.update(dict.fromkeys(trial.members, index))
            first_pass = dict.fromkeys(trial.members, index) | first_pass

    failures = []
    for index, trial in _unexplained(snapshot.trials, waiting):
        members = [member for member in trial.members if member in waiting]
        suspects = [member for member in members if member not in last_pass]
        surprise = all(first_pass.get(member, index) < index for member in members)
        if surprise:
            # All had passed before, so they clash or the check is flaky: only a later pass counts.
            suspects = [member for member in members if last_pass[member] < index]
        if suspects:
            failures.append((not surprise, len(suspects), tuple(suspects), members))

    groups: list[Members] = []
    suspected: set[str] = set()
    for *_, group, members in sorted(failures, key=lambda failure: failure[:2]):
        if suspected.isdisjoint(members):
            groups.append(group)
            suspected.update(group)

    rate = min(max(snapshot.bad_rate, _MIN_BAD_RATE), _MAX_BAD_RATE)
    cleared = frozenset(waiting.intersection(last_pass) - suspected)
    chance = dict.fromkeys(waiting, rate) | dict.fromkeys(cleared, 0.0)
    for group in groups:
        chance |= dict.fromkeys(group, min(1, rate / (1 - (1 - rate) ** len(group))))
    return Evidence(cleared, groups, chance, rate)


def _unexplained(trials: Sequence[Trial], waiting: set[str]) -> Iterable[tuple[int, Trial]]:
    """Failures that neither a red head nor a candidate that was sent back accounts for."""
    red = {trial.head: trial.failed for trial in trials if not trial.members and has_failed(trial)}
    for index, trial in enumerate(trials):
        if has_failed(trial) and waiting.issuperset(set(trial.members) - trial.landed):
            if trial.own_failed or trial.head not in red or trial.failed - red[trial.head]:
                yield index, trial


def has_failed(trial: Trial) -> bool:
    """A failure stands while it is being retried."""
    return trial.state is State.FAILED or (trial.state is State.RUNNING and trial.runs > 1)
