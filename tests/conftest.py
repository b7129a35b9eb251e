import os

import pytest
from hypothesis import settings

from tests.support.clock import ManualClock
from tests.support.postgres import Cluster, server_programs
from tests.support.world import World

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture(scope="session")
def postgres():
    if (programs := server_programs()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server programs are not installed")
    cluster = Cluster(programs)
    yield cluster
    cluster.destroy()


@pytest.fixture(params=["sqlite", "postgres"])
def cluster(request):
    """A test that uses this runs on both databases."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
async def db_url(cluster, tmp_path):
    return await cluster.new_database() if cluster else f"sqlite:///{tmp_path}/tidings.db"


@pytest.fixture
async def world(db_url, clock):
    world = World(db_url, clock)
    yield world
    await world.close()
