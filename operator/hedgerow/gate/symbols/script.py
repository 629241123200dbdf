"""Reads TypeScript and JavaScript, as ES modules and as CommonJS."""

import re
from collections.abc import Callable, Iterable, Iterator

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Node

from hedgerow.gate.symbols import script_text, syntax
from hedgerow.gate.symbols.model import (
    DEFAULT,
    EVERYTHING,
    Call,
    Chain,
    Definition,
    Import,
    Outline,
    Signature,
)
from hedgerow.gate.symbols.syntax import Binding, Language, below, called, first, line, part, parts, raw, text
from hedgerow.git.trees import decode

_FUNCTIONS = frozenset(
    {"function_declaration", "generator_function_declaration", "function_signature", "function_expression"}
    | {"generator_function", "arrow_function", "method_definition", "method_signature"}
    | {"abstract_method_signature"}
)
_CLASSES = frozenset({"class_declaration", "abstract_class_declaration", "class", "interface_declaration"})
_NAMED = _FUNCTIONS | _CLASSES | {"type_alias_declaration", "enum_declaration", "internal_module", "module"}
_VARIABLES = ("lexical_declaration", "variable_declaration")
_EXPORT = re.compile(r"(?:module\.)?exports\.([\w$]+)|module\.exports")
_DYNAMIC = re.compile(
    rb"\bexports\[[^\]'\"]{1,200}\]\s*=(?!=)|Object\.assign\(\s*(?:module\.)?exports\s*,|^eval\("
)
_LOADED = re.compile(r"""(?:require|await import)\(\s*(['"])([^'"]+)\1\s*\)(?:\.([\w$]+))?""")


