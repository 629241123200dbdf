"""No one candidate, outage or refusal stops the others or gets them blamed."""

import asyncio
import hashlib
import os
import struct
import zlib
from pathlib import Path

import pytest

from hedgerow.api.candidate import CandidateSpec
from hedgerow.coordinator.deadlines import sweep
from hedgerow.coordinator.retention import expire
from hedgerow.git import pack
from hedgerow.git.transport import identity
from tests.support.world import CHECK


@pytest.fixture
def world(make_world):
    return make_world(checks=[CHECK], queue={"deadline": "1000s"}, acceptance={"image": "tools"})


def down(run, files):
    return False


def test_a_change_that_the_upstream_refuses_is_sent_back_and_the_others_land(world):
    world.hook("read old new ref; ! git ls-tree --name-only $new | grep key || { echo a secret; exit 1; }")
    world.offer("key", "a", "b")
    for _ in range(8):
        world.drain()
        world.wait(61)
    assert (world.landed(), world.candidate("key").phase) == (["a", "b"], "Rejected")
    assert "a secret" in world.claim("key").previous.cause


def test_an_upstream_that_refuses_everything_for_a_while_gets_nobody_sent_back(world):
    world.hook("exit 1")
    world.offer("a", "b")
    for _ in range(20):
        world.drain()
        world.wait(61)
    world.hook("exit 0")
    for _ in range(2):
        world.drain()
        world.wait(61)
    assert sorted(world.landed()) == ["a", "b"]


@pytest.mark.parametrize("way_out", ["acknowledge", "mend"])
def test_a_batch_that_is_refused_after_a_push_of_unknown_outcome_has_a_way_out(world, way_out):
    world.hook("echo protected branch; exit 1")
    world.offer("a")
    world.check()
    world.restart()
    world.delete("a")
    for _ in range(10):
        world.deliver()
    assert (world.ledger.halt.reason, world.claim("a").state) == ("DeliveryStuck", "Accepted")
    world.configure(acknowledge=world.ledger.halt.token) if way_out == "acknowledge" else world.hook("exit 0")
    world.deliver()
    assert (world.ledger.halt, world.claim("a").state) == (None, "Landed" if way_out == "mend" else "Failed")


@pytest.mark.parametrize("seconds", [0, 100])
def test_an_outage_after_a_landing_blames_nobody_and_the_work_lands_afterwards(world, seconds):
    world.offer("a")
    world.drain()
    world.wait(seconds)
    world.offer("b", maxAttempts=1)
    world.drain(down)
    for _ in range(5):
        world.wait(301)
        world.drain(down)
    world.restart()
    assert (world.core.queue.red, world.claim("b").state) == ({"test"}, "Submitted")
    world.wait(301)
    world.drain()
    assert world.landed() == ["a", "b"]


@pytest.mark.parametrize("at_fault", ["target", "candidate"])
def test_a_target_whose_passes_have_expired_is_tested_again_before_anyone_is_blamed(world, at_fault):
    world.offer("a")
    world.drain()
    world.now += 2 * 86400
    expire(world.coordinator, world.now)
    world.offer("b")
    world.drain(lambda run, files: at_fault == "candidate" and "b" not in files)
    expected = ({"test"}, "Queued") if at_fault == "target" else (set(), "NeedsReplan")
    assert (world.core.queue.red, world.candidate("b").phase) == expected


def test_a_bad_change_long_after_a_landing_is_still_blamed_and_its_tree_may_be_tried_again(world):
    world.offer("a")
    world.drain()
    world.wait(100)
    world.offer("b")
    world.drain(lambda run, files: "b" not in files)
    assert world.candidate("b").phase == "NeedsReplan"
    world.submit("b", {"b": "x\n"})
    world.drain()
    assert world.landed() == ["a", "b"]


def test_a_candidate_whose_check_never_starts_stands_aside(world):
    world.offer("stuck", acceptance=["true"])
    world.offer("a")
    world.core.queue.stalls(next(run for run in world.core.queue.runs if run.definition.own), world.now)
    world.step()
    world.drain()
    assert (world.landed()[0], world.claim("stuck").attempts) == ("a", 1)


def test_a_fix_lands_on_a_red_target_though_it_clashes_with_one_ahead_of_it(make_world):
    world = make_world({"lib.py": "def f(x):\n    return x\n"}, checks=[CHECK])
    world.task("user", paths=["app.py"])
    world.task("fix", paths=["lib.py", "fix"])
    world.submit("user", {"app.py": "from lib import f\nf(1)\n"})
    world.submit("fix", {"lib.py": "def f(x, y):\n    return x\n", "fix": "x\n"})
    world.drain(lambda run, files: "fix" in files)
    assert world.landed() == ["fix"]


