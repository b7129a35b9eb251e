"""Takes envelopes in. When one is accepted, it is on disk."""

import asyncio
import hashlib

import msgspec
from msgspec import UNSET

from tidings.config.settings import Config
from tidings.engine.admit import Addressee, Admission, Admitted
from tidings.engine.core import Engine
from tidings.engine.parts import Parts
from tidings.model.addresses import normal_phone
from tidings.model.envelope import Envelope
from tidings.model.errors import Refusal, suggestion
from tidings.model.profile import Profile
from tidings.policy.planning import plan_for
from tidings.services.recipients import normalise

_encode = msgspec.json.Encoder().encode
_canonical = msgspec.json.Encoder(order="sorted").encode


def submit(
    engine: Engine, envelope: Envelope, idempotency_key: str | None = None
) -> "asyncio.Future[Admitted | Exception]":
    """Check an envelope and hand it to the engine. Those submitted together share a commit."""
    return engine.admit(admission_for(envelope, engine.parts, idempotency_key))


def admission_for(envelope: Envelope, parts: Parts, idempotency_key: str | None = None) -> Admission:
    """Every check that needs no database."""
    config = parts.config
    if envelope.to and envelope.to.phone is not None:
        envelope.to.phone = normal_phone(envelope.to.phone, config.default_region, "to.phone")
    if schema := config.data_schema(envelope.event_type):
        schema.check(envelope.data)
    plan = plan_for(envelope, config, parts.clock.now(), parts.vault.fingerprint)
    if envelope.overrides:
        _check_overrides(envelope, config)
    message = msgspec.structs.replace(
        envelope, notification_id=None, recipient_id=None, recipient=None, recipients=None
    )
    workflow = config.workflows.get(envelope.event_type)
    return Admission(
        envelope.notification_id or idempotency_key or parts.ids.public_id("ntf"),
        envelope.event_type,
        plan,
        _encode(message),
        # The hash is keyed, since a plain one of a six-digit code would give the code away.
        _addressees(envelope, parts.vault.sign(_canonical(message), 16), config),
        workflow is not None and workflow.supersede,
    )


async def accept(engine: Engine, envelope: Envelope, idempotency_key: str | None = None) -> Admitted:
    result = await submit(engine, envelope, idempotency_key)
    if isinstance(result, Exception):
        raise result
    return result


def _addressees(envelope: Envelope, message_hash: bytes, config: Config) -> list[Addressee]:
    if (envelope.recipient_id, envelope.recipient, envelope.recipients).count(None) != 2:
        hint = "; with `to`, the id need not be a stored one" if envelope.to else ""
        raise Refusal("recipient_id", f"give exactly one of `recipient_id`, `recipient` and `recipients`{hint}")
    if single := envelope.recipient_id or envelope.recipient:
        return [_addressee(single, "recipient" if envelope.recipient else "recipient_id", message_hash, config)]
    found: dict[str, Addressee] = {}
    for index, named in enumerate(envelope.recipients or ()):
        addressee = _addressee(named, f"recipients[{index}]", message_hash, config)
        if found.setdefault(addressee.recipient_id, addressee).request_hash != addressee.request_hash:
            raise Refusal(addressee.field, f"`{addressee.recipient_id}` is listed twice, with different details")
    if envelope.to and len(found) > 1:
        raise Refusal("to", "is one person's address, so it cannot go with several recipients")
    return list(found.values())


def _addressee(named: str | Profile, field: str, message_hash: bytes, config: Config) -> Addressee:
    if isinstance(named, str):
        return Addressee(named, field, None, message_hash)
    if named.id is UNSET:
        raise Refusal(f"{field}.id", "is required")
    try:
        normalise(named, config)
    except Refusal as refusal:
        raise refusal.under(field) from refusal
    return Addressee(named.id, field, named, hashlib.blake2s(message_hash + _canonical(named), digest_size=16).digest())


def _check_overrides(envelope: Envelope, config: Config) -> None:
    types = {provider.type: provider for provider in config.providers.values()}
    for name, fields in envelope.overrides.items():
        try:
            if name not in types:
                raise Refusal(None, f"no configured provider has this type{suggestion(name, types)}")
            types[name].check_overrides(fields)
        except Refusal as refusal:
            raise refusal.under(f"overrides.{name[:80]}") from refusal
