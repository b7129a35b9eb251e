"""The engine's loop. A turn starts as soon as there is anything to do, and takes all that has gathered."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from tidings.engine.admit import Admission, Admitted
from tidings.engine.chores import Chores
from tidings.engine.claim import Claimer, Ticket
from tidings.engine.compose import Composer
from tidings.engine.lease import Lease
from tidings.engine.ledger import Ledger
from tidings.engine.mailbox import Mailbox, answer
from tidings.engine.outlets import outlet_for
from tidings.engine.parts import Parts
from tidings.engine.send import Sender
from tidings.engine.sweep import Sweeper
from tidings.engine.turn import Crew, Turn
from tidings.engine.watchers import Watchers
from tidings.model.errors import Unavailable
from tidings.model.events import Broke, Event, Returned, Withdrawn
from tidings.model.state import Attempt, State
from tidings.model.work import lane_of
from tidings.providers.kit.adapter import Provider
from tidings.store import gates, holds, work
from tidings.store.session import Session
from tidings.templates.library import Library

log = logging.getLogger(__name__)
T = TypeVar("T")

TURN_SIZE = 256  # Enough to share a commit well, without holding the event loop for long.
SHARED_UPKEEP, SOLE_UPKEEP = 0.5, 30  # Seconds between looks at what other nodes may have changed.
LONGEST_PAUSE = 2
STORE_WAIT_AT_STOP = 20


class Engine:
    def __init__(self, parts: Parts, adapters: Mapping[str, Provider[Any]], *, sends: bool = True) -> None:
        self.parts = parts
        self.outlets = {name: outlet_for(name, adapter) for name, adapter in adapters.items()}
        self.library = Library(parts.config.catalog)
        self.watchers = Watchers()
        self.chores = Chores(self.wake)
        self.healthy = True
        self.idle = False
        self._sends = sends
        self._stopping = False
        self._lease = Lease(parts)
        self._mailbox = Mailbox()
        composer = Composer(parts, self.library)
        sender = Sender(composer, self._lease, parts.clock, self._report)
        self._crew = Crew(Claimer(parts.config, self.outlets), Sweeper(), composer, sender)
        self._wakeup = asyncio.Event()
        self._upkeep_at = 0.0
        self._careful_turns = 0
        self._pause = 0.0

    @property
    def calls_in_flight(self) -> int:
        return len(self._crew.sender.calls)

    async def start(self) -> None:
        await self._upkeep()
        self._loop = asyncio.create_task(self._run())

    async def stop(self) -> None:
        """Claim nothing more, let the calls in flight finish, and record them, so that none is repeated."""
        self.stop_claiming()
        await asyncio.gather(*self.chores.running)
        while calls := list(self._crew.sender.calls):
            await asyncio.wait(calls, timeout=1)
            self._crew.sender.cut_off_overruns()
        self._stopping = True
        self.wake()
        with suppress(TimeoutError, Unavailable):
            await asyncio.wait_for(self._loop, STORE_WAIT_AT_STOP + self._longest_timeout())
            await self._lease.give_up()

    def stop_claiming(self) -> None:
        self._sends = False
        self.watchers.close()

    async def crash(self) -> None:
        """Stop as a killed process does, recording nothing. For simulations."""
        tasks = [self._loop, *self._crew.sender.calls, *self.chores.running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._mailbox.refuse_callers(Unavailable("the server has stopped"))

    def wake(self) -> None:
        self.idle = False
        self._wakeup.set()

    def admit(self, admission: Admission) -> "asyncio.Future[Admitted | Exception]":
        self.wake()
        return self._mailbox.add_intake(admission)

    async def record(self, events: Iterable[tuple[int, Event]]) -> None:
        """Apply events in the next turn, and return once they are on disk."""
        futures = []
        for row_id, event in events:
            futures.append(future := asyncio.get_running_loop().create_future())
            self._mailbox.add_letter((row_id, event, future))
        self.wake()
        for future in futures:
            if error := await future:
                raise error

    async def transact(self, change: Callable[[Ledger], Awaitable[T]]) -> T:
        """Run `change` on a ledger in a transaction. It may be run more than once."""

        async def run(db: Session) -> tuple[T, Ledger]:
            ledger = Ledger(db, self.parts, self._lease.node, self.parts.clock.now())
            result = await change(ledger)
            await ledger.flush()
            return result, ledger

        result, ledger = await self.parts.store.write(run)
        self._crew.claimer.lanes.note(ledger.lanes_due)
        self._crew.sweeper.note(ledger.first_deadline)
        self.watchers.notify(ledger.changed)
        self.wake()
        return result

    def look_again(self) -> None:
        """Something changed in the store that the engine did not write."""
        self._upkeep_at = 0
        self.wake()

    def obstacle(self, attempt: Attempt, state: State) -> str | None:
        """What a waiting attempt is held up by, as far as this node knows."""
        return self._crew.claimer.obstacle(lane_of(attempt, state), attempt.address, self.parts.clock.now())

    def next_work_at(self, now: float) -> float:
        if self._mailbox:
            return now
        return min(self._crew.sweeper.next_at, self._crew.claimer.next_at(now)) if self._sends else math.inf

    def _report(self, ticket: Ticket, event: Returned | Withdrawn) -> None:
        self._crew.claimer.lanes.stir(ticket.endpoint)
        self._mailbox.add_letter((ticket.notification.id, event, None))
        self.wake()

    def _longest_timeout(self) -> float:
        return max((outlet.settings.timeout for outlet in self.outlets.values()), default=0)

    async def _run(self) -> None:
        while not self._stopping or self._mailbox or self.calls_in_flight:
            try:
                await self._step()
            except Exception as error:
                await self._weather(error)

    async def _step(self) -> None:
        now = self.parts.clock.now()
        if self._sends:
            self.chores.start_due(now)
        work_at = self.next_work_at(now)
        wait = min(work_at, self._upkeep_at, self.chores.next_at if self._sends else math.inf) - now
        self.idle = wait > 0 and not self.chores.running
        if wait > 0:
            await self._sleep(wait)
            return
        if self._upkeep_at <= now:
            await self._upkeep()
        if work_at <= now:
            await self._turn()

    async def _sleep(self, seconds: float) -> None:
        self._wakeup.clear()
        timer = asyncio.get_running_loop().call_later(max(seconds, 0.001), self._wakeup.set)
        await self._wakeup.wait()
        timer.cancel()

    async def _upkeep(self) -> None:
        """Safe to run on every node at once, so there is no leader."""
        store = self.parts.store
        await self._lease.renew()
        now = self.parts.clock.now()
        self._upkeep_at = now + (SHARED_UPKEEP if store.shared else SOLE_UPKEEP)
        # Not by the store's readers, where it would queue behind callers' slow searches.
        await store.write(self._read_hints)
        for outlet in self.outlets.values():
            outlet.tidy(now)
        self._crew.sender.cut_off_overruns()
        if not self.healthy:
            log.warning("the store is back")
            self.healthy = True

    async def _read_hints(self, db: Session) -> None:
        paused, held, category = await gates.paused(db), await holds.in_force(db), self.parts.config.category
        for outlet in self.outlets.values():
            outlet.paused = outlet.name in paused
        self._crew.claimer.held = {name: why for name, why in held.items() if not category(name).required}
        if self._sends:
            self._crew.claimer.lanes.refresh(await work.lanes(db))
            self._crew.sweeper.look_again()

    def _next_turn(self) -> Turn:
        if self._careful_turns:
            self._careful_turns -= 1
            kind = self._careful_turns % 3  # An event, an envelope or a claim, in rotation.
            post, claims, limit = self._mailbox.take(kind == 2, kind == 1), kind == 0, 1
        else:
            post, claims, limit = self._mailbox.take(8 * TURN_SIZE, TURN_SIZE), True, TURN_SIZE
        # Nothing is claimed past an event that is still waiting: it may withdraw that very call, or stop it.
        claims = claims and self._sends and not self._mailbox.has_letters
        return Turn(post, self._crew if claims else None, limit)

    async def _turn(self) -> None:
        turn = self._next_turn()
        try:
            await self.transact(turn.run)
        except Exception as error:
            turn.withdraw()
            self._upkeep_at = 0  # The hints were moved on by work that was rolled back.
            if isinstance(error, Unavailable):
                self._mailbox.put_back(turn.post)
                raise
            self._isolate(turn, error)
            return
        self._pause = 0
        self._crew.sender.launch(turn.tickets)
        for (_, future), result in zip(turn.post.intakes, turn.admitted, strict=True):
            answer(future, result)
        for _, _, waiter in turn.post.letters:
            answer(waiter, None)

    def _isolate(self, turn: Turn, error: Exception) -> None:
        """Something in the turn broke the code. Take things one at a time until it shows, and fail only it."""
        if turn.limit > 1:
            self._careful_turns = 6 * (len(turn.post) + len(turn.touched) + 1)
            self._mailbox.put_back(turn.post)
            return
        log.error("a notification could not be written", exc_info=error)
        for _, future in turn.post.intakes:
            answer(future, error)
        for _, _, waiter in turn.post.letters:
            answer(waiter, error)
        if not (turn.post or turn.touched) or any(isinstance(event, Broke) for _, event, _ in turn.post.letters):
            raise error
        if not turn.post.intakes:
            for row_id in turn.touched:
                self._mailbox.add_letter((row_id, Broke(f"Tidings failed on it: {type(error).__name__}"), None))

    async def _weather(self, error: Exception) -> None:
        """Callers are told to try again and claims stop. Outcomes are kept until they can be written."""
        if not isinstance(error, Unavailable):
            log.error("the engine failed, and will go on", exc_info=error)
        elif self.healthy:
            log.error("the store has failed; nothing is accepted or sent until it is back: %s", error)
        self.healthy, self._upkeep_at = False, 0
        self._lease.note_trouble()
        self._mailbox.refuse_callers(Unavailable("the store cannot be used just now"))
        self._pause = min(2 * self._pause or 0.05, LONGEST_PAUSE)
        await asyncio.sleep(self._pause)