@pytest.mark.parametrize("together_first", [True, False])
def test_a_change_that_breaks_the_acceptance_of_one_ahead_of_it_is_sent_back_with_that_log(
    world, together_first
):
    def passes(run, files):
        return not (run.definition.own and "b" in files)

    world.offer("a", acceptance=["true"])
    world.offer("b")
    for run in world.core.queue.runs:
        if len(run.members) == 1 + together_first:
            log = world.ledger.artifacts.put(b"failed")
            world.core.queue.report(run, passes(run, world.work.files(run.commit)), log, world.now)
    world.step()
    world.drain(passes)
    assert (world.landed(), "acceptance-1 of a" in world.candidate("b").log) == (["a"], True)


def test_a_busy_ledger_does_not_keep_a_dead_holders_lease(world):
    world.task("a", paths=["a"], lease="20s")
    for _ in range(3):
        for _ in range(10):
            world.now += 1
            world.coordinator.leases.awake(world.now)
        sweep(world.coordinator, world.now)
    assert world.claim("a").reason == "LeaseExpired"


def test_a_holder_whose_deadline_passed_while_the_operator_was_away_may_still_hand_in(world):
    world.task("a", paths=["a"], timeout="30m", lease="10s")
    world.now += 1800
    world.restart()
    world.wait(9, beating=["a"])
    assert world.claim("a").generation == 1
    world.wait(3, beating=["a"])
    assert world.claim("a").reason == "DeadlineExceeded"


def test_a_persons_candidate_does_not_displace_the_tasks_own(world):
    world.offer("a")
    spec = CandidateSpec(repository="shop", ownership="a", head=world.commit("a", {"a": "mine\n"}))
    assert world.core.submissions.adopt("mine", spec, world.now).reason == "AlreadySubmitted"
    assert world.candidate("a").phase == "Queued"


def test_old_results_expire_though_the_queue_is_never_empty(world):
    world.offer("a")
    world.drain()
    world.now += 2 * 86400
    world.offer("b")
    expire(world.coordinator, world.now)
    assert world.ledger.results == {}


def test_retention_goes_on_though_a_log_is_being_stored(world, monkeypatch):
    listed, replace, found = Path.iterdir, os.replace, []

    def rename_after_a_listing(draft, path):
        found.extend(listed(path.parent))
        replace(draft, path)

    monkeypatch.setattr(os, "replace", rename_after_a_listing)
    digest = world.ledger.artifacts.put(b"log")
    monkeypatch.setattr(Path, "iterdir", lambda _: iter(found))
    expire(world.coordinator, world.now)
    assert world.ledger.artifacts.tail(digest) == "log"


def test_a_small_push_of_deltas_stays_small_on_disk(world):
    base = os.urandom(65536)
    body = b"\xb0\x80\x20" + zlib.compress(base)
    for last in range(8):
        # 64 copies of the base and one more byte: 4 MiB from 73 bytes.
        delta = b"\x80\x80\x04" + b"\x81\x80\x80\x02" + b"\x80" * 64 + bytes([1, last])
        body += b"\xf9\x04" + hashlib.sha1(b"blob 65536\0" + base).digest() + zlib.compress(delta)
    data = b"PACK" + struct.pack(">II", 2, 9) + body
    data += hashlib.sha1(data).digest()

    async def rest():
        yield data[12:]

    asyncio.run(pack.take(world.core.directory, data[:12], rest()))
    assert sum(file.stat().st_size for file in (world.core.directory / "objects").rglob("*")) < 10 * len(data)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://git.example/team/shop@main", "git.example/team/shop@main#main"),
        ("ssh://git@git.example:2222/Team/Shop.git", "git.example/team/shop#main"),
        ("git@git.example:team/shop.git", "git.example/team/shop#main"),
    ],
)
def test_every_address_has_an_identity(url, name):
    assert identity(url, "main") == name


def test_a_restart_just_after_an_outage_blames_nobody_for_it(world):
    world.offer("a")
    for _ in range(12):
        world.check(down)
    world.now += 900
    world.step()
    world.check()
    assert [run.members for run in world.core.queue.runs] == [(world.claim("a").candidate,)]
    world.restart()
    world.drain()
    assert (world.landed(), world.claim("a").attempts) == (["a"], 1)
