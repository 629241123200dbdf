"""One side edits a library, the other adds a file that uses it. Each case runs both ways round."""

# ruff: noqa: E501

import pytest

from tests.support.graphs import Project

PY = "def f(a, b=1):\n    return a\n"
CLASS = "class K:\n    def __init__(self, a):\n        self.a = a\n\n    def m(self, x):\n        return x\n"
DATA = "from dataclasses import dataclass\n\n@dataclass\nclass D:\n    a: int\n"
TS = "export function f(a: number, b = 1) {\n  return a\n}\n"
TS_CLASS = "export class K {\n  constructor(a: number) {}\n  m(x: number) {}\n}\n"
CJS = "function f(a) {\n  return a\n}\nmodule.exports = { f }\n"
GO = "package lib\n\nfunc F(a int) int { return a }\n"
GO_TYPE = "package lib\n\ntype T struct{ A int }\n\nfunc New() *T { return nil }\n\nfunc (t *T) M(a int) {}\n"

PY_MORE, TS_MORE, GO_MORE = (
    PY.replace("a, b", "a, c, b"),
    TS.replace("b = 1", "b: number"),
    GO.replace("a int", "a, b int"),
)

OTHERS = {
    "src/pkg/__init__.py": "from .lib import *\n",
    "src/pkg/api.py": "from .lib import f as g\n",
    "src/pkg/heir.py": "from . import lib\n\nclass H(lib.K):\n    pass\n",
    "web/index.ts": "export * from './lib.js'\nexport * as all from './lib'\nexport { f as g } from './lib'\n",
    "web/noted.ts": "export {\n  /** Not {@link g}. */\n  f,\n} from './lib'\n",
    "web/loaded.ts": "export const f = require('./lib').f\nexport const whole = require('./lib')\n",
    "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./web/*"],}}} // aliases',
    "go.mod": "module example.com/m\n",
}
PLACES = {
    "py": ("src/pkg/lib.py", "use.py"),
    "ts": ("web/lib.ts", "web/use.ts"),
    "js": ("cjs/lib.js", "cjs/use.js"),
}
PLACES |= {"go": ("lib/lib.go", "cmd/use.go"), "sibling": ("lib/lib.go", "lib/use.go")}


def go(body, name=""):
    return f'package main\n\nimport {name} "example.com/m/lib"\n\nfunc g() {{ {body} }}\n'


HEIR = "from pkg import K\nclass S(K):\n    def __init__(self):\n        super().%s\n"
AWAITS = "from pkg import f\nasync def g():\n    await f(1)\n"
ENUM = "import enum\nclass E(str, enum.Enum):\n    A = 'a'\n    B = 'b'\n"
TS_HEIR = "import { K } from './lib'\nclass S extends K {\n  constructor() { super(1); super.m(1) }\n}\n"
GO_PAIR = GO.replace(") int {", ") (n int, err error) {")

