"""What a head or a commit changes."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hedgerow.contract.fields import MAX_PATTERNS
from hedgerow.contract.patterns import literal
from hedgerow.contract.policy import Policy
from hedgerow.contract.scope import Access, Scope
from hedgerow.gate.verdict import printable
from hedgerow.gate.writes import resources_of
from hedgerow.git import trees
from hedgerow.git.command import GitError, command_line, environment, git
from hedgerow.git.history import start_of
from hedgerow.git.objects import EMPTY_TREE, Objects

MAX_DIFF_BYTES = 64 * 2**20
_SILENT_SECONDS = 30
_DIFF_MEMORY = {"GIT_ALLOC_LIMIT": str(2**28)}


def below(folder: str) -> Scope:
    return Scope((literal(folder).removesuffix("{$}") + "/**",))


def is_folder(objects: Objects, commit: str, path: str) -> bool:
    entry = trees.lookup(objects, objects.tree_of(commit), path)
    return entry is not None and entry.is_folder


def start(objects: Objects, base: str, head: str, target: str) -> str | None:
    """Where the gate starts the head's diff, so that what it pulled in is not shown as its own."""
    if not (objects.has_commit(base) and objects.has_commit(head)):
        return None
    own = objects.since(base, head)
    return (base in own and start_of(objects, base, head, own, target)) or base


async def diff(git_dir: Path, old: str, new: str, stat: bool) -> AsyncGenerator[bytes, None]:
    """Nothing in the repository chooses how it is shown, and a diff that is not whole says so."""
    shape = ["--stat=110", "--summary"] if stat else ["--patch"]
    options = ["-c", "core.quotePath=false", "-c", "core.bigFileThreshold=32m", f"--attr-source={EMPTY_TREE}"]
    process = await asyncio.create_subprocess_exec(
        *command_line(git_dir, *options, "diff-tree", "-r", "--find-renames", *shape, old, new),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=environment() | _DIFF_MEMORY,
    )
    assert process.stdout
    left, whole = MAX_DIFF_BYTES, False
    try:
        while left > 0 and (block := await asyncio.wait_for(process.stdout.read(2**16), _SILENT_SECONDS)):
            left -= len(block)
            yield block
        whole = left > 0 and await process.wait() == 0
    except TimeoutError:
        pass
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()
    if not whole:
        yield b"\n[hedgerow: the diff is too large, and was cut off here]\n"


def on_target(objects: Objects, prefix: str, target: str) -> str:
    """The whole id of a commit that the target contains. Raises `ValueError`."""
    if re.fullmatch("[0-9a-f]{4,40}", prefix):
        with suppress(GitError):
            commit = git(objects.git_dir, "rev-parse", "--verify", f"{prefix}^{{commit}}").decode().strip()
            if objects.is_ancestor(commit, target):
                return commit
    raise ValueError(f"{printable(prefix):.80} is not the id of one commit on the target")


def subject(objects: Objects, commit: str) -> str:
    return objects.commit(commit).raw_message.strip()[:200].decode(errors="replace").partition("\n")[0]


def changed(objects: Objects, commit: str, limit: int | None = None) -> list[trees.Change]:
    """How a commit differs from its first parent."""
    parents = objects.commit(commit).parent_ids
    before = objects.tree_of(str(parents[0])) if parents else EMPTY_TREE
    return trees.diff(objects, before, objects.tree_of(commit), limit)


def footprint(objects: Objects, prefix: str, target: str, policy: Policy) -> dict[str, Any]:
    """What a task must claim to undo a commit. Raises `ValueError`."""
    commit, rules = on_target(objects, prefix, target), Scope(("**",), append_only=policy.append_only)
    try:
        paths = [change.path for change in changed(objects, commit, MAX_PATTERNS)]
    except trees.TooLarge as error:
        raise ValueError(f"{commit[:12]} is too large for one claim: {error}") from None
    logs = {path for path in paths if rules.access(path) is Access.APPEND_ONLY}
    owned = [path for path in paths if path not in logs]
    return {
        "commit": commit,
        "subject": subject(objects, commit),
        "paths": [literal(path) for path in owned],
        "resources": sorted({name for path in owned for name in resources_of(path, policy)}),
        "appendOnly": sorted(logs),
    }
