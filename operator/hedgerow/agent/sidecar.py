"""The sidecar container: `python -m hedgerow.agent.sidecar`. `runner.sh` is its other half.

The attempt runs on a thread, and the main thread only waits for its end or for SIGTERM. So the
grace period is kept whatever the attempt is waiting for.
"""

import logging
import os
import select
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.folder import Folder
from hedgerow.agent.settings import Settings
from hedgerow.agent.start import start

if TYPE_CHECKING:
    from hedgerow.agent.session import Session

log = logging.getLogger("hedgerow.agent.sidecar")

_TAIL = 16384


class Sidecar:
    def __init__(self, settings: Settings, grace: float) -> None:
        self._settings, self._grace = settings, grace
        self._session: Session | None = None
        self._stopping = False
        self._failed = True

    def run(self) -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        over = threading.Event()
        try:
            threading.Thread(target=self._attend, args=(over,), daemon=True).start()
            over.wait()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        except KeyboardInterrupt:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            self._wind_down(over)
            return 0
        finally:
            if self._session:
                self._session.close()
        return int(self._failed)

    def _wind_down(self, over: threading.Event) -> None:
        self._stopping = True
        if self._session is None:
            return
        last_call = time.monotonic() + self._grace - min(self._grace / 3, 5)
        # A pod that was frozen has less time than it thinks, so save now as well as at the end.
        self._session.save(patience=0)
        if not over.wait(last_call - time.monotonic()):
            self._session.save(patience=min(self._grace / 6, 2))

    def _attend(self, over: threading.Event) -> None:
        shared = Folder(self._settings.shared)
        try:
            self._session = start(self._settings)
            self._see_out(self._session, shared)
            self._failed = False
        except (WorkspaceError, OSError, ValueError) as error:
            log.error("%s", error)
        finally:
            try:
                shared.write("abandoned", "")
            finally:
                over.set()

    def _see_out(self, session: "Session", shared: Folder) -> None:
        from hedgerow.agent.brief import exports
        from hedgerow.agent.client import Refused
        from hedgerow.agent.outcome import Exit

        for name in ("status", "transcript", "output"):
            os.mkfifo(shared.path / name, 0o600)
        status, transcript = (
            os.open(shared.path / name, os.O_RDONLY | os.O_NONBLOCK) for name in ("status", "transcript")
        )
        shared.write("env", exports(session.environment))
        shared.write("ready", "")
        log.info("the workspace of %s is ready", session.environment["HEDGEROW_ATTEMPT"])
        words, output = _await_runner(status, transcript)
        if self._stopping or "stopped" in words:
            log.info("the runner was stopped")
            session.save(patience=self._grace)
            return
        code = int(words[0]) if words and words[0].isdecimal() else None
        try:
            answer = session.finish(Exit(code, output))
            log.info("%s: %s", answer.reason, answer.message)
        except Refused as error:
            log.info("%s", error)


def _await_runner(status: int, transcript: int) -> tuple[list[str], str]:
    """What `runner.sh` said of the command's end, and the last of the command's output."""
    pipes, tail = [transcript, status], b""
    while True:
        ready = select.select(pipes, [], [])[0]
        if status in ready:
            # It has let the output drain, so one pipe's worth at most is left.
            rest = os.read(transcript, 1 << 20) if transcript in ready else b""
            words = os.read(status, 64).decode(errors="replace").split()
            return words, (tail + rest)[-_TAIL:].decode(errors="replace")
        block = os.read(transcript, 1 << 16)
        tail = (tail + block)[-_TAIL:]
        if not block:
            pipes.remove(transcript)


def main(env: Mapping[str, str]) -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for name in ("HEDGEROW_GATEWAY", "HEDGEROW_TOKEN_FILE"):
        if not env.get(name):
            log.error("%s is not set", name)
            return 2
    token = Path(env["HEDGEROW_TOKEN_FILE"])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as private:
        settings = Settings(
            gateway=env["HEDGEROW_GATEWAY"],
            ca=env.get("HEDGEROW_CA", ""),
            token=lambda: token.read_text().strip(),
            workspace=Path(env.get("HEDGEROW_WORKSPACE", "/workspace")),
            shared=Path(env.get("HEDGEROW_RUN_DIR", "/run/hedgerow")),
            private=Path(private),
            port=int(env.get("HEDGEROW_SIDECAR_PORT", 7411)),
            profile=env.get("HEDGEROW_PROFILE") or "{}",
            files=Path(env.get("HEDGEROW_FILES", "/etc/hedgerow/files")),
        )
        return Sidecar(settings, float(env.get("HEDGEROW_GRACE_SECONDS", 30))).run()


if __name__ == "__main__":
    sys.exit(main(os.environ))
