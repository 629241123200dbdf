"""Reads the runner's work without trusting, or touching, its `.git`.

Git runs in a directory of our own, which borrows the runner's objects and a copy of its index.
It only lists what changed. We copy those files ourselves, so that one swapped for a link at the
right moment cannot put a file of the sidecar's into a snapshot. One caller is served at a time.
"""

import logging
import os
import re
import shutil
import stat
import tempfile
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hedgerow.agent.checkout import SEVERAL_STATES
from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.folder import Folder
from hedgerow.agent.git import Git

log = logging.getLogger(__name__)

FILE_LIMIT = 128 << 20
"""A core dump must not keep the rest of the work from being saved."""

_COMMIT = re.compile(r"[0-9a-f]{40}")
_REBASES = ("rebase-merge", "rebase-apply")
_UNFINISHED = (*_REBASES, "sequencer")
_CONFLICTS = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")
_REFS_LIMIT = 16 << 20
_CONFIG = """\
[core]
repositoryformatversion = 1
sparseCheckout = true
untrackedCache = false
[remote "origin"]
url = {origin}
promisor = true
partialclonefilter = blob:none
[user]
name = Hedgerow agent
email = agent@hedgerow.invalid
"""


@dataclass(frozen=True)
class Snapshot:
    commit: str
    changed: bool
    """It differs from the newest commit of the target that it contains."""
    unfinished: bool
    """A rebase or a series of cherry-picks is under way, or the index has conflicts."""
    left_out: tuple[str, ...]
    """Nested repositories, and files that are unreadable or over `FILE_LIMIT`."""
    start: str = ""
    """That commit of the target."""
    before_rebase: str = ""
    """In a rebase, the work as it was before. `commit` lacks what is still to be replayed."""
    place: tuple[bytes, str] = (b"", "")
    """The branch and the newest stash. When either changes, work that is still wanted may leave."""


class _Unsavable(Exception):
    pass


