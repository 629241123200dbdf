"""Searches for a path that two globs match and that no exclusion does.

Each glob is an automaton over the path's characters, with a `/` after every segment. The search walks
both at once, breadth first, so the answer is exact and short. Exclusions have to be tracked as sets of
states, which can be costly, so one joins the search only after it has ruled out an answer.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count

from hedgerow.contract.globs import DEEP, ONE, STAR, Glob, PatternError, fold_each, nfc, sample
from hedgerow.contract.patterns import PathSet

MAX_STEPS = 200_000
_STEPS_PER_PAIR = 4

_INSIDE = "\ud803"  # Follows DEEP: partway through one of its segments.
_END = "\ud804"
_MARKS = frozenset((STAR, ONE, DEEP, _INSIDE, _END))
_NAMED = 3  # A segment so far has 0, 1 or 2 dots and nothing else, or is a real name.

_State = tuple[int, int, int, frozenset[int]]


class TooIntricate(PatternError):
    """The search passed its limit."""

    def __init__(self, example: str) -> None:
        super().__init__(f"the patterns take more than {MAX_STEPS:,} steps to compare; simplify them")
        self.example = example
        """A path that the grants share, or the nearest known."""


def _program(glob: Glob) -> str:
    return "".join(DEEP + _INSIDE if segment == DEEP else segment + "/" for segment in glob) + _END


def _settle(program: str, place: int) -> list[int]:
    """The place, and those after it that are reached by matching nothing."""
    places = [place]
    while program[place] in (STAR, DEEP):
        place += 1 if program[place] == STAR else 2
        places.append(place)
    return places


def _advance(program: str, place: int, character: str) -> list[int]:
    token = program[place]
    if token == character:
        return _settle(program, place + 1)
    if character == "/":
        return _settle(program, place - 1) if token == _INSIDE else []
    if token in (ONE, DEEP):
        return _settle(program, place + 1)
    return _settle(program, place) if token in (STAR, _INSIDE) else []


class Search:
    """One budget of steps, spent on any number of pairs of globs."""

    def __init__(self, exclusions: Sequence[PathSet], *, any_case: bool) -> None:
        self._exclusions = exclusions
        self._key: Callable[[str], str] = fold_each if any_case else str
        self._steps = 0
        self._example = ""

    def begin(self, glob: Glob) -> None:
        """Counts a pair of globs, even one that will need no search."""
        self._example = sample(glob)
        self._spend(_STEPS_PER_PAIR)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooIntricate(self._example)

    def witness(self, a: Glob, b: Glob) -> str | None:
        """A path that both match, spelled as they spell it."""
        spelled = _program(a), _program(b)
        excluded: list[Glob] = []
        while (path := self._shortest(spelled, excluded)) is not None:
            self._example = path
            fresh = [glob for glob in self._excluding(path) if glob not in excluded]
            if not fresh:
                return path
            excluded += fresh
        return None

    def _excluding(self, path: str) -> Iterator[Glob]:
        return (found[1] for exclusion in self._exclusions if (found := exclusion.find(path)))

    def _shortest(self, spelled: tuple[str, str], excluded: list[Glob]) -> str | None:
        a, b = map(self._key, spelled)
        programs = [_program(glob) for glob in excluded]
        bans = "".join(programs)
        banned: set[int] = set()
        offset = 0
        for program in programs:
            banned.update(_settle(bans, offset))
            offset += len(program)
        # Where the grants leave the choice open, a character that no exclusion names is always the best.
        filler = next(c for c in chain("xyzqw0123456789", map(chr, count(0x4E00))) if c not in bans)

        paths: dict[_State, str] = {
            (i, j, 0, frozenset(banned)): "" for i in _settle(a, 0) for j in _settle(b, 0)
        }
        line = deque(paths)
        while line:
            i, j, dots, places = state = line.popleft()
            self._spend(1 + len(places) // 2)
            if any(bans.startswith(DEEP + _INSIDE + _END, place) for place in places):
                continue  # Everything from here on is excluded.
            if a[i] == b[j] == _END and not any(bans[place] == _END for place in places):
                return nfc(paths[state][:-1])
            if a[i] not in _MARKS:
                options = [(a[i], spelled[0][i])]
            elif b[j] not in _MARKS:
                options = [(b[j], spelled[1][j])]
            else:
                options = [(filler, filler), ("/", "/")]
            for character, shown in options:
                if character == "/" and dots != _NAMED:
                    continue
                pairs = [(m, n) for m in _advance(a, i, character) for n in _advance(b, j, character)]
                if not pairs:
                    continue
                after = 0 if character == "/" else min(dots + 1, _NAMED) if character == "." else _NAMED
                moved = frozenset(n for place in places for n in _advance(bans, place, character))
                for m, n in pairs:
                    if (following := (m, n, after, moved)) not in paths:
                        paths[following] = paths[state] + shown
                        line.append(following)
        return None
