"""What moves a stuck task or repository on. No I/O."""

import re
import shlex
from typing import Any, NamedTuple

Body = dict[str, Any]


class Step(NamedTuple):
    purpose: str
    command: str


_BLOCKERS = {
    "ClaimHeld": r"(\S+) holds ",
    "BehindInLine": r"(\S+) is ahead in line",
    "DependencyPending": r"waits for (\S+) to land",
    "DependencyFailed": r"depends on (\S+), ",
}
# A task's spec cannot change, so these need a new task.
_HOPELESS = ("Cancelled", "InvalidSpec", "PatternsTooComplex", "DependencyCycle", "InputMissing")


def blocker(task: Body) -> str | None:
    """The task that this one waits for."""
    status = task.get("status", {})
    found = re.match(_BLOCKERS.get(status.get("reason"), "$^."), status.get("message", ""))
    return found[1] if found else None


def halt_token(repository: Body) -> str | None:
    token: str | None = repository.get("status", {}).get("haltToken")
    return token


def stuck_attempt(task: Body) -> str | None:
    """The attempt whose workspace keeps the task in quarantine."""
    status = task.get("status", {})
    found = re.search(r"hedgerow\.dev/release=(\S+)", status.get("message", ""))
    return found[1] if found and status.get("phase") == "Quarantined" else None


def is_unheld(task: Body) -> bool:
    """Whether its attempt waits for `hedgerow run`."""
    spec, status = task["spec"], task.get("status", {})
    taken = (spec.get("holder", {}).get("attempt"), spec.get("takeOver"))
    return not spec.get("runner") and status.get("phase") == "Running" and status["attempt"] not in taken


def can_retry(task: Body, repository: Body | None) -> bool:
    """Not if it failed under a ledger that was lost since: no task that ended there runs again."""
    status = task.get("status", {})
    return (
        status.get("phase") == "Failed"
        and status.get("attempts", 0) > 0
        and status.get("epoch") == (repository or {}).get("status", {}).get("epoch")
        and not (task["spec"].get("cancel") or status["reason"] in (*_HOPELESS, *_BLOCKERS))
    )


def for_repository(repository: Body) -> list[Step]:
    name, reason = repository["metadata"]["name"], repository.get("status", {}).get("reason")
    if token := halt_token(repository):
        steps = [
            Step("See what happened to the target", f"hedgerow audit {name}"),
            Step("Let landing go on", f"hedgerow resume {name} --acknowledge {token}"),
        ]
    elif reason == "TargetRed":
        steps = [Step("Undo the commit that broke it, or land a fix", f"hedgerow revert COMMIT -r {name}")]
    elif reason == "LedgerUnavailable":
        steps = [Step("If the ledger is damaged, put a backup in place", f"hedgerow restore FILE -r {name}")]
    elif reason not in ("Ready", "Suspended"):
        steps = [Step("Find what is wrong with the Repository", f"hedgerow doctor {name}")]
    else:
        steps = []
    if repository["spec"].get("suspend"):
        steps.append(Step("Grant claims again", f"hedgerow resume {name}"))
    return steps


def for_task(task: Body, repository: Body | None) -> list[Step]:
    """Only a task that has landed has no step."""
    name, status = task["metadata"]["name"], task.get("status", {})
    phase, reason = status.get("phase"), status.get("reason")
    if phase == "Landed":
        return []
    cancel = Step("Give it up", f"hedgerow cancel {name}")
    if repository is None:
        return [Step(f"Create the Repository {task['spec']['repository']}", "kubectl apply -f FILE"), cancel]
    if other := blocker(task):
        waiting = [Step(f"See why {other} has not landed", f"hedgerow why {other}")]
        return [*waiting, *([Step("Free its claim", f"hedgerow cancel {other}")] * (reason == "ClaimHeld"))]
    match phase, reason:
        case "Failed", _ if can_retry(task, repository):
            return [
                Step("See what the attempts did", f"hedgerow history {name}"),
                Step("Try again", f"hedgerow retry {name}"),
            ]
        case "Failed", _:
            return [
                Step("Delete it, and create it again if it is still wanted", f"kubectl delete wso {name}")
            ]
        case "Quarantined", _:
            return [Step("Once the old workspace can do no harm", f"hedgerow release {name}")]
        case "Cancelling", _:
            return [Step("It ends by itself, or goes into quarantine. Watch it", "hedgerow status --watch")]
        case "Submitted", "PullRequest" if " waits for the forge's checks" in status["message"]:
            return [Step("Wait for its checks, run them again on the forge, or give it up", cancel.command)]
        case "Submitted", "PullRequest":
            return [Step("Merge its pull request on the forge, or give it up", cancel.command)]
        case "Submitted", "NeedsReview":
            return [
                Step("Read the change", f"hedgerow diff {status['candidate']}"),
                Step("Let it go on", f"hedgerow approve {status['candidate']}"),
                Step("Send it back", f"hedgerow reject {status['candidate']} -m MESSAGE"),
            ]
    return [*_while_unfinished(task), *for_repository(repository), cancel]


def _while_unfinished(task: Body) -> list[Step]:
    name, status = task["metadata"]["name"], task.get("status", {})
    again = Step("Fence this attempt and start another", f"hedgerow retry {name} --take-over")
    edit = f"kubectl edit hrepo {task['spec']['repository']}"
    match status.get("phase"), status.get("reason"):
        case _, "MaxRunning":
            return [Step("Raise spec.maxRunning", edit)]
        case _, "InvalidSpec" | "PodRefused" | "PodNotStarting":
            return [Step("Mend the Repository's runners, databases or checks", edit)]
        case "Running", "NeedsApproval":
            wider = shlex.quote('{"spec": {"expandWithin": ["PATTERN"]}}')
            return [Step("Let it claim more", f"kubectl patch wso {name} --type merge -p {wider}")]
        case "Running", _ if is_unheld(task):
            return [Step("Work on it here", f"hedgerow run {name} -- COMMAND")]
        case "Running", _ if task["spec"].get("runner"):
            return [Step("Watch it work", f"hedgerow logs {name} -f"), again]
        case "Running" | "Provisioning" | "Submitted", _:
            return [again]
    return []
