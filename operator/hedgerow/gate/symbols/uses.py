"""Finds every place where a file refers to a top-level or imported name."""

from tree_sitter import Node

from hedgerow.gate.symbols.model import EVERYTHING, Call, Chain, Import, Use
from hedgerow.gate.symbols.syntax import MAX_CHAIN, MAX_NESTING, Language, below, line, part

_Scope = dict[str, tuple[Chain | Import | None, int]]
_Scopes = tuple[_Scope, ...]


def uses_in(language: Language, root: Node) -> list[Use]:
    uses: list[Use] = []
    pending: list[tuple[Node, _Scopes, int]] = [(root, (), 0)]

    def record(chain: Chain | None, call: Call | None, node: Node, scopes: _Scopes) -> None:
        if chain and (found := _from_top_level(chain, scopes, node.start_byte)):
            uses.append(Use(found[0], call, found[1], line(node)))

    while pending:
        node, scopes, depth = pending.pop()
        kind = node.type
        if imports := language.imports(node):
            uses += [Use((), None, _plain(item), item.line) for item in imports]
            continue
        if kind in language.names:
            record(language.chain(node), None, node, scopes)
            continue
        children = node.named_children
        if kind in language.accesses:
            record(language.chain(node), None, node, scopes)
            children = children[:1]
        elif kind in language.calls:
            record(language.chain(part(node, language.calls[kind])), language.call(node), node, scopes)
            for chain in language.fields_set(node):
                record(chain, None, node, scopes)
        elif kind in language.scopes:
            scopes = (*scopes, _scope(language, node))
        if kind in language.labels:
            labels = node.children_by_field_name(language.labels[kind])
            children = [child for child in children if child not in labels]
        if depth < MAX_NESTING:
            pending += [(child, scopes, depth + 1) for child in reversed(children)]
    return uses


def _plain(item: Import) -> Import:
    """Without what does not bear on its meaning, so that the same use compares equal wherever it is."""
    return Import(item.module, None if item.name == EVERYTHING else item.name, "", 0)


def _scope(language: Language, node: Node) -> _Scope:
    scope: _Scope = {}
    inner = below(node, language.scopes)
    next(inner)
    for name, known, start in [
        *language.own_bindings(node),
        *(b for n in inner for b in language.bindings(n)),
    ]:
        before, since = scope.get(name, (known, start))
        # A name that is bound to two things could be either.
        scope[name] = (known if known == before else None, since)
    return scope


def _from_top_level(chain: Chain, scopes: _Scopes, offset: int) -> tuple[Chain, Import | None] | None:
    """The chain with local names replaced by what they stand for. None if that is not known."""
    level = len(scopes) - 1
    for _ in range(MAX_CHAIN):
        while level >= 0 and not ((bound := scopes[level].get(chain[0])) and bound[1] <= offset):
            level -= 1
        if level < 0:
            return chain, None
        known, start = scopes[level][chain[0]]
        if isinstance(known, Import):
            return chain[1:], _plain(known)
        if known is None or len(known) + len(chain) > MAX_CHAIN:
            break
        chain, offset = (*known, *chain[1:]), start - 1 if start else offset
    return None
