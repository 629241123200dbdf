"""What is particular to Gitea, on a real one."""


def test_with_git_over_ssh_a_task_is_taken_over_follows_the_target_and_lands(gitea, forge_world):
    project = gitea.create()
    project.protect(checks=["ci"])
    before = len(gitea.requests())
    world = forge_world(project, project.over_ssh())
    world.offer("a")
    stale = world.opened("a")
    world.edit("a", takeOver=world.claim("a").attempt)
    world.until(lambda: world.claim("a").generation == 2)
    assert stale.branch not in project.branches()
    world.offer("a")
    world.opened("a")
    project.merge_unrelated({"other": "x\n"})
    world.until_landed("a")
    assert (project.read("a"), world.problems()) == ("generation 2\n", {})
    assert [path for _, path in gitea.requests()[before:] if "/info/refs" in path] == []


def test_a_rule_that_names_no_check_waits_for_all_and_a_cancelled_job_is_no_failure(gitea, forge_world):
    project = gitea.create()
    project.call("POST", "/branch_protections", {"rule_name": "main", "enable_status_check": True})
    world = forge_world(project)
    world.offer("a")
    commit = world.opened("a").commit
    project.report(commit, "failure", "build", "Has been cancelled")
    world.sync(61)
    assert world.candidate("a").waits_for == "for the forge's checks: * (cancelled)"
    project.report(commit, "failure", "build", "Failing after 3s")
    world.until(lambda: world.claim("a").reason == "CheckFailed")


def test_a_rules_patterns_are_read_as_gitea_reads_them(gitea, forge_world):
    project = gitea.create()
    project.protect(checks=["{lint,c?}", "[a-c]i"])
    world = forge_world(project)
    world.offer("a")
    world.until_landed("a")
    assert [check.name for check in world.candidate("a").receipt.checks] == ["{lint,c?}", "[a-c]i"]


def test_a_warning_passes_as_it_does_for_gitea(gitea, forge_world):
    project = gitea.create()
    project.protect(checks=["ci"])
    world = forge_world(project)
    world.offer("a")
    project.report(world.opened("a").commit, "warning")
    world.until(lambda: world.claim("a").state != "Accepted")
    assert world.landed() == ["a"]


def test_a_job_is_compared_with_its_run_for_a_push_to_the_target(gitea, forge_world):
    project = gitea.create()
    project.protect(checks=["ci / test (pull_request)"])
    project.report(project.head(), "failure", "ci / test (push)")
    world = forge_world(project)
    world.offer("a")
    project.report(world.opened("a").commit, "failure", "ci / test (pull_request)")
    world.sync(61)
    assert "the target itself fails" in world.candidate("a").waits_for


def test_a_fast_forward_does_not_bring_back_what_a_force_push_has_just_removed(gitea, forge_world):
    project = gitea.create()
    first, before = project.head(), len(gitea.requests())
    project.commit({"secret": "x\n"})
    upstream = {"url": project.url, "pollInterval": "1h"}
    world = forge_world(project, {"checks": ["ci"]}, upstream=upstream)
    world.offer("a")
    project.report(commit := world.opened("a").commit, "success")
    assert world.link().remote.update({"main": (first, None)}) == {}
    world.hear({"sha": commit, "context": "ci", "state": "success", "repository": {"full_name": ""}})
    world.until(lambda: world.ledger.halt or world.landed())
    assert (world.landed(), world.ledger.halt.reason) == ([], "TargetRewritten")
    assert [path for _, path in gitea.requests()[before:] if path.endswith("/merge")] == []
