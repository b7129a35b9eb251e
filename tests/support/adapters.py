"""Drives one adapter against its sandbox twin, with no engine between them."""

import uuid
from contextlib import asynccontextmanager

import msgspec

from tidings.model.delivery import Delivery
from tidings.model.units import decode_unit
from tidings.providers import adapter_class, settings_class
from tidings.providers.kit.transport import Transport


def settings_for(config):
    return msgspec.convert(config, settings_class(config["type"]), strict=False, dec_hook=decode_unit)


@asynccontextmanager
async def adapter_for(vendor, clock, **changes):
    settings = settings_for(vendor.provider_config() | changes)
    adapter = adapter_class(settings.type)(settings, Transport(), clock)
    try:
        yield adapter
    finally:
        await adapter.close()


def delivery(clock, channel, address, content, **changes):
    fields = {
        "priority": "normal",
        "notification_id": "evt_1",
        "attempt_id": uuid.uuid4().hex,
        "token": uuid.uuid4().hex,
        "created_at": clock.now(),
        "expires_at": clock.now() + 3600,
    }
    return Delivery(channel=channel, address=address, content=content, **fields | changes)


def heard_by(adapter, callback):
    """For an adapter that reads a callback without the network, so that a test of it need not be async."""
    try:
        adapter.read_callback(callback).send(None)
    except StopIteration as finished:
        return finished.value
    raise AssertionError("it waited for something")


def receipts_of(adapter, callback):
    return heard_by(adapter, callback).receipts
