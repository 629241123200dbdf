"""The gate's rules on paths, names, modes, symlinks and size."""

import random

import pytest

from hedgerow.gate import content, gate
from hedgerow.git import text
from tests.support.gate import FILES, Shop, outcome
from tests.support.repos import Executable, Submodule, Symlink

ACCEPT = ("Accept",)
NFC, NFD = "caf\u00e9", "cafe\u0301"


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "shop")
    yield shop
    shop.gate.close()


def test_a_change_inside_the_contract_is_accepted_with_its_own_tree(shop):
    head = shop.commit({"mine/a.txt": "new\n", "mine/b.txt": None, "mine/x/y.sh": Executable("")}, shop.base)
    ruling = shop.judge(head)
    assert outcome(ruling) == ACCEPT
    assert ruling.tree == shop.git("rev-parse", f"{head}^{{tree}}")
    assert (ruling.start, ruling.changed) == (shop.base, ("mine/a.txt", "mine/b.txt", "mine/x/y.sh"))


@pytest.mark.parametrize(
    ("change", "path"),
    [
        pytest.param({"other/c.txt": "x\n"}, "other/c.txt", id="edit"),
        pytest.param({"other/d.txt": "x\n"}, "other/d.txt", id="add"),
        pytest.param({"other/c.txt": None}, "other/c.txt", id="delete"),
        pytest.param({"other/c.txt": Executable("c\n")}, "other/c.txt", id="mode"),
        pytest.param({"other/c.txt": None, "mine/c.txt": "c\n"}, "other/c.txt", id="rename in"),
        pytest.param({"mine/b.txt": None, "other/b.txt": "b\n"}, "other/b.txt", id="rename out"),
        pytest.param({"mine-too/a.txt": "x\n"}, "mine-too/a.txt", id="longer name"),
    ],
)
def test_a_change_outside_the_contract_is_rejected_naming_the_path(shop, change, path):
    ruling = shop.judge(change)
    assert outcome(ruling) == ("Reject", ("outside-contract", path))
    assert path in ruling.violations[0].message
    assert ruling.tree is None


@pytest.mark.parametrize(("field", "rule"), [("deny", "denied"), ("read_only", "read-only")])
def test_denials_of_the_contract_and_of_the_policy_beat_paths_in_any_case(shop, field, rule):
    expected = ("Reject", (rule, "mine/Secret/key"))
    assert outcome(shop.judge({"mine/Secret/key": "x"}, **{field: ["mine/secret"]})) == expected
    assert outcome(shop.judge({"mine/Secret/key": "x"}, policy={field: ["mine/secret"]})) == expected


@pytest.mark.parametrize(
    "name", ["a b", "a\nb", "发票.txt", "caf\udce9", "\x1b[2J", "-rf", "[id]", "a\\b", "*"]
)
def test_an_odd_name_is_judged_like_any_other(shop, name):
    assert f"mine/{name}" in shop.files(shop.judge({f"mine/{name}": "x"}, {"README.md": "y"}).tree)
    ruling = shop.judge({f"other/{name}": "x"})
    assert outcome(ruling) == ("Reject", ("outside-contract", f"other/{name}"))
    assert ruling.violations[0].message.isprintable()


@pytest.mark.parametrize(
    ("there", "added"),
    [
        ("mine/README.md", "mine/Readme.md"),
        (f"mine/{NFC}", f"mine/{NFD}"),
        ("mine/docs/a", "mine/Docs/b"),
        (f"mine/{NFD}/a", f"mine/{NFC}/b"),
        ("mine/docs", "mine/DOCS/b"),
        ("mine/docs/a", "mine/Docs"),
    ],
)
def test_names_that_differ_only_in_case_or_form_collide_wherever_the_other_came_from(shop, there, added):
    expected = ("Reject", ("collision", added))
    assert outcome(shop.judge({added: "x"}, onto={there: "y"})) == expected
    assert ("collision", added) in outcome(shop.judge({added: "x", there: "y"}))
    shop.given({there: "y"})
    assert outcome(shop.judge({added: "x"})) == expected


def test_changing_the_case_of_a_name_is_no_collision(shop):
    assert outcome(shop.judge({"mine/b.txt": None, "mine/B.txt": "b\n"})) == ACCEPT


def test_a_collision_that_the_target_already_has_blocks_nobody(shop):
    shop.given({"mine/x/a": "1", "mine/X/a": "2"})
    assert outcome(shop.judge({"mine/x/a": "3", "mine/X/b": "4"})) == ACCEPT


@pytest.mark.parametrize(
    "target",
    [
        "/etc/passwd",
        "../..",
        "../../shop",
        "x/../../../y",
        "../.git/hooks",
        "../.GIT",
        "link",
        "C:\\x",
        "",
        "a\0",
    ],
)
def test_a_symlink_that_does_not_end_inside_the_repository_is_rejected(shop, target):
    assert outcome(shop.judge({"mine/link": Symlink(target)})) == ("Reject", ("symlink", "mine/link"))


