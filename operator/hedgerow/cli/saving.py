"""Writes what was downloaded. A file appears whole or not at all, and never replaces another."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from hedgerow.cli.files import UnusableInput


def save(blocks: Iterable[bytes], name: str, verify: Callable[[IO[bytes]], None]) -> None:
    """`-` is standard output, which gets nothing until all has arrived and is verified."""
    path = Path(name)
    if name == "-" and sys.stdout.isatty():
        raise UnusableInput("standard output is a terminal; name a file, or use a pipe")
    if name != "-" and os.path.lexists(path):
        raise UnusableInput(f"{name} exists; name a new file")
    try:
        with (
            tempfile.TemporaryDirectory(
                dir=None if name == "-" else path.parent, prefix=".hedgerow-"
            ) as folder,
            tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft,
        ):
            draft.writelines(blocks)
            draft.seek(0)
            verify(draft)
            if name == "-":
                draft.seek(0)
                shutil.copyfileobj(draft, sys.stdout.buffer)
            else:
                os.fsync(draft.fileno())
                path.touch(0o600, exist_ok=False)
                os.replace(draft.name, path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UnusableInput(f"{name}: {error.strerror}") from None
