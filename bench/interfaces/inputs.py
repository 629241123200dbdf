"""The small and the large inputs. Each is built when it is first asked for."""

import json
import os
import random
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from bench.synthetic import FILES_PER_PACKAGE, Edit, File, source
from hedgerow.git.command import git

SMALL = "small"
CHANGE = "5,000-file change"
FOLDER = "folder of 50,000"
BLOB = "100 MB blob"
HISTORY = "100,000 commits"
TASKS = "2,000 tasks"
TESTED = "2,000 tasks, tests"
REPOSITORIES = (SMALL, CHANGE, FOLDER, BLOB, HISTORY)

_FUNCTIONS = 4
_Files = Iterable[tuple[str, bytes]]


class Repository(NamedTuple):
    """A bare repository. Copy it before you write to it."""

    path: Path
    base: str
    """The branch `main`."""
    head: str
    """The branch `change`: one commit on the base."""
    paths: tuple[str, ...]
    """What a task must claim for the change."""

    def copy(self, to: Path, changed: bool = False) -> Path:
        """A bare repository with `main` alone: at the head if `changed`, else with none of its objects."""
        git(self.path, "init", "-q", "--bare", "--template=", "-b", "main", str(to))
        _link(self.path / ("objects/pack" if changed else "base"), to / "objects/pack")
        git(to, "update-ref", "refs/heads/main", self.head if changed else self.base)
        return to

    def changed(self) -> list[str]:
        return git(self.path, "diff-tree", "-r", "--name-only", self.base, self.head).decode().split()


class Inputs:
    def __init__(self, folder: Path, scratch: Path, real: Sequence[Path] = ()) -> None:
        self._folder = folder
        self.scratch = scratch
        """Empty at the start, on the inputs' file system, and removed at the end."""
        self.real = [clone.resolve() for clone in real]
        """Clones of Python or TypeScript projects."""

    def repository(self, name: str) -> Repository:
        """One of `REPOSITORIES`, or `TESTED`."""
        base, change, paths = _SHAPES[name]
        path = self._folder / f"{list(_SHAPES).index(name)}.git"
        if not (path / "refs/heads/change").exists():
            shutil.rmtree(path, ignore_errors=True)
            git(self._folder, "init", "-q", "--bare", "--template=", "-b", "main", str(path))
            _import(path, base())
            _link(path / "objects/pack", path / "base")
            _import(path, [_commit("change", change(), "from refs/heads/main^0\n")])
        return Repository(path, *git(path, "rev-parse", "main", "change").decode().split(), paths)

    def tasks(self, count: int) -> Path:
        """Manifests for the repositories `CHANGE` and `TESTED`, or for `SMALL` if there are few.

        Each task claims two files and a folder of tests. Some overlap, and some depend on another.
        """
        chance = random.Random(count)
        files = _sources(100 if count > 100 else 2)
        documents = []
        for number in range(count):
            first = chance.choice(files)
            paths = [first.path, first._replace(number=(first.number + 1) % 10).path, f"tests/t{number}/**"]
            spec = {"repository": "shop", "prompt": f"Mend step {number} of pricing.", "paths": paths}
            if number % 10 == 9:
                spec["dependsOn"] = [f"task-{chance.randrange(number)}"]
            kind = {"apiVersion": "hedgerow.dev/v1alpha1", "kind": "WorkspaceOwnership"}
            documents.append(kind | {"metadata": {"name": f"task-{number}"}, "spec": spec})
        path = self._folder / f"tasks-{count}.yaml"
        path.write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False))
        return path


def tool_call(runtime: str, paths: list[str]) -> bytes:
    """What a runtime gives its hook. Claude Code writes one file a call; Codex patches them all."""
    if runtime == "claude-code":
        return json.dumps(
            {"tool_name": "Write", "tool_input": {"file_path": paths[0], "content": "x"}}
        ).encode()
    hunks = "".join(f"*** Update File: {path}\n@@\n-    total = 0\n+    total = 1\n" for path in paths)
    patch = f"*** Begin Patch\n{hunks}*** End Patch"
    return json.dumps({"tool_name": "apply_patch", "tool_input": {"command": patch}}).encode()


