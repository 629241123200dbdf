"""`hedgerow logs`: what a task's runner or checks printed, during the pod's life and after it."""

import argparse
import time

from hedgerow.cli import kube, printing, tasks
from hedgerow.cli.files import UnusableInput
from hedgerow.cli.kube import Body, Refused
from hedgerow.cli.view import View

# A transcript is stored a moment after its pod has gone.
_SETTLING_SECONDS = 3


def configure(parser: argparse.ArgumentParser) -> None:
    tasks.task_argument(parser)
    parser.add_argument(
        "-f", "--follow", action="store_true", help="wait for the runner, and print to its end"
    )
    parser.add_argument(
        "--checks", action="store_true", help="the checks that it landed with, or was sent back for"
    )
    tasks.attempt_flag(parser)
    kube.repository_flag(parser)
    kube.flags(parser)


def run(args: argparse.Namespace) -> int:
    with kube.connect(args) as cluster:
        view, found = tasks.record(cluster, args.task, args.repository)
        if args.follow and not found["manifests"]:
            tasks.until(cluster, args.task, lambda body: body["status"].get("attempt"))
            found = view.json(f"tasks/{args.task}")
        if args.checks:
            show_checks(view, found, args.attempt)
        else:
            show_transcript(view, found, args.attempt, args.follow)
    return 0


def show_transcript(view: View, found: Body, attempt: str | None, follow: bool) -> None:
    name, claim = tasks.manifest_of(found, attempt)["attempt"], found["claim"]
    if not claim["runner"]:
        raise UnusableInput("the task has no runner, so its output is where `hedgerow run` ran")
    deadline = time.monotonic() + _SETTLING_SECONDS
    while True:
        try:
            call = f"attempts/{name}/transcript{kube.query_of(follow=follow)}"
            return printing.copy_log(view.blocks(call, live=follow))
        except Refused as error:
            if error.status != 404:
                raise
            if follow and name in view.json(f"tasks/{claim['task']}")["claim"]["workspaces"]:
                deadline = time.monotonic() + _SETTLING_SECONDS
            if time.monotonic() > deadline:
                raise
        time.sleep(0.5)


def show_checks(view: View, found: Body, attempt: str | None) -> None:
    name = attempt and tasks.manifest_of(found, attempt)["attempt"]
    for candidate in reversed(found["candidates"]):
        if name not in (None, candidate["attempt"]):
            continue
        if candidate["reason"] in ("CheckFailed", "CheckUndecided"):
            # A check that never ended has no log, and the candidate may be an earlier attempt's.
            printing.remark(f"Candidate {candidate['name']}: {candidate['message']}")
            return printing.say(candidate["log"].replace("\r\n", "\n").rstrip())
        if checks := (candidate["receipt"] or {}).get("checks"):
            for check in checks:
                printing.say(printing.line(f"--- {check['name']}"))
                if check["log"]:
                    printing.copy_log(view.blocks(f"artifacts/{check['log']}"))
            return None
    raise UnusableInput("no check has passed it or failed it yet")
