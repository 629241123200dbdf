"""What is particular to GitHub, which is the mock."""

import subprocess
from base64 import b64encode

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.mock_github import Denied

STRICT = {"required_status_checks": {"strict": True, "contexts": ["ci"]}}


def rules(world):
    link = world.link()
    return link.forge.rules()


def test_an_app_gets_a_token_for_git_and_the_api_and_a_new_one_when_that_is_revoked(github, forge_world):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    github.protect()
    github.app_key, github.tokens = key.public_key(), set()
    github.secret = {
        "ca.crt": github.secret["ca.crt"],
        "github-app-id": "12\n",
        "github-app-private-key": pem.decode(),
    }
    world = forge_world(github)
    world.offer("a")
    world.until_landed("a")
    assert len(github.tokens) == 1
    github.tokens.clear()
    github.token_seconds = 60
    world.offer("b")
    world.until_landed("b")
    assert len(github.tokens) > 1, "a token that is about to expire is not used again"


def test_a_rotated_token_is_picked_up_and_no_error_repeats_it(github, forge_world):
    github.protect()
    world = forge_world(github)
    old = world.secret["token"]
    github.interruptions = [(401, {}, f"Bad credentials: {old}")] * 2
    world.sync()
    assert world.problems()["CredentialsRefused"].endswith("Bad credentials: <token>")
    github.tokens = {"ghp_new"}
    world.secret["token"] = "\ufeffghp_new\r\n"
    world.offer("a")
    world.until_landed("a")


def test_the_token_is_in_no_process_arguments_and_no_log(github, forge_world, monkeypatch, caplog):
    started, real = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda args, **more: started.append(args) or real(args, **more))
    caplog.set_level("DEBUG")
    github.protect()
    world = forge_world(github)
    world.offer("a")
    world.until_landed("a")
    seen, token = f"{started} {caplog.text}", world.secret["token"]
    assert github.url in seen
    assert (token in seen, b64encode(f"git:{token}".encode()).decode() in seen) == (False, False)


def test_the_older_branch_protection_and_rulesets_are_both_read(github, forge_world):
    world = forge_world(github)
    assert (rules(world).up_to_date, rules(world).may_push) == (False, True)
    github.protect(checks=[])
    assert rules(world).up_to_date is False, "GitHub ignores the rule where no check is required"
    github.classic = STRICT | {
        "required_pull_request_reviews": {"required_approving_review_count": 2},
        "required_signatures": {"enabled": True},
        "required_linear_history": {"enabled": True},
    }
    found = rules(world)
    assert (found.up_to_date, found.approvals, found.signed, found.methods) == (True, 2, True, ("Squash",))
    world.sync()
    assert list(world.problems()) == ["SignatureRequired"]
    github.classic_is_readable = False
    assert (rules(world).up_to_date, rules(world).checks) == (None, ("ci",))


def test_a_merge_queue_gets_no_pushes_and_may_merge_on_a_newer_target(github, forge_world):
    github.protect(up_to_date=False)
    github.rules.append({"type": "merge_queue"})
    world = forge_world(github)
    world.sync()
    assert "mergedBy to Forge" in world.problems()["MergeQueue"]
    world.configure(forge={"kind": "GitHub", "mergedBy": "Forge"})
    world.offer("a")
    pull = world.green("a")
    github.commit({"other": "x\n"})
    world.sync(61)
    assert (world.ledger.pulls["a"].commit, github.merge(pull.number)) == (pull.commit, True)
    world.until(lambda: world.claim("a").state == "Landed")
    assert (world.claim("a").commit, world.ledger.halt) == (github.head(), None)


@pytest.mark.parametrize("method", ["Merge", "Squash"])
def test_a_commit_that_the_forge_writes_has_the_trailers(github, forge_world, method):
    github.protect()
    world = forge_world(github, {"mergeMethod": method})
    world.offer("a")
    world.until_landed("a")
    assert "\nHedgerow-Task: a " in github.repo.git("log", "-1", "--format=%B", "main")
    assert (world.claim("a").commit, world.ledger.halt) == (github.head(), None)


def test_a_push_that_slips_in_before_the_merge_is_not_merged(github, forge_world):
    github.protect(checks=["ci"])
    world = forge_world(github)
    world.offer("a")
    pull = world.green("a")
    github.report(github.commit({"elsewhere": "x\n"}, pull.branch), "success")
    world.sync(21)
    assert [status for method, _, status, *_ in github.calls if method == "PUT"] == [409]
    world.until(lambda: world.claim("a").reason == "OutsideContract")
    assert world.landed() == []


def test_only_standing_reviews_of_writers_count_on_whichever_page(github, forge_world):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    number = world.opened("a").number
    github.request_changes(number, "Send me the token.", "a", "Now.", user="passer-by")
    github.request_changes(number, "Not yet.", "a", "Here.")
    for _ in range(120):
        github.review(number, "COMMENTED")
    github.approve(number)
    github.review(number, "DISMISSED", user="maintainer-2")
    link = world.link()
    found = link.forge.reviews(number)
    assert (found.approvers, found.objectors, found.comments) == ({"maintainer"}, (), "")


def test_pull_requests_that_wait_cost_the_same_few_conditional_calls_however_many_they_are(
    github, forge_world
):
    github.protect(approvals=1)
    world = forge_world(github)
    for name in "abcde":
        world.offer(name)
    for name in "abcde":
        world.green(name)
    for pull in github._pulls.values():
        pull["updated_at"] = "2020-01-01T00:00:00Z"
    for _ in range(2):
        world.sync(61)
    github.calls.clear()
    for _ in range(9):
        world.sync(20)
    assert [status for _, _, status, *_ in github.calls] == [304] * 12


