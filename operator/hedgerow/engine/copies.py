"""Copies of submodules and LFS objects, fetched when a workspace or a check first asks for them."""

import asyncio
import hashlib
import shutil
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path

from hedgerow.git.command import git
from hedgerow.git.linked import KEPT
from hedgerow.git.transport import Remote, UpstreamError, locate

_FOR_ANY_HOST = ("ca.crt", "proxy", "known_hosts")


class Copies:
    """One fetch runs at a time, so that many workspaces that start at once cost the upstream one."""

    def __init__(self, directory: Path, remote: Callable[[], Awaitable[Remote]]) -> None:
        self._directory = directory
        self._remote = remote
        self._fetching = asyncio.Lock()

    def submodule(self, url: str) -> Path:
        return self._directory / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.git"

    def lfs_object(self, oid: str) -> Path:
        return self._directory / "lfs.git/lfs/objects" / oid[:2] / oid[2:4] / oid

    async def fetch_commit(self, url: str, commit: str) -> None:
        """Afterwards it has a ref under `KEPT`, unless the submodule has no such commit."""
        async with self._fetching:
            await asyncio.to_thread(self._fetch_commit, await self._remote(), url, commit)

    def _fetch_commit(self, upstream: Remote, url: str, commit: str) -> None:
        git_dir, secret = _repository(self.submodule(url)), upstream.secret
        if git(git_dir, "for-each-ref", KEPT + commit):
            return
        if locate(url)[0].lower() != locate(upstream.url)[0].lower():
            secret = {key: value for key, value in secret.items() if key in _FOR_ANY_HOST}
        try:
            Remote(git_dir, url, "", secret).run(
                "fetch", "--keep", "--no-tags", url, f"{commit}:{KEPT}{commit}"
            )
        except UpstreamError as error:
            if "not our ref" not in str(error):
                raise

    async def fetch_lfs(self, sizes: Mapping[str, int]) -> None:
        if all(self.lfs_object(oid).exists() for oid in sizes):
            return
        async with self._fetching:
            await asyncio.to_thread(self._fetch_lfs, await self._remote(), sizes)

    def _fetch_lfs(self, upstream: Remote, sizes: Mapping[str, int]) -> None:
        """Git LFS fetches what a commit points to, so one is made. It has no `.lfsconfig` to redirect us."""
        git_dir = _repository(self._directory / "lfs.git")
        script = ["commit refs/heads/wanted", "committer - <> 0 +0000", "data 0"]
        for oid, size in sizes.items():
            pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {size}\n"
            script += [f"M 100644 inline {oid}", f"data {len(pointer)}", pointer]
        git(git_dir, "fast-import", "--quiet", "--force", input="\n".join(script).encode())
        git(git_dir, "config", "remote.origin.url", upstream.url)
        replace(upstream, git_dir=git_dir).run("lfs", "fetch", "origin", "wanted")

    async def expire(self, seconds: float) -> None:
        """All of it can be fetched again."""
        async with self._fetching:
            await asyncio.to_thread(self._expire, time.time() - seconds)

    def _expire(self, before: float) -> None:
        for made in list(self._directory.glob("*.git/HEAD")):
            if made.stat().st_mtime < before:
                shutil.rmtree(made.parent)


def _repository(path: Path) -> Path:
    if not (path / "HEAD").exists():
        path.mkdir(parents=True, exist_ok=True)
        git(path, "init", "--quiet", "--bare", "--template=")
    return path
