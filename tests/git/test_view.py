"""The people's side of the gateway."""

import pytest

from hedgerow.cli.kube import Refused
from tests.support.repos import Repo
from tests.support.viewing import Viewed
from tests.support.world import new_task

FILES = {"src/a.txt": "a\n", "docs/b.txt": "b\n", "uv.lock": "1\n"}


@pytest.fixture
def local(tmp_path):
    with Viewed(tmp_path, FILES) as started:
        yield started


def refusal(view, call):
    with pytest.raises(Refused) as refused:
        view.json(call)
    return refused.value.status


def test_a_token_opens_one_namespace_and_only_an_admins_opens_backups(local):
    attempt = local.task("a", paths=["src"])
    assert local.view().json("overview")["claims"][0]["attempt"] == attempt
    assert refusal(local.view("stranger"), "overview") == 403
    assert refusal(local.view("stranger", "others/shop"), "overview") == 404
    assert [refusal(local.view(token), "overview") for token in ("", "unknown", attempt)] == [401] * 3
    assert refusal(local.view(), "backup") == 403
    with open(__file__, "rb") as file, pytest.raises(Refused, match="admin"):
        local.view().json("restore", file)


def test_a_persons_token_is_no_use_for_a_workspaces_calls_and_a_workspaces_works_in_either_header(local):
    attempt = local.task("a", paths=["src"])

    def at_root(token):
        view = local.view(token)
        view._prefix = "/v1/"
        return view

    assert refusal(at_root("admin"), "assignment") == 401
    assert at_root(attempt).json("assignment")["task"] == "a"


def test_the_overview_shows_the_line_and_the_checks_that_run(local):
    local.configure(checks=[{"name": "test", "image": "tools", "command": ["true"]}])
    local.until(lambda: local.ledger.terms.checks)
    local.submit(local.task("a", paths=["src"]), {"src/a.txt": "new\n"})
    local.want(new_task("b", 0, paths=["src/a.txt"]))
    seen = local.until(lambda: (o := local.view().json("overview"))["runs"] and o["line"] and o)
    assert [(w["task"], w["message"]) for w in seen["line"]] == [("b", "a holds src/a.txt")]
    assert [(r["check"], r["members"]) for r in seen["runs"]] == [("test", [seen["candidates"][0]["name"]])]


def test_a_tasks_record_has_every_attempt_and_the_receipt(local):
    local.submit(first := local.task("a", paths=["src"]), {"docs/b.txt": "mine\n"})
    local.submit(second := local.claim("a").attempt, {"src/a.txt": "new\n"})
    commit = local.until(lambda: local.claim("a").commit)
    record = local.view().json("tasks/a")
    assert [manifest["attempt"] for manifest in record["manifests"]] == [first, second]
    assert [candidate["phase"] for candidate in record["candidates"]] == ["Rejected", "Landed"]
    assert (record["history"][-1]["state"], record["receipt"]["commit"]) == ("Landed", commit)
    assert local.view().json(f"receipts/{record['receipt']['contractDigest']}") == record["receipt"]
    assert b"+mine" in b"".join(local.view().blocks(f"attempts/{first}/diff"))


def test_a_diff_leaves_out_what_the_head_pulled_in_and_ignores_the_repositorys_attributes(local):
    attempt = local.task("a", paths=["src"])
    pulled = local.land("b", {"docs/b.txt": "theirs\n", ".gitattributes": "* -diff\n"})
    head = Repo(local.engine.directory).commit({"src/a.txt": "mine\n"}, pulled)
    local.call(local.engine.submissions.submit, attempt, head)
    diff = b"".join(local.view().blocks(f"candidates/{local.claim('a').candidate}/diff"))
    assert (b"+mine" in diff, b"theirs" in diff) == (True, False)


def test_what_an_agent_wrote_is_never_served_as_a_page(local):
    digest = local.ledger.artifacts.put(b"<script>alert(1)</script>")
    with local.view().open(f"artifacts/{digest}") as response:
        assert response.headers.get_content_type() == "text/plain"
        assert response.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("path=src/a.txt", ["a"]),
        ("path=src", ["a", "c"]),
        ("path=new/", ["c"]),
        ("path=uv.lock", ["b"]),
        ("resource=lockfile:uv.lock", ["b"]),
        ("path=docs/b.txt", []),
        ("path=README", []),
    ],
)
def test_holders_are_found_by_file_folder_and_resource(local, query, expected):
    local.task("a", paths=["src/a.txt{$}"])
    local.task("c", paths=["*/*.py"])
    local.task("b", resources=["lockfile:uv.lock"])
    assert [claim["task"] for claim in local.view().json(f"holders?{query}")] == expected


def test_what_is_absent_or_malformed_is_refused(local):
    absent = [
        "tasks/x",
        "attempts/x/diff",
        "candidates/x/diff",
        f"artifacts/sha256:{'0' * 64}",
        "artifacts/HEAD",
    ]
    assert [refusal(local.view(), call) for call in absent] == [404] * len(absent)
    malformed = ["holders", "holders?resource=x", "commits/abcdef", "audit?since=--all"]
    assert [refusal(local.view(), call) for call in malformed] == [400] * len(malformed)
