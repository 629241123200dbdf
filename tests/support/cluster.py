"""The local cluster, as tests, the demo and the benchmarks use it. Nothing here needs pytest."""

import json
import secrets
import shlex
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from prometheus_client.parser import text_string_to_metric_families

from hack import images
from hack.cluster import KUBECTL, NAMESPACE, POD, running
from hack.node import exclusively, node
from hack.tools import output

__all__ = [
    "KubectlError",
    "Namespace",
    "image",
    "kubectl",
    "namespace",
    "operator",
    "resource",
    "restricted_pod",
    "running",
]

HEDGEROW_KINDS = "repositories.hedgerow.dev,workspaceownerships,integrationcandidates"


class KubectlError(Exception):
    """Carries what kubectl printed."""


def kubectl(*arguments, stdin=None):
    done = subprocess.run([*KUBECTL, *arguments], input=stdin or "", capture_output=True, text=True)
    if done.returncode:
        raise KubectlError(f"kubectl {' '.join(arguments)}: {done.stdout}{done.stderr}")
    return done.stdout


@cache
def image(name):
    """What pods call `images/NAME`, or `hedgerow`. It is built and loaded first if it has changed."""
    if name == "hedgerow":
        return operator.system.get("pod", POD)["spec"]["containers"][0]["image"]
    with exclusively():
        return images.load(name).dev


def restricted_pod(name, container, **spec):
    """A `restricted` pod of one container, in which only /tmp and its own mounts are writable."""
    container = {
        "name": name,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        **container,
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, *container.get("volumeMounts", ())],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            **spec,
            "containers": [container],
            "volumes": [{"name": "tmp", "emptyDir": {}}, *spec.get("volumes", ())],
        },
    }


