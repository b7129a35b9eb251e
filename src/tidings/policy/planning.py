"""Joins an envelope to its workflow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from tidings.config.settings import Config, UntilEvent, Workflow
from tidings.model.envelope import Envelope
from tidings.model.errors import Refusal, suggestion
from tidings.model.state import Plan
from tidings.model.units import LONGEST
from tidings.model.words import Channel

Fingerprint = Callable[[str], str]  # A keyed hash: a plain one of a six-digit code would give the code away.


def plan_for(envelope: Envelope, config: Config, now: float, fingerprint: Fingerprint) -> Plan:
    workflow = config.workflows.get(envelope.event_type) or _stand_in(envelope, config)
    plan = Plan(
        channels=envelope.channels or workflow.channels,
        due_at=max(envelope.send_at.timestamp(), now) if envelope.send_at else now,
        template=envelope.template_id or workflow.template,
        mode=envelope.mode or workflow.mode,
        priority=envelope.priority or workflow.priority,
        category=workflow.category,
        opt_in=config.category(workflow.category).consent == "opt_in",
        within=workflow.within and float(workflow.within),
        confirm_within=workflow.confirm_within and float(workflow.confirm_within),
        on_unknown=workflow.on_unknown,
        to=envelope.to,
        tenant=envelope.tenant,
        provider=envelope.provider,
        quiet_hours=workflow.quiet_hours,
        sensitive=workflow.sensitive,
    )
    if envelope.provider is not None:
        plan.channels = _channels_of(envelope.provider, plan.channels, config)
    if isinstance(workflow.until, UntilEvent):
        plan.until = workflow.until.event
        plan.match_keys = workflow.until.match
        plan.match = match_key(workflow.until.match, envelope.data, fingerprint)
    else:
        plan.until = workflow.until
    if envelope.expires_at:
        plan.expires_at = max(envelope.expires_at.timestamp(), 0)
    elif workflow.expires_in:
        plan.expires_at = plan.due_at + workflow.expires_in
    _check_times(envelope, plan, now)
    _check_channels(envelope, plan, config)
    return plan


def match_key(keys: Sequence[str], data: Mapping[str, Any], fingerprint: Fingerprint) -> str:
    """What a notification and a success event must agree on. The number 42 agrees with the text "42"."""
    values = {}
    for key in keys:
        if (value := data.get(key)) is None:
            raise Refusal(f"data.{key}", "is required: the workflow's `until` matches on it")
        values[key] = str(value) if isinstance(value, int | float) else value
    return fingerprint(msgspec.json.encode(values, order="sorted").decode()) if values else ""


def _stand_in(envelope: Envelope, config: Config) -> Workflow:
    if not envelope.channels or not (envelope.content or envelope.template_id or envelope.channels == ("webhook",)):
        raise Refusal(
            "event_type",
            f"no workflow is named `{envelope.event_type}`, and the envelope does not name its own"
            f" `channels` and `content`{suggestion(envelope.event_type, config.workflows)}",
        )
    return Workflow(channels=envelope.channels)


def _channels_of(provider: str, channels: tuple[Channel, ...], config: Config) -> tuple[Channel, ...]:
    if provider not in config.providers:
        raise Refusal("provider", f"no provider is named `{provider}`{suggestion(provider, config.providers)}")
    if served := tuple(channel for channel in channels if provider in config.routes[channel]):
        return served
    raise Refusal("provider", f"`{provider}` is not listed for {' or '.join(channels)}")


def _check_times(envelope: Envelope, plan: Plan, now: float) -> None:
    if plan.due_at > now + LONGEST:
        raise Refusal("send_at", "is more than ten years away")
    if envelope.expires_at and envelope.send_at and envelope.expires_at <= envelope.send_at:
        raise Refusal("expires_at", "must be after `send_at`")
    if plan.expires_at is not None:
        plan.expires_at = min(plan.expires_at, plan.due_at + LONGEST)


def _check_channels(envelope: Envelope, plan: Plan, config: Config) -> None:
    template = None
    if plan.template is not None and (template := config.templates.get(plan.template)) is None:
        hint = suggestion(plan.template, config.templates)
        raise Refusal("template_id", f"no template is named `{plan.template}`{hint}")
    if envelope.attachments and "email" not in plan.channels:
        raise Refusal("attachments", "go only by email, which is not among the channels")
    if len(set(plan.channels)) < len(plan.channels):
        raise Refusal("channels", "names a channel twice")
    for channel in plan.channels:
        if not config.routes[channel]:
            raise Refusal("channels", f"no provider is configured for {channel}")
        if channel == "webhook" or getattr(envelope.content, channel, None):
            continue
        if template and template.part(channel, None, config.default_locale):
            continue
        if template is None:
            raise Refusal(f"content.{channel}", "is required, since there is no template")
        field = "template_id" if envelope.template_id else "channels"
        raise Refusal(field, f"the template `{plan.template}` has no {channel} part")
