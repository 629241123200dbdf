"""Finds where a head left its target."""

from bisect import bisect_left
from collections.abc import Container
from itertools import islice

from hedgerow.git.objects import Objects


def start_of(objects: Objects, base: str, head: str, own: Container[str], onto: str) -> str | None:
    """The newest commit on the first-parent chain of `onto` that `head` contains; None if there is none.

    `head` descends from `base`, and `own` is `objects.since(base, head)`.
    """
    for commit in objects.first_parents(onto):
        if commit in own and objects.is_ancestor(base, commit):
            return commit
        if commit in own or objects.time_of(commit) < objects.time_of(base):
            break
    # The base is off the chain, or the dates are wrong.
    start = _search(objects, head, onto)
    # A merge can move the base to the target's second parent. What led up to it is still not the head's work.
    if (start is None or objects.is_ancestor(start, base)) and objects.is_ancestor(base, onto):
        return base
    return start


def _search(objects: Objects, head: str, onto: str) -> str | None:
    """Doubles its stride along the chain, then bisects: below one contained commit, all are."""
    chain = objects.first_parents(onto)
    stride = 1
    while stretch := list(islice(chain, stride)):
        if objects.is_ancestor(stretch[-1], head):
            return stretch[bisect_left(stretch, True, key=lambda commit: objects.is_ancestor(commit, head))]
        stride *= 2
    return None
