"""Reconciles one `Repository`: keeps its engine running, and says what stands in its way."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from hedgerow import metrics
from hedgerow.api.repository import RepositorySpec, RepositoryStatus
from hedgerow.api.status import Condition
from hedgerow.cluster import tenure
from hedgerow.cluster.client import ApiError, Body
from hedgerow.cluster.context import Context
from hedgerow.cluster.finalizer import hold_repository, is_held
from hedgerow.cluster.mirror import condition, mirror
from hedgerow.cluster.store import Key
from hedgerow.contract.model import explain
from hedgerow.coordinator.tasks import Task, Wait
from hedgerow.engine.engine import Engine, Listener, now
from hedgerow.git.transport import UpstreamError, identity
from hedgerow.ledger.refs import LedgerError
from hedgerow.queue.landing import Planner

logger = logging.getLogger(__name__)

_MAX_RETRY_SECONDS = 30
_DUPLICATE = "DuplicateTarget"
_OUTDATED = Wait(
    "CrdsOutdated", "the API server drops status.operator; apply this release's CRDs, which Helm does not do"
)


@dataclass
class _Served:
    uid: str
    spec: RepositorySpec
    generation: int
    work: asyncio.Task[None] | None = None
    invalid: Wait | None = None
    deleted_at: float | None = None
    """When this process saw that, so one that was down still gets its time."""

    def deleted_for(self, body: Body) -> float | None:
        """How many seconds its deletion has been held up, if it is."""
        if "deletionTimestamp" not in body["metadata"] or not is_held(body):
            return None
        self.deleted_at = self.deleted_at or now()
        return now() - self.deleted_at


def _branch_of(body: Body) -> str:
    return identity(body["spec"]["upstream"]["url"], body["spec"].get("branch", "main"))


def _aspects(engine: Engine | None) -> tuple[Condition, ...]:
    """`Ready` has room for one problem. These show each."""
    if engine is None:
        return ()
    if failure := engine.problems.get("upstream"):
        readable = condition("Readable", False, failure.reason, failure.message)
    else:
        readable = condition("Readable", True, "Fetched")
    return readable, *engine.preflight.conditions


class Repositories:
    def __init__(
        self,
        context: Context,
        planner: Planner,
        tasks_of: Callable[[str], Awaitable[list[Task]]],
        listener_for: Callable[[Key], Listener],
        revisit: Callable[[Key], None],
    ) -> None:
        """`revisit` is called when a repository opens, closes or fails to open."""
        self._context = context
        self._planner = planner
        self._tasks_of = tasks_of
        self._listener_for = listener_for
        self._revisit = revisit
        self._served: dict[Key, _Served] = {}
        self._tenure = tenure.Tenure(context)
        self._us = context.settings.gateway_host
        metrics.measure_volume(context.settings.data)

    async def reconcile(self, key: Key) -> float | None:
        body, served = await self._tenure.ours(key), self._served.get(key)
        if served and (body is None or body["metadata"]["uid"] != served.uid):
            await self.stop(key)
            served = None
        if body is None and key.served in self._context.closed:
            del self._context.closed[key.served]
            metrics.forget(key.served)
            self._revisit(key)
        # After the repository's metrics were forgotten.
        await self._tenure.report(key)
        if body is None:
            return None
        if served is None and not tenure.operator_of(body):
            self._cannot_open(key, _OUTDATED)
        elif served is None or self._is_outdated(key, body, served):
            await self._configure(key, body, served)
        served = self._served.get(key)
        await hold_repository(self._context, key, body, served.deleted_for(body) if served else None)
        await self._report(key, body)
        served = self._served.get(key)
        return _MAX_RETRY_SECONDS / 6 if served is None or served.deleted_at or served.invalid else None

    def _is_outdated(self, key: Key, body: Body, served: _Served) -> bool:
        if served.generation != body["metadata"]["generation"]:
            return True
        refusal = served.invalid
        return refusal is not None and refusal.reason == _DUPLICATE and refusal != self._duplicate(key, body)

    async def _configure(self, key: Key, body: Body, served: _Served | None) -> None:
        try:
            spec = await asyncio.to_thread(RepositorySpec.model_validate, body["spec"])
            problem = self._duplicate(key, body)
        except ValidationError as error:
            problem = Wait("InvalidSpec", explain(error, "spec"))
        if served is None and problem:
            self._cannot_open(key, problem)
        elif served is None:
            served = self._served[key] = _Served(
                body["metadata"]["uid"], spec, body["metadata"]["generation"]
            )
            self._context.closed.pop(key.served, None)
            metrics.start(key.served)
            served.work = self._context.spawn(self._serve(key, served))
        else:
            served.generation, served.invalid = body["metadata"]["generation"], problem
            served.spec = served.spec if problem else spec
            if engine := self._context.engines.get(key.served):
                engine.configure(served.spec, closed=problem is not None)

    def _duplicate(self, key: Key, body: Body) -> Wait | None:
        """A branch stays with whoever serves it, or did before a restart. Otherwise the oldest gets it."""
        branch, store = _branch_of(body), self._context.repositories

        def is_served(other: Body) -> bool:
            """After an edit that was refused, that is still the branch of the spec before."""
            served = self._served.get(store.key_of(other))
            return served is not None and identity(served.spec.upstream.url, served.spec.branch) == branch

        def rank(other: Body) -> tuple[int, str, Key]:
            meta, status = other["metadata"], other.get("status", {})
            held = bool(status.get("epoch")) and status.get("reason") != _DUPLICATE
            holds = held if tenure.is_anothers(other, self._us) else is_served(other)
            # An edit since its status was written may be what brought it to this branch.
            unedited = held and status.get("observedGeneration") == meta["generation"]
            return [holds, unedited, held, True].index(True), meta["creationTimestamp"], store.key_of(other)

        rivals = [other for other in store.all() if _branch_of(other) == branch or is_served(other)]
        first = min(rivals, key=rank, default=body)
        if store.key_of(first) == key:
            return None
        return Wait(_DUPLICATE, f"the Repository {store.key_of(first).served} already serves this branch")

    def _cannot_open(self, key: Key, problem: Wait) -> None:
        if self._context.closed.get(key.served) != problem:
            self._context.closed[key.served] = problem
            self._revisit(key)

    async def _serve(self, key: Key, served: _Served) -> None:
        context, failures = self._context, 0
        root, listener = context.settings.data / "ledgers", self._listener_for(key)
        while True:
            engine = Engine(
                root, key.served, served.spec, self._secret_reader(key, served), listener, self._planner
            )
            try:
                body = context.repositories.get(*key[:2]) or {}
                seen = RepositoryStatus.model_validate(body.get("status", {}), extra="ignore")
                engine.deleted = "deletionTimestamp" in body.get("metadata", {})
                await engine.open(lambda: self._tasks_of(key.served), seen)
                engine.configure(served.spec, closed=served.invalid is not None)
                await engine.decide_once()
                context.closed.pop(key.served, None)
                context.engines[key.served] = engine
                # An edit that came during that round found no engine to tell.
                engine.configure(served.spec, closed=served.invalid is not None)
                self._revisit(key)
                await engine.run()
            except UpstreamError as error:
                metrics.DELIVERY_ERRORS.labels(key.served, error.reason).inc()
                self._cannot_open(key, Wait(error.reason, str(error)))
            except Exception as error:
                logger.warning(
                    "cannot open: %s",
                    error,
                    exc_info=not isinstance(error, LedgerError),
                    extra={"repository": key.served},
                )
                self._cannot_open(key, Wait("LedgerUnavailable", str(error)))
            finally:
                context.engines.pop(key.served, None)
                await engine.close()
            failures, generation = failures + 1, served.generation
            for _ in range(min(2 ** min(failures, 10), 2 * _MAX_RETRY_SECONDS)):
                if served.generation == generation:
                    await asyncio.sleep(0.5)

    def _secret_reader(self, key: Key, served: _Served) -> Callable[[], Awaitable[Mapping[str, bytes]]]:
        last: dict[str, Mapping[str, bytes]] = {}

        async def read() -> Mapping[str, bytes]:
            """Read before each use, so that a rotated Secret needs no restart."""
            if (name := served.spec.upstream.secret_name) is None:
                return {}
            try:
                secret = await self._context.api.secret(key.namespace, name)
            except ApiError as error:
                if name in last and (served.deleted_at or error.status not in (401, 403)):
                    return last[name]
                raise UpstreamError("SecretUnreadable", f"spec.upstream.secretName: {error}") from None
            if secret is None:
                # It may have been deleted together with the Repository.
                if name in last and served.deleted_at:
                    return last[name]
                raise UpstreamError(
                    "SecretMissing", f"spec.upstream.secretName: this namespace has no Secret {name}"
                )
            last[name] = secret
            return secret

        return read

    async def stop(self, key: Key) -> None:
        served = self._served.pop(key)
        if served.work:
            served.work.cancel()
            await asyncio.wait([served.work])
        self._revisit(key)
        metrics.forget(key.served)

    async def stop_all(self) -> None:
        await asyncio.gather(*map(self.stop, list(self._served)))

    async def _report(self, key: Key, body: Body) -> None:
        engine, served = self._context.engines.get(key.served), self._served.get(key)
        status = RepositoryStatus.model_validate(body.get("status", {}), extra="ignore")
        status_shown = status.reason not in ("", "Opening")
        problem = (served and served.invalid) or self._context.closed.get(key.served)
        if engine:
            ledger, coordinator = engine.ledger, engine.coordinator
            problem = problem or engine.problem()
            status = RepositoryStatus(
                head=ledger.target,
                epoch=ledger.terms.epoch,
                halt_token=ledger.halt.token if ledger.halt else "",
                policy_generation=ledger.terms.generation,
                claims=len(ledger.live()),
                waiting=sum(not wait.failed for wait in coordinator.waits.values()),
                queued=len(ledger.queued),
            )
            metrics.QUEUE_DEPTH.labels(key.served).set(status.queued)
            metrics.OLDEST_WAIT.labels(key.served).set(now() - (coordinator.oldest_wait or now()))
            if problem is None and not engine.preflight.conditions:
                problem = Wait("Opening", "asking the upstream what it demands")
        elif problem is None:
            problem = Wait("Opening", "fetching the upstream")
        if problem and problem.reason == "Opening" and status_shown:
            return
        metrics.set_problem(key.served, problem.reason if problem else None)
        said = problem or (
            Wait("Suspended", "grants no new claims") if engine and engine.spec.suspend else Wait("Ready", "")
        )
        ready = condition("Ready", problem is None, said.reason, said.message)
        status = status.but(
            operator=self._us, reason=said.reason, message=said.message, conditions=(ready, *_aspects(engine))
        )
        warning = problem is not None and problem.reason != "Opening"
        context, provided = self._context, tenure.unchanged(body)
        await mirror(context, context.repositories, body, status, warning=warning, provided=provided)
