"""The check that proves an output to be what its generator makes, run as its Job would run it."""

import subprocess

import pytest

from hedgerow.git.command import git

SCHEMA = {
    "name": "schema:invoice",
    "sources": ["invoice.txt"],
    "outputs": ["gen"],
    "generator": {"image": "tools", "command": ["sh", "-c", "tr a-z A-Z < invoice.txt > gen/invoice.txt"]},
}


@pytest.mark.parametrize(
    ("output", "landed"),
    [
        pytest.param({"gen/invoice.txt": "NEW\n"}, ["a"], id="generated"),
        pytest.param({"gen/invoice.txt": "BY HAND\n"}, [], id="edited by hand"),
        pytest.param({"gen/invoice.txt": None, "gen/other": "x\n"}, [], id="left out"),
        pytest.param({"gen/invoice.txt": "NEW\n", "gen/deep/[extra]": "x\n"}, [], id="one more by hand"),
        pytest.param({}, [], id="out of date"),
    ],
)
def test_only_an_output_that_the_generator_makes_lands(make_world, tmp_path_factory, output, landed):
    world = make_world({"invoice.txt": "old\n", "gen/invoice.txt": "OLD\n"}, policy={"resources": [SCHEMA]})
    world.task("a", paths=["invoice.txt", "gen"], resources=["schema:invoice"])
    assert world.submit("a", {"invoice.txt": "new\n"} | output).ok

    def passes(run, files):
        checkout = tmp_path_factory.mktemp("checkout")
        git(checkout, "clone", "--quiet", "--shared", "--no-checkout", str(world.ledger.objects.git_dir), ".")
        git(checkout, "checkout", "--quiet", run.commit)
        return subprocess.run(run.definition.check.command, cwd=checkout, check=False).returncode == 0

    world.drain(passes)
    assert world.ran[0] == ("the generator of schema:invoice", ["a"])
    assert world.landed() == landed
