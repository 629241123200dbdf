"""`hedgerow check`, on repositories of every shape."""

import json
import os
import subprocess
import sys

import pytest

from hedgerow.cli.main import main
from tests.support.gate import FILES, Shop, contract

A = FILES["mine/a.txt"]
MANIFEST = """\
apiVersion: hedgerow.dev/v1alpha1
kind: Repository
metadata: {name: shop}
spec:
  upstream: {url: "https://git.example.com/shop.git"}
  policy: %s
"""


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "shop.git")
    shop.commit({"mine/a.txt": "top\n" + A}, shop.base, branch="work")
    shop.commit({"mine/a.txt": A + "bottom\n"}, shop.base, branch="main")
    shop.commit({"other/caf\udce9\n": "x", "mine/uv.lock": "x"}, shop.base, branch="stray")
    shop.merged = shop.objects.tree_of(shop.commit({"mine/a.txt": f"top\n{A}bottom\n"}, shop.base))
    shop.git("config", "uploadpack.allowFilter", "true")
    return shop


@pytest.fixture
def check(shop, tmp_path, capsys):
    def check(*words, repo=shop.path, policy=None, **fields):
        (tmp_path / "contract.json").write_text(json.dumps(contract(shop.base).plain() | fields))
        if policy:
            (tmp_path / "shop.yaml").write_text(MANIFEST % policy)
            words += ("--policy", str(tmp_path / "shop.yaml"))
        status = main(["check", "--repo", str(repo), "--contract", str(tmp_path / "contract.json"), *words])
        out, err = capsys.readouterr()
        return status, err if status == 2 else json.loads(out) if "--json" in words else out

    return check


def clone(shop, *options):
    path = shop.path.with_name("clone")
    shop.git("clone", "-q", *options, f"file://{shop.path}", str(path))
    return path


def files_of(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_the_answer_is_the_pinned_json_and_only_accept_exits_with_zero(shop, check):
    accepted = {"verdict": "Accept", "violations": [], "resources": [], "tree": shop.merged}
    assert check("--head", "work", "--onto", "main", "--json") == (0, accepted)
    assert check("--head", "work", "--json")[1]["tree"] == shop.git("rev-parse", "work^{tree}")
    status, answer = check("--head", "stray", "--json")
    assert (status, answer["verdict"], answer["tree"]) == (1, "Reject", None)
    assert answer["resources"] == [{"name": "lockfile:mine/uv.lock", "judgement": "SHARED"}]
    assert [list(violation) for violation in answer["violations"]] == [["rule", "path", "message"]] * 2
    assert answer["violations"][0]["path"] == "other/caf\udce9\n"
    status, answer = check("--head", "work", "--json", policy="{review: ['**']}")
    assert (status, answer["verdict"]) == (1, "Review")


def test_the_readable_answer_says_how_to_mend_each_violation(check):
    status, text = check("--head", "stray")
    assert (status, text.split(":")[0]) == (1, "Reject")
    assert r"other/caf\xe9\n is outside the contract. Leave it as it was" in text
    assert "add lockfile:mine/uv.lock to the claim's resources" in text


def test_a_default_size_limit_never_overrides_one_that_was_written(shop, check):
    head = shop.commit({"mine/big": "x" * 2**21}, shop.base)
    assert check("--head", head)[0] == 1
    assert check("--head", head, maxPatchBytes=2**22)[0] == 0
    assert check("--head", head, policy="{maxPatchBytes: 4194304}")[0] == 0
    assert check("--head", head, policy="{maxPatchBytes: 100}", maxPatchBytes=2**22)[0] == 1


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--bare"],
        ["--ref-format=reftable"],
        ["--depth=2", "--no-single-branch"],
        ["--filter=blob:none", "--no-checkout"],
        ["--filter=tree:0", "--no-checkout"],
    ],
    ids=" ".join,
)
def test_any_kind_of_clone_gives_the_same_tree(shop, check, options):
    work = "work" if "--bare" in options else "origin/work"
    status, answer = check("--head", work, "--onto", "main", "--json", repo=clone(shop, *options))
    assert (status, answer["tree"]) == (0, shop.merged)


