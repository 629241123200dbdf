"""What to do next about the current attempt's pod. No I/O."""

from dataclasses import dataclass

from hedgerow.cluster import pods
from hedgerow.cluster.client import Body
from hedgerow.cluster.context import seconds
from hedgerow.cluster.workspace_pod import SIDECAR, WAITING
from hedgerow.coordinator.coordinator import Cause
from hedgerow.ledger.records import Claim, State

# How long past its grace period a pod may linger before we stop believing that it will go.
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Provision:
    pass


@dataclass(frozen=True)
class Retire:
    """Its work is done, or is in the queue without it."""


@dataclass(frozen=True)
class Watch:
    until: float | None = None


Step = Provision | Retire | Watch | Cause


def next_step(
    claim: Claim, pod: Body | None, start_timeout: float, timeout: float, since: float, now: float
) -> Step:
    """A `Cause` means: reclaim. That comes before any clean-up, as a pod that is being deleted can push.

    `since` is when the attempt had a pod, with the gateway there to hear from it.
    """
    if claim.finished:
        return Retire()
    if pod is None and claim.started_at is None:
        return Provision()
    cause = trouble(pod, start_timeout, now) if pod else Cause("WorkspaceLost", "its pod was deleted")
    if claim.state != State.HELD:
        deadline = (claim.started_at or now) + timeout
        return Retire() if cause or now >= deadline else Watch(deadline)
    if cause:
        return cause
    assert pod
    if not is_up(pod):
        return Watch(seconds(pod["metadata"]["creationTimestamp"]) + start_timeout)
    # No lease runs before the sidecar's first call.
    if claim.started_at is None and now >= since + start_timeout:
        why = "see the sidecar's log, and what NetworkPolicies and DNS allow"
        return Cause("StartTimeout", f"its pod did not reach the gateway within {start_timeout:g} s; {why}")
    return Watch(since + start_timeout if claim.started_at is None else None)


def is_up(pod: Body) -> bool:
    names = {container["name"] for container in pod["spec"]["containers"]} & {SIDECAR, *WAITING}
    return all(pods.has_started(pod, name) for name in names)


def trouble(pod: Body, start_timeout: float, now: float) -> Cause | None:
    status = pod.get("status", {})
    if "deletionTimestamp" in pod["metadata"]:
        return Cause("WorkspaceLost", "its pod was evicted or deleted")
    if status.get("phase") == "Failed" and status.get("reason"):
        return Cause("WorkspaceLost", f"its pod ended: {status['reason']}: {status.get('message', '')}")
    if ended := pods.state_of(pod, SIDECAR).get("terminated"):
        return Cause(
            "SidecarFailed", f"its sidecar ended: {ended.get('reason', '')}", log=ended.get("message", "")
        )
    for name in WAITING:
        if (ended := pods.state_of(pod, name).get("terminated", {})).get("reason") == "StartError":
            return Cause("RunnerFailed", f"the {name} container could not start: {ended.get('message', '')}")
    if not is_up(pod) and now >= seconds(pod["metadata"]["creationTimestamp"]) + start_timeout:
        why = pods.obstacle(pod) or "its containers are not running"
        return Cause("StartTimeout", f"its pod did not start within {start_timeout:g} s: {why}")
    return None


def stuck_at(pod: Body) -> float | None:
    """When a pod that is being deleted counts as one that will not stop."""
    deadline = pod["metadata"].get("deletionTimestamp")
    return seconds(deadline) + _PATIENCE_SECONDS if deadline else None
