"""Rules on what a change puts at its paths: modes, append-only files and size."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hedgerow.gate import names
from hedgerow.gate.verdict import Rule, Violation
from hedgerow.git import text
from hedgerow.git.objects import Objects
from hedgerow.git.pointers import is_pointer
from hedgerow.git.trees import EXECUTABLE, FILE, SUBMODULE, SYMLINK, Change, Entry, TooLarge

# Of both versions of all changed text files. It bounds the time that measuring a patch takes.
MAX_COMPARED_BYTES = 256 * 2**20


def blob(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.mode != SUBMODULE else None


def bad_mode(change: Change) -> Violation | None:
    path, old, new = change
    if new is None:
        return None
    if new.mode not in (FILE, EXECUTABLE, SYMLINK, SUBMODULE) and not (old and old.mode == new.mode):
        return Violation(Rule.MODE, path, f"{path} has the mode {new.mode:o}. Add it again with `git add`.")
    if new.mode == SUBMODULE and not new.id.strip("0"):
        return Violation(Rule.MODE, path, f"{path} is a submodule at no commit. Point it at one.")
    if new.mode == SYMLINK and names.read_by_git(path):
        return Violation(
            Rule.SYMLINK, path, f"{path} is read by git and may not be a symlink. Make it a file."
        )
    return None


def not_appended(objects: Objects, change: Change) -> Violation | None:
    path, old, new = change
    if new is None:
        fault = "it is deleted"
    elif not new.is_file or new.mode != (old.mode if old else FILE):
        fault = "its mode changes"
    elif (before := text.read(objects, old)) is None or (after := text.read(objects, new)) is None:
        fault = "it is binary, or too large to compare"
    elif not text.only_adds(before, after):
        fault = "a line is changed or removed"
    else:
        return None
    return Violation(
        Rule.APPEND_ONLY,
        path,
        f"{path} takes added lines only, but {fault}. Restore it, then add your lines.",
    )


def lfs_changes(objects: Objects, changes: Sequence[Change]) -> Iterator[Violation]:
    """Nothing carries an LFS object upstream, so a pointer may only move or go."""
    known = {old.id for _, old, _ in changes if old}
    for path, old, new in changes:
        if new and new.id not in known and (is_pointer(objects, new) or is_pointer(objects, old)):
            yield Violation(
                Rule.LFS,
                path,
                f"{path} is stored in Git LFS, and Hedgerow cannot upload its content. "
                "Leave it as it was, and ask a person to push it.",
            )


def oversize(objects: Objects, changes: Sequence[Change], limit: int) -> Violation | None:
    """A patch's size is that of the lines it adds and removes, and of each binary file that it writes."""
    edits = _without_moves(changes)
    sizes = {entry.id: objects.size(entry.id) for edit in edits for entry in edit[1:] if entry}

    def whole(edit: Change) -> int:
        return sum(sizes[entry.id] for entry in edit[1:] if entry)

    # Start from the most that it could be, and read files only until it is known to fit, or not to.
    at_most, at_least, compared = sum(map(whole, edits)), 0, 0
    largest = (0, "")
    for edit in sorted(edits, key=whole, reverse=True):
        if at_most <= limit:
            return None
        old, new = (sizes[entry.id] if entry else 0 for entry in edit[1:])
        if edit.old is None or new - old > limit or max(old, new) > text.MAX_TEXT_BYTES:
            size = new
        elif (compared := compared + old + new) > MAX_COMPARED_BYTES:
            raise TooLarge(f"the changed files hold more than {MAX_COMPARED_BYTES} bytes")
        else:
            before, after = text.read(objects, edit.old), text.read(objects, edit.new)
            size = new if before is None or after is None else text.changed_bytes(before, after)
        at_most, at_least = at_most - old - new + size, at_least + size
        largest = max(largest, (size, edit.path))
        if at_least > limit:
            return Violation(
                Rule.SIZE,
                largest[1],
                f"The patch is larger than its limit of {limit} bytes; {largest[1]} accounts for "
                f"{largest[0]}. Split the change, or have maxPatchBytes raised.",
            )
    return None


def _without_moves(changes: Sequence[Change]) -> list[Change]:
    """The changes to content. A file that only moves, or only changes its mode, has none."""
    blobs = [Change(path, blob(old), blob(new)) for path, old, new in changes]
    removed = Counter(old.id for _, old, new in blobs if old and not new)
    added = Counter(new.id for _, old, new in blobs if new and not old)
    moved = {(oid, end): count for oid, count in (removed & added).items() for end in (True, False)}
    edits = []
    for change in blobs:
        _, old, new = change
        if old and new:
            if old.id != new.id:
                edits.append(change)
        elif entry := old or new:
            end = (entry.id, old is None)
            if moved.get(end):
                moved[end] -= 1
            else:
                edits.append(change)
    return edits
