"""The line for claims, and when a claim is given up, on a real ledger."""

import pytest

from hedgerow.api.candidate import Approval
from hedgerow.contract.workspace import Artifact
from hedgerow.coordinator import review
from hedgerow.coordinator.coordinator import Cause
from hedgerow.coordinator.retention import expire
from tests.support.world import CHECK

FILES = {"src/a.txt": "a\n", "docs/b.txt": "b\n"}


@pytest.fixture
def world(make_world):
    return make_world(FILES, checks=[CHECK])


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
    world.land("narrow", "src/a.txt")
    world.land("wide", "src/a.txt")
    assert world.landed() == ["narrow", "wide"]


def test_a_failed_or_cyclic_dependency_fails_its_dependants(world):
    world.task("a", dependsOn=["b"])
    world.task("b", dependsOn=["a"])
    world.task("root", paths=["src"], maxAttempts=1)
    world.task("child", dependsOn=["root"])
    world.task("grandchild", dependsOn=["child"])
    world.finish("root", "failed")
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


def test_a_task_whose_base_was_pushed_just_before_it_starts_once_that_is_fetched(world):
    base = world.person_pushes({"src/a.txt": "new\n"})
    world.task("a", paths=["src"], base=base)
    assert world.why("a").startswith("BaseNotFound")
    world.deliver()
    assert (world.holding(), world.coordinator.waits) == (["a"], {})
    assert world.claim("a").contract.base_commit == base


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


def test_retention_drops_the_work_of_finished_tasks_and_keeps_receipts_and_live_work(world):
    world.configure(retention="1h")
    world.task("done", paths=["docs"])
    world.task("live", paths=["src"])
    first, digest = world.claim("live").attempt, world.claim("done").contract.digest
    world.coordinator.reclaim(first, Cause("WorkspaceLost", "evicted"), world.now)
    world.land("done", "docs/b.txt")
    world.delete("done")
    world.now += 3601
    expire(world.coordinator, world.now)
    world.restart()
    assert (list(world.ledger.claims), world.ledger.candidates, world.ledger.results) == (["live"], {}, {})
    assert {manifest.task for manifest in world.ledger.manifests()} == {"live"}
    assert world.ledger.manifest(first)
    assert world.ledger.receipt(digest).task == "done"


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_a_task_that_is_stopped_while_it_waits_or_is_reviewed_never_lands(world, how):
    world.configure(policy={"review": ["src"]})
    for name in ("reviewed", "waiting", "next"):
        world.task(name, paths=["src"])
    world.submit("reviewed", {"src/a.txt": "new\n"})
    candidate = world.candidate("reviewed")
    for name in ("waiting", "reviewed"):
        world.edit(name, cancel=True) if how == "cancel" else world.delete(name)
    approval = Approval(by="reviewer", findings=candidate.findings)
    review.decide(world.coordinator, candidate.name, (approval,), world.now)
    world.step()
    world.drain()
    assert (candidate.phase, world.ledger.candidates[candidate.name].phase) == ("NeedsReview", "Fenced")
    assert (world.landed(), world.holding()) == ([], ["next"])


def test_a_changelog_that_every_task_adds_to_blocks_nobody(make_world):
    world, names = make_world({"CHANGELOG.md": "# Changes\n"}, policy={"appendOnly": ["CHANGELOG.md"]}), "abc"
    for name in names:
        world.task(name, paths=[name, "CHANGELOG.md"])
    assert world.holding() == list(names)
    for name in names:
        assert world.submit(name, {"CHANGELOG.md": f"# Changes\n- {name}\n"}).ok
    world.drain()
    assert world.upstream.read("main", "CHANGELOG.md") == "# Changes\n- a\n- b\n- c\n"


def hand_in(world, name):
    digest = world.ledger.artifacts.put(b"plan")
    artifact, claim = Artifact(name="plan", digest=digest, size=4), world.claim(name)
    world.core.attempts.attach(claim.attempt, claim.generation, artifact, world.now)
    return artifact


@pytest.mark.parametrize("delay", ["waits", "fails"])
def test_a_landed_dependency_that_is_deleted_outlives_retention_while_it_is_needed(world, delay):
    world.task("a", paths=["a"], outputs=[{"name": "plan"}])
    plan = hand_in(world, "a")
    world.land("a", "a")
    world.configure(suspend=delay == "waits")
    world.task("b", paths=["b"], inputs=[{"task": "a", "name": "plan"}])
    if delay == "fails":
        world.finish("b", "blocked")
    world.delete("a")
    world.now += 15 * 86400
    expire(world.coordinator, world.now)
    world.configure(suspend=False)
    world.edit("b", maxAttempts=9)
    assert (world.holding(), world.ledger.artifacts.tail(plan.digest)) == (["b"], "plan")
    world.land("b", "b")
    expire(world.coordinator, world.now)
    assert list(world.ledger.claims) == ["b"]


def test_a_task_that_the_other_integrator_lands_hands_on_its_outputs(world):
    world.configure(policy={"mode": "Shadow"})
    world.task("a", paths=["a"], outputs=[{"name": "plan"}])
    world.task("b", paths=["b"], inputs=[{"task": "a", "name": "plan"}])
    plan = hand_in(world, "a")
    world.submit("a", {"a": "x\n"})
    world.person_pushes({"a": "x\n"})
    world.deliver()
    assert (world.holding(), world.coordinator.waits) == (["b"], {})
    assert world.claim("b").inputs == (plan,)


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_retention_runs_from_the_end_of_a_task_that_is_stopped_while_back_in_line(world, how):
    world.task("holder", paths=["docs"])
    world.task("a", paths=["src"], expandWithin=["docs"])
    attempt = world.claim("a").attempt
    world.core.submissions.store(attempt, "snapshot", world.commit("a", {"src/a.txt": "new\n"}), world.now)
    assert world.ask("a", "docs", wait=True).reason == "Yielded"
    world.now += 15 * 86400
    world.edit("a", cancel=True) if how == "cancel" else world.delete("a")
    for kept in (True, False):
        expire(world.coordinator, world.now)
        assert bool(world.ledger.manifest(attempt)) == kept
        world.now += 15 * 86400


def test_a_task_that_has_begun_goes_on_though_a_force_push_removed_its_base(world):
    first, base = world.ledger.target, world.person_pushes({"secret": "x\n"})
    world.deliver()
    world.task("a", paths=["src"], base=base)
    world.upstream.git("update-ref", "refs/heads/main", first)
    world.deliver()
    world.configure(acknowledge=world.ledger.halt.token)
    world.deliver()
    assert (world.holding(), world.coordinator.waits) == (["a"], {})
    assert world.claim("a").contract.base_commit == first
