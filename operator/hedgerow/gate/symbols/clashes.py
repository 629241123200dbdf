"""A clash is a use that one side added, which works on that side and fails once both are merged."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hedgerow.gate.symbols.index import Edit
from hedgerow.gate.symbols.meaning import Defined, Meaning, Meanings, Missing, Module
from hedgerow.gate.symbols.model import EVERYTHING, Call, Signature, Use


class Clash(NamedTuple):
    name: str
    path: str
    """The file with the use."""
    message: str


def clashes_in(edit: Edit, own: Meanings, merged: Meanings, *, by_candidate: bool) -> Iterator[Clash]:
    """`edit` is what one side did to a file, and `own` is that side's tree."""
    blobs, path = merged.view.blobs, edit.path
    result = merged.view.blob(path)
    if not edit.new or not result:
        return
    added = Counter(use[:3] for use in blobs.uses(path, edit.new))
    added -= Counter(use[:3] for use in blobs.uses(path, edit.old)) if edit.old else Counter()
    old_lines = set(blobs.source(edit.old).split(b"\n")) if edit.old else set()
    lines = blobs.source(result).split(b"\n")
    uses = [use for use in blobs.uses(path, result) if use[:3] in added]
    # Of several equal uses, point at one on a new line.
    uses.sort(key=lambda use: lines[use.line - 1] in old_lines)
    user, changer = ("this change", "the target") if by_candidate else ("the target", "this change")
    reported = set()
    for use in uses:
        if added.pop(use[:3], None) and (broken := _broken(path, use, own, merged)):
            file, line, name, how = broken
            if (
                resource := f"symbol:{file}#{name if file.endswith('.go') else name.partition('.')[0]}"
            ) not in reported:
                reported.add(resource)
                what = "the module" if name == EVERYTHING else f"`{name}`"
                yield Clash(
                    resource,
                    path,
                    f"{user} adds a use at {path}:{use.line} of {what} ({file}:{line}), "
                    f"which {changer} {how}",
                )


def _broken(path: str, use: Use, own: Meanings, merged: Meanings) -> tuple[str, int, str, str] | None:
    """The file, line and name of what the use needs, and what became of it."""
    before, after = own.of(path, use), merged.of(path, use)
    if isinstance(after[-1], Missing):
        was = before[len(after) - 1] if len(before) >= len(after) else None
        if len(after) == 1 and not use.origin and (lost := _lost_import(path, use.chain[0], own, merged)):
            return path, lost, use.chain[0], "no longer imports"
        return _removed(was)
    if use.call is None or len(before) != len(after):
        return None
    old, new = own.callee(before[-1]), merged.callee(after[-1])
    if not old or not new or {item.wrappers for item in old[1]} != {item.wrappers for item in new[1]}:
        return None
    fitted = [signature for signature in old[1] if not signature.refusal(use.call)]
    call = use.call
    reasons = [
        signature.refusal(call) or _shifted(call, fitted, signature) or _awaiting(call, fitted, signature)
        for signature in new[1]
    ]
    if not fitted or not all(reasons):
        return None
    return new[0].path, new[0].definitions[0].line, new[0].name, f"changed: {reasons[0]}"


def _lost_import(path: str, name: str, own: Meanings, merged: Meanings) -> int | None:
    """The line of the import that bound the name, if nothing does any more."""
    lines = []
    for view in (own.view, merged.view):
        imports = view.blobs.outline(path, view.blob(path) or "").imports
        lines.append(next((item.line for item in imports if item.local == name), None))
    return None if lines[1] else lines[0]


def _removed(was: Meaning) -> tuple[str, int, str, str] | None:
    if isinstance(was, Defined):
        return was.path, was.definitions[0].line, was.name, "removed, moved or stopped exporting"
    if isinstance(was, Module) and was.files:
        return was.files[0], 1, EVERYTHING, "removed, moved or stopped exporting"
    return None


def _awaiting(call: Call, fitted: list[Signature], new: Signature) -> str | None:
    """A decorator can hide the difference, so only a function without one is judged."""
    if new.wrappers or call.awaited == new.is_async or any(old.is_async == new.is_async for old in fitted):
        return None
    return "it is now async, and must be awaited" if new.is_async else "it is no longer async"


def _shifted(call: Call, fitted: list[Signature], new: Signature) -> str | None:
    """Arguments that still fit by number can arrive at the wrong parameter."""
    if len(fitted) == 1:
        old = fitted[0].positional
        for place, name in enumerate(old[: call.positional]):
            if name[0] not in "#_" and name in new.positional and new.positional.index(name) != place:
                return f"its parameter `{name}` is no longer number {place + 1}"
    return None
