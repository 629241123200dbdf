"""Fixtures for the tests that need a forge."""

import pytest

from tests.support import gitea as real
from tests.support.forges import ForgeWorld
from tests.support.mock_github import GitHub


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with real.on_loopback(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def github(tmp_path):
    mock = GitHub(tmp_path)
    yield mock
    mock.close()


@pytest.fixture(params=["gitea", "github"])
def project(request):
    forge = request.getfixturevalue(request.param)
    return forge.create() if request.param == "gitea" else forge


@pytest.fixture
def forge_world(tmp_path):
    made = []

    def make(project, forge=None, **spec):
        made.append(ForgeWorld(tmp_path, project, forge, **spec))
        return made[-1]

    yield make
    for world in made:
        world.close()