def resource(kind, name, spec):
    """A manifest of one of Hedgerow's kinds."""
    return {"apiVersion": "hedgerow.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


@dataclass(frozen=True)
class Namespace:
    name: str
    user: str | None = None
    """Whom to impersonate."""

    def create(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}}
        )
        self.until(lambda: self.get("serviceaccount", "default"), "the default service account")
        return self

    def remove(self, wait=False):
        self.delete("namespace", self.name, wait=wait)

    def as_user(self, user):
        return Namespace(self.name, user)

    def kubectl(self, *arguments, stdin=None):
        impersonation = ("--as", self.user) if self.user else ()
        return kubectl("--namespace", self.name, *impersonation, *arguments, stdin=stdin)

    def apply(self, *manifests):
        """Each manifest is a dict or YAML text."""
        documents = (each if isinstance(each, str) else json.dumps(each) for each in manifests)
        self.kubectl("apply", "--filename=-", stdin="".join(f"---\n{each}\n" for each in documents))

    def get(self, kind, name):
        """The object, or None."""
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "-ojson") or "null")

    def list(self, kind, selector=""):
        return json.loads(self.kubectl("get", kind, "--selector", selector, "-ojson"))["items"]

    def status(self, kind, name):
        return (self.get(kind, name) or {}).get("status", {})

    def patch(self, kind, name, patch):
        """A dict is a merge patch, and a list a JSON patch."""
        style = "merge" if isinstance(patch, dict) else "json"
        self.kubectl("patch", kind, name, "--type", style, "--patch", json.dumps(patch))

    def delete(self, kind, name, wait=True):
        self.kubectl("delete", kind, name, "--ignore-not-found", f"--wait={wait}", "--timeout=2m")

    def exec(self, pod, *command, container=None, stdin=None):
        options = [*(["--container", container] if container else []), *(["--stdin"] if stdin else [])]
        return self.kubectl("exec", pod, *options, "--", *command, stdin=stdin)

    def logs(self, pod, container=None):
        return self.kubectl("logs", pod, f"--container={container}" if container else "--all-containers")

    def until(self, probe, what, timeout=60):
        """The first true answer of `probe`, which may meet kubectl errors on the way."""
        deadline, pause = time.monotonic() + timeout, 0.05
        while True:
            try:
                if answer := probe():
                    return answer
            except KubectlError as error:
                answer = error
            if time.monotonic() > deadline:
                raise TimeoutError(f"Waited {timeout} s for {what}. Last answer: {answer}\n{self.dump()}")
            time.sleep(pause)
            pause = min(pause * 1.5, 0.4)

    def until_phase(self, kind, name, *phases, timeout=60):
        """The object, once it is in one of the phases."""

        def reached():
            found = self.get(kind, name)
            return found if found and found.get("status", {}).get("phase") in phases else None

        return self.until(reached, f"{kind}/{name} to be {' or '.join(phases)}", timeout)

    def until_ready(self, kind, name, timeout=60):
        def ready():
            conditions = self.status(kind, name).get("conditions", ())
            return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

        self.until(ready, f"{kind}/{name} to be ready", timeout)

    def dump(self):
        """What a person would look at first."""
        views = [
            (self.name, "get", f"{HEDGEROW_KINDS},pods,jobs"),
            (
                self.name,
                "get",
                HEDGEROW_KINDS,
                '-ojsonpath={range .items[*]}{.metadata.name} {.status}{"\\n"}{end}',
            ),
            (self.name, "events"),
            (
                self.name,
                "logs",
                "--selector=!none",
                "--all-containers",
                "--prefix",
                "--ignore-errors",
                "--tail=15",
            ),
            (NAMESPACE, "get", "pod", POD),
            (NAMESPACE, "logs", POD, "--tail=60"),
        ]
        return "\n".join(
            f"$ kubectl -n {' '.join(view)}\n{subprocess.getoutput(shlex.join([*KUBECTL, '-n', *view]))}"
            for view in views
        )

    def freeze(self, pod):
        """Stop every process of the pod, as a long pause of its node would."""
        self._signal(pod, "STOP")

    def thaw(self, pod):
        self._signal(pod, "CONT")

    def _signal(self, pod, signal):
        # The systemd cgroup driver spells the pod's id with underscores.
        cgroup = "pod" + self.get("pod", pod)["metadata"]["uid"].replace("-", "[-_]")
        search = ("sh", "-c", 'grep -ls "$0" /proc/[0-9]*/cgroup | cut -d/ -f3', cgroup)
        signalled = set()
        # A process may fork between the search and the signal, or exit.
        while found := set(output(*node().shell, *search).split()) - signalled:
            output(*node().shell, "sh", "-c", 'kill -s "$0" "$@" 2>/dev/null || true', signal, *found)
            signalled |= found
            if signal == "CONT":
                break
        if not signalled:
            raise ProcessLookupError(f"The pod {pod} has no processes.")


@contextmanager
def namespace(prefix="test"):
    """A fresh `restricted` namespace. Its deletion goes on in the background."""
    fresh = Namespace(f"{prefix}-{secrets.token_hex(3)}").create()
    try:
        yield fresh
    finally:
        fresh.remove()


class Operator:
    system = Namespace(NAMESPACE)

    def log(self):
        return self.system.logs(POD)

    def samples(self):
        """Everything in /metrics; each sample has `name`, `labels` and `value`."""
        text = kubectl("get", "--raw", f"/api/v1/namespaces/{NAMESPACE}/pods/{POD}:8080/proxy/metrics")
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def metric(self, name, /, **labels):
        """The sum of the samples that have these labels."""
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def until_ready(self):
        self.system.until(lambda: self._container().get("ready"), "the operator to be ready", 120)

    def kill(self):
        """`kill -9` the operator's process, and wait until the next one is ready."""
        self.until_ready()
        victim = self._container()["containerID"]
        task = victim.removeprefix("containerd://")
        output(*node().shell, "ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", task)
        self.system.until(lambda: self._container().get("containerID", victim) != victim, "a restart", 120)
        self.until_ready()

    def _container(self):
        return self.system.status("pod", POD).get("containerStatuses", [{}])[0]


operator = Operator()
