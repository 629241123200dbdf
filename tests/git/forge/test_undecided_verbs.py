"""What the command line says of a pull request whose checks gave no result."""

import pytest

from hedgerow.cli import advice
from hedgerow.cli.verbs import logs, why
from hedgerow.cluster.statuses import candidate_status, task_status
from hedgerow.cluster.workspaces import Progress

DAY = 86400
REPOSITORY = {"metadata": {"name": "shop"}, "spec": {}, "status": {"reason": "Ready", "epoch": "e"}}


@pytest.fixture
def world(github, forge_world):
    github.protect(checks=["ci"])
    world = forge_world(github)
    world.offer("a", maxAttempts=1)
    return world


def wait_out(world):
    for _ in range(6):
        world.sync(DAY / 5)


def explained(world):
    claim = world.claim("a")
    candidate = world.ledger.candidates.get(claim.candidate)
    status = task_status(world.tasks["a"], claim, "e", None, candidate, Progress(), {})
    task = {"metadata": {"name": "a"}, "spec": {"repository": "shop"}, "status": status.plain()}
    mirrored = candidate and {
        "metadata": {"name": candidate.name},
        "status": candidate_status(candidate, False).plain(),
    }
    steps = (": ".join(step) for step in advice.for_task(task, REPOSITORY))
    return "\n".join((*why.describe([task], mirrored, REPOSITORY), *steps))


@pytest.mark.parametrize("said", ["", "off by one"], ids=["it never reported", "the target's never ended"])
def test_logs_says_why_the_check_gave_no_result_and_where(github, world, capsys, said):
    pull = world.opened("a")
    if said:
        github.run(github.head(), "ci", None)
        github.report(pull.commit, "failure", description=said)
    wait_out(world)
    [candidate] = world.ledger.candidates.values()
    logs.show_checks(None, {"candidates": [candidate.model_dump(mode="json")]}, None)
    out, err = capsys.readouterr()
    assert (out.startswith("--- ci\n"), said in out) == (True, True)
    assert all(part in err for part in (pull.url, "no result to compare" if said else "never ended"))


def test_why_advises_another_run_and_then_another_attempt(github, world):
    github.run(world.opened("a").commit, "ci", "cancelled")
    world.sync(61)
    assert "run them again" in explained(world)
    wait_out(world)
    assert "after CheckUndecided: ci was cancelled" in explained(world)
    world.offer("a")
    world.opened("a")
    wait_out(world)
    assert all(part in explained(world) for part in ("Failed (CheckUndecided)", "--- ci", "hedgerow retry a"))
