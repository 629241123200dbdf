"""What is read from the text of TypeScript and JavaScript, before the grammar or around its gaps."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from hedgerow.gate.symbols import syntax

_MODULE = rb"""\s*+['"][^'"\n]{1,300}+['"]"""
_STATEMENT = re.compile(
    rb"(?:im|ex)port\b(?:[\w$ \t,*]{0,200}+(?:\{[^{}]*+\}\s*+from|\s*+from|(?<=from )|(?<=from))" + _MODULE
    + rb"|" + _MODULE
    + rb"| [\w$ ]{1,200}+= ?require\(" + _MODULE + rb"\)"
    + rb"|(?<=export)(?: type)?\s*+\{[^{}]*+\})"
)  # fmt: skip
_DEFAULT = re.compile(
    rb"export (?:default|=) (?:async |abstract )?(?:function\b[ *]*|class |interface )?(?!extends\b)([\w$]+)"
)
_LOAD = re.compile(
    rb"(?:require|import|mock|requireActual)\((?:\s*+/\*[^*]*+\*/)?(" + _MODULE + rb")(?:\s*\)(\.[\w$]+)?)?"
)
_LOADED_INTO = re.compile(
    rb"(?:(?:const|let|var|,)\s+([\w$]+|\{[^{}]*+\})|((?:module\.)?exports(?:\.[\w$]+)?)|\.\.\.|([\w$]+):)"
    rb"\s*+=?\s*+(?:await )?\Z"
)
_ASSIGNED = re.compile(
    rb"exports(?:(\.[\w$]+)? = (?:exports = )?(?!function\b|class\b|async\b|require\b)([\w$]+)"
    rb"| = (\{[^{}]*+\}))"
)

# Valid code that the grammar refuses, and a spelling of it with the same lines that it takes.
_GAPS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (rb"\bexport type \*", rb"export *"),
        (rb"\bimport (?:type|defer|source) (?=\*|\w+ =)", rb"import "),
        (rb"""(['"]) (?:with|assert) \{[^{}\n]*\}""", rb"\1"),
        (rb"([<,]\s*)(?:in out|in|out) (?=[A-Z])", rb"\1"),
        (rb"""(?:typeof )?import\(['"][^'"\n]*['"]\)(?=[.>\[])""", rb"imported"),
        (rb"\b(?:accessor|override) (?=[\w#])", rb""),
        (rb"^([ \t]*)<(?=(?:const )?[A-Z]\w*(?: extends |,|>\(| =)|$)", rb"\1;<"),
        (rb"\0", rb" "),
    ]
]
_TYPES = frozenset(
    {
        "type_alias_declaration",
        "interface_declaration",
        "type_annotation",
        "type_arguments",
        "type_parameters",
    }
    | {"ambient_declaration"}
)


def headers(source: bytes) -> Iterator[bytes]:
    for found in re.finditer(rb"port\b", source):
        start = found.start() - 2
        if source[max(start - 80, 0) : start].rstrip(b" \t")[-1:] not in b"\n;}":
            continue
        if statement := _STATEMENT.match(source, start):
            yield statement[0]
        elif default := _DEFAULT.match(source, start):
            yield b"export default " + default[1]
    for found in re.finditer(rb"""\((?=\s*+['"/])""", source):
        name = re.search(
            rb"\b(?:require|import|mock|requireActual)\Z", source[max(found.start() - 14, 0) : found.start()]
        )
        if name and (load := _LOAD.match(source, found.start() - len(name[0]))):
            yield _load(source[max(load.start() - 2000, 0) : load.start()], load)
    for found in _ASSIGNED.finditer(source):
        yield b"module.exports%s = %s" % (found[1] or b"", found[2] or found[3])


def _load(before: bytes, load: re.Match[bytes]) -> bytes:
    """A statement of its own that binds what this `require` or `import()` does."""
    value = b"require(%s)%s" % (load[1].strip(), load[2] or b"")
    start = max(before.rfind(b"{"), 0) if before.rstrip(b"=await \n").endswith(b"}") else len(before)
    into = _LOADED_INTO.search(before, max(start - 80, 0))
    if into and into[1]:
        return b"const %s = %s" % (into[1], value)
    if into:
        return b"%s = %s" % (into[2] or (b"exports." + into[3] if into[3] else b"module.exports"), value)
    # Nothing tells what it goes on to use.
    return b"const {} = 0, $ = " + value


def without_gaps(source: bytes) -> bytes:
    for pattern, replacement in _GAPS:
        source = pattern.sub(replacement, source)
    return source


def fault(root: Node, source: bytes, typed: bool) -> int | None:
    """The grammar's remaining gaps are in types and in the text of JSX, and leave the brackets paired."""
    if not typed and b"@flow" in source[:2000]:
        return None
    for node in syntax.faults(root):
        outer: Node | None = node
        for _ in range(syntax.MAX_NESTING):
            if outer is None or outer.type in _TYPES or outer.type == "jsx_element":
                break
            outer = outer.parent
        written = syntax.raw(outer)
        if not outer or node.type in (")", "}", "]") or written.count(b"{") != written.count(b"}"):
            return syntax.line(node)
    return None
