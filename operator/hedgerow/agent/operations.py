"""Carries out a runner's requests."""

from hedgerow.agent.attempt import Attempt
from hedgerow.agent.client import PATIENCE
from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.hooks import places
from hedgerow.agent.lease import note
from hedgerow.agent.requests import Attach, Checkpoint, Conclude, Expand, Holders, MayWrite, ShowContract
from hedgerow.contract.model import Model
from hedgerow.contract.workspace import Answer


def perform(attempt: Attempt, request: Model) -> Model:
    match request:
        case ShowContract():
            return attempt.contract
        case MayWrite():
            return _may_write(attempt, request.path)
        case Holders():
            return _holders(attempt, request)
        case Expand():
            return attempt.expand(request)
        case Checkpoint():
            work = attempt.save(PATIENCE)
            return _yes("Saved", f"Saved as {work.commit}." if work.changed else "Nothing has changed.")
        case Attach():
            return attempt.attach(request.name, _inside(attempt, request.path))
        case Conclude():
            return _conclude(attempt, request)
    raise TypeError(type(request))


def _may_write(attempt: Attempt, name: str) -> Answer:
    for path, reason in attempt.objections(places(attempt.root, attempt.root / name)).items():
        claimable = " You may claim it with `expand`." if attempt.claim_for([path]) else ""
        return _no("Denied", f"{reason.rstrip('.')}. {attempt.held_by(path)}{claimable}")
    return _yes("Allowed", "You may write it.")


def _holders(attempt: Attempt, request: Holders) -> Answer:
    kind, name = (
        ("resource", request.resource) if request.resource else ("path", _inside(attempt, request.path or ""))
    )
    holders = attempt.client.holders(kind, name, PATIENCE)
    if not holders:
        return _yes("Free", "No task holds it.")
    return _yes(
        "Held", "Held by " + ", ".join(f"{h.task} (generation {h.generation})" for h in holders) + "."
    )


def _conclude(attempt: Attempt, request: Conclude) -> Answer:
    """The finish itself waits for the runner's exit, since the operator then removes the pod."""
    if request.outcome == "done" and (obstacle := attempt.obstacle()):
        return _no("Unfinished", obstacle)
    if request.outcome == "done" and (strays := attempt.strays()):
        return _no("Strays", f"Undo your changes outside the claim first: {', '.join(strays[:20])}")
    attempt.last_word = request
    return _yes("Noted", f"Exit now, and the attempt ends as {request.outcome}.")


def _inside(attempt: Attempt, name: str) -> str:
    for path in places(attempt.root, attempt.root / name, follow=False):
        return path
    raise WorkspaceError(f"{name!r} is outside the checkout")


def _yes(reason: str, message: str) -> Answer:
    return Answer(ok=True, reason=reason, message=note(message))


def _no(reason: str, message: str) -> Answer:
    return Answer(ok=False, reason=reason, message=note(message))
