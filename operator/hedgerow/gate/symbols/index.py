"""The links of every file in one tree, and the files behind each key.

It moves from tree to tree by their difference. The shards never change, so they name files that no longer
have a link; whoever reads the index checks each file's links.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from hedgerow.gate.symbols import shards, workers
from hedgerow.gate.symbols.blobs import Blobs
from hedgerow.gate.symbols.languages import SUFFIXES, is_source
from hedgerow.gate.symbols.layout import Config, Layout, is_config
from hedgerow.gate.symbols.links import key, keys
from hedgerow.git.command import GitError, git
from hedgerow.git.trees import ancestors

ID_LENGTH = 40
_MOST_WORDS = 200
_FILES_PER_QUESTION = 200
# To read more than this, and nearly all that there are, other processes are quicker.
_MANY_FILES = 1000


class Edit(NamedTuple):
    """A source or configuration file's blob before and after."""

    path: str
    old: str | None
    new: str | None


class Index:
    def __init__(self, blobs: Blobs, tree: str) -> None:
        self.tree = tree
        self.records: dict[str, str] = {}
        """For each path, its blob id and then its links."""
        self.configs: dict[str, Config] = {}
        self.python_roots: dict[str, set[str]] = {}
        """For a name, the folders that have, or once had, a folder of that name with Python in it."""
        self._blobs = blobs
        self._shards: list[shards.Shard] = []
        self._later: dict[int, set[str]] = {}
        self._python_folders: set[str] = set()
        self._layout: Layout | None = None
        self._unread: set[str] = set()
        self._searched: set[str] = set()
        self._wants_all = False
        self._ahead: tuple[str, list[Future[bytes]]] | None = None

    @property
    def layout(self) -> Layout:
        self._layout = self._layout or Layout(self.configs)
        return self._layout

    def add_shard(self, packed: bytes) -> None:
        for path, record in self._unpack(packed):
            self._add(path, record)

    def _unpack(self, packed: bytes) -> Iterable[tuple[str, str]]:
        """Takes in a shard's postings, and returns its records."""
        shard, records = shards.unpack(packed)
        self._shards.append(shard)
        return zip(shard.paths, records, strict=True)

    def add_unread(self, files: Sequence[tuple[str, str]]) -> None:
        """Takes in files whose links are worked out only once a search turns them up."""
        self._blobs.objects.prefetch(blob for _, blob in files)
        for path, blob in files:
            self._add(path, blob)
        self._unread.update(path for path, _ in files if is_source(path))

    def note_folders(self, path: str) -> None:
        """For a path that the index's tree may lack, so that imports of it still resolve."""
        if path.endswith((".py", ".pyi")) and path.rpartition("/")[0] not in self._python_folders:
            self._python_folders.add(path.rpartition("/")[0])
            for folder in ancestors(f"/{path}"):
                root, _, name = folder.rpartition("/")
                self.python_roots.setdefault(name, set()).add(root)

    def _add(self, path: str, record: str) -> None:
        self.records[path] = record
        self.note_folders(path)
        if is_config(path):
            config = self._blobs.config(path, record[:ID_LENGTH])
            if self.configs.get(path) != config:
                self.configs[path], self._layout = config, None

    def move(self, tree: str, edits: Iterable[Edit]) -> None:
        """`edits` lead from the index's tree to `tree`."""
        # Read first: an object that turns out to be missing must leave the index where it was.
        read = [(path, new, self._read(path, new) if new else "") for path, _, new in edits]
        for path, new, links in read:
            self._set(path, new, links)
        self.tree = tree

    def _read(self, path: str, blob: str) -> str:
        if is_config(path):
            self._blobs.config(path, blob)
        return self._blobs.links(path, blob) if is_source(path) else ""

    def _set(self, path: str, blob: str | None, links: str) -> None:
        self._unread.discard(path)
        before = self.records.get(path, "")[ID_LENGTH:]
        if links != before:
            old, new = keys(path, before), keys(path, links)
            for gone in old - new:
                if paths := self._later.get(gone):
                    paths.discard(path)
                    if not paths:
                        del self._later[gone]
            for added in new - old:
                self._later.setdefault(added, set()).add(path)
        if blob:
            self._add(path, blob + links)
        else:
            self.records.pop(path, None)
            if self.configs.pop(path, None) is not None:
                self._layout = None

    def find(self, prefix: str) -> set[str]:
        """At least the files with a link that starts so."""
        wanted = key(prefix)
        found = set(self._later.get(wanted, ()))
        for shard in self._shards:
            found.update(shard.find(wanted))
        return found

    def has(self, prefix: str) -> bool:
        wanted = key(prefix)
        return wanted in self._later or any(shard.has(wanted) for shard in self._shards)

    def links(self, path: str) -> str:
        if path in self._unread:
            self.read([path])
        return self.records.get(path, "")[ID_LENGTH:]

    @property
    def complete(self) -> bool:
        return not self._unread

    def expect(self, questions: int) -> None:
        """Searches for so many files would turn up most of the others, so all are read, and from now on."""
        if questions * _FILES_PER_QUESTION > len(self.records):
            self._wants_all = True
            self._read_ahead(len(self._unread))

    def _read_ahead(self, files: int) -> None:
        if not self._ahead and files > max(_MANY_FILES, len(self.records) * 3 // 4) and workers.COUNT > 1:
            self._ahead = self.tree, shards.start(self._blobs.objects.git_dir, self.tree, 1)

    def read(self, paths: Iterable[str] | None = None) -> None:
        wanted = self._unread.intersection(self._unread if paths is None else paths)
        self._read_ahead(len(wanted))
        if self._ahead:
            (tree, building), self._ahead = self._ahead, None
            if tree == self.tree:
                for packed in [shard.result() for shard in building]:
                    self.records.update(self._unpack(packed))
                self._unread.clear()
                return
        for path in wanted:
            blob = self.records[path][:ID_LENGTH]
            self._set(path, blob, self._read(path, blob))

    def search(self, words: set[str], folders: set[str]) -> bool:
        """Reads the files with one of the words or below one of the folders. False if that is not new."""
        words, below = words - self._searched, tuple(folders - self._searched)
        if self._wants_all or len(words) > _MOST_WORDS or any("\n" in word for word in words):
            self.read()
        elif below:
            self.read([path for path in self._unread if f"/{path}".startswith(below)])
        if words and self._unread:
            self.read(self._grep(words))
        self._searched.update(words, below)
        return bool(words or below)

    def _grep(self, words: set[str]) -> list[str]:
        patterns = "\n".join(words).encode(errors="surrogateescape")
        options = [
            "-l",
            "-z",
            "-a",
            "-w",
            "-F",
            "--no-color",
            "--full-name",
            "--no-recurse-submodules",
            "-f",
            "-",
        ]
        files = [f":(top)*{suffix}" for suffix in SUFFIXES]
        try:
            found = git(
                self._blobs.objects.git_dir, "grep", *options, self.tree, "--", *files, input=patterns
            )
        except GitError as error:
            # Status 1 is "no match". Otherwise git cannot see the tree, which may be in a scratch store.
            return [] if error.status == 1 else list(self._unread)
        return [name[ID_LENGTH + 1 :] for name in found.decode(errors="surrogateescape").split("\0")]
