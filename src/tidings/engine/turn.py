"""One shared transaction: apply what has happened, admit what has arrived, and claim what can be sent."""

from collections.abc import Collection
from dataclasses import dataclass

from tidings.engine.admit import Admitted, admit
from tidings.engine.claim import Claimer, Ticket
from tidings.engine.compose import Composer
from tidings.engine.ledger import Ledger
from tidings.engine.mailbox import Post
from tidings.engine.send import Sender
from tidings.engine.sweep import Sweeper
from tidings.model.errors import Refusal


@dataclass(frozen=True)
class Crew:
    """The parts of the engine that move work along."""

    claimer: Claimer
    sweeper: Sweeper
    composer: Composer
    sender: Sender


class Turn:
    """`limit` bounds a sweep and each lane's claims. At one, the crew touches one notification in all."""

    def __init__(self, post: Post, crew: Crew | None, limit: int) -> None:
        self.post = post
        self._crew = crew
        self.limit = limit
        self.admitted: list[Admitted | Refusal] = []
        self.tickets: list[Ticket] = []
        self.touched: Collection[int] = ()
        self._has_run = False
        self._lanes_before = dict(crew.claimer.lanes.due) if crew else {}

    async def run(self, ledger: Ledger) -> None:
        if self._has_run and self._crew:  # The store rolled it back after contention, and runs it again.
            self._crew.sweeper.look_again()
            self._crew.claimer.lanes.note(self._lanes_before)
            while self.tickets:
                self._crew.sender.release(self.tickets.pop())
        self._has_run = True
        self.touched = ledger.held
        await ledger.lock(row_id for row_id, _, _ in self.post.letters)
        for row_id, event, _ in self.post.letters:
            if notification := ledger.held.get(row_id):
                ledger.apply(notification, event)
        await ledger.carry_out_effects()
        if self.post.intakes:
            self.admitted = await admit(ledger, [admission for admission, _ in self.post.intakes])
        if self._crew:
            await self._crew.sweeper.sweep(ledger, self.limit)
        if self._crew and (self.limit > 1 or not ledger.held):
            await self._crew.claimer.claim(ledger, self.limit, self.tickets)
            await self._crew.composer.gather(ledger.db, self.tickets)

    def withdraw(self) -> None:
        """A commit whose reply was lost may still have happened, so its claims are undone in so many words."""
        while self._crew and self.tickets:
            self._crew.sender.withdraw(self.tickets.pop())
