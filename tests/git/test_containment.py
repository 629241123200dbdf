"""One attempt, or one odd candidate, cannot stop a repository."""

import pytest

from hedgerow.gateway import smart_http
from hedgerow.git.command import GitError
from hedgerow.queue import trailers
from tests.support.local import Local


def fail_to_stage(monkeypatch, task, error):
    real = trailers.message

    def message(repository, claim, said):
        if claim.task == task:
            raise error
        return real(repository, claim, said)

    monkeypatch.setattr(trailers, "message", message)


def test_a_candidate_that_cannot_be_staged_is_rejected_and_others_land(make_world, monkeypatch):
    world = make_world()
    fail_to_stage(monkeypatch, "odd", ValueError("no such encoding"))
    for name in ("odd", "good"):
        world.task(name, paths=[name])
        world.submit(name, {name: "x\n"})
    world.drain()
    assert (world.candidate("odd").phase, world.landed()) == ("Rejected", ["good"])
    assert "no such encoding" in world.claim("odd").message


def test_a_fault_of_the_machine_blames_nobody_and_claims_are_still_granted(make_world, monkeypatch):
    world = make_world()
    fail_to_stage(monkeypatch, "a", OSError("No space left on device"))
    world.task("a", paths=["a"])
    world.task("b", paths=["b"], step=False)
    with pytest.raises(OSError, match="No space"):
        world.submit("a", {"a": "x\n"})
    assert (world.candidate("a").phase, world.holding()) == ("Queued", ["a", "b"])


def test_an_attempt_that_has_pushed_its_share_is_told_so_and_others_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(smart_http, "MAX_PUSHED_BYTES", 100)
    with Local(tmp_path) as local:
        a, b = (local.clone(local.task(name, paths=[name]), tmp_path / name) for name in "ab")

        def push(clone, text):
            commit = clone.commit({clone.path.name: text}, clone.git("rev-parse", "HEAD"))
            clone.git("push", "origin", f"{commit}:{smart_http.SNAPSHOT_REF}")

        push(a, "one")
        with pytest.raises(GitError, match="TooMuchPushed"):
            push(a, "two")
        push(b, "one")
