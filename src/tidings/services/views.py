"""A notification as callers see it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from tidings.model.clock import moment
from tidings.model.outcome import OutcomeKind, ReceiptKind
from tidings.model.state import Attempt, Call, Notification, State
from tidings.model.words import MILESTONES, Channel, Priority, Status
from tidings.services.timeline import Entry, timeline

Obstacle = Callable[[Attempt, State], str | None]


class ReceiptView(Struct):
    at: datetime
    event: ReceiptKind
    code: str | None
    message: str


class CallView(Struct):
    """One request to one provider. Its `outcome` is null while it is in flight."""

    provider: str
    at: datetime
    outcome: OutcomeKind | None
    status_code: int | None
    code: str | None
    message: str
    vendor_id: str | None
    cost: float
    receipts: list[ReceiptView]


class AttemptView(Struct):
    """A notification on one channel to one destination. `waiting_for` is what holds it up, if anything does."""

    key: str
    channel: Channel
    destination: str
    status: str
    reason: str | None
    next_try_at: datetime | None
    waiting_for: str | None
    calls: list[CallView]


class Summary(Struct):
    """`done` says that nothing more will be sent. `reason` is a code, and `detail` puts it in words."""

    notification_id: str
    recipient_id: str
    event_type: str
    priority: Priority
    created_at: datetime
    status: Status
    reason: str | None
    detail: str | None
    done: bool
    done_at: datetime | None


class History(Summary):
    attempts: list[AttemptView]
    timeline: list[Entry]


def summary(notification: Notification) -> Summary:
    state = notification.state
    return Summary(
        notification.notification_id,
        notification.recipient_id,
        notification.event_type,
        state.plan.priority,
        moment(notification.created_at),
        state.status,
        state.end.reason if state.end else None,
        state.end.detail if state.end else None,
        state.done_at is not None,
        None if state.done_at is None else moment(state.done_at),
    )


def history(notification: Notification, obstacle: Obstacle | None = None) -> History:
    attempts = [_attempt(attempt, notification, obstacle) for attempt in notification.state.attempts]
    return History(**asdict(summary(notification)), attempts=attempts, timeline=timeline(notification))


def event_view(notification: Notification, payload: bytes) -> dict[str, Any]:
    """The envelope, less its recipients and the bytes of its attachments."""
    if notification.state.plan.sensitive:
        return {"event_type": notification.event_type}
    event: dict[str, Any] = msgspec.json.decode(payload)
    for attachment in event.get("attachments", ()):
        del attachment["content"]
    return event


def _attempt(attempt: Attempt, notification: Notification, obstacle: Obstacle | None) -> AttemptView:
    next_try_at = moment(attempt.due_at) if attempt.stage == "waiting" and attempt.due_at else None
    return AttemptView(
        notification.attempt_key(attempt),
        attempt.channel,
        attempt.address,
        _attempt_status(attempt),
        attempt.end.reason if attempt.end else None,
        next_try_at,
        obstacle(attempt, notification.state) if obstacle and next_try_at else None,
        [_call(call) for call in attempt.calls],
    )


def _attempt_status(attempt: Attempt) -> str:
    if attempt.level:
        return MILESTONES[attempt.level - 1]
    if attempt.stage != "closed":
        return {"waiting": "queued", "sending": "sending", "awaiting": "unknown"}[attempt.stage]
    if any(signal.receipt.kind == "bounced" for call in attempt.calls[-1:] for signal in call.signals):
        return "bounced"
    return attempt.end.kind if attempt.end and attempt.end.kind != "unconfirmed" else "failed"


def _call(call: Call) -> CallView:
    receipts = [
        ReceiptView(moment(each.at), each.receipt.kind, each.receipt.code, each.receipt.message)
        for each in call.signals
    ]
    view = CallView(call.provider, moment(call.at), None, None, None, "", None, call.cost or 0, receipts)
    if said := call.outcome:
        view.outcome, view.status_code, view.code = said.kind, said.status, said.code
        view.message, view.vendor_id = said.message, said.vendor_id
    return view
