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
from pathlib import Path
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
        _publish(KUBECONFIG, node().kubeconfig())
        settings = f'KUBECONFIG={shlex.quote(str(KUBECONFIG))} PATH={shlex.quote(PROGRAMS)}:"$PATH"'
        _publish(STATE / "env", f"export {settings}\n")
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


def _publish(path: Path, text: str) -> None:
    """In one step, because tests may be reading it."""
    draft = path.with_suffix(".new")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)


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
    while time.monotonic() < deadline:
        found = output(*kubectl, "get", "statefulset/hedgerow", f"pod/{POD}", "--ignore-not-found", "-ojson")
        if container := _current_container(*json.loads(found)["items"]):
            if container["ready"]:
                return
            if _crashed(container):
                break
        time.sleep(0.3)
    else:
        subprocess.run([*kubectl, "events", "--for", f"pod/{POD}"])
    subprocess.run([*kubectl, "logs", POD, "--tail=60"])
    sys.exit("The operator did not start. The cluster is up; for kubectl, run: . .cluster/env")


def _crashed(container: dict[str, Any]) -> bool:
    """A SIGKILL does not count: tests send those."""
    ended = container["state"].get("terminated") or container["lastState"].get("terminated")
    return "running" not in container["state"] and bool(ended) and ended["exitCode"] != 128 + signal.SIGKILL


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
