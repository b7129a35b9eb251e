"""Says what an envelope would come to, by running the server's own policy on a copy that is never stored."""

import asyncio
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.engine.admit import Addressee, Admission, recipient_for
from tidings.engine.compose import content_for
from tidings.engine.core import Engine
from tidings.engine.people import People
from tidings.model.clock import moment
from tidings.model.content import Content, SmsContent
from tidings.model.envelope import Envelope
from tidings.model.events import Wake
from tidings.model.sms import segments
from tidings.model.state import STATE_VERSION, Attempt, End, Notification, Plan, State
from tidings.model.words import Channel, Mode, Priority
from tidings.policy.decide import decide
from tidings.policy.facts import Facts
from tidings.policy.routing import remaining
from tidings.services.accept import admission_for
from tidings.store import erased
from tidings.templates.library import RenderError


class Route(Struct):
    """The first of `providers` would carry it, and the rest stand by. `waiting_for` is what holds all of them up."""

    destination: str
    providers: list[str]
    at: datetime
    cost: float
    waiting_for: str | None


class ChannelPlan(Struct):
    """A `fallback` channel is sent only when those before it fail, or have not reached `until` by its time."""

    channel: Channel
    verdict: Literal["send", "fallback", "skip"]
    reason: str | None = None
    detail: str | None = None
    routes: list[Route] = []
    content: dict[str, Any] | None = None
    segments: int | None = None


class RecipientPlan(Struct):
    """`cost` is that of the channels whose verdict is `send`."""

    recipient_id: str
    cost: float
    channels: list[ChannelPlan]


class Explanation(Struct):
    """A `sensitive` workflow's content is left out."""

    event_type: str
    category: str
    mode: Mode
    priority: Priority
    until: str
    cost: float
    recipients: list[RecipientPlan]


async def explain(engine: Engine, envelope: Envelope) -> Explanation:
    parts = engine.parts
    admission, now = admission_for(envelope, parts), parts.clock.now()
    plan, ids = admission.plan, [each.recipient_id for each in admission.addressees]
    people, gone = People(parts.store, parts, now), await erased.among(parts.store, parts.vault, ids)
    await people.load_recipients(ids)
    for each in admission.addressees:
        known = people.find(each.recipient_id)
        people.assume(recipient_for(each, known, plan, parts.vault, now, erased=each.recipient_id in gone))
    drafts = [
        _draft(admission, each, index, parts.config_version, now) for index, each in enumerate(admission.addressees)
    ]
    await people.load_for(drafts)
    plans = []
    for draft in drafts:
        plans.append(_recipient_plan(draft, people.facts(draft, []), admission.payload, engine))
        await asyncio.sleep(0)  # A thousand recipients must not hold up live sends.
    cost = round(sum(each.cost for each in plans), 6)
    return Explanation(envelope.event_type, plan.category, plan.mode, plan.priority, plan.until, cost, plans)


def _draft(admission: Admission, addressee: Addressee, index: int, version: int, now: float) -> Notification:
    names = (admission.notification_id, addressee.recipient_id, admission.event_type)
    return Notification(index, *names, now, version, None, None, State(STATE_VERSION, admission.plan))


def _recipient_plan(draft: Notification, facts: Facts, payload: bytes, engine: Engine) -> RecipientPlan:
    plan = draft.state.plan
    channels: list[ChannelPlan] = []
    at = plan.due_at
    for channel in plan.channels:
        # Each channel is decided alone, at the time when its turn would come.
        alone = replace(draft, state=State(STATE_VERSION, replace(plan, channels=(channel,), due_at=at)))
        found = _channel_plan(alone, replace(facts, now=at), payload, engine)
        if found.verdict == "send" and plan.mode == "fallback":
            if any(earlier.verdict == "send" for earlier in channels):
                found.verdict, found.detail = "fallback", _fallback_detail(plan)
            at += (plan.within or 0) / max(len(plan.channels) - 1, 1)
        channels.append(found)
    cost = sum(route.cost for each in channels if each.verdict == "send" for route in each.routes)
    return RecipientPlan(draft.recipient_id, round(cost, 6), channels)


def _fallback_detail(plan: Plan) -> str:
    return "only if the channels before it fail" + (
        f", or have not reached {plan.until} in time" if plan.within else ""
    )


def _channel_plan(draft: Notification, facts: Facts, payload: bytes, engine: Engine) -> ChannelPlan:
    state = draft.state
    (channel,) = state.plan.channels
    decide(Wake(), draft, facts)
    waiting = [attempt for attempt in state.attempts if attempt.stage == "waiting"]
    if not waiting:
        return _skip(channel, state.end)
    try:
        message, _ = content_for(channel, draft, payload, facts.recipient, engine.library, engine.parts, preview=True)
    except RenderError as error:
        return _skip(channel, End("failed", "bad_template", str(error)))
    content = message.content
    found = ChannelPlan(channel, "send", segments=segments(content.body) if isinstance(content, SmsContent) else None)
    found.routes = [_route(attempt, state, found.segments or 1, facts, engine) for attempt in waiting]
    found.content = None if state.plan.sensitive else _shown(content)
    if deferral := next((note for note in state.notes if note.event == "deferred"), None):
        found.reason, found.detail = "quiet_hours", deferral.detail
    return found


def _skip(channel: Channel, end: End | None) -> ChannelPlan:
    if end is None or end.reason == "no_destination":
        return ChannelPlan(channel, "skip", "no_destination", f"the recipient has no {channel} destination")
    return ChannelPlan(channel, "skip", end.reason, end.detail)


def _shown(content: Content) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(content)
    return fields


def _route(attempt: Attempt, state: State, units: int, facts: Facts, engine: Engine) -> Route:
    now = engine.parts.clock.now()
    providers = remaining(attempt, state.plan, facts)
    providers.sort(key=lambda name: engine.outlets[name].trouble(now, attempt.address) is not None)
    cost = facts.config.providers[providers[0]].cost_on(attempt.channel) * units
    return Route(
        attempt.address, providers, moment(attempt.due_at or now), round(cost, 6), engine.obstacle(attempt, state)
    )
