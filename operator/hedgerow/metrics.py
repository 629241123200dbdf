"""Every metric. Labels take their values from small fixed sets, apart from the repository's name."""

import os
from pathlib import Path

from prometheus_client import Counter, Gauge, Histogram

_FAST = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_SLOW = (1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 14400)

FENCE_DECISIONS = Counter(
    "hedgerow_fence_decisions", "Decisions on candidates.", ["repository", "verdict", "reason"]
)
FENCE_DURATION = Histogram(
    "hedgerow_fence_duration_seconds", "Time to fence one batch.", ["repository"], buckets=_FAST
)
GATE_DURATION = Histogram(
    "hedgerow_gate_duration_seconds", "Time to judge and merge one candidate.", ["repository"], buckets=_FAST
)
STALE_SUBMISSIONS = Counter(
    "hedgerow_stale_submissions", "Submissions made under a superseded contract.", ["repository"]
)
RECLAIMS = Counter("hedgerow_reclaims", "Attempts taken from their holder.", ["repository", "reason"])
CLAIMS = Gauge("hedgerow_claims", "Tasks, by phase.", ["repository", "phase"])
CLAIM_WAIT = Histogram(
    "hedgerow_claim_wait_seconds", "Time in line for a claim.", ["repository"], buckets=_SLOW
)
OLDEST_WAIT = Gauge(
    "hedgerow_oldest_wait_seconds", "Time in line of the oldest waiting task.", ["repository"]
)
QUEUE_DEPTH = Gauge("hedgerow_queue_depth", "Candidates that wait for checks or are in one.", ["repository"])
CHECK_DURATION = Histogram(
    "hedgerow_check_duration_seconds", "Time that checks ran.", ["repository", "result"], buckets=_SLOW
)
CHECK_DISRUPTIONS = Counter(
    "hedgerow_check_disruptions", "Check Jobs that ended without a result.", ["repository"]
)
FLAKY_CHECKS = Counter(
    "hedgerow_flaky_checks", "Checks that failed and then passed on the same tree.", ["repository"]
)
LANDINGS = Counter("hedgerow_landings", "Changes read back from the upstream.", ["repository"])
DELIVERY_ERRORS = Counter("hedgerow_delivery_errors", "Failed pushes and fetches.", ["repository", "reason"])
FORGE_CALLS = Counter("hedgerow_forge_calls", "Requests to the forge's API.", ["repository"])
WEBHOOKS = Counter("hedgerow_webhooks", "Webhooks, by whether they were signed.", ["repository", "result"])
PROBLEM = Gauge(
    "hedgerow_repository_problem", "1 while something keeps changes from landing.", ["repository", "reason"]
)
VOLUME_SIZE = Gauge("hedgerow_volume_size_bytes", "Size of the volume that holds the ledgers.")
VOLUME_FREE = Gauge("hedgerow_volume_free_bytes", "Space on it that the operator can still use.")
VOLUME_INODES = Gauge("hedgerow_volume_inodes", "Files that it can hold; 0 if it has no such limit.")
VOLUME_FREE_INODES = Gauge("hedgerow_volume_free_inodes", "Files that the operator can still make on it.")

_RECLAIM_REASONS = (
    "LeaseExpired",
    "DeadlineExceeded",
    "StartTimeout",
    "WorkspaceLost",
    "SidecarFailed",
    "RunnerFailed",
)
_problems: dict[str, str] = {}


def measure_volume(path: Path) -> None:
    VOLUME_SIZE.set_function(lambda: (found := os.statvfs(path)).f_blocks * found.f_frsize)
    VOLUME_FREE.set_function(lambda: (found := os.statvfs(path)).f_bavail * found.f_frsize)
    VOLUME_INODES.set_function(lambda: os.statvfs(path).f_files)
    VOLUME_FREE_INODES.set_function(lambda: os.statvfs(path).f_favail)


def _by_repository() -> list[Counter | Gauge | Histogram]:
    found = (each for each in list(globals().values()) if isinstance(each, Counter | Gauge | Histogram))
    return [metric for metric in found if "repository" in metric._labelnames]


def start(repository: str) -> None:
    """Prometheus sees a counter's first step only if it saw a 0 before. A sum over a label needs just one."""
    for metric in _by_repository():
        if metric._labelnames == ("repository",):
            metric.labels(repository)
    DELIVERY_ERRORS.labels(repository, "UpstreamUnreachable")
    for result in ("passed", "failed"):
        CHECK_DURATION.labels(repository, result)
    for reason in _RECLAIM_REASONS:
        RECLAIMS.labels(repository, reason)
    for verdict in ("Accepted", "NeedsReview", "NeedsReplan", "Rejected", "Fenced"):
        FENCE_DECISIONS.labels(repository, verdict, "")


def set_problem(repository: str, reason: str | None) -> None:
    """A repository shows one at a time."""
    if before := _problems.pop(repository, None):
        PROBLEM.remove(repository, before)
    if reason:
        _problems[repository] = reason
        PROBLEM.labels(repository, reason).set(1)


def forget(repository: str) -> None:
    """Drops the series of a repository that is no longer served."""
    set_problem(repository, None)
    for metric in _by_repository():
        if metric is not CLAIMS:
            metric.remove_by_labels({"repository": repository})
