"""A check's Job, and what its pod's status means. No I/O."""

import hashlib
import json
import re
from dataclasses import dataclass

from hedgerow.api.repository import RepositorySpec
from hedgerow.cluster import pods
from hedgerow.cluster.client import Body
from hedgerow.cluster.context import CHECK, RUN, metadata, seconds
from hedgerow.cluster.settings import Settings
from hedgerow.cluster.store import Key
from hedgerow.queue.landing import Run

CHECKOUT = "checkout"
START_SECONDS = 600
# The kubelet's words for a pod, a container or a volume over its own limit, and not for a node that is short.
_OVER_ITS_LIMIT = re.compile(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit")

# It has ended, and taken the token with it, before any of the candidate's code runs.
_CHECKOUT = """\
set -e
printf %s "$HEDGEROW_CA" >/tmp/ca.pem
export GIT_SSL_CAINFO=/tmp/ca.pem GIT_CONFIG_PARAMETERS="'safe.directory=/workspace'"
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader
export GIT_CONFIG_VALUE_0="Authorization: Bearer $(cat "$HEDGEROW_TOKEN_FILE")"
cd /workspace
git init -q --template= --object-format=sha1 -b main
tries=0
until git fetch -q --keep --depth=1 --no-auto-gc "$HEDGEROW_GATEWAY/v1/repo.git" "$HEDGEROW_COMMIT"; do
  [ $((tries += 1)) -lt 60 ]
  sleep 1
done
git -c checkout.workers=0 checkout -q --detach "$HEDGEROW_COMMIT"
[ -z "$HEDGEROW_LINKED" ] ||
  python -P -m hedgerow.git.linked "$HEDGEROW_GATEWAY/v1/repo.git" "$HEDGEROW_LINKED"
: >/run/hedgerow/ready
"""
_WRAPPER = """\
trap 'exit 143' TERM
until [ -e /run/hedgerow/ready ]; do sleep 0.03 2>/dev/null || sleep 1; done
# Before 2.38, git does not take this from the environment.
git rev-parse 2>/dev/null || git config --global --add safe.directory "$PWD" 2>/dev/null
# A background job ignores these signals, and so does all that it starts. GNU env can undo that.
if env --default-signal=INT true 2>/dev/null; then set -- env --default-signal=INT,QUIT "$@"; fi
"$@" &
wait $!
"""


def run_id(served: str, run: Run) -> str:
    return hashlib.sha256(f"{served} {run.tree} {run.definition.digest} {run.number}".encode()).hexdigest()[
        :24
    ]


def check_job(key: Key, run: Run, repository: RepositorySpec, settings: Settings, certificate: str) -> Body:
    check, commit = run.check, {"HEDGEROW_COMMIT": run.commit}
    starting, addresses = pods.databases(check.databases, repository.databases)
    env = {"CI": "true", "GIT_CONFIG_PARAMETERS": "'safe.directory=/workspace'", **commit}
    upstream = repository.upstream
    wanted = {"submodules": [submodule.path for submodule in upstream.submodules], "lfs": upstream.lfs}
    linked = {"HEDGEROW_LINKED": json.dumps(wanted) if any(wanted.values()) else ""}
    containers = [
        pods.own_container(CHECKOUT, ("sh", "-c", _CHECKOUT), settings, certificate, commit | linked),
        pods.work_container(
            CHECK,
            check,
            ("sh", "-c", _WRAPPER, "sh", *check.command),
            env | pods.database_variables(addresses),
        ),
    ]
    meta = metadata(key, CHECK, {RUN: run_id(key.served, run)})
    meta["annotations"]["kubectl.kubernetes.io/default-container"] = CHECK
    return {
        "metadata": meta | {"generateName": f"{check.name[:40].rstrip('-')}-{run.commit[:8]}-"},
        "spec": {
            "backoffLimit": 0,
            # The operator deletes it once it has the result. These two are for when it is away.
            "activeDeadlineSeconds": int(check.timeout.total_seconds()) + 2 * START_SECONDS,
            "ttlSecondsAfterFinished": 86400,
            "template": {"metadata": meta, "spec": pods.pod_spec(containers, starting, check.pod, 2)},
        },
    }


@dataclass(frozen=True)
class Ended:
    result: str
    """`passed`, `failed` or `timeout`."""
    seconds: float
    note: str = ""


@dataclass(frozen=True)
class Disrupted:
    """It ended, or never began, through no fault of the code. It is run again."""

    why: str


@dataclass(frozen=True)
class Pending:
    until: float
    obstacle: str = ""


def outcome(job: Body, pod: Body | None, timeout: float, now: float) -> Ended | Disrupted | Pending:
    """Read from the pod, whose status comes seconds before the Job's."""
    start_by = seconds(job["metadata"]["creationTimestamp"]) + START_SECONDS
    if pod is None:
        if job.get("status", {}).get("failed") or job.get("status", {}).get("succeeded"):
            return Disrupted("its pod was deleted")
        why = f"the Job {job['metadata']['name']} has no pod; see its Events"
        late = now > start_by - START_SECONDS + 20
        return Disrupted(why) if now >= start_by else Pending(now + 10, why if late else "")
    status = pod.get("status", {})
    checkout, check = (pods.state_of(pod, name).get("terminated") for name in (CHECKOUT, CHECK))
    if status.get("reason") == "Evicted" and _OVER_ITS_LIMIT.search(status.get("message", "")) and checkout:
        return Ended("failed", 0, status["message"])
    # A check that is told to stop may exit with any code, 0 included.
    disturbed = any(
        c["type"] == "DisruptionTarget" and c["status"] == "True" for c in status.get("conditions", ())
    )
    if disturbed or "deletionTimestamp" in pod["metadata"] or status.get("reason"):
        return Disrupted(f"its pod was stopped: {status.get('reason', 'deleted or evicted')}")
    if checkout and checkout["exitCode"]:
        return Disrupted(f"the checkout failed: {checkout.get('message') or checkout.get('reason')}")
    if check and check.get("reason") in (
        "StartError",
        "ContainerStatusUnknown",
        "ContainerCannotRun",
        "Unknown",
    ):
        return Disrupted(f"its container did not run: {check.get('message') or check['reason']}")
    if check:
        took = seconds(check["finishedAt"]) - seconds(check["startedAt"])
        note = f"exit code {check['exitCode']} ({check.get('reason', '')})" if check["exitCode"] else ""
        return Ended("failed" if check["exitCode"] else "passed", took, note)
    if checkout and (running := pods.state_of(pod, CHECK).get("running")):
        deadline = max(seconds(checkout["finishedAt"]), seconds(running["startedAt"])) + timeout
        return (
            Ended("timeout", timeout, f"timed out after {timeout:g} s")
            if now >= deadline
            else Pending(deadline)
        )
    obstacle = pods.obstacle(pod)
    return Disrupted(obstacle or "its pod did not start") if now >= start_by else Pending(start_by, obstacle)
