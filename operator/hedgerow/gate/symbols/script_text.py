"""What is read from the text of TypeScript and JavaScript, before the grammar or around its gaps."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from hedgerow.gate.symbols import syntax
from hedgerow.gate.symbols.model import DEFAULT, Import

_MODULE = rb"""\s*+['"][^'"\n]{1,300}+['"]"""
# The inner pairs are in comments, such as `{@link a}`.
_NAMES = rb"\{[^{}]*+(?:\{[^{}]*+\}[^{}]*+)*+\}"
# The end of `import` or `export`, as one text is quick to find. An export of these kinds passes nothing on.
_KEYWORD = re.compile(rb"port\b(?<!export(?= (?:function|class|interface) ))")
_STATEMENT = re.compile(
    rb"(?:im|ex)port\b(?:[\w$ \t,*]{0,200}+(?:" + _NAMES + rb"\s*+from|\s*+from|(?<=from )|(?<=from))"
    + _MODULE
    + rb"|" + _MODULE
    + rb"| [\w$ ]{1,200}+= ?require\(" + _MODULE + rb"\)"
    + rb"|(?<=export)(?: type)?\s*+" + _NAMES + rb")"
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

_COMMENT = re.compile(r"""("[^"\n]*+"|'[^'\n]*+')|//.*+|/\*(?s:.*?)(?:\*/|\Z)""")
_IMPORT = re.compile(
    r"""import\s*+ (?: (?:typeof|type|defer|source) (?=[\s{*]) \s*+ (?![,=]|from\s*+['"]) )?+
    (?: (?P<first>[^\s,={*'"]++) \s*+,?\s*+ )??
    (?: \*\s*+as\s++(?P<whole>\S++) | \{(?P<names>[^{}]*+)\} )?
    \s*+ (?: from | (?P<required>=)\s*+require\s*+\( )? \s*+ ['"](?P<module>[^'"\n]*+)['"]""",
    re.VERBOSE,
)
_SPECIFIER = re.compile(
    r"""(?<![^\s,{]) (?:(?:typeof|type)\s++)?? ("[^"]*+"|'[^']*+'|[^\s,]++)
    (?:\s*+as\s++([^\s,]++))? \s*+(?:,|\Z)""",
    re.VERBOSE,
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
        (rb"(?<!=)>`", rb">(...[])`"),  # Type arguments of a tagged template.
        (rb"\((?:await )?using (?=\w+ of )", rb"(const "),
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
    for found in _KEYWORD.finditer(source):
        start = found.start() - 2
        before = source[max(start - 80, 0) : start].rstrip(b" \t")
        if before and not before.endswith((b"\n", b";", b"}", b"*/")):
            continue
        if statement := _STATEMENT.match(source, start):
            yield statement[0]
        elif default := _DEFAULT.match(source, start):
            yield b"export default " + default[1]
    loads = b"require" in source or b"import(" in source or b"mock(" in source
    for found in re.finditer(rb"""\((?=\s*+['"/])""", source) if loads else ():
        name = re.search(
            rb"\b(?:require|import|mock|requireActual)\Z", source[max(found.start() - 14, 0) : found.start()]
        )
        if name and (load := _LOAD.match(source, found.start() - len(name[0]))):
            yield _load(source[max(load.start() - 2000, 0) : load.start()], load)
    for found in _ASSIGNED.finditer(source):
        yield b"module.exports%s = %s" % (found[1] or b"", found[2] or found[3])


def imports(statement: str, at: int) -> list[Import]:
    """What an `import` statement on a line binds. This is several times quicker than a parse."""
    if "//" in statement or "/*" in statement:
        statement = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), statement)
    if not (parts := _IMPORT.match(statement)):
        return []
    first, whole, names, required, module = parts.groups()
    found = [Import(module, None if required else DEFAULT, first, at)] if first else []
    if whole:
        found.append(Import(module, None, whole, at))
    read = 0
    for item in _SPECIFIER.finditer(statement, *parts.span("names")) if names else ():
        at, read = at + statement.count("\n", read, item.start()), item.start()
        name = item[1].strip("'\"")
        found.append(Import(module, name, item[2] or name, at))
    return found or [Import(module, None, "", at)]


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
            if outer.type == "jsx_attribute" and outer.children[-1].type == "string":
                break
            outer = outer.parent
        written = syntax.raw(outer)
        if not outer or node.type in (")", "}", "]") or written.count(b"{") != written.count(b"}"):
            return syntax.line(node)
    return None
