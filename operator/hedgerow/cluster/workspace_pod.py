"""An attempt's pod and Service. No I/O."""

import math
from importlib import resources

from hedgerow.api.ownership import OwnershipSpec
from hedgerow.api.repository import RepositorySpec
from hedgerow.cluster import pods
from hedgerow.cluster.client import POD, Body
from hedgerow.cluster.context import ATTEMPT, WORKSPACE
from hedgerow.cluster.settings import Settings
from hedgerow.cluster.store import Key
from hedgerow.contract.options import WorkspaceOptions

RUNNER, SIDECAR = "runner", "sidecar"
_RUNNER_SCRIPT = (resources.files("hedgerow") / "agent" / "runner.sh").read_text()


def workspace_pod(
    key: Key,
    attempt: str,
    task: OwnershipSpec,
    repository: RepositorySpec,
    settings: Settings,
    certificate: str,
) -> Body:
    profile = repository.runners[task.runner or ""]
    grace = math.ceil(profile.grace_period.total_seconds())
    starting, addresses = pods.databases(task.databases, repository.databases)
    ports = {f"PORT_{pods.variable_name(port.name)}": str(port.port) for port in task.ports}
    if task.ports:
        ports |= {"PORT": str(task.ports[0].port), "HEDGEROW_SERVICE": f"{attempt}.{key.namespace}.svc"}
    # The runner starts with the sidecar and waits for a file: an init container would cost a second.
    command = ("sh", "-c", _RUNNER_SCRIPT, "sh", *profile.command)
    runner = pods.work_container(RUNNER, profile, command, ports | pods.database_variables(addresses))
    options = profile.model_dump_json(include=set(WorkspaceOptions.model_fields), exclude_defaults=True)
    env = {"HEDGEROW_GRACE_SECONDS": str(grace), "HEDGEROW_PROFILE": options}
    sidecar = pods.own_container(
        SIDECAR, ("python", "-m", "hedgerow.agent.sidecar"), settings, certificate, env
    )
    extra = profile.pod
    if profile.files_secret_name:
        sidecar["volumeMounts"] += pods.mounts(files="/etc/hedgerow/files")
        files = {"name": "hedgerow-files", "secret": {"secretName": profile.files_secret_name}}
        extra = extra | {"volumes": [*extra.get("volumes", ()), files]}
    meta = pods.metadata(key, WORKSPACE, {ATTEMPT: attempt})
    meta["annotations"]["kubectl.kubernetes.io/default-container"] = RUNNER
    return {
        "metadata": meta | {"name": attempt},
        "spec": pods.pod_spec([sidecar, runner], starting, extra, grace),
    }


def service(key: Key, pod: Body, task: OwnershipSpec) -> Body:
    attempt = pod["metadata"]["name"]
    meta = pods.metadata(key, WORKSPACE, {ATTEMPT: attempt})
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


def given(pod: Body) -> dict[str, tuple[str, ...]]:
    """The credentials and images that the pod had, for the attempt's manifest."""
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
    return {"credentials": tuple(dict.fromkeys(credentials)), "images": tuple(images)}
