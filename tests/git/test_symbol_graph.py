import os
from functools import partial

import pytest

from hedgerow.gate.symbols import deltas, graph, index, shards, workers
from hedgerow.gate.symbols.syntax import MAX_PARSED_BYTES
from tests.support.graphs import Project

PY, TS = "def f():\n    return 1\n", "export function f() {\n  return 1\n}\n"
GO = "package a\n\nfunc F() int { return 1 }\n"
FILES = {
    "libs/one/src/ns/one/a.py": PY + "\ndef g(): ...\n",
    "libs/one/src/ns/one/__init__.py": "from .a import f as h\n",
    "apps/direct.py": "import ns.one.a as c\nc.f()\n",
    "apps/aliased.py": "from ns.one import (\n    h,  # (the alias)\n)\n",
    "apps/star.py": "from ns.one.a import *\nf()\n",
    "apps/other.py": 'from ns.one.a import g\n"""\nfrom ns.one.a import f\n"""\n',
    "apps/far.py": "import direct\n",
    "ui/package.json": '{"name": "@s/ui", "exports": {".": {"import": "./dist/index.js"}}}',
    "ui/src/a.ts": TS,
    "ui/src/index.ts": "export * from './a.js'\n",
    "base.json/tsconfig.json": '\ufeff{/* c */ "compilerOptions": {"baseUrl": "../ui",},}',
    "site/tsconfig.json": '{"extends": "../base.json/tsconfig"}',
    "site/package.tsx": "import { f } from '@s/ui'\n",
    "site/based.ts": "import * as a from 'src/a'\r\na.f()\r\n",
    "site/common.js": "const { f: g } = require('../ui/src/a')\n",
    "site/other.ts": "import { z } from '@s/ui'\n",
    "m/go.mod": "module example.com/m/v2\n",
    "m/a/a.go": GO,
    "m/a/b.go": "package a\n\nvar X = F()\n",
    "m/a/c.go": "package a\n\nvar Far = 1\n",
    "n/go.mod": "module example.com/n\n",
    "n/n.go": 'package n\n\nimport (\n\tq "example.com/m/v2/a"\n)\n\nvar Y = q.F()\n',
}
EDITS = {
    path: FILES[path].replace("1", "2") for path in ("libs/one/src/ns/one/a.py", "ui/src/a.ts", "m/a/a.go")
}
USERS = {
    "symbol:libs/one/src/ns/one/a.py#f": {
        "libs/one/src/ns/one/__init__.py",
        "apps/direct.py",
        "apps/aliased.py",
        "apps/star.py",
    },
    "symbol:ui/src/a.ts#f": {"site/package.tsx", "site/based.ts", "site/common.js"},
    "symbol:m/a/a.go#F": {"m/a/b.go", "n/n.go"},
}


@pytest.fixture(params=["small", "searched", "workers"])
def project(request, tmp_path, monkeypatch):
    """The three ways in which an index comes about must give the same answers."""
    if request.param != "small":
        monkeypatch.setattr(graph, "FEW_FILES", 0)
    return Project(tmp_path, FILES, tmp_path / "cache" if request.param == "workers" else None)


def test_users_are_found_through_aliases_re_exports_and_workspaces(project):
    assert project.users(EDITS) == USERS


def test_dependents_are_transitive_and_outlive_a_deleted_file(project):
    assert project.dependents("apps/direct.py") == {"apps/far.py"}
    assert project.dependents("m/a/c.go") >= {"m/a/a.go", "m/a/b.go", "n/n.go"}
    assert project.dependents("ui/src/a.ts", edits={"ui/src/a.ts": None}) == {
        "ui/src/index.ts",
        *(path for path in FILES if path.startswith("site/") and not path.endswith(".json")),
    }


def test_the_index_forgets_a_branch_that_it_leaves(project):
    branch = {"apps/new.py": "from ns.one.a import f\n", "apps/star.py": None}
    found = project.users(EDITS | branch)["symbol:libs/one/src/ns/one/a.py#f"]
    assert "apps/new.py" in found
    assert "apps/star.py" not in found
    assert project.users(EDITS) == USERS


