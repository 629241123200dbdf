"""The sidecar's side of the cache step."""

from contextlib import ExitStack

import pytest

from tests.support.local import Local
from tests.support.workspaces import Pod

FILES = {"src/a.txt": "a\n", "deps.lock": "one\n", ".gitattributes": "*.lock text eol=crlf\n"}


@pytest.fixture
def start(tmp_path):
    with Local(tmp_path, FILES) as local, ExitStack() as stack:

        def start(name, script, **options):
            pod = Pod(local, local.task(name, paths=[name], runner="agent", maxAttempts=1), script, **options)
            stack.callback(pod.kill)
            return pod

        yield start


def test_a_cache_keeps_links_and_modes_and_no_file_outside_its_key_shapes_it(start):
    fill = """
        mkdir "$CACHE/-odd name" && cp deps.lock "$CACHE/-odd name/tool" && cd "$CACHE"
        chmod 555 ./*/tool ./* && ln -s "./-odd name/tool" .link && ln -s /nowhere dangling
    """
    look = 'cd "$CACHE"; stat -Lc "%a %s" .link; readlink dangling'
    first = start("a", look, cache=fill, profile={"sparse": ["/src/", "/.gitattributes"]})
    first.wait()
    second = start("b", look, cache="exit 1")
    second.wait()
    assert first.log() == second.log() == "555 4\n/nowhere\n"
    assert second.steps[0].wait(30) == 0


@pytest.mark.parametrize(
    ("fill", "said"),
    [("exit 3", "exited with 3"), ("sleep 60", "took more than 2 s"), ("kill -KILL 0", "was killed")],
)
def test_a_step_that_fails_publishes_nothing_and_starts_no_runner(start, fill, said):
    pod = start(
        "a", "echo started", cache=f'touch "$CACHE/half"; {fill}', seconds=2 if "sleep" in fill else 30
    )
    assert (pod.sidecar.wait(30), pod.runner.wait(30)) == (1, 1)
    assert f"the cache step {said}" in pod.local.manifest(pod.attempt).notes.message
    assert "started" not in pod.log()
    assert not (pod.local.engine.directory / "caches").exists()