BREAKS = {
    "now async": ("py", PY, "async " + PY, "from pkg import f\nx = f(1)\n"),
    "no longer async": ("py", "async " + PY, PY, AWAITS),
    "lambda": ("py", "f = lambda a: a\n", "f = lambda a, b: a\n", "from pkg import f\nf(1)\n"),
    "constructor through super": ("py", CLASS, CLASS.replace("self, a", "self, a, b"), HEIR % "__init__(1)"),
    "method through super": ("py", CLASS, CLASS.replace(", x", ", x, y"), HEIR % "m(1)"),
    "removed member of an enum": ("py", ENUM, ENUM.replace("B =", "C ="), "from pkg import E\nE.B\n"),
    "ts: awaited with a type argument": ("ts", TS, TS_MORE, "import { f } from './lib'\nawait f<number>(1)\n"),
    "ts: constructor through super": ("ts", TS_CLASS, TS_CLASS.replace("a: number", "a: number, b: number"), TS_HEIR),
    "ts: method through super": ("ts", TS_CLASS, TS_CLASS.replace("x: number", ""), TS_HEIR),
    "ts: removed member of an enum": ("ts", "export enum E { A, B = 2 }\n", "export enum E { A }\n", "import { E } from './lib'\nE.B\n"),
    "go: another result": ("go", GO, GO_PAIR, go("x := lib.F(1)")),
    "go: one result less": ("go", GO_PAIR, GO, go("var x, err = lib.F(1)")),
    "go: a package not named as its folder": ("go", GO.replace("lib", "tax"), GO_MORE.replace("lib", "tax"), go("tax.F(1)")),
    "go: a type argument": ("go", GO, GO_MORE, go("lib.F[int](1)")),
    "new required parameter": ("py", PY, PY_MORE, "from pkg.lib import f\nf(1)\n"),
    "renamed parameter": ("py", PY, PY.replace("b=", "c="), "import pkg.lib as l\nl.f(1, b=2)\n"),
    "removed parameter": ("py", PY, PY.replace(", b=1", ""), "import pkg.lib\npkg.lib.f(1, 2)\n"),
    "swapped parameters": ("py", PY, PY.replace("a, b=1", "b, a=1"), "from pkg import lib\nlib.f(1, 2)\n"),
    "now keyword-only": ("py", PY, PY.replace("a, b", "a, *, b"), "from pkg import f\nf(1, 2)\n"),
    "alias of an alias": ("py", PY, PY_MORE, "from pkg.api import g as h\nh(1)\n"),
    "star import": ("py", PY, PY_MORE, "from pkg import *\nf(1)\n"),
    "import in a function": ("py", PY, PY_MORE, "def g():\n    from pkg.lib import f\n    f(1)\n"),
    "removed function": ("py", PY, "x = 1\n", "from pkg import f\n"),
    "removed module": ("py", PY, None, "import pkg.lib\n"),
    "left out of __all__": ("py", PY, PY + "__all__ = ['x']\n", "from pkg.lib import *\nf(1)\n"),
    "constructor": ("py", CLASS, CLASS.replace("self, a", "self, a, b"), "from pkg import K\nK(1)\n"),
    "inherited constructor": ("py", CLASS, CLASS.replace("self, a", "self, a, b"), "from pkg.heir import H\nH(1)\n"),
    "method": ("py", CLASS, CLASS.replace(", x", ", x, y"), "from pkg import K\ndef g():\n    k = K(1)\n    k.m(1)\n"),
    "removed method": ("py", CLASS, CLASS.replace("def m", "def n"), "import pkg\ndef g(k: pkg.K):\n    k.m(1)\n"),
    "method on self": ("py", CLASS, CLASS.replace(", x", ""), "import pkg\nclass S(pkg.K):\n    def g(self):\n        self.m(1)\n"),
    "dataclass field": ("py", DATA, DATA + "    b: int\n", "from pkg import D\nD(a=1)\n"),
    "ts required parameter": ("ts", TS, TS_MORE, "import { f } from './lib'\nf(1)\n"),
    "ts removed parameter": ("ts", TS, TS.replace(", b = 1", ""), "import * as l from '@/lib'\nl.f(1, 2)\n"),
    "ts barrel": ("ts", TS, TS_MORE, "import { f } from '.'\nf(1)\n"),
    "ts renamed re-export": ("ts", TS, TS_MORE, "import { g } from './index.js'\ng(1)\n"),
    "ts namespace re-export": ("ts", TS, TS_MORE, "import { all } from './index'\nall.f(1)\n"),
    "ts re-export of a require": ("ts", TS, TS_MORE, "import { f } from './loaded'\nf(1)\n"),
    "ts re-export of a required module": ("ts", TS, TS_MORE, "import { whole } from './loaded'\nwhole.f(1)\n"),
    "ts re-export with braces in a comment": ("ts", TS, TS_MORE, "import { f } from './noted'\nf(1)\n"),
    "ts import with braces in a comment": ("ts", TS, TS_MORE, "import {\n  f, // Takes {a}.\n} from './lib'\nf(1)\n"),
    "ts import after a comment": ("ts", TS, TS_MORE, "/* eslint-disable */ import { f } from './lib'\nf(1)\n"),
    "ts call on the next line": ("ts", TS, TS_MORE, "import * as l from './lib'\nl.x\nl\n  .f(1)\n  .g()\n"),
    "second name": ("py", PY + "g = f\nh = g  # Old.\n", PY_MORE + "g = f\nh = g  # Old.\n", "from pkg import h\nh(1)\n"),
    "second name of a method": ("py", CLASS + "k = K(1)\ng = k.m\n", CLASS.replace(", x", "") + "k = K(1)\ng = k.m\n", "from pkg import g\ng(1)\n"),
    "ts second name": ("ts", TS + "export const h = f;\n", TS_MORE + "export const h = f;\n", "import { h } from './lib'\nh(1)\n"),
    "go import below an example": ("go", GO, GO_MORE, "/*\nfunc main() {}\n*/\n" + go("lib.F(1)")),
    "go second name": ("go", GO + "var G = F\n", GO_MORE + "var G = F\n", go("lib.G(1)")),
    "go second name in a group": ("sibling", GO + "var (\n\tg  = F\n)\n", GO_MORE + "var (\n\tg  = F\n)\n", "package lib\nvar x = g(1)\n"),
    "lazy import": ("py", PY, PY_MORE, "lazy from pkg.lib import f\nf(1)\n"),
    "old Mac line ends": ("py", PY, PY_MORE, "import os\rfrom pkg import f\rf(1)\r"),
    "ts no longer exported": ("ts", TS, TS.replace("export ", ""), "import { f } from './lib'\n"),
    "ts removed type": ("ts", "export type T = 1\n", "export type U = 1\n", "import type { T } from './lib'\n"),
    "ts default": ("ts", "export default (a) => a\n", "export default (a, b) => a\n", "import h from './lib'\nh(1)\n"),
    "ts constructor": ("ts", TS_CLASS, TS_CLASS.replace("a: number", "a: 1, b: 2"), "import { K } from './lib'\nnew K(1)\n"),
    "ts method": ("ts", TS_CLASS, TS_CLASS.replace("x: number", ""), "import { K } from './lib'\nconst k = new K(1)\nk.m(1)\n"),
    "require": ("js", CJS, CJS.replace("(a)", "(a, b)"), "const { f } = require('./lib')\nf(1)\n"),
    "require of a removed export": ("js", CJS, CJS.replace("{ f }", "{}"), "const l = require('./lib')\nl.f(1)\n"),
    "go parameter": ("go", GO, GO_MORE, go("lib.F(1)")),
    "go alias": ("go", GO, GO_MORE, go("l.F(1)", "l")),
    "go dot import": ("go", GO, GO_MORE, go("F(1)", ".")),
    "go variable named as its package": ("go", GO, GO_MORE, go("lib := lib.F(1)")),
    "go removed package": ("go", GO, None, go("lib.F(1)")),
    "go method": ("go", GO_TYPE, GO_TYPE.replace("a int", ""), go("t := lib.New(); t.M(1)")),
    "go field": ("go", GO_TYPE, GO_TYPE.replace("A int", "B int"), go("_ = lib.T{A: 1}")),
    "go same package": ("sibling", GO, GO_MORE, "package lib\n\nvar x = F(1)\n"),
}  # fmt: skip

