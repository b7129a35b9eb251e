"""One shared transaction: apply what has happened, admit what has arrived, and claim what can be sent."""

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
    """With a `limit` of one it touches one notification, so that a failure can be laid at its door."""

    def __init__(self, post: Post, crew: Crew | None, limit: int) -> None:
        self.post = post
        self._crew = crew
        self._limit = limit
        self.admitted: list[Admitted | Refusal] = []
        self.tickets: list[Ticket] = []
        self.touched: dict[int, object] = {}

    async def run(self, ledger: Ledger) -> None:
        self.withdraw()  # The store runs it again after contention.
        self.touched = ledger.held  # type: ignore[assignment]
        await ledger.lock(row_id for row_id, _, _ in self.post.letters)
        for row_id, event, _ in self.post.letters:
            if notification := ledger.held.get(row_id):
                ledger.apply(notification, event)
        await ledger.carry_out_effects()
        if self.post.intakes:
            self.admitted = await admit(ledger, [admission for admission, _ in self.post.intakes])
        if self._crew and self._may_go_on(ledger):
            await self._crew.sweeper.sweep(ledger, self._limit)
        if self._crew and self._may_go_on(ledger):
            await self._crew.claimer.claim(ledger, self._limit, self.tickets)
            await self._crew.composer.gather(ledger.db, self.tickets)

    def withdraw(self) -> None:
        """A commit whose reply was lost may still have happened, so its claims are undone in so many words."""
        while self._crew and self.tickets:
            self._crew.sender.withdraw(self.tickets.pop())

    def _may_go_on(self, ledger: Ledger) -> bool:
        return self._limit > 1 or not (self.post or ledger.held)
