"""Amazon SES v2's SendEmail for raw messages, with its events through an SNS topic."""

import secrets
import uuid
from typing import Any

import msgspec
from aiohttp import web

from tidings.sandbox import aws
from tidings.sandbox import email_vendor as mail
from tidings.sandbox.mail import read_mime
from tidings.sandbox.reporting_vendor import Report, Status, status_of
from tidings.sandbox.vendor import Received, Surroundings, Trouble

CONFIGURATION_SET = "tidings"
LINE_LIMIT = 1000
STATUSES = {"TooManyRequestsException": 429, "NotFoundException": 404}  # SES's other errors are 400s.
EVENTS = {
    "sent": "Send",
    "delivered": "Delivery",
    "failed": "Bounce",
    "bounced": "Bounce",
    "opened": "Open",
    "clicked": "Click",
    "complaint": "Complaint",
    "unsubscribed": "Subscription",
}


class Destination(mail.Strict, rename="pascal"):
    to_addresses: tuple[mail.Address]


class Raw(mail.Strict, rename="pascal"):
    data: bytes

    def __post_init__(self) -> None:
        if max(map(len, self.data.splitlines(keepends=True)), default=0) > LINE_LIMIT:
            raise ValueError("a line is too long")


class Content(mail.Strict, rename="pascal"):
    raw: Raw


class Tag(mail.Strict, rename="pascal"):
    name: mail.TagText
    value: mail.TagText


class Message(mail.Strict, rename="pascal"):
    """The fields of a send request. It has one recipient, where SES takes several."""

    destination: Destination
    content: Content
    email_tags: list[Tag] = []
    configuration_set_name: str | None = None


class Twin(mail.EmailVendor):
    size_limit = 54_000_000

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.access_key_id = f"AKIA{secrets.token_hex(8).upper()}"
        self.secret_access_key = secrets.token_urlsafe(30)
        self.session_token: str | None = None
        self.topic = aws.Topic(self.timestamp)

    def provider_config(self) -> dict[str, Any]:
        return self.entry(
            "ses",
            region=aws.REGION,
            access_key_id=self.access_key_id,
            secret_access_key=self.secret_access_key,
            configuration_set=CONFIGURATION_SET,
            topic_arn=self.topic.arn,
            sns_base_url=self.url,
        )

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v2/email/outbound-emails", self.send_email), *self.topic.routes()]

    def refusal(self, trouble: Trouble) -> web.Response:
        """A trouble's `code` is the error's name, and may go on to its text: `MessageRejected: Illegal address`."""
        if trouble.code:
            name, _, text = trouble.code.partition(": ")
            return error(name, text or "Refused", trouble.status)
        status = status_of(trouble)
        return error("TooManyRequestsException" if status == 429 else "ServiceUnavailable", "Refused", status)

    async def send_email(self, request: web.Request) -> web.Response:
        body, now = await (request := self.sized(request)).read(), self.surroundings.now()
        if (token := request.headers.get("X-Amz-Security-Token")) != self.session_token:
            return error("UnrecognizedClientException", "The security token included in the request is invalid.", 403)
        if not aws.is_signed(request, body, "ses", (self.access_key_id, self.secret_access_key), now):
            text = f"The signature does not match.\n\nThe canonical string was\nx-amz-security-token:{token}"
            return error("InvalidSignatureException", text, 403)
        try:
            fields = await mail.json_as(request, Message)
        except ValueError as fault:
            return error("BadRequestException", str(fault))
        if fields.configuration_set_name not in (None, CONFIGURATION_SET):
            return error("NotFoundException", "Configuration set does not exist.")
        message, headers = read_mime(fields.content.raw.data.decode(errors="replace"))
        if not message["from"]:
            return error("BadRequestException", "Missing required header 'From'.")
        message["tags"] = {tag.name: tag.value for tag in fields.email_tags}
        message["options"] = mail.options_of(fields, "configuration_set_name")
        received = Received(f"{uuid.uuid4()}-000000", now, fields.destination.to_addresses[0], message, headers)
        return await self.take(request, received, web.json_response({"MessageId": received.id}))

    def event(self, received: Received, status: Status, code: str) -> Any:
        if not received.message["options"]:
            return None  # Only a configuration set publishes events.
        detail: dict[str, Any] = {"timestamp": self.timestamp()}
        match name := EVENTS[status]:
            case "Bounce":
                detail["bounceType"] = "Permanent" if status == "bounced" else "Transient"
                detail["bouncedRecipients"] = [{"emailAddress": received.to, "diagnosticCode": f"smtp; {code}"}]
            case "Complaint":
                detail |= {"complaintSubType": None, "complainedRecipients": [{"emailAddress": received.to}]}
            case "Open" | "Click":
                detail["isBotEvent"] = "Likely" if code == mail.MACHINE else "Unlikely"
            case "Subscription":
                detail["newTopicPreferences"] = {"unsubscribeAll": True, "topicSubscriptionStatus": []}
        tags = {tag: [value] for tag, value in received.message["tags"].items()}
        sent = {"messageId": received.id, "destination": [received.to], "tags": tags}
        return {"eventType": name, "mail": sent, name.lower(): detail}

    def signed(self, url: str, event: Any) -> Report:
        message = msgspec.json.encode(event).decode()
        return self.topic.notification(url, message, Subject="Amazon SES Email Event Notification")


def error(name: str, text: str, status: int | None = None) -> web.Response:
    headers = {"x-amzn-ErrorType": f"{name}:"}
    return web.json_response({"message": text}, status=status or STATUSES.get(name, 400), headers=headers)