@pytest.mark.parametrize("target", ["a.txt", "../other/c.txt", "..", "./build/not-yet", "x/../b.txt"])
def test_a_symlink_inside_the_repository_is_accepted(shop, target):
    assert outcome(shop.judge({"mine/link": Symlink(target)})) == ACCEPT


@pytest.mark.parametrize("target", ["up/..", "UP/.."])
def test_a_symlink_is_resolved_through_links_that_only_the_merged_tree_has(shop, target):
    change = {"mine/link": Symlink(target)}
    assert outcome(shop.judge(change)) == ACCEPT
    assert outcome(shop.judge(change, {"mine/up": Symlink("..")})) == ("Reject", ("symlink", "mine/link"))


def test_a_harmless_symlink_that_sends_an_old_one_outside_is_rejected(shop):
    shop.given({"other/old": Symlink("../mine/up/.."), "other/python": Symlink("/usr/bin/python")})
    assert outcome(shop.judge({"mine/up": Symlink("..")})) == ("Reject", ("symlink", "other/old"))
    assert outcome(shop.judge({"mine/up": Symlink(".")})) == ACCEPT


def test_a_write_through_a_symlink_is_rejected(shop):
    shop.given({"door": Symlink("other")})
    through = {"door": None, "door/c.txt": "x"}
    assert outcome(shop.judge(through, paths=["door/*"])) == ("Reject", ("outside-contract", "door"))
    assert outcome(shop.judge({"DOOR/c.txt": "x"}, paths=["DOOR"])) == ("Reject", ("collision", "DOOR/c.txt"))


def test_a_file_that_git_reads_may_not_be_a_symlink(shop):
    head = shop.with_folder(shop.tree((b"120000", b".gitmodules", shop.objects.write_blob(b"x"))))
    assert outcome(shop.judge(head, paths=["**"])) == ("Reject", ("symlink", "new/.gitmodules"))


@pytest.mark.parametrize(
    "name",
    [
        ".git",
        ".GIT",
        "git~1",
        ".git. ",
        ".g\u200cit",
        ".git::$INDEX_ALLOCATION",
        "..",
        ".",
        "..\\x",
        "n" * 256,
    ],
)
def test_a_name_that_a_checkout_must_not_write_is_rejected(shop, name):
    inner = shop.tree((b"100644", b"config", shop.objects.write_blob(b"x")))
    ruling = shop.judge(shop.with_folder(shop.tree((b"40000", name.encode(), inner))), paths=["**"])
    assert outcome(ruling) == ("Reject", ("unsafe-name", f"new/{name}/config"))


@pytest.mark.parametrize("mode", [b"104755", b"100666", b"20644"])
def test_a_mode_that_git_does_not_write_is_rejected(shop, mode):
    head = shop.with_folder(shop.tree((mode, b"f", shop.objects.write_blob(b"x"))))
    assert outcome(shop.judge(head, paths=["**"])) == ("Reject", ("mode", "new/f"))


def test_a_tree_that_cannot_be_read_closes_the_gate(shop):
    blob = shop.objects.write_blob(b"x")
    for tree in (
        shop.tree((b"100644", b"twice", blob), (b"120000", b"twice", blob)),
        shop.tree((b"100644", b"a/b", blob)),
        shop.tree((b"100644", b"", blob)),
        shop.tree((b"100644", b"gone", "1" * 40)),
        shop.tree((b"40000", b"not-a-tree", blob)),
        shop.tree((b"100644", b"not-a-blob", shop.objects.tree_of(shop.base))),
    ):
        assert outcome(shop.judge(shop.with_folder(tree), paths=["**"])) == ("Reject", ("unreadable", ""))


def test_an_empty_folder_outside_the_contract_does_not_land(shop):
    ruling = shop.judge(shop.with_folder(shop.tree((b"40000", b"empty", shop.tree()))))
    assert ruling.tree == shop.objects.tree_of(shop.base)


@pytest.mark.parametrize("leaf", [b"100644", b"40000"])
def test_a_few_trees_that_spell_out_billions_of_paths_are_refused(shop, monkeypatch, leaf):
    monkeypatch.setattr(gate, "MAX_FILES", 500)
    tree = shop.tree((leaf, b"f", shop.tree() if leaf == b"40000" else shop.objects.write_blob(b"")))
    for _ in range(10):
        tree = shop.tree(*((b"40000", b"%d" % n, tree) for n in range(10)))
    assert outcome(shop.judge(shop.with_folder(tree), paths=["**"])) == ("Reject", ("limit", ""))


def test_folders_may_nest_a_hundred_deep(shop):
    assert outcome(shop.judge({"mine/" + "d/" * 99 + "f": "x"})) == ACCEPT
    assert outcome(shop.judge({"mine/" + "d/" * 100 + "f": "x"})) == ("Reject", ("limit", ""))


