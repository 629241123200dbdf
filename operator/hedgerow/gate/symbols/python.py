"""Reads Python."""

import ast
import re
from collections.abc import Iterable, Iterator

import tree_sitter_python
from tree_sitter import Node

from hedgerow.gate.symbols import syntax
from hedgerow.gate.symbols.model import EVERYTHING, Call, Chain, Definition, Import, Outline, Signature
from hedgerow.gate.symbols.syntax import Binding, Language, below, called, first, line, part, parts, raw, text
from hedgerow.git.trees import decode

_NOISE = re.compile(
    rb'''"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?|"(?:[^"\\\n]++|\\.)*+"?|#[^\n]*+|'''
    rb"""'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?|'(?:[^'\\\n]++|\\.)*+'?""",
    re.DOTALL,
)
_IMPORT = re.compile(
    rb"[\n;:][ \t]*+(?:lazy )?+((?:from\b(?:[\w. \t\x80-\xff]|\\\n){1,300}?\b)?"
    rb"import\b(?:[\s\\]*+\([^()]*+\)|(?:\\\n|[^\n;])++))"
)
_LAZY = re.compile(rb"\blazy (?=import |from )")
# Newer than both parsers: defaults of type parameters, and `**` in a comprehension.
_GAPS = re.compile(
    rb"(?m)^([ \t]*(?:class|def|async def|type) \w+)\[(?:.*?|\n(?:.*+\n){1,50}?[ \t]*+)\](?=[(:]| =)"
    rb"|(\{)\*\*(?=[\w.]++\s++for )"
)
_LAYOUT = re.compile(r"#.*|\\")
_HEAD = re.compile(r"(?:from\b([^(),]*?)\b)?(?:(?<=^from\.)|(?<!\w\.))import\b")
_IMPORTED = re.compile(r"([^\s,()*]++)(?:\s++as\s++([^\s,()]++))?")
_NAMED_IMPORT = re.compile(rb"""import_module\(\s*["'](\w[\w.]*)["']\s*\)""")
_DYNAMIC = re.compile(
    rb"(?:globals|vars|locals)\(\)(?:\[.{1,200}\]\s*=(?!=)|\.update\(|\.setdefault\()|exec\(|"
    rb"setattr\(\s*sys\.modules\[__name__\]|sys\.modules\[__name__\]\s*=(?!=)"
)
_OPEN = re.compile(rb"globals\(\)|sys\.modules\[__name__\]")
_ATTRIBUTE = re.compile(rb"self\.(\w+)\s*+[:=,]")
_HARMLESS = re.compile(
    r"@(?:\w+\.)*(?:staticmethod|classmethod|abstractmethod|overload|override|final|cache|lru_cache|"
    r"(?:async)?contextmanager)\b"
)
_PROPERTY = re.compile(r"property|\.(?:setter|getter|deleter)")
_COMPOUND = frozenset(
    {"block", "if_statement", "elif_clause", "else_clause", "try_statement", "except_clause"}
    | {"finally_clause", "with_statement", "for_statement", "while_statement", "ERROR"}
)
_EMPTY_BASES = frozenset({"object", "ABC", "Generic", "Protocol"})
_ENUMS = frozenset({"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"})
_TARGETS = frozenset({"assignment", "augmented_assignment", "for_statement", "for_in_clause"})


