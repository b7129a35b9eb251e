"""How many calls a provider, or one webhook endpoint, has room for just now."""

import math

from tidings.config.provider import ProviderSettings
from tidings.model.outcome import Outcome
from tidings.model.words import LEVELS
from tidings.policy.breaker import Breaker
from tidings.policy.recovery import THROTTLE_PATIENCE

SMALL_WINDOW = 2
RATE_SLACK = 0.05  # Time that a late timer may make up. It is also the largest burst.
DEFAULT_HOLD = 1.0
STALL_CALLS, STALL_SECONDS = 10, 0.5
TIMEOUTS_TO_TRIP = 5


def critical_reserve(concurrency: int) -> int:
    return max(concurrency // 10, concurrency >= 4)


class Gate:
    __slots__ = (
        "_heard_at", "_held_until", "_next_send", "_peak", "_settings", "_throttled_since", "_timeouts",
        "breaker", "failing", "in_flight", "used_at", "window",
    )  # fmt: skip

    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self.breaker: Breaker | None = None if settings.per_endpoint else Breaker(settings.breaker)
        self.window = min(SMALL_WINDOW, settings.concurrency) if settings.per_endpoint else settings.concurrency
        self.in_flight = self._peak = self._timeouts = 0
        self.failing = False  # Its last call failed.
        self.used_at = self._heard_at = self._held_until = self._next_send = 0.0
        self._throttled_since: float | None = None

    @property
    def is_open(self) -> bool:
        return self.breaker is not None and self.breaker.open_until is not None

    def is_down(self, now: float) -> bool:
        """Work that has anywhere else to go should go there."""
        since = self._throttled_since
        return self.is_open or (since is not None and since + THROTTLE_PATIENCE <= now < self._held_until)

    def is_throttled(self, now: float) -> bool:
        return now < self._held_until

    def is_stalled(self, now: float) -> bool:
        """Many calls are out and none has come back: it may have hung, long before a timeout says so."""
        return self.in_flight >= STALL_CALLS and now - self._heard_at > STALL_SECONDS

    def is_pristine(self) -> bool:
        """Nothing is known of it that a new gate would not assume."""
        return not self.in_flight and self._peak <= 1 and self.breaker is None and self._settings.rate is None

    def opens_at(self) -> float:
        """Before this time it has no room, whatever calls return."""
        cooled_at = (self.breaker and self.breaker.open_until) or 0
        return max(self._held_until, self._next_send, cooled_at)

    def room(self, now: float, *, critical: bool) -> int:
        if now < self.opens_at():
            return 0
        if self.breaker and self.breaker.open_until is not None:
            return int(not self.breaker.probing and self.in_flight < self._settings.concurrency)
        reserve = min(critical_reserve(self._settings.concurrency), self.window)
        slots = min(self.window, self._settings.concurrency - reserve) + (reserve if critical else 0)
        room = slots - self.in_flight
        if rate := self._settings.rate:
            room = min(room, 1 + math.floor(min(now - self._next_send, RATE_SLACK) * rate))
        return max(room, 0)

    def take(self, now: float) -> None:
        if not self.in_flight and not self._timeouts:
            self._heard_at = now
        self.in_flight += 1
        self.used_at = now
        self._peak = max(self._peak, self.in_flight)
        if rate := self._settings.rate:
            slack = math.floor(RATE_SLACK * rate) / rate
            self._next_send = max(self._next_send, now - slack) + 1 / rate
        if self.breaker and self.breaker.open_until is not None:
            self.breaker.probing = True

    def release(self, now: float, outcome: Outcome | None, *, probe: bool) -> None:
        """Free a slot, and learn from the outcome. There is none when the call was never made."""
        self.in_flight -= 1
        if probe and self.breaker:
            self.breaker.probing = False
        if outcome is None or outcome.local:
            return
        if outcome.timed_out:
            self._timeouts += 1
        else:
            self._timeouts, self._heard_at = 0, now
        ours = outcome.scope != "destination"
        self.failing = ours and outcome.kind in ("transient", "vendor", "unknown")
        if ours and outcome.kind == "throttled":
            self._throttle(now, outcome.retry_after)
            return
        self._throttled_since = None
        if outcome.kind in LEVELS and self.window < min(2 * self._peak, self._settings.concurrency):
            self.window += 1
        elif outcome.timed_out and self._settings.per_endpoint:
            self.window = 1
        self._judge(now, probe=probe)

    def _throttle(self, now: float, retry_after: float | None) -> None:
        self.breaker = self.breaker or Breaker(self._settings.breaker)
        if now >= self._held_until:  # The calls that were out together narrow it once.
            self.window = max(1, min(self.window, self.in_flight + 1) // 2)
        self._held_until = max(self._held_until, now + min(retry_after or DEFAULT_HOLD, THROTTLE_PATIENCE))
        self._throttled_since = self._throttled_since or now

    def _judge(self, now: float, *, probe: bool) -> None:
        if self.breaker is None:
            if not self.failing:
                return
            self.breaker = Breaker(self._settings.breaker)
        if probe:
            self.breaker.record_probe(now, failed=self.failing)
            self.window = min(SMALL_WINDOW, self._settings.concurrency)
        elif self._settings.per_endpoint and self._timeouts >= TIMEOUTS_TO_TRIP and not self.is_open:
            self.breaker.trip(now)
        else:
            self.breaker.record(now, failed=self.failing)
