"""The dependency graph of one repository.

A graph shares its `Objects`, so it too is for one thread at a time. Only the first index of a large tree
and the deltas of a large change take long, and those are made by other processes.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cachetools import FIFOCache

from hedgerow.gate.symbols import shards
from hedgerow.gate.symbols.blobs import Blobs
from hedgerow.gate.symbols.clashes import Clash, clashes_in
from hedgerow.gate.symbols.deltas import Deltas
from hedgerow.gate.symbols.index import Edit, Index
from hedgerow.gate.symbols.languages import is_source
from hedgerow.gate.symbols.layout import Layout, is_config
from hedgerow.gate.symbols.meaning import Meanings
from hedgerow.gate.symbols.model import EVERYTHING
from hedgerow.gate.symbols.users import Users
from hedgerow.gate.symbols.view import View
from hedgerow.git import trees
from hedgerow.git.objects import Objects, UnreadableObject

# Up to here, reading the files in this process is quicker than starting another.
FEW_FILES = 500
# From here, a new index is quicker than moving the old one, and spares this process the work.
MANY_CHANGES = 5000
_REMEMBERED_EDITS = 20_000


class Symbol(NamedTuple):
    name: str
    users: frozenset[str]


class Unknown(NamedTuple):
    name: str
    path: str
    reason: str


class Analysis(NamedTuple):
    symbols: Sequence[Symbol] = ()
    unknown: Sequence[Unknown] = ()
    clashes: Sequence[Clash] = ()


class Graph:
    def __init__(self, objects: Objects, cache_dir: Path | None) -> None:
        self._objects = objects
        self._cache_dir = cache_dir
        self._saving = threading.Lock()
        self._forget()

    def close(self) -> None:
        """Frees the memory. The index on disk stays."""
        self._forget()

    def let_go(self) -> None:
        self._blobs.let_go()

    def _forget(self) -> None:
        self._blobs = Blobs(self._objects)
        self._index: Index | None = None
        self._deltas = Deltas(self._blobs)
        # For a tree, the one that the index first reached it from, and the edits in between.
        self._steps: FIFOCache[str, tuple[str, list[Edit]]] = FIFOCache(
            _REMEMBERED_EDITS, lambda step: len(step[1]) + 1
        )
        # For a tree whose step was harmless, an earlier tree from which every step was.
        self._harmless: FIFOCache[str, str] = FIFOCache(_REMEMBERED_EDITS)

    def prepare(self, tree: str) -> None:
        """Sees to it that the index on disk is near the tree. It alone may be called from any thread."""
        with self._saving, closing(Objects(self._objects.git_dir)) as objects:
            large = next(islice(shards.listed(objects, tree), FEW_FILES, None), None)
            if large and self._cache_dir and not _is_near(objects, shards.load(self._cache_dir), tree):
                shards.save(self._cache_dir, tree, shards.build(objects.git_dir, tree))

    def warm(self, tree: str) -> None:
        """Indexes a tree in full, so that questions about trees near it are quick."""
        self._at(tree, in_full=True).read()

    def dependents(self, tree: str, paths: Collection[str]) -> frozenset[str]:
        """The files of the tree that import one of the paths, directly or not. The paths need not exist."""
        index, paths = self._at(tree), set(paths)
        for path in paths:
            index.note_folders(path)
        found = Users(View(self._blobs, index, tree, index.layout, paths)).dependents(paths)
        return frozenset(path for path in found if path in index.records)

    def analyse(
        self,
        start: str,
        head: str,
        onto: str,
        merged: str,
        ours: Sequence[trees.Change],
        landing: Sequence[trees.Change],
        theirs: Callable[[], Sequence[trees.Change]],
    ) -> Analysis:
        """`ours` and `theirs()` lead from `start` to `head` and `onto`; `landing` leads on to `merged`."""
        edits = self._as_edits(ours)
        if not edits:
            return Analysis()
        self._deltas.expect(edits)
        # A first index that will not be kept can start at `merged`, and read only what it is asked about.
        if self._index.tree != merged if self._index else self._cache_dir:
            self._arrive(onto, merged, edits if (start, head) == (onto, merged) else self._as_edits(landing))
        index = self._at(merged)
        for edit in edits:
            index.note_folders(edit.path)
        index.expect(sum(bool(edit.old) for edit in edits))
        deltas = {edit.path: self._deltas.of(edit) for edit in edits if is_source(edit.path)}
        users = Users(
            View(self._blobs, index, merged, index.layout, {edit.path for edit in edits if not edit.new})
        )
        found = users.of_symbols(
            (path, name)
            for path, delta in deltas.items()
            for name in (delta.changed | delta.rebound) - {EVERYTHING}
        )
        found |= {
            (path, EVERYTHING): users.importers(path) for path in deltas if EVERYTHING in deltas[path].changed
        }
        symbols = [
            Symbol(f"symbol:{path}#{name}", frozenset(files))
            for (path, name), files in sorted(found.items())
            if files or name in deltas[path].changed
        ]
        unknown = [
            Unknown(f"symbol:{path}#{EVERYTHING}", path, f"other files import it, and {delta.doubt}")
            for path, delta in deltas.items()
            if delta.doubt and users.is_imported(path)
        ]
        if start == onto or (all(map(self._is_harmless, edits)) and self._only_harmless_steps(start, onto)):
            return Analysis(symbols, unknown)
        others = self._as_edits(theirs())
        self._deltas.expect(edit for edit in others if edit.old)
        for edit in others:
            index.note_folders(edit.path)
        clashes = [
            *self._clashes(index, head, edits, others, by_candidate=True),
            *self._clashes(index, onto, others, edits, by_candidate=False),
        ]
        return Analysis(symbols, unknown, clashes)

    def _clashes(
        self, index: Index, tree: str, adding: list[Edit], breaking: list[Edit], *, by_candidate: bool
    ) -> Iterator[Clash]:
        """The uses that `adding`, which led to `tree`, brought in and that `breaking` breaks."""
        breaking = [edit for edit in breaking if not self._is_harmless(edit)]
        adding = [edit for edit in adding if edit.new and is_source(edit.path)] if breaking else []
        if not adding:
            return
        merged = View(self._blobs, index, index.tree, index.layout)
        own = View(self._blobs, index, tree, self._layout_before(index, breaking))
        own_meanings, merged_meanings = Meanings(own), Meanings(merged)
        for edit in self._suspects(index, adding, breaking):
            yield from clashes_in(edit, own_meanings, merged_meanings, by_candidate=by_candidate)

    def _suspects(self, index: Index, adding: list[Edit], breaking: list[Edit]) -> list[Edit]:
        """Those of `adding` that are worth parsing in full."""
        if not all(is_source(edit.path) for edit in breaking):
            return adding
        deltas = {edit.path: self._deltas.of(edit) for edit in breaking}
        users = Users(View(self._blobs, index, index.tree, index.layout, deltas))
        if not index.complete and len(adding) <= FEW_FILES // 10:
            return adding
        # Searching back from each of many edits costs more than looking ahead from a few files.
        near = users.within_reach([edit.path for edit in adding]) if len(adding) < len(deltas) else None
        reachable = deltas.keys() if near is None else deltas.keys() & near
        paths = set(deltas).union(
            *users.of_symbols((path, name) for path in reachable for name in deltas[path].reshaped).values()
        )
        if sweeping := [path for path, delta in deltas.items() if delta.sweeping]:
            if len(adding) <= FEW_FILES // 10:
                return adding
            paths |= users.dependents(sweeping)
        members = {name for delta in deltas.values() for name in delta.members}
        return [
            edit
            for edit in adding
            if edit.path in paths or any(users.mentions(edit.path, name) for name in members)
        ]

    def _layout_before(self, index: Index, edits: list[Edit]) -> Layout:
        if not any(is_config(edit.path) for edit in edits):
            return index.layout
        configs = dict(index.configs)
        for path, old, _ in edits:
            configs.pop(path, None)
            if old and is_config(path):
                configs[path] = self._blobs.config(path, old)
        return Layout(configs)

    def _is_harmless(self, edit: Edit) -> bool:
        """No use that worked before the edit can fail after it."""
        if not edit.old:
            return True
        if is_source(edit.path):
            return self._deltas.of(edit).harmless
        return bool(
            edit.new and self._blobs.config(edit.path, edit.old) == self._blobs.config(edit.path, edit.new)
        )

    def _only_harmless_steps(self, start: str, onto: str) -> bool:
        """Whether the index got from `start` to `onto` by harmless edits. That spares a diff."""
        route: dict[str, list[Edit]] = {}
        tree = onto
        while start not in (tree, self._harmless.get(tree)):
            if tree in route or tree not in self._steps:
                return False
            route[tree] = self._steps[tree][1]
            tree = self._steps[tree][0]
        for tree, edits in reversed(route.items()):
            if not (tree in self._harmless or all(map(self._is_harmless, edits))):
                return False
            self._harmless[tree] = start
        return True

    def _as_edits(self, changes: Iterable[trees.Change]) -> list[Edit]:
        edits = [
            Edit(path, old.id if old and old.is_file else None, new.id if new and new.is_file else None)
            for path, old, new in changes
            if is_source(path) or is_config(path)
        ]
        edits = [edit for edit in edits if edit.old != edit.new]
        self._objects.prefetch(blob for edit in edits for blob in edit[1:] if blob)
        return edits

    def _arrive(self, onto: str, merged: str, edits: list[Edit]) -> None:
        """Moves the index to `merged` by way of `onto`, which is what later trees will be near."""
        self._step(self._at(onto), merged, edits)

    def _step(self, index: Index, tree: str, edits: list[Edit]) -> None:
        if tree != index.tree and tree not in self._steps and len(edits) < MANY_CHANGES:
            self._steps[tree] = (index.tree, edits)
            self._harmless.pop(tree, None)
        index.move(tree, edits)

    def _at(self, tree: str, *, in_full: bool = False) -> Index:
        index = self._index = self._index or self._load()
        if index and (index.complete or not in_full):
            # Git may have pruned the tree that the index is at.
            with suppress(UnreadableObject, trees.TooLarge):
                if index.tree != tree:
                    self._step(index, tree, self._route(index.tree, tree))
                return index
        self._index = None
        self._index = self._build(tree, in_full or self._cache_dir is not None)
        return self._index

    def _route(self, old: str, new: str) -> list[Edit]:
        if (step := self._steps.get(new)) and step[0] == old:
            return step[1]
        if (step := self._steps.get(old)) and step[0] == new:
            return [Edit(path, after, before) for path, before, after in step[1]]
        return self._as_edits(trees.diff(self._objects, old, new, MANY_CHANGES))

    def _load(self) -> Index | None:
        with self._saving:
            saved = shards.load(self._cache_dir) if self._cache_dir else None
        with suppress(UnreadableObject):
            return self._unpack(*saved) if saved else None
        return None

    def _unpack(self, tree: str, packed: list[bytes]) -> Index:
        index = Index(self._blobs, tree)
        while packed:
            index.add_shard(packed.pop())
        return index

    def _build(self, tree: str, in_full: bool) -> Index:
        files = list(islice(shards.listed(self._objects, tree), FEW_FILES + 1 if in_full else None))
        if len(files) > FEW_FILES and in_full:
            self._objects.prefetch(blob for _, blob in shards.listed(self._objects, tree))
            with self._saving:
                packed = shards.build(self._objects.git_dir, tree)
                if self._cache_dir:
                    shards.save(self._cache_dir, tree, packed)
            return self._unpack(tree, packed)
        index = Index(self._blobs, tree)
        index.add_unread(files)
        if len(files) <= FEW_FILES:
            index.read()
        return index


def _is_near(objects: Objects, saved: tuple[str, list[bytes]] | None, tree: str) -> bool:
    if saved is None:
        return False
    try:
        trees.diff(objects, saved[0], tree, MANY_CHANGES)
    except (UnreadableObject, trees.TooLarge):
        return False
    return True
