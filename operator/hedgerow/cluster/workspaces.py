"""Makes one task's pods match its claim: old ones go first, and only then does a new one start."""

import contextlib
from dataclasses import dataclass, field
from datetime import timedelta

import aiohttp

from hedgerow.api.status import GROUP
from hedgerow.cluster import pods
from hedgerow.cluster.client import OWNERSHIP, POD, SERVICE, ApiError, Body, read_log
from hedgerow.cluster.context import Context
from hedgerow.cluster.store import Key
from hedgerow.cluster.workspace_pod import RUNNER, given, service, workspace_pod
from hedgerow.cluster.workspace_steps import Provision, Retire, Watch, next_step, stuck_at
from hedgerow.contract.resources import is_lease
from hedgerow.contract.workspace import Artifact
from hedgerow.coordinator.coordinator import Cause
from hedgerow.coordinator.tasks import Task, Wait, unfit
from hedgerow.engine.engine import Engine, now
from hedgerow.ledger.records import Claim

RELEASE = f"{GROUP}/release"
_DEFAULT_START_TIMEOUT = timedelta(minutes=10)
_RETRY_SECONDS = 3


@dataclass
class Progress:
    """What the task's status should say of its pods, and when to look again."""

    pod: Body | None = None
    wait: Wait | None = None
    stuck: str = ""
    """An attempt whose pod will not stop, while its ports or tenants are held."""
    wake: list[float] = field(default_factory=list)


class Workspaces:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._api = context.api
        self._following: set[str] = set()
        self._served: set[str] = set()
        self._refused_since: dict[str, float] = {}

    async def reconcile(self, key: Key, engine: Engine, body: Body | None, task: Task | None) -> Progress:
        progress, claim = Progress(), engine.ledger.claims.get(key.name)
        found = self._context.pods.of(key)
        planned = claim.workspaces if claim and claim.runner else ()
        current = claim.attempt if claim and claim.attempt in planned else ""
        released = body["metadata"].get("annotations", {}).get(RELEASE) if body else None
        for attempt in {*found, *planned} - {current}:
            await self._retire(key, engine, attempt, found.get(attempt), progress, attempt == released)
        if claim and current and body and task and task.uid == claim.uid:
            await self._advance(key, engine, body, task, claim, progress)
        return progress

    async def _advance(
        self, key: Key, engine: Engine, body: Body, task: Task, claim: Claim, progress: Progress
    ) -> None:
        attempt, profile = claim.attempt, engine.spec.runners.get(claim.runner or "")
        pod = self._context.pods.get(key.namespace, attempt)
        # The watch may be behind, and a holder is never reclaimed on its word alone.
        if pod is None and claim.started_at is not None:
            pod = await self._api.get(POD, key.namespace, attempt)
        start_timeout = (profile.start_timeout if profile else _DEFAULT_START_TIMEOUT).total_seconds()
        progress.pod = pod
        match next_step(claim, pod, start_timeout, task.spec.timeout.total_seconds(), now()):
            case Cause() as cause:
                await engine.call(engine.coordinator.reclaim, attempt, cause)
            case Retire():
                await self._retire(key, engine, attempt, pod, progress, False)
            case Provision():
                await self._provision(key, engine, body, task, claim, progress, start_timeout)
            case Watch(until):
                progress.wake += [until] if until else []
                if pod and task.spec.ports and attempt not in self._served:
                    await self._serve(key, pod, task)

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
        attempt, context = claim.attempt, self._context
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
            pod = workspace_pod(key, attempt, task.spec, engine.spec, context.settings, context.certificate)
            pod["metadata"]["ownerReferences"] = [OWNERSHIP.reference(body)]
            try:
                context.pods.put(await self._api.create(POD, key.namespace, pod))
                return
            except ApiError as error:
                if error.status == 409:
                    return
                if error.status not in (400, 403, 422):
                    raise
                refusal = Wait("PodRefused", f"Kubernetes refused its pod: {error}")
        progress.wait = refusal
        progress.wake.append(now() + _RETRY_SECONDS)
        if now() - self._refused_since.setdefault(attempt, now()) >= start_timeout:
            await engine.call(engine.coordinator.reclaim, attempt, Cause("StartTimeout", refusal.message))

    def _running(self, key: Key, engine: Engine) -> int:
        store = self._context.pods
        return sum(store.get(key.namespace, claim.attempt) is not None for claim in engine.ledger.live())

    async def _serve(self, key: Key, pod: Body, task: Task) -> None:
        try:
            await self._api.create(SERVICE, key.namespace, service(key, pod, task.spec))
        except ApiError as error:
            if error.status != 409:
                raise
        self._served.add(pod["metadata"]["name"])

    async def _retire(
        self, key: Key, engine: Engine, attempt: str, pod: Body | None, progress: Progress, released: bool
    ) -> None:
        if pod and attempt not in self._following:
            await self._keep_evidence(key, engine, attempt, pod)
        if pod is None or stuck_at(pod) is None:
            gone = await self._api.delete(POD, key.namespace, attempt) is None
            await self._api.delete(SERVICE, key.namespace, attempt)
            if not gone:
                progress.wake.append(now() + _RETRY_SECONDS)
                return
            if pod:
                self._context.pods.remove(pod)
            self._following.discard(attempt)
        elif (patience := stuck_at(pod) or 0) > now() and not released:
            progress.wake.append(patience)
            return
        elif (
            not released
            and (claim := engine.ledger.claims.get(key.name))
            and any(map(is_lease, claim.resources))
        ):
            progress.stuck = attempt if attempt in claim.workspaces else progress.stuck
            return
        self._served.discard(attempt)
        self._refused_since.pop(attempt, None)
        await engine.call(engine.coordinator.vacate, key.name, attempt)

    async def _keep_evidence(self, key: Key, engine: Engine, attempt: str, pod: Body) -> None:
        """The log is opened before the pod is deleted, and followed to its last line."""
        await engine.call(engine.attempts.record, attempt, {"given": given(pod)})
        if pods.has_started(pod, RUNNER):
            # A node that is gone has no log to give, and must not keep its pod from being replaced.
            with contextlib.suppress(ApiError):
                seconds = pod["spec"].get("terminationGracePeriodSeconds", 30) + 30
                log = await self._api.open_log(key.namespace, attempt, RUNNER, seconds)
                self._context.spawn(self._transcribe(engine, attempt, log))
        self._following.add(attempt)

    async def _transcribe(self, engine: Engine, attempt: str, log: aiohttp.ClientResponse) -> None:
        text = await read_log(log)
        transcript = Artifact(name="transcript", digest=await engine.store(text), size=len(text))
        await engine.call(engine.attempts.record, attempt, {"transcript": transcript})
