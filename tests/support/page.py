"""The web page on loopback, and a busy repository. `python -m tests.support.page` draws docs/web.png."""

import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import sync_playwright

from hack.tools import ROOT
from hedgerow.cli.page.server import PageServer
from hedgerow.coordinator.coordinator import Cause
from hedgerow.engine import engine
from tests.support import programs
from tests.support.repos import Repo
from tests.support.viewing import Viewed
from tests.support.world import CHECK, NAME, new_task

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=programs.chromium(), args=FLAGS)


@contextmanager
def serving(local):
    """The server. Its `links` are those that it has printed."""
    links = []
    with PageServer(0, lambda: [NAME], lambda name: local.view(repository=name), links.append) as server:
        server.links = links
        server.invite()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def ask(local, name, **spec):
    """Hands out a task that has to wait."""
    local.want(new_task(name, engine.now(), **spec))
    local.until(lambda: name in local.engine.coordinator.waits)


def end_checks(local, task, passed, log):
    """Reports on each pool with the task in it, until its candidate leaves the queue."""
    name, digest = local.claim(task).candidate, local.run(local.engine.store(log.encode()))

    def decided():
        for run in local.engine.queue.runs:
            if name in run.members or not run.members:
                local.call(local.engine.queue.report, run, passed or not run.members, digest)
        return local.ledger.candidates[name].phase not in ("Queued", "Accepted")

    local.until(decided)


_SHOP = {
    "services/billing": {"invoices": 14, "tax": 9, "migrations": 11, "tests": 17},
    "services/auth": {"sessions": 8, "oauth": 12, "migrations": 6, "tests": 10},
    "services/catalog": {"products": 13, "search": 16, "tests": 12},
    "services/shipping": {"carriers": 15, "rates": 7, "tests": 8},
    "web": {"checkout": 24, "account": 17, "components": 46, "locales": 12, "e2e": 15},
    "libs": {"money": 7, "events": 11, "http": 9},
    "docs": {"guides": 16, "api": 9},
    "deploy": {"charts": 13, "terraform": 10},
}
_PROMPT = """Invoice totals are rounded down, line by line.
Round half-even, once per invoice, and add a test."""


def _pass(seconds):
    engine._WALL_AT_START += seconds


@contextmanager
def busy_shop(folder):
    """Half an hour into a dozen tasks. It sets the engine's clock forward as it goes, and back at the end."""
    files = {
        f"{top}/{name}/part{number}.txt": ""
        for top, folders in _SHOP.items()
        for name, count in folders.items()
        for number in range(count)
    }
    spec = {"checks": [CHECK], "queue": {"slots": 4}, "policy": {"review": ["deploy"]}}
    with (
        patch.object(engine, "_WALL_AT_START", engine._WALL_AT_START),
        Viewed(folder, files | {"README.md": ""}, **spec) as local,
    ):
        _work_on(local)
        yield local


def _work_on(local):
    def start(name, *paths, **spec):
        _pass(47)
        return local.task(name, paths=paths, runner="agent", **spec)

    def work(attempt):
        local.call(local.engine.attempts.assignment, attempt)
        return attempt

    def edit(attempt, folder):
        _pass(63)
        files = {f"{folder}/{attempt}.txt": "change\n"}
        head = Repo(local.engine.directory).commit(files, local.manifest(attempt).base)
        local.call(local.engine.submissions.submit, attempt, head)

    edit(work(start("oauth-scopes", "services/auth/oauth")), "services/auth/oauth")
    end_checks(local, "oauth-scopes", True, "ok")
    billing = ("services/billing/invoices", "services/billing/tests", "libs/money")
    first = work(start("invoice-rounding", *billing, prompt=_PROMPT, resources=["migration-slot:billing"]))
    _pass(420)
    local.call(local.engine.coordinator.reclaim, first, Cause("LeaseExpired", "no heartbeat for 300 s"))
    _pass(30)
    edit(first, billing[0])
    second = work(local.claim("invoice-rounding").attempt)
    _pass(340)
    edit(second, billing[0])
    _pass(150)
    end_checks(local, "invoice-rounding", False, "FAILED tests/test_totals.py::test_half_even")
    work(local.claim("invoice-rounding").attempt)
    for name, folder, submits in [
        ("session-expiry", "services/auth/sessions", True),
        ("search-synonyms", "services/catalog/search", True),
        ("carrier-timeouts", "services/shipping/carriers", True),
        ("one-page-checkout", "web/checkout", False),
        ("french-locale", "web/locales", True),
        ("chart-probes", "deploy/charts", True),
        ("returns-guide", "docs/guides", False),
    ]:
        attempt = work(start(name, folder))
        if submits:
            edit(attempt, folder)
    ask(local, "partial-refunds", paths=["services/billing/invoices", "libs/events"])
    _pass(70)
    ask(local, "event-schema-v2", paths=["libs/events"])
    ask(local, "credit-notes", paths=["services/billing/tax"], dependsOn=["invoice-rounding"])
    _pass(40)
    ask(local, "wallet-payments", paths=["web/checkout", "web/e2e"])
    _pass(50)


def screenshot(file, scheme="light"):
    with (
        tempfile.TemporaryDirectory() as folder,
        busy_shop(Path(folder)) as local,
        serving(local) as server,
        chromium() as browser,
    ):
        size = {"width": 1360, "height": 800}
        page = browser.new_page(viewport=size, device_scale_factor=1.5, color_scheme=scheme)
        page.goto(f"{server.links[-1]}&task=invoice-rounding")
        page.wait_for_selector(".timeline")
        page.wait_for_selector(".tile.owned")
        page.screenshot(path=file)


if __name__ == "__main__":
    screenshot(ROOT / "docs/web.png")
