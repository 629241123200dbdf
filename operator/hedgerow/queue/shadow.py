"""`policy.mode: Shadow`: candidates are judged and tested, and another integrator lands them."""

from collections.abc import Sequence

from hedgerow.api.candidate import CandidatePhase
from hedgerow.coordinator.coordinator import Cause, Coordinator
from hedgerow.ledger.records import Candidate, Receipt, State
from hedgerow.ledger.refs import LedgerError
from hedgerow.queue.blame import findings
from hedgerow.queue.courier import Courier
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.planner import Plan
from hedgerow.queue.trials import Snapshot
from hedgerow.queue.trials import State as TrialState


def each_alone(snapshot: Snapshot) -> Plan:
    """Tests every candidate on the head, as the other integrator may take any of them next."""
    found = findings(snapshot)
    if found.blame:
        return Plan(blame=found.blame, red=found.red)
    tried = {trial.members for trial in snapshot.trials if trial.head == snapshot.head}
    alone = [(entry.id,) for entry in snapshot.waiting]
    running = [trial for trial in snapshot.trials if trial.state is TrialState.RUNNING]
    useful = {(), *alone}
    stop = tuple(trial for trial in running if trial.head != snapshot.head or trial.members not in useful)
    wanted = [*found.needed, *(members for members in alone if members not in tried)]
    return Plan(
        start=tuple(wanted[: max(0, snapshot.slots - len(running) + len(stop))]), stop=stop, red=found.red
    )


class Shadow(Courier):
    """A `Route` that only follows the upstream."""

    def __init__(self, coordinator: Coordinator, delivery: Delivery) -> None:
        super().__init__(coordinator, delivery, each_alone)

    def accept(self, receipts: Sequence[Receipt], now: float) -> None:
        raise LedgerError("nothing lands in shadow mode")

    def send_back(self, candidate: Candidate, cause: Cause | None, now: float) -> None:
        if cause and cause.reason == "NoChange":
            message = "the other integrator landed it"
            cause = Cause("LandedElsewhere", message, then=State.LANDED, verdict=CandidatePhase.LANDED)
        super().send_back(candidate, cause, now)