class Python(Language):
    family = "python"
    constructor = "__init__"
    chunk = re.compile(
        rb"(?:@.*+\n(?:(?:[^A-Za-z_@\n].*+)?\n)*+)*+.*+\n(?:(?:(?:[^A-Za-z_@\n]|(?:else|elif|except|finally)\b).*+)?\n)*+"
    )
    long_quotes = (b'"""', b"'''")
    dynamic_words = (b"globals()", b"vars()", b"locals()", b"exec(", b"[__name__]", b"__getattr__")
    names = frozenset({"identifier"})
    accesses = {"attribute": ("object", "attribute")}  # noqa: RUF012
    calls = {"call": "function"}  # noqa: RUF012
    transparent = frozenset({"parenthesized_expression", "type", "await"})
    scopes = frozenset(
        {"function_definition", "lambda", "list_comprehension", "set_comprehension"}
        | {"dictionary_comprehension", "generator_expression"}
    )
    labels = dict.fromkeys(("keyword_argument", "function_definition", "class_definition"), "name") | {
        "assignment": "left"
    }

    def parse(self, source: bytes) -> Node | None:
        root = syntax.parse(tree_sitter_python.language, source)
        if root and root.has_error and (eager := _LAZY.sub(b"", source)) != source:
            return syntax.parse(tree_sitter_python.language, eager)
        return root

    def fault(self, root: Node, source: bytes) -> int | None:
        """Either parser may lag behind the language, so both must refuse."""
        try:
            ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            again = self.parse(
                _GAPS.sub(lambda gap: (gap[1] or gap[2]) + b"\\\n" * gap[0].count(b"\n"), source)
            )
            return line(next(syntax.faults(again))) if again and again.has_error else None
        return None

    def headers(self, source: bytes) -> Iterable[bytes]:
        last = source.rfind(b"import")
        if last < 0:
            return []
        end = source.find(b")", last)
        end = source.find(b"\n\n", max(end, last))
        code = _NOISE.sub(b"", b"\n" + (source[:end] if end > 0 else source))
        return [*_IMPORT.findall(code), *(b"import " + name for name in _NAMED_IMPORT.findall(source))]

    def imports(self, node: Node) -> list[Import]:
        if node.type not in ("import_statement", "import_from_statement"):
            return []
        return _imports(text(node), line(node))

    def header(self, statement: bytes) -> syntax.Header:
        return _imports(decode(statement), 1), ()

    def outline(self, root: Node) -> Outline:
        outline = Outline(incomplete=root.has_error or bool(_OPEN.search(raw(root))))
        for node in _statements(root):
            outline.imports += self.imports(node)
            for name, definition in self._definitions(node, nested=False):
                outline.define(name, definition)
            if node.type == "expression_statement" and _DYNAMIC.match(raw(node)):
                outline.dynamic[raw(node.parent if node.parent != root else node)] = line(node)
        for hook in outline.definitions.get("__getattr__", ()):
            outline.incomplete = True
            # One that picks from names or from a table leaves them in plain sight.
            if not re.search(rb"==|!=| in |\bmatch |\.get\(|\w\[\w+\]", hook.text):
                outline.dynamic[hook.text] = hook.line
        listed = outline.definitions.get("__all__", ())
        if (
            len(listed) == 1
            and raw(root).count(b"__all__") == 1
            and not re.search(rb"[+*]| for ", listed[0].text)
        ):
            outline.starred = frozenset(map(bytes.decode, re.findall(rb"""["'](\w+)["']""", listed[0].text)))
        outline.incomplete |= bool(outline.dynamic)
        return outline

    def _definitions(self, node: Node, nested: bool) -> Iterator[tuple[str, Definition]]:
        inner = part(node, "definition") or node
        kind = inner.type
        if kind in ("function_definition", "class_definition"):
            decorators = [text(item) for item in parts(node)[:-1]] if inner is not node else []
            definition = Definition(line(inner), raw(node))
            if kind == "class_definition":
                if not nested:
                    self._fill_class(definition, inner, decorators)
            elif not any(map(_PROPERTY.search, decorators)):
                wrappers = "".join(item for item in decorators if not _HARMLESS.match(item))
                signature = _signature(part(inner, "parameters"))._replace(
                    wrappers=wrappers, is_async=inner.children[0].type == "async"
                )
                definition.signature = signature.bound() if "@classmethod" in decorators else signature
                definition.takes_instance = nested and not {"@staticmethod", "@classmethod"} & {*decorators}
                definition.returns = None if wrappers else self._instance(part(inner, "return_type"))
            yield text(part(inner, "name")), definition
        elif kind == "type_alias_statement":
            yield text(part(node, "left")).partition("[")[0], Definition(line(node), raw(node))
        elif kind == "expression_statement":
            assignment = first(node)
            while assignment and assignment.type == "assignment":
                left, assignment = part(assignment, "left"), part(assignment, "right")
                value = self.chain(assignment) if left and left.type == "identifier" and not nested else None
                function = assignment and assignment.type == "lambda" and not nested
                parameters = _signature(part(assignment, "parameters")) if function else None
                for name in _targets(left):
                    yield name, Definition(line(node), raw(node), parameters, value=value)

    def _fill_class(self, definition: Definition, node: Node, decorators: list[str]) -> None:
        members: dict[str, list[Definition]] = {}
        body = list(_statements(part(node, "body")))
        for statement in body:
            for name, member in self._definitions(statement, nested=True):
                members.setdefault(name, []).append(member)
        for attribute in _ATTRIBUTE.findall(definition.text):
            members.setdefault(attribute.decode(), [Definition(definition.line)])
        bases = self._bases(node)
        kinds = [base[-1] if base else "" for base in bases]
        if _ENUMS.intersection(kinds) and _ENUMS.issuperset(set(kinds) - {"str", "int"}):
            # An enumeration's members are all in its body.
            bases = []
            members["__init__"] = [Definition(definition.line)]
        generated = [item for item in decorators if "dataclass" in item]
        if "__init__" not in members:
            if kinds in (["NamedTuple"], ["BaseModel"]) or (generated and not bases):
                signature = _fields(
                    body, model=kinds == ["BaseModel"], named="kw_only=True" in "".join(generated)
                )
                members["__init__"] = [Definition(definition.line, signature=signature)]
            elif decorators or "__new__" in members:
                members["__init__"] = [Definition(definition.line)]
        definition.members = members
        definition.bases = (*bases, None) if "__getattr__" in members else tuple(bases)

    def _bases(self, node: Node | None) -> list[Chain | None]:
        written = [
            part(base, "value") if base.type == "subscript" else base
            for base in parts(part(node, "superclasses"))
        ]
        return [self.chain(base) for base in written if text(base).rpartition(".")[2] not in _EMPTY_BASES]

    def _instance(self, annotation: Node | None) -> Chain | None:
        found = re.fullmatch(r"""["']?(?:Optional\[)?([\w.]+)\]?(?: \| None)?["']?""", text(annotation))
        return called(tuple(found[1].split("."))) if found else None

    def bindings(self, node: Node) -> Iterable[Binding]:
        kind = node.type
        if kind in ("parameters", "lambda_parameters"):
            holder = _class_of(node.parent)
            owner = (text(part(holder, "name")),) if holder else None
            if len(bases := self._bases(holder)) == 1:
                # So `super()` reads as an instance of the base.
                yield "super", bases[0], 0
            for place, parameter in enumerate(parts(node)):
                name = _parameter_name(parameter)
                known = {"self": called(owner), "cls": owner}.get(name) if place == 0 else None
                yield name.lstrip("*"), known or self._instance(part(parameter, "type")), 0
        elif kind in _TARGETS:
            left = part(node, "left")
            plain = kind == "assignment" and left and left.type == "identifier"
            known = (self._instance(part(node, "type")) or self.chain(part(node, "right"))) if plain else None
            for name in _targets(left):
                yield name, known, 0
        elif kind in ("function_definition", "class_definition", "named_expression"):
            yield text(part(node, "name")), None, 0
        elif kind in ("as_pattern_target", "case_pattern"):
            yield from ((name, None, 0) for name in re.findall(r"(?<![\w.])\w+\b(?![.(])", text(node)))
        else:
            yield from ((item.local, item, 0) for item in self.imports(node))

    def call(self, node: Node) -> Call:
        if text(part(node, "function")) == "super":
            return Call(0, spreads=True)  # It runs no constructor, so it fits every one.
        arguments = part(node, "arguments")
        awaited = node.parent is not None and node.parent.type == "await"
        if arguments and arguments.type == "generator_expression":
            return Call(1, awaited=awaited)
        kinds = [argument.type for argument in parts(arguments)]
        keywords = [text(part(item, "name")) for item in parts(arguments) if item.type == "keyword_argument"]
        spreads = kinds.count("list_splat") + kinds.count("dictionary_splat")
        return Call(len(kinds) - len(keywords) - spreads, tuple(keywords), spreads > 0, awaited)


