"""One simulated run: the server, its database and its vendors, until all is quiet."""

import asyncio
import logging
import traceback
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from random import Random
from typing import Any

import msgspec

from tidings.model.errors import Unavailable
from tidings.model.outcome import Receipt
from tidings.services.check import Checked
from tidings.simulation.client import Client
from tidings.simulation.database import Database
from tidings.simulation.evidence import Evidence, gather_evidence, has_work, longest_life
from tidings.simulation.faults import Fault, Pace, share_of
from tidings.simulation.journal import Journal, News, Seen
from tidings.simulation.server import SECRET_KEY, Server
from tidings.simulation.vendors import Outside, Poison, Trouble, Vendor
from tidings.simulation.virtual_time import START, VirtualClock

POLL_SECONDS = 20
RECEIPT_RETRIES = (2, 10, 60)  # After these, a vendor gives a receipt up.

Story = Coroutine[Any, Any, object]


class World:
    def __init__(self, checked: Checked, seed: int, faults: Sequence[Fault], paces: Mapping[str, Pace]) -> None:
        self.config = checked.config
        self.clock = VirtualClock()
        self.journal = Journal()
        self.troubles: dict[str, Trouble] = {}  # By address.
        self.on_arrival: Callable[[Seen], None] = lambda call: None
        self._faults = faults
        self._stories: dict[asyncio.Task[object], None] = {}
        self._failure: BaseException | None = None
        # Each part draws from its own stream, so a change to one leaves the others' luck alone.
        outside = Outside(
            self.journal,
            self.clock,
            Random(f"vendors {seed}"),
            self.troubles,
            lambda call, receipt, delay: self.tell(self._post(call, receipt, delay)),
            lambda call: self.on_arrival(call),
        )
        vendors = {
            name: Vendor(name, settings, paces.get(name, Pace()), faults, outside)
            for name, settings in self.config.providers.items()
        }
        self.database = Database(self.journal, self.clock, Random(f"database {seed}"))
        self.server = Server(checked, self.database, vendors, self.journal, self.clock, Random(f"server {seed}"))
        self.client = Client(self.server, self.config, self.journal, self.clock)

    def tell(self, story: Story) -> None:
        """Start something that the run will not end without."""
        task = asyncio.create_task(story)
        self._stories[task] = None
        task.add_done_callback(self._told)

    async def run(self, on_progress: Callable[[], None] = lambda: None) -> Evidence:
        """Run until every story is told and the engine has nothing left, or is past every deadline."""
        with _noting_exceptions(self.journal):
            supervisor = asyncio.create_task(self.server.supervise())
            supervisor.add_done_callback(self._note_failure)
            for fault in self._faults:
                if fault.provider is None:
                    self.tell(self._suffer(fault))
            try:
                if await self._wait_for_quiet(on_progress):
                    self.server.stop(None)
                    await asyncio.wait([supervisor], timeout=POLL_SECONDS)
            finally:
                self.server.crash(None)
                await supervisor
        evidence = await gather_evidence(self.config, self.journal, self.database.store, SECRET_KEY, self.clock.now())
        await self.database.store.close()
        return evidence

    async def _wait_for_quiet(self, on_progress: Callable[[], None]) -> bool:
        patience = max((longest_life(each, self.config) for each in self.config.workflows.values()), default=0)
        busy_at = self.clock.now()
        while self.clock.now() < busy_at + patience + POLL_SECONDS:
            await asyncio.sleep(POLL_SECONDS)
            on_progress()
            if self._failure:
                raise self._failure
            if self._is_spinning():
                self.journal.exceptions.append(f"the engine spins: {self.database.writes:,} transactions")
                break
            if self._stories:
                busy_at = self.clock.now()
            elif self.server.is_idle and not await has_work(self.database.store):
                return True
        return False

    def _is_spinning(self) -> bool:
        """Far more transactions than the traffic and the upkeep could need."""
        events = len(self.journal.sent) + len(self.journal.calls) + len(self.journal.store_errors)
        return self.database.writes > 2000 + 20 * events + (self.clock.now() - START) / 5

    async def _suffer(self, fault: Fault) -> None:
        await self.clock.sleep_until(fault.at)
        if fault.kind == "crash":
            self.server.crash(fault.lasts)
        elif fault.kind == "restart":
            self.server.stop(fault.lasts)
        else:
            self._set_database_health()
        await self.clock.sleep_until(fault.ends + 0.001)
        self._set_database_health()

    def _set_database_health(self) -> None:
        offset = self.clock.now() - START + 0.0005  # Clear of rounding at either edge.
        active = (each for each in self._faults if each.kind == "database_down" and each.at <= offset < each.ends)
        self.database.failing = max((share_of(each.share, "share") for each in active), default=0)

    async def _post(self, call: Seen, receipt: Receipt, delay: float) -> None:
        await asyncio.sleep(delay)
        call.news.append(news := News(receipt, self.clock.now()))
        target, body = f"/callbacks/{call.provider}/{call.token}", msgspec.json.encode(receipt)
        for wait in (*RECEIPT_RETRIES, 0):
            try:
                await self.server.request(
                    lambda services: services.receipts.take(call.provider, call.token, "POST", target, {}, body)
                )
            except Unavailable:
                await asyncio.sleep(wait)
            else:
                news.acked_at = self.clock.now()
                return

    def _told(self, task: asyncio.Task[object]) -> None:
        del self._stories[task]
        self._note_failure(task)

    def _note_failure(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            self._failure = self._failure or task.exception()


class _ExceptionNoter(logging.Handler):
    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self._journal = journal

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (error := record.exc_info[1]) and not isinstance(error, Poison):
            self._journal.exceptions.append(f"{record.getMessage()}\n{''.join(traceback.format_exception(error))}")


@contextmanager
def _noting_exceptions(journal: Journal) -> Iterator[None]:
    """The engine survives its own bugs and only logs them. The rest of its log is noise here."""
    logger, handler = logging.getLogger("tidings"), _ExceptionNoter(journal)
    propagated, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagated
