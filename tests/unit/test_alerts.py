"""The chart's alerts under promtool, and the pages that go with them."""

import json
import re
import shlex
import subprocess

import pytest
from prometheus_client import REGISTRY

from hack import metrics as metrics_page
from hack.tools import ROOT
from hedgerow import metrics
from hedgerow.cli.main import parser_of, split_verb
from tests.support import chart, programs

OURS = 'job="hedgerow",namespace="hedgerow-system"'
SHOP = f'{OURS},repository="agents/shop"'
FENCES = "hedgerow_fence_duration_seconds"
HALTS = ("TargetRewritten", "UnexplainedCommit", "LedgerChanged", "MergedOutsideContract", "MergedUntested")

# Each has a value a minute. `_` is a minute with no series, and `axn` is n + 1 minutes of a.
HEALTHY = {
    f"up{{{OURS}}}": "1x60",
    f"process_start_time_seconds{{{OURS}}}": "1x20 2x40",
    f"hedgerow_stale_submissions_total{{{SHOP}}}": "3x20 0x40",
    f'hedgerow_reclaims_total{{{SHOP},reason="LeaseExpired"}}': "0x5 4x60",
    f"hedgerow_oldest_wait_seconds{{{SHOP}}}": "0+55x60",
    f"hedgerow_volume_size_bytes{{{OURS}}}": "100x60",
    f"hedgerow_volume_free_bytes{{{OURS}}}": "25x60",
    f"hedgerow_volume_inodes{{{OURS}}}": "100x60",
    f"hedgerow_volume_free_inodes{{{OURS}}}": "25x60",
}


def problem(reason, values):
    return {f'hedgerow_repository_problem{{{SHOP},reason="{reason}"}}': values}


def fences(quick, every):
    buckets = {"1.0": quick, "2.5": every, "+Inf": every}
    series = {f'{FENCES}_bucket{{{SHOP},le="{bound}"}}': values for bound, values in buckets.items()}
    return series | {f"{FENCES}_count{{{SHOP}}}": every}


def volume(free, values):
    return {f"hedgerow_volume_free_{free}{{{OURS}}}": values}


# What differs from HEALTHY, and then all that fires at some minutes.
STORIES = {
    "a healthy operator with one restart": ({}, {10: [], 22: [], 40: [], 60: []}),
    "an operator that does not answer": ({f"up{{{OURS}}}": "1x9 0x50"}, {13: [], 16: ["OperatorDown"]}),
    "an operator that is gone, beside another release": (
        {f"up{{{OURS}}}": "1x9 stale", 'up{job="hedgerow",namespace="other"}': "1x60"},
        {13: [], 16: ["OperatorDown"]},
    ),
    "an operator that keeps restarting": (
        {f"process_start_time_seconds{{{OURS}}}": "1x4 2x4 3x4 4x4 5x4 6x4"},
        {18: [], 26: ["OperatorDown"]},
    ),
    "the very first stale submission": (
        {f"hedgerow_stale_submissions_total{{{SHOP}}}": "0x9 1x50"},
        {9: [], 11: ["StaleSubmissions"], 30: []},
    ),
    "a stale submission before a new pod's first scrape": (
        {
            f"hedgerow_stale_submissions_total{{{SHOP}}}": "0x9 stale",
            f'hedgerow_stale_submissions_total{{{SHOP},instance="new"}}': "_x11 1x49",
        },
        {9: [], 12: ["StaleSubmissions"]},
    ),
    **{
        reason: (problem(reason, "_x10 1x30 stale"), {9: [], 10: ["UnexplainedRefChange"], 45: []})
        for reason in HALTS
    },
    "a halt is not also a stall": (problem("TargetRewritten", "1x60"), {30: ["UnexplainedRefChange"]}),
    "a short outage of the upstream": (problem("UpstreamUnreachable", "1x5 stale"), {5: [], 11: []}),
    "a stall whose cause changes and blinks": (
        problem("UpstreamUnreachable", "1x5 stale") | problem("PushRefused", "_x7 1x30"),
        {9: [], 11: ["DeliveryStalled"]},
    ),
    "a stuck batch": (problem("DeliveryStuck", "1x20"), {5: [], 11: ["DeliveryStalled"]}),
    "a red target": (problem("TargetRed", "1x20 stale"), {9: [], 11: ["TargetRed"], 25: []}),
    "a long wait": (
        {f"hedgerow_oldest_wait_seconds{{{SHOP}}}": "3000+60x30 0x30"},
        {12: [], 17: ["OldestWaiter"], 32: []},
    ),
    "a storm of reclaims with a new reason": (
        {f'hedgerow_reclaims_total{{{SHOP},reason="New"}}': "_x30 12x30"},
        {29: [], 31: ["ReclaimStorm"], 50: []},
    ),
    "slow fences": (fences("0x60", "0+1x60"), {3: [], 12: ["SlowFences"]}),
    "quick fences": (fences("0+20x60", "0+21x60"), {20: []}),
    "one slow fence": (fences("0x60", "0x5 1x55"), {15: []}),
    "a volume that fills": (
        volume("bytes", "15x29 4x30"),
        {10: [], 20: ["DiskFilling"], 32: ["DiskFilling", "DiskFull"]},
    ),
    "a volume that runs out of inodes": (volume("inodes", "1x60"), {20: ["DiskFilling", "DiskFull"]}),
    "a volume that does not count inodes": (
        volume("inodes", "0x60") | {f"hedgerow_volume_inodes{{{OURS}}}": "0x60"},
        {20: []},
    ),
}


