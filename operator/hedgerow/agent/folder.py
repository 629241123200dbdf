"""Files in a folder that the runner can write to. No step of a path may be a symbolic link."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _parent(self, name: str, create: bool = False) -> Iterator[tuple[int, str]]:
        *steps, last = name.split("/")
        if ".." in (*steps, last) or name.startswith("/"):
            raise PermissionError(f"{name!r} is outside {self.path}")
        folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for step in filter(None, steps):
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=folder)
                below = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(folder)
                folder = below
            yield folder, last
        finally:
            os.close(folder)

    def stat(self, name: str) -> os.stat_result | None:
        try:
            with self._parent(name) as (folder, last):
                return os.lstat(last, dir_fd=folder)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def link(self, name: str) -> str:
        with self._parent(name) as (folder, last):
            return os.readlink(last, dir_fd=folder)

    def make_link(self, name: str, target: str) -> None:
        with self._parent(name, create=True) as (folder, last):
            os.symlink(target, last, dir_fd=folder)

    def open(self, name: str) -> BinaryIO:
        with self._parent(name) as (folder, last):
            # Without O_NONBLOCK, a named pipe would hold us for good.
            descriptor = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise PermissionError(f"{name!r} is not a regular file")
        return os.fdopen(descriptor, "rb")

    def read(self, name: str, limit: int) -> bytes:
        """The start of a file, or nothing if there is no such regular file."""
        try:
            with self.open(name) as file:
                return file.read(limit)
        except OSError:
            return b""

    @contextmanager
    def replacing(self, name: str) -> Iterator[BinaryIO]:
        """Write a file, which appears whole or not at all."""
        draft = f".draft-{os.urandom(8).hex()}"
        with self._parent(name, create=True) as (folder, last):
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    yield file
                os.replace(draft, last, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def write(self, name: str, text: str) -> None:
        with self.replacing(name) as file:
            file.write(text.encode())
