"""The sidecar and `runner.sh` as two processes, in folders instead of a pod's volumes."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files

RUNNER = (files("hedgerow.agent") / "runner.sh").read_text()


class Pod:
    def __init__(self, local, attempt, script, *, profile=None, grace=30, cache=None, seconds=30):
        """`script` is run by `sh -e`. In it, `await NAME` waits for the test to call `signal(NAME)`.

        `cache` is the script of a cache step, keyed by `*.lock`. `$CACHE` stands for `/cache`.
        """
        self.local, self.attempt = local, attempt
        self.folder = local.folder / attempt
        self.workspace, self.shared, self.token = (
            self.folder / name for name in ("workspace", "run", "token")
        )
        self.workspace.mkdir(parents=True)
        self.shared.mkdir()
        self.token.write_text(attempt)
        common = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "HEDGEROW_RUN_DIR": str(self.shared)}
        own = {
            "HEDGEROW_GATEWAY": local.url,
            "HEDGEROW_CA": local.ca,
            "HEDGEROW_TOKEN_FILE": str(self.token),
            "HEDGEROW_GRACE_SECONDS": str(grace),
            "HEDGEROW_PROFILE": json.dumps(profile or {}),
            "HEDGEROW_WORKSPACE": str(self.workspace),
            "HEDGEROW_SIDECAR_PORT": "0",
            "HEDGEROW_FILES": str(local.folder),
            "TMPDIR": str(self.folder),
        }
        self.steps = []
        if cache:
            run, filled = self.folder / "cache-run", self.folder / "cache"
            run.mkdir()
            filled.mkdir()
            step = {"folder": str(run), "seconds": seconds}
            steps = {"containers": {"cache": step}, "cache": str(filled), "files": ["*.lock"]}
            own["HEDGEROW_STEPS"], common["CACHE"] = json.dumps(steps), str(filled)
            command = ["sh", "-c", RUNNER, "sh", "sh", "-ec", cache]
            self.steps.append(self._start("cache", command, common | {"HEDGEROW_RUN_DIR": str(run)}))
        prelude = 'await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }\n'
        self.sidecar = self._start("sidecar", [sys.executable, "-m", "hedgerow.agent.sidecar"], common | own)
        self.runner = self._start("runner", ["sh", "-c", RUNNER, "sh", "sh", "-ec", prelude + script], common)

    def _start(self, name, command, env):
        with (self.folder / f"{name}.log").open("w") as log:
            return subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)

    def log(self, name="runner"):
        return (self.folder / f"{name}.log").read_text()

    def signal(self, name):
        (self.folder / name).touch()

    def says(self, text):
        self.local.until(lambda: text in self.log() or self.runner.poll() is not None)
        assert text in self.log(), self.log() + self.log("sidecar")

    def wait(self):
        """The attempt's last word, if it had one."""
        assert self.sidecar.wait(30) == 0, self.log("sidecar")
        self.runner.wait(30)
        return self.local.manifest(self.attempt).notes

    def kill(self):
        for process in (self.runner, self.sidecar, *self.steps):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        print(self.log("sidecar"), self.log(), sep="\n")
