"""A circuit breaker: it opens on failures, cools, and lets one probe decide."""

from collections import deque

from tidings.config.provider import BreakerSettings

BUCKETS = 10


class Breaker:
    __slots__ = ("_buckets", "_cooldown", "_settings", "_streak", "open_until", "probing")

    def __init__(self, settings: BreakerSettings) -> None:
        self._settings = settings
        self._buckets: deque[list[int]] = deque()  # Of [number, calls, failures].
        self._streak = 0
        self._cooldown = float(settings.cooldown)
        self.open_until: float | None = None  # Stays set until a probe succeeds.
        self.probing = False

    def record(self, now: float, *, failed: bool) -> None:
        """Count an ordinary call. Those that were already out when it opened change nothing."""
        if self.open_until is not None:
            return
        number = int(now * BUCKETS / self._settings.window)
        if not self._buckets or self._buckets[-1][0] != number:
            self._buckets.append([number, 0, 0])
            while self._buckets[0][0] <= number - BUCKETS:
                self._buckets.popleft()
        self._buckets[-1][1] += 1
        if not failed:
            self._streak = 0
            return
        self._buckets[-1][2] += 1
        self._streak += 1
        calls, failures = (sum(bucket[column] for bucket in self._buckets) for column in (1, 2))
        # Without the streak, half a window of healthy traffic would have to be outweighed first.
        if min(self._streak, failures) >= 2 * self._settings.min_calls or (
            calls >= self._settings.min_calls and failures >= self._settings.failure_rate * calls
        ):
            self.trip(now)

    def record_probe(self, now: float, *, failed: bool) -> None:
        if failed:
            self._cooldown = min(2 * self._cooldown, max(self._settings.max_cooldown, self._settings.cooldown))
            self.trip(now)
        else:
            self.open_until, self._cooldown = None, float(self._settings.cooldown)

    def trip(self, now: float) -> None:
        self.open_until = now + self._cooldown
        self._buckets.clear()
        self._streak = 0
