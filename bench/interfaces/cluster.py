"""All that needs the cluster: kubectl, the verbs, the web page and `/metrics`.

A verb's floor is a fresh Python that reads the kubeconfig and makes the calls that the verb cannot avoid
(`cluster_floor`). In the gateway's place it calls a bare server in a pod, over the same route, which gives
the same bytes after the same git work (`cluster_server`).
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cache

from bench.interfaces import cluster_page as page
from bench.interfaces import cluster_verbs as verbs
from bench.interfaces.cluster_site import ARTIFACT, LOG, Site
from bench.interfaces.inputs import BLOB, CHANGE, FOLDER, HISTORY, REPOSITORIES, SMALL, TASKS, Inputs
from bench.interfaces.timing import Row
from tests.support.cluster import namespace, running

_READS = "Python, the same reads"
_VIEW = "Python, a token, the same bytes"
_ANSWERED = "Python, a write, update-ref, a status write, a watch"
_RELAYED = "bare servers, the same bytes"
_WORK = "Python with pydantic; git clone, commit, push, diff-tree, cat-file"

# In this order for each input: its change waits for review, and has landed from `history` on.
_ROWS = [
    ("kubectl get", verbs.get, "kubectl get --raw", SMALL, TASKS),
    ("hedgerow status", verbs.status, _READS, SMALL, TASKS),
    ("hedgerow status -o json", verbs.status_as_json, _READS, SMALL, TASKS),
    ("kubectl hedgerow status", verbs.status_as_plugin, f"kubectl, then {_READS}", SMALL),
    ("status, credential plugin", verbs.status_with_login, f"{_READS}, the plugin", SMALL),
    ("status, by kubectl proxy", verbs.status_through_kubectl, "Python, one kubectl get", SMALL),
    ("completing a task's name", verbs.completion, _READS, SMALL, TASKS),
    ("hedgerow web", page.start, "Python, one read, a bare server", SMALL),
    ("page: its files", page.files, "a bare server, the same bytes", SMALL),
    ("page: map", page.owners, f"{_RELAYED}, git ls-tree", SMALL, FOLDER),
    ("page: scene", page.scene, _RELAYED, SMALL, TASKS),
    ("page: task", page.task, _RELAYED, SMALL, CHANGE, TASKS),
    ("page: diff", page.diff, "bare servers, git diff-tree", SMALL, CHANGE),
    (
        "page: load in Chromium",
        page.first_load,
        "the drawn page as HTML, the same calls",
        SMALL,
        FOLDER,
        TASKS,
    ),
    ("/metrics", page.metrics, "prometheus_client, the same samples", SMALL, TASKS),
    ("hedgerow why", verbs.why, _READS, SMALL, TASKS),
    ("hedgerow who", verbs.who, _VIEW, SMALL, FOLDER, TASKS),
    ("hedgerow diff", verbs.diff, f"{_VIEW}, git diff-tree", *REPOSITORIES),
    ("hedgerow diff --stat", verbs.diff_stat, f"{_VIEW}, git diff-tree", CHANGE),
    ("hedgerow report", verbs.report, _VIEW, SMALL, TASKS),
    ("hedgerow history", verbs.history, _VIEW, SMALL, CHANGE, TASKS),
    ("hedgerow audit", verbs.audit, f"{_VIEW}, git log, diff-tree", SMALL, CHANGE, FOLDER, HISTORY),
    ("hedgerow logs", verbs.logs, _VIEW, SMALL, LOG),
    ("page: log", page.log, _RELAYED, SMALL, LOG),
    ("hedgerow artifact", verbs.artifact, f"{_VIEW}, SHA-256, fsync", SMALL, ARTIFACT),
    ("kubectl apply, to a claim", verbs.apply, "kubectl apply, a write, kubectl wait", SMALL, TASKS),
    ("hedgerow new", verbs.new, "Python with pydantic, a read, a create", SMALL, TASKS),
    ("hedgerow cancel", verbs.cancel, _ANSWERED, SMALL, TASKS),
    ("hedgerow retry", verbs.retry, _ANSWERED, SMALL, TASKS),
    ("hedgerow approve", verbs.approve, _ANSWERED, SMALL),
    ("hedgerow reject", verbs.reject, _ANSWERED, SMALL),
    ("hedgerow drain", verbs.drain, f"{_VIEW}, a write", SMALL),
    ("hedgerow resume", verbs.resume, "Python, a read, a write", SMALL),
    ("hedgerow doctor", verbs.doctor, "Python with pydantic, one pod to its end", SMALL),
    ("hedgerow release", verbs.release, "Python, a read, a write", SMALL),
    ("hedgerow run", verbs.run, _WORK, *REPOSITORIES),
    ("hedgerow revert", verbs.revert, f"{_WORK}, revert", SMALL, CHANGE),
    ("hedgerow backup", verbs.backup, "Python, a token, git pack-objects, fsync", SMALL, BLOB, HISTORY),
    ("hedgerow restore", verbs.restore, "Python, a token, git index-pack and checks", SMALL, BLOB, HISTORY),
]
# The tasks come last, since they would be in every other row's lists.
_INPUTS = (SMALL, LOG, ARTIFACT, CHANGE, FOLDER, BLOB, HISTORY, TASKS)
_SLOW = (verbs.run, verbs.revert, verbs.backup, verbs.restore, verbs.doctor)


def rows(inputs: Inputs) -> Iterator[Row]:
    with ExitStack() as stack:

        @cache
        def site():
            stack.enter_context(running())
            return stack.enter_context(closing(Site(stack.enter_context(namespace("interfaces")), inputs)))

        for size in _INPUTS:
            for interface, calls, floor, *sizes in _ROWS:
                if size not in sizes:
                    continue
                with ExitStack() as servers:
                    given = (size, servers) if calls.__module__ == page.__name__ else (size,)
                    rounds = 2 if calls in _SLOW and size != SMALL else 5
                    if (calls, size) == (verbs.revert, CHANGE):
                        rounds = 1  # In a second, the operator would know these edits already.
                    yield Row(interface, size, floor, lambda c=calls, g=given: c(site(), *g), rounds)
