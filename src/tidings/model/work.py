"""The queue's view of a notification: one row for each live attempt, and one for its timer."""

from typing import NamedTuple

from tidings.model.state import Attempt, State
from tidings.model.words import PRIORITIES, Channel

TIMER_SLOT = -1


class Lane(NamedTuple):
    """Work that wants the same providers, equally urgently.

    A lane names the providers that it excludes, so one that is added later serves its backlog too.
    """

    rank: int
    channel: Channel
    excluded: tuple[str, ...]
    can_move_on: bool
    category: str = ""  # Only of email, which can be held by category.
    endpoint: str = ""  # Set on work that was moved aside because its endpoint had no room.

    @property
    def critical(self) -> bool:
        return self.rank == 0

    @property
    def name(self) -> str:
        excluded = ",".join(self.excluded)
        return f"{self.rank}|{self.channel}|{excluded}|{self.can_move_on:d}|{self.endpoint}|{self.category}"

    @classmethod
    def named(cls, name: str) -> "Lane":
        rank, channel, excluded, can_move_on, endpoint, category = name.split("|", 5)
        names = tuple(filter(None, excluded.split(",")))
        return cls(int(rank), channel, names, can_move_on == "1", category, endpoint)  # type: ignore[arg-type]


class Work(NamedTuple):
    lane: Lane | None
    due_at: float | None
    deadline_at: float | None  # When policy must look at it, whether or not its lane has room.
    owner: int | None


def lane_of(attempt: Attempt, state: State) -> Lane:
    category = state.plan.category if attempt.channel == "email" else ""
    return Lane(PRIORITIES.index(state.plan.priority), attempt.channel, attempt.excluded, attempt.can_move_on, category)


def work_for(state: State) -> dict[int, Work]:
    """The rows that the state calls for, by slot. Nothing else decides what is in the queue."""
    rows = {}
    for slot, attempt in enumerate(state.attempts):
        if attempt.stage == "waiting":
            rows[slot] = Work(lane_of(attempt, state), attempt.due_at, attempt.yield_at or attempt.deadline, None)
        elif attempt.stage == "sending":
            rows[slot] = Work(None, None, None, attempt.calls[-1].node)
        elif attempt.stage == "awaiting":
            rows[slot] = Work(None, None, attempt.due_at, None)
    if state.wake_at is not None:
        rows[TIMER_SLOT] = Work(None, None, state.wake_at, None)
    return rows
