"""Matches due work to providers that have room, most urgent first, and only into free slots."""

import math
from collections.abc import Mapping

from msgspec import Struct

from tidings.config.settings import Config
from tidings.engine.lanes import Lanes
from tidings.engine.ledger import Ledger, Slot
from tidings.engine.outlets import Outlet
from tidings.model.events import Blocked, Claim
from tidings.model.recipient import Recipient
from tidings.model.state import Notification
from tidings.model.work import Lane
from tidings.policy.recovery import confirm_limit
from tidings.store import work

# How much more of a backlog a turn takes than has just joined it. Each call costs the event loop time, and a login
# code waits behind those that were started together.
BACKLOG_STEP = 64


class Ticket(Struct, gc=False):
    """A call that has been recorded, and holds a slot."""

    notification: Notification
    slot: int
    call: int
    node: int
    outlet: Outlet
    endpoint: str
    probe: bool
    recipient: Recipient
    expires_at: float
    payload: bytes = b""


class Claimer:
    def __init__(self, config: Config, outlets: Mapping[str, Outlet]) -> None:
        self.lanes = Lanes()
        self.held: Mapping[str, str] = {}  # Categories whose email is held, and why.
        self._lane_names = config.lane_names
        self._routes = {channel: [outlets[name] for name in names] for channel, names in config.routes.items()}

    def next_at(self, now: float) -> float:
        """When a claim could next get anywhere. A call that returns may bring that forward."""
        earliest = self.lanes.ring(now)
        for lane, due_at in list(self.lanes.due.items()):
            if due_at <= now:
                outlets = self._outlets(lane)
                if self._appetite(lane, outlets, now):
                    return now
                opening = (outlet.gate_for(lane.endpoint).opens_at() for outlet in outlets if not outlet.paused)
                due_at = min((at for at in opening if at > now), default=math.inf)
                if lane.endpoint and not any(self._endpoint_has_room(outlet, lane, now) for outlet in outlets):
                    self.lanes.rest(lane, due_at)
            earliest = min(earliest, due_at)
        return earliest

    async def claim(self, ledger: Ledger, limit: int, tickets: list[Ticket]) -> None:
        """Adds to `tickets` as it goes, so that the caller can give their slots back if the commit fails."""
        now = ledger.now
        self.lanes.ring(now)
        stored = {lane: due_at for lane, due_at in self.lanes.due.items() if due_at <= now}
        fresh = ledger.due_by_lane()
        for lane in sorted(stored.keys() | fresh.keys(), key=lambda lane: (lane.rank, stored.get(lane, now), lane)):
            outlets = self._outlets(lane)
            candidates = fresh.get(lane, [])
            wanted = min(self._appetite(lane, outlets, now), limit, BACKLOG_STEP + len(candidates))
            if not wanted:
                continue
            if lane in stored:
                rows = await work.due(ledger.db, lane, now, wanted)
                drained = len(rows) < wanted
                self.lanes.set(lane, await work.next_due(ledger.db, lane, now) if drained else rows[-1][1])
                candidates = await ledger.adopt(rows) + (candidates if drained else [])
            for candidate in candidates:
                self._place(candidate, lane, outlets, ledger, tickets)
            if limit == 1 and ledger.held:
                return  # A failed turn is being narrowed down to one notification.

    def obstacle(self, lane: Lane, address: str, now: float) -> str | None:
        """Why work in this lane cannot go now, other than for want of a free slot."""
        if lane.category in self.held:
            return f"{lane.category} email is held: {self.held[lane.category]}"
        troubles = [outlet.trouble(now, address) for outlet in self._outlets(lane)]
        return "; ".join(filter(None, troubles)) if all(troubles) else None

    def _outlets(self, lane: Lane) -> list[Outlet]:
        outlets = self._routes[lane.channel]
        return (
            [outlet for outlet in outlets if self._lane_names[outlet.name] not in lane.excluded]
            if lane.excluded
            else outlets
        )

    def _appetite(self, lane: Lane, outlets: list[Outlet], now: float) -> int:
        """How many of the lane's rows are worth fetching."""
        if lane.category in self.held:
            return 0
        if self._is_blocked(lane, lane.endpoint, outlets, now):
            return 2**31
        return sum(outlet.room(now, lane.endpoint, critical=lane.critical) for outlet in outlets)

    @staticmethod
    def _is_blocked(lane: Lane, endpoint: str, outlets: list[Outlet], now: float) -> bool:
        return not outlets or (lane.can_move_on and all(outlet.is_down(now, endpoint) for outlet in outlets))

    @staticmethod
    def _endpoint_has_room(outlet: Outlet, lane: Lane, now: float) -> bool:
        return outlet.gate_for(lane.endpoint).room(now, critical=lane.critical) > 0

    def _place(self, candidate: Slot, lane: Lane, outlets: list[Outlet], ledger: Ledger, tickets: list[Ticket]) -> None:
        notification, slot = candidate
        attempts, now = notification.state.attempts, ledger.now
        if slot >= len(attempts) or (attempt := attempts[slot]).stage != "waiting":
            return
        endpoint = outlets[0].endpoint_of(attempt.address) if outlets else ""
        outlet = _first_with_room(outlets, endpoint, lane, now)
        if outlet is None:
            if self._is_blocked(lane, endpoint, outlets, now):
                ledger.apply(notification, Blocked(slot, tuple(outlet.name for outlet in outlets)))
            elif endpoint and (lane.endpoint or any(each.room(now, "", critical=lane.critical) for each in outlets)):
                ledger.park(notification, slot, lane._replace(endpoint=endpoint))
            return
        probe, call = outlet.gate_for(endpoint).is_open, len(attempt.calls)
        ledger.apply(notification, Claim(slot, outlet.name, ledger.node, probe))
        if len(attempt.calls) > call:
            facts = ledger.people.facts(notification, [])
            # Left in the vendor's queue past its confirmation time, it would arrive after its own fallback.
            expires_at = min(attempt.deadline, now + (confirm_limit(attempt, notification, facts) or math.inf))
            outlet.take(now, endpoint)
            tickets.append(
                Ticket(notification, slot, call, ledger.node, outlet, endpoint, probe, facts.recipient, expires_at)
            )


def _first_with_room(outlets: list[Outlet], endpoint: str, lane: Lane, now: float) -> Outlet | None:
    stalled = None
    for outlet in outlets:
        if outlet.room(now, endpoint, critical=lane.critical):
            if len(outlets) == 1 or not outlet.gate_for(endpoint).is_stalled(now):
                return outlet
            stalled = stalled or outlet
    return stalled
