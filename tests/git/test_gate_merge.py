"""Where the diff starts, and what the merge makes of it."""

import itertools
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.git.command import GitError
from hedgerow.git.objects import MissingCommit
from tests.support.gate import FILES, Shop, outcome
from tests.support.repos import Executable, Symlink

ACCEPT = ("Accept",)
A = FILES["mine/a.txt"]
TOP, BOTTOM = A.replace("line 1\n", "top\n"), A.replace("line 18\n", "bottom\n")
LOG = {"append_only": ["CHANGELOG.md"]}


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "shop")
    yield shop
    shop.gate.close()


def test_work_on_different_paths_merges_without_starting_git(shop, monkeypatch):
    head, onto = shop.commit({"mine/b.txt": "x"}, shop.base), shop.commit({"mine/c.txt": "y"}, shop.base)
    expected = shop.git("merge-tree", "--write-tree", onto, head)
    monkeypatch.setenv("PATH", os.devnull)
    assert shop.judge(head, onto).tree == expected


def test_edits_to_different_parts_of_a_file_and_its_mode_are_all_kept(shop):
    ruling = shop.judge({"mine/a.txt": TOP}, {"mine/a.txt": Executable(BOTTOM)})
    assert shop.read(ruling.tree, "mine/a.txt") == TOP.replace("line 18\n", "bottom\n")
    assert shop.git("ls-tree", ruling.tree, "mine/a.txt").startswith("100755")


@pytest.mark.parametrize(
    ("one", "another", "path"),
    [
        pytest.param({"mine/b.txt": "x\n"}, {"mine/b.txt": "y\n"}, "mine/b.txt", id="same line"),
        pytest.param({"mine/n": "x\n"}, {"mine/n": "y\n"}, "mine/n", id="same new name"),
        pytest.param({"mine/a.txt": TOP}, {"mine/a.txt": None, "mine/z.txt": A}, "mine/a.txt", id="rename"),
        pytest.param({"mine/n": "x\n"}, {"mine/n/m": "y\n"}, "mine/n", id="file and folder"),
        pytest.param({"mine/n": Symlink("../other")}, {"mine/n/m": "y\n"}, "mine/n", id="link and folder"),
        pytest.param({"mine/a.txt": TOP}, {"mine/a.txt": Symlink("b.txt")}, "mine/a.txt", id="type"),
        pytest.param({"mine/a.txt": "\0" + A}, {"mine/a.txt": BOTTOM}, "mine/a.txt", id="binary"),
    ],
)
def test_a_conflict_sends_back_whichever_comes_second(shop, one, another, path):
    for head, onto in ((one, another), (another, one)):
        ruling = shop.judge(head, onto)
        assert (outcome(ruling), ruling.tree) == (("Replan", ("conflict", path)), None)


def test_a_file_added_to_a_folder_that_the_target_renamed_stays_inside_the_contract(shop):
    onto = shop.commit({"mine": None, "secret/a.txt": A, "secret/b.txt": "b\n"}, shop.base)
    assert shop.changed(onto, shop.judge({"mine/new.txt": "x"}, onto).tree) == ["mine/new.txt"]


def test_attributes_and_configuration_choose_no_merge_driver(shop):
    shop.given({".gitattributes": "mine/b.txt merge=union\nmine/a.txt binary\n"})
    shop.git("config", "merge.default", "union")
    (shop.git_dir / "info").mkdir()
    (shop.git_dir / "info/attributes").write_text("* merge=union\n")
    assert shop.judge({"mine/b.txt": "x\n"}, {"mine/b.txt": "y\n"}).verdict == "Replan"
    assert shop.judge({"mine/a.txt": TOP}, {"mine/a.txt": BOTTOM}).verdict == "Accept"


def test_a_replace_ref_does_not_hide_a_trespass(shop):
    trespass = shop.commit({"other/c.txt": "x"}, shop.base)
    shop.git("replace", trespass, shop.commit({"mine/b.txt": "x"}, shop.base))
    assert shop.judge(trespass).verdict == "Reject"


@pytest.mark.parametrize("before", ["# Changes\n", "# Changes", None])
def test_every_task_adds_to_one_changelog_and_each_addition_stays_whole(shop, before):
    shop.given({"CHANGELOG.md": before})
    start, onto = "# Changes\n" if before else "", shop.base
    entries = [f"## Fixed\n- {name}\n\n" for name in ("one", "two", "three")]
    for entry in entries:
        tree = shop.judge({"CHANGELOG.md": start + entry}, onto, **LOG).tree
        onto = shop.git("commit-tree", "-p", onto, "-m", "Land", tree)
    assert shop.read(onto, "CHANGELOG.md") == start + "".join(entries)
    assert shop.judge({"CHANGELOG.md": start + entries[1]}, onto, **LOG).tree == tree


