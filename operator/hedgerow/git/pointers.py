"""Git LFS pointers: the small files that stand in git for content that is stored elsewhere."""

import re

from hedgerow.git.objects import Objects
from hedgerow.git.trees import Entry

# Git LFS reads no larger file as a pointer, and the `oid` line alone is longer than the minimum.
_SIZES = range(80, 1025)
_POINTER = re.compile(
    rb"\s*+(?:ext-.*+\s++)*+version https?://"
    rb"(git-lfs\.github\.com/spec|hawser\.github\.com/spec|git-media\.io/v)/"
)


def is_pointer(objects: Objects, entry: Entry | None) -> bool:
    if entry is None or not entry.is_file or objects.size(entry.id) not in _SIZES:
        return False
    content = objects.read(entry.id)
    return b"\noid " in content and _POINTER.match(content) is not None
