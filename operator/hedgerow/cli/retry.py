"""`hedgerow retry`: gives a task a new attempt."""

import argparse

from hedgerow.cli import advice, kube, printing, tasks
from hedgerow.cli.files import UnusableInput
from hedgerow.cli.kube import TASK, Body

# The task's own limit.
MAX_ATTEMPTS = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The new attempt is offered the old one's work."
    tasks.task_argument(parser)
    meaning = "fence the attempt that is under way, and start another at no cost in attempts"
    parser.add_argument("--take-over", action="store_true", help=meaning)
    tasks.wait_flag(parser)
    kube.flags(parser)


def run(args: argparse.Namespace) -> int:
    with kube.connect(args) as cluster:
        before = cluster.change(TASK, args.task, lambda body: {"spec": change(body, args.take_over)})[
            "status"
        ]
        printing.say(f"{args.task} gets a new attempt.")
        if not args.wait:
            return 0
        for body in cluster.follow(TASK, args.task):
            if any(body["status"].get(field) != before.get(field) for field in ("phase", "generation")):
                break
        return tasks.see_out(cluster, args.task)


def change(task: Body, take_over: bool) -> Body:
    status = task.get("status", {})
    if advice.can_retry(task):
        if (limit := task["spec"]["maxAttempts"]) >= MAX_ATTEMPTS:
            raise UnusableInput(f"a task gets at most {MAX_ATTEMPTS} attempts; create a new one")
        return {"maxAttempts": limit + 1}
    if not status.get("attempt"):
        raise UnusableInput(
            f"a new attempt would not help, and `hedgerow why` says what would. {tasks.standing(task)}"
        )
    if not take_over:
        raise UnusableInput(f"{status['attempt']} is under way; add --take-over to fence it")
    return {"takeOver": status["attempt"]}
