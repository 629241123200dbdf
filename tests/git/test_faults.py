"""Two operators, clocks that jump, a forge that goes silent, and a volume that goes back in time."""

import asyncio
import shutil
import signal
import subprocess
import time
from datetime import UTC, datetime

import pytest

from hedgerow.api.repository import RepositoryStatus
from hedgerow.cluster import check_job
from hedgerow.coordinator.coordinator import Cause
from hedgerow.coordinator.deadlines import sweep
from hedgerow.coordinator.retention import expire
from hedgerow.engine.engine import Engine, Listener, now
from hedgerow.git.objects import UnreadableObject
from hedgerow.ledger.refs import LedgerError
from hedgerow.queue.planning.planner import plan
from tests.support import promises
from tests.support.apart import Apart
from tests.support.calls import beat, push
from tests.support.local import Local
from tests.support.repos import Repo
from tests.support.world import CHECK, NAME, World, repository_spec

DAY = 86400


@pytest.fixture
def world(make_world):
    return make_world(checks=[CHECK])


def broken(world):
    return promises.broken(world.core.directory, world.upstream.path)


def halt(world):
    return world.ledger.halt


def acknowledge(world):
    world.configure(acknowledge=world.ledger.halt.token)
    world.deliver()


@pytest.mark.parametrize("pushed", [False, True])
def test_a_second_operator_on_one_volume_waits_for_the_first_to_die_and_then_goes_on(tmp_path, pushed):
    with Apart() as first, Apart() as second:
        for operator in (first, second):
            operator.make(World, tmp_path, checks=[CHECK])
            operator.task("a", paths=["a"])
            operator.close()
        first.open()
        first.submit("a", {"a": "x\n"})
        first.check()
        if pushed:
            first.travel()
        # Silence is no sign of death.
        first.signal(signal.SIGSTOP)
        with pytest.raises(LedgerError, match="another process has the ledger open"):
            second.open()
        first.signal(signal.SIGKILL)
        while not opens(second):
            time.sleep(0.05)
        second.drain()
        assert (second.landed(), second.claim("a").state, second.apply(broken)) == (["a"], "Landed", [])


def opens(operator):
    try:
        operator.open()
    except LedgerError:
        return False
    return True


@pytest.mark.parametrize("the_second_has", ["a", "b"])
def test_two_operators_on_two_volumes_land_nothing_twice_and_each_halts_at_the_others_commit(
    tmp_path, the_second_has
):
    with Apart() as first, Apart() as second:
        first.make(World, tmp_path / "first", checks=[CHECK])
        (tmp_path / "second").mkdir()
        (tmp_path / "second/upstream.git").symlink_to(tmp_path / "first/upstream.git")
        second.make(World, tmp_path / "second", checks=[CHECK])
        for operator, name in ((first, "a"), (second, the_second_has)):
            for task in "ab":
                operator.task(task, paths=[task])
            operator.submit(name, {name: f"by {operator.pid}\n"})
            operator.check()
        first.travel()
        for operator in (second, first):
            operator.drain()
        assert (first.landed(), second.apply(halt).reason) == (["a"], "UnexplainedCommit")

        second.apply(acknowledge)
        assert second.claim("a").state == "Landed"
        second.land("b", "b")
        first.land("b", "b")
        assert (first.landed(), first.apply(halt).reason) == (["a", "b"], "UnexplainedCommit")
        first.apply(acknowledge)
        assert (first.holding(), first.apply(broken), second.apply(broken)) == ([], [], [])


def a_second_passes(local):
    leases = local.engine.coordinator.leases
    then = leases.awake_at
    local.until(lambda: leases.awake_at > then + 1.5)


def test_setting_the_clock_while_the_operator_runs_ends_no_lease_and_prolongs_none(tmp_path, monkeypatch):
    with Local(tmp_path) as local:
        token, real = local.task("a", paths=["a"], maxAttempts=1), time.time
        monkeypatch.setattr(time, "time", lambda: real() + 400 * DAY)
        a_second_passes(local)
        local.call(expire, local.engine.coordinator)
        assert beat(local, token)
        local.task("silent", paths=["b"], lease="1s", maxAttempts=1)
        monkeypatch.setattr(time, "time", lambda: real() - 400 * DAY)
        local.until(lambda: local.claim("silent").reason == "LeaseExpired")
        assert push(local.clone(token, tmp_path / "a"), {"a": "x\n"})[0]
        local.until(lambda: local.claim("a").state == "Landed")
        assert promises.broken(local.engine.directory, local.upstream.path) == []


