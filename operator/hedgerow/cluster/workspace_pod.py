"""An attempt's pod and Service. No I/O."""

import json
import math
import posixpath
from collections.abc import Iterable, Mapping
from importlib import resources

from hedgerow.api.databases import Databases
from hedgerow.api.ownership import OwnershipSpec
from hedgerow.api.pods import Container, RunnerProfile
from hedgerow.api.repository import RepositorySpec
from hedgerow.cluster import network, pods
from hedgerow.cluster.client import POD, Body
from hedgerow.cluster.context import ATTEMPT, WORKSPACE, metadata
from hedgerow.cluster.settings import Settings
from hedgerow.cluster.store import Key
from hedgerow.contract.fields import Command
from hedgerow.contract.model import digest_of
from hedgerow.contract.options import StepContainer, Steps, WorkspaceOptions

RUNNER, SIDECAR, CACHE, SETUP = "runner", "sidecar", "cache", "setup"
WAITING = (RUNNER, CACHE, SETUP)
"""The containers that run a profile's commands."""
_RUNNER_SCRIPT = (resources.files("hedgerow") / "agent" / "runner.sh").read_text()


def workspace_spec(
    key: Key,
    repository: RepositorySpec,
    runner: str,
    wanted: Databases,
    settings: Settings,
    certificate: str,
) -> Body:
    """Apart from the databases in the pod, all that is particular to an attempt comes with its assignment."""
    profile = repository.runners[runner]
    grace = math.ceil(profile.grace_period.total_seconds())
    starting, addresses = pods.databases(wanted, repository.databases)
    options = profile.model_dump_json(include=set(WorkspaceOptions.model_fields), exclude_defaults=True)
    env = {"HEDGEROW_GRACE_SECONDS": str(grace), "HEDGEROW_PROFILE": options}
    sidecar = pods.own_container(
        SIDECAR, ("python", "-m", "hedgerow.agent.sidecar"), settings, certificate, env
    )
    containers = [sidecar, _waiting(RUNNER, profile, profile.command, pods.database_variables(addresses))]
    _add_steps(containers, profile, pods.database_variables(addresses))
    volumes = [*profile.pod.get("volumes", ())]
    if profile.files_secret_name:
        sidecar["volumeMounts"] += pods.mounts(files="/etc/hedgerow/files")
        volumes.append({"name": "hedgerow-files", "secret": {"secretName": profile.files_secret_name}})
    if profile.overlay:
        user = str(profile.pod.get("securityContext", {}).get("runAsUser", pods.USER))
        starting.append(_mounter(user, settings, certificate, env))
        pods.add_variables(sidecar, {"HEDGEROW_OVERLAY": "true"})
        # Only pods that would clone the very same share a base.
        scope = digest_of([key.served, repository.upstream.url, repository.branch, profile.sparse, user])
        folder = {"path": posixpath.join(profile.overlay.host_path, scope[-24:]), "type": "DirectoryOrCreate"}
        volumes.append({"name": "hedgerow-bases", "hostPath": folder})
    spec = pods.pod_spec(containers, starting, profile.pod | {"volumes": volumes}, grace)
    network.trust(spec, WAITING, profile.network)
    return spec


def _waiting(name: str, profile: Container, command: Command, env: Mapping[str, str]) -> Body:
    """It starts with the sidecar and waits for its word: an init container would cost a second."""
    return pods.work_container(name, profile, ("sh", "-c", _RUNNER_SCRIPT, "sh", *command), env)


