"""Small files on the operator's volume."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """After a crash it has the old content or the new. Some hold keys, so only we may read it."""
    with (draft := path.with_suffix(".new")).open("wb") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