@pytest.mark.parametrize(
    ("set_by", "cluster_agrees"), [(-DAY, True), (DAY, True), (-DAY, False), (DAY, False)]
)
def test_a_check_that_has_just_started_does_not_time_out_once_the_clock_was_set(
    monkeypatch, set_by, cluster_agrees
):
    real = time.time
    started = datetime.fromtimestamp(real() + set_by * cluster_agrees, UTC).isoformat()
    monkeypatch.setattr(time, "time", lambda: real() + set_by)
    statuses = {
        "initContainerStatuses": [
            {"name": check_job.CHECKOUT, "state": {"terminated": {"exitCode": 0, "finishedAt": started}}}
        ],
        "containerStatuses": [{"name": check_job.CHECK, "state": {"running": {"startedAt": started}}}],
    }
    job, pod = {"metadata": {"creationTimestamp": started}}, {"metadata": {}, "status": statuses}
    assert isinstance(check_job.outcome(job, pod, 3600, now()), check_job.Pending)


@pytest.mark.parametrize("jump", [400 * DAY, -400 * DAY])
def test_after_a_restart_with_another_clock_only_the_silent_are_reclaimed_and_work_lands(world, jump):
    world.offer("queued")
    for name in ("alive", "silent"):
        world.task(name, paths=[name], lease="10s")
    world.task("pausing", paths=["pausing"], runner="agent", maxAttempts=5)
    for _ in range(2):
        world.coordinator.reclaim(world.claim("pausing").attempt, Cause("RunnerFailed", ""), world.now)
    assert world.core.attempts.start_after(world.claim("pausing")) > world.now
    world.now += jump
    world.restart()
    assert world.core.attempts.start_after(world.claim("pausing")) <= world.now
    expire(world.coordinator, world.now)
    world.wait(9, beating=["alive"])
    assert world.submit("alive", {"alive": "x\n"}).ok
    world.wait(2)
    world.drain()
    assert (world.claim("silent").reason, sorted(world.landed())) == ("LeaseExpired", ["alive", "queued"])
    assert broken(world) == []


def serve(local):
    local.__enter__()


def test_an_operator_that_was_suspended_past_a_lease_reclaims_nobody(tmp_path):
    with Apart() as operator:
        operator.make(Local, tmp_path)
        operator.apply(serve)
        token = operator.task("a", paths=["a"], lease="4s", maxAttempts=1)
        operator.signal(signal.SIGSTOP)
        time.sleep(4.5)
        operator.signal(signal.SIGCONT)
        assert operator.apply(sweeps_and_lands, token) == []


def sweeps_and_lands(local, token):
    """The sweep comes before the holder could be heard."""

    def wake(now):
        sweep(local.engine.coordinator, now)
        head = Repo(local.engine.directory).commit({"a": "x\n"}, local.ledger.target)
        return local.engine.submissions.submit(token, head, now)

    assert local.call(wake).ok
    local.until(lambda: local.claim("a").state == "Landed")
    return promises.broken(local.engine.directory, local.upstream.path)


def stall(world, monkeypatch, hook):
    """Delivers to a forge that stays in this hook until `release`, which is after we have given up."""
    reached, released = world.folder / "reached", world.folder / "released"
    path = world.upstream.path / "hooks" / hook
    path.parent.mkdir(exist_ok=True)
    waiting = f"for _ in $(seq 6000); do [ -e {released} ] && break; sleep 0.05; done"
    path.write_text(
        f"#!/bin/sh\n[ -e {reached} ] && exit {int(hook == 'pre-receive')}\n: >{reached}\n{waiting}\n"
    )
    path.chmod(0o755)
    real = subprocess.Popen.communicate

    def impatient(process, input=None, timeout=None):
        if "push" not in process.args:
            return real(process, input, timeout)
        while not reached.exists():
            time.sleep(0.01)
        return real(process, input, 0.01)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess.Popen, "communicate", impatient)
        trip = world.travel()
    assert "git push took over" in str(trip.error)
    return trip, released.touch


@pytest.mark.parametrize("restart", [False, True])
def test_a_forge_that_times_out_after_accepting_a_push_is_read_back(world, monkeypatch, restart):
    world.offer("a")
    world.check()
    trip, release = stall(world, monkeypatch, "post-receive")
    release()
    world.edit("a", takeOver=world.claim("a").attempt)
    world.restart() if restart else world.core.courier.settle(trip, world.now)
    assert (world.landed(), world.claim("a").state, world.ledger.halt) == (["a"], "Landed", None)
    assert broken(world) == []