def _add_steps(containers: list[Body], profile: RunnerProfile, databases: Mapping[str, str]) -> None:
    """A step shares with the runner only the checkout, and the cache's step not even that."""
    sidecar, steps = containers[0], Steps()
    for name, step in ((CACHE, profile.cache), (SETUP, profile.setup)):
        if step is None:
            continue
        folder, own = f"/run/hedgerow-{name}", step.model_dump(exclude={"command", "timeout", "files"})
        where = Container.model_validate(own | {"image": step.image or profile.image})
        env = {"HEDGEROW_RUN_DIR": folder, **(databases if name == SETUP else {})}
        private = {f"{name}_run": folder, f"{name}_home": "/home/agent", f"{name}_tmp": "/tmp"}
        mounts = pods.mounts(**private, **({"workspace": "/workspace"} if name == SETUP else {}))
        containers.append(
            _waiting(name, where, step.command, env)
            | {"workingDir": "/tmp", "volumeMounts": [*mounts, *step.volume_mounts]}
        )
        sidecar["volumeMounts"].append(mounts[0])
        steps.containers[name] = StepContainer(folder=folder, seconds=step.timeout.total_seconds())
    if cache := profile.cache:
        recipe = digest_of(json.dumps([profile.image, cache.plain()], sort_keys=True))
        steps = steps.but(files=cache.files, recipe=recipe)
        for container in containers:
            access = {"readOnly": container["name"] not in (SIDECAR, CACHE)}
            container["volumeMounts"].append(pods.mounts(cache=steps.cache)[0] | access)
    if steps.containers:
        pods.add_variables(sidecar, {"HEDGEROW_STEPS": steps.model_dump_json()})


def _mounter(user: str, settings: Settings, certificate: str, env: Mapping[str, str]) -> Body:
    command = ("python", "-m", "hedgerow.agent.overlay", user)
    container = pods.own_container("overlay", command, settings, certificate, env)
    container["volumeMounts"][0]["mountPropagation"] = "Bidirectional"
    container["volumeMounts"] += pods.mounts(
        bases="/var/lib/hedgerow/bases", layers="/var/lib/hedgerow/layers"
    )
    return container | {
        "securityContext": {"privileged": True, "runAsNonRoot": False, "runAsUser": 0},
        "restartPolicy": "Always",
        "startupProbe": {
            "exec": {"command": ["test", "-L", "/var/lib/hedgerow/layers/mounted"]},
            "periodSeconds": 1,
            "timeoutSeconds": 10,
            "failureThreshold": 86400,
        },
    }


def workspace_metadata(key: Key, attempt: str) -> Body:
    meta = metadata(key, WORKSPACE, {ATTEMPT: attempt})
    meta["annotations"]["kubectl.kubernetes.io/default-container"] = RUNNER
    return meta


def port_variables(key: Key, attempt: str, task: OwnershipSpec) -> dict[str, str]:
    if not task.ports:
        return {}
    named = {f"PORT_{pods.variable_name(port.name)}": str(port.port) for port in task.ports}
    return named | {"PORT": str(task.ports[0].port), "HEDGEROW_SERVICE": f"{attempt}.{key.namespace}.svc"}


def service(key: Key, attempt: str, pod: Body, task: OwnershipSpec) -> Body:
    meta = metadata(key, WORKSPACE, {ATTEMPT: attempt})
    return {
        "metadata": meta | {"name": attempt, "ownerReferences": [POD.reference(pod)]},
        "spec": {
            # Headless, so that thousands of short attempts use no addresses and no proxy rules.
            "clusterIP": "None",
            "selector": {ATTEMPT: attempt},
            "publishNotReadyAddresses": True,
            "ports": [{"name": port.name, "port": port.port} for port in task.ports],
        },
    }


def given(pod: Body, roles: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """What the pod had, for the attempt's manifest. Its addresses identify it in others' logs."""
    spec, status = pod["spec"], pod.get("status", {})
    references = (
        variable.get("valueFrom", {}).get("secretKeyRef")
        for container in (*spec.get("initContainers", ()), *spec["containers"])
        for variable in container.get("env", ())
    )
    credentials = [f"secret/{found['name']}#{found['key']}" for found in references if found]
    for volume in spec.get("volumes", ()):
        for source in (volume, *volume.get("projected", {}).get("sources", ())):
            if secret := source.get("secret"):
                credentials.append(f"secret/{secret.get('secretName') or secret.get('name')}")
            if token := source.get("serviceAccountToken"):
                credentials.append(f"token for {token.get('audience', 'the API server')}")
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    images = (f"{c['name']}={c.get('imageID') or c['image']}" for c in containers)
    return {
        "credentials": (*dict.fromkeys(credentials), *(f"database role {role}" for role in roles)),
        "egress": tuple(map(json.dumps, network.egress_of(pod))),
        "images": tuple(images),
        "pod": (pod["metadata"]["name"], *(address["ip"] for address in status.get("podIPs", ()))),
    }
