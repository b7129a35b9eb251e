"""SendGrid's v3 Mail Send API, with its Signed Event Webhook."""

import base64
import secrets
from email.headerregistry import Address as Named
from http.client import responses
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from msgspec import Meta, field

from tidings.sandbox import email_vendor as mail
from tidings.sandbox.reporting_vendor import Report, Status, status_of
from tidings.sandbox.vendor import Received, Surroundings, Trouble

RESERVED_HEADERS = {"x-sg-id", "x-sg-eid", "received", "dkim-signature", "content-type", "content-transfer-encoding"}
RESERVED_HEADERS |= {"to", "from", "subject", "reply-to", "cc", "bcc"}
EVENTS = {
    "sent": "processed",
    "delivered": "delivered",
    "failed": "bounce",
    "bounced": "bounce",
    "opened": "open",
    "clicked": "click",
    "complaint": "spamreport",
    "unsubscribed": "unsubscribe",
}


class Mailbox(mail.Strict):
    email: mail.Address
    name: mail.Line = ""

    def __str__(self) -> str:
        return str(Named(self.name, addr_spec=self.email))


class Personalization(mail.Strict):
    to: tuple[Mailbox]
    custom_args: dict[str, str] = {}


class Body(mail.Strict):
    type: Literal["text/plain", "text/html"]
    value: mail.Text


class Attachment(mail.Strict):
    filename: mail.Line
    content: bytes
    type: Annotated[str, Meta(pattern=r"\A[^;\r\n]+\Z")] = "application/octet-stream"


class Message(mail.Strict):
    """The fields of a send request. It has one recipient, where SendGrid takes several."""

    personalizations: tuple[Personalization]
    sender: Mailbox = field(name="from")
    subject: Annotated[str, Meta(pattern=r"\A[^\r\n]+\Z")]
    content: Annotated[list[Body], Meta(min_length=1)]
    reply_to: Mailbox | None = None
    headers: dict[str, mail.Line] = {}
    attachments: Annotated[list[Attachment], Meta(min_length=1)] = []
    categories: Annotated[list[str], Meta(max_length=10)] | None = None
    ip_pool_name: str | None = None
    tracking_settings: dict[str, dict[str, bool]] | None = None

    def __post_init__(self) -> None:
        if any(body.type == "text/plain" for body in self.content[1:]):
            raise ValueError("text/plain must be first")
        if RESERVED_HEADERS.intersection(map(str.lower, self.headers)):
            raise ValueError("a header is reserved")


class Twin(mail.EmailVendor):
    size_limit = 30_000_000

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.api_key = f"SG.{secrets.token_urlsafe()}"
        self._key = ec.generate_private_key(ec.SECP256R1())
        public = self._key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.verification_key = base64.b64encode(public).decode()

    def provider_config(self) -> dict[str, Any]:
        return self.entry("sendgrid", api_key=self.api_key, verification_key=self.verification_key)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v3/mail/send", self.send_mail)]

    def refusal(self, trouble: Trouble) -> web.Response:
        """SendGrid has no codes, so a trouble's `code` is the error's text."""
        response = error(status_of(trouble), trouble.code)
        if response.status == 429:
            response.headers["X-RateLimit-Reset"] = str(int(self.surroundings.now()) + 1)
        return response

    async def send_mail(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return error(401, "The provided authorization grant is invalid, expired, or revoked")
        try:
            fields = await mail.json_as(request := self.sized(request), Message)
        except ValueError as fault:
            return error(400, str(fault))
        (recipient,), bodies = fields.personalizations, {body.type: body.value for body in fields.content}
        reply_to = str(fields.reply_to) if fields.reply_to else None
        message, headers = mail.composed(
            {**fields.headers, "From": str(fields.sender), "Subject": fields.subject, "Reply-To": reply_to},
            bodies.get("text/plain"),
            bodies.get("text/html"),
            [(each.filename, each.type, each.content) for each in fields.attachments],
        )
        options = mail.options_of(fields, "categories", "ip_pool_name", "tracking_settings")
        message |= {"tags": recipient.custom_args, "options": options}
        received = Received(secrets.token_urlsafe(16), self.surroundings.now(), recipient.to[0].email, message, headers)
        return await self.take(request, received, web.Response(status=202, headers={"X-Message-Id": received.id}))

    def event(self, received: Received, status: Status, code: str) -> Any:
        event = received.message["tags"] | {
            "event": EVENTS[status],
            "email": received.to,
            "timestamp": int(self.surroundings.now()),
            "sg_event_id": secrets.token_urlsafe(16),
            "sg_message_id": f"{received.id}.recvd-1.0",
        }
        if status in ("bounced", "failed"):
            event |= {"type": "bounce" if status == "bounced" else "blocked", "reason": code}
        if status == "opened":
            event["sg_machine_open"] = code == mail.MACHINE
        return [event]

    def signed(self, url: str, event: Any) -> Report:
        body, timestamp = msgspec.json.encode(event) + b"\r\n", str(int(self.surroundings.now()))
        signature = base64.b64encode(self._key.sign(timestamp.encode() + body, ec.ECDSA(SHA256()))).decode()
        prefix = "X-Twilio-Email-Event-Webhook"
        return Report(
            "POST", url, mail.JSON | {f"{prefix}-Signature": signature, f"{prefix}-Timestamp": timestamp}, body
        )


def error(status: int, text: str | None) -> web.Response:
    errors = [{"message": text or responses.get(status, "Error"), "field": None, "help": None}]
    return web.json_response({"errors": errors}, status=status)
