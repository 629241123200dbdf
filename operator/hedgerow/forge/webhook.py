"""Reads a forge's webhook. Whoever acts on one must allow that it is late, repeated or out of order."""

import hashlib
import hmac
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hedgerow.forge.forge import Status, check_run, commit_status

MAX_BYTES = 25 * 2**20


@dataclass(frozen=True)
class Pushed:
    branch: str
    commit: str


@dataclass(frozen=True)
class Checked:
    commit: str
    status: Status
    repository: str
    at: float
    """By the forge's clock. 0 if the event does not say."""
    doubtful: bool = False
    """Only the commit's other reports tell whether it is a result."""


@dataclass(frozen=True)
class Reviewed:
    number: int
    approver: str = ""
    """Empty if it is anything but an approval."""


@dataclass(frozen=True)
class Reopened:
    branch: str


@dataclass(frozen=True)
class Changed:
    """A pull request was closed, merged, edited or pushed to."""

    number: int
    base: str
    head: str
    open: bool


Hint = Pushed | Checked | Reviewed | Reopened | Changed


def signature(secret: bytes) -> hmac.HMAC:
    """To be fed the body, and given to `is_signed`."""
    return hmac.new(secret, digestmod=hashlib.sha256)


def is_signed(computed: hmac.HMAC, header: str) -> bool:
    """`header` is `X-Hub-Signature-256`, which both forges send."""
    return hmac.compare_digest(f"sha256={computed.hexdigest()}".encode(), header.encode(errors="replace"))


def hint(event: Any) -> Hint | None:
    """Events are told apart by their shape, which is the same on both forges where their names are not."""
    match event:
        case {"review": {"type": "pull_request_review_comment"} | {"state": "commented"}}:
            return None
        case {
            "action": "reviewed" | "submitted",
            "review": {"type": "pull_request_review_approved"} | {"state": "approved"},
            "pull_request": {"number": int(number)},
            "sender": {"login": str(who)},
        }:
            return Reviewed(number, who)
        case {"review": dict(), "pull_request": {"number": int(number)}}:
            return Reviewed(number)
        case {"action": "reopened", "pull_request": {"head": {"ref": str(branch)}}}:
            return Reopened(branch)
        case {
            "pull_request": {
                "number": int(number),
                "state": str(state),
                "head": {"sha": str(head)},
                "base": {"ref": str(base)},
            }
        }:
            return Changed(number, base, head, state == "open")
        case {
            "action": str(action),
            "check_run": {"head_sha": str(commit), "name": str(name)} as run,
            "repository": {"full_name": str(repository)},
        }:
            # A request to run it again still carries the old conclusion.
            status = check_run(run) if action == "completed" else Status(name, "pending", "")
            at = _time(run.get("completed_at") or run.get("started_at"))
            # A job can fail only because one that it needs was cancelled.
            return Checked(commit, status, repository, at, doubtful=status.outcome == "failed")
        case {
            "sha": str(commit),
            "context": str(),
            "state": str(state),
            "repository": {"full_name": str(repository)},
        }:
            return Checked(commit, commit_status(state, event), repository, _time(event.get("created_at")))
        case {"ref": str(ref), "after": str(commit)} if ref.startswith("refs/heads/"):
            return Pushed(ref.removeprefix("refs/heads/"), commit)
    return None


def _time(stamp: Any) -> float:
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except (TypeError, ValueError):
        return 0
