"""An adapter joined to its stand-in vendor, with the rules that hold for every send."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web

from tidings.model.clock import Clock
from tidings.model.decoding import from_text_fields
from tidings.model.delivery import Delivery
from tidings.model.outcome import Outcome
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.transport import Transport
from tidings.sandbox import open_sandbox
from tidings.sandbox.http2_server import Response
from tidings.sandbox.http2_vendor import Http2Vendor
from tidings.sandbox.http_vendor import HttpVendor
from tidings.sandbox.vendor import Vendor

GRACE = 5  # Seconds past its own timeout, after which a send is taken to have none.
_SECRET_NAME = re.compile(r"(?i)(token|secret|secrets|key|password|service_account|authorization)$")


class Trial:
    def __init__(self, adapter: Provider[Any], vendor: Vendor, message: Mapping[str, Any], secrets: list[str]) -> None:
        self.adapter = adapter
        self.vendor = vendor
        self._message = message
        self._secrets = secrets

    @property
    def speaks_http(self) -> bool:
        return isinstance(self.vendor, HttpVendor | Http2Vendor)

    async def send(self, *, requests: int = 1, **changes: Any) -> Outcome:
        """Send once, and see that it returns in time, made one request, and gave no secret away."""
        now, before = self.adapter.clock.now(), self.vendor.requests
        fields = {
            "priority": "normal",
            "notification_id": "evt_1",
            "attempt_id": uuid.uuid4().hex,
            "token": uuid.uuid4().hex,
            "created_at": now,
            "expires_at": now + 3600,
            **self._message,
            **changes,
        }
        try:
            async with asyncio.timeout(self.adapter.settings.timeout + GRACE):
                outcome = await self.adapter.send(Delivery(**fields))
        except Exception as error:
            raise AssertionError(f"`send` must return an outcome within its timeout, not raise {error!r}") from error
        assert isinstance(outcome, Outcome), f"`send` returned {outcome!r}"
        shown = "\n".join(strings_in(msgspec.json.decode(msgspec.json.encode(outcome), type=Outcome)))
        assert not any(secret in shown for secret in self._secrets), "the outcome shows a secret"
        made = self.vendor.requests - before
        assert made == requests, f"the vendor took {made} valid requests rather than {requests}: {outcome}"
        return outcome

    def answer_next_with(self, status: int, body: bytes) -> None:
        """The HTTP vendor checks the next request as usual, and then gives this reply."""
        headers = {"content-type": "application/json"}
        reply = (
            Response(status, body, headers)
            if isinstance(self.vendor, Http2Vendor)
            else web.Response(status=status, body=body, headers=headers)
        )
        vars(self.vendor)["refusal"] = lambda trouble: reply
        self.vendor.misbehave(times=1)


@asynccontextmanager
async def running(twin: type[Vendor]) -> AsyncIterator[Vendor]:
    async with open_sandbox([twin]) as vendors:
        [vendor] = vendors.values()
        yield vendor


@asynccontextmanager
async def configured(adapter_class: type[Provider[Any]], config: Mapping[str, Any]) -> AsyncIterator[Provider[Any]]:
    adapter = adapter_class(from_text_fields(dict(config), adapter_class.settings_class), Transport(), Clock())
    try:
        yield adapter
    finally:
        await adapter.close()


def strings_in(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case msgspec.Struct():
            yield from strings_in(msgspec.structs.astuple(value))
        case Mapping():
            yield from strings_in(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from strings_in(item)


def secrets_in(fields: Mapping[str, Any]) -> Iterator[str]:
    """The values whose names say that they are secret."""
    for name, value in fields.items():
        if _SECRET_NAME.search(name):
            yield from strings_in(value)
        elif isinstance(value, Mapping):
            yield from secrets_in(value)
