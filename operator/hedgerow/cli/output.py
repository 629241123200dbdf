"""Writes manifests for users."""

import io
import sys

from hedgerow.cli.saving import save


def write(text: str, to: str) -> None:
    """To a new file, or `-`. Manifests are UTF-8, whatever the terminal is."""
    if to != "-":
        save([text.encode()], to, lambda file: None)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(text)
