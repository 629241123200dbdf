"""Finds the one change of a batch that the upstream will not take, as for a secret in it. No I/O."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


class Refusals:
    def __init__(self) -> None:
        self.suspects: set[str] = set()
        """They were in a refused batch, so each goes by itself."""
        self._aside: dict[str, None] = {}
        """Refused alone since the last landing, oldest first."""
        self._overtaken: set[str] = set()
        """Refused alone before a landing, so the upstream does take other work."""

    def refused(self, batch: Sequence[str]) -> str | None:
        """The candidate to send back, if this proves that it is at fault."""
        self.suspects.update(batch)
        if len(batch) != 1:
            return None
        self._aside.pop(batch[0], None)
        self._aside[batch[0]] = None
        return batch[0] if batch[0] in self._overtaken else None

    def landed(self) -> None:
        self._overtaken |= self._aside.keys()
        self._aside.clear()

    def eligible(self, queued: Mapping[str, T]) -> Mapping[str, T]:
        """Those refused alone wait behind all others, and then take turns."""
        if not (self._aside and queued):
            return queued
        others = {name: candidate for name, candidate in queued.items() if name not in self._aside}
        return others or next({name: queued[name]} for name in self._aside if name in queued)

    def keep(self, names: set[str]) -> None:
        self.suspects &= names
        self._overtaken &= names
        self._aside = {name: None for name in self._aside if name in names}
