"""A notification's story in plain words, told from its state."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from tidings.model.clock import moment
from tidings.model.state import Attempt, Call, Notification
from tidings.model.words import Channel


class Entry(Struct, omit_defaults=True):
    at: datetime
    event: str
    detail: str
    channel: Channel | None = None
    provider: str | None = None


def timeline(notification: Notification) -> list[Entry]:
    state, plan = notification.state, notification.state.plan
    route = {"fallback": ", or else ", "parallel": ", ", "ordered": ", then "}[plan.mode].join(plan.channels)
    when = f" at {moment(plan.due_at):%Y-%m-%d %H:%M:%S} UTC" if plan.due_at > notification.created_at + 1 else ""
    numbered = [(0, Entry(moment(notification.created_at), "queued", f"to go by {route}{when}"))]
    numbered += ((note.seq, Entry(moment(note.at), note.event, note.detail, note.channel)) for note in state.notes)
    for attempt in state.attempts:
        for call in attempt.calls:
            numbered += _call_entries(call, attempt)
    entries = [entry for _, entry in sorted(numbered, key=lambda pair: pair[0])]
    if state.done_at is not None:
        # Receipts can come after the end.
        place = sum(entry.at <= moment(state.done_at) for entry in entries)
        entries.insert(place, Entry(moment(state.done_at), "done", "nothing more will be sent"))
    if state.dead_at is not None and state.end:
        entries.append(
            Entry(max(moment(state.dead_at), entries[-1].at), "dead_letter", f"{state.end.reason}: {state.end.detail}")
        )
    return entries


def _call_entries(call: Call, attempt: Attempt) -> Iterator[tuple[int, Entry]]:
    if (outcome := call.outcome) is None:
        event, detail = "sending", "the call is in flight"
    elif outcome.local:
        event, detail = "not_sent", outcome.message
    else:
        event, detail = outcome.kind, _words(outcome.status, outcome.code, outcome.message, outcome.vendor_id)
    yield call.seq, Entry(moment(call.at), event, detail, attempt.channel, call.provider)
    for signal in call.signals:
        receipt = signal.receipt
        detail = _words(receipt.kind, receipt.code, receipt.message)
        yield signal.seq, Entry(moment(signal.at), "receipt", detail, attempt.channel, call.provider)


def _words(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)
