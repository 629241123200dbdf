"""The deltas of edits. Each is worked out once, and those of a large change by other processes."""

import marshal
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path

from hedgerow.gate.symbols import workers
from hedgerow.gate.symbols.blobs import Blobs, read_source
from hedgerow.gate.symbols.delta import Delta, delta_of
from hedgerow.gate.symbols.index import Edit
from hedgerow.gate.symbols.languages import is_source, language_of
from hedgerow.git.objects import Objects, UnreadableObject

_REMEMBERED = 20_000
# A file's size says little of the time that its edit takes, so the first few are timed.
_SAMPLE_SECONDS = 0.02
# Less than this would not pay for starting a process.
_SPREAD_SECONDS = 0.25


class Deltas:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._known: dict[Edit, Delta] = {}
        self._ahead: list[tuple[Sequence[Edit], Future[bytes]]] = []

    def expect(self, edits: Iterable[Edit]) -> None:
        """Begins with edits that are about to be asked for."""
        self._collect()
        wanted = [edit for edit in edits if edit not in self._known and is_source(edit.path)]
        wanted.sort(key=lambda edit: edit.new or edit.old or "")  # As good as shuffled, for a fair sample.
        began = time.thread_time()
        for done, edit in enumerate(wanted if workers.COUNT > 1 else (), 1):
            self.of(edit)
            spent, left = time.thread_time() - began, len(wanted) - done
            if spent > _SAMPLE_SECONDS and spent * left / (done + 1) > _SPREAD_SECONDS:
                shares = [wanted[done + n :: workers.COUNT] for n in range(min(left, workers.COUNT))]
                jobs = [partial(_pack, self._blobs.objects.git_dir, share) for share in shares]
                self._ahead = list(zip(shares, workers.start(jobs), strict=True))
                return

    def of(self, edit: Edit) -> Delta:
        if edit not in self._known:
            self._collect()
        if (delta := self._known.get(edit)) is None:
            # Asked once for each of the target's edits, so a plain dictionary that starts afresh when full.
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            old, new = (self._blobs.source(blob) if blob else None for blob in edit[1:])
            delta = self._known[edit] = delta_of(language_of(edit.path), old, new)
        return delta

    def _collect(self) -> None:
        while self._ahead:
            share, packed = self._ahead.pop()
            # The share of a process that was killed, or could not start, is done here.
            with suppress(UnreadableObject, OSError):
                self._known.update(zip(share, map(Delta._make, marshal.loads(packed.result())), strict=True))


def _pack(git_dir: Path, edits: Sequence[Edit]) -> bytes:
    objects = Objects(git_dir)
    deltas = (
        delta_of(language_of(path), *(read_source(objects, blob) if blob else None for blob in blobs))
        for path, *blobs in edits
    )
    return marshal.dumps([tuple(delta) for delta in deltas])
