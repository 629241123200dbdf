"""A queue of things to reconcile.

Keys are reconciled side by side, but never one key twice at once. However often a key is added while
it waits, it runs once; added while it runs, it runs once more. A failure is retried with back-off.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable

from hedgerow.cluster.client import ApiError
from hedgerow.cluster.store import Key
from hedgerow.ledger.refs import LedgerError

logger = logging.getLogger(__name__)

_MAX_RETRY_SECONDS = 30


class Work:
    """`reconcile` may return the seconds after which it wants to run again."""

    def __init__(self, reconcile: Callable[[Key], Awaitable[float | None]], workers: int) -> None:
        self._reconcile = reconcile
        self._workers = workers
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._dirty: set[Key] = set()
        self._running: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: Counter[Key] = Counter()

    def add(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._dirty:
            self._dirty.add(key)
            if key not in self._running:
                self._ready.put_nowait(key)

    def add_after(self, key: Key, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        timer = self._timers.get(key)
        if key not in self._dirty and (timer is None or timer.when() > loop.time() + seconds):
            if timer:
                timer.cancel()
            self._timers[key] = loop.call_later(seconds, self.add, key)

    async def run(self) -> None:
        await asyncio.gather(*(self._work() for _ in range(self._workers)))

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._dirty.discard(key)
            self._running.add(key)
            try:
                again = await self._reconcile(key)
                self._failures.pop(key, None)
            except Exception as error:
                self._failures[key] += 1
                again = min(0.1 * 2 ** min(self._failures[key], 10), _MAX_RETRY_SECONDS)
                where = {"repository": key.served, "subject": key.name}
                logger.warning(
                    "will retry: %s",
                    error,
                    exc_info=not isinstance(error, ApiError | LedgerError),
                    extra=where,
                )
            self._running.discard(key)
            if key in self._dirty:
                self._ready.put_nowait(key)
            elif again is not None:
                self.add_after(key, again)
