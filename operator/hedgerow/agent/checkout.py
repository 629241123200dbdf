"""Makes the runner's clone. It all happens before the runner starts, while `.git` is still ours."""

import re
from collections.abc import Iterable, Sequence

from hedgerow.agent.errors import patiently
from hedgerow.agent.git import Git

BRANCH = "task"
PREVIOUS_REF = "refs/hedgerow/previous"
STATES_REF = "refs/hedgerow/states"
SEVERAL_STATES = "Several states of the work; adopt the first parent"
"""The subject of a snapshot that only holds other commits together."""
_PARTIAL = "--filter=blob:none"
_PATIENCE = 600


def clone(git: Git, origin: str, sparse: Sequence[str]) -> None:
    """Check out the target's head. It needs no assignment, and the base is rarely far from it."""
    config = {
        "remote.origin.push": f"+HEAD:refs/heads/{BRANCH}",
        # Otherwise a push sends back what a pull brought in, once the target has moved on again.
        "push.negotiate": "true",
        f"http.{origin}.proxy": "",
        "user.name": "Hedgerow agent",
        "user.email": "agent@hedgerow.invalid",
    }
    # One whole commit, then history without its files, is quicker than asking for each file by its id.
    options = [
        "--quiet",
        "--template=",
        "--no-checkout",
        "--single-branch",
        _PARTIAL if sparse else "--depth=1",
    ]
    options += [f"--config={key}={value}" for key, value in config.items()]
    patiently(lambda: git("clone", *options, origin, "."), _PATIENCE)
    if sparse:
        git("sparse-checkout", "set", "--no-cone", "--stdin", stdin="\n".join(sparse).encode())
    else:
        patiently(lambda: git("fetch", "--quiet", "--unshallow", _PARTIAL, "origin"), _PATIENCE)
    patiently(
        lambda: git("checkout", "--quiet", "--force", "--track", "-B", BRANCH, "@{upstream}"), _PATIENCE
    )


def move_to(git: Git, base: str) -> None:
    if git("rev-parse", "HEAD") != base:
        # Left to fetch a missing commit by itself, git would send for all its history again.
        patiently(lambda: git("fetch", "--quiet", "origin"), _PATIENCE)
        patiently(lambda: git("reset", "--quiet", "--hard", base), _PATIENCE)


def fetch_previous(git: Git, commit: str) -> bool:
    """Say whether there is more than the state to adopt."""
    patiently(lambda: git("fetch", "--quiet", "--no-tags", "origin", f"{commit}:{PREVIOUS_REF}"), _PATIENCE)
    parents, _, subject = git("log", "-1", "--format=%P%n%s", commit).partition("\n")
    if not parents or subject != SEVERAL_STATES:
        return False
    # A merge of the whole would undo what only the other parents have of the target.
    git("update-ref", PREVIOUS_REF, parents.split()[0])
    git("update-ref", STATES_REF, commit)
    return True


def exclusions(paths: Iterable[str]) -> str:
    """Lines of `.gitignore` that match just these files."""
    return "".join("/" + re.sub(r"([][*?\\ ])", r"\\\1", path).replace("\n", "?") + "\n" for path in paths)


def origin(sidecar: str) -> str:
    return f"{sidecar}/repo.git"
