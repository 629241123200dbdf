"""One repository's parts, wired together. It has no thread, no clock and no network of its own."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from hedgerow.api.repository import RepositorySpec, RepositoryStatus
from hedgerow.contract.model import digest_of
from hedgerow.coordinator.attempts import Attempts
from hedgerow.coordinator.coordinator import Coordinator
from hedgerow.coordinator.submission import Submissions
from hedgerow.coordinator.tasks import Task
from hedgerow.coordinator.terms import apply_policy
from hedgerow.gate.gate import Gate
from hedgerow.git.transport import identity
from hedgerow.ledger.ledger import Ledger, directory_for
from hedgerow.queue.courier import Courier
from hedgerow.queue.delivery import Delivery
from hedgerow.queue.landing import Planner, Queue


class Core:
    """Call `open_ledger`, fetch the upstream into it, and call `recover`. Only then are all parts there."""

    def __init__(self, root: Path, name: str, spec: RepositorySpec, planner: Planner) -> None:
        self.name = name
        self.spec = spec
        self.directory = directory_for(root, name, spec.branch)
        self._planner = planner
        self._opened = contextlib.ExitStack()

    def open_ledger(self) -> tuple[str, ...]:
        """The commits that a fetch need not bring."""
        self.ledger = Ledger(self.directory, self.spec.branch)
        self._opened.callback(self.ledger.close)
        self.gate = Gate(self.ledger.objects, self.directory / "symbols")
        self._opened.callback(self.gate.close)
        return () if self.ledger.is_new else (self.ledger.target, self.ledger.queue)

    def recover(self, tasks: Sequence[Task], tip: str, seen: RepositoryStatus, now: float) -> None:
        self.coordinator = Coordinator(self.name, self.ledger, self.spec, now)
        for task in tasks:
            self.coordinator.want(task)
        delivery = Delivery(self.coordinator)
        delivery.recover(digest_of(identity(self.spec.upstream.url, self.spec.branch)), tip, seen, now)
        self.submissions = Submissions(self.coordinator, self.gate)
        self.attempts = Attempts(self.coordinator, self.submissions)
        self.queue = Queue(self.coordinator, self.gate, self._planner)
        self.courier = Courier(self.ledger, delivery, self.queue)

    def decide(self, now: float) -> bool:
        """Policy and cancels come before any fence. True if there is more to decide at once."""
        apply_policy(self.coordinator, now)
        self.queue.step(now)
        return self.coordinator.grant(now)

    def close_ledger(self) -> None:
        self._opened.close()
