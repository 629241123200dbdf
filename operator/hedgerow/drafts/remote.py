"""Where a checkout came from, and which branch its changes go to."""

import re
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from hedgerow.api.repository import GitUrl
from hedgerow.drafts.checkout import Checkout

_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_PATH = r"[\w~%/.+-]+"
_URL = re.compile(
    rf"(?:git\+)?(https?|git|ssh)://(?:([^/]*)@)?({_HOST})(:\d+)?(/{_PATH})(?:[?#][^@]*)?", re.IGNORECASE
)
_SCP = re.compile(rf"(?:(\w[\w.-]*)@)?(\w[\w.-]+):(?!//)({_PATH})")


class Guess(NamedTuple):
    value: str
    doubt: str = ""


def address(written: str) -> Guess | None:
    """It is put together from the parts that hold no secret. What cannot be taken apart gives nothing."""
    if url := _URL.fullmatch(written):
        scheme, login, host, port, path = url.groups("")
        if scheme.lower() == "ssh":
            user = login.partition(":")[0]
            user = user if re.fullmatch(r"[\w.-]+", user) else "git"
            found = Guess(f"ssh://{user}@{host}{port}{path}")
        elif scheme.lower() == "https":
            found = Guess(f"https://{host}{port}{path}")
        else:
            found = Guess(f"https://{host}{path}", f"the remote uses {scheme}://; is this its HTTPS address?")
    elif scp := _SCP.fullmatch(written):
        found = Guess(f"{scp[1] or 'git'}@{scp[2]}:{scp[3]}")
        if not scp[1] or "." not in scp[2]:
            found = found._replace(doubt="the operator has no ~/.ssh/config; give the real user and host.")
    else:
        return None
    try:
        TypeAdapter(GitUrl).validate_python(found.value)
    except ValidationError:
        return None
    return found


def remote_of(checkout: Checkout) -> str:
    """In a fork, `upstream` is not the user's to push to, so `origin` comes first."""
    remotes = checkout.ask("remote").splitlines()
    tracked = checkout.ask("config", f"branch.{_current(checkout)}.remote")
    return next((name for name in ("origin", tracked, *remotes) if name in remotes), "")


def branch_of(checkout: Checkout, remote: str) -> Guess:
    theirs = f"refs/remotes/{remote}/"
    if (default := checkout.ask("symbolic-ref", "--quiet", f"{theirs}HEAD")).startswith(theirs):
        return Guess(default.removeprefix(theirs))
    current = _current(checkout)
    usual = [
        name
        for name in ("main", "master", "trunk", "develop")
        if checkout.resolve(theirs + name) or checkout.resolve(f"refs/heads/{name}")
    ]
    if usual == [current]:
        return Guess(current)
    return Guess(next(filter(None, (*usual, current, "main"))), "is this the branch that changes land on?")


def _current(checkout: Checkout) -> str:
    return checkout.ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
