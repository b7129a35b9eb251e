"""Resend's API, with its idempotency keys and its webhooks signed by Svix."""

import base64
import hashlib
import hmac
import secrets
import uuid
from typing import Any

import msgspec
from aiohttp import web
from msgspec import field

from tidings.sandbox import email_vendor as mail
from tidings.sandbox.reporting_vendor import Report, Status, status_of
from tidings.sandbox.vendor import Received, Surroundings, Trouble

KEY_LIFETIME = 86_400
KEY_LIMIT = 256
NAMES = {429: "rate_limit_exceeded", 503: "service_unavailable"}
EVENTS = {"failed": "bounced", "complaint": "complained"}  # The rest have our names.


class Tag(mail.Strict):
    name: mail.TagText
    value: mail.TagText


class Attachment(mail.Strict):
    filename: mail.Line
    content: bytes
    content_type: str = "application/octet-stream"


class Message(mail.Strict):
    """The fields of a send request. It has one recipient, where Resend takes several."""

    sender: mail.Line = field(name="from")
    to: tuple[mail.Address]
    subject: mail.Line
    text: str | None = None
    html: str | None = None
    reply_to: mail.Line | None = None
    headers: dict[str, mail.Line] = {}
    attachments: list[Attachment] = []
    tags: list[Tag] = []

    def __post_init__(self) -> None:
        if not (self.text or self.html):
            raise ValueError("Missing `html` or `text` field.")


class Twin(mail.EmailVendor):
    size_limit = 40_000_000

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.api_key = f"re_{secrets.token_hex(16)}"
        self._key = secrets.token_bytes(24)
        self.signing_secret = f"whsec_{base64.b64encode(self._key).decode()}"

    def provider_config(self) -> dict[str, Any]:
        return self.entry("resend", api_key=self.api_key, signing_secret=self.signing_secret)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/emails", self.send_email)]

    def refusal(self, trouble: Trouble) -> web.Response:
        status = status_of(trouble)
        return error(status, trouble.code or NAMES.get(status, "application_error"), "Refused")

    async def send_email(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return error(403, "invalid_api_key", "API key is invalid")
        key = request.headers.get("Idempotency-Key")
        if key is not None and not 1 <= len(key) <= KEY_LIMIT:
            return error(400, "invalid_idempotency_key", "The key must be between 1-256 chars.")
        try:
            fields = await mail.json_as(request := self.sized(request), Message)
        except ValueError as fault:
            return error(422, "validation_error", str(fault))
        options = {"idempotency_key": key, "body_sha256": hashlib.sha256(await request.read()).hexdigest()}
        if key and (first := self._sent_under(key)):
            if first.message["options"] != options:
                return error(409, "invalid_idempotent_request", "This key was used with another payload.")
            return await self.answer(request, first.to, lambda: web.json_response({"id": first.id}))
        message, headers = mail.composed(
            {**fields.headers, "From": fields.sender, "Subject": fields.subject, "Reply-To": fields.reply_to},
            fields.text,
            fields.html,
            [(each.filename, each.content_type, each.content) for each in fields.attachments],
        )
        message |= {"tags": {tag.name: tag.value for tag in fields.tags}, "options": options}
        received = Received(str(uuid.uuid4()), self.surroundings.now(), fields.to[0], message, headers)
        return await self.take(request, received, web.json_response({"id": received.id}))

    def _sent_under(self, key: str) -> Received | None:
        since = self.surroundings.now() - KEY_LIFETIME
        recent = (each for each in self.received if each.at > since)
        return next((each for each in recent if each.message["options"]["idempotency_key"] == key), None)

    def event(self, received: Received, status: Status, code: str) -> Any:
        if status == "unsubscribed":
            return None
        data = {"email_id": received.id, "to": [received.to], "tags": received.message["tags"]}
        if status in ("bounced", "failed"):
            kind = "Permanent" if status == "bounced" else "Transient"
            data["bounce"] = {"type": kind, "subType": "General", "message": "", "diagnosticCode": [f"smtp; {code}"]}
        return {"type": f"email.{EVENTS.get(status, status)}", "created_at": self.timestamp(), "data": data}

    def signed(self, url: str, event: Any) -> Report:
        event_id, timestamp = f"msg_{secrets.token_hex(12)}", str(int(self.surroundings.now()))
        body = msgspec.json.encode(event)
        digest = base64.b64encode(hmac.digest(self._key, f"{event_id}.{timestamp}.".encode() + body, "sha256"))
        headers = {"svix-id": event_id, "svix-timestamp": timestamp, "svix-signature": f"v1,{digest.decode()}"}
        return Report("POST", url, mail.JSON | headers, body)


def error(status: int, name: str, text: str) -> web.Response:
    return web.json_response({"statusCode": status, "name": name, "message": text}, status=status)
