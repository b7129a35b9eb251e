import pytest
from hypothesis import settings

from tests.support.clock import ManualClock

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture
def clock():
    return ManualClock()
