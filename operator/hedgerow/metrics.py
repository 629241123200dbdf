"""Every metric. Labels take their values from small fixed sets, apart from the repository's name."""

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


def forget(repository: str) -> None:
    """Drops the series of a repository that is no longer served."""
    for metric in list(globals().values()):
        if isinstance(metric, Counter | Gauge | Histogram) and metric is not CLAIMS:
            metric.remove_by_labels({"repository": repository})
