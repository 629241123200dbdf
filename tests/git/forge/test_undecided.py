"""Runs that give no result, on the target or on the pull request: cancelled, skipped, stale or endless."""

import pytest

from hedgerow.api.candidate import Approval
from hedgerow.coordinator import review

HOUR, DAY = 3600, 86400


@pytest.fixture
def world(github, forge_world):
    github.protect(checks=["ci"])
    return forge_world(github)


def cancel(project, commit):
    if project.kind == "Gitea":
        project.report(commit, "failure", description="Has been cancelled")
    else:
        project.statuses.pop(commit, None)
        project.run(commit, "ci", "cancelled")


def fails(world):
    world.project.report((pull := world.opened("a")).commit, "failure", description="off by one")
    world.sync(301)
    return pull


def wait(world, seconds):
    for _ in range(6):
        world.sync(seconds / 6)


def standing(world):
    """Why its last attempt ended, how many it has begun, and how many of them count."""
    claim = world.claim("a")
    return claim.reason, claim.generation, claim.attempts


UNTOUCHED, BLAMED, SPARED = ("", 1, 1), ("CheckFailed", 2, 2), ("CheckUndecided", 2, 1)


@pytest.mark.parametrize("guilty", [False, True], ids=["innocent", "guilty"])
def test_when_a_push_cancels_the_targets_run_it_is_judged_on_the_newer_target(project, forge_world, guilty):
    project.protect(checks=["ci"])
    world, old = forge_world(project), project.head()
    project.report(old, "pending")
    world.offer("a")
    first = fails(world)
    project.merge_unrelated({"fix": "x\n"})
    cancel(project, old)
    project.report(project.head(), "success")
    wait(world, HOUR)
    assert standing(world) == UNTOUCHED
    assert world.opened("a").earlier == (first.commit,)
    if guilty:
        fails(world)
        assert standing(world) == BLAMED
    else:
        world.until_landed("a")
        assert standing(world) == UNTOUCHED


@pytest.mark.parametrize("conclusion", [None, "stale", "action_required"])
def test_a_run_that_never_ends_on_an_old_target_is_left_behind(github, world, conclusion):
    github.run(github.head(), "ci", conclusion)
    world.offer("a")
    fails(world)
    github.commit({"fix": "x\n"})
    wait(world, HOUR)
    world.until_landed("a")
    assert standing(world) == UNTOUCHED


@pytest.mark.parametrize("conclusion", [None, "cancelled"])
def test_on_a_target_that_stays_with_no_result_only_the_deadline_costs_an_attempt(github, world, conclusion):
    github.run(github.head(), "ci", conclusion)
    world.offer("a")
    fails(world)
    wait(world, HOUR)
    assert (standing(world), "off by one" in world.claim("a").previous.log) == (SPARED, True)
    world.offer("a")
    fails(world)
    wait(world, DAY - HOUR)
    assert standing(world) == SPARED
    wait(world, HOUR)
    assert standing(world) == ("CheckUndecided", 3, 2)
    assert "off by one" in world.claim("a").previous.log


def test_a_target_whose_every_run_is_cancelled_shields_nobody_for_ever(github, world):
    def hours_until_sent_back():
        world.offer("a")
        began, generation = world.now, world.claim("a").generation
        while world.claim("a").generation == generation:
            assert world.now - began < 2 * DAY
            github.report(world.opened("a").commit, "failure")
            cancel(github, github.head())
            github.commit({"busy": f"{world.now}\n"})
            world.sync(HOUR)
        return (world.now - began) // HOUR

    assert (hours_until_sent_back() <= 4, standing(world)) == (True, SPARED)
    assert (24 <= hours_until_sent_back() <= 27, standing(world)) == (True, ("CheckUndecided", 3, 2))


def test_the_deadline_does_not_run_while_the_target_fails_the_check(github, world):
    github.report(github.head(), "failure")
    world.offer("a")
    fails(world)
    wait(world, 2 * DAY)
    assert standing(world) == UNTOUCHED


@pytest.mark.parametrize(
    ("before", "expected"), [("failure", UNTOUCHED), ("success", BLAMED), ("skipped", BLAMED)]
)
def test_a_check_that_the_target_skipped_stands_as_it_did_before(github, world, before, expected):
    github.run(github.head(), "ci", before)
    github.commit({"pushed with the next": "x\n"})
    github.run(github.commit({"docs": "x\n"}), "ci", "skipped")
    world.sync(61)
    world.offer("a")
    fails(world)
    assert standing(world) == expected