def _imports(statement: str, at: int) -> list[Import]:
    """Read from the text, which is several times quicker than a parse."""
    if "#" in statement or "\\" in statement:
        statement = _LAYOUT.sub(" ", statement)
    if not (head := _HEAD.match(statement)):
        return []
    module = "".join((head[1] or "").split())
    if module == "__future__":
        return []
    found, read = [], 0
    for item in _IMPORTED.finditer(statement, head.end()):
        at, read = at + statement.count("\n", read, item.start()), item.start()
        name, alias = item.groups("")
        if module:
            found.append(Import(module, name, alias or name, at))
            continue
        found.append(Import(name, None, alias, at))
        if not alias:
            top = name.partition(".")[0]
            found.append(Import(top, None, top, at))
    if module and not found:
        return [Import(module, EVERYTHING, "", at, passed_on=True)]
    return found


def _statements(block: Node | None) -> Iterator[Node]:
    pending = parts(block)[::-1]
    while pending:
        node = pending.pop()
        if node.type in _COMPOUND:
            pending += parts(node)[::-1]
        else:
            yield node


def _targets(node: Node | None) -> list[str]:
    if node is None or node.type in ("attribute", "subscript"):
        return []
    return [text(item) for item in below(node, ("attribute", "subscript")) if item.type == "identifier"]


