"""A runner's life in a workspace, against the real gateway."""

import os
import signal

import pytest

from hedgerow.agent import checkout
from hedgerow.agent.git import Git
from hedgerow.agent.settings import Settings
from hedgerow.coordinator.coordinator import Cause
from tests.support.local import READER, Local
from tests.support.repos import Repo
from tests.support.workspaces import Pod

FILES = {".gitignore": "*.log\n", "src/a.txt": "a\n", "docs/b.txt": "b\n"}


@pytest.fixture
def local(tmp_path):
    with Local(tmp_path, FILES) as local:
        yield local


@pytest.fixture
def start(local):
    pods = []

    def start(script, attempt=None, profile=None, grace=30, name="work", **spec):
        attempt = attempt or local.task(name, **{"runner": "agent", "paths": ["src"]} | spec)
        pods.append(Pod(local, attempt, script, profile=profile, grace=grace))
        return pods[-1]

    yield start
    for pod in pods:
        pod.kill()


def landed(local, name="work"):
    local.until(lambda: local.claim(name).state.name == "LANDED")
    return local.upstream.changed("main~", "main")


def saved(local, pod, path):
    work = local.manifest(pod.attempt).work
    return Repo(local.engine.directory).git("show", f"{work}:{path}") if work else None


def take_over(local, pod):
    local.call(
        local.engine.coordinator.reclaim, pod.attempt, Cause("LeaseExpired", "it went silent", free=True)
    )
    local.call(local.engine.coordinator.vacate, "work", pod.attempt)
    return local.until(
        lambda: local.claim("work").attempt not in ("", pod.attempt) and local.claim("work").attempt
    )


def test_what_a_runner_leaves_lands_and_its_prompt_stays_text(local, start):
    prompt = "Fix `touch $HOME/ran` and $(touch $HOME/ran) 'now'"
    script = """
        cat; cat "$HEDGEROW_PROMPT_FILE" >src/prompt; echo "$HEDGEROW_TASK $HEDGEROW_ATTEMPT" >src/who
        git add src/who; git commit -qm One; rm src/a.txt; echo junk >src/build.log
        sleep 20 &
    """
    pod = start(script, prompt=prompt, ports=[{"name": "web", "port": 8080}])
    assert pod.wait().outcome == "done"
    assert landed(local) == ["src/a.txt", "src/prompt", "src/who"]
    assert local.upstream.read("main", "src/prompt") == prompt
    assert local.upstream.read("main", "src/who") == f"work {pod.attempt}\n"
    assert all(told in pod.log() for told in (prompt, "- src", "web: 8080", "deadline"))
    assert not (pod.folder / "ran").exists()
    assert pod.attempt not in (pod.workspace / ".git/config").read_text()


def test_plain_git_pulls_and_pushes_while_the_target_moves(local, start):
    pod = start("""
        head -c 1000000 /dev/urandom >src/big; git add src; git commit -qm One
        head -c 1000000 /dev/urandom >src/big; git commit -qam Two
        echo ready; await moved; git pull --rebase; echo pulled; await again; git push
    """)
    for said, name in (("ready", "moved"), ("pulled", "again")):
        pod.says(said)
        for task in (f"{name}-1", f"{name}-2"):
            other = local.clone(local.task(task, paths=["docs"]), local.folder / task)
            head = other.commit({"docs/b.txt": task}, other.git("rev-parse", "HEAD"))
            other.git("push", "origin", f"{head}:refs/heads/main")
            landed(local, task)
        pod.signal(name)
    pod.wait()
    assert pod.runner.returncode == 0
    assert "hedgerow: " in pod.log()
    assert (pod.workspace / "docs/b.txt").read_text() == "moved-2"
    assert landed(local) == ["src/big"]


def test_a_trespass_is_flagged_in_a_heartbeat_and_refused_at_the_push(local, start):
    pod = start("echo x >docs/b.txt; await flagged; git commit -qam One; git push", lease="3s")
    flag = local.until(lambda: local.engine.flags.get(pod.attempt, {}).get("InsideContract"))
    assert "docs/b.txt" in flag.message
    pod.signal("flagged")
    pod.wait()
    assert pod.runner.returncode == 1
    assert "Rejected" in pod.log()


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("echo x >build.log", "no-change"),
        ("echo x >src/a.txt; exit 3", "failed"),
        ("echo x >src/a.txt; sh -c 'kill -INT $$'", "failed"),
        ("echo x >src/a.txt; kill -KILL 0", "failed"),
        ("echo x >src/a.txt; seq 100000; echo 'API Error: 429' >&2; exit 1", "unavailable"),
    ],
)
def test_a_runner_that_did_not_finish_lands_nothing_and_loses_nothing(local, start, script, outcome):
    pod = start(script, profile={"unavailable": {"messages": ["API Error: 429"]}})
    assert pod.wait().outcome == outcome
    assert saved(local, pod, "src/a.txt") == (None if outcome == "no-change" else "x")
    assert local.upstream.git("rev-list", "--count", "main") == "1"


def test_a_stopped_runner_is_saved_and_the_next_attempt_adopts_its_work(local, start):
    pod = start(
        "trap 'echo late >src/late; exit 0' TERM; echo x >src/a.txt; echo x >src/x.log; echo ready; await no"
    )
    pod.says("ready")
    pod.runner.terminate()
    pod.sidecar.terminate()
    assert pod.wait() is None
    successor = start('cat; git merge --squash "$HEDGEROW_PREVIOUS"', take_over(local, pod))
    assert successor.wait().outcome == "done"
    assert "it went silent" in successor.log()
    assert landed(local) == ["src/a.txt", "src/late"]


