"""Claims, leases and generations, on a real ledger."""

import pytest

from hedgerow.api.candidate import Approval, CandidateSpec
from hedgerow.contract.workspace import Expansion, Finish
from hedgerow.coordinator import review
from hedgerow.coordinator.coordinator import Cause
from hedgerow.coordinator.expansion import expand
from hedgerow.coordinator.retention import expire
from tests.support.world import CHECK

FILES = {"src/a.txt": "a\n", "docs/b.txt": "b\n"}


@pytest.fixture
def world(make_world):
    return make_world(FILES, checks=[CHECK])


def land(world, name, path):
    assert world.submit(name, {path: f"by {name}\n"}).ok
    world.drain()


def finish(world, name, outcome, **fields):
    claim = world.claim(name)
    answer = world.core.attempts.finish(
        claim.attempt, Finish(generation=claim.generation, outcome=outcome, **fields), world.now
    )
    world.step()
    return answer


def ask(world, name, *paths, snapshot=None, **fields):
    contract = world.claim(name).contract
    request = Expansion(
        contract_digest=contract.digest,
        generation=contract.ownership_generation,
        snapshot=snapshot or contract.base_commit,
        paths=paths,
        **fields,
    )
    answer = expand(world.coordinator, world.core.gate, contract.attempt_id, request, world.now)
    world.step()
    return answer


def test_of_fifty_tasks_for_one_folder_one_runs_and_the_rest_wait_in_order(world):
    names = [f"t{99 - n}" for n in range(50)]
    for name in names:
        world.task(name, paths=["src"], step=False)
    world.step()
    assert all(world.why(name).startswith("ClaimHeld: t99 holds src") for name in names[1:])
    for name in names[:5]:
        assert world.holding() == [name]
        world.delete(name)


def test_patterns_overlap_on_a_file_that_does_not_exist_yet(world):
    world.task("wide", paths=["src/**"])
    world.task("narrow", paths=["src/*/new.py"])
    assert world.why("narrow").endswith("/new.py")


def test_narrow_claims_that_keep_arriving_do_not_starve_a_wide_one(world):
    world.task("first", paths=["src/one"])
    world.task("wide", paths=["src"])
    world.task("later", paths=["src/two"])
    world.task("elsewhere", paths=["docs"])
    assert world.why("later").startswith("BehindInLine: wide")
    world.delete("first")
    assert world.holding() == ["elsewhere", "wide"]


def test_priority_is_a_head_start_that_waiting_overtakes(world):
    world.task("holder", paths=["src"])
    world.task("old", paths=["src"])
    world.now += 90
    world.task("keen", paths=["src"], priority=1)
    world.task("urgent", paths=["src"], priority=2)
    for leaving, next_up in [("holder", "urgent"), ("urgent", "old"), ("old", "keen")]:
        world.delete(leaving)
        assert world.holding() == [next_up]


def test_a_wide_waiter_that_depends_on_an_overlapping_task_behind_it_lets_it_go_first(world):
    world.task("wide", paths=["src"], dependsOn=["narrow"])
    world.task("narrow", paths=["src/a.txt"])
    land(world, "narrow", "src/a.txt")
    land(world, "wide", "src/a.txt")
    assert world.landed() == ["narrow", "wide"]


def test_a_failed_or_cyclic_dependency_fails_its_dependants(world):
    world.task("a", dependsOn=["b"])
    world.task("b", dependsOn=["a"])
    world.task("root", paths=["src"], maxAttempts=1)
    world.task("child", dependsOn=["root"])
    world.task("grandchild", dependsOn=["child"])
    finish(world, "root", "failed")
    reasons = {name: (wait.reason, wait.failed) for name, wait in world.coordinator.waits.items()}
    assert reasons == dict.fromkeys("ab", ("DependencyCycle", True)) | dict.fromkeys(
        ["child", "grandchild"], ("DependencyFailed", True)
    )
    world.edit("root", maxAttempts=2)
    assert world.why("grandchild").startswith("DependencyPending")


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"runner": "nobody"}, "spec.runner"),
        ({"databases": [{"name": "main", "profile": "none"}]}, "spec.databases[0].profile"),
        ({"requiredChecks": ["none"]}, "spec.requiredChecks[0]"),
        ({"base": "a" * 40}, "spec.base"),
        ({"ports": [{"name": "web", "port": 7411}]}, "spec.ports[0]"),
    ],
)
def test_a_task_that_cannot_run_names_the_field_and_blocks_nobody(world, spec, field):
    world.task("bad", paths=["src"], **spec)
    world.task("good", paths=["src"])
    assert field in world.why("bad")
    assert world.holding() == ["good"]


