"""A `Repository` called shop, whose runner treats each task's prompt as a shell script."""

import subprocess

import yaml

from hack.cluster import KUBECTL
from hack.tools import ROOT
from tests.support.cluster import image, resource

EXAMPLE = ROOT / "examples/shop"
SCRIPTED = ["sh", "-c", '. "$HEDGEROW_PROMPT_FILE"']


def runner(**fields):
    return {"image": image("tools"), "command": SCRIPTED, "gracePeriod": "5s"} | fields


def check(script, name="test", **fields):
    return {"name": name, "image": image("tools"), "command": ["sh", "-c", script]} | fields


def example_spec():
    return yaml.safe_load((EXAMPLE / "repository.yaml").read_text())["spec"]


class Shop:
    def __init__(self, ns, origin, files=None, transport="https", ready=True, **spec):
        self.ns, self.origin = ns, origin
        if files:
            origin.commit(files, "Start")
        defaults = {
            "upstream": origin.spec(transport),
            "runners": {"script": runner()},
            "databases": {"postgres": {"image": image("postgres")}},
        }
        ns.apply(resource("Repository", "shop", defaults | spec))
        if ready:
            ns.until_ready("repositories.hedgerow.dev", "shop")

    @classmethod
    def example(cls, ns, origin, ready=True):
        """The monorepo and the `Repository` of examples/shop, on this origin."""
        origin.push_folder(EXAMPLE / "monorepo", "Open the shop")
        return cls(ns, origin, ready=ready, **example_spec() | {"upstream": origin.spec()})

    def status(self):
        return self.ns.status("repositories.hedgerow.dev", "shop")

    def configure(self, **spec):
        self.ns.patch("repositories.hedgerow.dev", "shop", {"spec": spec})

    def until_reason(self, reason, timeout=60):
        return self.ns.until(lambda: (s := self.status()).get("reason") == reason and s, reason, timeout)

    @staticmethod
    def manifest(name, script=None, **spec):
        """With no script, the task has no runner."""
        scripted = {"runner": "script", "prompt": script} if script else {}
        return resource("WorkspaceOwnership", name, {"repository": "shop"} | scripted | spec)

    def task(self, name, script=None, **spec):
        self.ns.apply(self.manifest(name, script, **spec))

    def until(self, name, timeout=90, **expected):
        """The task's status, once these fields of it have these values."""

        def reached():
            status = self.ns.status("wso", name)
            return status if expected.items() <= status.items() else None

        return self.ns.until(reached, f"{name} to have {expected}", timeout)

    def candidates(self, name):
        found = self.ns.list("integrationcandidates", f"hedgerow.dev/task={name}")
        return sorted(found, key=lambda candidate: candidate["spec"]["generation"])

    def landed(self):
        """The tasks that the upstream's trailers name, oldest first."""
        trailers = self.origin.log("%(trailers:key=Hedgerow-Task,valueonly)")
        return [trailer.split()[0] for trailer in reversed(trailers) if trailer.strip()]

    def phases(self, name):
        """Those of the task's candidates, oldest first."""
        return [candidate.get("status", {}).get("phase") for candidate in self.candidates(name)]

    def until_thinking(self, name):
        """The pod of the task's current attempt, once it calls `think` of the example's runner."""
        pod = self.until(name, phase="Running")["attempt"]
        self.ns.until(lambda: "thinking" in self.ns.logs(pod, "runner"), f"{pod} to think", 90)
        return pod

    def go_on(self, pod):
        """End its thinking."""
        self.ns.exec(pod, "touch", "/tmp/go", container="runner")

    def follow(self, pod):
        """Gives a function that waits for the runner's end, and returns what it printed from now on.

        A pod's log goes with the pod, so this attaches to it before it returns.
        """
        seen = self.ns.logs(pod, "runner")
        command = [*KUBECTL, "--namespace", self.ns.name, "logs", "--follow", pod, "--container=runner"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0)
        for _ in range(seen.count("\n")):
            process.stdout.readline()
        return lambda: process.communicate(timeout=90)[0].decode()
