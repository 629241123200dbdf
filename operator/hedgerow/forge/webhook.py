"""Reads a forge's webhook. It only says where to look: what is decided rests on what is then read."""

import hashlib
import hmac
from dataclasses import dataclass
from typing import Any

MAX_BYTES = 25 * 2**20


@dataclass(frozen=True)
class Pushed:
    branch: str
    commit: str


@dataclass(frozen=True)
class Checked:
    commit: str
    name: str


@dataclass(frozen=True)
class Reviewed:
    number: int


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
        case {"check_run": {"status": "completed", "head_sha": str(commit), "name": str(name)}}:
            return Checked(commit, name)
        case {"sha": str(commit), "context": str(name), "state": str(state)} if state != "pending":
            return Checked(commit, name)
        case {"ref": str(ref), "after": str(commit)} if ref.startswith("refs/heads/"):
            return Pushed(ref.removeprefix("refs/heads/"), commit)
    return None
