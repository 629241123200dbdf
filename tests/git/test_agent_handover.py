"""What the next attempt gets from one that ended in the middle of something."""

import re

import pytest

from hedgerow.coordinator.coordinator import Cause
from tests.support.repos import Repo
from tests.support.viewing import Viewed
from tests.support.workspaces import Pod

FILES = {"src/a": "a\n", "src/b": "b\n", "docs/c": "c\n"}
ASK = 'ask() { curl -s "$HEDGEROW_SIDECAR/$1" -d "${2:-{\\}}"; }\n'
TWO_COMMITS = "echo one >src/a; git commit -qam one; echo two >src/b; git commit -qam two"


@pytest.fixture
def local(tmp_path):
    with Viewed(tmp_path, FILES) as local:
        yield local


@pytest.fixture
def start(local):
    pods = []
    local.task("work", runner="agent", paths=["src"], expandWithin=["lib"])

    def start(script):
        pods.append(Pod(local, local.claim("work").attempt, ASK + script))
        return pods[-1]

    yield start
    for pod in pods:
        pod.kill()


def stop(local, pod):
    pod.says("ready")
    pod.runner.terminate()
    pod.sidecar.terminate()
    pod.wait()
    local.call(local.engine.coordinator.reclaim, pod.attempt, Cause("TakenOver", "", free=True))


def adopted(local, start):
    """What lands if the next attempt only adopts the work."""
    assert start('git merge --squash "$HEDGEROW_PREVIOUS"').wait().outcome == "done"
    commit = local.until(lambda: local.claim("work").commit)
    return {path: local.upstream.read(commit, path) for path in local.upstream.files(commit)}


def offered(start):
    """The brief, and what each `git diff` and `git log` in it prints."""
    pod = start("cat; grep -oE 'git (diff HEAD|log )[^`]*' \"$HEDGEROW_BRIEF\" | sed s/--stat/-p/ | sh -e")
    pod.wait()
    assert pod.runner.returncode == 0
    return pod.log()


@pytest.mark.parametrize(
    "rebase",
    [
        "git rebase --exec false origin/main",
        "git rebase --apply side",
        "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i origin/main && false",
    ],
    ids=["a failed command", "a conflict", "nothing replayed"],
)
def test_after_an_unfinished_rebase_the_whole_branch_is_adopted(local, start, rebase):
    side = "git checkout -qb side; echo side >src/a; git commit -qam side; git checkout -q task"
    pod = start(f"{side}; {TWO_COMMITS}; await moved; git fetch -q; {rebase} || echo ready; await no")
    local.until(lambda: (pod.shared / "started").exists())
    local.land("other", {"docs/c": "theirs\n"})
    pod.signal("moved")
    stop(local, pod)
    assert b"docs/c" not in b"".join(local.view().blocks(f"attempts/{pod.attempt}/diff"))
    assert adopted(local, start) == {"src/a": "one\n", "src/b": "two\n", "docs/c": "theirs\n"}


def test_what_a_rebase_stashed_by_itself_is_adopted_too(local, start):
    rebase = "! git rebase --autostash --exec false origin/main"
    stop(local, start(f"{TWO_COMMITS}; echo three >src/b; {rebase}; echo ready; await no"))
    assert adopted(local, start) == FILES | {"src/a": "one\n", "src/b": "three\n"}


@pytest.mark.parametrize(
    "work",
    [
        "echo precious >src/a; echo test >src/new; ask checkpoint; git stash",
        f"{TWO_COMMITS}; echo precious >src/a; ask checkpoint; git stash",
        "echo precious >src/a; git commit -qam one; ask checkpoint; git checkout main; echo x >src/new",
        "echo precious >src/a; git commit -qam one; ask checkpoint; git checkout HEAD~; echo x >src/new",
        f"{TWO_COMMITS}; ! git rebase --exec false origin/main; echo precious >src/a",
    ],
    ids=["a stash beside a new file", "a stash after commits", "a branch", "a detached HEAD", "in a rebase"],
)
def test_the_brief_leads_to_work_that_was_put_aside(local, start, work):
    stop(local, start(f"{work}; echo ready; await no"))
    assert "+precious" in offered(start)


def test_saving_goes_on_after_a_branch_that_was_saved_is_pruned(local, start):
    trial = f"git checkout -qb trial; {TWO_COMMITS}; ask checkpoint; git checkout task; git branch -D trial"
    prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
    stop(local, start(f"{trial}; {prune}; echo x >src/a; echo ready; await no"))
    assert adopted(local, start) == FILES | {"src/a": "x\n"}


def test_work_that_was_never_put_aside_is_one_plain_commit(local, start):
    stop(local, pod := start(f"echo x >src/a; ask checkpoint; {TWO_COMMITS}; echo ready; await no"))
    assert local.manifest(pod.attempt).work == (pod.workspace / ".git/refs/heads/task").read_text().strip()
    assert "git log" not in offered(start)


def test_a_claim_can_grow_in_a_rebase_that_has_not_reached_its_merge_of_the_target(local, start):
    rebase = "! git rebase --exec false --onto main origin/main"
    expand = """ask expand '{"paths": ["lib"], "reason": "r"}'"""
    pod = start(f"{TWO_COMMITS}; await moved; git pull -q --no-rebase; {rebase}; {expand}; echo ready")
    local.until(lambda: (pod.shared / "started").exists())
    local.land("other", {"docs/c": "theirs\n"})
    pod.signal("moved")
    pod.says("ready")
    assert "Granted" in pod.log()


def test_a_push_does_not_replace_the_saved_work_that_it_left_uncommitted(local, start):
    work = "echo x >src/a; echo precious >src/new; git commit -qam one; ask checkpoint"
    pod = start(f"{work}; git push origin HEAD; echo ready; await no")
    stop(local, pod)
    assert (
        Repo(local.engine.directory).git("show", f"{local.manifest(pod.attempt).work}:src/new") == "precious"
    )


@pytest.mark.parametrize(
    ("work", "cause", "cure"),
    [
        (
            "echo x >src/a; git stash; echo y >src/a; git commit -qam y; ! git stash pop; echo xy >src/a",
            "git add",
            "git add src/a",
        ),
        ("echo x >src/a; git init -q src/nested", "src/nested", "rm -r src/nested"),
    ],
    ids=["a conflict that is not marked as resolved", "a nested clone"],
)
def test_done_is_refused_while_an_exit_would_fail(start, work, cause, cure):
    done = """ask finish '{"outcome": "done"}'"""
    pod = start(f"{work}; {done}; {cure}; {done}")
    assert pod.wait().outcome == "done"
    refusal, consent = re.findall(r'^\{"ok".*', pod.log(), re.MULTILINE)
    assert ('"ok":false' in refusal, cause in refusal, "Noted" in consent) == (True, True, True)
