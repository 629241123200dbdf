"""What the graph knows about a source file, in the same terms for every language."""

from dataclasses import dataclass, field
from typing import NamedTuple

# `a.b().c` is ("a", "b", CALLED, "c").
Chain = tuple[str, ...]
CALLED = "()"
EVERYTHING = "*"
DEFAULT = "default"


class Call(NamedTuple):
    positional: int
    keywords: tuple[str, ...] = ()
    spreads: bool = False
    """It unpacks arguments, so `positional` and `keywords` are only the ones that are certain."""
    awaited: bool = False
    results: int | None = None
    """In Go, how many values the caller takes, where that is plain to see."""


class Signature(NamedTuple):
    positional: tuple[str, ...]
    required: int
    """How many of the positional parameters have no default."""
    keywords: frozenset[str] = frozenset()
    required_keywords: frozenset[str] = frozenset()
    more_positional: bool = False
    more_keywords: bool = False
    wrappers: str = ""
    """Decorators that may change it. Two signatures compare only under the same ones."""
    is_async: bool = False
    results: int | None = None
    """Only Go declares their number."""

    def bound(self) -> "Signature":
        """Without the parameter that receives the instance."""
        return self._replace(positional=self.positional[1:], required=max(self.required - 1, 0))

    def extends(self, old: "Signature") -> bool:
        """Whether it differs from `old` by optional parameters at the end, and by nothing else."""
        kept = self._replace(
            positional=self.positional[: len(old.positional)], keywords=self.keywords & old.keywords
        )
        # A new name would take over an argument that `*args` or `**kwargs` used to get.
        return kept == old and not (old.keywords and (old.more_positional or old.more_keywords))

    def refusal(self, call: Call) -> str | None:
        """Why the call does not fit, if it certainly does not."""
        if call.positional > len(self.positional) and not self.more_positional:
            return f"it takes at most {len(self.positional)} positional arguments, not {call.positional}"
        if None not in (call.results, self.results) and call.results != self.results:
            return f"its number of results is {self.results}, not {call.results}"
        for name in call.keywords:
            if name not in self.keywords and not self.more_keywords:
                return f"it has no parameter `{name}`"
            if name in self.keywords and name in self.positional[: call.positional]:
                return f"its parameter `{name}` gets two values"
        if not call.spreads:
            for name in (*self.positional[call.positional : self.required], *sorted(self.required_keywords)):
                if name not in call.keywords or name not in self.keywords:
                    return f"it requires the parameter `{name}`"
        return None


@dataclass(slots=True)
class Definition:
    line: int = field(compare=False)
    """Two definitions are equal when they can be used in the same ways."""
    text: bytes = field(default=b"", compare=False)
    signature: Signature | None = None
    returns: Chain | None = None
    members: "dict[str, list[Definition]] | None" = None
    """Only a class or a type has them."""
    bases: tuple[Chain | None, ...] = ()
    """None stands for a source of members that cannot be read."""
    takes_instance: bool = False
    value: Chain | None = None
    """What a variable was set to."""


class Import(NamedTuple):
    module: str
    name: str | None
    """None for the module itself, EVERYTHING for a star."""
    local: str
    """Empty if it binds no name of its own."""
    line: int
    passed_on: bool = False
    """A star that other modules see through."""


@dataclass(slots=True)
class Outline:
    """The top level of a file."""

    definitions: dict[str, list[Definition]] = field(default_factory=dict)
    imports: list[Import] = field(default_factory=list)
    exports: dict[str, str] | None = None
    """The local name of each export. None where every top-level name is one."""
    starred: frozenset[str] | None = None
    """Python's `__all__`."""
    dynamic: dict[bytes, int] = field(default_factory=dict)
    """The lines of the statements that make up exports at run time, by their text."""
    incomplete: bool = False
    """It may have names besides these."""

    def define(self, name: str, definition: Definition) -> None:
        self.definitions.setdefault(name, []).append(definition)


class Use(NamedTuple):
    chain: Chain
    call: Call | None
    origin: Import | None
    """The import that the chain starts from, if that is not a top-level name."""
    line: int
