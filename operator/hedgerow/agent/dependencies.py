"""A profile's `cache` and `setup` steps. Each has a container of its own, and ends before the runner starts.

The cache's command sees only the files that key the cache, as they are in a landed commit. So what it
makes depends on nothing that the key does not cover, and no task has a say in it.
"""

import hashlib
import logging
import os
import platform
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from hedgerow.agent.brief import exports
from hedgerow.agent.client import BLOCK, Client
from hedgerow.agent.container import Container
from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.git import Git
from hedgerow.contract.options import Steps
from hedgerow.contract.patterns import PathSet

log = logging.getLogger(__name__)

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_SHOWN = 2000


class Dependencies:
    def __init__(self, steps: Steps, git: Git, client: Client) -> None:
        self._steps, self._git, self._client = steps, git, client
        self._containers = {name: Container(Path(step.folder)) for name, step in steps.containers.items()}
        self._cache = Path(steps.cache)
        self._key, self._restored = "", False
        self._files: list[str] = []

    def restore(self) -> None:
        """Fetch the cache that fits the checkout, unless it is here already."""
        if "cache" not in self._containers:
            return
        wanted = PathSet(self._steps.files)
        listed = (entry.partition("\t") for entry in self._git("ls-files", "--stage", "-z").split("\0"))
        entries = {path: blob for blob, _, path in listed if path and wanted.matches(path)}
        self._files = list(entries)
        key = hashlib.sha256(ascii((self._steps.recipe, platform.machine(), entries)).encode()).hexdigest()
        if key != self._key or not self._restored:
            self._key, self._restored = key, False
            self._empty()
            try:
                self._restored = self._download()
            except WorkspaceError as error:
                log.warning("the cache could not be fetched: %s", error)
                self._empty()

    def fill(self, environment: Mapping[str, str]) -> None:
        """The last use of the checkout's `.git`: nobody else has run a command yet."""
        if (container := self._containers.get("cache")) is None:
            return
        self.restore()
        if self._restored:
            container.tell("skipped")
            return
        if not self._files:
            raise WorkspaceError(f"no file matches the profile's cache.files: {', '.join(self._steps.files)}")
        self._git(
            *("checkout-index", "--ignore-skip-worktree-bits", f"--prefix={container.folder.path}/files/"),
            *("-z", "--stdin"),
            stdin=os.fsencode("\0".join(self._files)),
            env={"GIT_ATTR_SOURCE": _EMPTY_TREE},
        )
        proxy = {name: value for name, value in environment.items() if name.lower().endswith("_proxy")}
        self._run("cache", container.folder.path / "files", proxy)
        try:
            with self._client.exchange("PUT", f"/v1/caches/{self._key}", self._archive()) as response:
                log.info("cache %s: %s", self._key[:12], response.read(BLOCK).decode(errors="replace"))
        except WorkspaceError as error:
            log.warning("the cache was not published: %s", error)

    def set_up(self, workspace: Path, environment: Mapping[str, str]) -> bool:
        """False if the profile has no such step."""
        if "setup" in self._containers:
            self._run("setup", workspace, environment)
        return "setup" in self._containers

    def _run(self, name: str, folder: Path, environment: Mapping[str, str]) -> None:
        container, seconds = self._containers[name], self._steps.containers[name].seconds
        given = {**environment, "HEDGEROW_WORKSPACE": str(folder), "HEDGEROW_BRIEF": os.devnull}
        container.folder.write("env", exports(given))
        container.tell("ready")
        words, output = container.wait(seconds)
        if words != ["0"]:
            ended = f"exited with {words[0]}" if words else "was killed, perhaps for lack of memory"
            how = f"took more than {seconds:g} s" if words == ["late"] else ended
            raise WorkspaceError(f"the {name} step {how}: {output[-_SHOWN:].strip()}")

    def _empty(self) -> None:
        if found := list(self._cache.iterdir()):
            # Some package managers make their folders read-only.
            subprocess.run(["chmod", "-Rf", "u+rwX", self._cache])
            subprocess.run(["rm", "-rf", *found], check=True)

    def _download(self) -> bool:
        with self._client.exchange("GET", f"/v1/caches/{self._key}") as response:
            if response.status != 200:
                return False
            command = ["tar", "--extract", "--no-overwrite-dir", "--directory", str(self._cache)]
            with (
                subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as tar,
                suppress(BrokenPipeError),
            ):
                assert tar.stdin
                while block := response.read(16 * BLOCK):
                    tar.stdin.write(block)
            if tar.returncode or response.length:
                raise WorkspaceError("it did not arrive whole")
        return True

    def _archive(self) -> Iterator[bytes]:
        """Breaking off leaves the request without its last chunk, so the gateway publishes nothing."""
        command = ["tar", "--create", "--directory", str(self._cache), "--null", "--verbatim-files-from"]
        names = "".join(f"./{path.name}\0" for path in self._cache.iterdir())
        with tempfile.TemporaryFile() as listing:
            listing.write(os.fsencode(names))
            listing.seek(0)
            with subprocess.Popen([*command, "--files-from=-"], stdin=listing, stdout=subprocess.PIPE) as tar:
                assert tar.stdout
                while block := tar.stdout.read(16 * BLOCK):
                    yield block
        if tar.returncode:
            raise WorkspaceError("its files could not all be read")
