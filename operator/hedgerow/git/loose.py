"""Writes loose objects.

libgit2 can only sync for the whole process, one object at a time, and holds the GIL while it waits.
"""

import hashlib
import os
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

_OPEN_FILES = 64


def frame(kind: str, data: bytes) -> tuple[str, bytes]:
    """An object's id, and the bytes that the id is the hash of."""
    framed = b"%s %d\0%s" % (kind.encode(), len(data), data)
    return hashlib.sha1(framed).hexdigest(), framed


def store(directory: Path, framed: Mapping[str, bytes], *, durable: bool) -> None:
    """Each object is complete, and with `durable` on the disk, before it has its name."""
    waiting = iter(framed.items())
    while batch := dict(islice(waiting, _OPEN_FILES)):
        _store(str(directory), batch, durable)


def _store(directory: str, framed: Mapping[str, bytes], durable: bool) -> None:
    folders = {f"{directory}/{oid[:2]}" for oid in framed}
    for folder in list(folders):
        with suppress(FileExistsError):
            os.mkdir(folder)
            folders.add(directory)
    # `git prune` clears away files with this prefix, should we die here.
    suffix = f"tmp_obj_{os.urandom(6).hex()}"
    drafts = {oid: f"{directory}/{oid[:2]}/{suffix}{oid[2:]}" for oid in framed}
    with ExitStack() as stack:
        files = [stack.enter_context(open(draft, "xb")) for draft in drafts.values()]
        for file, data in zip(files, framed.values(), strict=True):
            file.write(zlib.compress(data, 1))
            file.flush()
        # Syncing after all the writes lets the file system commit them together.
        for file in files if durable else ():
            os.fsync(file.fileno())
    for oid, draft in drafts.items():
        os.replace(draft, f"{directory}/{oid[:2]}/{oid[2:]}")
    for folder in folders if durable else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