class Script(Language):
    family = "script"
    constructor = "constructor"
    chunk = re.compile(rb"(?:@.*+\n(?:(?:[^A-Za-z_$@\n].*+)?\n)*+)*+.*+\n(?:(?:[^A-Za-z_$@\n].*+)?\n)*+")
    long_quotes = (b"`",)
    dynamic_words = (b"exports", b"eval(")
    names = frozenset({"identifier", "type_identifier", "shorthand_property_identifier", "this", "super"})
    accesses = {  # noqa: RUF012
        "member_expression": ("object", "property"),
        "nested_identifier": ("object", "property"),
        "nested_type_identifier": ("module", "name"),
    }
    calls = {"call_expression": "function", "new_expression": "constructor"}  # noqa: RUF012
    transparent = frozenset(
        {"parenthesized_expression", "non_null_expression", "type_annotation", "generic_type"}
        | {"await_expression"}  # The grammar reads `await f<T>()` as a call of `await f`.
    )
    scopes = _FUNCTIONS | {
        "class_body",
        "for_in_statement",
        "for_statement",
        "catch_clause",
        "internal_module",
    }
    labels = dict.fromkeys([*_NAMED, "variable_declarator"], "name")

    def __init__(self, *grammars: Callable[[], object], typed: bool) -> None:
        self._grammars = grammars
        self._typed = typed

    def parse(self, source: bytes) -> Node | None:
        root = syntax.parse(self._grammars[0], source)
        if root and root.has_error:
            mended = script_text.without_gaps(source)
            for grammar in self._grammars[mended == source :]:
                if (again := syntax.parse(grammar, mended)) and not again.has_error:
                    return again
        return root

    def fault(self, root: Node, source: bytes) -> int | None:
        # A file may meet both a gap that can be mended and one that can only be excused.
        found = script_text.fault(root, source, typed=self._typed)
        if found and (mended := script_text.without_gaps(source)) != source:
            again = syntax.parse(self._grammars[0], mended)
            return script_text.fault(again, mended, typed=self._typed) if again else found
        return found

    def headers(self, source: bytes) -> Iterable[bytes]:
        return script_text.headers(source)

    def header(self, statement: bytes) -> syntax.Header:
        if statement.startswith(b"import"):
            return script_text.imports(decode(statement), 1), ()
        return super().header(statement)

    def imports(self, node: Node) -> list[Import]:
        if node.type == "variable_declarator":
            return _loaded(part(node, "name"), part(node, "value"))
        return script_text.imports(text(node), line(node)) if node.type == "import_statement" else []

    def outline(self, root: Node) -> Outline:
        outline = Outline(exports={}, incomplete=root.has_error)
        for node in parts(root):
            kind = node.type
            if kind == "import_statement":
                outline.imports += self.imports(node)
            elif kind == "export_statement":
                self._export(outline, node)
            elif not self._declare(outline, node) and not self._assign_export(outline, node):
                source = raw(node)
                outline.incomplete |= b"exports" in source
                if _DYNAMIC.search(source):
                    outline.dynamic[source] = line(node)
        outline.incomplete |= bool(outline.dynamic)
        return outline

    def _declare(self, outline: Outline, node: Node, whole: Node | None = None) -> list[str]:
        whole = whole or node
        if node.type in ("ambient_declaration", "expression_statement"):
            node = first(node) or node
        names = []
        if node.type in _NAMED and (name := text(part(node, "name"))):
            outline.define(name, self._definition(node, whole))
            names.append(name)
        for declarator in parts(node) if node.type in _VARIABLES else ():
            if imported := self.imports(declarator):
                outline.imports += imported
                names += [item.local for item in imported]
                continue
            target = part(declarator, "name")
            # A declared type decides how it may be called, whatever the value.
            plain = target and target.type == "identifier" and not part(declarator, "type")
            for name in _targets(target):
                outline.define(
                    name, self._definition(part(declarator, "value") if plain else None, declarator)
                )
                names.append(name)
        return names

    def _export(self, outline: Outline, node: Node) -> None:
        exports = outline.exports if outline.exports is not None else {}
        module = text(part(node, "source"))[1:-1]
        inner = {child.type: child for child in node.children}
        if declaration := part(node, "declaration"):
            for name in self._declare(outline, declaration, node):
                exports[DEFAULT if "default" in inner else name] = name
        elif clause := inner.get("export_clause"):
            for name, alias, at in _specifiers(clause):
                exports[alias] = f"={alias}" if module else name
                outline.imports += [Import(module, name, f"={alias}", at)] if module else []
        elif space := inner.get("namespace_export"):
            alias = text(space.children[-1])
            exports[alias] = f"={alias}"
            outline.imports.append(Import(module, None, f"={alias}", line(node)))
        elif module:
            outline.imports.append(Import(module, EVERYTHING, "", line(node), passed_on=True))
        elif "default" in inner or "=" in inner:
            self._export_value(outline, DEFAULT, part(node, "value") or first(node), node)
            outline.incomplete |= "=" in inner

    def _export_value(self, outline: Outline, name: str, value: Node | None, whole: Node) -> None:
        local = f"={name}"
        if value and value.type in self.names:
            local = text(value)
        elif loaded := _LOADED.fullmatch(text(value)):
            outline.imports.append(Import(loaded[2], loaded[3], local, line(whole)))
        else:
            outline.define(local, self._definition(value, whole))
        if outline.exports is not None:
            outline.exports[name] = local

    def _assign_export(self, outline: Outline, node: Node) -> bool:
        assignment = first(node) if node.type == "expression_statement" else None
        names = []
        while assignment and assignment.type == "assignment_expression":
            if target := _EXPORT.fullmatch(text(part(assignment, "left"))):
                names.append(target[1])
            assignment = part(assignment, "right")
        if not assignment or not names:
            return False
        for name in names:
            if name:
                self._export_value(outline, name, assignment, node)
                continue
            for item in parts(assignment) if assignment.type == "object" else [assignment]:
                key = part(item, "key") or part(item, "name") or item
                loaded = _LOADED.fullmatch(text(item).removeprefix("..."))
                if loaded and not loaded[3]:
                    outline.imports.append(Import(loaded[2], EVERYTHING, "", line(item), passed_on=True))
                if item == assignment:
                    self._export_value(outline, DEFAULT, item, node)
                    outline.incomplete |= not loaded
                elif item.type == "spread_element" or key.type == "computed_property_name":
                    outline.incomplete |= not loaded
                else:
                    self._export_value(outline, text(key).strip("'\""), part(item, "value") or item, item)
        return True

    def _definition(self, node: Node | None, whole: Node) -> Definition:
        definition = Definition(line(whole), raw(whole))
        if node is None:
            return definition
        if node.type in _FUNCTIONS:
            if not any(child.type in ("get", "set") for child in node.children[:3]):
                definition.signature = self._signature(node)
                definition.returns = called(self.chain(part(node, "return_type")))
        elif node.type in _CLASSES:
            self._fill_class(definition, node)
        elif node.type == "enum_declaration":
            names = (text(part(item, "name") or item).strip("'\"") for item in parts(part(node, "body")))
            definition.members = {name: [Definition(definition.line)] for name in names}
        else:
            definition.value = self.chain(node)
        return definition

    def _fill_class(self, definition: Definition, node: Node) -> None:
        members: dict[str, list[Definition]] = {}
        for item in parts(part(node, "body")):
            if name := text(part(item, "name") or part(item, "property")):
                value = (
                    item if item.type in _FUNCTIONS else None if part(item, "type") else part(item, "value")
                )
                member = self._definition(value if value and value.type in _FUNCTIONS else None, item)
                members.setdefault(name, []).append(member)
        assigned = rb"(?:this\.|(?:private|public|protected|readonly) )(\w+)(?=\s*[=:?,)])"
        for attribute in re.findall(assigned, definition.text):
            members.setdefault(attribute.decode(), [Definition(definition.line)])
        definition.members, definition.bases = members, self._bases(node)

    def _bases(self, node: Node) -> tuple[Chain | None, ...]:
        bases: list[Chain | None] = []
        for child in parts(node):
            if child.type == "extends_type_clause":
                bases += map(self.chain, parts(child))
            elif (
                child.type == "class_heritage" and (base := first(child)) and base.type != "implements_clause"
            ):
                bases.append(self.chain(part(base, "value") or base))
        return tuple(bases)

    def _signature(self, function: Node) -> Signature:
        single = part(function, "parameter")
        names: list[str] = []
        required, more = 0, not self._typed
        body = "" if self._typed else text(part(function, "body"))
        for parameter in [single] if single else parts(part(function, "parameters")):
            pattern = part(parameter, "pattern") or part(parameter, "left") or parameter
            if pattern.type == "rest_pattern":
                more = True
            elif pattern.type != "this":
                name = text(pattern) if pattern.type == "identifier" else f"#{len(names) + 1}"
                names.append(name)
                optional = parameter.type in ("optional_parameter", "assignment_pattern") or part(
                    parameter, "value"
                )
                if not (
                    optional or "void" in text(part(parameter, "type")).split("=>")[0] or _tested(name, body)
                ):
                    required = len(names)
        return Signature(tuple(names), required, more_positional=more)

    def bindings(self, node: Node) -> Iterable[Binding]:
        kind = node.type
        if kind == "variable_declarator":
            imported = self.imports(node)
            yield from ((item.local, item, 0) for item in imported)
            if not imported:
                known = part(node, "type")
                yield from _bound(
                    part(node, "name"),
                    called(self.chain(known)) if known else self.chain(part(node, "value")),
                )
        elif kind == "formal_parameters":
            for parameter in parts(node):
                yield from _bound(
                    part(parameter, "pattern") or parameter, called(self.chain(part(parameter, "type")))
                )
        elif (kind in _NAMED or kind == "type_parameter") and "method" not in kind:
            yield text(part(node, "name")), None, 0

    def own_bindings(self, scope: Node) -> Iterable[Binding]:
        yield from _bound(part(scope, "parameter") or part(scope, "left"), None)
        owner = scope.parent
        if scope.type == "class_body" and owner and owner.parent:
            named = owner.parent.type in ("program", "export_statement") and text(part(owner, "name"))
            yield "this", called((named,)) if named else None, 0
            yield "super", next(iter(self._bases(owner)), None), 0
        elif scope.type in _FUNCTIONS - {"arrow_function"} and owner and owner.type != "class_body":
            yield "this", None, 0
            if scope.type == "function_expression":
                yield text(part(scope, "name")), None, 0

    def call(self, node: Node) -> Call:
        arguments = part(node, "arguments")
        if arguments and arguments.type != "arguments":
            return Call(0, spreads=True)
        kinds = [argument.type for argument in parts(arguments)]
        return Call(len(kinds) - kinds.count("spread_element"), spreads="spread_element" in kinds)


