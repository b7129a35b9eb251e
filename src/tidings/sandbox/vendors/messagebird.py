"""MessageBird's SMS API, with its signed reports and inbound texts."""

import hashlib
import re
import secrets
import uuid
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import jwt
import msgspec
from aiohttp import web
from msgspec import Meta

from tidings.sandbox.phone_vendor import PhoneVendor
from tidings.sandbox.reporting_vendor import (
    Report,
    Status,
    is_web_url,
    json_fields,
    status_of,
    wire_code,
)
from tidings.sandbox.sms_text import GSM_ALPHABET, part_count
from tidings.sandbox.vendor import Received, Surroundings, Trouble

NUMBER = re.compile(r"\+?[1-9][0-9]{6,14}")
INBOUND_NUMBER = "15005550406"
SIGNATURE_LIFETIME = 60

REQUIRED = ("originator", "body")
FIELD_TYPES: dict[str, Any] = {
    "originator": Annotated[str, Meta(pattern=r"^(\+?[0-9]{1,17}|.{1,11})$")],
    "body": str,
    "type": Literal["sms", "binary", "flash"],
    "datacoding": Literal["plain", "unicode", "auto"],
    "reference": Annotated[str, Meta(max_length=128)],
    "validity": Annotated[int, Meta(ge=1)],
    "gateway": int,
    "mclass": Annotated[int, Meta(ge=0, le=3)],
    "shortenUrls": bool,
}

# A code's HTTP status, description and parameter.
ERRORS: dict[str, tuple[int, str, str | None]] = {
    "2": (401, "Request not allowed (incorrect access_key)", "access_key"),
    "9": (422, "no (correct) recipients found", "recipient"),
    "10": (422, "invalid parameter", None),
    "20": (404, "not found", None),
    "21": (400, "bad request", None),
    "25": (402, "not enough balance", None),
    "99": (500, "internal error", None),
}
REASONS = {"1": "unknown subscriber", "34": "received network error", "103": "opted out"}


class Twin(PhoneVendor):
    channel = "sms"
    text_field = "body"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.access_key = secrets.token_hex(12)
        self.signing_key = secrets.token_hex(16)

    def provider_config(self) -> dict[str, Any]:
        return {
            "type": "messagebird",
            "access_key": self.access_key,
            "signing_key": self.signing_key,
            "from": "Tidings",
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/messages", self.create_message)]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(trouble.code, status=trouble.status)
        status = status_of(trouble)
        return web.Response(status=status, text=f"HTTP {status}")

    async def create_message(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"AccessKey {self.access_key}":
            return error("2")
        if (fields := await json_fields(request)) is None:
            return error("21")
        if (to := recipient(fields.get("recipients"))) is None:
            return error("9")
        if missing := next((name for name in REQUIRED if not fields.get(name)), None):
            return error("9", f"{missing} is required", missing)
        if invalid := invalid_field(fields):
            return error("10", f"{invalid} is invalid", invalid)
        if fields.get("datacoding", "plain") == "plain":
            # GSM coding cannot carry other characters, so they do not reach the handset.
            fields["body"] = "".join(char if char in GSM_ALPHABET else "?" for char in fields["body"])
        received = Received(secrets.token_hex(16), self.surroundings.now(), to, fields)
        return await self.take(request, received, web.json_response(self.resource(received), status=201))

    def resource(self, received: Received) -> dict[str, Any]:
        fields = received.message
        item = {
            "recipient": int(received.to),
            "status": "sent",
            "statusDatetime": rfc3339(received.at),
            "messagePartCount": part_count(fields["body"]),
        }
        return {
            "id": received.id,
            "href": f"{self.url}/messages/{received.id}",
            "direction": "mt",
            "type": fields.get("type", "sms"),
            **{name: fields.get(name) for name in ("originator", "body", "reference", "validity")},
            "datacoding": "plain" if GSM_ALPHABET.issuperset(fields["body"]) else "unicode",
            "createdDatetime": rfc3339(received.at),
            "recipients": {
                "totalCount": 1,
                "totalSentCount": 1,
                "totalDeliveredCount": 0,
                "totalDeliveryFailedCount": 0,
                "items": [item],
            },
        }

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        """A `code` that is not a number is sent as the reason, such as `unavailable subscriber`."""
        url, reference = received.message.get("reportUrl"), received.message.get("reference")
        if not url or not reference:
            return None
        fields = {
            "id": received.id,
            "reference": reference,
            "recipient": received.to.removeprefix("+"),
            "status": {"sent": "sent", "delivered": "delivered", "failed": "delivery_failed"}[status],
            "statusDatetime": rfc3339(self.surroundings.now()),
        }
        if status == "failed" and code and code.isdecimal():
            fields |= {"statusErrorCode": code, "statusReason": REASONS.get(code, "")}
        elif status == "failed":
            fields["statusReason"] = code or "generic delivery failure"
        return self.signed(url, fields)

    def signed_text(self, url: str, sender: str, text: str) -> Report:
        fields = {
            "id": secrets.token_hex(16),
            "originator": sender.removeprefix("+"),
            "recipient": INBOUND_NUMBER,
            "body": text,
            "createdDatetime": rfc3339(self.surroundings.now()),
        }
        return self.signed(url, fields)

    def signed(self, url: str, fields: dict[str, str]) -> Report:
        now = int(self.surroundings.now())
        url += ("&" if "?" in url else "?") + urlencode(fields)
        claims = {
            "iss": "MessageBird",
            "nbf": now,
            "exp": now + SIGNATURE_LIFETIME,
            "jti": str(uuid.uuid4()),
            "url_hash": hashlib.sha256(url.encode()).hexdigest(),
        }
        return Report("GET", url, {"MessageBird-Signature-JWT": jwt.encode(claims, self.signing_key)})


def recipient(recipients: object) -> str | None:
    """The one recipient as E.164, where MessageBird takes up to 50."""
    number = recipients[0] if isinstance(recipients, list) and len(recipients) == 1 else recipients
    return f"+{str(number).removeprefix('+')}" if NUMBER.fullmatch(str(number)) else None


def invalid_field(fields: dict[str, Any]) -> str | None:
    for name, value in fields.items():
        try:
            msgspec.convert(value, FIELD_TYPES.get(name, Any))
        except msgspec.ValidationError:
            return name
    if "reportUrl" in fields and not is_web_url(fields["reportUrl"]):
        return "reportUrl"
    return "body" if part_count(fields["body"]) > 9 else None


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()


def error(
    code: str, description: str | None = None, parameter: str | None = None, status: int | None = None
) -> web.Response:
    usual_status, usual_description, usual_parameter = ERRORS.get(code, (422, f"error {code}", None))
    fields = {
        "code": wire_code(code),
        "description": description or usual_description,
        "parameter": parameter or usual_parameter,
    }
    return web.json_response({"errors": [fields]}, status=status or usual_status)
