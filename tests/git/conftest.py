import pytest

from tests.support.world import World


@pytest.fixture
def make_world(tmp_path):
    made = []

    def make(files=None, **spec):
        made.append(World(tmp_path, files, **spec))
        return made[-1]

    yield make
    for world in made:
        world.close()
