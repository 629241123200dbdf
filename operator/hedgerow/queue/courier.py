"""Takes the batch to the upstream, and comes back with its tip. Only what is read back counts."""

from dataclasses import dataclass

from hedgerow.git.transport import PushRefused, Remote, UpstreamError
from hedgerow.ledger.ledger import Ledger
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.landing import Queue

_MAX_PAUSE_SECONDS = 60


@dataclass(frozen=True)
class Trip:
    target: str
    queue: str
    tip: str
    error: UpstreamError | None


class Courier:
    """`travel` waits for the network, off the ledger's thread. `settle` follows it, on that thread."""

    def __init__(self, ledger: Ledger, delivery: Delivery, queue: Queue) -> None:
        self._ledger = ledger
        self._delivery = delivery
        self._queue = queue
        # After a restart, a push of the batch may still be on its way.
        self._outcome_unknown = ledger.in_flight
        self.failures = 0
        self.error: UpstreamError | None = None
        """Why the last batch did not arrive. It stands for as long as work waits to be delivered."""

    def pause(self, idle: float) -> float:
        if self.failures or self._ledger.in_flight:
            return float(min(2 ** min(self.failures, 10) / 2, _MAX_PAUSE_SECONDS))
        return idle

    def travel(self, remote: Remote, target: str, queue: str) -> Trip:
        error = None
        if queue != target:
            try:
                remote.push(queue, target)
            except UpstreamError as failure:
                error = failure
            self._outcome_unknown |= not isinstance(error, PushRefused)
        return Trip(target, queue, remote.fetch((target, queue)), error)

    def settle(self, trip: Trip, now: float) -> None:
        carried = trip.queue != trip.target
        self._delivery.observe(trip.tip, now, refused=carried and not self._outcome_unknown)
        if not self._ledger.in_flight:
            self._outcome_unknown = False
        # A refusal because someone else pushed first is no fault: the batch is simply tested again.
        if trip.error and trip.tip == trip.target:
            self.error = trip.error
            self.failures += 1
            self._queue.land_after = now + self.pause(0)
        elif carried or not (self.error and (self._ledger.queued or self._ledger.in_flight)):
            self.error, self.failures = None, 0
