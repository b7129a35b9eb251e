"""Works through many notifications a few at a time, so that live sends go on meanwhile."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import TypeVar

from tidings.engine.core import Engine
from tidings.engine.ledger import Ledger
from tidings.model.state import Notification

T = TypeVar("T")
BATCH = 200

FindIds = Callable[[int, int], Awaitable[list[int]]]  # After an id, and up to a limit.


async def id_batches(find: FindIds) -> AsyncIterator[list[int]]:
    after = 0
    while ids := await find(after, BATCH):
        yield ids
        after = ids[-1]


async def change_each(engine: Engine, find: FindIds, change: Callable[[Ledger, Notification], T]) -> AsyncIterator[T]:
    """Lock and change each notification that is found, and yield what `change` returned once it is on disk."""

    async def change_batch(ids: list[int], ledger: Ledger) -> list[T]:
        return [change(ledger, notification) for notification in await ledger.lock(ids)]

    async for ids in id_batches(find):
        for result in await engine.transact(partial(change_batch, ids)):
            yield result
