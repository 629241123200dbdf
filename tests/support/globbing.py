"""Small patterns and paths, and a matcher that shares no code with the product's."""

import re
from itertools import product

from hypothesis import strategies as st

_NAMES = ["a", "b", "A", "z", "ab", "ba", "aa", ".a", "aba"]
PATHS = ["/".join(names) for depth in (1, 2, 3) for names in product(_NAMES, repeat=depth)]

_pieces = st.sampled_from(["a", "a", "b", "A", "*", "*", "?", ".a", "{a,b}", "{a/b,*}"])
_segments = st.one_of(st.just("**"), _pieces, st.lists(_pieces, min_size=1, max_size=3).map("".join))
_wide = st.lists(_segments, min_size=1, max_size=3).map("/".join)
patterns = st.one_of(_wide, _wide, _wide, st.sampled_from(PATHS[:90]).map(lambda path: path + "{$}"))


def _choices(pattern):
    found = re.search(r"\{([^{}$]*)\}", pattern)
    if not found:
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return [text for choice in found[1].split(",") for text in _choices(before + choice + after)]


def _expression(pattern, denial):
    def translate(token):
        if token[1]:
            return "(.+/)?"
        return {"*": "[^/]*", "?": "[^/]", ".": r"\."}.get(token[0], ".*")

    text = re.sub(r"((?<![^/])\*\*+/)|\*+|[?.]", translate, pattern.removesuffix("{$}"))
    below = denial or not re.search(r"[*?$]", pattern.rpartition("/")[2])
    return text + ("(/.+)?" if below else "")


def oracle(listed, *, denial=False, any_case=False):
    """A function that says whether any of the patterns matches a path."""
    choices = [_expression(choice, denial) for pattern in listed for choice in _choices(pattern)]
    expression = re.compile("|".join(choices) or "(?!)", re.IGNORECASE if denial or any_case else 0)
    return lambda path: bool(expression.fullmatch(path))
