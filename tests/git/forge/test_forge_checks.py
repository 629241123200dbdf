"""The forge's own checks with `delivery: Push`, and what is found before the first task."""

import pytest

from tests.support.gitea import BOT
from tests.support.world import CHECK

PREFIX = "hedgerow/main/check-"


def staged(project):
    return [commit for branch, commit in project.branches().items() if branch.startswith(PREFIX)]


def test_a_push_waits_for_jobs_and_for_the_status_of_that_very_commit(project, forge_world):
    world = forge_world(project, {"checks": ["ci"]}, delivery="Push", checks=[CHECK])
    world.offer("a")
    world.check()
    (commit,) = world.until(lambda: staged(project))
    project.report(project.head(), "success")
    project.report(commit, "success", name="another")
    world.sync(1000)
    assert (world.landed(), list(world.problems())) == ([], ["ForgeCheckMissing"])
    project.report(commit, "success")
    world.until(lambda: world.claim("a").state == "Landed" and not staged(project))
    assert (project.head(), world.problems()) == (commit, {})
    assert [check.name for check in world.candidate("a").receipt.checks] == ["test", "ci"]


def test_only_the_candidate_that_fails_the_forges_check_is_sent_back_with_its_words(github, forge_world):
    world = forge_world(github, {"checks": ["test (*)"]}, delivery="Push")
    for name in ("a", "bad", "c"):
        world.offer(name)

    def ci():
        for commit in set(staged(github)) - github.check_runs.keys():
            github.run(commit, "test (3.12)", "cancelled")
            github.run(commit, "test (3.12)", "success")
            broken = "bad" in github.repo.files(commit)
            github.run(commit, "test (3.13)", "failure" if broken else "success", "3 tests failed" * broken)
        return not (world.ledger.queued or world.ledger.in_flight)

    world.until(ci)
    assert (sorted(world.landed()), world.claim("bad").reason) == (["a", "c"], "CheckFailed")
    assert "3 tests failed" in world.claim("bad").previous.log


def test_a_cancelled_run_is_started_again_and_only_a_change_that_always_hangs_is_blamed(github, forge_world):
    log = github.repo.path / "pushes"
    hook = github.repo.path / "hooks/post-receive"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ngrep '^0* ' | cut -d' ' -f2 >> {log}\n")
    hook.chmod(0o755)
    world = forge_world(github, {"checks": ["ci"]}, delivery="Push")
    for name in ("a", "hangs"):
        world.offer(name)

    def ci():
        """Each new branch starts a run, and a commit's first run is cancelled."""
        for commit in log.read_text().split()[len(github.logs) :]:
            whole = commit in github.check_runs and "hangs" not in github.repo.files(commit)
            github.run(commit, "ci", "success" if whole else "cancelled")
        world.sync(300)
        return not (world.ledger.queued or world.ledger.in_flight)

    world.until(ci)
    assert (world.landed(), world.claim("a").attempts) == (["a"], 1)
    assert world.claim("hangs").reason == "CheckFailed"


def conditions(world):
    world.sync(601)
    return {c.type: (c.status, c.reason) for c in world.core.preflight.conditions}


def test_a_protected_branch_is_found_before_any_task_and_pull_requests_mend_it(gitea, forge_world):
    project = gitea.create()
    project.protect()
    world = forge_world(project, delivery="Push")
    assert conditions(world)["FitsProtection"] == ("False", "BranchProtected")
    assert "spec.delivery to PullRequest" in world.problems()["BranchProtected"]
    world.offer("a")
    world.sync()
    assert world.core.courier.error.reason == "BranchProtected"
    world.configure(delivery="PullRequest")
    world.offer("a")
    world.until_landed("a")
    assert world.problems() == {}


def test_a_token_that_may_only_read_is_found(gitea, forge_world):
    world = forge_world(gitea.create(role="read"))
    assert conditions(world)["Writable"] == ("False", "CredentialsRefused")


@pytest.mark.parametrize(
    ("role", "up_to_date", "forge", "expected"),
    [
        ("admin", True, {"mergeMethod": "Squash"}, ("True", "Required")),
        ("admin", False, {"mergeMethod": "Squash"}, ("False", "NoUpToDateRule")),
        ("admin", False, {"mergedBy": "Forge", "assumeUpToDateRule": True}, ("False", "NoUpToDateRule")),
        ("write", True, {"mergedBy": "Forge"}, ("False", "ProtectionUnreadable")),
    ],
)
def test_nothing_is_opened_without_an_up_to_date_rule(gitea, forge_world, role, up_to_date, forge, expected):
    project = gitea.create(role=role)
    project.protect(up_to_date=up_to_date)
    world = forge_world(project, forge)
    assert conditions(world)["UpToDateRule"] == expected
    world.offer("a")
    if expected[0] == "True":
        world.until_landed("a")
    world.sync(61)
    assert (world.landed(), len(project.pulls("all"))) == ((["a"], 1) if expected[0] == "True" else ([], 0))
    assert world.ledger.halt is None


def test_a_demand_for_signatures_names_its_remedy_and_the_signed_commit_keeps_its_author(gitea, forge_world):
    project = gitea.create()
    project.call(
        "POST",
        "/branch_protections",
        {"rule_name": "main", "enable_push": True, "require_signed_commits": True},
    )
    world = forge_world(project, delivery="Push")
    world.offer("a")
    world.sync()
    assert "signing-key" in world.problems()["SignatureRequired"]

    world.secret["signing-key"] = "not a key"
    world.sync(61)
    assert "OpenSSH private key" in world.problems()["SecretInvalid"]
    world.secret["signing-key"] = gitea.signing_key.replace("\n", "\r\n")
    world.configure(upstream={"url": project.url, "committer": {"name": BOT, "email": "bot@example.com"}})
    world.until_landed("a")
    commit = project.call("GET", f"/git/commits/{project.head()}")["commit"]
    assert (commit["verification"]["verified"], commit["author"]["name"], commit["committer"]["name"]) == (
        True,
        "agent",
        BOT,
    )


def test_a_volume_that_is_nearly_full_is_found(github, forge_world, monkeypatch):
    world = forge_world(github)
    assert conditions(world)["Storage"] == ("True", "HasRoom")
    monkeypatch.setattr("hedgerow.queue.preflight.MIN_FREE_BYTES", 2**60)
    assert conditions(world)["Storage"] == ("False", "StorageLow")


def test_plain_git_lands_on_an_integration_branch_beside_a_protected_one(gitea, forge_world):
    project = gitea.create()
    project.protect()
    project.commit({"more": "x\n"}, "integration", start="main")
    main, world = project.head(), forge_world(project, delivery="Push", branch="integration")
    world.configure(forge=None)
    world.offer("a")
    world.until_landed("a")
    assert project.branches() == {"main": main, "integration": world.claim("a").commit}
