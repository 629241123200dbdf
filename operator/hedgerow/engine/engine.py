"""One repository at work.

Loops share the event loop: deciding, housekeeping, and one for each messenger to the upstream. Whatever reads
git objects or writes the ledger runs on the repository's one thread, in the order it was asked for,
so a slow gate delays this repository alone. Heartbeats and the network never wait for that thread.
"""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from hedgerow import metrics
from hedgerow.api.repository import RepositorySpec, RepositoryStatus
from hedgerow.contract.workspace import Heartbeat, Standing
from hedgerow.coordinator.deadlines import sweep
from hedgerow.coordinator.retention import expire
from hedgerow.coordinator.tasks import Task, Wait
from hedgerow.engine.copies import Copies
from hedgerow.engine.core import Core
from hedgerow.forge.link import Link
from hedgerow.forge.webhook import Hint
from hedgerow.git import room
from hedgerow.git.transport import Remote, UpstreamError, tidied
from hedgerow.ledger.packing import needed_since, pack
from hedgerow.ledger.records import Candidate, Claim, Record
from hedgerow.ledger.refs import LedgerError
from hedgerow.queue.landing import Planner
from hedgerow.queue.route import Messenger, pause

logger = logging.getLogger(__name__)

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
Secret = Callable[[], Awaitable[Mapping[str, bytes]]]

_WALL_AT_START = time.time() - time.monotonic()
_HOUSEKEEPING_SECONDS = 600
# Packing and indexing take much memory, so all repositories take turns at them.
_CHORES = ThreadPoolExecutor(1, "chores")
# Longer than the pause between a workspace's tries.
_FULL_SECONDS = 5
_FULL = Wait("StorageFull", "the operator's volume is full, and no lease or deadline runs out meanwhile")


def now() -> float:
    """The time of day, but deaf to a clock that is set while we run."""
    return _WALL_AT_START + time.monotonic()


class Listener:
    """Told on the event loop about what changed."""

    def task_changed(self, name: str) -> None: ...

    def candidate_changed(self, name: str) -> None: ...

    def stepped(self) -> None: ...