PASSES = {
    "async all along": ("py", "async " + PY, "async " + PY.replace("b=1", "*, c=1"), AWAITS),
    "now async, and awaited already": ("py", PY, "async " + PY, AWAITS),
    "now async under a decorator": ("py", "@task\n" + PY, "@task\nasync " + PY, "from pkg import f\nf(1)\n"),
    "super runs no constructor": ("py", CLASS.replace("self, a", "self"), CLASS, HEIR % "m(1)"),
    "another member of an enum": ("py", ENUM, ENUM.replace("B =", "C ="), "from pkg import E\nE('a'), E.A.value, E.__members__\n"),
    "ts: another member of an enum": ("ts", "export enum E { A, B }\n", "export enum E { A = 1, C }\n", "import { E } from './lib'\nE.A\n"),
    "go: a result that nobody takes": ("go", GO, GO_PAIR, go("lib.F(1); defer lib.F(2)")),
    "go: results that gain names": ("go", GO.replace(") int {", ") (int, int) {"), GO.replace("a int) int {", "b int) (x, y int) {"), go("x, y := lib.F(1)")),
    "new optional parameter": ("py", PY, PY.replace("b=1", "b=1, c=2"), "from pkg import f\nf(1, 2)\n"),
    "new body": ("py", PY, PY.replace("return a", "return b"), "from pkg import f\nf(1)\n"),
    "call that fits both": ("py", PY, PY.replace("b=1", "b"), "from pkg import f\nf(1, 2)\n"),
    "renamed but passed by place": ("py", PY, PY.replace("b=", "c="), "from pkg import f\nf(1, 2)\n"),
    "namesake": ("py", PY, PY_MORE, "import pkg.lib\ndef f(a): ...\nf(1)\n"),
    "shadowed": ("py", PY, PY_MORE, "from pkg import f\ndef g(f):\n    f(1)\n"),
    "unpacked arguments": ("py", PY, PY_MORE, "from pkg import f\nf(*x)\n"),
    "already wrong": ("py", PY, PY_MORE, "from pkg import f\nf()\n"),
    "new decorator": ("py", PY, "@inject\n" + PY_MORE, "from pkg import f\nf(1)\n"),
    "in a string": ("py", PY, PY_MORE, "from pkg import f\n'f(1)'  # f(1)\n"),
    "kept by __getattr__": ("py", PY, "def __getattr__(n):\n    if n == 'f': ...\n", "from pkg.lib import f\n"),
    "method on something else": ("py", CLASS, CLASS.replace(", x", ""), "import pkg\ndef g(k):\n    k.m(1)\n"),
    "dataclass default": ("py", DATA, DATA + "    b: int = 0\n", "from pkg import D\nD(a=1)\n"),
    "ts optional": ("ts", TS, TS.replace("b = 1", "b = 1, c?: 1"), "import { f } from './lib'\nf(1)\n"),
    "ts overload": ("ts", TS, "export function f(a: 1): 1\n" + TS_MORE, "import { f } from './lib'\nf(1)\n"),
    "ts shadowed": ("ts", TS, TS_MORE, "import { f } from './lib'\nx.map(f => f(1))\n"),
    "js parameter that the body can do without": ("js", CJS, CJS.replace("(a)", "(a, b)").replace("return a", "return b || a"), "const { f } = require('./lib')\nf(1)\n"),
    "js extra argument": ("js", CJS, CJS.replace("(a)", "()"), "const { f } = require('./lib')\nf(1)\n"),
    "go variadic": ("go", GO, GO.replace("a int", "a int, b ...int"), go("lib.F(1)")),
    "go shadowed": ("go", GO, GO_MORE, go("lib := other(); lib.F(1)")),
}  # fmt: skip


