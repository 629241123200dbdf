"""`make demo`, the chart's alerts and dashboard over it, and the tutorial that goes on from it."""

import secrets
import subprocess
import sys

import pytest

from hack import demo
from hack.tools import ROOT
from tests.support.cluster import Namespace
from tests.support.manual import run_page
from tests.support.prometheus import scraping


def run_demo(ns):
    command = [sys.executable, "-m", "hack.demo", "--namespace", ns.name]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture
def stage():
    """A namespace that does not exist yet."""
    ns = Namespace(f"demo-{secrets.token_hex(3)}")
    yield ns
    ns.remove()


def test_the_demo_tells_its_story_the_tutorial_follows_and_it_can_start_again(stage, operator, tmp_path):
    with scraping(tmp_path) as prometheus:
        done = run_demo(stage)
        assert done.returncode == 0, done.stdout + done.stderr + stage.dump()
        prometheus.expect_the_demo(f"{stage.name}/shop")
    assert "remote: hedgerow: Fenced" in done.stdout
    assert "hedgerow_stale_submissions_total 1" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr

    printed = run_page("docs/tutorial.md", stage)
    assert "Hedgerow-Task: opening-hours" in printed
    assert "mine holds catalog/products.py" in printed
    assert "FAILED catalog/test_products.py::test_products_are_listed_by_name" in printed

    shop = demo.set_up(stage)
    assert (stage.list("wso"), shop.origin.log()) == ([], ["Open the shop"])
    shop.task(demo.HOLDER, paths=["payments"])
    assert shop.until(demo.HOLDER, phase="Running")["baseCommit"] == shop.origin.head()


def test_the_demo_leaves_a_namespace_that_it_did_not_make_alone(ns):
    done = run_demo(ns)
    assert (done.returncode, "is not the demo's" in done.stderr) == (1, True)
    assert ns.status("namespace", ns.name)["phase"] == "Active"
