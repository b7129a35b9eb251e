import pytest

from tests.support.sms import open_line


@pytest.fixture
async def line(request, clock):
    """The adapter and twin of the phone vendor in the test module's `CONFIG`."""
    async with open_line(request.module.CONFIG["type"], clock) as line:
        yield line
