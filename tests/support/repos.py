"""Builds small, real git repositories.

repo = Repo(tmp_path / "repo")
base = repo.commit({"src/a.py": "x = 1\\n", "link": Symlink("src")})
head = repo.commit({"src/a.py": None, "run.sh": Executable("true\\n")}, base)
"""

import os
from dataclasses import dataclass
from pathlib import Path

from hedgerow.git.command import git

IDENTITY = {
    "GIT_AUTHOR_NAME": "agent",
    "GIT_AUTHOR_EMAIL": "agent@example.com",
    "GIT_COMMITTER_NAME": "agent",
    "GIT_COMMITTER_EMAIL": "agent@example.com",
}


@dataclass(frozen=True)
class Executable:
    content: str | bytes
    mode = b"100755"


@dataclass(frozen=True)
class Symlink:
    content: str | bytes
    mode = b"120000"


@dataclass(frozen=True)
class Submodule:
    commit: str


class Repo:
    """A repository whose branch is `main`. Options go to `git init`; one that exists is opened."""

    def __init__(self, path, *options, bare=True):
        self.path = Path(path)
        self.git_dir = self.path if bare else self.path / ".git"
        self._clock = 1_700_000_000
        if not (self.git_dir / "objects").exists():
            self.path.mkdir(parents=True, exist_ok=True)
            self.git("init", "-q", "--template=", "-b", "main", *(["--bare"] if bare else []), *options)

    def git(self, *args, input=None):
        """The command's output as text, without its last newline."""
        return os.fsdecode(git(self.path, *args, input=input, env=IDENTITY)).removesuffix("\n")

    def commit(self, files, *parents, message="Change", branch=None, time=None):
        """Applies `files` to the first parent (None deletes), and moves `branch` if one is named."""
        self._clock += 1
        ref = f"refs/heads/{branch}" if branch else "refs/scratch"
        stream = [
            f"reset {ref}\ncommit {ref}\nmark :1\n".encode(),
            f"committer agent <agent@example.com> {time or self._clock} +0000\n".encode(),
            _data(message + "\n"),
            *(f"{'merge' if n else 'from'} {parent}\n".encode() for n, parent in enumerate(parents)),
            *(_change(path, files[path]) for path in sorted(files, key=lambda path: files[path] is not None)),
            b"\nget-mark :1\n",
            b"" if branch else f"reset {ref}\nfrom {'0' * 40}\n".encode(),
        ]
        quickly = ["-c", "core.fsync=none", "-c", "fastimport.unpackLimit=0"]
        return self.git(*quickly, "fast-import", "--quiet", "--force", input=b"".join(stream))

    def read(self, revision, path):
        return git(self.path, "cat-file", "blob", f"{revision}:{path}").decode()

    def files(self, revision):
        return self.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")[:-1]

    def changed(self, old, new):
        return self.git("diff-tree", "-r", "-z", "--no-renames", "--name-only", old, new).split("\0")[:-1]


def _data(content):
    raw = os.fsencode(content)
    return b"data %d\n%s\n" % (len(raw), raw)


def _change(path, value):
    quoted = b'"' + b"".join(b"\\%03o" % byte for byte in os.fsencode(path)) + b'"'
    if value is None:
        return b"D %s\n" % quoted
    if isinstance(value, Submodule):
        return b"M 160000 %s %s\n" % (value.commit.encode(), quoted)
    mode = getattr(value, "mode", b"100644")
    return b"M %s inline %s\n%s" % (mode, quoted, _data(getattr(value, "content", value)))
