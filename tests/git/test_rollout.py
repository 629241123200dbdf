"""Observe, enforcement by kind, shadow mode, the manual queue and going back."""

import pytest

from hedgerow.api.candidate import Approval, CandidateSpec
from hedgerow.cli.verbs.report import show
from hedgerow.coordinator import review
from hedgerow.gateway.report import by_rule, entrants
from hedgerow.queue.comparison import compare
from tests.support.repos import Symlink
from tests.support.viewing import Viewed
from tests.support.world import CHECK

FILES = {"src/a.txt": "a\n", "docs/b.txt": "b\n", "api/shop.proto": "v1\n", "gen/shop.txt": "v1\n"}
RESOURCES = [{"name": "schema:shop", "files": ["api"], "outputs": ["gen"]}]


@pytest.fixture
def observing(make_world):
    return lambda mode="Observe", files=FILES, **policy: make_world(
        files, checks=[CHECK], policy={"mode": mode, "resources": RESOURCES} | policy, queue={"retries": 0}
    )


def test_observe_lands_a_trespass_and_records_it_in_the_receipt_and_the_report(observing):
    world = observing()
    world.task("a", paths=["src"])
    assert world.submit("a", {"docs/b.txt": "mine\n", "src/uv.lock": "x\n"}).reason == "Queued"
    world.drain()
    waived = world.ledger.receipt(world.candidate("a").contract_digest).waived
    assert {(w.rule, w.path) for w in waived} == {
        ("outside-contract", "docs/b.txt"),
        ("unclaimed-resource", "src/uv.lock"),
    }
    report = by_rule(world.ledger.candidates.values())
    assert {row["rule"]: row["candidates"] for row in report} == {
        "outside-contract": 1,
        "unclaimed-resource": 1,
    }


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("Lockfiles", "uv.lock"),
        ("Migrations", "billing/migrations/0002_tax.py"),
        ("Schemas", "api/shop.proto"),
        ("Generated", "gen/shop.txt"),
        ("CI", ".github/workflows/test.yml"),
    ],
)
def test_enforcement_is_turned_on_kind_by_kind(observing, kind, path):
    world = observing(enforce=[kind])
    world.task("a", paths=["src"])
    assert world.submit("a", {path: "x = 1\n"}).reason == "Rejected"
    assert world.submit("a", {"docs/b.txt": "mine\n"}).reason == "Queued"
    others = {"Lockfiles", "Migrations", "Schemas", "Generated", "CI"} - {kind}
    world.configure(policy={"mode": "Observe", "resources": RESOURCES, "enforce": sorted(others)})
    assert world.submit("a", {path: "x = 1\n"}).reason == {"CI": "NeedsReview", "Generated": "Rejected"}.get(
        kind, "Queued"
    )


def test_observe_still_fences_tests_and_keeps_the_repository_sound(observing):
    world = observing()
    for name in ("stale", "bad", "link"):
        world.task(name, paths=[name])
    attempt, head = world.claim("stale").attempt, world.commit("stale", {"stale": "x\n"})
    world.edit("stale", takeOver=attempt)
    assert world.push(attempt, head).reason == "Fenced"
    assert world.submit("link", {"link": Symlink("../outside")}).reason == "Rejected"
    world.submit("bad", {"bad": "x\n"})
    world.drain(lambda run, files: "bad" not in files)
    assert (world.candidate("bad").phase, world.landed()) == ("NeedsReplan", [])


def test_a_waiver_does_not_outlive_the_policy_that_gave_it(observing):
    world = observing()
    world.task("a", paths=["src"])
    world.submit("a", {"docs/b.txt": "mine\n"})
    world.configure(policy={})
    world.drain()
    assert (world.candidate("a").phase, world.landed()) == ("Fenced", [])


def test_a_new_revision_signs_every_unfinished_contract_again(observing):
    world = observing("Enforce")
    world.task("a", paths=["src"])
    old = world.claim("a").contract
    world.configure(policy={"resources": RESOURCES, "revision": 1})
    new = world.claim("a").contract
    assert (new.ownership_generation, new.policy_digest != old.policy_digest, world.claim("a").attempts) == (
        2,
        True,
        1,
    )


def bring(world, task, files, name=None):
    """A candidate with no generation, as the team's own CI would write it."""
    head = world.upstream.commit(files, world.upstream.git("rev-parse", "main"), branch=name or task)
    world.remote.obtain(head, world.ledger.target)
    world.now += 1
    spec = CandidateSpec(repository="shop", ownership=task, head=head)
    answer = world.core.submissions.adopt(name or task, spec, world.now)
    world.step()
    return head, answer


def test_work_with_no_generation_is_judged_and_lands_only_by_hand(observing):
    world = observing("Enforce")
    world.task("a", paths=["src"])
    assert bring(world, "a", {"docs/b.txt": "mine\n"}, "outside")[1].reason == "Rejected"
    assert bring(world, "a", {"src/a.txt": "new\n"})[1].reason == "NeedsReview"
    world.drain()
    assert (world.landed(), world.claim("a").attempts) == ([], 1)
    review.decide(
        world.coordinator, "a", (Approval(by="reviewer", findings=world.candidate("a").findings),), world.now
    )
    world.step()
    world.drain()
    assert world.landed() == ["a"]


