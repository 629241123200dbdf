"""Candidates whose branch the upstream would not take. They hold up nobody else. No I/O."""

from collections.abc import Collection

from hedgerow.api.candidate import CandidatePhase
from hedgerow.git.transport import UpstreamError
from hedgerow.ledger.records import Closing
from hedgerow.queue.refusals import Refusals
from hedgerow.queue.route import pause


class Declined:
    def __init__(self) -> None:
        self._refusals = Refusals()
        # By candidate: how often, until when it rests, and why.
        self._resting: dict[str, tuple[int, float, UpstreamError]] = {}

    @property
    def error(self) -> UpstreamError | None:
        return next((error for _, _, error in list(self._resting.values())), None)

    def rests(self, candidate: str, now: float) -> bool:
        return candidate in self._resting and now < self._resting[candidate][1]

    def refused(self, candidate: str, error: UpstreamError, now: float) -> Closing:
        """It goes back to be built again, unless the upstream takes others' work and so it is at fault."""
        count = self._resting.get(candidate, (0,))[0] + 1
        self._resting[candidate] = (count, now + pause(count), error)
        at_fault = error.reason == "PushRefused" and self._refusals.refused([candidate])
        verdict = CandidatePhase.REJECTED if at_fault else None
        return Closing(reason=error.reason, message=f"the upstream refuses it: {error}", verdict=verdict)

    def taken(self, candidate: str) -> None:
        self._resting.pop(candidate, None)
        self._refusals.landed()

    def keep(self, candidates: Collection[str]) -> None:
        self._resting = {name: rest for name, rest in self._resting.items() if name in candidates}
        self._refusals.keep(set(self._resting))