def test_an_addition_never_brings_back_a_line_that_the_target_took_out(shop):
    shop.given({"CHANGELOG.md": "# Changes\n\n- first\n- wrong\n"})
    mended = {"CHANGELOG.md": "# Changes\n\n- first\n- right\n"}
    beside = shop.judge({"CHANGELOG.md": "# Changes\n\n- first\n- wrong\n- mine\n"}, mended, **LOG)
    assert outcome(beside) == ("Replan", ("conflict", "CHANGELOG.md"))
    apart = shop.judge({"CHANGELOG.md": "# Changes\n- mine\n\n- first\n- wrong\n"}, mended, **LOG)
    assert shop.read(apart.tree, "CHANGELOG.md") == "# Changes\n- mine\n\n- first\n- right\n"


@pytest.mark.parametrize("before", ["last", "a\nlast", "a\r\nlast"])
@pytest.mark.parametrize("ours", ["\n", "\r\n"])
@pytest.mark.parametrize("theirs", ["\n", "\r\n"])
def test_an_unfinished_last_line_may_be_given_either_ending_and_is_kept_once(shop, before, ours, theirs):
    shop.given({"CHANGELOG.md": before})
    head, onto = ({"CHANGELOG.md": f"{before}{end}{line}{end}"} for end, line in ((ours, "x"), (theirs, "y")))
    ruling = shop.judge(head, onto, **LOG)
    assert outcome(ruling) == ACCEPT
    assert shop.read(ruling.tree, "CHANGELOG.md").split() == [*before.split(), "y", "x"]
    amended = shop.judge({"CHANGELOG.md": f"{before}ing{ours}"}, **LOG)
    assert outcome(amended) == ("Reject", ("append-only", "CHANGELOG.md"))


def test_an_empty_change_and_one_that_the_target_has_are_accepted_and_change_nothing(shop):
    change = {"mine/a.txt": TOP, "mine/uv.lock": "x"}
    head = shop.commit(change, shop.base)
    squashed = shop.commit(change | {"README.md": "y"}, shop.base)
    for work, onto in ((shop.base, squashed), (head, squashed), (head, shop.commit({"z": "z"}, head))):
        ruling = shop.judge(work, onto, resources=["lockfile:mine/uv.lock"], policy={"review": ["**"]})
        assert (outcome(ruling), ruling.tree) == (ACCEPT, shop.objects.tree_of(onto))


def test_a_head_that_does_not_descend_from_the_base_is_rejected(shop):
    older = shop.base
    shop.given({"README.md": "newer"})
    for head in (older, shop.commit({"mine/b.txt": "x"}, older), shop.commit(FILES)):
        assert outcome(shop.judge(head)) == ("Reject", ("ancestry", ""))
    assert outcome(shop.judge({"mine/b.txt": "x"}, shop.commit(FILES))) == ("Reject", ("ancestry", ""))


def test_a_missing_head_base_or_target_is_an_error_and_no_verdict(shop):
    there, missing = shop.base, "1" * 40
    for shop.base, head, onto in set(itertools.permutations([there, there, missing])):
        with pytest.raises(MissingCommit, match=missing):
            shop.judge(head, onto)


@pytest.mark.parametrize("dates", [[None] * 4, [5] * 4, [4, 3, 2, 1], [2**31, 1, 2**31, 1]])
@pytest.mark.parametrize("how", ["pull", "rebase"])
def test_a_head_that_pulled_or_rebased_answers_only_for_its_own_work_whatever_the_dates(shop, how, dates):
    work = shop.commit({"mine/b.txt": "x"}, shop.base, time=dates[0])
    pulled = shop.commit({"other/c.txt": "theirs"}, shop.base, time=dates[1])
    onto = shop.commit({"README.md": "later"}, pulled, time=dates[2])
    if how == "pull":
        head = shop.commit({"other/c.txt": "theirs"}, work, pulled, time=dates[3])
    else:
        head = shop.commit({"mine/b.txt": "x"}, pulled, time=dates[3])
    ruling = shop.judge(head, onto)
    assert (outcome(ruling), ruling.start) == (ACCEPT, pulled)
    assert shop.changed(onto, ruling.tree) == ["mine/b.txt"]