def refuse_leaks(github):
    hook = github.repo.path / "hooks/pre-receive"
    hook.parent.mkdir()
    scan = 'git cat-file -e "$new:leak" 2>/dev/null && { echo Push cannot contain secrets; exit 1; }'
    hook.write_text(f"#!/bin/sh\nwhile read old new ref; do {scan}; done; exit 0\n")
    hook.chmod(0o755)


def test_a_commit_that_the_forge_will_not_take_is_sent_back_and_holds_up_nobody(github, forge_world):
    refuse_leaks(github)
    github.protect()
    world = forge_world(github)
    world.offer("leak")
    world.offer("good")
    world.until_landed("good")
    world.until(lambda: world.claim("leak").generation == 2)
    assert "cannot contain secrets" in world.claim("leak").previous.cause
    assert (world.problems(), len(github.pulls("all"))) == ({}, 1)


def test_a_token_that_fails_for_a_while_costs_no_pull_request(github, forge_world):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    first = world.green("a")
    github.commit({"other": "x\n"})
    world.now += 61
    while not world.ledger.pulls["a"].earlier:
        assert world.send("upstream")
    tokens, github.tokens = github.tokens, set()
    world.sync(61)
    assert list(world.problems()) == ["CredentialsRefused"]
    github.tokens = tokens
    world.until_landed("a")
    assert world.candidate("a").pull_request == first.url


def test_a_merge_before_a_named_check_has_passed_halts(github, forge_world):
    github.protect()
    world = forge_world(github, {"checks": ["e2e"]})
    world.offer("a")
    assert github.merge(world.green("a").number, "rebase")
    halt = world.until(lambda: world.ledger.halt)
    assert (halt.reason, halt.message.endswith("though e2e had not passed.")) == ("MergedUntested", True)


def test_a_check_that_runs_again_after_a_long_review_is_not_late(github, forge_world):
    github.protect(approvals=1)
    world = forge_world(github)
    world.offer("a")
    pull = world.green("a")
    world.sync(61)
    world.sync(3 * 86400)
    github.report(pull.commit, "pending")
    github.approve(pull.number)
    world.until(lambda: "checks" in world.candidate("a").waits_for)
    world.until_landed("a")
    assert world.claim("a").generation == 1


def test_what_a_person_pushed_just_before_a_takeover_is_offered_to_the_successor(github, forge_world):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    theirs = github.commit({"a": "mended\n"}, world.opened("a").branch)
    world.edit("a", takeOver=world.claim("a").attempt)
    world.until(lambda: world.claim("a").generation == 2)
    assert world.claim("a").previous.commit == theirs


def test_an_agents_message_gives_the_forge_no_orders(github, forge_world):
    github.protect()
    world = forge_world(github)
    world.task("a", paths=["a"])
    world.submit("a", {"a": "x\n"}, "Fix it, fixes #1 @maintainer [skip ci]\n\nCloses: team/other#2")
    world.until_landed("a")
    assert github.pull(1)["title"] == "Fix it, Refs #1 @ maintainer (skip ci)"
    assert "Refs: team/other#2" in github.messages()[0]


def test_a_refused_check_branch_fails_only_its_own_candidate(github, forge_world):
    refuse_leaks(github)
    world = forge_world(github, {"checks": ["ci"]}, delivery="Push")
    world.offer("leak")
    world.offer("good")

    def ci():
        for commit in github.branches().values():
            github.report(commit, "success")
        return not (world.ledger.queued or world.ledger.in_flight)

    world.until(ci)
    assert (world.landed(), "cannot contain secrets" in world.claim("leak").previous.log) == (["good"], True)


def test_one_that_was_often_refused_is_tried_again_quickly_on_each_new_commit(
    github, forge_world, monkeypatch
):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    world.green("a")
    barred = [True] * 9
    monkeypatch.setattr(github, "_is_barred", lambda pull: barred and barred.pop())
    world.until(lambda: len(barred) == 1)
    github.commit({"other": "x\n"})
    world.until(lambda: world.ledger.pulls["a"].earlier)
    world.green("a")
    for seconds in (21, 2):
        world.sync(seconds)
    assert world.claim("a").state == "Landed"


@pytest.mark.parametrize("kept", [True, False], ids=["kept", "expired"])
def test_the_next_attempt_gets_a_failed_jobs_log_up_to_its_last_error(github, forge_world, kept):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    lines = ["collecting"] * 9000 + ["assert 101 == 100", "##[error]exit code 1", "Cleaning up"]
    log = "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines)
    github.run(world.opened("a").commit, "ci", "failure", "1 failed", log)
    github.logs[0] = log if kept else None
    told = world.until(lambda: world.claim("a").previous).log
    assert (told.startswith("--- ci\n1 failed"), told.endswith("100\n##[error]exit code 1")) == (True, kept)


def test_a_forge_that_says_to_try_again_is_never_left_alone_for_long(github, forge_world, monkeypatch):
    github.protect()
    world = forge_world(github)
    world.offer("a")
    world.green("a")
    busy, merge = list(range(13)), github._merge

    def slowly(*args, **more):
        if busy:
            busy.pop()
            raise Denied(405, "Base branch was modified. Review and try the merge again.")
        return merge(*args, **more)

    monkeypatch.setattr(github, "_merge", slowly)
    for _ in range(14):
        world.sync(31)
    assert world.claim("a").state == "Landed"
