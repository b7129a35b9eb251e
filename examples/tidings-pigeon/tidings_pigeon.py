"""SMS through Pigeon, a made-up vendor."""

import hmac

import msgspec

from tidings.model.clock import Clock
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Forbidden
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.providers.kit.api_provider import ApiProvider, ApiSettings, acceptance, code_text
from tidings.providers.kit.credentials import require_text
from tidings.providers.kit.http import Reply
from tidings.providers.kit.transport import Transport

BASE_URL = "https://api.pigeon.example"

# For any other error, the HTTP status decides.
FAULTS: dict[str | None, Fault] = {"no_such_number": "destination", "stopped": "opted_out", "no_credit": "vendor"}


class Settings(ApiSettings, tag="pigeon", kw_only=True, frozen=True):
    channels = ("sms",)
    gives_receipts = True
    overridable = {"flash": bool}

    api_key: str

    def __post_init__(self) -> None:
        super().__post_init__()
        require_text({"api_key": self.api_key})


class Adapter(ApiProvider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._url = f"{settings.base_url or BASE_URL}/messages"
        self._headers = {"authorization": f"Bearer {settings.api_key}", "content-type": "application/json"}

    async def send(self, delivery: Delivery[SmsContent]) -> Outcome:
        fields = {"to": delivery.address, "text": delivery.content.body, "callback": delivery.callback_url}
        return await self.post(self._url, self._headers, msgspec.json.encode({**delivery.overrides, **fields}))

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if reply.status == 201:
            return acceptance(reply, fields.get("id"))
        code = code_text(fields.get("error"))
        return self.failure(reply, fields.get("detail"), code, FAULTS.get(code))

    async def read_callback(self, callback: Callback) -> Heard:
        expected = hmac.digest(self.settings.api_key.encode(), callback.url.encode() + callback.body, "sha256").hex()
        if not hmac.compare_digest(expected.encode(), callback.headers.get("pigeon-signature", "").encode()):
            raise Forbidden("signature", "is missing or wrong")
        report = msgspec.json.decode(callback.body)
        if report["delivered"]:
            return Heard(receipts=[Receipt("delivered", vendor_id=report["id"])])
        fault = FAULTS.get(report["error"], "unreachable")
        return Heard(receipts=[Receipt("failed", fault, report["error"], vendor_id=report["id"])])
