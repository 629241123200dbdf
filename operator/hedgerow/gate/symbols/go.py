"""Reads Go. A method is the top-level name `Type.Method`, since any file of the package may hold it."""

import re
from collections.abc import Iterable

import tree_sitter_go
from tree_sitter import Node

from hedgerow.gate.symbols import syntax
from hedgerow.gate.symbols.model import (
    CALLED,
    EVERYTHING,
    Call,
    Chain,
    Definition,
    Import,
    Outline,
    Signature,
)
from hedgerow.gate.symbols.syntax import Binding, Language, below, called, first, line, part, parts, raw, text

_IMPORT = re.compile(rb'\nimport\b\s*+(?:\((?://.*+|[^()])*+\)|[^\n"]*+"[^\n"]*+")')
_OPENING = re.compile(rb"(?:\s++|//.*+|/\*(?s:.*?)\*/)++")
_SPEC = re.compile(rb'(?m)(?:^|[(;]|import)[ \t]*+((?:[\w.]++ ++)?"[^"\n]++")')
# Unless its argument is a type that cannot be read as a value.
_NEW = re.compile(
    rb"\bnew\((?!(?=\**+(?:\[|(?:map|chan|func|struct|interface)\b))"
    rb"(?:(?:struct|interface) ?\{|func\(|[^{()\n]){,200}+[)\n])"
)
_SPECS = ("type_spec", "type_alias", "var_spec", "const_spec")
_PARAMETERS = ("parameter_declaration", "variadic_parameter_declaration", "type_parameter_declaration")


def usual_name(module: str) -> str:
    """The name that a package with this import path has by convention."""
    last = re.sub(r"[/.]v\d+$", "", module).rpartition("/")[2]
    return last.removeprefix("go-").removesuffix("-go").replace("-", "")