def integrate(world, files):
    """The other integrator squashes a change onto the target."""
    world.person_pushes(files)
    world.now += 1
    world.deliver()


def differences(world):
    ledger = world.ledger
    known = entrants(ledger, ledger.candidates.values())
    found = compare(ledger.objects, world.core.gate, ledger.terms.policy, known, ledger.target)
    return found.compared, [(difference.kind, difference.task) for difference in found.differences]


def test_shadow_tests_every_candidate_and_lands_none(observing):
    world = observing("Shadow")
    start = world.upstream.git("for-each-ref")
    for name in "abcdef":
        world.task(name, paths=[name])
        world.submit(name, {name: "x\n"})
    world.drain()
    assert sorted(tasks for _, tasks in world.ran) == [[name] for name in "abcdef"]
    assert world.upstream.git("for-each-ref") == start


def test_shadow_frees_the_claim_of_a_change_that_landed_while_it_waited_for_review(observing):
    world, files = observing("Shadow"), {".github/workflows/test.yml": "on: push\n"}
    for name in ("a", "next"):
        world.task(name, paths=[".github"], resources=["ci:config"])
    assert bring(world, "a", files)[1].reason == "NeedsReview"
    waiting = world.candidate("a")
    integrate(world, {"other": "x\n"})
    assert (world.candidate("a"), world.core.queue.runs) == (waiting, ())
    integrate(world, files)
    assert (world.claim("a").reason, world.holding()) == ("LandedElsewhere", ["next"])


@pytest.mark.parametrize("how", ["squash", "fast-forward", "merge"])
def test_shadow_sees_no_difference_when_the_other_integrator_agrees(observing, how):
    world = observing("Shadow")
    world.task("a", paths=["src"])
    world.task("next", dependsOn=["a"])
    head, _ = bring(world, "a", {"src/a.txt": "new\n"})
    if how == "fast-forward":
        world.upstream.git("update-ref", "refs/heads/main", head)
    else:
        parents = [world.person_pushes({"docs/b.txt": "theirs\n"}), *([head] if how == "merge" else [])]
        world.upstream.commit({"src/a.txt": "new\n"}, *parents, branch="main")
    world.deliver()
    assert (differences(world), world.holding()) == ((1, []), ["next"])


def test_shadow_reports_each_kind_of_difference(observing):
    world = observing("Shadow")
    changes = {
        "failing": {"failing/x": "x\n"},
        "lockfile": {"lockfile/uv.lock": "x\n"},
        "tree": {"tree/x": "x\n", "tree/y": "y\n"},
    }
    for name, files in changes.items():
        world.task(name, paths=[name])
        world.submit(name, files)
    world.drain(lambda run, files: "failing/x" not in files)
    for name, files in changes.items():
        integrate(world, files | ({"tree/z": "added in the merge\n"} if name == "tree" else {}))
    assert differences(world) == (3, [("winner", "failing"), ("resource", "lockfile"), ("tree", "tree")])


def test_shadow_reports_when_the_later_of_two_clashing_changes_won(observing):
    world = observing("Shadow", {"lib.py": "def f(a):\n    return a\n", "app.py": "x = 1\n"})
    world.task("signature", paths=["lib.py"])
    world.task("caller", paths=["app.py"])
    call = {"app.py": "from lib import f\nx = f(1)\n"}
    world.submit("signature", {"lib.py": "def f(a, b):\n    return a\n"})
    world.submit("caller", call)
    integrate(world, call)
    assert differences(world) == (1, [("winner", "caller")])


def test_the_report_prints_waivers_by_rule_and_differences_since_the_last_policy_change(tmp_path, capsys):
    with Viewed(tmp_path, FILES, policy={"mode": "Shadow"}) as local:
        local.submit(local.task("a", paths=["src"]), {"docs/\x1b[2J.txt": "mine\n"})
        tip = local.upstream.commit({"docs/\x1b[2J.txt": "mine\n"}, local.ledger.target, branch="main")
        local.configure(maxRunning=1)
        local.until(lambda: local.ledger.target == tip)
        show(local.view().json("report"))
        printed = capsys.readouterr().out
        assert "outside-contract would have stopped 1 of them" in printed
        assert (f"winner   {tip[:12]}   a" in printed, "\x1b" in printed) == (True, False)
        local.configure(policy={"mode": "Observe"})
        local.until(lambda: local.ledger.terms.generation == 2)
        assert [len(local.view().json(call)["waived"]) for call in ("report", "report?all")] == [0, 1]


def test_a_time_budget_ends_the_task_over_all_its_attempts(observing):
    world = observing("Enforce")
    world.task("a", paths=["src"], lease="5s", budget="15s", maxAttempts=10)
    world.wait(17)
    assert (world.claim("a").state, world.claim("a").reason, world.claim("a").attempts) == (
        "Failed",
        "BudgetExceeded",
        3,
    )
    world.edit("a", maxAttempts=11)
    world.wait(4)
    assert world.claim("a").state == "Held"
