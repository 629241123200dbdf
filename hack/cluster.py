"""Run the checkout's source in a local cluster: `python -m hack.cluster --help`."""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hack import images
from hack.node import KUBECONFIG, STATE, exclusively, node
from hack.tools import BIN, ROOT, output, provide, quietly, say

NAMESPACE = "hedgerow-system"
POD = "hedgerow-0"
CHART = ROOT / "charts/hedgerow"
KUBECTL = (str(BIN / "kubectl"), "--kubeconfig", str(KUBECONFIG))
PROGRAMS = f"{ROOT}/.venv/bin:{BIN}"
START_SECONDS = 120


def up() -> None:
    began = time.monotonic()
    with exclusively():
        if not node().running():
            say(f"Starting a {node().name} cluster")
            node().start()
        for name in ("git", "kubectl", "helm"):
            provide(name)
        KUBECONFIG.touch(0o600)
        _replace_kubeconfig()
        (STATE / "env").write_text(
            f'export KUBECONFIG={shlex.quote(str(KUBECONFIG))} PATH={shlex.quote(PROGRAMS)}:"$PATH"\n'
        )
        _install(images.load("hedgerow").exact)
        for name in ("tools", "postgres", "upstream"):
            images.load(name)
        _await_operator()
    say(f"Hedgerow is up, after {time.monotonic() - began:.0f} s. For kubectl, run: . .cluster/env")


def down() -> None:
    with exclusively():
        say("Removing the cluster")
        node().stop()
        shutil.rmtree(STATE)


@contextmanager
def running() -> Iterator[None]:
    """Run `up` and take on `.cluster/env`. Afterwards, remove the cluster if this started it."""
    borrowed = node().running()
    handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))
    try:
        up()
        os.environ.update(KUBECONFIG=str(KUBECONFIG), PATH=f"{PROGRAMS}:{os.environ['PATH']}")
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        if not borrowed:
            down()


def _replace_kubeconfig() -> None:
    # Tests may be reading it.
    current = node().kubeconfig()
    if KUBECONFIG.read_text() != current:
        KUBECONFIG.write_text(current)


def _install(image: str) -> None:
    say("Installing the chart")
    # Helm neither labels a release's namespace nor upgrades CRDs.
    manifests = [ROOT / "hack/namespace.yaml", *CHART.glob("crds/*.yaml")]
    quietly(*KUBECTL, "apply", "--server-side", "--force-conflicts", *(f"--filename={m}" for m in manifests))
    repository, tag = image.split(":")
    values = f"image.repository={repository},image.tag={tag},image.pullPolicy=Never"
    release = ("hedgerow", CHART, "--namespace", NAMESPACE, "--kubeconfig", KUBECONFIG)
    quietly(
        BIN / "helm",
        "upgrade",
        "--install",
        *release,
        "--set-string",
        values,
        "--history-max=2",
        "--skip-crds",
    )


def _await_operator() -> None:
    say("Waiting for the operator")
    kubectl = (*KUBECTL, "--namespace", NAMESPACE)
    deadline = time.monotonic() + START_SECONDS
    restarts = None
    while time.monotonic() < deadline:
        found = output(*kubectl, "get", "statefulset/hedgerow", f"pod/{POD}", "--ignore-not-found", "-ojson")
        if container := _current_container(*json.loads(found)["items"]):
            if container["ready"]:
                return
            # One restart may be a test's doing; a crash while we watch is not.
            restarts = container["restartCount"] if restarts is None else restarts
            if container["restartCount"] > (restarts and restarts + 1):
                break
        time.sleep(0.3)
    else:
        subprocess.run([*kubectl, "events", "--for", f"pod/{POD}"])
    log = subprocess.run([*kubectl, "logs", POD, "--tail=60"], capture_output=True, text=True).stdout
    log = (
        log
        or subprocess.run([*kubectl, "logs", POD, "-p", "--tail=60"], capture_output=True, text=True).stdout
    )
    sys.exit(f"{log}The operator did not start. The cluster is up; for kubectl, run: . .cluster/env")


def _current_container(statefulset: dict[str, Any], pod: dict[str, Any] | None = None) -> Any:
    """The status of the operator's container, once its pod is of the newest revision."""
    status = statefulset["status"]
    if (
        pod is None
        or "deletionTimestamp" in pod["metadata"]
        or status.get("observedGeneration") != statefulset["metadata"]["generation"]
        or status["updateRevision"] != pod["metadata"]["labels"]["controller-revision-hash"]
    ):
        return None
    return next(iter(pod["status"].get("containerStatuses", ())), None)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.cluster")
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("up", help="start a cluster if none runs, and run the current source in it")
    verbs.add_parser("down", help="remove the cluster")
    verbs.add_parser("image", help="build images/NAME and load it").add_argument("name")
    run = verbs.add_parser("run", help="'up', run a command, and 'down' if there was no cluster before")
    run.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    match arguments.verb:
        case "up":
            up()
        case "down":
            down()
        case "image":
            if not node().running():
                sys.exit("Missing: a cluster. Run: make up")
            with exclusively():
                print(images.load(arguments.name).dev)
        case "run":
            with running():
                sys.exit(subprocess.run(arguments.command).returncode)


if __name__ == "__main__":
    main()
