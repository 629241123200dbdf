"""Snapshots of a checkout that the runner controls."""

import os
import subprocess

import pytest

from hedgerow.agent.errors import WorkspaceError
from hedgerow.agent.folder import Folder
from hedgerow.agent.git import Git
from hedgerow.agent.settings import Settings
from hedgerow.agent.worktree import FILE_LIMIT, Worktree
from tests.support.repos import IDENTITY, Repo

FILES = {
    ".gitignore": "*.log\n",
    ".gitattributes": "*.txt text\n",
    "src/a": "a\n",
    "src/b": "b\n",
    "docs/c": "c\n",
}


class Checkout:
    def __init__(self, folder):
        self.repo, self.private = Repo(folder / "workspace", bare=False), folder / "private"
        self.private.mkdir()
        self.base = self.repo.commit(FILES, branch="main")
        self.repo.git("reset", "-q", "--hard")
        settings = Settings("https://127.0.0.1:1", "", lambda: "s3cret", self.repo.path, folder, self.private)
        origin = "http://127.0.0.1:1/repo.git"
        git = Git(settings, origin)
        self.worktree = Worktree(git, self.repo.path, self.private, origin, self.base, "main", {".env"})

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.repo.path, env=os.environ | IDENTITY, check=True)

    def snapshot(self):
        return self.worktree.snapshot("Snapshot\n")

    def git(self, *args):
        command = ["git", "--git-dir", self.private / "git", *args]
        return os.fsdecode(subprocess.run(command, capture_output=True, check=True).stdout)

    def saved(self):
        commit = self.snapshot().commit
        return self.git("diff-tree", "-r", "-z", "--name-only", self.base, commit).split("\0")[:-1]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(
    "work",
    [
        "echo x >src/a; rm src/b; echo y >new; echo z >ignored.log",
        "echo x >src/a; git commit -qam one; echo y >src/b; git add src/b; echo z >src/b",
        "chmod +x src/a; ln -s ../docs/c src/link; ln -s /nowhere src/dangling",
        "rm -r docs; echo file >docs; rm src/a; mkdir src/a; echo x >src/a/inner",
        "mv docs elsewhere; ln -s elsewhere docs",
        "git mv src/a src/moved; git rm -q --cached src/b; echo x >new; git add -N new",
        "echo x >forced.log; git add -f forced.log; echo y >>forced.log",
        r"printf 'a\r\n' >crlf.txt; printf 'a\r\n' >crlf.bin",
        r"""echo x >"$(printf 'a b\nc')"; echo x >"$(printf '\377')"; echo x >-f""",
        "echo x >':(top)*'; echo x >文件",
        "git checkout -qb other; echo x >src/a; git commit -qam one; git gc -q",
        "git checkout -q --detach; echo x >src/a; git commit -qam one",
        "git sparse-checkout set --sparse-index src; echo x >src/a",
        "git update-index --split-index; echo x >src/a; git add src/a",
        "mkdir .git/info; echo scratch >.git/info/exclude; echo x >scratch; echo x >src/a",
        "mkfifo pipe; echo x >src/a",
        "git update-index --skip-worktree src/b; echo mine >src/b; echo x >src/a",
        "git update-index --assume-unchanged src/b; echo mine >src/b; echo x >src/a",
    ],
)
def test_a_snapshot_is_what_git_add_would_commit(checkout, work):
    checkout.sh(work)
    snapshot = checkout.snapshot()
    checkout.sh("git add -A")
    assert checkout.git("rev-parse", snapshot.commit + "^{tree}").strip() == checkout.repo.git("write-tree")
    assert snapshot.changed


def test_a_snapshot_writes_nothing_in_the_workspace(checkout):
    def state():
        return {path: path.read_bytes() for path in checkout.repo.path.rglob("*") if path.is_file()}

    checkout.sh("echo x >src/a; git add src/a; echo y >src/b")
    before = state()
    assert checkout.saved() == ["src/a", "src/b"]
    assert state() == before


def test_the_same_work_is_the_same_commit_and_no_work_is_the_base(checkout):
    assert (checkout.snapshot().commit, checkout.snapshot().changed) == (checkout.base, False)
    checkout.sh("echo x >src/a")
    assert checkout.snapshot() == checkout.snapshot()
    checkout.sh("git commit -qam one; git revert --no-edit HEAD")
    assert not checkout.snapshot().changed


def test_what_a_pull_brought_in_is_no_change(checkout):
    landed = checkout.repo.commit({"docs/c": "theirs\n"}, checkout.base)
    checkout.sh(f"git update-ref refs/remotes/origin/main {landed}; echo x >src/a; git commit -qam one")
    assert checkout.worktree.changes() == ["src/a"]
    checkout.sh("git rebase -q origin/main; git pack-refs --all")
    assert checkout.worktree.changes() == ["src/a"]


@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_a_conflict_is_saved_but_marked_unfinished(checkout, verb):
    other = checkout.repo.commit({"src/a": "theirs\n"}, checkout.base)
    checkout.sh(f"echo x >src/a; git commit -qam one; ! git {verb} {other}")
    assert checkout.snapshot().unfinished
    assert checkout.saved() == ["src/a"]


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_a_snapshot_in_a_rebase_keeps_the_commits_that_are_not_replayed_yet(checkout, backend):
    other = checkout.repo.commit({"src/a": "theirs\n"}, checkout.base)
    checkout.sh("echo x >src/a; git commit -qam one; echo y >src/b; git commit -qam two")
    work = checkout.repo.git("rev-parse", "HEAD")
    checkout.sh(f"! git rebase {backend} {other}")
    assert work in checkout.git("rev-list", checkout.worktree.joined(checkout.snapshot(), ()))


