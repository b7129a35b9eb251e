"""Firebase Cloud Messaging, by its HTTP v1 API."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from tidings.config.provider import Count, HttpSettings
from tidings.model.clock import Clock
from tidings.model.content import PushContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Scope, refused
from tidings.model.units import Duration
from tidings.model.words import Channel, Platform
from tidings.providers.kit import push
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.google_auth import AccessToken, read_service_account
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.overrides import check_fields, overlay
from tidings.providers.kit.transport import Transport

HOST = "https://fcm.googleapis.com"
SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
RESERVED_KEY = re.compile(r"(from|message_type|collapse_key)\Z|google|gcm")

# The seconds that Google asks a sender to wait, when a reply has no Retry-After.
WAITS: dict[str, float] = {"throttled": 60, "transient": 10}

FAULTS: dict[str, tuple[Fault, Scope]] = {
    "UNREGISTERED": ("destination", "destination"),
    "INVALID_ARGUMENT": ("message", "destination"),  # Unless the error names the token.
    "SENDER_ID_MISMATCH": ("vendor", "destination"),  # The token stays: a wrong key file would wipe them all.
    "THIRD_PARTY_AUTH_ERROR": ("vendor", "destination"),  # Android devices are still reached.
    "APNS_AUTH_ERROR": ("vendor", "destination"),
    "QUOTA_EXCEEDED": ("throttled", "provider"),  # Unless the quota is one device's.
    "INTERNAL": ("transient", "provider"),
    "UNAVAILABLE": ("transient", "provider"),
    "UNSPECIFIED_ERROR": ("unknown", "provider"),
}

LABEL = {"analytics_label": re.compile("[a-zA-Z0-9_.~%-]{1,50}")}
OVERRIDES: dict[str, Any] = {
    "notification": {"image": str},
    "fcm_options": LABEL,
    "android": {
        "collapse_key": str,
        "priority": re.compile("(?i)normal|high"),
        "ttl": re.compile("[0-9]{1,7}s"),
        "restricted_package_name": str,
        **dict.fromkeys(("direct_boot_ok", "bandwidth_constrained_ok", "restricted_satellite_ok"), bool),
        "fcm_options": LABEL,
        "notification": {
            **dict.fromkeys(("channel_id", "click_action", "color", "icon", "image", "sound", "tag"), str),
            **dict.fromkeys(("ticker", "event_time", "title_loc_key", "body_loc_key"), str),
            **dict.fromkeys(("title_loc_args", "body_loc_args", "vibrate_timings"), list[str]),
            **dict.fromkeys(("sticky", "local_only", "default_sound", "default_vibrate_timings"), bool),
            "notification_count": int,
            "notification_priority": re.compile("PRIORITY_(MIN|LOW|DEFAULT|HIGH|MAX)"),
            "visibility": re.compile("PRIVATE|PUBLIC|SECRET"),
        },
    },
    "apns": {**push.APPLE_OVERRIDES, "fcm_options": {**LABEL, "image": str}},
    "webpush": {
        "headers": push.WEB_HEADER_OVERRIDES,
        "notification": dict[str, Any],
        "fcm_options": {**LABEL, "link": str},
    },
}


class Settings(HttpSettings, tag="fcm", kw_only=True, frozen=True):
    channels: ClassVar[tuple[Channel, ...]] = ("push",)
    platform: ClassVar[Platform | None] = "fcm"

    service_account: str | dict[str, Any]
    concurrency: Count = push.PUSH_CONCURRENCY

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            read_service_account(self.service_account)
        except Refusal as refusal:
            raise refusal.under("service_account") from None

    @classmethod
    def check_overrides(cls, overrides: Mapping[str, Any]) -> None:
        check_fields(overrides, OVERRIDES)


class Violation(Struct):
    field: str = ""
    subject: str = ""
    description: str = ""


class Detail(Struct, rename="camel"):
    """The fields that matter of FcmError, BadRequest and QuotaFailure."""

    error_code: str = ""
    field_violations: list[Violation] = []
    violations: list[Violation] = []


class Error(Struct):
    message: str = ""
    status: str = ""
    details: list[Detail] = []

    @property
    def fcm_code(self) -> str:
        return next((detail.error_code for detail in self.details if detail.error_code), "")

    def blames_token(self) -> bool:
        """The kind of detail does not tell, as bad tokens and bad payloads come with either."""
        fields = {found.field for detail in self.details for found in detail.field_violations} - {""}
        if fields:
            return not fields.isdisjoint(("message.token", "message.fid"))
        return self.message.startswith("The registration token is not a valid FCM registration token")

    def is_device_quota(self) -> bool:
        quotas = (quota for detail in self.details for quota in detail.violations)
        return any("device" in f"{quota.subject} {quota.description}".lower() for quota in quotas)


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        account = read_service_account(settings.service_account)
        self._url = f"{(settings.base_url or HOST).rstrip('/')}/v1/projects/{account.project_id}/messages:send"
        # Google is known to speak HTTP/2, which spares a first burst one handshake for each push.
        self._client = transport.vendor_client(settings, http2="offered" if settings.base_url else "only")
        # A send may have to wait for an exchange first, so that has a shorter timeout.
        exchange = msgspec.structs.replace(settings, timeout=Duration(settings.timeout / 2))
        self._token = AccessToken(account, SCOPE, transport.vendor_client(exchange), clock)

    async def send(self, delivery: Delivery[PushContent]) -> Outcome:
        if reserved := next(filter(RESERVED_KEY.match, delivery.content.data), None):
            return refused(f"FCM reserves the data key `{reserved}`; rename it")
        message = push.fitted(delivery.content, partial(build_message, delivery, self.clock.now()), counted_size)
        if isinstance(message, Outcome):
            return message
        try:
            authorization = await self._token.header()
            headers = {"authorization": authorization, "content-type": "application/json"}
            reply = await self._client.request("POST", self._url, headers, msgspec.json.encode({"message": message}))
        except NoReply as no_reply:
            return no_reply.outcome
        if reply.status != 200:
            return self._failure(reply, authorization)
        name = reply.json().get("name")
        return Outcome("accepted", status=200, vendor_id=name if isinstance(name, str) else None)

    async def close(self) -> None:
        await self._client.close()
        await self._token.close()

    def _failure(self, reply: Reply, authorization: str) -> Outcome:
        try:
            error = msgspec.convert(reply.json().get("error"), Error)
        except msgspec.ValidationError:
            error = Error()
        kind, scope = FAULTS.get(error.fcm_code) or push.fault_by_status(reply.status)
        wait = reply.retry_after(self.clock.now())
        if wait is None:
            wait = WAITS.get(kind)
        if reply.status == 400 and error.blames_token():
            kind = "destination"
        elif kind == "throttled" and error.is_device_quota():
            scope = "destination"
        elif reply.status == 401 and not error.fcm_code and self._token.replace(authorization):
            kind, scope = "transient", "destination"
        return Outcome(
            kind,
            status=reply.status,
            code=(error.fcm_code or error.status)[:100] or None,
            message=error.message or reply.text(),
            scope=scope,
            retry_after=wait,
        )


def build_message(delivery: Delivery[PushContent], now: float, content: PushContent) -> dict[str, Any]:
    ttl = push.time_to_live(delivery, now)
    priority = "high" if push.is_urgent(delivery) else "normal"
    apple: dict[str, Any] = {"headers": push.apple_headers(delivery)}
    if aps := push.aps_beside_alert(content):
        apple["payload"] = {"aps": aps}
    message: dict[str, Any] = {
        "token": delivery.address,
        "data": {
            key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
            for key, value in push.app_data(delivery).items()
        },
        "android": {"ttl": f"{ttl}s", "priority": priority},
        "apns": apple,
        "webpush": {"headers": {"TTL": str(ttl), "Urgency": priority}},
    }
    if content.is_shown:
        message["notification"] = push.alert_of(content)
        # A repeat replaces the one with its tag. A `collapse_key` would lose pushes, as a device keeps only four.
        shown = {"tag": delivery.attempt_id, "notification_count": content.badge, "sound": content.sound}
        message["android"]["notification"] = {name: value for name, value in shown.items() if value is not None}
    overlay(message, delivery.overrides)
    return message


def counted_size(message: dict[str, Any]) -> int:
    """FCM counts keys and values, not the JSON around them."""
    data, shown = message["data"], message.get("notification", {})
    return len("".join((*data, *data.values(), *shown, *shown.values())).encode())
