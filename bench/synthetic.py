"""A monorepo of any size, half Python and half TypeScript, and changes to it.

A package has ten folders of ten files. Every file imports from its neighbour, from the next folder and
from another package. Files that candidates edit have 200 lines; the others have 20.
"""

import random
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hedgerow.git.command import git

FILES_PER_PACKAGE = 100
EDITED_FILES = 5
_LONG, _SHORT = 22, 2  # Functions, of nine lines each.

_PYTHON = """\
def step_{n}(items, rate{more}):
    total = {seed}
    for item in items:
        if item.price > {limit}:
            total += {call}(item.parts, rate) * item.count
    return round(total, 2)


"""
_TYPESCRIPT = """\
export function step_{n}(items: any[], rate: number{more}): number {{
  let total = {seed};
  for (const item of items) {{
    if (item.price > {limit}) total += {call}(item.parts, rate) * item.count;
  }}
  return Math.round(total);
}}

"""


class File(NamedTuple):
    package: int
    folder: int
    number: int

    @property
    def is_python(self) -> bool:
        return self.package % 2 == 0

    @property
    def module(self) -> str:
        return f"packages/p{self.package}/m{self.folder}/f{self.number}"

    @property
    def path(self) -> str:
        return self.module + (".py" if self.is_python else ".ts")


class Edit(NamedTuple):
    """What a change does to one file."""

    body: int = -1
    """The function that gets a new body."""
    optional: bool = False
    """`step_0`, which other files call, gets an optional parameter."""
    required: bool = False
    """`step_1` gets a required parameter: a breaking change, which no new use meets."""
    new_use: bool = False
    """A new function calls an imported one."""


def source(file: File, packages: int, functions: int, edit: Edit) -> str:
    package, folder, number = file
    imported = {
        "near": File(package, folder, (number + 1) % 10),
        "beside": File(package, (folder + 1) % 10, number),
        "far": File((package + 2) % packages, folder, number),
    }
    if file.is_python:
        lines = [
            f"from {other.module.replace('/', '.')} import step_0 as {name}\n"
            for name, other in imported.items()
        ]
        template, optional, required = _PYTHON, ", exact=False", ", exact"
    else:
        lines = [
            f'import {{ step_0 as {name} }} from "../../../{other.module}";\n'
            for name, other in imported.items()
        ]
        template, optional, required = _TYPESCRIPT, ", exact = false", ", exact: boolean"
    lines.append("\n")
    comment = "#" if file.is_python else "//"
    for n in range(functions + edit.new_use):
        more = optional if edit.optional and n == 0 else required if edit.required and n == 1 else ""
        seed, limit = package * 100 + folder * 10 + number, n + 1000 * (n == edit.body)
        lines.append(f"{comment} Step {n} of pricing an order.\n")
        lines.append(template.format(n=n, more=more, seed=seed, limit=limit, call=list(imported)[n % 3]))
    return "".join(lines)


class Monorepo:
    def __init__(self, files: int, changes: int) -> None:
        self.packages = files // FILES_PER_PACKAGE
        self._random = random.Random(files)
        free = [[File(p, m, f) for m in range(10) for f in range(10)] for p in range(self.packages)]
        for package in free:
            self._random.shuffle(package)
        slots = self._random.sample(list(range(self.packages)) * 8, changes)
        self.changes = [[free[package].pop() for _ in range(EDITED_FILES)] for package in slots]
        """The files of each change: five of one package."""
        self.untouched = [file for package in free for file in package]
        self._random.shuffle(self.untouched)

    def write_base(self, git_dir: Path) -> str:
        sizes = dict.fromkeys(self.untouched, _SHORT) | {f: _LONG for files in self.changes for f in files}
        files = {file.path: source(file, self.packages, sizes[file], Edit()) for file in sorted(sizes)}
        return _import(git_dir, [_commit("refs/heads/main", None, files)], loose=False)[0]

    def write_heads(self, git_dir: Path, base: str) -> list[str]:
        """One commit on the base for each change, in loose objects, as small pushes leave them."""
        commits = [
            _commit("refs/pushed", base, dict(self._edited(files, breaking=number % 5 == 0)))
            for number, files in enumerate(self.changes)
        ]
        heads = _import(git_dir, commits, loose=True)
        git(git_dir, "update-ref", "-d", "refs/pushed")
        return heads

    def _edited(self, files: list[File], breaking: bool) -> Iterator[tuple[str, str]]:
        for place, file in enumerate(files):
            edit = Edit(self._random.randrange(_LONG), place == 0, breaking and place == 1, place == 2)
            yield file.path, source(file, self.packages, _LONG, edit)


def _commit(ref: str, parent: str | None, files: Mapping[str, str]) -> str:
    header = f"commit {ref}\nmark :1\ncommitter agent <agent@example.com> {1700000000 + bool(parent)} +0000\n"
    body = "".join(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    return f"{header}data 7\nChange\n" + (f"from {parent}\n" if parent else "") + f"{body}\nget-mark :1\n"


def _import(git_dir: Path, commits: Iterable[str], loose: bool) -> list[str]:
    limit = f"fastimport.unpackLimit={10**9 if loose else 0}"
    # No long chains of deltas between files that merely look alike.
    options = ["-c", limit, "-c", "core.fsync=none", "fast-import", "--quiet", "--force", "--depth=10"]
    return git(git_dir, *options, input="".join(commits).encode()).decode().split()
