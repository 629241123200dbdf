"""`delivery: PullRequest`, on a real Gitea and on the mock of GitHub."""

import shutil

import pytest

from hedgerow.api.repository import RepositoryStatus
from hedgerow.coordinator.coordinator import Cause
from hedgerow.ledger.refs import LedgerError
from tests.support.world import CHECK


@pytest.fixture
def world(project, forge_world):
    project.protect(checks=["ci"])
    return forge_world(project)


def is_closed_for_good(project, pull):
    return project.pull(pull.number)["state"] == "closed" and not project.merge(pull.number, force=True)


def test_two_tasks_land_in_turn_each_as_a_tree_that_passed_jobs_and_the_forges_check(project, forge_world):
    project.protect(checks=["ci"], approvals=1)
    world = forge_world(project, checks=[CHECK])
    world.offer("a", prompt="Ask @maintainer, and close #1.\n```\nx")
    world.offer("b")
    world.sync()
    assert project.pulls() == []
    world.check()
    first, second = world.green("a"), world.green("b")
    body = project.pull(first.number)["body"]
    assert "````\nAsk @maintainer, and close #1.\n```\nx\n````" in body
    assert (world.claim("a").contract.digest in body, "Passed: test" in body) == (True, True)
    world.until(lambda: world.candidate("a").waits_for == "for reviews: 0 of 1 approvals")

    # One that waits for a review holds nobody up, and is not tested again each time that the target moves.
    project.approve(second.number)
    world.until(lambda: world.claim("b").state == "Landed")
    assert (world.core.queue.runs, world.ledger.pulls["a"].commit) == ((), first.commit)
    project.approve(first.number)
    (run,) = world.until(lambda: world.core.queue.runs)
    assert project.pull(first.number)["head"]["sha"] == first.commit
    world.until_landed("a")
    receipt = world.candidate("a").receipt
    assert (world.landed(), receipt.commit, receipt.pull_request) == (["b", "a"], project.head(), first.url)
    assert receipt.tested_tree == run.tree == world.ledger.objects.tree_of(project.head())
    assert [check.name for check in receipt.checks] == ["test", "ci"]
    world.until(lambda: list(project.branches()) == ["main"])
    assert (world.ledger.halt, world.problems()) == (None, {})


def test_a_failed_check_and_then_a_request_for_changes_go_to_the_next_attempts(project, world):
    world.offer("a")
    failed = world.opened("a")
    project.report(failed.commit, "failure", description="test_total is off by one")
    world.until(lambda: world.claim("a").generation == 2)
    assert "off by one" in world.core.attempts.assignment(world.claim("a").attempt, world.now).previous.log

    world.offer("a")
    reviewed = world.opened("a")
    project.request_changes(reviewed.number, "Round half-even.", "a", "Not this line.")
    project.report(reviewed.commit, "success")
    world.until(lambda: world.claim("a").generation == 3)
    previous = world.claim("a").previous
    assert previous.cause == f"maintainer asked for changes on {reviewed.url}"
    assert ("Round half-even." in previous.log, "Not this line." in previous.log) == (True, True)
    assert (is_closed_for_good(project, failed), is_closed_for_good(project, reviewed)) == (True, True)


