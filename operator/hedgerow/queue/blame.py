"""Who is at fault when a candidate fails alone: the candidate, the head, or nobody yet."""

from dataclasses import dataclass

from hedgerow.queue.trials import Members, Snapshot, State, Trial

# A red head holds candidates that cannot be judged, so it gets more runs than the retry rule gives.
EXTRA_HEAD_RUNS = 2


@dataclass(frozen=True)
class Findings:
    blame: tuple[Trial, ...]
    red: frozenset[str]
    # What must run before the remaining failures can be judged.
    needed: tuple[Members, ...]


def findings(snapshot: Snapshot) -> Findings:
    """Judge every waiting candidate that failed alone on the current head."""
    waiting = {entry.id for entry in snapshot.waiting}
    here = [trial for trial in snapshot.trials if trial.head == snapshot.head]
    own = next((trial for trial in here if not trial.members), None)
    red = _red(own, snapshot.retries)
    # What broke the head for a while may have broken the candidate's runs too.
    recovered = own is not None and own.state is State.PASSED and own.runs > 1
    blame: list[Trial] = []
    needed: list[Members] = []
    doubt: set[str] = set()
    for trial in here:
        if trial.state is not State.FAILED or len(trial.members) != 1 or trial.members[0] not in waiting:
            continue
        guilty = trial.own_failed or bool(_passes(own, trial.failed))
        if not guilty:
            doubt |= trial.failed
        if trial.runs <= snapshot.retries + recovered:
            needed.append(trial.members)
        elif guilty:
            blame.append(trial)
    if _head_is_due(own, doubt, snapshot.retries):
        needed.insert(0, ())
    return Findings(tuple(blame), red, tuple(needed))


def _red(own: Trial | None, retries: int) -> frozenset[str]:
    if own is None or own.state is State.PASSED:
        return frozenset()
    finished = own.runs - (own.state is State.RUNNING)
    return own.failed if finished > retries else frozenset()


def _passes(own: Trial | None, checks: frozenset[str]) -> frozenset[str]:
    if own is None or (own.state is State.RUNNING and not own.failed):
        return frozenset()
    return checks - own.skipped - (frozenset() if own.state is State.PASSED else own.failed)


def _head_is_due(own: Trial | None, doubt: set[str], retries: int) -> bool:
    if own is None or own.state is State.PASSED:
        return bool(doubt)
    return own.state is State.FAILED and own.runs <= retries + (EXTRA_HEAD_RUNS if doubt else 0)