@pytest.mark.parametrize(("then", "expected"), [("failure", UNTOUCHED), (None, BLAMED)])
def test_a_job_that_waits_for_others_on_the_target_is_not_missing(github, world, then, expected):
    github.run(github.head(), "build", None)
    world.offer("a")
    fails(world)
    assert standing(world) == UNTOUCHED
    github.check_runs.clear()
    if then:
        github.run(github.head(), "ci", then)
    wait(world, HOUR)
    assert standing(world) == expected


def test_its_own_cancelled_run_is_repeated_on_a_newer_target(project, forge_world):
    project.protect(checks=["ci"])
    world = forge_world(project)
    world.offer("a")
    cancel(project, world.opened("a").commit)
    world.sync(61)
    assert world.candidate("a").waits_for == "for the forge's checks: ci (cancelled)"
    project.merge_unrelated({"other": "x\n"})
    world.until(lambda: world.ledger.pulls["a"].earlier)
    world.until_landed("a")
    assert standing(world) == UNTOUCHED


@pytest.mark.parametrize(
    ("conclusion", "seconds"), [("cancelled", HOUR), ("stale", HOUR), (None, DAY + HOUR)]
)
def test_its_own_run_with_no_result_costs_an_attempt_only_the_second_time(github, world, conclusion, seconds):
    for patience, expected in ((seconds, SPARED), (DAY + HOUR, ("CheckUndecided", 3, 2))):
        world.offer("a")
        github.run(world.opened("a").commit, "ci", conclusion)
        wait(world, patience)
        assert standing(world) == expected


def test_a_cancelled_run_that_someone_starts_again_is_waited_for(github, world):
    world.offer("a")
    commit = world.opened("a").commit
    world.hear(github.run(commit, "ci", "cancelled"))
    world.sync(600)
    github.run(commit, "build", None)
    wait(world, 3 * HOUR)
    github.run(commit, "ci", "success")
    world.until(lambda: world.claim("a").state == "Landed")
    assert standing(world) == UNTOUCHED


@pytest.mark.parametrize("conclusion", ["failure", "skipped"])
def test_the_last_job_of_a_cancelled_workflow_neither_fails_nor_passes(github, world, conclusion):
    world.offer("a")
    commit = world.opened("a").commit
    github.run(commit, "test", "cancelled", suite=1, minutes=(0, 1))
    world.hear(github.run(commit, "ci", conclusion, suite=1, minutes=(1, 2)))
    world.sync(61)
    assert world.candidate("a").waits_for == "for the forge's checks: ci (cancelled)"
    github.run(commit, "ci", "success", suite=2)
    world.until(lambda: world.claim("a").state == "Landed")
    assert standing(world) == UNTOUCHED


def test_a_job_that_was_skipped_before_another_was_cancelled_has_passed(github, world):
    world.offer("a")
    commit = world.opened("a").commit
    github.run(commit, "ci", "skipped", suite=1, minutes=(0, 0))
    github.run(commit, "preview", "cancelled", suite=1, minutes=(0, 5))
    world.until(lambda: world.claim("a").state == "Landed")


@pytest.mark.parametrize(("skipped_at", "state"), [(0, "Accepted"), (6, "Landed")])
def test_a_skipped_twin_stands_in_for_a_cancelled_run_only_if_it_came_after(github, world, skipped_at, state):
    world.offer("a")
    commit = world.opened("a").commit
    github.run(commit, "ci", "cancelled", suite=1, minutes=(0, 5))
    github.run(commit, "ci", "skipped", suite=2, minutes=(skipped_at, skipped_at))
    wait(world, 600)
    assert world.claim("a").state == state


def test_pushing_again_tells_why_approved_work_was_sent_back(github, world):
    world.configure(policy={"review": ["a"]})
    world.offer("a")
    candidate = world.candidate("a")
    approval = Approval(by="reviewer", findings=candidate.findings)
    review.decide(world.coordinator, candidate.name, (approval,), world.now)
    cancel(github, world.opened("a").commit)
    wait(world, HOUR)
    assert "ci was cancelled" in world.push(candidate.attempt, candidate.head).message


def test_a_failure_that_cancels_the_rest_of_its_matrix_counts(github, world):
    world.offer("a")
    commit = world.opened("a").commit
    github.run(commit, "test (1)", "failure", suite=1, minutes=(0, 1))
    github.run(commit, "test (2)", "cancelled", suite=1, minutes=(0, 1))
    world.hear(github.run(commit, "ci", "failure", suite=1, minutes=(1, 2)))
    assert standing(world) == BLAMED
