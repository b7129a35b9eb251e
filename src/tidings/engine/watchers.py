"""Lets a request wait for a notification to change."""

import asyncio
from collections.abc import Iterator
from collections.abc import Set as AbstractSet
from contextlib import contextmanager


class Watchers:
    def __init__(self) -> None:
        self._bells: dict[int, list[asyncio.Event]] = {}
        self.closed = False  # The server is stopping, so nobody should go on waiting.

    @contextmanager
    def watching(self, row_ids: list[int]) -> Iterator[asyncio.Event]:
        bell = asyncio.Event()
        for row_id in row_ids:
            self._bells.setdefault(row_id, []).append(bell)
        try:
            yield bell
        finally:
            for row_id in row_ids:
                self._bells[row_id].remove(bell)
                if not self._bells[row_id]:
                    del self._bells[row_id]

    def notify(self, row_ids: AbstractSet[int]) -> None:
        for row_id in self._bells.keys() & row_ids:
            for bell in self._bells[row_id]:
                bell.set()

    def close(self) -> None:
        self.closed = True
        self.notify(self._bells.keys())