def test_a_task_whose_denials_do_not_fit_beside_the_policys_blocks_nobody(world):
    world.configure(policy={"deny": [f"theirs/{n}" for n in range(3000)]})
    world.task("bad", paths=["src"], deny=[f"ours/{n}" for n in range(3000)])
    world.task("good", paths=["src"])
    assert (world.holding(), "spec.deny" in world.why("bad")) == (["good"], True)


@pytest.mark.parametrize("resources", [[], ["test-tenant:one"]])
def test_a_tenant_passes_to_the_next_outside_holder_only_once_the_last_is_silent(world, resources):
    def offer_key():
        world.edit("a", holder={"attempt": world.claim("a").attempt, "digest": "sha256:" + "0" * 64})
        return world.claim("a").attempt

    world.task("a", paths=["src"], resources=resources, lease="5s")
    first = offer_key()
    world.edit("a", takeOver=first)
    second = offer_key()
    for _ in range(4 if not resources else 10):
        world.coordinator.leases.renew(first, world.now)
        world.wait(1)
    assert (second in world.ledger.holder_keys) == (not resources)
    world.wait(6 if resources else 0)
    assert (world.claim("a").attempt, world.claim("a").workspaces) == (second, (second,))


def test_max_running_counts_only_runners_and_suspend_stops_new_claims(world):
    world.configure(maxRunning=1)
    for name in "ab":
        world.task(name, paths=[name], runner="agent")
    world.task("outside", paths=["c"])
    assert world.holding() == ["a", "outside"]
    world.configure(maxRunning=2, suspend=True)
    assert world.why("b").startswith("Suspended")


def test_a_paused_holder_is_fenced_and_its_work_is_kept_but_not_replayed(world):
    world.task("a", paths=["src"], lease="10s")
    old, head = world.claim("a"), world.commit("a", {"src/a.txt": "stale\n"})
    world.wait(11)
    assert world.claim("a").generation == old.generation + 1
    assert world.push(old.attempt, head).reason == "Fenced"
    world.drain()
    assert world.landed() == []
    assert head in world.work.git("for-each-ref", "--format=%(objectname)", "refs/hedgerow/attempts")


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
        finish(world, "a", "failed")
    assert (pauses, world.claim("a").state) == ([0, 0, 5, 10], "Failed")
    world.edit("a", maxAttempts=5)
    assert (world.claim("a").state, world.claim("a").attempts) == ("Held", 5)


@pytest.mark.parametrize(("outcome", "reason"), [("blocked", "Blocked"), ("no-change", "NoChange")])
def test_a_runner_that_did_nothing_is_not_taken_for_finished_work(world, outcome, reason):
    world.task("a", paths=["src"])
    finish(world, "a", outcome)
    assert (world.claim("a").state, world.claim("a").reason) == ("Failed", reason)


def test_done_with_an_empty_diff_is_no_change(world):
    world.task("a", paths=["src"])
    finish(world, "a", "done", head=world.commit("a", {}))
    assert world.claim("a").reason == "NoChange"


def test_a_model_that_refuses_every_runner_costs_no_attempt_and_slows_new_starts(world):
    for name in "ab":
        world.task(name, paths=[name], runner="agent", maxAttempts=1)
    pauses = []
    for _ in range(3):
        finish(world, "a", "unavailable")
        pauses.append(world.core.attempts.start_after(world.claim("b")) - world.now)
        world.now += pauses[-1]
    assert (pauses, world.claim("a").state, world.claim("a").attempts) == ([5, 10, 20], "Held", 1)


def test_declared_outputs_must_be_attached_before_a_submission(world):
    world.task("a", paths=["src"], outputs=[{"name": "report"}])
    assert world.submit("a", {"src/a.txt": "new\n"}).reason == "OutputsMissing"