ENDINGS = {
    "takeover": lambda world: world.edit("a", takeOver=world.claim("a").attempt),
    "cancel": lambda world: world.edit("a", cancel=True),
    "delete": lambda world: world.delete("a"),
    "policy": lambda world: world.configure(policy={"deny": ["secrets"]}),
    "delivery": lambda world: world.configure(delivery="Push"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_green_pull_request_is_closed_before_its_contract_is_superseded(project, world, ending):
    world.offer("a")
    pull = world.green("a")
    states = []
    world.ledger.listeners.append(
        lambda record: (
            getattr(record, "generation", 0) > 1 and states.append(project.pull(pull.number)["state"])
        )
    )
    ENDINGS[ending](world)
    assert (world.claim("a").generation, world.ledger.terms.generation) == (1, 1)
    world.until(lambda: world.claim("a").generation > 1)
    assert (set(states), is_closed_for_good(project, pull), world.landed()) == ({"closed"}, True, [])
    assert world.candidate("a").phase == "Fenced"


def test_the_ledger_itself_refuses_to_supersede_an_open_pull_request(github, forge_world):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    world.opened("a")
    with pytest.raises(LedgerError, match="may be open"):
        world.coordinator.end_attempt(world.claim("a"), Cause("Mistake", ""), world.now)


def test_one_that_a_person_merges_just_before_its_takeover_has_landed_and_gets_no_successor(project, world):
    world.offer("a")
    pull = world.green("a")
    world.edit("a", takeOver=world.claim("a").attempt)
    assert project.merge(pull.number)
    world.until(lambda: world.claim("a").state == "Landed")
    assert (world.claim("a").generation, world.claim("a").commit, world.ledger.halt) == (
        1,
        project.head(),
        None,
    )


def test_a_lost_ledger_closes_what_is_open_and_learns_what_was_merged_before_it_grants(project, world):
    world.offer("a")
    world.offer("b")
    world.opened("b")
    merged, left = world.green("a"), world.ledger.pulls["b"]
    world.mirror()
    world.close()
    assert project.merge(merged.number, "merge")
    shutil.rmtree(world.folder / "ledgers")
    world.open()
    assert (world.claim("a").state, world.claim("b").generation) == ("Landed", 2)
    assert is_closed_for_good(project, left)


def test_a_new_epoch_closes_the_pull_requests_that_the_ledger_knew(project, world):
    world.offer("a")
    pull = world.green("a")
    world.restart(RepositoryStatus(epoch="a later one"))
    assert (world.claim("a").reason, is_closed_for_good(project, pull)) == ("NewEpoch", True)


def test_a_restart_keeps_an_open_pull_request_and_finds_one_that_was_merged_meanwhile(project, world):
    world.offer("a")
    world.offer("b")
    kept, epoch = world.opened("b"), world.ledger.terms.epoch
    assert project.merge(world.green("a").number, "rebase")
    world.restart()
    world.until_landed("a", "b")
    assert (world.ledger.terms.epoch, world.candidate("b").receipt.pull_request) == (epoch, kept.url)
    assert (world.landed(), world.ledger.halt) == (["a", "b"], None)


def test_a_commit_that_a_person_pushes_to_the_branch_is_judged_again(project, forge_world):
    project.protect(checks=["ci"])
    world = forge_world(project, checks=[CHECK])
    world.offer("a")
    world.task("b", paths=["b"])
    world.submit("b", {"b/one": "1\n"}, "Add b")
    world.check()
    outside = project.commit({"elsewhere": "x\n"}, world.opened("a").branch)
    inside = project.commit({"b/two": "2\n"}, world.opened("b").branch)
    for commit in (outside, inside):
        project.report(commit, "success")
    world.until(lambda: world.claim("a").generation == 2 and world.core.queue.runs)
    assert (world.claim("a").reason, world.claim("a").previous.commit) == ("OutsideContract", outside)
    assert world.landed() == []
    world.until_landed("b")
    assert (project.read("b/two"), world.landed(), world.ledger.halt) == ("2\n", ["b"], None)
    assert project.messages()[0].startswith("Add b\n\n* By a person\n\nHedgerow-Repository")


def test_a_person_who_closes_the_pull_request_ends_the_task(project, world):
    world.offer("a")
    project.set_state(world.opened("a").number, "closed")
    world.until(lambda: world.claim("a").state == "Failed")
    assert world.claim("a").reason == "PullRequestClosed"


def test_a_conflict_with_a_persons_merge_sends_the_task_back(project, world):
    world.offer("a")
    pull = world.green("a")
    project.merge_unrelated({"a": "a person was first\n"})
    world.until(lambda: world.claim("a").generation == 2)
    assert (world.claim("a").reason, is_closed_for_good(project, pull)) == ("Conflict", True)


def test_a_check_that_the_target_fails_too_blames_nobody(project, world):
    project.report(project.head(), "failure")
    world.offer("a")
    project.report(world.opened("a").commit, "failure")
    world.until(lambda: "the target itself fails" in world.candidate("a").waits_for)
    project.merge_unrelated({"fix": "x\n"})
    world.until(lambda: world.ledger.pulls["a"].earlier)
    world.until_landed("a")
    assert world.claim("a").attempts == 1


def fails_before_the_target_has_a_result(project, world):
    project.report(project.head(), "pending")
    world.offer("a")
    project.report(world.opened("a").commit, "failure", description="off by one")
    world.until(
        lambda: world.claim("a").generation > 1 or "has not finished" in world.candidate("a").waits_for
    )
    world.sync(600)
    assert (world.claim("a").state, world.claim("a").generation) == ("Accepted", 1)


def test_a_failure_waits_for_the_targets_own_check_and_blames_nobody_if_that_fails(project, world):
    fails_before_the_target_has_a_result(project, world)
    project.report(project.head(), "failure")
    world.until(lambda: "the target itself fails" in world.candidate("a").waits_for)
    world.sync(3600)
    assert (world.claim("a").state, world.claim("a").generation) == ("Accepted", 1)


def test_a_failure_counts_once_the_target_passes(github, forge_world):
    github.protect(checks=["ci"])
    fails_before_the_target_has_a_result(github, world := forge_world(github))
    github.report(github.head(), "success")
    world.sync(300)
    assert (world.claim("a").reason, "off by one" in world.claim("a").previous.log) == ("CheckFailed", True)


def test_left_to_a_person_it_is_kept_up_to_date_and_not_merged(project, forge_world):
    project.protect(checks=["ci"])
    world = forge_world(project, {"mergedBy": "Forge", "assumeUpToDateRule": True})
    world.offer("a")
    world.green("a")
    project.merge_unrelated({"other": "x\n"})
    world.until(lambda: world.ledger.pulls["a"].earlier)
    pull = world.green("a")
    world.until(lambda: world.candidate("a").waits_for == "to be merged")
    world.sync(600)
    assert project.merge(pull.number)
    world.until(lambda: world.claim("a").state == "Landed")
    assert (world.claim("a").commit, world.ledger.halt) == (project.head(), None)


@pytest.mark.parametrize(
    ("fault", "method"), [("MergedUntested", "squash"), ("MergedOutsideContract", "rebase")]
)
def test_the_audit_halts_on_a_merge_that_went_around_the_rules(project, world, fault, method):
    world.offer("a")
    world.offer("b")
    other, pull = world.opened("b"), world.green("a")
    if fault == "MergedUntested":
        project.merge_unrelated({"other": "x\n"})
    else:
        project.commit({"elsewhere": "x\n"}, pull.branch)
    assert project.merge(pull.number, method, force=True)
    world.until(lambda: world.ledger.halt and not world.ledger.pulls)
    assert (world.ledger.halt.reason, world.claim("a").state) == (fault, "Landed")
    assert is_closed_for_good(project, other)
    world.configure(acknowledge=world.ledger.halt.token)
    world.until(lambda: not world.ledger.halt and world.claim("b").state == "Held")


def test_a_check_that_fails_after_it_passed_stops_the_merge(github, forge_world):
    github.protect(approvals=1)
    world = forge_world(github, {"checks": ["optional"]})
    world.offer("a")
    pull = world.green("a")
    github.report(pull.commit, "success", "optional")
    world.until(lambda: "reviews" in world.candidate("a").waits_for)
    github.report(pull.commit, "failure", "optional")
    github.approve(pull.number)
    world.until(lambda: world.claim("a").state != "Accepted")
    assert (world.claim("a").reason, world.landed()) == ("CheckFailed", [])


def test_a_deleted_pull_request_frees_its_task_and_one_that_is_only_hidden_does_not(gitea, forge_world):
    project = gitea.create()
    world = forge_world(project, {"checks": ["ci"]})
    world.offer("a")
    number = world.opened("a").number
    project.call("DELETE", "/collaborators/hedgerow")
    world.edit("a", takeOver=world.claim("a").attempt)
    world.sync(61)
    assert world.claim("a").generation == 1
    project.call("PUT", "/collaborators/hedgerow", {"permission": "write"})
    project.call("DELETE", f"/issues/{number}")
    world.until(lambda: world.claim("a").generation == 2)


def test_at_a_new_address_the_pull_request_of_the_same_number_is_left_alone(gitea, forge_world):
    old, new = gitea.create(), gitea.create({"README.md": "another shop\n"})
    world = forge_world(old, {"checks": ["ci"]})
    world.offer("a")
    assert new.propose({"b": "x\n"})["number"] == world.opened("a").number
    world.configure(upstream={"url": new.url})
    world.edit("a", cancel=True)
    world.until(lambda: world.claim("a").state == "Failed")
    assert new.pull(1)["state"] == "open"
