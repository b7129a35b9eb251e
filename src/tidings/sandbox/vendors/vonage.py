"""Vonage's Messages API for SMS, with its signed callbacks."""

import base64
import hashlib
import secrets
import uuid
from datetime import UTC, datetime
from http.client import responses
from typing import Annotated, Any, Literal

import jwt
import msgspec
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from msgspec import Meta, Struct, field

from tidings.sandbox.google_oauth import account_key
from tidings.sandbox.phone_vendor import PhoneVendor
from tidings.sandbox.reporting_vendor import Report, Status, is_web_url, json_fields, status_of, wire_code
from tidings.sandbox.sms_text import part_count
from tidings.sandbox.vendor import Received, Surroundings, Trouble

SENDER = "15005550206"
ERRORS = "https://developer.vonage.com/api-errors/messages"
LONGEST_TOKEN = 24 * 3600
TOLERATED_SKEW = 60


class Claims(Struct):
    application_id: str
    iat: int
    jti: str
    exp: int


class Message(Struct):
    channel: Literal["sms"]
    message_type: Literal["text"]
    to: Annotated[str, Meta(pattern=r"^[1-9][0-9]{6,14}\Z")]
    sender: Annotated[str, Meta(pattern=r"^([0-9]{3,15}|[A-Za-z0-9 ]{1,11})\Z")] = field(name="from")
    text: Annotated[str, Meta(min_length=1, max_length=3200)]
    ttl: Annotated[int, Meta(ge=20, le=604_800)] | None = None
    client_ref: Annotated[str, Meta(max_length=100)] | None = None
    webhook_url: str | None = None
    webhook_version: Literal["v0.1", "v1"] = "v1"
    sms: dict[str, str] = {}

    def __post_init__(self) -> None:
        if self.webhook_url is not None and not is_web_url(self.webhook_url):
            raise ValueError("webhook_url is not a valid URL")


class Twin(PhoneVendor):
    channel = "sms"
    text_field = "text"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.application_id = str(uuid.uuid4())
        self.api_key, self.api_secret = secrets.token_hex(4), secrets.token_hex(8)
        self.signature_secret = secrets.token_hex(25)

    def provider_config(self) -> dict[str, Any]:
        key = account_key().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {
            "type": "vonage",
            "application_id": self.application_id,
            "private_key": key.decode(),
            "signature_secret": self.signature_secret,
            "from": f"+{SENDER}",
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/messages", self.create_message)]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(trouble.status or 422, trouble.code)
        status = status_of(trouble)
        return error(status, "1010" if status == 429 else None)  # The code that Vonage's own 429 carries.

    def is_authorised(self, request: web.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            return token == base64.b64encode(f"{self.api_key}:{self.api_secret}".encode()).decode()
        try:
            claims = msgspec.json.decode(jwt.api_jws.decode(token, account_key().public_key(), ["RS256"]), type=Claims)
        except (jwt.PyJWTError, ValueError):
            return False
        in_date = claims.iat - TOLERATED_SKEW <= self.surroundings.now() < claims.exp <= claims.iat + LONGEST_TOKEN
        return scheme == "Bearer" and claims.application_id == self.application_id and in_date

    async def create_message(self, request: web.Request) -> web.Response:
        if not self.is_authorised(request):
            return error(401)
        if (fields := await json_fields(request)) is None:
            return error(422, "1020", "send a JSON object as application/json")
        try:
            message = msgspec.convert(fields, Message)
        except msgspec.ValidationError as fault:
            return error(422, "1020", str(fault))
        received = Received(str(uuid.uuid4()), self.surroundings.now(), f"+{message.to}", fields)
        return await self.take(request, received, web.json_response({"message_uuid": received.id}, status=202))

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        if not (url := received.message.get("webhook_url")):
            return None
        fields = {name: value for name, value in received.message.items() if name in ("to", "from", "client_ref")}
        fields["status"] = {"sent": "submitted", "delivered": "delivered", "failed": "rejected"}[status]
        fields["sms"] = {"count_total": str(part_count(self.text_of(received)))}
        if status == "failed":
            code = code or "1330"
            fields["error"] = {"type": f"{ERRORS}#{code}", "title": wire_code(code), "detail": f"Error {code}"}
        return self.signed(url, received.id, fields)

    def signed_text(self, url: str, sender: str, text: str) -> Report:
        fields = {"to": SENDER, "from": sender.removeprefix("+"), "message_type": "text", "text": text}
        return self.signed(url, str(uuid.uuid4()), fields)

    def signed(self, url: str, message_uuid: str, fields: dict[str, Any]) -> Report:
        now = int(self.surroundings.now())
        common = {"message_uuid": message_uuid, "channel": "sms", "timestamp": datetime.fromtimestamp(now, UTC)}
        body = msgspec.json.encode(common | fields)
        claims = {
            "iss": "Vonage",
            "iat": now,
            "jti": str(uuid.uuid4()),
            "api_key": self.api_key,
            "application_id": self.application_id,
            "payload_hash": hashlib.sha256(body).hexdigest(),
        }
        authorization = f"Bearer {jwt.encode(claims, self.signature_secret)}"
        return Report("POST", url, {"Content-Type": "application/json", "Authorization": authorization}, body)


def error(status: int, code: str | None = None, detail: str | None = None) -> web.Response:
    title = responses.get(status, "Error")
    fields = {
        "type": f"{ERRORS}#{code or title.lower().replace(' ', '-')}",
        "title": title,
        "detail": detail or title,
        "instance": str(uuid.uuid4()),
    }
    return web.json_response(fields, status=status)