def _tested(name: str, body: str) -> bool:
    """JavaScript marks no parameter as optional, but a body that tests one expects to lack it."""
    name = re.escape(name)
    asks = rf"(?<![\w$.]){name}\s*(?:\|\||&&|\?|[!=]==?\s*(?:undefined|null))"
    asks += rf"|(?:!|typeof |if ?\(){name}\s*[)&|=!?]"
    return bool(body and re.search(asks + r"|\barguments\b", body))


def _specifiers(clause: Node) -> Iterator[tuple[str, str, int]]:
    for item in parts(clause):
        name = text(part(item, "name")).strip("'\"")
        yield name, text(part(item, "alias")).strip("'\"") or name, line(item)


def _loaded(target: Node | None, value: Node | None) -> list[Import]:
    """What `const target = require(…)` or `await import(…)` binds."""
    if not target or not value or value.end_byte - value.start_byte > 500:
        return []
    loaded = _LOADED.fullmatch(text(value))
    if not loaded:
        return []
    if target.type == "identifier" or loaded[3]:
        return [
            Import(loaded[2], loaded[3], text(target) if target.type == "identifier" else "", line(target))
        ]
    return [
        Import(loaded[2], text(part(item, "key") or part(item, "left") or item), local, line(item))
        for item in parts(target)
        if item.type != "rest_pattern"
        for local in _targets(item)[:1]
    ]


def _targets(pattern: Node | None) -> list[str]:
    kinds = ("identifier", "shorthand_property_identifier_pattern")
    return [text(node) for node in below(pattern, _FUNCTIONS) if node.type in kinds] if pattern else []


def _bound(pattern: Node | None, known: Chain | None) -> list[Binding]:
    return [
        (name, known if pattern and pattern.type == "identifier" else None, 0) for name in _targets(pattern)
    ]


TYPESCRIPT = Script(tree_sitter_typescript.language_typescript, typed=True)
TSX = Script(tree_sitter_typescript.language_tsx, typed=True)
# The second grammar reads most of Flow's annotations.
JAVASCRIPT = Script(tree_sitter_javascript.language, tree_sitter_typescript.language_tsx, typed=False)