@pytest.mark.parametrize("files_per_question", [0, 200], ids=["once asked", "ahead"])
def test_a_search_that_turns_up_most_files_has_other_processes_read_them(
    tmp_path, monkeypatch, files_per_question
):
    for module, name, value in [
        (graph, "FEW_FILES", 0),
        (index, "_MANY_FILES", 0),
        (index, "_MOST_WORDS", 0),
        (index, "_FILES_PER_QUESTION", files_per_question),
    ]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(workers, "COUNT", 2)
    builds, start = [], shards.start
    monkeypatch.setattr(shards, "start", lambda *args: builds.append(args) or start(*args))
    project = Project(tmp_path, FILES)
    assert project.users(EDITS) == USERS
    assert (
        "apps/star.py"
        not in project.users(EDITS | {"apps/star.py": None})["symbol:libs/one/src/ns/one/a.py#f"]
    )
    assert (project.users(EDITS), len(builds)) == (USERS, 1)


def test_what_was_read_ahead_for_one_tree_does_not_answer_for_another(tmp_path, monkeypatch):
    for module, name, value in [(graph, "FEW_FILES", 0), (index, "_MANY_FILES", 0), (workers, "COUNT", 2)]:
        monkeypatch.setattr(module, name, value)
    project = Project(tmp_path, FILES)
    # An edit that changes no symbol asks the index nothing.
    assert project.users({"apps/star.py": "from ns.one.a import *\n"}) == {}
    assert project.users(EDITS) == USERS


@pytest.mark.parametrize("fault", [None, "killed", "cannot start"])
def test_the_edits_of_a_large_change_are_read_by_other_processes(tmp_path, monkeypatch, fault):
    ours = EDITS | {"apps/direct.py": "def (:\n", "apps/other.py": None, "apps/new.py": "import ns.one.a\n"}
    ours["ui/src/a.ts"] = TS.replace("()", "(needed: number)")
    theirs = {
        "site/new.ts": "import { f } from '@s/ui'\nf()\n",
        "m/a/c.go": "package a\n",
        "m/a/b.go": "package a\n\nvar X = 2\n",
    }
    alone = Project(tmp_path / "alone", FILES).analyse(ours, theirs)
    assert all(alone)

    for module, name, value in [
        (deltas, "_SAMPLE_SECONDS", -1),
        (deltas, "_SPREAD_SECONDS", 0),
        (workers, "COUNT", 2),
    ]:
        monkeypatch.setattr(module, name, value)
    here, delta_of, start = [], deltas.delta_of, workers.start
    monkeypatch.setattr(deltas, "delta_of", lambda *args: here.append(args) or delta_of(*args))
    if fault == "killed":
        monkeypatch.setattr(workers, "start", lambda jobs: start([partial(os._exit, 9)] * len(jobs)))
    elif fault:
        monkeypatch.setattr(workers.sys, "executable", str(tmp_path / "gone"))
    assert Project(tmp_path / "spread", FILES).analyse(ours, theirs) == alone
    # One of each side is the sample.
    assert len(here) == (8 if fault else 2)


def test_a_saved_index_is_reused_unless_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "FEW_FILES", 0)
    builds, build = [], shards.build
    monkeypatch.setattr(shards, "build", lambda *args: builds.append(args) or build(*args))
    project = Project(tmp_path, FILES, tmp_path / "cache")
    project.graph.warm(project.tree({"apps/star.py": None}))
    project.graph.close()
    assert (project.users(EDITS), len(builds)) == (USERS, 1)
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes().replace(b"direct.py", b"dirext.py"))
    project.graph.close()
    assert (project.users(EDITS), len(builds)) == (USERS, 2)


