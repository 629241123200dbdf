"""Webhooks, into the real engine. Polling is so rare here that only they can move things on."""

import hashlib
import hmac
import json
from contextlib import contextmanager

import httpx2
import pytest
from aiohttp import web

from hedgerow.cluster import health
from hedgerow.cluster.webhooks import Webhooks
from hedgerow.forge import webhook
from tests.support.forges import landed
from tests.support.local import Local
from tests.support.world import NAME

SECRET = "between the two of them"


@contextmanager
def listening(folder, project):
    spec = {"upstream": {"url": project.url, "pollInterval": "1h"}, "forge": {"kind": project.kind}}
    with Local(
        folder, secret=project.secret | {"webhook-secret": SECRET}, delivery="PullRequest", **spec
    ) as local:
        hooks = Webhooks()
        hooks.engines = {NAME: local.engine}
        runner = web.AppRunner(health.application(lambda: True, hooks), shutdown_timeout=1)
        local.run(runner.setup())
        local.run(web.TCPSite(runner, "127.0.0.1", 0).start())
        yield local, f"http://127.0.0.1:{runner.addresses[0][1]}/hooks/{NAME}"
        local.run(runner.cleanup())


def test_giteas_own_webhooks_carry_a_task_from_its_check_to_its_merge(gitea, tmp_path):
    project = gitea.create()
    project.protect(checks=["ci"], approvals=1)
    with listening(tmp_path, project) as (local, url):
        project.hook(url, SECRET)
        clone = local.clone(local.task("a", paths=["a"]), tmp_path / "a")
        clone.git(
            "push", "origin", f"{clone.commit({'a': 'x'}, clone.git('rev-parse', 'HEAD'))}:refs/heads/main"
        )

        def pushed(earlier):
            pull = local.ledger.pulls.get("a")
            return (
                pull and pull.number and pull.pushed == pull.commit and len(pull.earlier) == earlier and pull
            )

        first = local.until(lambda: pushed(0))
        project.report(first.commit, "success")
        local.until(lambda: "for reviews" in local.ledger.candidates[local.claim("a").candidate].waits_for)
        project.merge_unrelated({"other": "x\n"})
        local.until(lambda: local.ledger.target == project.head())
        project.approve(first.number)
        project.report(local.until(lambda: pushed(1)).commit, "success")
        local.until(lambda: local.claim("a").state == "Landed", 90)
    assert landed(project) == ["a"]


def test_only_a_body_that_is_signed_with_the_secret_is_heard(github, tmp_path, monkeypatch):
    def post(url, body, secret=SECRET):
        signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature-256": signature} if secret else {}
        return httpx2.post(url, content=body, headers=headers, trust_env=False).status_code

    with listening(tmp_path, github) as (local, url):
        heard = []
        monkeypatch.setattr(local.engine, "hear", heard.append)
        monkeypatch.setattr(webhook, "MAX_BYTES", 1000)
        push = json.dumps({"ref": "refs/heads/main", "after": "a" * 40}).encode()
        assert [post(url, push, "another"), post(url, push, ""), post(url + "-absent", push)] == [401] * 3
        assert [post(url, b"payload=%7B%7D"), post(url, b" " * 1001), post(url, b"[]")] == [400, 413, 204]
        assert heard == []
        assert (post(url, push), heard) == (204, [webhook.Pushed("main", "a" * 40)])


PULL = {"number": 3, "state": "closed", "head": {"ref": "b", "sha": "c"}, "base": {"ref": "main"}}


@pytest.mark.parametrize(
    ("event", "hint"),
    [
        ({"check_run": {"status": "completed", "head_sha": "c", "name": "ci"}}, webhook.Checked("c", "ci")),
        ({"check_run": {"status": "queued", "head_sha": "c", "name": "ci"}}, None),
        ({"sha": "c", "context": "ci", "state": "pending"}, None),
        ({"review": {"state": "approved"}, "pull_request": PULL}, webhook.Reviewed(3)),
        ({"action": "closed", "pull_request": PULL}, webhook.Changed(3, "main", "c", False)),
        ({"action": "reopened", "pull_request": PULL}, webhook.Reopened("b")),
        ({"ref": "refs/tags/main", "after": "c"}, None),
    ],
)
def test_githubs_events_are_known_by_their_shape(event, hint):
    assert webhook.hint(event) == hint
