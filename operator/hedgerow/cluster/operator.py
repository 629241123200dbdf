"""Wires the stores, the reconcilers, the engines and the gateway into one process."""

import asyncio
import contextlib
import functools

from hedgerow.cluster import candidates, health, watching
from hedgerow.cluster.checks import Checks
from hedgerow.cluster.client import Api
from hedgerow.cluster.context import Context
from hedgerow.cluster.people import People
from hedgerow.cluster.pool import Pools
from hedgerow.cluster.repositories import Repositories
from hedgerow.cluster.settings import Settings
from hedgerow.cluster.store import Key
from hedgerow.cluster.surroundings import Sweeper
from hedgerow.cluster.tasks import Tasks
from hedgerow.cluster.tokens import Tokens
from hedgerow.cluster.webhooks import Webhooks
from hedgerow.cluster.work import Work
from hedgerow.engine.engine import Listener, now
from hedgerow.gateway import server, tls
from hedgerow.gateway.connections import listening
from hedgerow.queue.landing import Planner, Run


class Reconcilers:
    def __init__(self, context: Context, planner: Planner) -> None:
        self.context = context
        self.tokens = Tokens(context)
        pools = Pools(context)
        self._tasks = Tasks(context, pools)
        self.served = Repositories(
            context, planner, self._tasks.all_of, functools.partial(_Changes, self), self._revisit
        )
        self.people = People(context, self.served)
        self.tasks = Work(self._tasks.reconcile, workers=16)
        self.candidates = Work(functools.partial(candidates.reconcile, context), workers=8)
        self.checks = Work(Checks(context).reconcile, workers=8)
        self.repositories = Work(self._repository, workers=4)
        self.pools = Work(pools.reconcile, workers=4)
        self.sweeps = Work(Sweeper(context).reconcile, workers=4)
        self.queues = (self.repositories, self.tasks, self.candidates, self.checks, self.pools, self.sweeps)
        context.repositories.changed = self._repository_changed
        context.tasks.changed = self.tasks.add
        context.candidates.changed = self.candidates.add
        context.jobs.changed = self.checks.add
        context.pods.changed = self._pod_changed
        for key in context.databases.repositories():
            self.sweeps.add(key)

    def _repository_changed(self, key: Key) -> None:
        self.repositories.add(key)
        self.people.accounts.add(key)

    def _pod_changed(self, key: Key) -> None:
        self.tokens.pods_changed()
        for work in (self.tasks,) if key.name else (self.checks, self.pools, self.sweeps):
            work.add(key)

    async def _repository(self, key: Key) -> float | None:
        again = await self.served.reconcile(key)
        self.pools.add(key)
        return again

    def _revisit(self, key: Key) -> None:
        context, engine = self.context, self.context.engines.get(key.served)
        self.repositories.add(key)
        self.checks.add(key)
        self.sweeps.add(key)
        for task in (*context.tasks.keys(key.served), *context.pods.keys(key.served)):
            if task.name:
                self.tasks.add(task)
        for candidate in context.candidates.keys(key.served):
            self.candidates.add(candidate)
        for name in list(engine.ledger.claims) if engine else ():
            self.tasks.add(key._replace(name=name))
        for name in list(engine.ledger.candidates) if engine else ():
            self.candidates.add(key._replace(name=name))


class _Changes(Listener):
    """Turns what one engine announces into work."""

    def __init__(self, reconcilers: Reconcilers, key: Key) -> None:
        self._reconcilers = reconcilers
        self._key = key
        self._runs: tuple[Run, ...] = ()

    def task_changed(self, name: str) -> None:
        self._reconcilers.tasks.add(self._key._replace(name=name))

    def candidate_changed(self, name: str) -> None:
        self._reconcilers.candidates.add(self._key._replace(name=name))

    def stepped(self) -> None:
        # Its counts change with every task, and one write a second is enough for those.
        self._reconcilers.repositories.add_after(self._key, 1)
        engine = self._reconcilers.context.engines.get(self._key.served)
        if engine and engine.queue.runs != self._runs:
            before = {name for run in self._runs for name in run.members}
            self._runs = engine.queue.runs
            self._reconcilers.checks.add(self._key)
            for name in {name for run in self._runs for name in run.members} - before:
                self.candidate_changed(name)


def _excuse_all(context: Context) -> None:
    for engine in context.engines.values():
        engine.coordinator.leases.excuse_all(now())


async def serve(settings: Settings, planner: Planner) -> None:
    """Runs until SIGTERM."""
    async with contextlib.AsyncExitStack() as stack:
        listed, hooks = asyncio.Event(), Webhooks()
        probes, address = health.application(listed.is_set, hooks), settings.listen_address
        await stack.enter_async_context(listening(probes, address, settings.health_listen_port, None))
        secure, certificate = tls.server_context(
            settings.data / "tls", settings.gateway_host.partition(":")[0]
        )
        api = await Api.connect()
        stack.push_async_callback(api.close)
        context = Context(settings, api, certificate)
        hooks.engines = context.engines
        reconcilers = Reconcilers(context, planner)
        stack.push_async_callback(reconcilers.served.stop_all)
        # Everything is listed before anything is decided: a claim whose task is missing gets cancelled.
        namespaces = await watching.list_all(context)
        gateway = server.application(reconcilers.tokens.authenticate, reconcilers.people)
        await stack.enter_async_context(
            listening(gateway, address, settings.gateway_listen_port, secure, lambda: _excuse_all(context))
        )
        listed.set()
        stop = asyncio.Event()
        for work in (
            *(queue.run() for queue in reconcilers.queues),
            watching.keep_resyncing(context, namespaces),
            reconcilers.people.accounts.run(),
        ):
            task = context.spawn(work)
            task.add_done_callback(lambda _: stop.set())
            stack.callback(task.cancel)
        await watching.watch(context, namespaces, stop)
