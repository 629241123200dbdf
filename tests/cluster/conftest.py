import pytest

from hack.node import KUBECONFIG, node
from tests.support import cluster
from tests.support.upstream import Upstream


@pytest.fixture(scope="session", autouse=True)
def _cluster_is_up():
    if not (KUBECONFIG.exists() and node().running()):
        pytest.fail("There is no cluster. Run: make up", pytrace=False)


@pytest.fixture
def ns():
    """A fresh `restricted` namespace."""
    with cluster.namespace() as fresh:
        yield fresh


@pytest.fixture
def operator():
    cluster.operator.until_ready()
    return cluster.operator


@pytest.fixture(scope="session")
def upstream():
    with cluster.namespace("upstream") as home:
        yield Upstream(home)


@pytest.fixture
def origin(upstream, ns):
    """An empty repository on the upstream, with the Secrets for both transports in `ns`."""
    repository = upstream.create(ns.name)
    ns.apply(repository.secret("https"), repository.secret("ssh"))
    return repository