@pytest.mark.parametrize(
    ("path", "added", "doubted"),
    [
        ("libs/one/src/ns/one/a.py", "def broken(:\n", True),
        ("libs/one/src/ns/one/a.py", "for n in NAMES:\n    globals()[n] = 1\n", True),
        ("libs/one/src/ns/one/a.py", "def __getattr__(n):\n    return getattr(x, n)\n", True),
        ("libs/one/src/ns/one/a.py", "x = 1\n" * (MAX_PARSED_BYTES // 5), True),
        ("libs/one/src/ns/one/a.py", "class A[T = int]: ...\n", False),
        ("libs/one/src/ns/one/a.py", "x = " + "[" * 5000 + "]" * 5000 + "\n", False),
        ("apps/far.py", "def broken(:\n", False),
        ("ui/src/a.ts", "export function g( {\n", True),
        ("ui/src/a.ts", "export const x = ;\n", True),
        ("ui/src/a.ts", "for (const k in o) exports[k] = o[k]\n", True),
        ("ui/src/a.ts", "export type * from './b'\ninterface I<in out T> {}\n", False),
        ("m/a/a.go", "func G( {\n", True),
        ("m/a/a.go", "var p = new(1 + 2)\n", False),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_only_an_imported_file_whose_exports_are_hidden_is_unknown(tmp_path, path, added, doubted):
    unknown = Project(tmp_path, FILES).analyse({path: FILES[path] + added}).unknown
    assert [item.path for item in unknown] == [path] * doubted


@pytest.mark.parametrize(
    ("suffix", "added"),
    [
        ("py", "lazy import os\nif x:\n    lazy from b import c\n"),
        ("py", "x = {**each for each in y}\n"),
        ("py", "class A[\n    T = int,\n    U = list[str],\n](B): ...\n"),
        ("tsx", "const A = styled.div<{\n  $on: boolean\n}>`\n  top: ${(p) => p.$on};\n`\n"),
        ("tsx", "const rows = await db.$queryRaw<User[]>`select 1`, html = (a) =>`<b>${a}</b>`\n"),
        ("tsx", 'const A = () => <img alt="Q&A" src="/a?w=1&h=2" />\n'),
        ("tsx", "function f() {\n  const a = sql<A[]>`1`\n  return <p>R&D</p>\n}\n"),
        ("tsx", "for (await using a of b) {}\n"),
        ("go", "var a, b, c = new(1), new(map[string]int), new(struct{})\n"),
        ("go", "var a, b = new([]int{1}), new([]byte(s))\n"),
    ],
)
def test_a_gap_in_a_grammar_is_excused_and_a_fault_after_it_is_not(tmp_path, suffix, added):
    path, source = f"a.{suffix}", {"py": PY, "tsx": TS, "go": GO}[suffix]
    users = {"b.py": "import a\n", "b.ts": "import './a'\n", "b.go": "package a\n"}
    project, valid = Project(tmp_path, users | {path: source}), source + added
    assert not project.analyse({path: valid}).unknown
    [unknown] = project.analyse({path: valid + ")\n"}).unknown
    assert unknown.reason.endswith(f"at line {len(valid.splitlines()) + 1}")


@pytest.mark.parametrize(
    ("path", "source", "doubted"),
    [
        ("a.py", "globals()[n] = 1\n", True),
        ("a.py", "vars().update(x)\n", True),
        ("a.py", "locals().setdefault(n, 1)\n", True),
        ("a.py", "exec(x)\n", True),
        ("a.py", "setattr(sys.modules[__name__], n, 1)\n", True),
        ("a.py", "def __getattr__(n):\n    return getattr(x, n)\n", True),
        ("a.py", "def f():\n    exec(x)\n", False),
        ("a.py", "def broken(:\n", False),
        ("a.js", "exports[k] = 1\n", True),
        ("a.js", "Object.assign(module.exports, o)\n", True),
        ("a.js", "eval(x)\n", True),
        ("a.js", "exports.f = 1\n", False),
    ],
)
def test_a_new_file_is_unknown_only_if_it_makes_up_its_exports(tmp_path, path, source, doubted):
    project = Project(tmp_path, {"user.py": "import a\n", "user.js": "require('./a')\n"})
    assert [item.path for item in project.analyse({path: source}).unknown] == [path] * doubted


def test_an_edit_beside_an_old_fault_or_old_generation_is_not_unknown(tmp_path):
    files = {"a.py": PY + "globals().update(x)\n", "b.py": PY + "def (:\n", "c.py": "import a, b\n"}
    edits = {path: files[path].replace("1", "2") for path in ("a.py", "b.py")}
    assert not Project(tmp_path, files).analyse(edits).unknown


def test_code_in_a_string_is_no_symbol(tmp_path):
    source = f'T = """\n{PY}end = 0\n"""\n'
    assert set(Project(tmp_path, {"a.py": source}).users({"a.py": source.replace("1", "2")})) == {
        "symbol:a.py#T"
    }
