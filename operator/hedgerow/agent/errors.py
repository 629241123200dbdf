"""How the workspace side fails, and how it tries again."""

import logging
import random
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger(__name__)


class WorkspaceError(Exception):
    """Its text says why, and may be shown to the runner."""


class Transient(WorkspaceError):
    """The same call may work later."""


def patiently(call: Callable[[], T], seconds: float) -> T:
    """Repeat a call, with back-off, for as long as it fails for a passing reason."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while True:
        try:
            return call()
        except Transient as error:
            if time.monotonic() + pause > deadline:
                raise
            log.warning("%s; trying again", error)
        time.sleep(pause * random.uniform(0.5, 1))
        pause = min(pause * 2, 2)