def test_a_stale_tree_that_undoes_the_work_of_others_is_rejected(shop):
    work = shop.commit({"mine/b.txt": "x"}, shop.base)
    onto = shop.commit({"other/c.txt": "theirs"}, shop.base)
    for parents in (["-p", onto], ["-p", work, "-p", onto]):
        head = shop.git("commit-tree", *parents, "-m", "Stale", f"{work}^{{tree}}")
        assert outcome(shop.judge(head, onto)) == ("Reject", ("outside-contract", "other/c.txt"))


def test_a_forbidden_file_that_is_added_and_removed_again_is_not_in_the_tree(shop):
    head = shop.commit({"secret": None, "mine/b.txt": "x"}, shop.commit({"secret": "key"}, shop.base))
    assert shop.changed(shop.base, shop.judge(head).tree) == ["mine/b.txt"]


def test_work_pulled_from_a_staging_commit_that_was_dropped_is_a_trespass(shop):
    staged = shop.commit({"other/c.txt": "staged"}, shop.base)
    head = shop.commit({"mine/b.txt": "x"}, staged)
    assert outcome(shop.judge(head, staged)) == ACCEPT
    assert outcome(shop.judge(head, {"README.md": "y"})) == ("Reject", ("outside-contract", "other/c.txt"))


def test_a_base_that_a_merge_moved_to_the_second_parent_is_still_the_start(shop):
    person = shop.commit({"README.md": "person"}, shop.base)
    shop.given({"other/c.txt": "landed"})
    onto = shop.commit({"other/c.txt": "landed"}, person, shop.base)
    ruling = shop.judge({"mine/b.txt": "x"}, onto)
    assert (ruling.start, shop.changed(onto, ruling.tree)) == (shop.base, ["mine/b.txt"])


def test_a_base_that_the_target_dropped_does_not_come_back(shop):
    onto = shop.commit({"README.md": "rewritten"}, shop.base)
    shop.given({"other/c.txt": "dropped"})
    assert outcome(shop.judge({"mine/b.txt": "x"}, onto)) == ("Reject", ("outside-contract", "other/c.txt"))


def test_what_is_remembered_of_a_head_never_answers_for_another_contract_or_policy(shop):
    head = shop.commit({"mine/b.txt": "x"}, shop.base)
    asked = [{}, {"paths": ["other"]}, {"policy": {"review": ["**"]}}, {"onto": {"mine/b.txt": "y"}}, {}]
    verdicts = [shop.judge(head, **each).verdict for each in asked]
    assert verdicts == ["Accept", "Reject", "Review", "Replan", "Accept"]


FOLDERS = ["a", "b", "a/a", "a/b", "b/a"]
PATHS = [*FOLDERS, "a.x", "a0", "a/a/a", "a/a/b", "a/b/a", "b/a/a", "b/b"]
CONTENTS = [A, TOP, BOTTOM, Executable(A), Executable(TOP), Symlink("b"), "other\n"]
changes = st.dictionaries(st.sampled_from(PATHS), st.sampled_from([None, *CONTENTS]), max_size=3)
bases = st.dictionaries(st.sampled_from(PATHS), st.just(A), min_size=3)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shared"))


@given(
    bases, changes, changes, st.sets(st.sampled_from(FOLDERS), min_size=1), st.sampled_from([None, *PATHS])
)
def test_what_is_accepted_differs_from_the_target_only_inside_the_contract_and_is_gits_own_merge(
    shared, files, ours, theirs, granted, denied
):
    shop = shared
    shop.base = shop.commit(files)
    head, onto = shop.commit(ours, shop.base), shop.commit(theirs, shop.base)
    ruling = shop.judge(head, onto, paths=sorted(granted), deny=[denied] if denied else [])

    def inside(path):
        under = [folder for folder in (*granted, denied) if f"{path}/".startswith(f"{folder}/")]
        return under and denied not in under

    if not all(map(inside, shop.changed(shop.base, head))):
        assert ruling.verdict == "Reject"
        return
    try:
        expected = shop.git("merge-tree", "--write-tree", "-Xno-renames", onto, head)
    except GitError as conflict:
        expected = None if conflict.status == 1 else conflict
    if ruling.verdict == "Accept":
        assert all(map(inside, shop.changed(onto, ruling.tree)))
    if not any(violation.rule == "symlink" for violation in ruling.violations):
        assert ruling.tree == expected