def _class_of(function: Node | None) -> Node | None:
    """The top-level class that a function is a method of."""
    node = function
    kinds = []
    owner = None
    while node and (node := node.parent):
        owner = owner or (node if node.type == "class_definition" else None)
        kinds += [node.type] if node.type in ("class_definition", "function_definition") else []
    return owner if kinds == ["class_definition"] else None


def _parameter_name(node: Node) -> str:
    return text(part(node, "name") or (first(node) if node.type == "typed_parameter" else node))


def _signature(parameters: Node | None) -> Signature:
    positional: list[str] = []
    keywords, needed = set[str](), set[str]()
    required, starred, more_positional, more_keywords = 0, False, False, False
    for parameter in parts(parameters):
        name, optional = _parameter_name(parameter), parameter.type.endswith("default_parameter")
        if name == "/":
            keywords.clear()
        elif name.startswith("**"):
            more_keywords = True
        elif name.startswith("*"):
            starred, more_positional = True, name != "*"
        else:
            keywords.add(name)
            if not starred:
                positional.append(name)
                required += not optional
            elif not optional:
                needed.add(name)
    return Signature(
        tuple(positional), required, frozenset(keywords), frozenset(needed), more_positional, more_keywords
    )


def _fields(body: list[Node], model: bool, named: bool) -> Signature | None:
    """The constructor that a dataclass, a named tuple or a pydantic model gets."""
    fields: dict[str, bool] = {}
    for statement in body:
        assignment = first(statement)
        annotation, value = text(part(assignment, "type")), text(part(assignment, "right"))
        if re.search(r"KW_ONLY|kw_only|init=|alias|Annotated|model_validator", annotation + value):
            return None
        if annotation and "ClassVar" not in annotation:
            declared = re.match(r"(?:\w+\.)?[Ff]ield\((?:\s*\.\.\.|\s*\w+=|\))", value)
            fields[text(part(assignment, "left"))] = not value or bool(declared and "default" not in value)
    required = frozenset(name for name, needed in fields.items() if needed and not name.startswith("_"))
    if model or named:
        return Signature((), 0, frozenset(fields), required, more_keywords=model)
    return Signature(tuple(fields), sum(fields.values()), frozenset(fields))