def link_packs(repository: Path, to: Path) -> None:
    _link(repository / "objects/pack", to / "objects/pack")


def _link(folder: Path, to: Path) -> None:
    shutil.copytree(folder, to, copy_function=os.link, dirs_exist_ok=True)


def _sources(packages: int) -> list[File]:
    return [File(p, n // 10, n % 10) for p in range(packages) for n in range(FILES_PER_PACKAGE)]


def _written(packages: int, count: int | None = None, body: int = -1) -> _Files:
    for file in _sources(packages)[:count]:
        yield file.path, source(file, packages, _FUNCTIONS, Edit(body)).encode()


def _project(packages: int, more: _Files = ()) -> Iterator[bytes]:
    manifests = [
        ("pyproject.toml", b'[project]\nname = "shop"\ndependencies = ["pytest"]\n'),
        ("package.json", b'{"name": "shop", "scripts": {"test": "vitest run"}}\n'),
    ]
    yield _commit("main", [*manifests, *_written(packages), *more])


def _tests_and_owners(packages: int) -> _Files:
    """Four sources in ten have a test, and each package has an owner."""
    yield "CODEOWNERS", "".join(f"/packages/p{n}/ @shop/team-{n % 7}\n" for n in range(packages)).encode()
    for file in _sources(packages):
        if file.number % 3:
            continue
        if file.is_python:
            path = f"packages/p{file.package}/tests/m{file.folder}/test_f{file.number}.py"
            text = (
                f"from {file.module.replace('/', '.')} import step_1\n\n\ndef test_it():\n    step_1([], 1)\n"
            )
        else:
            path = f"{file.module}.test.ts"
            text = f'import {{ step_1 }} from "./f{file.number}";\n\ntest("it", () => step_1([], 1));\n'
        yield path, text.encode()


def _entries(count: int, text: str) -> _Files:
    return ((f"data/record-{n}.json", f'{{"id": {n}, "state": "{text}"}}\n'.encode()) for n in range(count))


def _blob(name: str) -> _Files:
    yield f"assets/{name}.bin", random.Random(name).randbytes(100 * 10**6)


def _history() -> Iterator[bytes]:
    yield from _project(2)
    for n in range(1, 100_000):
        yield _commit("main", [(f"notes/{n % 10}/{n % 100}.txt", b"Note %d\n" % n)], age=100_000 - n)


def _commit(branch: str, files: _Files, parent: str = "", age: int | None = None) -> bytes:
    when = 1_700_000_000 - (age or (0 if parent else 100_000))
    header = f"commit refs/heads/{branch}\ncommitter agent <agent@example.com> {when} +0000\n"
    changes = (
        b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data) for path, data in files
    )
    return b"".join([f"{header}data 7\nChange\n{parent}".encode(), *changes])


def _import(path: Path, commits: Iterable[bytes]) -> None:
    settings = [
        "fastimport.unpackLimit=0",
        "core.fsync=none",
        "pack.compression=1",
        "core.bigFileThreshold=1m",
    ]
    options = [word for setting in settings for word in ("-c", setting)]
    git(path, *options, "fast-import", "--quiet", "--depth=10", input=b"".join(commits))


_FIVE = ("packages/p0/m0/**",)
_SHAPES: dict[str, tuple[Callable[[], Iterable[bytes]], Callable[[], _Files], tuple[str, ...]]] = {
    SMALL: (lambda: _project(2), lambda: _written(2, 5, body=1), _FIVE),
    CHANGE: (lambda: _project(100), lambda: _written(100, 5000, body=1), ("packages/**",)),
    FOLDER: (lambda: _project(2, _entries(50_000, "open")), lambda: _entries(5, "paid"), ("data/**",)),
    BLOB: (lambda: _project(2, _blob("old")), lambda: _blob("new"), ("assets/**",)),
    HISTORY: (_history, lambda: _written(2, 5, body=1), _FIVE),
    TESTED: (lambda: _project(100, _tests_and_owners(100)), lambda: _written(100, 5, body=1), _FIVE),
}