def both_ways(tmp_path, kind, old, new, use):
    library, user = PLACES[kind]
    project = Project(tmp_path, OTHERS | {library: old})
    sides = {library: new}, {user: use}
    return project.analyse(*sides).clashes, project.analyse(*reversed(sides)).clashes


@pytest.mark.parametrize("case", BREAKS)
def test_a_breaking_change_that_meets_a_new_use_clashes(tmp_path, case):
    library, user = PLACES[BREAKS[case][0]]
    for clashes in both_ways(tmp_path, *BREAKS[case]):
        assert clashes
        assert clashes[0].name.startswith(f"symbol:{library}#")
        assert f"{user}:" in clashes[0].message
        assert f"{library}:" in clashes[0].message


@pytest.mark.parametrize("case", PASSES)
def test_a_harmless_change_passes(tmp_path, case):
    assert not any(both_ways(tmp_path, *PASSES[case]))


def test_the_message_names_the_lines_in_the_merged_tree(tmp_path):
    project = Project(tmp_path, {"a.py": PY, "b.py": "from a import f\nf(1, 2)\n"})
    [clash] = project.analyse(
        {"a.py": "\n\n" + PY.replace("b=1", "b")}, {"b.py": "from a import f\nf(1, 2)\nf(1)\n"}
    ).clashes
    assert clash == (
        "symbol:a.py#f",
        "b.py",
        "the target adds a use at b.py:3 of `f` (a.py:3), which this change changed: it requires the parameter `b`",
    )


