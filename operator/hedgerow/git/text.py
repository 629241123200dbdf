"""Files as lines. Content alone says what is text; attributes have no say."""

import pygit2

from hedgerow.git.objects import Objects
from hedgerow.git.trees import Entry

MAX_TEXT_BYTES = 16 * 2**20
_SNIFFED_BYTES = 8000  # As in git.


def read(objects: Objects, entry: Entry | None) -> bytes | None:
    """A file's text, which is empty if there is no file. None if it is binary or too large to compare."""
    if entry is None:
        return b""
    if objects.size(entry.id) > MAX_TEXT_BYTES:
        return None
    data = objects.read(entry.id)
    return None if b"\0" in data[:_SNIFFED_BYTES] else data


def terminated(data: bytes) -> bytes:
    if not data or data.endswith(b"\n"):
        return data
    return data + (b"\r\n" if b"\r\n" in data else b"\n")


def only_adds(old: bytes, new: bytes) -> bool:
    """Whether every old line is still there, in order."""
    old, new = terminated(old), terminated(new)
    remaining = iter(new.split(b"\n"))
    return all(line in remaining for line in old.split(b"\n"))


def changed_bytes(old: bytes, new: bytes) -> int:
    """The size of the lines that a diff removes and adds."""
    if not old or not new:
        return len(old) + len(new)
    flag = pygit2.enums.DiffOption.FORCE_TEXT
    patch = pygit2.Patch.create_from(old, new, flag=flag, context_lines=0)
    return sum(len(line.raw_content) for hunk in patch.hunks for line in hunk.lines if line.origin in "+-")
