"""The forge's own checks, for `delivery: Push`: each staging commit goes to a branch, for its CI to find."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hedgerow.coordinator.coordinator import Coordinator
from hedgerow.forge.forge import Status
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Checked, Hint
from hedgerow.git.transport import Move, UpstreamError
from hedgerow.queue.landing import Queue, Run
from hedgerow.queue.route import RESULT_SECONDS, branch_prefix, next_look

MAX_HINTS = 10000
_SILENT_SECONDS = 900


@dataclass(frozen=True)
class _Errand:
    wanted: Mapping[str, Sequence[Run]]
    """By commit."""
    look: Sequence[str]


class ForgeChecks:
    """A `Messenger`."""

    def __init__(self, coordinator: Coordinator, queue: Queue) -> None:
        self._coordinator = coordinator
        self._queue = queue
        self._prefix = branch_prefix(coordinator.spec.branch, "check")
        # Which commits have a branch. Unknown until the upstream has been asked.
        self._branches: set[str] | None = None
        self._since: dict[str, float] = {}
        self._look_after: dict[str, float] = {}
        self._hints: deque[Checked] = deque(maxlen=MAX_HINTS)
        self._refused: dict[str, UpstreamError] = {}
        self._silent: dict[str, list[str]] = {}
        self._cancelled_at: dict[str, float] = {}

    @property
    def error(self) -> UpstreamError | None:
        for commit, names in self._silent.items():
            if names:
                message = f"{', '.join(names)} has not reported on {self._prefix}{commit}"
                remedy = f"make it run on pushes to {self._prefix}*, or correct spec.forge.checks"
                return UpstreamError("ForgeCheckMissing", f"{message}; {remedy}")
        return None

    def hear(self, hint: Hint) -> None:
        if isinstance(hint, Checked) and hint.status.outcome != "pending":
            self._hints.append(hint)

    def errand(self, now: float) -> _Errand | None:
        wanted = defaultdict(list)
        for run in filter(self._queue.awaits, self._queue.on_forge):
            wanted[run.commit].append(run)
        interval = self._coordinator.spec.upstream.poll_interval.total_seconds()
        self._since = {commit: self._since.get(commit, now) for commit in wanted}
        self._look_after = {commit: self._look_after.get(commit, now + interval) for commit in wanted}
        self._silent = {commit: names for commit, names in self._silent.items() if commit in wanted}
        self._cancelled_at = {commit: at for commit, at in self._cancelled_at.items() if commit in wanted}
        while self._hints:
            if (commit := self._hints.popleft().commit) in wanted:
                self._look_after[commit] = 0
        look = [commit for commit in wanted if now >= self._look_after[commit]]
        return _Errand(wanted, look) if look or wanted.keys() != (self._branches or set()) else None

    def travel(self, link: Link, errand: _Errand) -> list[tuple[str, list[tuple[Run, Status]]]]:
        if self._branches is None:
            self._branches = {
                name.removeprefix(self._prefix) for name in link.remote.branches(f"{self._prefix}*")
            }
        moves: dict[str, Move] = {
            self._prefix + commit: (commit if commit in errand.wanted else "", None)
            for commit in errand.wanted.keys() ^ self._branches
        }
        # One that cannot be deleted does no harm.
        refused = {moves[branch][0]: why for branch, why in link.remote.update_each(moves).items()}
        refused.pop("", None)
        self._branches = set(errand.wanted)
        self._refused = {c: why for c, why in (self._refused | refused).items() if c in errand.wanted}
        found = []
        for commit in errand.look:
            runs = errand.wanted[commit]
            names = [run.definition.label for run in runs]
            if why := self._refused.get(commit):
                # It can never pass. If the target's own branch is refused too, nobody is blamed.
                verdicts = [
                    Status(name, "failed", f"the upstream refuses its branch: {why}") for name in names
                ]
            else:
                verdicts = list(map(link.forge.explained, link.forge.verdicts(commit, names)))
            if commit not in self._cancelled_at and any(s.outcome == "cancelled" for s in verdicts):
                # The next trip makes the branch anew, which starts the CI again.
                link.remote.update_each({self._prefix + commit: ("", None)})
                self._branches.discard(commit)
            found.append((commit, list(zip(runs, verdicts, strict=True))))
        return found

    def settle(self, trip: list[tuple[str, list[tuple[Run, Status]]]], now: float) -> None:
        spec, artifacts = self._coordinator.spec, self._coordinator.ledger.artifacts
        for commit, results in trip:
            since = self._since[commit]
            self._look_after[commit] = next_look(since, spec.upstream.poll_interval.total_seconds(), now)
            late = now - since > _SILENT_SECONDS
            self._silent[commit] = [s.name for _, s in results if late and s.outcome == "absent"]
            for run, status in results:
                ended = status.outcome in ("passed", "failed")
                if status.outcome == "cancelled":
                    # GitHub reports a job that ran out of time like this, so in the end it counts.
                    ended = now - self._cancelled_at.setdefault(commit, now) > RESULT_SECONDS
                if ended:
                    log = artifacts.put(status.detail.encode(errors="replace"))
                    self._queue.report(run, status.outcome == "passed", log, now)
