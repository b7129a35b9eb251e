"""What waits in memory for the next turn: envelopes to admit, and events to apply."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any

from tidings.engine.admit import Admission, Admitted
from tidings.model.errors import Overloaded
from tidings.model.events import Event

WAITING_LIMIT = 50_000

# A failure is the future's result rather than its exception, so that a batch can report each item's own.
Intake = tuple[Admission, "asyncio.Future[Admitted | Exception]"]
Letter = tuple[int, Event, "asyncio.Future[Exception | None] | None"]


@dataclass
class Post:
    """One turn's share."""

    intakes: list[Intake]
    letters: list[Letter]

    def __len__(self) -> int:
        return len(self.intakes) + len(self.letters)


class Mailbox:
    def __init__(self) -> None:
        self._urgent: deque[Intake] = deque()
        self._intakes: deque[Intake] = deque()
        self._letters: deque[Letter] = deque()

    def __bool__(self) -> bool:
        return bool(self._urgent or self._intakes or self._letters)

    @property
    def has_letters(self) -> bool:
        return bool(self._letters)

    def add_intake(self, admission: Admission) -> "asyncio.Future[Admitted | Exception]":
        future: asyncio.Future[Admitted | Exception] = asyncio.get_running_loop().create_future()
        queue = self._urgent if admission.plan.priority == "critical" else self._intakes
        if len(queue) < WAITING_LIMIT:
            queue.append((admission, future))
        else:
            future.set_result(Overloaded(None, "more is arriving than can be stored; try again shortly"))
        return future

    def add_letter(self, letter: Letter) -> None:
        self._letters.append(letter)

    def take(self, letters: int, room: int) -> Post:
        """`room` is for notifications to admit. An envelope is never split, so its last may overfill it."""
        post = Post([], [self._letters.popleft() for _ in range(min(len(self._letters), letters))])
        for queue in (self._urgent, self._intakes):
            while queue and room > 0:
                post.intakes.append(queue.popleft())
                room -= len(post.intakes[-1][0].addressees)
        return post

    def put_back(self, post: Post) -> None:
        self._urgent.extendleft(reversed(post.intakes))
        self._letters.extendleft(reversed(post.letters))

    def refuse_callers(self, error: Exception) -> None:
        """Answer everyone who can try again. Outcomes have no caller, so they are kept."""
        for queue in (self._urgent, self._intakes):
            while queue:
                answer(queue.popleft()[1], error)
        for _, _, future in self._letters:
            answer(future, error)
        self._letters = deque(letter for letter in self._letters if letter[2] is None)


def answer(future: "asyncio.Future[Any] | None", result: object) -> None:
    if future is not None and not future.done():
        future.set_result(result)
