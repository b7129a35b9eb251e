"""The server's process under a supervisor: it can be killed at any step or stopped cleanly, and it comes back."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from random import Random
from typing import TypeVar

from tidings.app import Surroundings, running
from tidings.model.clock import Clock
from tidings.model.errors import Unavailable
from tidings.services.bundle import Services
from tidings.services.check import Checked
from tidings.simulation.database import Connection, Database
from tidings.simulation.journal import Journal, Life
from tidings.simulation.vendors import Line, Vendor

T = TypeVar("T")

SECRET_KEY = "simulated"
RESTART_SECONDS = 1.0  # After a start that the database made fail.


class Server:
    def __init__(
        self,
        checked: Checked,
        database: Database,
        vendors: Mapping[str, Vendor],
        journal: Journal,
        clock: Clock,
        random: Random,
    ) -> None:
        self._checked = checked
        self._database = database
        self._vendors = vendors
        self._journal = journal
        self._clock = clock
        self._random = random
        self._services: Services | None = None
        self._listening = False
        self._requests: dict[asyncio.Future[object], None] = {}  # Not a set, whose order would differ by run.
        self._leave = asyncio.Event()
        self._downtime: float | None = RESTART_SECONDS
        self._fuse: tuple[int, float] | None = None

    @property
    def is_idle(self) -> bool:
        services = self._services
        return self._listening and services is not None and services.engine.idle and not services.engine.calls_in_flight

    async def request(self, use: Callable[[Services], Awaitable[T]]) -> T:
        """Raises `Unavailable` for a 503, a refused connection and a broken one alike."""
        if not (self._listening and self._services):
            raise Unavailable("the connection was refused")
        handler = asyncio.ensure_future(use(self._services))
        self._requests[handler] = None  # type: ignore[index]
        try:
            return await handler
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise Unavailable("the connection was reset") from None
        finally:
            del self._requests[handler]  # type: ignore[arg-type]

    def crash(self, downtime: float | None) -> None:
        """With no downtime, it stays down."""
        life = self._journal.lives[-1]
        self._fuse, self._listening, self._downtime = None, False, downtime
        if not life.killed.done() and life.ended_at > self._clock.now():
            life.leaving_at = min(life.leaving_at, self._clock.now())
            life.killed.set_result(None)

    def crash_after(self, steps: int, downtime: float) -> None:
        """Steps are the moments before, inside and after a commit, and on either side of a call."""
        self._fuse = (steps, downtime)

    def stop(self, downtime: float | None) -> None:
        """Stop cleanly. With no downtime, it stays down."""
        self._downtime = downtime
        if downtime is None:
            self._fuse = None
        self._leave.set()

    async def supervise(self) -> None:
        while self._downtime is not None:
            life = Life(len(self._journal.lives), self._clock.now(), asyncio.get_running_loop().create_future())
            self._journal.lives.append(life)
            self._downtime = RESTART_SECONDS
            self._leave.clear()
            process = asyncio.create_task(self._live(life))
            await asyncio.wait([process, life.killed], return_when=asyncio.FIRST_COMPLETED)
            life.ended_at = self._clock.now()
            if life.killed.done():
                await self._reap(process)
            else:
                process.result()
            self._services = None
            await asyncio.sleep(self._downtime or 0)

    async def _live(self, life: Life) -> None:
        surroundings = Surroundings(
            self._clock,
            self._random,
            adapter=lambda name, _, transport, clock: Line(self._vendors[name], life, self._step, transport, clock),
        )
        store = Connection(self._database, life, self._step)
        with suppress(Unavailable):
            async with running(self._checked, store, secret_key=SECRET_KEY, surroundings=surroundings) as services:
                self._services, self._listening, life.ready_at = services, True, self._clock.now()
                await self._leave.wait()
                self._listening, life.leaving_at = False, self._clock.now()
                services.engine.stop_claiming()
                if self._requests:
                    await asyncio.wait(self._requests)

    async def _reap(self, process: asyncio.Task[None]) -> None:
        for handler in self._requests:
            handler.cancel()
        if self._services:
            await self._services.engine.crash()
        while not process.done():  # Once is not enough: it would try to stop cleanly.
            process.cancel()
            await asyncio.sleep(0)

    def _step(self) -> None:
        if self._fuse:
            steps, downtime = self._fuse
            self._fuse = (steps - 1, downtime)
            if not steps:
                self.crash(downtime)
