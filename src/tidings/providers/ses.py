"""Email through Amazon SES v2, as whole MIME. Its events come through an SNS topic."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tidings.config.provider import check_base_url
from tidings.model.clock import Clock
from tidings.model.content import EmailContent
from tidings.model.delivery import Callback, Delivery, Heard
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Receipt
from tidings.providers.kit import email_api, sns
from tidings.providers.kit import email_events as events
from tidings.providers.kit.api_provider import acceptance
from tidings.providers.kit.credentials import require_text
from tidings.providers.kit.email_events import list_at, text_at
from tidings.providers.kit.extras import require_extra
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.mime import build_message
from tidings.providers.kit.transport import Transport

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

FAULTS: dict[str | None, Fault] = {
    "TooManyRequestsException": "throttled",
    "ThrottlingException": "throttled",
    "AccountSuspendedException": "vendor",
    "SendingPausedException": "vendor",
    "MailFromDomainNotVerifiedException": "vendor",
    "LimitExceededException": "vendor",
    "NotFoundException": "vendor",
    "MessageRejected": "message",
    "BadRequestException": "message",
}
# These say more than the error's name does.
PHRASES: dict[str, Fault] = {
    "Daily message quota exceeded": "vendor",
    "Maximum sending rate exceeded": "throttled",
    "Email address is not verified": "vendor",
}


class Tag(Struct, rename="pascal", forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=rf"\A(?!{email_api.TOKEN_TAG}\Z)[A-Za-z0-9_-]{{1,256}}\Z")]
    value: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,256}\Z")]


class Settings(email_api.EmailSettings, tag="ses", kw_only=True, frozen=True):
    overridable = {"EmailTags": Annotated[list[Tag], Meta(max_length=20)]}

    region: str
    access_key_id: str | None = None  # Unset, AWS's usual chain of credentials.
    secret_access_key: str | None = None
    session_token: str | None = None
    configuration_set: str | None = None
    topic_arn: str | None = None
    sns_base_url: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_extra("ses", "botocore")
        if not re.fullmatch(sns.REGION, self.region):
            raise Refusal("region", "expected an AWS region such as eu-west-1")
        key = {"access_key_id": self.access_key_id, "secret_access_key": self.secret_access_key}
        require_text(key | {"session_token": self.session_token})
        missing = [name for name, value in key.items() if value is None]
        if len(missing) == 1 or (missing and self.session_token):
            raise Refusal(missing[0], "give both `access_key_id` and `secret_access_key`, or no key at all")
        if self.configuration_set is not None and not _NAME.fullmatch(self.configuration_set):
            raise Refusal("configuration_set", "expected up to 64 letters, digits, hyphens and underscores")
        if self.topic_arn is not None and not sns.TOPIC_ARN.fullmatch(self.topic_arn):
            raise Refusal("topic_arn", "expected an ARN such as arn:aws:sns:eu-west-1:123456789012:ses-events")
        if self.topic_arn and not self.configuration_set:
            raise Refusal("configuration_set", "is needed with `topic_arn`: name the one that publishes to the topic")
        if self.sns_base_url is not None:
            check_base_url("sns_base_url", self.sns_base_url)

    @property
    def can_report(self) -> bool:
        return self.topic_arn is not None


class Adapter(email_api.EmailProvider[Settings]):
    settings_class = Settings
    size_limit = 40_000_000 * 4 // 3  # The limit is on the email, which the request holds in base64.

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        from tidings.providers.kit.aws_auth import AwsSigner  # This module must import without the extra.

        super().__init__(settings, transport, clock)
        base = settings.base_url or f"https://email.{settings.region}.amazonaws.com"
        self._url = f"{base.rstrip('/')}/v2/email/outbound-emails"
        key_id, secret, arn = settings.access_key_id, settings.secret_access_key, settings.topic_arn
        key = (key_id, secret, settings.session_token) if key_id and secret else None
        self._signer = AwsSigner("ses", settings.region, key, settings.timeout / 2, clock)
        self._topic = sns.Topic(arn, settings.sns_base_url, self._client, clock) if arn else None

    def write_request(self, delivery: Delivery[EmailContent]) -> bytes:
        ours = [{"Name": name, "Value": value} for name, value in email_api.token_tags(delivery).items()]
        fields = {
            "Destination": {"ToAddresses": [delivery.address]},
            "Content": {"Raw": {"Data": build_message(delivery, self._sender)}},
            "EmailTags": [*delivery.overrides.get("EmailTags", ()), *ours],
            "ConfigurationSetName": self.settings.configuration_set,
        }
        return msgspec.json.encode(email_api.filled(fields))

    async def submit(self, body: bytes, delivery: Delivery[EmailContent]) -> Outcome:
        try:
            headers = await self._signer.headers(self._url, body)
        except NoReply as error:
            return error.outcome
        outcome = await self.post(self._url, headers, body)
        if outcome.status == 403:
            self._signer.forget()
            # The reply to a wrong signature quotes the request's headers, and the session token among them.
            outcome.message = outcome.message.partition("\n")[0]
        return outcome

    def read_reply(self, reply: Reply) -> Outcome:
        fields = reply.json()
        if 200 <= reply.status < 300:
            return acceptance(reply, fields.get("MessageId"))
        name = reply.headers.get("x-amzn-errortype") or text_at(fields, "__type")
        code = name.partition(":")[0].rpartition("#")[2] or None
        text = text_at(fields, "message") or text_at(fields, "Message")
        fault = next((fault for phrase, fault in PHRASES.items() if phrase in text), FAULTS.get(code))
        return self.failure(reply, text or None, code, fault or email_api.unlisted_fault(reply.status))

    async def read_callback(self, callback: Callback) -> Heard:
        if self._topic is None:
            raise events.bad_signature("topic_arn")
        event = events.parsed(await self._topic.read(callback.body) or "")
        token, vendor_id = text_at(event, "mail", "tags", email_api.TOKEN_TAG, 0), text_at(event, "mail", "messageId")
        return Heard(
            receipts=[
                receipt
                for address, news in read_event(event)
                for receipt in events.about(news, address, token, vendor_id)
            ]
        )


def read_event(event: Any) -> list[tuple[str, Receipt | None]]:
    """Each address that the event is about, with what became of it."""
    name = text_at(event, "eventType") or text_at(event, "notificationType")
    if name == "Bounce":
        permanent = text_at(event, "bounce", "bounceType") == "Permanent"
        return [
            (text_at(each, "emailAddress"), events.bounce(diagnostic(each, event), permanent=permanent))
            for each in list_at(event, "bounce", "bouncedRecipients")
        ]
    if name == "Complaint":
        receipt = read_complaint(events.at(event, "complaint"))
        recipients = list_at(event, "complaint", "complainedRecipients")
        return [(text_at(each, "emailAddress"), receipt) for each in recipients]
    addresses = list_at(event, "mail", "destination")
    return [(text_at(addresses, 0) if len(addresses) == 1 else "", read_progress(name, event))]


def diagnostic(recipient: Any, event: Any) -> str:
    told = f"{text_at(recipient, 'status')} {text_at(recipient, 'diagnosticCode')}".strip()
    return told or text_at(event, "bounce", "bounceSubType")


def read_complaint(complaint: Any) -> Receipt | None:
    if (subtype := text_at(complaint, "complaintSubType")).endswith("SuppressionList"):
        return events.withheld(subtype)
    return None if text_at(complaint, "complaintFeedbackType") == "not-spam" else Receipt("complaint")


def read_progress(name: str, event: Any) -> Receipt | None:
    match name:
        case "Send":
            return Receipt("accepted")
        case "Delivery":
            return Receipt("delivered")
        case "Open" | "Click":
            by_machine = text_at(event, name.lower(), "isBotEvent") == "Likely"
            return Receipt("opened" if name == "Open" else "clicked", automatic=by_machine)
        case "Reject" | "Rendering Failure":
            return events.failed("message", name, text_at(event, "reject", "reason"))
        case "Subscription" if opts_out(events.at(event, "subscription", "newTopicPreferences")):
            return Receipt("unsubscribed")
    return None


def opts_out(preferences: Any) -> bool:
    statuses = [text_at(each, "subscriptionStatus") for each in list_at(preferences, "topicSubscriptionStatus")]
    return events.at(preferences, "unsubscribeAll") is True or "OptOut" in statuses
