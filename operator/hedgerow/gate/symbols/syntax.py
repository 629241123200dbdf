"""Parsing within limits, and what a language must offer the graph."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import count

import tree_sitter
from tree_sitter import Node

from hedgerow.gate.symbols.model import CALLED, Call, Chain, Import, Outline

MAX_FILE_BYTES = 16 * 2**20
MAX_PARSED_BYTES = 2**20
# Of the processor, for one parse. Real code takes a fifth of a second for each MiB.
PARSING_SECONDS, PARSING_SECONDS_PER_MIB = 1, 4
MAX_NESTING = 150
MAX_CHAIN = 12

# Recovery from errors takes quadratic time, and tree-sitter holds the GIL between its calls to us.
_UNWATCHED_BYTES = 1024
_PIECE = 2**16
# tree-sitter reports every hundred steps. Real code takes one report for about 150 bytes.
_BYTES_PER_REPORT = 8

# A local name, what it is known to be, and the offset from which it holds.
Binding = tuple[str, Chain | Import | None, int]
# What a statement imports, and its exports with their local names.
Header = tuple[list[Import], Iterable[tuple[str, str]]]


@cache
def _language(grammar: Callable[[], object]) -> tree_sitter.Language:
    return tree_sitter.Language(grammar())


def parse(grammar: Callable[[], object], source: bytes) -> Node | None:
    """None for a text that is too long, or so far from the grammar that recovery would stall."""
    if len(source) > MAX_PARSED_BYTES:
        return None
    parser = tree_sitter.Parser(_language(grammar))
    if len(source) <= _UNWATCHED_BYTES:
        return parser.parse(source).root_node
    reports, allowed = count(), max(len(source), _PIECE) // _BYTES_PER_REPORT
    deadline = time.thread_time() + PARSING_SECONDS + PARSING_SECONDS_PER_MIB * len(source) / 2**20
    try:
        tree = parser.parse(
            lambda offset, _: source[offset : offset + _PIECE],
            progress_callback=lambda *_: next(reports) > allowed or time.thread_time() > deadline,
        )
    except ValueError:
        return None
    # A tree that was read in pieces is slow to give its nodes' text. This reuses all of it but its errors.
    return (tree if tree.root_node.has_error else parser.parse(source, tree)).root_node


def raw(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "surrogateescape") if node else ""


def part(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def first(node: Node | None) -> Node | None:
    return next(iter(parts(node)), None)


def line(node: Node) -> int:
    return node.start_point[0] + 1


def below(node: Node, stop: Iterable[str] = ()) -> Iterator[Node]:
    """The node and its descendants, without what is inside descendants of the types `stop`."""
    yield node
    pending = node.named_children[::-1]
    while pending:
        yield (node := pending.pop())
        if node.type not in stop:
            pending += node.named_children[::-1]


def faults(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if node.is_error or not inner:
            yield node
        else:
            pending += inner[::-1]


def called(chain: Chain | None) -> Chain | None:
    return (*chain, CALLED) if chain else None


class Language(ABC):
    family: str
    constructor: str
    chunk: re.Pattern[bytes]
    """Matches one top-level statement, judging by indentation alone."""
    long_quotes: tuple[bytes, ...]
    dynamic_words: tuple[bytes, ...] = ()
    """Each statement that makes up exports at run time has one of these."""

    names: frozenset[str]
    """The node types of plain names."""
    accesses: Mapping[str, tuple[str, str]]
    """The node types of `a.b`, each with the fields of `a` and `b`."""
    calls: Mapping[str, str]
    """The node types of calls, each with the field of what is called."""
    transparent: frozenset[str]
    """The node types that mean the same as their first child."""
    scopes: frozenset[str]
    labels: Mapping[str, str]
    """For a node type, the field that holds a name which refers to nothing."""

    @abstractmethod
    def parse(self, source: bytes) -> Node | None: ...

    @abstractmethod
    def fault(self, root: Node, source: bytes) -> int | None:
        """For a tree with errors, the line of one that is not a gap in the grammar."""

    @abstractmethod
    def outline(self, root: Node) -> Outline: ...

    @abstractmethod
    def headers(self, source: bytes) -> Iterable[bytes]:
        """The statements that import or export, found without parsing the rest."""

    @abstractmethod
    def imports(self, node: Node) -> list[Import]: ...

    @abstractmethod
    def bindings(self, node: Node) -> Iterable[Binding]:
        """The names that this node, inside a function, binds."""

    @abstractmethod
    def call(self, node: Node) -> Call: ...

    def header(self, statement: bytes) -> Header:
        """For one of `headers`."""
        outline = self.outline(root) if (root := self.parse(statement)) else Outline()
        return outline.imports, (outline.exports or {}).items()

    def own_bindings(self, scope: Node) -> Iterable[Binding]:
        """The names that a scope binds for what is inside it, and that none of its nodes declares."""
        return ()

    def fields_set(self, node: Node) -> Iterable[Chain]:
        """Members that the node names without a dot."""
        return ()

    def chain(self, node: Node | None) -> Chain | None:
        steps: list[str] = []
        while node and len(steps) < MAX_CHAIN:
            kind = node.type
            if kind in self.names:
                return (text(node), *reversed(steps))
            if kind in self.accesses:
                owner, member = self.accesses[kind]
                steps.append(text(part(node, member)))
                node = part(node, owner)
            elif kind in self.calls:
                steps.append(CALLED)
                node = part(node, self.calls[kind])
            else:
                node = first(node) if kind in self.transparent else None
        return None
