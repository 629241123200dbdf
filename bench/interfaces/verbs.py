"""The verbs that need no cluster. Each floor is this interpreter, running the code given here."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from bench.interfaces.inputs import (
    CHANGE,
    FOLDER,
    HISTORY,
    REPOSITORIES,
    SMALL,
    TASKS,
    TESTED,
    Inputs,
    tool_call,
)
from bench.interfaces.timing import HEDGEROW, Call, Row, command, python
from hedgerow.git.command import git

_COMPLETE = Path(HEDGEROW).with_name("kubectl_complete-hedgerow")
_BARE = "import argparse; argparse.ArgumentParser()\n"
_MODELS = _BARE + "import json, sys; from pydantic import BaseModel, Field\n"
_GIT = _MODELS + "import pygit2; from bench.interfaces import floors; repository = sys.argv[1]\n"
_YAML = "import yaml; text = open(sys.argv[-1], 'rb').read()\n"
_LOADED = "list(yaml.load_all(text, yaml.CSafeLoader))\n"

_CHECK = _GIT + "floors.search(repository, 'change', floors.judge(repository, 'main', 'change', {}))"
# For so many files, `git grep` is slower than reading every source.
_CHECK_MANY = _GIT + "floors.judge(repository, sys.argv[2], 'HEAD', {}); floors.survey(repository)"
_REAL_COMMITS = 500
_INIT = (
    _GIT
    + """import yaml
floors.survey(repository)"""
)
_COMPLETED = (
    _GIT
    + _YAML
    + """import re
