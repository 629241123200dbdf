import json
from itertools import combinations, pairwise

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.cli.main import main
from hedgerow.contract.overlap import overlap
from hedgerow.contract.scope import Scope
from hedgerow.contract.waves import Claim, Task, arrange
from tests.support.globbing import patterns


def manifest(kind, name, spec, namespace=None):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "hedgerow.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def task(name, *paths, namespace=None, **spec):
    return manifest(
        "WorkspaceOwnership", name, {"repository": "shop", "paths": list(paths), **spec}, namespace
    )


@pytest.fixture
def plan(tmp_path, capsys):
    def run(*manifests, flags=("--json",), status=0):
        path = tmp_path / "tasks.yaml"
        path.write_text(yaml.safe_dump_all(manifests))
        assert main(["plan", str(path), *flags]) == status
        out, run.errors = capsys.readouterr()
        return json.loads(out) if flags and out else out

    return run


STORY = (
    task("wide", "src/**"),
    task("new", "src/*/new.py"),
    task("docs", "docs", resources=["port-range:1-10"]),
    task("e2e", "e2e", resources=["port-range:1-10"], dependsOn=["new"]),
)


def test_the_json_has_waves_and_conflicts_with_witnesses(plan):
    assert plan(*STORY) == {
        "waves": [["wide", "docs"], ["new"], ["e2e"]],
        "conflicts": [
            {"between": ["wide", "new"], "witness": "src/x/new.py"},
            {"between": ["docs", "e2e"], "witness": "port-range:1-10"},
        ],
    }


def test_the_readable_form_shows_the_critical_path(plan):
    text = plan(*STORY, flags=())
    assert "Wave 1: wide, docs\n" in text
    assert "wide and new both claim src/x/new.py\n" in text
    assert "Critical path: wide -> new -> e2e\n" in text


def test_priority_goes_first_but_never_before_a_dependency_or_an_input(plan):
    assert plan(task("a", "x"), task("b", "x", priority=1))["waves"] == [["b"], ["a"]]
    needy = task("b", "x", priority=1, inputs=[{"task": "a", "name": "report"}])
    assert plan(needy, task("a", "x"))["waves"] == [["a"], ["b"]]


def test_other_repositories_and_namespaces_do_not_conflict(plan):
    tasks = task("a", "x", namespace="one"), task("a", "x", namespace="two")
    assert plan(*tasks, task("b", "x", namespace="one", repository="blog")) == {
        "waves": [["one/a", "two/a", "b"]],
        "conflicts": [],
    }


def test_a_repository_supplies_its_policy(plan):
    tasks = task("a", "a", "NEWS", ".github"), task("b", "b", "NEWS", ".github")
    spec = {
        "upstream": {"url": "https://example.com/a"},
        "policy": {"deny": [".github"], "appendOnly": ["NEWS"]},
    }
    assert plan(*tasks)["waves"] == [["a"], ["b"]]
    assert plan(*tasks, manifest("Repository", "shop", spec, "agents"))["waves"] == [["a", "b"]]


def test_a_dependency_outside_the_files_is_pointed_out(plan):
    assert plan(task("a", dependsOn=["earlier"]))["waves"] == [["a"]]
    assert "a depends on earlier, which is not in the files" in plan.errors


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        (
            [task("a", dependsOn=["b"]), task("b", dependsOn=["c"]), task("c", dependsOn=["a"])],
            "cycle: a -> b -> c -> a",
        ),
        ([task("a", dependsOn=["a"])], "cycle: a -> a"),
        ([task("a", "x"), task("a", "y")], "a is defined twice"),
        ([task("a", "../x")], "task a: spec.paths[0]"),
        ([], "no WorkspaceOwnership"),
    ],
)
def test_unusable_input_exits_2_with_the_cause(plan, manifests, cause):
    assert plan(*manifests, status=2) == ""
    assert cause in plan.errors


@given(
    st.lists(
        st.tuples(st.lists(patterns, max_size=2), st.sets(st.integers(0, 7), max_size=2), st.integers(0, 2)),
        max_size=8,
    )
)
def test_every_task_is_in_the_earliest_wave_that_it_can_have(rows):
    tasks = [
        Task(
            str(n),
            Claim("r", Scope(paths)),
            tuple(str(need) for need in needs if n < need < len(rows)),
            priority,
        )
        for n, (paths, needs, priority) in enumerate(rows)
    ]
    result = arrange(tasks)
    pairs = [(a.name, b.name) for a, b in combinations(tasks, 2) if overlap(a.claim.scope, b.claim.scope)]
    assert [(a, b) for a, b, _ in result.conflicts] == pairs
    rivals = {frozenset(pair) for pair in pairs}
    wave = {name: number for number, names in enumerate(result.waves) for name in names}
    for name, _, needs, _ in tasks:
        assert wave[name] == next(
            number
            for number, others in enumerate(result.waves)
            if all(wave[need] < number for need in needs)
            and not any({name, other} in rivals for other in others)
        )
    assert [wave[name] for name in result.critical_path] == list(range(len(result.waves)))
    for before, after in pairwise(result.critical_path):
        assert {before, after} in rivals or before in tasks[int(after)].depends_on