class Go(Language):
    family = "go"
    constructor = ""
    chunk = re.compile(rb".*+\n(?:(?!(?:func|type|var|const|import)\b).*+\n)*+")
    long_quotes = (b"`",)
    names = frozenset({"identifier", "type_identifier", "package_identifier"})
    accesses = {"selector_expression": ("operand", "field"), "qualified_type": ("package", "name")}  # noqa: RUF012
    # The grammar takes `F[int](x)` for a conversion.
    calls = {"call_expression": "function", "composite_literal": "type", "type_conversion_expression": "type"}  # noqa: RUF012
    transparent = frozenset({"parenthesized_expression", "pointer_type", "generic_type", "unary_expression"})
    scopes = frozenset(
        {
            "function_declaration",
            "method_declaration",
            "func_literal",
            "block",
            "if_statement",
            "for_statement",
        }
        | {"expression_switch_statement", "type_switch_statement", "function_type", "method_elem"}
        | {"expression_case", "communication_case", "type_case", "default_case"}
    )
    labels = dict.fromkeys([*_SPECS, *_PARAMETERS, "function_declaration"], "name") | {
        "keyed_element": "key",
        "short_var_declaration": "left",
        "range_clause": "left",
    }

    def parse(self, source: bytes) -> Node | None:
        root = syntax.parse(tree_sitter_go.language, source)
        if root and root.has_error:
            # The grammar wants a type after `new`, and a semicolon before the end of a group.
            source = _NEW.sub(b"new_(", source)
            source = re.sub(rb"(?m)^([ \t]*(?:var|const|type) \(.*\S)\)$", rb"\1;)", source)
            source = re.sub(rb"(?m)^(func \([^()]*\) \w+)\[.*?\]\(", rb"\1(", source)
            return syntax.parse(tree_sitter_go.language, source)
        return root

    def fault(self, root: Node, source: bytes) -> int | None:
        return line(next(syntax.faults(root)))

    def headers(self, source: bytes) -> Iterable[bytes]:
        # The comment on a package may hold an example.
        end = source.find(b"\nfunc ", opening.end() if (opening := _OPENING.match(source)) else 0)
        blocks = _IMPORT.findall(source, 0, end if end > 0 else len(source))
        return [b"import %s\n" % spec for block in blocks for spec in _SPEC.findall(block)]

    def imports(self, node: Node) -> list[Import]:
        found = []
        for spec in below(node) if node.type == "import_declaration" else ():
            if spec.type == "import_spec":
                module, alias = text(part(spec, "path"))[1:-1], text(part(spec, "name"))
                local = "" if alias in (".", "_") else alias or usual_name(module)
                found.append(Import(module, EVERYTHING if alias == "." else None, local, line(spec)))
        return found

    def outline(self, root: Node) -> Outline:
        outline = Outline(incomplete=root.has_error)
        for node in parts(root):
            kind = node.type
            if kind == "function_declaration":
                outline.define(text(part(node, "name")), self._function(node))
            elif kind == "method_declaration":
                owner = self.chain(part(first(part(node, "receiver")), "type")) or ("",)
                outline.define(f"{owner[0]}.{text(part(node, 'name'))}", self._function(node))
            elif kind == "import_declaration":
                outline.imports += self.imports(node)
            else:
                for spec in below(node, _SPECS):
                    for name in spec.children_by_field_name("name") if spec.type in _SPECS else ():
                        outline.define(text(name), self._spec(spec))
        for blank in ("_", ","):
            outline.definitions.pop(blank, None)
        return outline

    def _function(self, node: Node) -> Definition:
        names: list[str] = []
        more = False
        for parameter in parts(part(node, "parameters")):
            if parameter.type == "variadic_parameter_declaration":
                more = True
            else:
                names += _names(parameter) or [f"#{len(names) + 1}"]
        result = part(node, "result")
        results = 1 if result else 0
        if result and result.type == "parameter_list":
            results = sum(len(_names(item)) or 1 for item in parts(result))
            result = part(first(result), "type")
        signature = Signature(tuple(names), len(names), more_positional=more, results=results)
        return Definition(line(node), raw(node), signature, returns=called(self.chain(result)))

    def _spec(self, spec: Node) -> Definition:
        definition = Definition(line(spec), raw(spec))
        written = part(spec, "type")
        if spec.type != "type_spec" or not written:
            known = self._known(spec, part(spec, "value")) if len(_names(spec)) == 1 else None
            definition.value = self.chain(written) if spec.type == "type_alias" else known
            return definition
        members: dict[str, list[Definition]] = {}
        bases = []
        items = {"struct_type": parts(first(written)), "interface_type": parts(written)}.get(written.type)
        for item in items or ():
            if item.type == "method_elem":
                members[text(part(item, "name"))] = [self._function(item)]
                continue
            kind = self.chain(part(item, "type") or first(item))
            if not _names(item):
                bases.append(kind)
            for name in _names(item) or (kind or ())[-1:]:
                members[name] = [Definition(line(item), value=called(kind))]
        definition.members = members
        definition.bases = (None,) if items is None and self.chain(written) else tuple(bases)
        return definition

    def _known(self, node: Node, values: Node | None) -> Chain | None:
        written = part(node, "type")
        return called(self.chain(written)) if written else self.chain(first(values))

    def bindings(self, node: Node) -> Iterable[Binding]:
        kind = node.type
        if kind in _PARAMETERS or kind in _SPECS:
            names = _names(node)
            plain = kind == "parameter_declaration" or (kind == "var_spec" and len(names) == 1)
            known = self._known(node, part(node, "value")) if plain else None
            yield from ((name, known, node.end_byte) for name in names)
        elif kind in ("short_var_declaration", "range_clause", "receive_statement"):
            known = self.chain(first(part(node, "right"))) if kind == "short_var_declaration" else None
            for place, name in enumerate(parts(part(node, "left"))):
                yield text(name), None if place else known, node.end_byte

    def own_bindings(self, scope: Node) -> Iterable[Binding]:
        return [(text(name), None, 0) for name in parts(part(scope, "alias"))]

    def call(self, node: Node) -> Call:
        if node.type == "type_conversion_expression":
            return Call(1, results=_results_taken(node))
        kinds = [argument.type for argument in parts(part(node, "arguments"))]
        if node.type == "composite_literal" or "variadic_argument" in kinds:
            return Call(max(len(kinds) - 1, 0), spreads=True, results=_results_taken(node))
        return Call(len(kinds), results=_results_taken(node))

    def fields_set(self, node: Node) -> Iterable[Chain]:
        if node.type == "composite_literal" and (kind := self.chain(part(node, "type"))):
            for element in parts(part(node, "body")):
                if (key := text(part(element, "key"))).isidentifier():
                    yield (*kind, CALLED, key)


def _results_taken(call: Node) -> int | None:
    """How many names an assignment or a declaration gives to what the call returns."""
    values = call.parent
    statement = values.parent if values and values.type == "expression_list" else None
    if not statement or statement.type not in ("short_var_declaration", "assignment_statement", "var_spec"):
        return None
    # Counted in place: a list can be long, and this is asked for each of its calls.
    if values and values.named_child_count > 1:
        return None
    return len(_names(statement) or parts(part(statement, "left")))


def _names(node: Node) -> list[str]:
    return [text(name) for name in node.children_by_field_name("name") if name.is_named]
