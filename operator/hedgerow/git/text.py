"""Files as lines. Content alone says what is text; attributes have no say."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pygit2

from hedgerow.git.command import GitError, git
from hedgerow.git.objects import Objects
from hedgerow.git.trees import Entry

MAX_TEXT_BYTES = 16 * 2**20
MAX_LINES = 500_000  # Comparing takes more than linear time.
_SNIFFED_BYTES = 8000  # As in git.
_LINES_IN_PROCESS = 20_000  # libgit2 holds the GIL while it compares.
_MOST_CONFLICTS = 127  # `git merge-file` exits with their number, up to this.


def read(objects: Objects, entry: Entry | None) -> bytes | None:
    """A file's text, which is empty if there is no file. None if it is binary or too large to compare."""
    if entry is None:
        return b""
    if objects.size(entry.id) > MAX_TEXT_BYTES:
        return None
    data = objects.read(entry.id)
    return None if b"\0" in data[:_SNIFFED_BYTES] or data.count(b"\n") > MAX_LINES else data


def terminated(data: bytes) -> bytes:
    if not data or data.endswith(b"\n"):
        return data
    return data + (b"\r\n" if b"\r\n" in data else b"\n")


def ended_alike(base: bytes, theirs: bytes, ours: bytes) -> tuple[bytes, bytes, bytes]:
    """All three terminated, with the unfinished last line of `base` ended as `theirs` ends it."""
    theirs, ours = terminated(theirs), terminated(ours)
    if last := base.rpartition(b"\n")[2]:
        spellings = (last, last + b"\r")
        ended = next((line for line in reversed(theirs.split(b"\n")) if line in spellings), last)
        lines = ours.split(b"\n")
        if places := [place for place, line in enumerate(lines) if line in spellings]:
            lines[places[-1]] = ended
        base, ours = base.removesuffix(last) + ended + b"\n", b"\n".join(lines)
    return base, theirs, ours


def only_adds(old: bytes, new: bytes) -> bool:
    """Whether every old line is still there, in order."""
    *lines, unfinished = old.split(b"\n")
    remaining = iter(terminated(new).split(b"\n")[:-1])
    # An unfinished last line may be given either ending.
    return all(line in remaining for line in lines) and (
        not unfinished or any(line in (unfinished, unfinished + b"\r") for line in remaining)
    )


def adds_more(old: bytes, new: bytes, *, than: tuple[bytes, bytes]) -> bool:
    """Whether `new` gains a line over `old` that the other pair does not gain."""
    before, after, other_before, other_after = (Counter(data.splitlines()) for data in (old, new, *than))
    return bool((after - before) - (other_after - other_before))


def changed_bytes(old: bytes, new: bytes) -> int:
    """The size of the lines that a diff removes and adds."""
    if not old or not new:
        return len(old) + len(new)
    if old.count(b"\n") + new.count(b"\n") > _LINES_IN_PROCESS:
        lines = _run(["diff", "--no-index", "--text", "--unified=0"], {"old": old, "new": new})[1].split(
            b"\n"
        )
        headers = len(b"--- a/old+++ b/new") if old != new else 0
        return sum(len(line) for line in lines if line.startswith((b"+", b"-"))) - headers
    flag = pygit2.enums.DiffOption.FORCE_TEXT
    patch = pygit2.Patch.create_from(old, new, flag=flag, context_lines=0)
    return sum(len(line.raw_content) for hunk in patch.hunks for line in hunk.lines if line.origin in "+-")


def merge(base: bytes, theirs: bytes, ours: bytes, union: bool) -> bytes | None:
    """None if they conflict."""
    # Without --diff3, a union keeps only one copy of the lines that the two additions have in common.
    options = ["--union", "--diff3"] if union else []
    conflicts, merged = _run(
        ["merge-file", "--stdout", *options], {"theirs": theirs, "base": base, "ours": ours}
    )
    return None if conflicts else merged


def _run(command: list[str], files: Mapping[str, bytes]) -> tuple[int, bytes]:
    """The status and output of a git command on files that belong to no repository."""
    with tempfile.TemporaryDirectory(prefix="hedgerow-") as scratch:
        for name, data in files.items():
            Path(scratch, name).write_bytes(data)
        try:
            # Or git would look for a repository above the folder, and read its settings.
            return 0, git(Path(scratch), *command, *files, env={"GIT_DIR": scratch})
        except GitError as error:
            if error.status and 0 < error.status <= _MOST_CONFLICTS:
                return error.status, error.stdout
            raise