def test_a_submodule_is_reviewed_unless_the_contract_names_it(shop):
    change = {"mine/lib": Submodule("1" * 40)}
    ruling = shop.judge(change)
    assert outcome(ruling) == ("Review", ("unknown-resource", "mine/lib"))
    assert "mine/lib" in shop.files(ruling.tree)
    assert outcome(shop.judge(change, resources=["submodule:mine/lib"])) == ACCEPT
    shop.given(change)
    for later in (Submodule("2" * 40), None, "a file\n"):
        assert shop.judge({"mine/lib": later}).verdict == "Review"


@pytest.mark.parametrize("filler", ["a", "\0"])
def test_size_is_counted_before_compression_and_over_all_files(shop, filler):
    change = {"mine/x": filler * 600, "mine/y": filler * 400}
    assert outcome(shop.judge(change, max_patch_bytes=1000)) == ACCEPT
    assert outcome(shop.judge(change, max_patch_bytes=999)) == ("Reject", ("patch-size", "mine/x"))
    assert shop.judge(change, policy={"maxPatchBytes": 999}).verdict == "Reject"


@pytest.mark.parametrize("length", [5000, 15_000])
def test_an_edit_to_a_large_text_file_counts_only_its_lines(shop, length):
    lines = [f"line {n:04}\n" for n in range(length)]
    shop.given({"mine/big": "".join(lines)})
    edit = {"mine/big": "".join(lines).replace("line 0007", "LINE 0007")}
    assert outcome(shop.judge(edit, max_patch_bytes=20)) == ACCEPT
    assert shop.judge(edit, max_patch_bytes=19).verdict == "Reject"
    random.Random(1).shuffle(lines)
    assert shop.judge({"mine/big": "".join(lines)}, max_patch_bytes=10_000).verdict == "Reject"
    assert shop.judge({"mine/big": None}, max_patch_bytes=10_000).verdict == "Reject"


def test_a_binary_file_counts_whole_unless_it_moves_or_goes(shop):
    image = "\0" + "pixel\n" * 1000
    shop.given({"mine/image": image})
    for change, verdict in [
        ({"mine/image": image + "x"}, "Reject"),
        ({"mine/image": None}, "Accept"),
        ({"mine/image": Executable(image)}, "Accept"),
        ({"mine/image": None, "mine/moved": image}, "Accept"),
        ({"mine/image": None, "mine/moved": image, "mine/copy": image}, "Reject"),
    ]:
        assert shop.judge(change, max_patch_bytes=100).verdict == verdict, list(change)


def test_files_too_large_to_compare_are_refused(shop, monkeypatch):
    edit = {"mine/a.txt": FILES["mine/a.txt"] + "x\n"}
    monkeypatch.setattr(content, "MAX_COMPARED_BYTES", 100)
    assert outcome(shop.judge(edit, max_patch_bytes=50)) == ("Reject", ("limit", ""))
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 100)
    assert outcome(shop.judge(edit, max_patch_bytes=50)) == ("Reject", ("patch-size", "mine/a.txt"))


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ("# Changes\n- first\n- second\n", "Accept"),
        ("# Changes\n- zeroth\n- first\n", "Accept"),
        ("# Changes\n- first\n- unfinished", "Accept"),
        ("# Changes\n", "Reject"),
        ("# Changes\n- first, amended\n", "Reject"),
        ("- first\n# Changes\n", "Reject"),
        ("# Changes\n- first\n\0\n", "Reject"),
        (Executable("# Changes\n- first\n"), "Reject"),
        (Symlink("# Changes\n- first\n"), "Reject"),
        (None, "Reject"),
    ],
)
def test_an_append_only_file_needs_no_claim_and_takes_added_lines_only(shop, after, verdict):
    for paths in (["mine"], ["**"]):
        ruling = shop.judge({"CHANGELOG.md": after}, paths=paths, append_only=["CHANGELOG.md"])
        assert outcome(ruling) == (
            ACCEPT if verdict == "Accept" else (verdict, ("append-only", "CHANGELOG.md"))
        )


def test_paths_that_the_policy_lists_wait_for_review_with_their_tree(shop):
    ruling = shop.judge({"mine/b.txt": "x", "mine/c": "y"}, policy={"review": ["mine/*.txt"]})
    assert outcome(ruling) == ("Review", ("review", "mine/b.txt"))
    assert shop.read(ruling.tree, "mine/b.txt") == "x"


def test_the_most_severe_violation_decides_and_comes_first(shop):
    change = {"mine/a.txt": "x", "mine/b.txt": "x"}
    given = {"onto": {"mine/b.txt": "y"}, "policy": {"review": ["mine/a.txt"]}}
    milder = (("conflict", "mine/b.txt"), ("review", "mine/a.txt"))
    assert outcome(shop.judge(change, **given)) == ("Replan", *milder)
    assert outcome(shop.judge(change | {"z": "x"}, **given)) == ("Reject", ("outside-contract", "z"), *milder)


def test_a_file_that_only_resembles_an_lfs_pointer_is_accepted(shop):
    assert outcome(shop.judge({"mine/notes": "ext- " * 200 + "\noid none\n"})) == ACCEPT
