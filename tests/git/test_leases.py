"""Leases, deadlines and the ways in which an attempt ends, on a real ledger."""

import pytest

from hedgerow.coordinator.coordinator import Cause
from tests.support.world import CHECK

FILES = {"src/a.txt": "a\n", "docs/b.txt": "b\n"}


@pytest.fixture
def world(make_world):
    return make_world(FILES, checks=[CHECK])


def test_a_paused_holder_is_fenced_and_its_work_is_kept_but_not_replayed(world):
    world.task("a", paths=["src"], lease="10s")
    old, head = world.claim("a"), world.commit("a", {"src/a.txt": "stale\n"})
    world.wait(11)
    assert world.claim("a").generation == old.generation + 1
    assert world.push(old.attempt, head).reason == "Fenced"
    world.drain()
    assert world.landed() == []
    assert head in world.work.git("for-each-ref", "--format=%(objectname)", "refs/hedgerow/attempts")


@pytest.mark.parametrize("saved_after", [1, 2])
def test_a_last_snapshot_is_still_offered_after_an_attempt_that_left_no_work(world, saved_after):
    world.task("a", paths=["src"], runner="agent")
    first, store = world.claim("a").attempt, world.core.submissions.store
    early, last = (world.commit("a", {"src/a.txt": text}) for text in ("early\n", "last\n"))
    store(first, "snapshot", early, world.now)
    for ended in (1, 2):
        world.coordinator.reclaim(world.claim("a").attempt, Cause("WorkspaceLost", "evicted"), world.now)
        if ended == saved_after:
            store(first, "snapshot", last, world.now)
    assert world.core.attempts.assignment(world.claim("a").attempt, world.now).previous.commit == last


def test_an_attempt_that_hands_in_its_bare_base_does_not_hide_the_work_before_it(world):
    world.task("a", paths=["src"])
    work = world.commit("a", {"src/a.txt": "new\n"})
    world.core.submissions.store(world.claim("a").attempt, "snapshot", work, world.now)
    world.finish("a", "failed")
    assert world.finish("a", "done", head=world.ledger.target).reason == "NoChange"
    world.edit("a", maxAttempts=9)
    assert world.core.attempts.assignment(world.claim("a").attempt, world.now).previous.commit == work


def test_a_task_made_again_is_not_offered_the_work_of_the_first(world):
    world.task("a", paths=["src"])
    world.submit("a", {"src/a.txt": "new\n"})
    world.delete("a")
    world.task("a", paths=["src"])
    world.finish("a", "failed")
    assert world.core.attempts.assignment(world.claim("a").attempt, world.now).previous.commit is None


def test_a_person_can_have_one_attempt_taken_over_for_free(world):
    world.task("a", paths=["src"], maxAttempts=1)
    world.submit("a", {"src/a.txt": "new\n"})
    world.edit("a", takeOver=world.claim("a").attempt)
    assert (world.candidate("a").phase, world.claim("a").generation, world.holding()) == ("Fenced", 2, ["a"])


def test_heartbeats_keep_a_lease_until_the_deadline(world):
    world.task("a", paths=["src"], lease="5s", timeout="1m")
    world.wait(59, beating=["a"])
    assert world.claim("a").generation == 1
    world.wait(2, beating=["a"])
    assert (world.claim("a").generation, world.claim("a").reason) == (2, "DeadlineExceeded")


@pytest.mark.parametrize("restart", [True, False])
def test_after_the_operator_was_away_every_holder_gets_a_full_lease(world, restart):
    world.task("a", paths=["src"], lease="10s")
    world.now += 3600
    if restart:
        world.restart()
    world.wait(10)
    assert world.claim("a").generation == 1
    world.wait(2)
    assert world.claim("a").generation == 2


def test_a_submitted_candidate_needs_no_heartbeat_and_has_a_deadline_that_review_suspends(world):
    world.configure(queue={"deadline": "30s"}, policy={"review": ["docs"]})
    for name, path in [("a", "src/a.txt"), ("b", "docs/b.txt")]:
        world.task(name, paths=[path], lease="5s")
        world.submit(name, {path: "new\n"})
    world.wait(20)
    assert world.claim("a").state == "Submitted"
    world.wait(12)
    assert (world.claim("a").reason, world.claim("b").state) == ("QueueDeadline", "Submitted")


def test_attempts_are_bounded_with_back_off_and_a_higher_limit_revives_the_task(world):
    world.task("a", paths=["src"], maxAttempts=4)
    pauses = []
    while world.claim("a").signed:
        pauses.append(world.claim("a").not_before - world.now)
        world.finish("a", "failed")
    assert (pauses, world.claim("a").state) == ([0, 0, 5, 10], "Failed")
    world.edit("a", maxAttempts=5)
    assert (world.claim("a").state, world.claim("a").attempts) == ("Held", 5)


@pytest.mark.parametrize(("outcome", "reason"), [("blocked", "Blocked"), ("no-change", "NoChange")])
def test_a_runner_that_did_nothing_is_not_taken_for_finished_work(world, outcome, reason):
    world.task("a", paths=["src"])
    world.finish("a", outcome)
    assert (world.claim("a").state, world.claim("a").reason) == ("Failed", reason)


def test_done_with_an_empty_diff_is_no_change(world):
    world.task("a", paths=["src"])
    world.finish("a", "done", head=world.commit("a", {}))
    assert world.claim("a").reason == "NoChange"


def test_a_model_that_refuses_every_runner_costs_no_attempt_and_slows_new_starts(world):
    for name in "ab":
        world.task(name, paths=[name], runner="agent", maxAttempts=1)
    pauses = []
    for _ in range(3):
        world.finish("a", "unavailable")
        pauses.append(world.core.attempts.start_after(world.claim("b")) - world.now)
        world.now += pauses[-1]
    assert (pauses, world.claim("a").state, world.claim("a").attempts) == ([5, 10, 20], "Held", 1)


def test_declared_outputs_must_be_attached_before_a_submission(world):
    world.task("a", paths=["src"], outputs=[{"name": "report"}])
    assert world.submit("a", {"src/a.txt": "new\n"}).reason == "OutputsMissing"
