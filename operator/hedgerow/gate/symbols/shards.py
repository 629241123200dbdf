"""Indexes a whole tree in worker processes, and keeps the result on disk."""

import hashlib
import marshal
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hedgerow.gate.symbols import workers
from hedgerow.gate.symbols.blobs import read_source
from hedgerow.gate.symbols.languages import is_source
from hedgerow.gate.symbols.layout import is_config
from hedgerow.gate.symbols.links import keys, links_of
from hedgerow.git import trees
from hedgerow.git.objects import Objects

_FILE = "graph.index"


class Shard(NamedTuple):
    paths: list[str]
    postings: memoryview
    """Sorted. Each is a key in its upper half, and the place of a path in its lower."""

    def has(self, key: int) -> bool:
        start = bisect_left(self.postings, key << 32)
        return start < len(self.postings) and self.postings[start] >> 32 == key

    def find(self, key: int) -> list[str]:
        postings = self.postings
        start = bisect_left(postings, key << 32)
        if start == len(postings) or postings[start] >> 32 != key:
            return []
        return [
            self.paths[item & 0xFFFFFFFF]
            for item in postings[start : bisect_left(postings, key + 1 << 32, start)]
        ]


def unpack(packed: bytes) -> tuple[Shard, list[str]]:
    """A shard, and each of its files' blob id and links."""
    paths, records, postings = marshal.loads(packed)
    return Shard(paths, memoryview(postings).cast("Q")), records


def listed(objects: Objects, tree: str) -> Iterator[tuple[str, str]]:
    """The path and blob of each file that the graph reads."""
    for folder in trees.folders(objects, tree, lambda folder: not folder.endswith("node_modules")):
        yield from read_among(trees.files_among(*folder))


def read_among(files: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [file for file in files if is_source(file[0]) or is_config(file[0])]


def build(git_dir: Path, tree: str) -> list[bytes]:
    """It gives way to other work, as an index that is built ahead should."""
    return [shard.result() for shard in start(git_dir, tree, 10)]


def start(git_dir: Path, tree: str, niceness: int) -> list[Future[bytes]]:
    count = workers.COUNT
    return workers.start([partial(_pack, git_dir, tree, number, count) for number in range(count)], niceness)


def _pack(git_dir: Path, tree: str, number: int, count: int) -> bytes:
    objects = Objects(git_dir)
    paths, records, postings = [], [], array("Q")
    for place, (path, blob) in enumerate(islice(listed(objects, tree), number, None, count)):
        links = links_of(path, read_source(objects, blob)) if is_source(path) else ""
        paths.append(path)
        records.append(blob + links)
        postings.extend([key << 32 | place for key in keys(path, links)])
    return marshal.dumps((paths, records, array("Q", sorted(postings)).tobytes()))


@cache
def _version() -> bytes:
    """An index that other code wrote counts as damaged."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sys.version.encode() + code).digest()


def _digest(data: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(_version())
    digest.update(data)
    return digest.digest()


def save(folder: Path, tree: str, shards: list[bytes]) -> None:
    """Replaces the one index in the folder. A full or read-only disk only costs the next start its speed."""
    data, draft = marshal.dumps((tree, shards)), folder / f"{_FILE}.new"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.writelines([_digest(data), data])
            draft.replace(folder / _FILE)
        finally:
            draft.unlink(missing_ok=True)


def load(folder: Path) -> tuple[str, list[bytes]] | None:
    try:
        data = memoryview((folder / _FILE).read_bytes())
    except OSError:
        return None
    return marshal.loads(data[32:]) if data[:32] == _digest(data[32:]) else None
