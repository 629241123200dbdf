"""Pods that will not stop. Nothing more is asked of Kubernetes about them, so these tests need none."""

import pytest

from hedgerow.cluster.context import Context
from hedgerow.cluster.pool import Pools
from hedgerow.cluster.settings import Settings
from hedgerow.cluster.store import Key
from hedgerow.cluster.tasks import Tasks
from hedgerow.cluster.workspace_pod import workspace_metadata
from tests.support.local import Local
from tests.support.world import NAME

KEY = Key(*NAME.split("/"), "a")


@pytest.mark.parametrize("first_to_go", ["pod", "repository"])
def test_nothing_is_remembered_of_a_pod_that_was_given_up_on_once_it_is_gone(tmp_path, first_to_go):
    context = Context(Settings(image="none", gateway_host="none", name_servers=(), data=tmp_path), None, "")
    tasks = Tasks(context, Pools(context))
    meta = {"name": "a-1", "namespace": KEY.namespace, "uid": "1", "resourceVersion": "1"}
    meta |= workspace_metadata(KEY, "a-1") | {"deletionTimestamp": "2020-01-01T00:00:00Z"}
    context.pods.put(pod := {"metadata": meta, "spec": {"containers": []}})
    with Local(tmp_path) as local:
        context.engines[NAME] = local.engine
        local.run(tasks.reconcile(KEY))
        assert tasks._workspaces._done
        if first_to_go == "repository":
            del context.engines[NAME]
        context.pods.remove(pod)
        local.run(tasks.reconcile(KEY))
    assert not tasks._workspaces._done