class Engine(Core):
    def __init__(
        self,
        root: Path,
        name: str,
        spec: RepositorySpec,
        secret: Secret,
        listener: Listener,
        planner: Planner,
    ) -> None:
        super().__init__(root, name, spec, planner)
        self.problems: dict[str, Wait] = {}
        """What keeps each loop from its work."""
        self.flags: dict[str, dict[str, Wait]] = {}
        """By attempt: what people should know about it, such as writes outside its claim."""
        self._secret = secret
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._closed = False
        self._full_until = 0.0
        self._decide_now = asyncio.Event()
        self._errands: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        # Forges ask for one call at a time, and two fetches would share FETCH_HEAD. It is not from the
        # shared pool, which a few upstreams that hang would use up.
        self._way_out = ThreadPoolExecutor(1, thread_name_prefix=f"{name} upstream")
        self._aside = ThreadPoolExecutor(1, thread_name_prefix=f"{name} index")
        self._index_wanted, self._indexed = asyncio.Event(), asyncio.Event()
        self._held_up = 0
        self.secret: Mapping[str, bytes] = {}
        """The upstream's Secret, as it was last read."""
        self.copies = Copies(self.directory / "copies", self.remote)

    async def call(self, function: Callable[[*Ts, float], T], *args: *Ts) -> T:
        """Runs `function(*args, now)` on the ledger's thread, and then looks for what follows from it."""
        try:
            return await self.read(lambda: function(*args, now()))
        finally:
            self._decide_now.set()

    async def judge(self, function: Callable[[*Ts, float], T], *args: *Ts) -> T:
        """As `call`, for what uses the gate. It waits for the first index off the ledger's thread."""
        self._index_wanted.set()
        self._held_up += 1
        try:
            await self._indexed.wait()
        finally:
            self._held_up -= 1
        return await self.call(function, *args)

    async def read(self, function: Callable[[], T]) -> T:
        return await self._on(self._thread, function)

    async def _on(self, thread: ThreadPoolExecutor, function: Callable[[], T]) -> T:
        if self._closed:
            raise LedgerError("the repository is closed")
        return await self._loop.run_in_executor(thread, function)

    async def store(self, content: bytes) -> str:
        return await asyncio.to_thread(self.ledger.artifacts.put, content)

    async def want(self, name: str, task: Task | None) -> None:
        await self.read(lambda: self.coordinator.want(task) if task else self.coordinator.forget(name))
        self._decide_now.set()

    def configure(self, spec: RepositorySpec, *, closed: bool = False) -> None:
        """`closed`: a newer spec cannot be read, and nothing may land under this one meanwhile."""
        self.spec = spec
        self.queue.closed |= closed

        def apply() -> None:
            # Together, or a round that is already waiting could land under the policy before the bad one.
            self.coordinator.configure(spec)
            self.queue.closed = closed

        self._thread.submit(apply)
        self._decide_now.set()

    def hear(self, hint: Hint) -> None:
        for messenger in self.messengers.values():
            messenger().hear(hint)
        self._wake_messengers()

    def _wake_messengers(self) -> None:
        for event in self._errands.values():
            event.set()

    def heartbeat(self, attempt: str, beat: Heartbeat) -> Standing:
        self.coordinator.leases.renew(attempt, now())
        if (claim := self.ledger.holder_of(attempt)) is None:
            return Standing(contract_digest=None)
        message = f"changed outside the contract, which the gate will reject: {', '.join(beat.strays)}"
        self.flag(attempt, "InsideContract", Wait("StrayWrites", message) if beat.strays else None)
        return Standing(contract_digest=claim.contract.digest)

    def flag(self, attempt: str, aspect: str, problem: Wait | None) -> None:
        claim, flags = self.ledger.holder_of(attempt), self.flags.get(attempt, {})
        if claim and flags.get(aspect) != problem:
            others = {key: value for key, value in flags.items() if key != aspect}
            self.flags[attempt] = others | ({aspect: problem} if problem else {})
            self._listener.task_changed(claim.task)

    async def open(self, tasks: Callable[[], Awaitable[Sequence[Task]]], seen: RepositoryStatus) -> None:
        """Raises `LedgerError` or `UpstreamError`. Nothing is granted until the upstream has been read."""
        known = await self.read(self.open_ledger)
        self.secret = tidied(await self._secret())
        tip = await self._travel(lambda link: link.remote.fetch(known))
        wanted = await tasks()
        await self.read(lambda: self.recover(wanted, tip, seen, now()))
        await self.read(lambda: self.use_secret(self.secret))
        if self.spec.forge:
            await self.call(self.catch_up, await self._travel(self.close_strays), RepositoryStatus())
        self.queue.indexing = True
        self.ledger.listeners.append(self._announce)
        self.coordinator.on_wait = self._announce_task

    async def close(self) -> None:
        # First, or a call could queue behind the closing and find a ledger with no objects.
        self._closed = True
        await self._loop.run_in_executor(self._thread, self.close_ledger)
        self._indexed.set()  # Those who wait for it learn that the repository is closed.
        self._aside.shutdown(wait=False)
        self._thread.shutdown(wait=False)
        self._way_out.shutdown(wait=False)

    def _announce_task(self, name: str) -> None:
        self._loop.call_soon_threadsafe(self._listener.task_changed, name)

    def _announce(self, record: Record) -> None:
        if isinstance(record, Candidate):
            self._loop.call_soon_threadsafe(self._listener.candidate_changed, record.name)
        if isinstance(record, Claim | Candidate):
            self._announce_task(record.task)

    def lacks_room(self, error: BaseException | None = None) -> Wait | None:
        """If the volume is full, or `error` came of that, excuses everyone: they could hand nothing in."""
        if not ((error and room.lacked(error)) or room.is_full(self.directory)):
            return None
        if now() > self._full_until:
            logger.error("the volume is full", extra={"repository": self.name})
        self._full_until = now() + _FULL_SECONDS
        self.coordinator.leases.excuse_all(now())
        return _FULL

    def problem(self) -> Wait | None:
        """The most pressing thing that keeps changes from landing."""
        if now() < self._full_until:
            return _FULL
        if halt := self.ledger.halt:
            step = f"Landing is stopped. Look, then set spec.acknowledge to {halt.token}."
            return Wait(halt.reason, f"{halt.message} {step}")
        errors = (messenger().error for messenger in self.messengers.values())
        standing = [*self.problems.values(), *(Wait(e.reason, str(e)) for e in errors if e)]
        if self.queue.red and not standing:
            failing = ", ".join(sorted(self.queue.red))
            return Wait(
                "TargetRed", f"the target itself fails {failing}; nobody is blamed, and a fix can land"
            )
        return next(iter(standing), None)

    async def decide_once(self) -> None:
        if not await self._guarded("deciding", self.read(lambda: self._decide(now()))):
            await asyncio.sleep(1)
        if self.ledger.queued or self.ledger.pulls:
            self._index_wanted.set()
        self._wake_messengers()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as loops:
            loops.create_task(self._keep_deciding())
            for name in self.messengers:
                loops.create_task(self._keep_sending(name))
            loops.create_task(self._keep_house())
            loops.create_task(self._index_on_demand())
            loops.create_task(self._keep_listening())

    async def _guarded(self, loop: str, work: Awaitable[object]) -> bool:
        try:
            await work
        except Exception as error:
            if full := self.lacks_room(error):
                self.problems[loop] = full
                await asyncio.to_thread(room.clear_drafts, self.directory)
            elif isinstance(error, UpstreamError):
                metrics.DELIVERY_ERRORS.labels(self.name, error.reason).inc()
                logger.warning("upstream: %s", error, extra={"repository": self.name})
                self.problems[loop] = Wait(error.reason, str(error))
            else:
                logger.exception("%s failed", loop, extra={"repository": self.name})
                self.problems[loop] = Wait("InternalError", f"{loop}: {error}")
        else:
            self.problems.pop(loop, None)
        return loop not in self.problems

    async def _keep_listening(self) -> None:
        """Heartbeats arrive on this loop, so a busy ledger's thread is no reason to excuse anyone."""
        while True:
            self.coordinator.leases.awake(now())
            self.lacks_room()
            await asyncio.sleep(1)

    async def _keep_deciding(self) -> None:
        swept = 0.0
        while True:
            self._decide_now.clear()
            # Work that came in time must not run out of it while we keep it waiting.
            if now() - swept >= 1 and not self._held_up:
                swept = now()
                await self._guarded("sweeping", self.read(lambda: sweep(self.coordinator, now())))
                self.flags = {a: flags for a, flags in self.flags.items() if self.ledger.holder_of(a)}
            await self.decide_once()
            self._listener.stepped()
            await _wait(self._decide_now, 1)

    def _decide(self, at: float) -> None:
        if self.decide(at):
            self._loop.call_soon_threadsafe(self._decide_now.set)

    async def _keep_sending(self, name: str) -> None:
        """Each round of deciding wakes it, so at least one a second does."""
        failures, wake = 0, self._errands[name]
        while True:
            wake.clear()
            failures = 0 if await self._guarded(name, self._send(self.messengers[name]())) else failures + 1
            until, spec = now() + pause(failures), self.spec
            await wake.wait()
            while failures and now() < until and self.spec is spec:
                wake.clear()
                await wake.wait()

    async def _send(self, messenger: Messenger) -> None:
        if (errand := await self.read(lambda: messenger.errand(now()))) is None:
            return
        if (secret := tidied(await self._secret())) != self.secret:
            self.secret = secret
            self.preflight.look_again()
        await self.read(lambda: self.use_secret(secret))
        before = messenger.error
        await self.call(messenger.settle, await self._travel(lambda link: messenger.travel(link, errand)))
        if (error := messenger.error) and error is not before:
            metrics.DELIVERY_ERRORS.labels(self.name, error.reason).inc()

    async def remote(self) -> Remote:
        """For a fetch that need not wait its turn, because it leaves the ledger's `FETCH_HEAD` alone."""
        return await self._travel(lambda link: link.remote)

    async def _travel(self, trip: Callable[[Link], T]) -> T:
        return await self._on(self._way_out, lambda: trip(self.connection.link(self.spec, self.secret)))

    async def _keep_house(self) -> None:
        await self._guarded("indexing", self._index())
        # The gate builds what it lacks when it needs it, and says so if it cannot.
        self.problems.pop("indexing", None)
        self._index_is_made()
        while True:
            await asyncio.sleep(min(_HOUSEKEEPING_SECONDS, self.spec.retention.total_seconds()))
            await self._guarded("retention", self.call(expire, self.coordinator))
            await self._guarded("copies", self.copies.expire(self.spec.retention.total_seconds()))
            await self._guarded("packing", self._pack())

    async def _index(self) -> None:
        await self._on(_CHORES, await self.read(lambda: self.gate.indexer(self.ledger.target)))
        await self.read(lambda: self.gate.warm(self.ledger.target))

    async def _index_on_demand(self) -> None:
        """A candidate does not wait for other repositories' chores. If ours is under way, this joins it."""
        await self._index_wanted.wait()
        if not self._indexed.is_set():
            # The chore meets the same fault, and logs it.
            with contextlib.suppress(Exception):
                await self._on(self._aside, await self.read(lambda: self.gate.indexer(self.ledger.target)))
            self._index_is_made()

    def _index_is_made(self) -> None:
        self.queue.indexing = False
        self._indexed.set()
        self._decide_now.set()

    async def _pack(self) -> None:
        since = await self.read(lambda: needed_since(self.ledger, now()))
        try:
            await self._on(_CHORES, lambda: pack(self.directory, since, now()))
        finally:
            await self.read(self.ledger.let_go)
            await self.read(self.gate.let_go)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        # Not `wait_for`: on Python 3.11 it swallows a cancel that meets the event.
        async with asyncio.timeout(seconds):
            await event.wait()
