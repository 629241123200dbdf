"""Makes one task's pods match its claim: old ones go first, and only then does a new one start."""

import contextlib
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import timedelta

from hedgerow.api.pods import servers_of
from hedgerow.api.status import GROUP
from hedgerow.cluster import network, pods, transcripts
from hedgerow.cluster.client import OWNERSHIP, POD, SERVICE, ApiError, Body
from hedgerow.cluster.context import Context
from hedgerow.cluster.databases import DatabaseError, Servers
from hedgerow.cluster.pool import Pools, attempt_of
from hedgerow.cluster.store import Key
from hedgerow.cluster.surroundings import enclose
from hedgerow.cluster.workspace_pod import RUNNER, given, service, workspace_metadata, workspace_spec
from hedgerow.cluster.workspace_steps import Provision, Retire, Watch, is_up, next_step, stuck_at
from hedgerow.contract.resources import is_lease
from hedgerow.coordinator.coordinator import Cause
from hedgerow.coordinator.tasks import Task, Wait, unfit
from hedgerow.engine.engine import Engine, now
from hedgerow.ledger.records import Claim

RELEASE = f"{GROUP}/release"
_DEFAULT_START_TIMEOUT = timedelta(minutes=10)
_RETRY_SECONDS = 3
_STATUS_LAG_SECONDS = 20
_DATABASE_PATIENCE_SECONDS = 15


@dataclass
class Progress:
    """What the task's status should say of its pods, and when to look again."""

    pod: Body | None = None
    wait: Wait | None = None
    stuck: Wait | None = None
    """Why an old workspace will not go, and how to release it."""
    wake: list[float] = field(default_factory=list)


@dataclass
class _Done:
    """What need not be done again for an attempt. After a restart it is, and that does no harm."""

    served: bool = False
    recorded: bool = False
    following: bool = False
    dropped: bool = False
    seen_at: float = 0
    refused_since: float | None = None
    undroppable_since: float | None = None
    unstarted_since: float | None = None


def _stuck(key: Key, attempt: str, reason: str, why: str) -> Wait:
    step = f"kubectl annotate --overwrite wso {key.name} {RELEASE}={attempt}"
    return Wait(reason, f"{why}; once it can do no harm: {step}")


async def _servers(engine: Engine, attempt: str) -> Servers:
    manifest = await engine.read(lambda: engine.ledger.manifest(attempt))
    return manifest.servers if manifest else {}


