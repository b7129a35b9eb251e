"""An event loop that never waits: its time jumps to the next timer."""

import asyncio
import selectors
from collections.abc import Coroutine
from datetime import UTC, datetime
from typing import Any, TypeVar

from tidings.model.clock import Clock

T = TypeVar("T")

START = datetime(2030, 1, 7, 12, tzinfo=UTC).timestamp()
TICK = 1e-6  # Each pass of the loop takes this long, so that an effect is always later than its cause.


class _JumpingSelector(selectors.SelectSelector):
    elapsed = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None:
            raise RuntimeError("every task is waiting, and no timer is set")
        self.elapsed += timeout if timeout > TICK else TICK
        return []


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._jumper = _JumpingSelector()
        super().__init__(self._jumper)

    def time(self) -> float:
        return self._jumper.elapsed


class VirtualClock(Clock):
    """The running loop's time, counted from `START`."""

    def __init__(self) -> None:
        super().__init__()
        self._elapsed = asyncio.get_running_loop().time

    def now(self) -> float:
        return START + self._elapsed()

    async def sleep_until(self, offset: float) -> None:
        """Wait until this many seconds after the start."""
        await asyncio.sleep(offset - self._elapsed())


def run_virtually(main: Coroutine[Any, Any, T]) -> T:
    """The loop never polls a socket, so nothing on it can use the network."""
    with asyncio.Runner(loop_factory=_VirtualLoop, debug=False) as runner:
        return runner.run(main)
