"""What one edit did to a file's top level. Statements that it left as they were are not parsed."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from hedgerow.gate.symbols.model import EVERYTHING, Definition, Outline
from hedgerow.gate.symbols.syntax import MAX_PARSED_BYTES, Language

# `g = f` or `g = a.f`, at the top level or in a group of Go's.
_SECOND_NAME = re.compile(
    rb"\n(?:export )?(?:const |let |var |\t)?([\w$]++) ++= (?:[\w$]++\.)*+([\w$]++);?(?=\n| +[#/])"
)


class Delta(NamedTuple):
    changed: frozenset[str] = frozenset()
    """The definitions that changed or went."""
    rebound: frozenset[str] = frozenset()
    """The imports and exports that did."""
    reshaped: frozenset[str] = frozenset()
    """Those of either kind that some use may no longer fit, and the file's other names for them."""
    members: frozenset[str] = frozenset()
    """The same for members of classes."""
    sweeping: bool = False
    """A use could break that mentions none of these."""
    doubt: str | None = None
    """Why the file's exports can no longer be read."""

    @property
    def harmless(self) -> bool:
        return not (self.reshaped or self.members or self.sweeping)


def delta_of(language: Language, old: bytes | None, new: bytes | None) -> Delta:
    """None is a file that does not exist, and an empty text one that is too large to read."""
    delta = _own_delta(language, old, new)
    if not new or not (delta.reshaped or delta.members):
        return delta
    reshaped = set(delta.reshaped)
    for second, first in _SECOND_NAME.findall(new):
        if (name := first.decode()) in reshaped or name in delta.members:
            reshaped.add(second.decode())
    return delta._replace(reshaped=frozenset(reshaped))


def _own_delta(language: Language, old: bytes | None, new: bytes | None) -> Delta:
    if old == b"" or new == b"":
        return _unread(old, new)
    before, after = old or b"", new or b""
    # A new file takes nothing away, so all that can be wrong with it is that it makes up its exports.
    if old is None and not any(word in after for word in language.dynamic_words):
        return Delta()
    if old and new and (pieces := _differing(language, old, new)):
        roots = [language.parse(piece) for piece in pieces]
        if roots[0] and roots[1] and not roots[0].has_error and not roots[1].has_error:
            outlines = language.outline(roots[0]), language.outline(roots[1])
            # Whether a dynamic statement is new, and its line, take the whole file to tell.
            if not outlines[1].dynamic and b"__all__" not in pieces[0] + pieces[1]:
                return _compare(language, *outlines)
    was, now = language.parse(before), language.parse(after)
    if not was or not now:
        return _unread(old, new)
    outlines = language.outline(was), language.outline(now)
    delta = _compare(language, *outlines)
    if (line := _fault(language, now, after)) and old is not None and not _fault(language, was, before):
        return delta._replace(doubt=f"it no longer parses, at line {line}")
    for statement, line in outlines[1].dynamic.items():
        if statement.split() not in [known.split() for known in outlines[0].dynamic]:
            return delta._replace(doubt=f"line {line} makes up its exports at run time")
    return delta._replace(sweeping=True) if new is None else delta


def _fault(language: Language, root: Node, source: bytes) -> int | None:
    return language.fault(root, source) if root.has_error else None


def _unread(old: bytes | None, new: bytes | None) -> Delta:
    if old is None:
        return Delta()
    outgrown = 0 < len(old) <= MAX_PARSED_BYTES and new is not None and not 0 < len(new) <= MAX_PARSED_BYTES
    doubt = f"it has grown past the {MAX_PARSED_BYTES // 2**20} MiB that are parsed" if outgrown else None
    return Delta(changed=frozenset({EVERYTHING}), sweeping=new is None, doubt=doubt)


def _differing(language: Language, old: bytes, new: bytes) -> tuple[bytes, bytes] | None:
    """The top-level statements that differ. None if one may really lie in a string or a comment."""
    chunks = language.chunk.findall(old), language.chunk.findall(new)
    counts = Counter(chunks[0]), Counter(chunks[1])
    differing = {chunk for chunk, _ in counts[0].items() ^ counts[1].items()}
    pieces = []
    for source, found in zip((old, new), chunks, strict=True):
        kept, start, checked = [], 0, 0
        for chunk in found:
            if chunk in differing:
                if any(source.count(quote, checked, start) % 2 for quote in language.long_quotes):
                    return None
                if source.rfind(b"\n/*", checked, start) > source.rfind(b"*/", checked, start):
                    return None
                kept.append(chunk)
                checked = start
            start += len(chunk)
        pieces.append(b"".join(kept))
    return pieces[0], pieces[1]


def _compare(language: Language, old: Outline, new: Outline) -> Delta:
    changed, reshaped, members = set[str](), set[str](), set[str]()
    sweeping = old.starred != new.starred and not (old.starred and new.starred and old.starred < new.starred)
    for name, before in old.definitions.items():
        after = new.definitions.get(name, [])
        name = name.removeprefix("=")
        if [item.text for item in before] != [item.text for item in after]:
            changed.add(name)
        if _still_fit(before, after):
            continue
        if len(before) == len(after) == 1 and before[0].members is not None and after[0].members is not None:
            members |= _members(before[0], after[0], language.constructor)
            sweeping |= before[0].bases != after[0].bases
        else:
            (members if "." in name else reshaped).add(name.rpartition(".")[2])
            # What it stands for now may have other members, in files that never name it.
            sweeping |= (
                bool(after)
                and any(item.members or item.value or item.returns for item in before)
                and (
                    [(item.members, item.value, item.returns) for item in before]
                    != [(item.members, item.value, item.returns) for item in after]
                )
            )
    rebound = set()
    kept = {item[:3] for item in new.imports}
    for item in old.imports:
        if item[:3] not in kept:
            sweeping |= item.name == EVERYTHING
            rebound.add(item.local.removeprefix("="))
    rebound |= {name for name, _ in (old.exports or {}).items() - (new.exports or {}).items()}
    rebound.discard("")
    sweeping |= language.constructor in members
    return Delta(
        frozenset(changed), frozenset(rebound), frozenset(reshaped | rebound), frozenset(members), sweeping
    )


def _still_fit(before: list[Definition], after: list[Definition]) -> bool:
    """Whether every use of the old definitions suits the new ones."""
    return len(before) == len(after) and all(
        old == new
        or (
            old.signature
            and new.signature
            and new.signature.extends(old.signature)
            and replace(new, signature=old.signature) == old
        )
        for old, new in zip(before, after, strict=True)
    )


def _members(old: Definition, new: Definition, constructor: str) -> set[str]:
    before, after = old.members or {}, new.members or {}
    # A new member matters only if it hides another.
    added = {name for name in after.keys() - before.keys() if new.bases or name == constructor}
    return added | {name for name in before if not _still_fit(before[name], after.get(name, []))}
