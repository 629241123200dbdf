"""Artifacts, transcripts and check logs, stored by digest beside the ledger."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Container
from pathlib import Path

TAIL_BYTES = 4096


class Artifacts:
    """Safe to use from any thread: a file appears whole, under its final name, or not at all."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory.mkdir(exist_ok=True)

    def path(self, digest: str) -> Path:
        return self._directory / bytes.fromhex(digest.removeprefix("sha256:")).hex()

    def put(self, content: bytes) -> str:
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        descriptor, draft = tempfile.mkstemp(dir=self._directory)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, self.path(digest))
        except OSError:
            os.unlink(draft)
            raise
        folder = os.open(self._directory, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return digest

    def tail(self, digest: str) -> str:
        with self.path(digest).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
            return file.read().decode(errors="replace")

    def sweep(self, keep: Container[str], before: float) -> None:
        for path in self._directory.iterdir():
            with contextlib.suppress(FileNotFoundError):  # A draft has got its name since the listing.
                if f"sha256:{path.name}" not in keep and path.stat().st_mtime < before:
                    path.unlink()