@pytest.mark.parametrize("how", ["cancel", "delete"])
@pytest.mark.parametrize("phase", ["held", "queued", "accepted", "pushed", "unwound"])
def test_a_task_that_is_stopped_in_any_phase_lands_wholly_or_not_at_all(world, how, phase):
    world.task("a", paths=["src"])
    attempt, head = world.claim("a").attempt, world.commit("a", {"src/a.txt": "new\n"})
    if phase != "held":
        world.push(attempt, head)
    if phase not in ("held", "queued"):
        world.check()
    if phase == "pushed":
        world.travel()
    if phase == "unwound":
        world.person_pushes({"docs/b.txt": "theirs\n"})
    world.edit("a", cancel=True) if how == "cancel" else world.delete("a")
    world.push(attempt, head)
    world.drain()
    lands = phase in ("accepted", "pushed")
    assert world.landed() == ["a"] * lands
    assert world.claim("a").state == ("Landed" if lands else "Failed")


def test_a_task_made_again_under_its_name_leaves_the_old_contracts_dead(world):
    world.task("x.lock", paths=["src"])
    old, head = world.claim("x.lock"), world.commit("x.lock", {"src/a.txt": "old\n"})
    world.task("x.lock", paths=["src"])
    assert world.claim("x.lock").generation > old.generation
    assert world.push(old.attempt, head).reason == "Fenced"
    generations = [claim.generation for claim in world.ledger.history("x.lock")]
    assert generations == sorted(generations, reverse=True)


def test_ports_and_tenants_are_handed_on_only_once_the_old_workspace_is_gone(world):
    world.task("a", paths=["src"], resources=["port-range:9000-9010"], runner="agent")
    attempt = world.claim("a").attempt
    world.task("ports", resources=["port-range:9010-9020"])
    world.task("paths", paths=["src"])
    world.edit("a", cancel=True)
    world.restart()
    assert world.holding() == ["paths"]
    world.coordinator.vacate("a", attempt, world.now)
    world.step()
    assert world.holding() == ["paths", "ports"]


def test_a_policy_change_fences_passed_work_and_signs_running_work_again_for_free(world):
    world.task("a", paths=["src"], maxAttempts=1)
    world.task("b", paths=["docs"])
    running = world.claim("b")
    world.submit("a", {"src/a.txt": "new\n"})
    candidate = world.candidate("a").name
    for run in world.core.queue.runs:
        world.core.queue.report(run, True, world.ledger.artifacts.put(b""), world.now)
    world.configure(policy={"deny": ["docs/secret"]})
    world.drain()
    assert (world.ledger.candidates[candidate].phase, world.landed()) == ("Fenced", [])
    assert (world.claim("a").state, world.claim("a").attempts) == ("Held", 1)
    assert (world.claim("b").attempt, world.claim("b").generation) == (running.attempt, 2)
    assert world.submit("b", {"docs/secret": "x\n"}).reason == "Rejected"


def test_a_change_that_does_not_decide_landing_fences_nobody(world):
    world.task("a", paths=["src"])
    world.configure(queue={"slots": 9}, runners={"agent": {"image": "new", "command": ["a"]}})
    assert world.claim("a").generation == 1


def test_a_looser_policy_never_leaves_two_owners_of_a_path(world):
    world.configure(policy={"appendOnly": ["NEWS"]})
    world.task("a", paths=["src", "NEWS"])
    world.task("b", paths=["docs", "NEWS"])
    world.configure(policy={})
    assert (world.holding(), world.why("b")) == (["a"], "ClaimHeld: a holds NEWS")


def test_a_persons_candidate_with_old_work_and_the_current_digest_waits_for_approval(world):
    world.task("a", paths=["src"], lease="5s")
    old = world.claim("a")
    head = world.commit("a", {"src/a.txt": "old work\n"})
    world.wait(6)

    def write(name, claim):
        fields = {"generation": claim.generation, "contractDigest": claim.contract.digest}
        spec = CandidateSpec(
            repository="shop", ownership="a", base=old.contract.base_commit, head=head, **fields
        )
        return world.core.submissions.adopt(name, spec, world.now).reason

    assert (write("stale", old), write("current", world.claim("a"))) == ("Fenced", "NeedsReview")
    world.step()
    world.drain()
    assert world.landed() == []
    approval = Approval(by="reviewer", findings=world.candidate("a").findings)
    review.decide(world.coordinator, "current", (approval,), world.now)
    world.step()
    world.drain()
    assert world.ledger.receipt(world.candidate("a").contract_digest).approvals == (approval,)


