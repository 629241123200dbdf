"""Values that only this operator can compute, and that it computes again after a restart."""

import hmac
import json
import secrets
from pathlib import Path

from hedgerow.ledger.files import write_whole


class Seal:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            write_whole(path, secrets.token_bytes(32))
        self._key = path.read_bytes()

    def __call__(self, *parts: str) -> str:
        return hmac.new(self._key, json.dumps(parts).encode(), "sha256").hexdigest()
