"""Hedgerow uploads no LFS objects, so no pointer may land that the target does not have already."""

import pytest

ATTRIBUTES = {".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n"}


def pointer(digit):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digit * 64}\nsize 12345\n"


@pytest.fixture
def world(make_world):
    world = make_world(ATTRIBUTES | {"art/logo.png": pointer("a")})
    world.task("a", paths=["art"])
    return world


@pytest.mark.parametrize(
    "files",
    [
        {"art/new.png": pointer("b")},
        {"art/logo.png": pointer("b")},
        {"art/untracked.bin": pointer("b")},
        {"art/new.png": "\n" + pointer("b").replace("\n", "\r\n")},
        {"art/logo.png": b"\x89PNG, committed without the filter"},
    ],
)
def test_a_change_to_an_lfs_file_is_refused_by_name(world, files):
    answer = world.submit("a", files)
    world.drain()
    assert (answer.reason, world.landed()) == ("Rejected", [])
    assert f"{next(iter(files))} is stored in Git LFS" in answer.message


@pytest.mark.parametrize(
    "files",
    [
        {"art/logo.png": None},
        {"art/logo.png": None, "art/moved.png": pointer("a")},
        {"art/lfs.md": "A pointer looks like this:\n" + pointer("b")},
    ],
)
def test_an_lfs_file_can_be_moved_deleted_or_written_about(world, files):
    assert world.submit("a", files).ok
    world.drain()
    assert world.landed() == ["a"]