def test_an_approval_is_void_once_the_head_changes(world):
    world.configure(policy={"review": ["**"]})
    world.task("a", paths=["src"])
    world.submit("a", {"src/a.txt": "reviewed\n"})
    approvals = (Approval(by="reviewer", findings=world.candidate("a").findings),)
    review.decide(world.coordinator, world.candidate("a").name, approvals, world.now)
    world.submit("a", {"src/a.txt": "swapped\n"})
    review.decide(world.coordinator, world.candidate("a").name, approvals, world.now)
    world.step()
    world.drain()
    assert (world.candidate("a").phase, world.landed()) == ("NeedsReview", [])


def test_a_reviewers_rejection_reaches_the_next_attempt(world):
    world.configure(policy={"review": ["**"]})
    world.task("a", paths=["src"])
    world.submit("a", {"src/a.txt": "new\n"})
    candidate = world.candidate("a")
    decision = Approval(by="reviewer", decision="Reject", findings=candidate.findings, message="add a test")
    review.decide(world.coordinator, candidate.name, (decision,), world.now)
    previous = world.core.attempts.assignment(world.claim("a").attempt, world.now).previous
    assert (previous.cause, previous.commit) == ("reviewer rejected it: add a test", candidate.head)


def test_expansion_inside_its_bounds_is_a_new_contract_for_the_same_attempt(world):
    world.task("a", expandWithin=["src", "docs/*.txt"])
    attempt = world.claim("a").attempt
    assert (
        ask(world, "a", "src/uv.lock", resources=["lockfile:src/uv.lock"]).contract.ownership_generation == 2
    )
    assert ask(world, "a", "docs/b.txt").contract.attempt_id == attempt
    assert ask(world, "a", "docs/c.md").reason == "NeedsApproval"
    assert ask(world, "a", resources=["test-tenant:one"]).reason == "NeedsApproval"
    world.edit("a", expandResources=["test-tenant:one"])
    assert ask(world, "a", resources=["test-tenant:one"]).reason == "Granted"
    assert world.submit("a", {"docs/b.txt": "new\n"}).ok
    assert ask(world, "a", "src/more").reason == "Submitted"


def test_two_agents_that_ask_for_each_others_paths_are_both_refused_at_once(world):
    world.task("a", paths=["src"], expandWithin=["**"])
    world.task("b", paths=["docs"], expandWithin=["**"])
    assert [ask(world, "a", "docs/b.txt").reason, ask(world, "b", "src/a.txt").reason] == ["Conflict"] * 2
    assert ask(world, "a", "docs/b.txt", wait=True).reason == "Yielded"
    assert world.holding() == ["b"]
    land(world, "b", "docs/b.txt")
    assert (world.claim("a").contract.paths, world.claim("a").attempts) == (("src", "docs/b.txt"), 1)


def test_writing_first_and_asking_afterwards_is_refused(world):
    world.task("a", paths=["src"], expandWithin=["**"])
    snapshot = world.commit("a", {"docs/b.txt": "already\n"})
    assert ask(world, "a", "docs/b.txt", snapshot=snapshot).reason == "WroteFirst"
    assert world.claim("a").generation == 1


def test_retention_drops_the_work_of_finished_tasks_and_keeps_receipts_and_live_work(world):
    world.configure(retention="1h")
    world.task("done", paths=["docs"])
    world.task("live", paths=["src"])
    first, digest = world.claim("live").attempt, world.claim("done").contract.digest
    world.coordinator.reclaim(first, Cause("WorkspaceLost", "evicted"), world.now)
    land(world, "done", "docs/b.txt")
    world.delete("done")
    world.now += 3601
    expire(world.coordinator, world.now)
    world.restart()
    assert (list(world.ledger.claims), world.ledger.candidates, world.ledger.results) == (["live"], {}, {})
    assert {manifest.task for manifest in world.ledger.manifests()} == {"live"}
    assert world.ledger.manifest(first)
    assert world.ledger.receipt(digest).task == "done"