def test_a_runner_that_will_not_stop_is_saved_before_the_grace_period_ends(local, start):
    pod = start("trap '' TERM; echo ready; await stopped; echo x >src/a.txt; await no", grace=2)
    pod.says("ready")
    pod.sidecar.terminate()
    pod.signal("stopped")
    assert pod.sidecar.wait(30) == 0
    assert saved(local, pod, "src/a.txt") == "x"


def test_a_frozen_pod_that_wakes_after_a_takeover_is_fenced(local, start):
    pod = start("trap '' TERM; echo x >src/a.txt; git commit -qam One; echo ready; await thawed; git push")
    pod.says("ready")
    for process in (pod.runner, pod.sidecar):
        os.killpg(process.pid, signal.SIGSTOP)
    take_over(local, pod)
    pod.signal("thawed")
    for process in (pod.runner, pod.sidecar):
        process.terminate()
        os.killpg(process.pid, signal.SIGCONT)
    pod.wait()
    assert "Fenced" in pod.log()
    assert saved(local, pod, "src/a.txt") == "x"
    assert local.upstream.read("main", "src/a.txt") == "a\n"


def test_a_silent_runner_keeps_its_lease_and_is_saved_at_intervals(local, start):
    pod = start("echo x >src/a.txt; sleep 3.5; await done", profile={"snapshotInterval": "1s"}, lease="2s")
    assert local.until(lambda: local.manifest(pod.attempt).work)
    pod.signal("done")
    assert pod.wait().outcome == "done"
    assert landed(local) == ["src/a.txt"]


def test_a_refused_token_and_a_new_policy_only_delay_the_finish(local, start):
    pod = start(
        "echo ready; await go; echo x >src/a.txt; echo r >r.txt", outputs=[{"name": "r", "path": "r.txt"}]
    )
    pod.says("ready")
    generation = local.claim("work").generation
    local.configure(policy={"deny": ["secrets"]})
    local.until(lambda: local.claim("work").generation > generation)
    pod.token.write_text("expired")
    pod.signal("go")
    local.until(lambda: "trying again" in pod.log("sidecar"))
    pod.token.write_text(pod.attempt)
    assert pod.wait().outcome == "done"
    assert landed(local) == ["src/a.txt"]


def test_a_sparse_workspace_at_an_old_base_gets_its_files_and_deletes_nothing(local, start):
    base = local.upstream.git("rev-parse", "main")
    start("echo new >docs/b.txt", name="first", paths=["docs"]).wait()
    landed(local, "first")
    (local.folder / "settings").write_text("KEY=1\n")
    profile = {"sparse": ["/src/"], "files": [{"path": "./src/.env", "source": "settings"}]}
    pod = start(
        "test ! -e docs; cat src/.env; git rev-parse HEAD >src/a.txt; git add -A", None, profile, base=base
    )
    assert pod.wait().outcome == "done"
    assert "KEY=1" in pod.log()
    assert landed(local) == ["src/a.txt"]
    assert local.upstream.read("main", "src/a.txt") == base + "\n"


def test_a_clone_made_ahead_moves_to_a_base_that_landed_later(local, start, tmp_path):
    (ahead := tmp_path / "ahead").mkdir()
    origin = checkout.origin("http://127.0.0.1:1")
    git = Git(Settings(local.url, local.ca, lambda: READER, ahead, tmp_path, tmp_path), origin)
    checkout.clone(git, origin, ())
    start("echo new >src/a.txt").wait()
    landed(local)
    checkout.move_to(git, local.upstream.git("rev-parse", "main"))
    assert (ahead / "src/a.txt").read_text() == "new\n"
    assert git("status", "--short", "--branch") == "## task...origin/main"


def test_a_clone_has_all_history_and_fetches_old_files_when_they_are_read(local, start):
    start("echo new >src/a.txt", name="first").wait()
    landed(local, "first")
    pod = start("git rev-list --objects --missing=print HEAD | grep -c '^?'; git show HEAD~:src/a.txt")
    pod.wait()
    assert pod.log() == "1\na\n"


def test_a_workspace_that_cannot_be_prepared_fails_the_attempt_and_frees_the_runner(local, start):
    pod = start("echo ran", profile={"files": [{"path": "src/a.txt", "source": "ca.pem"}]})
    assert (pod.sidecar.wait(30), pod.runner.wait(30)) == (1, 1)
    assert "git tracks src/a.txt" in local.manifest(pod.attempt).notes.message
    assert "ran" not in pod.log()


def test_outputs_reach_the_task_that_names_them_as_inputs(local, start):
    start(
        "echo plan >plan.md", name="design", paths=[], outputs=[{"name": "plan", "path": "./plan.md"}]
    ).wait()
    pod = start(
        'cp "$HEDGEROW_INPUTS/plan" src/a.txt; echo r >r.txt; git add -A; git commit -qm One; git push',
        inputs=[{"task": "design", "name": "plan"}],
        dependsOn=["design"],
        outputs=[{"name": "report", "path": "r.txt"}],
    )
    pod.wait()
    assert pod.runner.returncode == 0
    assert landed(local) == ["src/a.txt"]
    assert local.upstream.read("main", "src/a.txt") == "plan\n"


def test_an_output_that_is_a_link_to_the_token_is_not_attached(local, start):
    script = "ln -s ../token r.txt; echo x >src/a.txt; git commit -qam One; ! git push"
    pod = start(script, outputs=[{"name": "report", "path": "r.txt"}])
    assert pod.wait().outcome == "failed"
    assert "regular file" in pod.log()
    assert local.manifest(pod.attempt).artifacts == ()