class Workspaces:
    def __init__(self, context: Context, pools: Pools) -> None:
        self._context = context
        self._api = context.api
        self._pools = pools
        self._done: dict[Key, dict[str, _Done]] = defaultdict(lambda: defaultdict(_Done))

    def forget(self, key: Key, but: Container[str] = ()) -> None:
        """Drops what is remembered of the task's attempts."""
        if kept := {attempt: done for attempt, done in self._done.pop(key, {}).items() if attempt in but}:
            self._done[key].update(kept)

    def _pods(self, key: Key) -> dict[str, Body]:
        return {
            attempt_of(self._context, pod) or name: pod for name, pod in self._context.pods.of(key).items()
        }

    async def reconcile(self, key: Key, engine: Engine, body: Body | None, task: Task | None) -> Progress:
        progress, claim = Progress(), engine.ledger.claims.get(key.name)
        found = self._pods(key)
        planned = claim.workspaces if claim and claim.runner else ()
        current = claim.attempt if claim and claim.attempt in planned else ""
        released = body["metadata"].get("annotations", {}).get(RELEASE) if body else None
        self.forget(key, but=(attempts := {*found, *planned}))
        for attempt in attempts - {current}:
            await self._retire(key, engine, attempt, found.get(attempt), progress, attempt == released)
        if claim and current and body and task and task.uid == claim.uid:
            await self._advance(key, engine, body, task, claim, progress, current == released)
        return progress

    async def _advance(
        self,
        key: Key,
        engine: Engine,
        body: Body,
        task: Task,
        claim: Claim,
        progress: Progress,
        released: bool,
    ) -> None:
        attempt, profile = claim.attempt, engine.spec.runners.get(claim.runner or "")
        pod, done = self._pods(key).get(attempt), self._done[key][attempt]
        # The watch may be behind, and a holder is never reclaimed on its word alone.
        if pod is None and claim.started_at is not None:
            pod = await self._api.get(POD, key.namespace, attempt)
        start_timeout = (profile.start_timeout if profile else _DEFAULT_START_TIMEOUT).total_seconds()
        progress.pod = pod
        # A warm pod is older than its attempt.
        done.seen_at = done.seen_at or (now() if pod else 0)
        since = max(done.seen_at, engine.coordinator.leases.listening_since)
        match next_step(claim, pod, start_timeout, task.spec.timeout.total_seconds(), since, now()):
            # Pods go first when a namespace is deleted. The task is next, and needs no new attempt.
            case Cause(reason="WorkspaceLost") if await self._api.is_ending(key.namespace):
                await self._retire(key, engine, attempt, pod, progress, released)
            case Cause() as cause:
                await engine.call(engine.coordinator.reclaim, attempt, cause)
            case Retire():
                await self._retire(key, engine, attempt, pod, progress, released)
            case Provision():
                await self._provision(key, engine, body, task, claim, progress, start_timeout)
            case Watch(until):
                progress.wake += [until] if until else []
                if pod and task.spec.ports and not done.served:
                    await self._api.ensure(SERVICE, key.namespace, service(key, attempt, pod, task.spec))
                    done.served = True
                if pod and is_up(pod) and claim.started_at is not None and not done.recorded:
                    await self._record_given(key, engine, attempt, pod)

    async def _provision(
        self,
        key: Key,
        engine: Engine,
        body: Body,
        task: Task,
        claim: Claim,
        progress: Progress,
        start_timeout: float,
    ) -> None:
        attempt, done = claim.attempt, self._done[key][claim.attempt]
        if len(claim.workspaces) > 1:
            progress.wait = Wait("PreviousAttempt", f"waits until the pod {claim.workspaces[0]} is gone")
            return
        if (after := engine.attempts.start_after(claim)) > now():
            progress.wait = Wait(
                "BackingOff",
                f"waits before it tries again, after: {claim.message or 'a refusal by the model'}",
            )
            progress.wake.append(after)
            return
        if claim.previous and self._running(key, engine) >= engine.spec.max_running:
            progress.wait = Wait("MaxRunning", "the Repository's spec.maxRunning is reached")
            progress.wake.append(now() + _RETRY_SECONDS)
            return
        if not (refusal := unfit(task.spec, engine.spec)):
            try:
                await self._start(key, engine, body, task, attempt)
                return
            except DatabaseError as error:
                refusal = Wait("DatabaseUnavailable", str(error))
            except ApiError as error:
                if not error.refused:
                    raise
                refusal = Wait("PodRefused", f"Kubernetes refused its pod or its NetworkPolicy: {error}")
        progress.wait = refusal
        progress.wake.append(now() + _RETRY_SECONDS)
        done.refused_since = done.refused_since or now()
        if now() - done.refused_since >= start_timeout:
            await engine.call(engine.coordinator.reclaim, attempt, Cause("StartTimeout", refusal.message))

    async def _start(self, key: Key, engine: Engine, body: Body, task: Task, attempt: str) -> None:
        context, runner, repository = self._context, task.spec.runner or "", engine.spec
        profile, servers = repository.runners[runner], servers_of(task.spec.databases, repository.databases)
        egress = network.egress(profile.network, servers.values(), context.settings)
        policy = network.allowance(key, egress, profile.ingress, [port.port for port in task.spec.ports])
        # First, because a namespace that is being deleted refuses it, and must be given no database.
        await enclose(context, key, policy)
        if servers:
            await self._provide(key, engine, attempt, servers)
        meta = workspace_metadata(key, attempt) | {"ownerReferences": [OWNERSHIP.controller(body)]}
        network.place(meta, policy)
        # A database cannot be added to a pod that runs.
        fits = profile.warm and len(servers) == len(task.spec.databases)
        if fits and await self._pools.bind(key, repository, runner, meta):
            return
        spec = workspace_spec(
            key, repository, runner, task.spec.databases, context.settings, context.certificate
        )
        pod = {"metadata": meta | {"name": attempt}, "spec": spec}
        if attempt not in self._pods(key) and (made := await self._api.ensure(POD, key.namespace, pod)):
            context.pods.put(made)

    async def _provide(self, key: Key, engine: Engine, attempt: str, servers: Servers) -> None:
        """The ledger hears first where they are, so they are dropped whatever becomes of the profile."""
        before = await _servers(engine, attempt)
        if before != servers:
            # A server that never let us in holds nothing of ours, and must not keep the workspace from going.
            await self._context.databases.reach(key, servers)
            # If there are any, the profile was edited after a try that failed.
            with contextlib.suppress(DatabaseError):
                await self._context.databases.reclaim(key, attempt, before)
            await engine.call(engine.attempts.record, attempt, {"servers": servers})
        await self._context.databases.provide(key, attempt, servers, fresh=False)

    def _running(self, key: Key, engine: Engine) -> int:
        return sum(c.attempt in self._pods(key._replace(name=c.task)) for c in engine.ledger.live())

    async def _retire(
        self, key: Key, engine: Engine, attempt: str, pod: Body | None, progress: Progress, released: bool
    ) -> None:
        if pod and not self._done[key][attempt].following:
            if await self._status_lags(key, engine, attempt, pod):
                progress.wake.append(now() + 1)
                return
            await self._keep_evidence(key, engine, attempt, pod)
        stopped = await self._stop(key, engine, attempt, pod, progress, released)
        claim = engine.ledger.claims.get(key.name)
        held = claim is not None and attempt in claim.workspaces
        # Its sessions end now, and not only when its pod does.
        dropped = not held or await self._drop(key, engine, attempt, progress, released)
        if stopped:
            await transcripts.keep_spool(engine, attempt)
        if stopped and dropped:
            await engine.call(engine.coordinator.vacate, key.name, attempt)

    async def _status_lags(self, key: Key, engine: Engine, attempt: str, pod: Body) -> bool:
        """A quick runner finishes before Kubernetes shows that it started, and its log would be lost."""
        if pods.has_started(pod, RUNNER) or stuck_at(pod) is not None:
            return False
        manifest, done = await engine.read(lambda: engine.ledger.manifest(attempt)), self._done[key][attempt]
        done.unstarted_since = done.unstarted_since or now()
        ran = manifest is not None and manifest.notes is not None
        return ran and now() - done.unstarted_since < _STATUS_LAG_SECONDS

    async def _stop(
        self, key: Key, engine: Engine, attempt: str, pod: Body | None, progress: Progress, released: bool
    ) -> bool:
        """True once nobody need wait for the pod."""
        name = pod["metadata"]["name"] if pod else attempt
        if (patience := pod and stuck_at(pod)) is None:
            gone = await self._api.delete(POD, key.namespace, name) is None
            await self._api.delete(SERVICE, key.namespace, attempt)
            if not gone:
                progress.wake.append(now() + _RETRY_SECONDS)
            elif pod:
                self._context.pods.remove(pod)
            return gone
        if released:
            return True
        if patience and patience > now():
            progress.wake.append(patience)
            return False
        claim = engine.ledger.claims.get(key.name)
        if claim and attempt in claim.workspaces and any(map(is_lease, claim.resources)):
            why = f"the pod {name} has not stopped, so its ports and tenants stay held"
            progress.stuck = _stuck(key, attempt, "WillNotStop", why)
            return False
        return True

    async def _drop(self, key: Key, engine: Engine, attempt: str, progress: Progress, released: bool) -> bool:
        done = self._done[key][attempt]
        try:
            if not done.dropped:
                await self._context.databases.reclaim(key, attempt, await _servers(engine, attempt))
                done.dropped = True
        except DatabaseError as error:
            if released:
                return True
            done.undroppable_since = done.undroppable_since or now()
            progress.wake.append(now() + _RETRY_SECONDS)
            if now() - done.undroppable_since >= _DATABASE_PATIENCE_SECONDS:
                why = f"the database of {attempt} could not be dropped, which is retried: {error}"
                progress.stuck = _stuck(key, attempt, "DatabaseNotDropped", why)
        return done.dropped

    async def _record_given(self, key: Key, engine: Engine, attempt: str, pod: Body) -> None:
        roles = [self._context.databases.name(key, attempt, name) for name in await _servers(engine, attempt)]
        await engine.call(engine.attempts.record, attempt, {"given": given(pod, roles)})
        self._done[key][attempt].recorded = True

    async def _keep_evidence(self, key: Key, engine: Engine, attempt: str, pod: Body) -> None:
        """The log is opened before the pod is deleted, and followed to its last line."""
        if pods.has_started(pod, RUNNER):
            # A node that is gone has no log to give, and must not keep its pod from being replaced.
            with contextlib.suppress(ApiError):
                seconds = pod["spec"].get("terminationGracePeriodSeconds", 30) + 30
                log = await self._api.open_log(key.namespace, pod["metadata"]["name"], RUNNER, seconds)
                self._context.spawn(transcripts.keep_log(self._context, engine, attempt, log))
        if not self._done[key][attempt].recorded:
            await self._record_given(key, engine, attempt, pod)
        # One that is cancelled as it starts may yet show a log while it stops.
        self._done[key][attempt].following = pods.has_started(pod, RUNNER)
