"""A runner's output so far, as its sidecar sends it. It becomes the transcript when the pod is gone.

The file starts with the position, in all of the output, of its first byte. So a piece may come twice.
"""

import os
from pathlib import Path

from hedgerow.contract.workspace import MAX_LOG_BYTES
from hedgerow.ledger.files import write_whole

_HEADER = 8


class Spool:
    """One caller at a time may add to it."""

    def __init__(self, ledger: Path, attempt: str) -> None:
        self._path = ledger / "spools" / attempt

    def add(self, position: int, piece: bytes) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("a+b") as file:
            size = file.tell() - _HEADER
            file.seek(0)
            end = int.from_bytes(file.read(_HEADER)) + size
            if size < 0 or position > end:
                self._begin(position, piece)
            elif size + len(piece) > 2 * MAX_LOG_BYTES:
                kept = self.read()
                self._begin(end - len(kept), kept + piece[end - position :])
            else:
                file.write(piece[end - position :])
                file.flush()
                os.fsync(file.fileno())

    def _begin(self, position: int, content: bytes) -> None:
        write_whole(self._path, position.to_bytes(_HEADER) + content)

    def read(self) -> bytes:
        try:
            with self._path.open("rb") as file:
                file.seek(max(_HEADER, file.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
                return file.read()
        except FileNotFoundError:
            return b""

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