def test_a_folder_of_a_linked_worktree_has_its_own_head(shop, check, tmp_path):
    shop.git("worktree", "add", "-q", str(tmp_path / "linked"), "work")
    assert check("--onto", "main", "--json", repo=tmp_path / "linked/other")[1]["tree"] == shop.merged


def test_tags_and_searches_name_commits(shop, check):
    shop.git("tag", "-a", "-m", "Tag", "v1", "work")
    shop.commit({"mine/b.txt": "x"}, shop.base, branch="found", message="Needle")
    assert [check("--head", revision)[0] for revision in ("v1", ":/Needle", "work~0")] == [0, 0, 0]


def test_only_new_objects_are_left_in_the_repository(shop, check):
    head = shop.commit({"mine/b.txt": "x"}, shop.base)
    before = files_of(shop.path)
    tree = check("--head", head, "--onto", "main", "--json")[1]["tree"]
    after = files_of(shop.path)
    assert before.items() < after.items()
    assert {file.relative_to(shop.path).parts[0] for file in after.keys() - before} == {"objects"}
    assert shop.changed("main", tree) == ["mine/b.txt"]


def test_a_read_only_repository_is_judged_and_left_as_it_was(shop, check, monkeypatch):
    # Permissions do not bind root, so the answer is given here.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    repo = clone(shop, "--bare")
    before = files_of(repo)
    assert check("--head", "work", "--onto", "main", "--json", repo=repo)[1]["tree"] == shop.merged
    assert files_of(repo) == before


def test_a_shallow_clone_that_lacks_the_base_or_the_way_to_it_says_so(shop, check):
    shop.commit({"mine/b.txt": "x"}, shop.git("rev-parse", "work"), branch="work")
    shop.git("branch", "base", shop.base)
    for option in ("--branch=work", "--no-single-branch"):
        repo = clone(shop, "--depth=1", option)
        status, error = check("--head", "origin/work", repo=repo)
        assert (status, shop.base in error, "git fetch --unshallow" in error) == (2, True, True)
        repo.rename(repo.with_name(option))


def test_a_partial_clone_that_cannot_fetch_gives_no_verdict(shop, check):
    repo = clone(shop, "--filter=blob:none", "--no-checkout")
    shop.path.rename(shop.path.with_name("gone"))
    status, error = check("--head", "origin/work", repo=repo)
    assert (status, "git fetch" in error) == (2, True)


def test_unusable_input_is_one_line_that_names_the_cause(shop, check, tmp_path):
    shop.git("init", "-q", "--object-format=sha256", str(tmp_path / "sha256"))
    for (status, error), cause in [
        (check("--head", "nowhere"), "--head nowhere"),
        (check("--head", "work^{tree}"), "not a commit"),
        (check("--head=--all"), "not a commit"),
        (check("--head", "^work"), "--head ^work is not a commit"),
        (check("--head", "work", "--onto", "1" * 40), "--onto"),
        (check("--head", "work", baseCommit="1" * 40), "baseCommit"),
        (check("--head", "work", paths=["../x"]), "paths[0]"),
        (check("--head", "work", surprise=1), "surprise"),
        (check("--head", "work", policy="{denny: [a]}"), "denny"),
        (check(repo=tmp_path), "not a git repository"),
        (check(repo=tmp_path / "absent"), "absent"),
        (check(repo=tmp_path / "sha256"), "SHA-1"),
    ]:
        assert (status, error.count("\n")) == (2, 1)
        assert cause in error


def test_neither_an_ascii_terminal_nor_a_closed_pipe_gives_a_traceback(shop, check, tmp_path):
    head = shop.commit({"发票": "x"}, shop.base)
    check("--head", head)
    command = [sys.executable, "-c", "import sys, hedgerow.cli.main as m; sys.exit(m.main())", "check"]
    command += ["--repo", shop.path, "--contract", tmp_path / "contract.json", "--head", head]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr, rb"\u53d1" in done.stdout) == (1, b"", True)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
