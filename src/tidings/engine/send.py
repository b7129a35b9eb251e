"""Makes the calls. A sender reports facts; it never writes, and no transaction is open while it waits."""

import asyncio
import logging
from collections.abc import Callable, Iterable

from tidings.engine.claim import Ticket
from tidings.engine.compose import Composer
from tidings.engine.lease import Lease
from tidings.model.clock import Clock
from tidings.model.events import Returned, Withdrawn
from tidings.model.outcome import Outcome, refused
from tidings.model.sms import segments
from tidings.templates.library import RenderError

log = logging.getLogger(__name__)

# Adapters keep their own timeouts. This is for one that does not.
OVERRUN_TIMEOUTS, OVERRUN_SECONDS = 3, 5


class Sender:
    def __init__(
        self, composer: Composer, lease: Lease, clock: Clock, report: Callable[[Ticket, Returned | Withdrawn], None]
    ) -> None:
        self._composer = composer
        self._lease = lease
        self._clock = clock
        self._report = report
        self.calls: dict[asyncio.Task[None], float] = {}  # Each with the loop time at which it is given up.

    def launch(self, tickets: Iterable[Ticket]) -> None:
        loop = asyncio.get_running_loop()
        started = loop.time()
        for ticket in tickets:
            limit = started + OVERRUN_TIMEOUTS * ticket.outlet.settings.timeout + OVERRUN_SECONDS
            self.calls[loop.create_task(self._send(ticket))] = limit

    def release(self, ticket: Ticket, outcome: Outcome | None = None) -> None:
        """Give back the slot and report nothing, which is all that a call that was never recorded needs."""
        ticket.outlet.release(self._clock.now(), ticket.endpoint, outcome, probe=ticket.probe)

    def withdraw(self, ticket: Ticket) -> None:
        """Give back the slot of a call that may have been recorded, and will not be made."""
        self._finish(ticket, None, 1)

    def cut_off_overruns(self) -> None:
        now = asyncio.get_running_loop().time()
        for task, limit in self.calls.items():
            if now > limit:
                task.cancel()

    async def _send(self, ticket: Ticket) -> None:
        outcome, units, now = None, 1, self._clock.now()
        try:
            if self._lease.holds(ticket.node, now) and now < ticket.expires_at:
                delivery = self._composer.compose(ticket)
                if delivery.channel == "sms":
                    units = segments(delivery.content.body)
                outcome = await ticket.outlet.adapter.send(delivery)
        except RenderError as error:
            outcome = refused(str(error), code="bad_template")
        except asyncio.CancelledError:
            outcome = Outcome("unknown", message="the call overran its timeout, and was cut off", timed_out=True)
        except Exception as error:
            log.exception("sending %s by %s broke the code", ticket.notification.notification_id, ticket.outlet.name)
            outcome = refused(f"Tidings failed on it: {type(error).__name__}", code="internal_error")
        del self.calls[asyncio.current_task()]  # type: ignore[arg-type]
        self._finish(ticket, outcome, units)

    def _finish(self, ticket: Ticket, outcome: Outcome | None, units: int) -> None:
        self.release(ticket, outcome)
        place = (ticket.slot, ticket.call, ticket.node)
        self._report(ticket, Returned(*place, outcome, units) if outcome else Withdrawn(*place))