def test_a_use_that_was_there_before_is_no_clash(tmp_path):
    project = Project(tmp_path, {"a.py": PY, "b.py": "from a import f\nf(1)\n"})
    assert not project.analyse({"a.py": PY_MORE}, {"b.py": "from a import f\nx = 1\nf(1)\n"}).clashes


@pytest.mark.parametrize(
    ("files", "move", "use"),
    [
        ({"a.py": PY}, {"a.py": "from b import f\n", "b.py": PY}, {"c.py": "from a import f\nf(1)\n"}),
        ({"a.py": PY}, {"a.py": None, "a/__init__.py": PY}, {"c.py": "from a import f\nf(1)\n"}),
        (
            {"a.ts": TS},
            {"a.ts": "export * from './b'\n", "b.ts": TS},
            {"c.ts": "import { f } from './a'\nf(1)\n"},
        ),
        ({"a.go": GO}, {"a.go": None, "b.go": GO}, {"c.go": "package lib\nvar x = F(1)\n"}),
    ],
)
def test_a_move_that_keeps_the_old_name_working_passes(tmp_path, files, move, use):
    project = Project(tmp_path, files)
    assert not project.analyse(move, use).clashes
    assert not project.analyse(use, move).clashes


def test_an_import_that_one_side_drops_clashes_with_its_new_use_in_the_same_file(tmp_path):
    project = Project(tmp_path, {"a.py": "import os\nx = 1\n"})
    sides = {"a.py": "x = 1\n"}, {"a.py": "import os\nx = 1\nos.sep\n"}
    [clash] = project.analyse(*sides, merged={"a.py": "x = 1\nos.sep\n"}).clashes
    assert "a.py:2 of `os` (a.py:1)" in clash.message


def test_a_dropped_alias_clashes_with_a_new_import_through_it(tmp_path):
    project = Project(tmp_path, OTHERS | {"web/lib.ts": TS})
    assert project.analyse({"tsconfig.json": "{}"}, {"use.ts": "import { f } from '@/lib'\n"}).clashes


def test_a_break_that_landed_through_this_graph_is_still_seen_after_later_landings(tmp_path):
    project = Project(tmp_path, {"a.py": PY, "b.py": "x = 1\n"})
    landed = {}
    for edit in ({"b.py": "x = 2\n"}, {"a.py": PY_MORE}, {"d.py": "y = 1\n"}):
        assert not project.analyse(edit, landed).clashes
        landed |= edit
        assert bool(project.analyse({"c.py": "from a import f\nf(1)\n"}, landed).clashes) == (
            "a.py" in landed
        )


@pytest.mark.parametrize("case", BREAKS)
def test_a_clash_is_found_among_many_breaking_changes_on_the_target(tmp_path, case):
    kind, old, new, use = BREAKS[case]
    library, user = PLACES[kind]
    project = Project(tmp_path, OTHERS | {library: old, "x.py": PY, "y.py": PY})
    assert project.analyse({user: use}, {library: new, "x.py": PY_MORE, "y.py": PY_MORE}).clashes


@pytest.mark.parametrize("way", [1, -1], ids=["the candidate deletes it", "the target did"])
def test_a_deleted_package_of_another_project_clashes_with_a_new_import_on_a_first_index(tmp_path, way):
    library, use = "libs/src/old/m.py", "from old.m import f\n"
    project = Project(tmp_path, {library: PY, "app/a.py": use})
    [clash] = project.analyse(*({library: None}, {"app/b.py": use})[::way]).clashes
    assert "app/b.py:1" in clash.message


def test_the_importers_of_a_deleted_package_depend_on_it_on_a_first_index(tmp_path):
    library = "libs/src/old/m.py"
    project = Project(tmp_path, {library: PY, "app/a.py": "from old.m import f\n"})
    assert project.dependents(library, edits={library: None}) == {"app/a.py"}