@pytest.fixture(scope="module")
def rules():
    return chart.alerts(runbookUrl="https://docs.example/runbook")


def promtool(folder, rules, tests):
    (folder / "alerts.json").write_text(json.dumps(rules))
    (folder / "tests.json").write_text(json.dumps({"rule_files": ["alerts.json"], "tests": tests}))
    for arguments in (["check", "rules", "alerts.json"], ["test", "rules", "tests.json"]):
        command = [programs.prometheus("promtool"), *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def inputs(changes):
    return [{"series": series, "values": values} for series, values in (HEALTHY | changes).items()]


def story(changes, firing):
    expected = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="Hedgerow{name}"}}', "value": 1} for name in names],
        }
        for minute, names in firing.items()
    ]
    return {"interval": "1m", "input_series": inputs(changes), "promql_expr_test": expected}


@pytest.mark.parametrize("name", STORIES)
def test_exactly_the_right_alerts_fire(tmp_path, rules, name):
    promtool(tmp_path, rules, [story(*STORIES[name])])


def test_an_alert_names_its_repository_and_links_to_its_entry(tmp_path, rules):
    alert = {
        "exp_labels": {"severity": "warning", "namespace": "hedgerow-system", "repository": "agents/shop"},
        "exp_annotations": {
            "summary": "The target of agents/shop fails its own checks.",
            "runbook_url": "https://docs.example/runbook#hedgerowtargetred",
        },
    }
    expected = {"eval_time": "15m", "alertname": "HedgerowTargetRed", "exp_alerts": [alert]}
    series = inputs(problem("TargetRed", "1x20"))
    promtool(tmp_path, rules, [{"interval": "1m", "input_series": series, "alert_rule_test": [expected]}])


def test_thresholds_come_from_the_values(tmp_path):
    rules = chart.alerts(thresholds={"waitSeconds": 2_000_000, "reclaims": 3, "fenceSeconds": 0.5})
    changes = fences("0+1x60", "0+1x60") | {f"hedgerow_oldest_wait_seconds{{{SHOP}}}": "1999999x60"}
    promtool(tmp_path, rules, [story(changes, {12: ["ReclaimStorm", "SlowFences"]})])


def test_every_alert_has_a_story_and_an_entry_in_the_runbook(rules):
    names = {rule["alert"] for group in rules["groups"] for rule in group["rules"]}
    fired = {name for _, firing in STORIES.values() for each in firing.values() for name in each}
    assert names == {f"Hedgerow{name}" for name in fired}
    assert names == set(
        re.findall(r"^## (Hedgerow\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    )


def test_the_runbook_uses_real_commands_and_real_reasons():
    runbook = (ROOT / "docs/runbook.md").read_text()
    commands = re.findall(r"^kubectl hedgerow (.*)$", runbook, re.MULTILINE)
    for verb, words in map(split_verb, map(shlex.split, commands)):
        parser_of(verb).parse_args(words)
    source = "".join(file.read_text() for file in (ROOT / "operator").rglob("*.py"))
    reasons = set(re.findall(r"`((?:[A-Z][a-z]+){2,})`", runbook))
    assert len(commands) > 10
    assert set(HALTS) < reasons
    assert {reason for reason in reasons if f'"{reason}"' not in source} == set()


def test_alerts_and_panels_name_only_metrics_that_exist(rules):
    used = set(re.findall(r"hedgerow_\w+", json.dumps([rules, chart.dashboard()])))
    known = set(re.findall(r"hedgerow_\w+", metrics_page.page()))
    assert {re.sub("_(bucket|count)$", "", name) for name in used} <= known


def test_a_repositorys_counters_exist_at_zero_until_it_is_forgotten():
    def counters():
        samples = (sample for family in REGISTRY.collect() for sample in family.samples)
        ours = [sample for sample in samples if sample.labels.get("repository") == "new/one"]
        return {sample.name: sample.value for sample in ours if not sample.name.endswith("_created")}

    metrics.start("new/one")
    used = set(re.findall(r"hedgerow_\w+_(?:total|count|bucket)", json.dumps(chart.dashboard())))
    assert dict.fromkeys(used, 0).items() <= counters().items()
    metrics.forget("new/one")
    assert counters() == {}


def test_the_page_of_metrics_is_current():
    assert metrics_page.PAGE.read_text() == metrics_page.page(), "Run: make crds"
