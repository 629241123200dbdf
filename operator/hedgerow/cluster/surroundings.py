"""What must exist before a pod starts, and go once no pod needs it: NetworkPolicies and databases."""

import asyncio
import logging

from hedgerow.api.databases import Databases
from hedgerow.api.pods import Check, servers_of
from hedgerow.cluster import network, pods
from hedgerow.cluster.check_job import run_id
from hedgerow.cluster.client import NETWORK_POLICY, REPOSITORY, ApiError, Body
from hedgerow.cluster.context import ATTEMPT, CHECK, ROLE, Context
from hedgerow.cluster.databases import DatabaseError, Servers
from hedgerow.cluster.store import Key
from hedgerow.engine.engine import Engine, now

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 300
_RETRY_SECONDS = 10
_POD_POLL_SECONDS = 2


async def enclose(context: Context, key: Key, policy: Body) -> None:
    """Asked anew for each pod, since somebody may have deleted a policy."""
    context.policies_used[key.namespace, policy["metadata"]["name"]] = now()
    # The denial has no owner: it must outlast a Repository whose pods are still running.
    if owner := context.repositories.get(key.namespace, key.repository):
        policy["metadata"]["ownerReferences"] = [REPOSITORY.reference(owner)]
    await asyncio.gather(
        *(context.api.ensure(NETWORK_POLICY, key.namespace, each) for each in (network.DENY, policy))
    )


def database_variables(
    context: Context, key: Key, user: str, wanted: Databases, servers: Servers
) -> dict[str, str]:
    """For the databases on shared servers."""
    values = pods.database_variables(context.databases.addresses(key, user, servers))
    if wanted and wanted[0].name not in servers:
        values.pop("DATABASE_URL", None)
    return values


async def surround_check(context: Context, key: Key, engine: Engine, id: str, check: Check, job: Body) -> str:
    """Adds to the Job what it needs to reach its databases and its proxy. Says why, if it cannot start."""
    servers, pod = servers_of(check.databases, engine.spec.databases), job["spec"]["template"]
    policy = network.allowance(key, network.egress(check.network, servers.values(), context.settings), (), ())
    try:
        await enclose(context, key, policy)
        await context.databases.provide(key, id, servers, fresh=True)
    except DatabaseError as error:
        return str(error)
    except ApiError as error:
        if not error.refused:
            raise
        return f"Kubernetes refused its NetworkPolicy: {error}"
    network.place(pod["metadata"], policy)
    network.trust(pod["spec"], [CHECK], check.network)
    pods.add_variables(
        next(container for container in pod["spec"]["containers"] if container["name"] == CHECK),
        database_variables(context, key, id, check.databases, servers)
        | network.proxy_variables(check.network, f"check-{id}"),
    )
    return ""


class Sweeper:
    """Drops a check's databases once its run is over, and now and then whatever else was left behind."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._due: dict[Key, float] = {}
        self._resting: dict[Key, float] = {}
        self._former_due: dict[Key, float] = {}

    async def reconcile(self, key: Key) -> float | None:
        context = self._context
        if (engine := context.engines.get(key.served)) is None:
            self._due.pop(key, None)
            self._resting.pop(key, None)
            return await self._after_deletion(key)
        self._former_due.pop(key, None)
        if (rest := self._resting.get(key, 0) - now()) > 0:
            return rest

        def users() -> list[str]:
            attempts = [
                attempt for claim in list(engine.ledger.claims.values()) for attempt in claim.workspaces
            ]
            return [*attempts, *(run_id(key.served, run) for run in engine.queue.runs)]

        due = now() >= self._due.get(key, 0)
        servers = [profile.server for profile in engine.spec.databases.values() if profile.server]
        if due or context.databases.has_unused(key, users):
            try:
                await context.databases.sweep(key, servers, users)
            except DatabaseError as error:
                logger.warning(
                    "cannot look for unused databases: %s", error, extra={"repository": key.served}
                )
                self._due[key] = self._resting[key] = now() + _RETRY_SECONDS
        if due:
            await context.databases.sweep_former(key, servers, users)
            await self._restore_policies(key, engine, await self._sweep_policies(key))
            if self._due.get(key, 0) <= now():
                self._due[key] = now() + _SWEEP_SECONDS
        return max(0.05, self._due[key] - now())

    async def _after_deletion(self, key: Key) -> float | None:
        """A pod outlives its `Repository`, which may be made again. Its databases go when the pod does."""
        context, served = self._context, self._context.settings.namespaces
        is_gone = context.repositories.get(*key[:2]) is None and (not served or key.namespace in served)
        if not (is_gone and key in context.databases.repositories()):
            self._former_due.pop(key, None)
            return None

        def users() -> list[str]:
            found = (pod for task in context.pods.keys(key.served) for pod in context.pods.of(task).values())
            return [pod["metadata"]["labels"].get(ATTEMPT, "") for pod in found]

        if now() >= self._former_due.get(key, 0) or context.databases.has_unused(key, users):
            self._former_due[key] = now() + _SWEEP_SECONDS
            await context.databases.sweep_former(key, (), users)
        return _POD_POLL_SECONDS

    async def _sweep_policies(self, key: Key) -> set[str]:
        """Gives the names of those that pods or Jobs use."""
        context, kept = self._context, set()
        users = (*context.pods.all(), *context.jobs.all())
        used = {(u["metadata"]["namespace"], u["metadata"]["labels"].get(network.RULES)) for u in users}
        async for policy in context.api.each(NETWORK_POLICY, key.namespace, ROLE):
            name = policy["metadata"]["name"]
            if context.pods.key_of(policy) != key:
                continue
            if (key.namespace, name) in used:
                kept.add(name)
            elif now() - context.policies_used.get((key.namespace, name), 0) > _SWEEP_SECONDS:
                context.policies_used.pop((key.namespace, name), None)
                await context.api.delete(NETWORK_POLICY, key.namespace, name)
        return kept

    async def _restore_policies(self, key: Key, engine: Engine, present: set[str]) -> None:
        """A workspace outlives its `Repository`. Its policy does not, and the denial then cuts it off."""
        context = self._context
        for own in context.pods.keys(key.served):
            task = engine.coordinator.tasks.get(own.name)
            if task is None or (profile := engine.spec.runners.get(task.spec.runner or "")) is None:
                continue
            for pod in context.pods.of(own).values():
                if (name := pod["metadata"]["labels"].get(network.RULES)) in present:
                    continue
                egress, ports = network.egress_of(pod), [port.port for port in task.spec.ports]
                policy = network.allowance(own, egress, profile.ingress, ports)
                if policy["metadata"]["name"] == name:
                    await enclose(context, key, policy)
                    present.add(name)
