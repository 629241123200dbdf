"""What the index keeps of a file: what it takes from other modules, and under which name it passes that on.

A link's target is the stem of a module, followed by names that each end in a slash. A stem that starts
with a slash is a path in the repository; any other is looked up. Python's `a.b.f` is `a/b/f/`, which needs
no decision on where the module's name ends. Other languages mark that place: `./a`'s `f` is `/src/a//f/`.

Only the statements that import or export are read, and most of those recur from file to file.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from zlib import crc32

from hedgerow.gate.symbols.languages import GO, PYTHON, language_of
from hedgerow.gate.symbols.model import DEFAULT, EVERYTHING, Import
from hedgerow.gate.symbols.syntax import MAX_CHAIN, MAX_PARSED_BYTES, Header, Language

MAX_IMPORTS = 5000
WHOLE = "="
"""In place of a name: the module itself is passed on."""
OWN = "//"
"""The stem of the file itself, for a definition that it exports under another name."""

_ENDING = re.compile(r"(?:/index)?(?:\.d)?(?:\.[cm]?[jt]sx?)?$")
_ATTRIBUTES = re.compile(rb"(?:\.[\w$\x80-\xff]+){1,%d}" % MAX_CHAIN)
_WORD = frozenset(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$")
_CACHED_STATEMENT_BYTES = 400
_AFTER_DOT = re.compile(rb"\.([\w$]+)")
_FEW_NAMES = 16


def bare(module: str) -> str:
    """A script's path or specifier without the suffix and the `index` that an import may leave out."""
    name = module.rpartition("/")[2]
    return _ENDING.sub("", module, count=1) if "." in name or name == "index" else module


def stem_of(importer: str, module: str) -> str:
    language, folder = language_of(importer), importer.rpartition("/")[0]
    if language is PYTHON:
        name = module.lstrip(".")
        if name == module:
            return name.replace(".", "/") + "/"
        steps = "../" * (len(module) - len(name) - 1) + name.replace(".", "/")
        return posixpath.normpath(f"/{folder}/{steps}".replace("//", "/")).rstrip("/") + "/"
    if language is GO:
        return module + "//"
    module = module.partition("?")[0].rstrip("/")
    if module.startswith("."):
        module = posixpath.normpath(f"/{folder or '.'}/{module}")
    return (bare(module) or "/") + "//"


def links_of(path: str, source: bytes) -> str:
    """Targets and the names they are passed on under, in turn, each after a NUL."""
    language, source = language_of(path), source[:MAX_PARSED_BYTES]
    imports: dict[Import, None] = {}
    aliases: dict[str, list[str]] = {}
    for statement in language.headers(source):
        short = len(statement) < _CACHED_STATEMENT_BYTES
        found, exports = _cached_header(language, statement) if short else language.header(statement)
        for item in found[:MAX_IMPORTS]:
            imports[item] = None
        for name, local in exports:
            aliases.setdefault(local, []).append(name)
        if len(imports) > MAX_IMPORTS:
            break
    links = {
        (f"{OWN}{local}/", name)
        for local, names in aliases.items()
        for name in names
        if local[:1] != "=" and local != name
    }
    attributes = _attribute_finder(source, len(imports))
    for item in imports:
        passed = [item.local] if language is PYTHON else aliases.get(item.local, [])
        links.update(_links(path, source, item, passed, attributes))
    return "".join([f"\0{target}\0{name}" for target, name in sorted(links) if "\0" not in target + name])


def _links(
    path: str, source: bytes, item: Import, passed: list[str], find: Callable[[str], set[str]]
) -> Iterator[tuple[str, str]]:
    stem, python = stem_of(path, item.module), path.endswith((".py", ".pyi"))
    if item.name == EVERYTHING:
        yield f"{stem}{EVERYTHING}/", EVERYTHING if item.passed_on else ""
        return
    target = f"{stem}{item.name}/" if item.name else stem
    for name in (item.name and passed) or [""]:
        yield target, name
    if "__init__." in path if python else not item.name:
        yield from ((f"{target}{WHOLE}/", name) for name in passed if name)
    if not item.local or item.local[0] == "=" or not (python or item.name in (None, DEFAULT)):
        return
    for names in (attributes := find(item.local)):
        # A default import of a CommonJS module is the module.
        yield f"{target if python else stem}{names}/", ""
    if not python and not item.name:
        if script := not path.endswith(".go"):
            yield from ((f"{stem}{DEFAULT}/", name) for name in passed or [""])
        if not attributes or (script and _hides_attributes(source, item.local)):
            yield f"{stem}{EVERYTHING}/", ""


def _hides_attributes(source: bytes, local: str) -> bool:
    """Whether the name is destructured, or has its dot on the next line."""
    name = local.encode(errors="surrogateescape")
    wrapped = name + b"\n" in source and re.search(re.escape(name) + rb"\n[ \t]*+\.\w", source)
    return bool(wrapped) or b"} = " + name in source


def _attribute_finder(source: bytes, names: int) -> Callable[[str], set[str]]:
    """Each search reads the whole file. With many names, one pass first tells which come before a dot."""
    if names <= _FEW_NAMES:
        return partial(_attributes, source)
    backwards = set(_AFTER_DOT.findall(source[::-1]))

    def find(name: str) -> set[str]:
        absent = name.isascii() and name.isidentifier() and name[::-1].encode() not in backwards
        return set() if absent else _attributes(source, name)

    return find


def _attributes(source: bytes, name: str) -> set[str]:
    found = set()
    needle = name.encode(errors="surrogateescape") + b"."
    at = source.find(needle)
    while at >= 0:
        if (not at or source[at - 1] not in _WORD) and (
            names := _ATTRIBUTES.match(source, at + len(needle) - 1)
        ):
            found.add(names[0][1:].decode(errors="surrogateescape").replace(".", "/"))
        at = source.find(needle, at + len(needle))
    return found


@lru_cache(4096)
def _cached_header(language: Language, statement: bytes) -> Header:
    return language.header(statement)


def pairs(links: str) -> Iterator[tuple[str, str]]:
    fields = links.split("\0")
    return zip(fields[1::2], fields[2::2], strict=True)


def key(prefix: str) -> int:
    return crc32(prefix.encode("utf-8", "surrogateescape"))


def keys(path: str, links: str) -> set[int]:
    """The index finds a file by each stem that it links to, alone and with the name that follows."""
    prefixes = set()
    python = path.endswith((".py", ".pyi"))
    for target in links.split("\0")[1::2]:
        if python:
            while target and target not in prefixes:
                prefixes.add(target)
                target = target[: target.rfind("/", 0, -1) + 1]
        elif (end := target.rfind("//") + 2) > 2:
            prefixes.add(target[:end])
            prefixes.add(target[: target.find("/", end) + 1])
    return {key(prefix) for prefix in prefixes if prefix}
