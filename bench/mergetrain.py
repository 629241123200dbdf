"""The peer in the queue benchmark: `mergetrain` from PyPI, in its fastest configuration."""

import json
import os
import subprocess
import sys
import time

from tests.support.repos import IDENTITY, Repo

VERSION = "3.7.1"


class Mergetrain:
    """It runs its checks as processes of this host, so it pays for no pod."""

    def __init__(self, folder, candidates, check):
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
        subprocess.run(
            ["uv", "pip", "install", "--quiet", "-p", folder / "venv", f"mergetrain=={VERSION}"], check=True
        )
        self._program, self._log = folder / "venv/bin/mergetrain", folder / "checks.log"
        self.upstream, self._clone = Repo(folder / "upstream.git"), Repo(folder / "clone", bare=False)
        stamp = f"{sys.executable} -c 'import time; print(time.time())'"
        gate = f"echo start $({stamp}) >>{self._log}; ({check}); code=$?"
        gate += f"; echo end $({stamp}) >>{self._log}; exit $code"
        config = {"version": 2, "project": {"name": "bench"}, "queue": {"processing": "batch"}}
        files = {".mergetrain.yaml": json.dumps(config | {"gates": [{"name": "test", "run": gate}]})}
        base = self._clone.commit(files | {".gitignore": ".mergetrain/\n"}, branch="main")
        self._clone.git("remote", "add", "origin", str(self.upstream.path))
        self._clone.git("push", "-q", "origin", "main")
        for name, change in candidates.items():
            self._clone.commit(change, base, branch=name)
            self._clone.git("checkout", "-q", "-f", name)
            self._run("enqueue", "--task", name, "--branch", name, "--auto")
        self._clone.git("checkout", "-q", "-f", "main")

    def _run(self, *arguments, check=True):
        command = [self._program, *arguments]
        done = subprocess.run(
            command, cwd=self._clone.path, env=os.environ | IDENTITY, capture_output=True, text=True
        )
        if check and done.returncode:
            raise RuntimeError(f"mergetrain {arguments[0]}: {done.stdout}{done.stderr}")
        return done.stdout

    def drain(self):
        """The seconds that it took, and (time, +1 or -1) for each check's start and end."""
        start = time.monotonic()
        while True:
            self._run("daemon", "--once", check=False)
            counts = json.loads(self._run("status", "--json", check=False))["counts"]
            if not counts["waiting"] + counts["running"] + counts["ready"]:
                break
        took, lines = time.monotonic() - start, map(str.split, self._log.read_text().splitlines())
        return took, [(float(at), 1 if edge == "start" else -1) for edge, at in lines]