files = floors.survey(repository)
floors.parse({})
floors.search(repository, 'HEAD', files.keys() & re.findall(r'- (.*)', text.decode()))
"""
)
_HOOK = _MODELS + "json.load(sys.stdin); json.load(open(sys.argv[1]))\n"
_IGNORED = "import subprocess; subprocess.run(['git', '-C', sys.argv[2], 'check-ignore', 'README.md'])"
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


def rows(inputs: Inputs) -> Iterator[Row]:
    @cache
    def checkout(name: str) -> Path:
        folder = inputs.scratch / f"checkout-{inputs.repository(name).path.stem}"
        git(inputs.scratch, "clone", "-q", str(inputs.repository(name).path), str(folder))
        return folder

    def signed(base: str, paths: Sequence[str]) -> Path:
        file = inputs.scratch / "contract.json"
        fields = {"schema": "coding.workspace.ownership.v1", "repo": "shop", "baseCommit": base}
        fields |= {"attemptId": "a", "ownershipGeneration": 1, "policyDigest": "", "maxPatchBytes": 2**30}
        file.write_text(json.dumps(fields | {"paths": paths}))
        return file

    def contract(name: str) -> Path:
        return signed(inputs.repository(name).base, inputs.repository(name).paths)

    def check_real(clone: Path) -> tuple[Call, ...]:
        """The contract names no lockfile, so the verdict may be any. The symbols are judged all the same."""
        base = git(clone, "rev-parse", f"HEAD~{_REAL_COMMITS}").decode().strip()
        ours = command(HEDGEROW, "check", "--repo", clone, "--contract", signed(base, ["**"]), "--json")
        floors = (python(_CHECK_MANY.format(parsing), clone, base) for parsing in (False, True))
        return Call(ours.run, lambda done: b'"name": "symbol:' in done.stdout), *floors

    def check(name: str) -> tuple[Call, ...]:
        path = inputs.repository(name).path
        words = ["check", "--repo", path, "--contract", contract(name), "--head", "change"]
        tree = git(path, "rev-parse", "change^{tree}").decode()
        floors = (python(_CHECK.format(parsing), path) for parsing in (False, True))
        return command(HEDGEROW, *words, prints=f"Merged tree: {tree}"), *floors

    def plan(count: int) -> tuple[Call, ...]:
        tasks = inputs.tasks(count)
        floors = (python(_MODELS + _YAML + more, tasks) for more in ("", _LOADED))
        return command(HEDGEROW, "plan", tasks, prints=f"task-{count - 1}"), *floors

    def completed(name: str, count: int, *flags: str) -> tuple[Call, ...]:
        words = checkout(name), inputs.tasks(count)
        prints = "# Added paths" if flags else "(the test of" if name == TESTED else "Wave 1"
        floors = (python(_COMPLETED + more, *words) for more in ("", _LOADED))
        return command(HEDGEROW, "plan", *flags, "--repo", *words, prints=prints), *floors

    def init(name: str) -> tuple[Call, Call]:
        return command(HEDGEROW, "init", checkout(name), prints="npm run test"), python(_INIT, checkout(name))

    def hook(runtime: str, name: str, denied: bool = False) -> tuple[Call, Call]:
        paths = ["README.md"] if denied else inputs.repository(name).changed()
        call, root, file = tool_call(runtime, paths), checkout(SMALL), contract(name)
        ours = command(HEDGEROW, "hook", runtime, "--contract", file, "--root", root, input=call)
        said = (lambda out: b"outside the contract" in out) if denied else (lambda out: not out)
        return (
            Call(ours.run, lambda done: ours.verify(done) and said(done.stdout)),
            python(_HOOK + _IGNORED * denied, file, root, input=call),
        )

    def mcp() -> tuple[Call, Call]:
        hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _HELLO}) + "\n"
        ours = command(HEDGEROW, "mcp", "--sidecar=http://127.0.0.1:1", input=hello.encode(), prints="expand")
        return ours, python(_BARE + "import mcp.server.stdio")

    for interface, words, prints in [
        ("hedgerow --help", [HEDGEROW, "--help"], "usage:"),
        *(
            (f"hedgerow {verb} --help", [HEDGEROW, verb, "--help"], "usage:")
            for verb in ("check", "plan", "init")
        ),
        ("hedgerow completion", [HEDGEROW, "completion", "bash"], "complete -o"),
        ("completing a verb", [_COMPLETE, "ch"], "check"),
        ("completing a flag", [_COMPLETE, "check", "--co"], "--contract"),
    ]:
        calls = command(*words, prints=prints), python(_BARE)
        yield Row(interface, SMALL, "Python with argparse", partial(tuple, calls))
    yield Row("hedgerow mcp", SMALL, "Python with the MCP SDK", mcp)

    floor = "Python with pydantic, reading the call and the contract"
    for runtime, name in (("claude-code", SMALL), ("codex", SMALL), ("codex", CHANGE)):
        yield Row(f"hedgerow hook {runtime}", name, floor, partial(hook, runtime, name))
    floor += "; git check-ignore"
    yield Row("hedgerow hook, denied", SMALL, floor, partial(hook, "claude-code", SMALL, denied=True))

    floor = "Python with pydantic, pygit2 and tree-sitter; git merge-base, diff-tree, cat-file, grep"
    for name in REPOSITORIES:
        yield Row("hedgerow check", name, floor, partial(check, name))
    floor = floor.replace("grep", "ls-tree")
    for clone in inputs.real:
        yield Row(
            "hedgerow check", f"{clone.name}, {_REAL_COMMITS} commits", floor, partial(check_real, clone)
        )

    floor = "Python with pydantic and PyYAML"
    for name, count in ((SMALL, 10), (TASKS, 2000)):
        yield Row("hedgerow plan", name, floor, partial(plan, count))
    floor = "Python with pydantic, pygit2, PyYAML and tree-sitter; git ls-tree, cat-file, grep"
    for name in (SMALL, FOLDER, HISTORY):
        yield Row("hedgerow plan --repo", name, floor, partial(completed, name, 10))
    yield Row("hedgerow plan --repo", TASKS, floor, partial(completed, CHANGE, 2000))
    yield Row("hedgerow plan --repo", TESTED, floor, partial(completed, TESTED, 2000))
    yield Row("hedgerow plan --repo --to", TESTED, floor, partial(completed, TESTED, 2000, "--to=-"))

    floor = "Python with pydantic, pygit2 and PyYAML; git ls-tree, and cat-file of each source"
    for name in REPOSITORIES:
        yield Row("hedgerow init", "10,000 files" if name == CHANGE else name, floor, partial(init, name))
