"""Postmark's Email API, with its webhooks behind Basic authentication."""

import base64
import secrets
import uuid
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web
from msgspec import Meta, field

from tidings.sandbox import email_vendor as mail
from tidings.sandbox.reporting_vendor import Report, Status, status_of, wire_code
from tidings.sandbox.vendor import Received, Surroundings, Trouble

STREAMS = ("outbound", "broadcast")
RECORDS = {
    "delivered": "Delivery",
    "failed": "Bounce",
    "bounced": "Bounce",
    "opened": "Open",
    "clicked": "Click",
    "complaint": "SpamComplaint",
    "unsubscribed": "SubscriptionChange",
}
TYPES = {"failed": "SoftBounce", "bounced": "HardBounce", "complaint": "SpamComplaint"}

Metadata = dict[Annotated[str, Meta(max_length=20)], Annotated[str, Meta(max_length=80)]]


class Header(mail.Strict, rename="pascal"):
    name: str
    value: mail.Line


class Attachment(mail.Strict, rename="pascal"):
    name: mail.Line
    content: bytes
    content_type: str


class Message(mail.Strict, rename="pascal"):
    """The fields of a send request. It has one recipient, where Postmark takes several."""

    sender: mail.Line = field(name="From")
    to: mail.Address
    subject: mail.Line = ""
    text_body: str | None = None
    html_body: str | None = None
    reply_to: mail.Line | None = None
    headers: list[Header] = []
    attachments: list[Attachment] = []
    metadata: Annotated[Metadata, Meta(max_length=10)] = {}
    message_stream: str = "outbound"
    tag: Annotated[str, Meta(max_length=1000)] | None = None
    track_opens: bool | None = None
    track_links: Literal["None", "HtmlAndText", "HtmlOnly", "TextOnly"] | None = None

    def __post_init__(self) -> None:
        if not (self.text_body or self.html_body):
            raise ValueError("Provide either email TextBody or HtmlBody or both.")


class Twin(mail.EmailVendor):
    size_limit = 10 * 2**20

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.server_token = str(uuid.uuid4())
        self.callback_password = secrets.token_urlsafe()

    def provider_config(self) -> dict[str, Any]:
        return self.entry("postmark", server_token=self.server_token, callback_password=self.callback_password)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/email", self.send_email)]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(wire_code(trouble.code), "Refused", trouble.status or 422)
        return web.Response(status=status_of(trouble))

    async def send_email(self, request: web.Request) -> web.Response:
        if request.headers.get("X-Postmark-Server-Token") != self.server_token:
            return error(10, "Request does not contain a valid Server token.", 401)
        if {request.content_type, request.headers.get("Accept")} != {"application/json"}:
            return error(409, "JSON required")
        try:
            fields = await mail.json_as(request := self.sized(request), Message)
        except ValueError as fault:
            return error(300, "Invalid 'To' address." if str(fault).endswith("`$.To`") else str(fault))
        if fields.message_stream not in STREAMS:
            return error(1235, "The stream provided does not exist on this server.")
        own = {each.name: each.value for each in fields.headers}
        message, headers = mail.composed(
            {**own, "From": fields.sender, "Subject": fields.subject, "Reply-To": fields.reply_to},
            fields.text_body,
            fields.html_body,
            [(each.name, each.content_type, each.content) for each in fields.attachments],
        )
        options = mail.options_of(fields, "message_stream", "tag", "track_opens", "track_links")
        message |= {"tags": fields.metadata, "options": options}
        received = Received(str(uuid.uuid4()), self.surroundings.now(), fields.to, message, headers)
        reply = {"To": fields.to, "SubmittedAt": self.timestamp(), "MessageID": received.id}
        return await self.take(request, received, web.json_response(reply | {"ErrorCode": 0, "Message": "OK"}))

    def event(self, received: Received, status: Status, code: str) -> Any:
        if status not in RECORDS:
            return None
        event = {"RecordType": RECORDS[status], "MessageID": received.id, "Metadata": received.message["tags"]}
        if status in TYPES:
            return event | {"Email": received.to, "Type": TYPES[status], "Details": code, "BouncedAt": self.timestamp()}
        if status == "unsubscribed":
            event |= {"SuppressSending": True, "SuppressionReason": "ManualSuppression", "Origin": "Recipient"}
        return event | {"Recipient": received.to}

    def signed(self, url: str, event: Any) -> Report:
        login = base64.b64encode(f"tidings:{self.callback_password}".encode()).decode()
        return Report("POST", url, mail.JSON | {"Authorization": f"Basic {login}"}, msgspec.json.encode(event))


def error(code: int | str, text: str, status: int = 422) -> web.Response:
    return web.json_response({"ErrorCode": code, "Message": text}, status=status)
