"""How what passed its checks reaches the upstream: by a push (`courier.py`) or a pull request (`pulls/`)."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from hedgerow.coordinator.coordinator import Cause
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Hint
from hedgerow.git.transport import UpstreamError
from hedgerow.ledger.records import Candidate, Receipt
from hedgerow.queue.planning.planner import Plan
from hedgerow.queue.planning.trials import Snapshot

# How long a result that a cancelled or endless run owes is waited for.
RESULT_SECONDS = 1800
_MAX_PAUSE_SECONDS = 60
_MAX_LOOK_SECONDS = 300


class Messenger(Protocol):
    """Talks to the upstream. `travel` waits for the network, off the ledger's thread; the rest runs on it."""

    @property
    def error(self) -> UpstreamError | None:
        """What stands in its way."""

    def hear(self, hint: Hint) -> None:
        """Makes a later errand look sooner. It may be called from any thread."""

    def errand(self, now: float) -> Any | None:
        """What to do now, if anything. It is asked again if the trip fails."""

    def travel(self, link: Link, errand: Any) -> Any: ...

    def settle(self, trip: Any, now: float) -> None: ...


class Route(Messenger, Protocol):
    def step(self, now: float) -> None:
        """Comes before each round of the queue."""

    def waiting(self, now: float) -> Mapping[str, Candidate]:
        """The candidates to test on the head of the queue."""

    def plan(self, snapshot: Snapshot) -> Plan: ...

    def takes(self, now: float) -> bool:
        """Whether `accept` may be called."""

    def accept(self, receipts: Sequence[Receipt], now: float) -> None:
        """The fence."""

    def send_back(self, candidate: Candidate, cause: Cause | None, now: float) -> None:
        """Ends its attempt. With no cause, it needs review."""


def pause(failures: int) -> float:
    return float(min(2 ** min(failures, 10) / 2, _MAX_PAUSE_SECONDS))


def next_look(since: float, interval: float, now: float) -> float:
    """A check that has run for long is looked at less often."""
    return now + max(interval, min((now - since) / 10, _MAX_LOOK_SECONDS))


def branch_prefix(target: str, purpose: str) -> str:
    """One `Repository` serves a target, so all branches that begin like this are its own."""
    return f"hedgerow/{target}/{purpose}-"
