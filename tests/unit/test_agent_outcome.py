import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hedgerow.agent.brief import exports
from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.outcome import Exit, conclude
from hedgerow.agent.worktree import Snapshot
from hedgerow.contract.options import IgnoredFile, Unavailable, WorkspaceOptions
from hedgerow.contract.workspace import Outcome

WORK = Snapshot("0" * 40, changed=True, unfinished=False, left_out=())
NOTHING = replace(WORK, changed=False)


@pytest.mark.parametrize(
    ("ended", "work", "said", "denied", "outcome"),
    [
        (Exit(0), WORK, None, [], "done"),
        (Exit(0, "401 Unauthorized"), WORK, None, [], "done"),
        (Exit(0), WORK, None, ["a"], "blocked"),
        (Exit(0), NOTHING, None, ["a"], "blocked"),
        (Exit(0), WORK, "done", ["a"], "done"),
        (Exit(0), NOTHING, None, [], "no-change"),
        (Exit(0), NOTHING, "done", [], "no-change"),
        (Exit(1), WORK, "blocked", [], "blocked"),
        (Exit(0), WORK, "no-change", [], "no-change"),
        (Exit(0), replace(WORK, unfinished=True), "done", [], "failed"),
        (Exit(0), replace(WORK, left_out=("core",)), "done", [], "failed"),
        (Exit(1), WORK, "done", [], "failed"),
        (Exit(None), WORK, None, [], "failed"),
        (Exit(75), WORK, None, [], "unavailable"),
        (Exit(1, "working\nerror: 401 Unauthorized\n\n"), WORK, None, [], "unavailable"),
        (Exit(1, "a test expects 401 Unauthorized\nand\nmore\noutput\n"), WORK, None, [], "failed"),
    ],
)
def test_only_a_clean_exit_with_changes_is_finished_work(ended, work, said, denied, outcome):
    unavailable = Unavailable(messages=("401 Unauthorized",))
    assert conclude(ended, work, said and Outcome(said), denied, unavailable)[0] == outcome


@given(st.text("$`'\"\\\n(){};# aé!*"))
def test_a_value_in_the_environment_stays_text(value):
    script = exports({"VALUE": value}) + 'printf %s "$VALUE"'
    assert subprocess.run(["sh", "-c", script], capture_output=True).stdout.decode() == value


@pytest.mark.parametrize("name", ["", "1A", "A B", "A;true", "A\n"])
def test_a_name_that_the_shell_would_run_is_refused(name):
    with pytest.raises(WorkspaceError, match="environment variable"):
        exports({name: "x"})


@pytest.mark.parametrize("path", ["/etc/passwd", "../token", "a/../../b", ".GIT/config", "./"])
def test_an_ignored_file_stays_in_its_folders(path):
    for fields in ({"path": path, "source": "env"}, {"path": ".env", "source": path}):
        with pytest.raises(ValidationError, match="relative path"):
            IgnoredFile(**fields)


def test_sparse_patterns_are_spelled_as_git_needs_them():
    options = WorkspaceOptions(sparse=[" ./src/ ", "!./src/old/", " ", "*.md"])
    assert options.sparse == ("/src/", "!/src/old/", "*.md")
    with pytest.raises(ValidationError, match="list each pattern"):
        WorkspaceOptions(sparse=["/src/{a,b}/"])
