"""Whether two contracts could own one path. It is decided on the patterns, not on today's files."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from hedgerow.contract.globs import DEEP, STAR, Glob, expand, is_wild, sample
from hedgerow.contract.patterns import PathSet
from hedgerow.contract.scope import Access, Scope
from hedgerow.contract.sieve import might_meet
from hedgerow.contract.witness import Search

_FEW_PAIRS = 16


def overlap(a: Scope, b: Scope) -> str | None:
    """A path that both would own, letter case aside. Raises `PatternError` past the limit of work."""
    search = None
    for one, other in _pairs(a, b):
        search = search or Search([*a.exclusions, *b.exclusions], any_case=True)
        if _barred(one, a, b) or _barred(other, a, b):
            continue
        # Most overlaps are one grant inside another, and need no search.
        for guess in (sample(one), sample(other)):
            if _both_own(guess, a, b):
                return guess
        if (path := search.witness(one, other)) is not None:
            # The shortest match of `*.md` is `.md`, which reads badly.
            folder, slash, name = path.rpartition("/")
            named = f"{folder}{slash}x{name}"
            return named if name.startswith(".") and _both_own(named, a, b) else path
    return None


def covers(outer: Sequence[str], pattern: str) -> bool:
    """Whether `outer` grants every path that `pattern` does. Raises `PatternError` past the limit of work."""
    search = Search([_granted(tuple(outer))], any_case=False)
    return all(search.witness(glob, (STAR, DEEP)) is None for glob in expand(pattern))


@lru_cache(maxsize=64)
def _granted(patterns: tuple[str, ...]) -> PathSet:
    return PathSet(patterns)


def _pairs(a: Scope, b: Scope) -> Iterator[tuple[Glob, Glob]]:
    """The grants that might share a path, as they were written."""
    if len(a.globs) > len(b.globs):
        a, b = b, a
    few = len(a.globs) * len(b.globs) <= _FEW_PAIRS
    for glob, written in a.globs:
        if few:
            yield from ((written, theirs) for other, theirs in b.globs if might_meet(glob, other))
        else:
            yield from ((written, b.globs[number][1]) for run in b.sieve.near(glob) for number in run)


def _barred(glob: Glob, a: Scope, b: Scope) -> bool:
    """Whether the file or folder that holds all of a glob's matches is denied outright."""
    depth = next((n for n, segment in enumerate(glob) if segment == DEEP or is_wild(segment)), len(glob))
    root = "/".join(glob[:depth])
    return bool(root) and any(denial.matches(root) for scope in (a, b) for denial in scope.exclusions[:2])


def _both_own(path: str, a: Scope, b: Scope) -> bool:
    return a.access(path) is Access.ALLOWED and b.access(path) is Access.ALLOWED
