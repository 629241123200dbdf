"""`policy.mode: Shadow`: candidates are judged and tested, and another integrator lands them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hedgerow.api.candidate import CandidatePhase
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.ledger.records import Candidate, Receipt, State
from hedgerow.ledger.refs import LedgerError
from hedgerow.queue.courier import Courier
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.planning import singly
from hedgerow.queue.planning.planner import Plan
from hedgerow.queue.planning.trials import Snapshot


def each_alone(snapshot: Snapshot) -> Plan:
    """Tests every candidate on the head, as the other integrator may take any of them next."""
    return replace(singly.plan(snapshot), land=None)


class Shadow(Courier):
    """A `Route` that only follows the upstream."""

    def __init__(self, coordinator: Coordinator, delivery: Delivery) -> None:
        super().__init__(coordinator, delivery, each_alone)
        self._target = ""
        self._unjudged: dict[str, Candidate] = {}

    def waiting(self, now: float) -> Mapping[str, Candidate]:
        """The other integrator waits for no approval, so one that does is judged on each new target too."""
        ledger = self._ledger
        names: Iterable[str] = self._unjudged
        if self._target != ledger.target:
            self._target, names = ledger.target, [claim.candidate for claim in ledger.live()]
        found = filter(None, map(ledger.candidates.get, names))
        self._unjudged = {each.name: each for each in found if each.phase == CandidatePhase.NEEDS_REVIEW}
        return ledger.queued | self._unjudged

    def accept(self, receipts: Sequence[Receipt], now: float) -> None:
        raise LedgerError("nothing lands in shadow mode")

    def send_back(self, candidate: Candidate, cause: Cause | None, now: float) -> None:
        if self._unjudged.pop(candidate.name, None) == candidate and not cause:
            return
        if cause and cause.reason == "NoChange":
            message = "the other integrator landed it"
            cause = Cause("LandedElsewhere", message, then=State.LANDED, verdict=CandidatePhase.LANDED)
        super().send_back(candidate, cause, now)
