"""Values that only this operator can compute, and that it computes again after a restart."""

import hmac
import json
import os
import secrets
from pathlib import Path


class Seal:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            with (draft := path.with_suffix(".new")).open("wb") as file:
                os.fchmod(file.fileno(), 0o600)
                file.write(secrets.token_bytes(32))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        self._key = path.read_bytes()

    def __call__(self, *parts: str) -> str:
        return hmac.new(self._key, json.dumps(parts).encode(), "sha256").hexdigest()
