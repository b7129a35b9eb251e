"""The receiver's side of the ledger."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from tidings.sandbox.vendor import Received, Vendor


def webhook_notification(received: Received) -> str:
    return str(received.message["notification_id"])


class Arrivals:
    """When each notification reached a sandbox vendor, repeats included."""

    def __init__(self, vendor: Vendor, notification_of: Callable[[Received], str] = webhook_notification) -> None:
        self._unread = vendor.received = deque()  # A vendor's own record drops the oldest.
        self._notification_of = notification_of
        self._times: dict[str, list[float]] = defaultdict(list)

    def times(self) -> dict[str, list[float]]:
        while self._unread:
            received = self._unread.popleft()
            self._times[self._notification_of(received)].append(received.at)
        return self._times

    def distinct(self) -> int:
        return len(self.times())

    def repeats(self) -> dict[str, int]:
        return {name: len(times) - 1 for name, times in self.times().items() if len(times) > 1}

    def missing(self, ids: Iterable[str]) -> set[str]:
        return set(ids) - self.times().keys()