def test_no_successor_is_signed_while_a_push_that_timed_out_could_still_arrive(world, monkeypatch):
    world.offer("a")
    world.check()
    accepted = world.ledger.queue
    trip, release = stall(world, monkeypatch, "pre-receive")
    world.core.courier.settle(trip, world.now)
    world.edit("a", takeOver=world.claim("a").attempt)
    world.deliver()
    assert (world.landed(), world.claim("a").state, world.ledger.queue) == ([], "Accepted", accepted)
    release()
    while not world.landed():
        time.sleep(0.05)
    world.deliver()
    assert (world.landed(), world.claim("a").commit, broken(world)) == (["a"], accepted, [])


def snapshot(world):
    """Gives what puts the copy back, under an operator that is stopped for it."""
    copy = shutil.copytree(world.folder / "ledgers", world.folder / "snapshot")

    def restore():
        world.mirror()
        terms = world.ledger.terms
        world.close()
        shutil.rmtree(world.folder / "ledgers")
        shutil.copytree(copy, world.folder / "ledgers")
        world.open(RepositoryStatus(epoch=terms.epoch, policy_generation=terms.generation))

    return restore


STAGES = {
    "held": lambda world: world.task("a", paths=["a"]),
    "submitted": lambda world: world.submit("a", {"a": "x\n"}),
    "fenced": World.check,
    "pushed": World.travel,
    "landed": World.deliver,
}


@pytest.mark.parametrize("taken", STAGES)
def test_a_snapshot_from_any_stage_of_a_change_that_has_landed_does_not_land_it_again(world, taken):
    for stage, step in STAGES.items():
        step(world)
        if stage == taken:
            restore = snapshot(world)
    world.offer("b")
    world.drain()
    restore()
    world.offer("c")
    world.drain()
    assert (world.landed(), world.holding(), broken(world)) == (["a", "b", "c"], [], [])


@pytest.mark.parametrize("taken", ["submitted", "fenced", "stuck"])
@pytest.mark.parametrize("superseded_by", ["takeover", "policy"])
def test_a_snapshot_does_not_bring_back_work_that_was_superseded_since(world, taken, superseded_by):
    world.offer("a")
    world.hook("echo protected branch; exit 1")
    if taken != "submitted":
        world.check()
    if taken == "stuck":
        world.restart()
        while not world.ledger.halt:
            world.deliver()
    restore = snapshot(world)
    if world.ledger.halt:
        world.configure(acknowledge=world.ledger.halt.token)
    world.deliver()
    if superseded_by == "policy":
        world.configure(policy={"deny": ["a"]})
    else:
        world.edit("a", takeOver=world.claim("a").attempt)
    assert world.claim("a").generation > 1
    world.hook("exit 0")
    restore()
    world.deliver()
    world.offer("b")
    world.drain()
    assert (world.landed(), broken(world)) == (["b"], [])


def test_a_snapshot_that_is_put_back_under_a_running_operator_lands_nothing_until_it_restarts(world):
    world.offer("a")
    copy = shutil.copytree(world.folder / "ledgers", world.folder / "snapshot")
    world.drain()
    world.offer("b")
    world.check()
    shutil.rmtree(world.folder / "ledgers")
    shutil.copytree(copy, world.folder / "ledgers")
    with pytest.raises((LedgerError, UnreadableObject)):
        world.deliver()
    assert world.landed() == ["a"]
    world.restart()
    world.land("b", "b")
    assert (world.landed(), broken(world)) == (["a", "b"], [])


def test_a_call_that_comes_while_the_ledger_closes_is_refused_and_not_told_that_commits_are_missing(tmp_path):
    async def scenario():
        async def nothing():
            return {}

        upstream = Repo(tmp_path / "upstream.git")
        upstream.commit({"a": "x\n"}, branch="main")
        engine = Engine(tmp_path, NAME, repository_spec(upstream.path), nothing, Listener(), plan)
        await engine.open(nothing, RepositoryStatus())
        late = engine.read(lambda: engine.ledger.objects.has_commit(engine.ledger.target))
        _, answer = await asyncio.gather(engine.close(), late, return_exceptions=True)
        assert isinstance(answer, LedgerError)

    asyncio.run(scenario())