def test_a_series_of_cherry_picks_is_unfinished_though_its_conflict_is_resolved(checkout):
    first = checkout.repo.commit({"src/a": "theirs\n"}, checkout.base)
    second = checkout.repo.commit({"src/b": "theirs\n"}, first)
    checkout.sh(f"echo x >src/a; git commit -qam one; ! git cherry-pick {first} {second}")
    checkout.sh("echo both >src/a; git commit -qam both")
    assert checkout.snapshot().unfinished
    checkout.sh("git cherry-pick --continue")
    assert not checkout.snapshot().unfinished


def test_a_file_that_is_written_outside_a_sparse_checkout_is_saved(checkout):
    checkout.sh("git sparse-checkout set src; mkdir docs; echo x >docs/c")
    assert checkout.git("show", f"{checkout.snapshot().commit}:docs/c") == "x\n"


def test_what_an_uncommitted_merge_of_the_target_brought_in_is_no_change(checkout):
    landed = checkout.repo.commit({"src/a": "theirs\n", "docs/c": "theirs\n"}, checkout.base)
    checkout.sh(f"git update-ref refs/remotes/origin/main {landed}; echo x >src/a; git commit -qam one")
    checkout.sh("! git merge origin/main; echo both >src/a; git add src/a")
    assert checkout.worktree.changes() == ["src/a"]
    checkout.sh("git merge --abort")
    assert checkout.worktree.changes() == ["src/a"]


def test_a_file_that_the_profile_brought_stays_out_whatever_gitignore_says(checkout):
    checkout.sh("echo key >.env; echo '!.env' >>.gitignore")
    assert checkout.saved() == [".gitignore"]


def test_a_huge_file_is_left_out_and_the_rest_is_saved(checkout):
    checkout.sh("echo x >src/a; touch core")
    os.truncate(checkout.repo.path / "core", FILE_LIMIT + 1)
    assert (checkout.saved(), checkout.snapshot().left_out) == (["src/a"], ("core",))


def test_only_an_untracked_match_is_ignored(checkout):
    checkout.sh("touch kept.log; git add -f kept.log")
    paths = ["new.log", ".env", "kept.log", "src/a", ":(top)x"]
    assert checkout.worktree.ignored(paths) == {"new.log", ".env"}


def test_nothing_that_the_runner_configured_is_run(checkout, tmp_path):
    ran = tmp_path / "ran"
    checkout.sh(f"""
        printf '#!/bin/sh\\ntouch {ran}\\n' >../program; chmod +x ../program
        for nested in module loose; do
            git init -q $nested; echo x >$nested/f; git -C $nested add f; git -C $nested commit -qm one
        done
        git add module 2>/dev/null; echo y >module/f; echo x >src/a
        printf '[submodule "m"]\\npath = module\\nignore = none\\n' >.gitmodules
        for repo in . module loose; do
            echo '* filter=mine' >$repo/.gitattributes
            mkdir -p $repo/.git/hooks; cp ../program $repo/.git/hooks/post-index-change
            git -C $repo config filter.mine.clean {tmp_path}/program
            git -C $repo config core.fsmonitor {tmp_path}/program
        done""")
    assert "src/a" in checkout.saved()
    assert not checkout.worktree.ignored(["src/a"])
    assert checkout.snapshot().left_out == ("loose/",)
    assert not ran.exists()
    checkout.sh("git status >/dev/null 2>&1 || true")
    assert ran.exists()


def test_a_link_to_the_token_is_saved_as_a_link(checkout):
    (checkout.private / "token").write_text("s3cret")
    checkout.sh("rm src/a; ln -s ../../private/token src/a; rm -r docs; ln -s ../private docs")
    commit = checkout.snapshot().commit
    assert "s3cret" not in checkout.git("show", commit)
    assert checkout.git("show", f"{commit}:docs") == "../private"


def test_git_does_not_quote_the_token_when_it_fails(checkout, caplog):
    (checkout.private / "token").write_text("s3cret")
    checkout.sh(f"ln -s {checkout.private}/token .git/objects/info/alternates; printf %040d 1 >.git/HEAD")
    with pytest.raises(WorkspaceError) as failure:
        checkout.snapshot()
    assert "fatal" in caplog.text
    assert "s3cret" not in f"{failure.value}{caplog.text}"


def test_a_folder_follows_no_link(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "token").write_text("s3cret")
    (tmp_path / "shared/file").symlink_to("../token")
    (tmp_path / "shared/up").symlink_to("..")
    os.mkfifo(tmp_path / "shared/pipe")
    folder = Folder(tmp_path / "shared")
    for name in ("file", "up/token", "../token", str(tmp_path / "token"), "pipe"):
        assert folder.read(name, 100) == b""
    with pytest.raises(NotADirectoryError):
        folder.write("up/token", "new")
    folder.write("file", "new")
    assert ((tmp_path / "token").read_text(), folder.read("file", 100)) == ("s3cret", b"new")
