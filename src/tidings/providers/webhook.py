"""Webhooks, signed as the Standard Webhooks specification says."""

import hmac
import re
from base64 import b64decode, b64encode
from typing import ClassVar

import msgspec

from tidings.model.clock import Clock
from tidings.model.content import WebhookContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, refused
from tidings.model.units import Duration
from tidings.model.words import Channel
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.guarded_settings import GuardedSettings
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.transport import Transport

GONE = 410
UNAVAILABLE = 503
OVERLOADED = {429, 502, 504}
# A status that is not retried and is not listed here means that the endpoint is set up wrongly.
FINAL_FAULTS: dict[int, Fault] = {
    400: "message",
    GONE: "destination",
    413: "message",
    415: "message",
    422: "message",
}
KEPT_TEXT = 200


class Settings(GuardedSettings, tag="webhook", kw_only=True, frozen=True):
    channels: ClassVar[tuple[Channel, ...]] = ("webhook",)
    drops_repeats: ClassVar[bool] = True
    default_later: ClassVar[tuple[float, ...]] = tuple(
        map(Duration.parse, ("30s", "5m", "30m", "2h", "5h", "10h", "14h", "20h", "24h"))
    )

    retry_statuses: tuple[int | str, ...] = (404, 408, 409, 425, 429, "5xx")

    def __post_init__(self) -> None:
        super().__post_init__()
        for status in map(str, self.retry_statuses):
            if not re.fullmatch("[345]([0-9][0-9]|xx)", status):
                raise Refusal("retry_statuses", f"`{status}` is not 300 to 599, or a class such as 5xx")
            if status == str(GONE):
                raise Refusal("retry_statuses", "410 always disables the endpoint, so it cannot be retried")


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._client = transport.guarded_client(settings, settings.allow_networks)
        listed = set(map(str, settings.retry_statuses))
        self._retried = {status for status in range(300, 600) if listed & {str(status), f"{status // 100}xx"}} - {GONE}

    async def send(self, delivery: Delivery[WebhookContent]) -> Outcome:
        if not delivery.secrets:
            return refused("the endpoint has no signing secret", "vendor")
        body = msgspec.json.encode(delivery.content.body)
        webhook_id = f"msg_{delivery.attempt_id}"
        timestamp = str(int(self.clock.now()))
        signed = f"{webhook_id}.{timestamp}.".encode() + body
        headers = {
            **delivery.headers,
            "Content-Type": "application/json",
            "webhook-id": webhook_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": " ".join([signature(secret, signed) for secret in delivery.secrets]),
        }
        try:
            reply = await self._client.request("POST", delivery.address, headers, body)
        except NoReply as failure:
            return msgspec.structs.replace(failure.outcome, scope="endpoint")
        if 200 <= reply.status < 300:
            return Outcome("delivered", reply.status, scope="endpoint")
        return self._read_failure(reply)

    def _read_failure(self, reply: Reply) -> Outcome:
        status = reply.status
        if 300 <= status < 400:
            message = "redirects are not followed; update the endpoint's URL"
        else:
            message = " ".join(reply.text().split())[:KEPT_TEXT]
        if status not in self._retried:
            return Outcome(FINAL_FAULTS.get(status, "vendor"), status, message=message, scope="endpoint")
        wait = reply.retry_after(self.clock.now())
        overloaded = status in OVERLOADED or (status == UNAVAILABLE and wait is not None)
        fault: Fault = "throttled" if overloaded else "transient"
        return Outcome(fault, status, message=message, scope="endpoint", retry_after=wait)

    async def close(self) -> None:
        await self._client.close()


def signature(secret: str, signed: bytes) -> str:
    key = b64decode(secret.removeprefix("whsec_") + "==")  # Secrets are also written without padding.
    return f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