class Worktree:
    def __init__(
        self,
        git: Git,
        root: Path,
        private: Path,
        origin: str,
        base: str,
        branch: str,
        kept_out: Collection[str],
    ) -> None:
        """`kept_out` are files that count as ignored, whatever `.gitignore` says."""
        self._run, self._base, self._kept_out = git, base, kept_out
        self._target = f"refs/remotes/origin/{branch}"
        self._files, self._own = Folder(root), private / "git"
        self._lock = threading.Lock()
        self._copied: dict[str, tuple[int, ...]] = {}
        self._position = (base, base, base)
        self._start = base
        self._commits: dict[tuple[str, ...], str] = {}
        for folder in ("objects/info", "refs", "info"):
            (self._own / folder).mkdir(parents=True)
        (self._own / "objects/info/alternates").write_bytes(os.fsencode(root / ".git/objects"))
        (self._own / "config").write_text(_CONFIG.format(origin=origin))
        (self._own / "HEAD").write_text(base)

    def changes(self) -> list[str]:
        """The paths that differ from the target, committed or not."""
        with self._lock:
            self._follow_head()
            return list(self._status())

    def ignored(self, paths: Collection[str]) -> set[str]:
        def among(paths: Collection[str], *options: str) -> set[str]:
            listed = _listed(f"./{path}" for path in paths)
            said = self._git("check-ignore", "-z", "--stdin", *options, stdin=listed, accept=(0, 1))
            return {path.removeprefix("./") for path in said.split("\0")[:-1]}

        kept_out = {path for path in paths if path in self._kept_out}
        if len(kept_out) == len(paths):
            return kept_out
        self._borrow("info/exclude")
        # Reading the index is the slow part, and only a match needs it: a tracked file is not ignored.
        if not (matched := among(paths, "--no-index") - kept_out):
            return kept_out
        with self._lock:
            self._borrow_index()
            return kept_out | among(matched)

    def snapshot(self, message: str) -> Snapshot:
        """Commit what is uncommitted on top of the runner's HEAD. The same work gives the same commit."""
        with self._lock, tempfile.TemporaryDirectory(dir=self._own) as scratch:
            head = self._follow_head()
            status = self._status()
            tree, left_out = self._write_tree(
                [path for path in status if status[path][1] != " "], Path(scratch)
            )
            head_tree, start_tree = self._git(
                "rev-parse", f"{head}^{{tree}}", f"{self._start}^{{tree}}"
            ).split()
            if merging := self._resolve("MERGE_HEAD"):
                commit = self._commit(tree, (head, merging), message)
            else:
                commit = head if tree == head_tree else self._commit(tree, (head,), message)
            unfinished = any(state in _CONFLICTS for state in status.values()) or any(
                self._files.stat(f".git/{name}") for name in _UNFINISHED
            )
            kept = (f"{folder}/{name}" for folder in _REBASES for name in ("autostash", "orig-head"))
            before_rebase = next(filter(None, map(self._resolve, kept)), "")
            place = self._files.read(".git/HEAD", 4096), self._resolve("refs/stash")
            changed = tree != start_tree
            return Snapshot(commit, changed, unfinished, left_out, self._start, before_rebase, place)

    def joined(self, work: Snapshot, earlier: Iterable[str]) -> str:
        """One commit that keeps them all. `checkout.fetch_previous` takes it apart again."""
        states = tuple(dict.fromkeys((work.before_rebase or work.commit, work.commit, *earlier)))
        if len(states) == 1:
            return work.commit
        with self._lock:
            return self._commit(f"{work.commit}^{{tree}}", states, f"{SEVERAL_STATES}\n")

    def push(self, commit: str, ref: str) -> None:
        # The gateway says that it has the base. What a pull brought in, git must ask it about.
        negotiate = f"push.negotiate={self._start != self._base}"
        self._git("-c", negotiate, "push", "--quiet", "--no-recurse-submodules", "origin", f"+{commit}:{ref}")

    def _git(self, *args: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> str:
        env = {"GIT_DIR": str(self._own), "GIT_WORK_TREE": str(self._files.path)}
        # With this on, git disregards `--skip-worktree` for a file that is there.
        sparse = self._files.stat(".git/info/sparse-checkout") is not None
        return self._run("-c", f"core.sparseCheckout={sparse}", *args, stdin=stdin, env=env, accept=accept)

    def _commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        if (key := (tree, *parents, message)) not in self._commits:
            flags = (word for parent in parents for word in ("-p", parent))
            self._commits[key] = self._git("commit-tree", *flags, tree, stdin=message.encode())
        return self._commits[key]

    def _resolve(self, ref: str) -> str:
        value = os.fsdecode(self._files.read(f".git/{ref}", 4096)).strip()
        if ref == "HEAD" and value.startswith("ref: refs/"):
            return self._resolve(value.removeprefix("ref: "))
        if not value and ref.startswith("refs/"):
            packed = os.fsdecode(self._files.read(".git/packed-refs", _REFS_LIMIT))
            value = packed[: max(packed.find(f" {ref}\n"), 0)][-40:]
        return value if _COMMIT.fullmatch(value) else ""

    def _follow_head(self) -> str:
        """Point our HEAD at where the runner's work starts, which moves when it pulls."""
        head = self._resolve("HEAD") or self._base
        target, merging = self._resolve(self._target) or self._base, self._resolve("MERGE_HEAD")
        # Git compares the first of these with a merge of the others.
        position = (target, head, merging) if merging else (head, target, self._base)
        if position != self._position:
            self._start = self._git("merge-base", *position, accept=(0, 1)) or self._base
            self._position = position
            Folder(self._own).write("HEAD", self._start)
        return head

    def _borrow_index(self) -> None:
        for name in ("index", *(path.name for path in self._files.path.glob(".git/sharedindex.*"))):
            self._borrow(name)

    def _borrow(self, name: str) -> None:
        try:
            with self._files.open(f".git/{name}") as source:
                found = os.fstat(source.fileno())
                version = (found.st_ino, found.st_size, found.st_ctime_ns)
                if self._copied.get(name) != version:
                    with Folder(self._own).replacing(name) as copy:
                        shutil.copyfileobj(source, copy)
                    # Git tells from the index's own age which entries it can trust.
                    os.utime(self._own / name, ns=(found.st_atime_ns, found.st_mtime_ns))
                    self._copied[name] = version
        except OSError:
            log.debug("cannot read .git/%s; the last copy stands", name)

    def _status(self) -> dict[str, str]:
        self._borrow_index()
        self._borrow("info/exclude")
        # Looking for dirt in a submodule would run git under the submodule's configuration.
        entries = self._git(
            "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty"
        )
        return {
            entry[3:]: entry[:2]
            for entry in entries.split("\0")
            if entry and not (entry[:2] == "??" and entry[3:] in self._kept_out)
        }

    def _write_tree(self, paths: list[str], scratch: Path) -> tuple[str, tuple[str, ...]]:
        stage = scratch / "stage"
        stage.mkdir()
        shutil.copy(self._own / "index", scratch / "index")
        gone: list[str] = []
        present: list[str] = []
        left_out: list[str] = []
        for path in paths:
            try:
                (present if self._copy(path, stage) else gone).append(path)
            except (PermissionError, _Unsavable):
                left_out.append(path)
            except OSError as error:
                raise WorkspaceError(f"cannot save {path!r}: {error.strerror}") from error
        env = {
            "GIT_DIR": str(self._own),
            "GIT_WORK_TREE": str(stage),
            "GIT_INDEX_FILE": str(scratch / "index"),
        }
        for names, flags in ((gone, ["--force-remove"]), (present, ["--add", "--replace"])):
            if names:
                self._run("update-index", *flags, "-z", "--stdin", stdin=_listed(names), env=env, cwd=stage)
        return self._run("write-tree", "--missing-ok", env=env, cwd=stage), tuple(left_out)

    def _copy(self, path: str, stage: Path) -> bool:
        """Copy a file or link to the stage, or say that it is gone."""
        if path.endswith("/") or self._files.stat(f"{path}/.git"):
            raise _Unsavable
        found = self._files.stat(path)
        if found is None or stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
            return False
        if found.st_size > FILE_LIMIT:
            raise _Unsavable
        try:
            if stat.S_ISLNK(found.st_mode):
                Folder(stage).make_link(path, self._files.link(path))
                return True
            with self._files.open(path) as source, Folder(stage).replacing(path) as copy:
                shutil.copyfileobj(source, copy)
                os.fchmod(copy.fileno(), found.st_mode & 0o100 | 0o600)
        except FileNotFoundError:
            return False
        return True


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
