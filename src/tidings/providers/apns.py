"""Apple Push Notification service, over HTTP/2 with token authentication."""

import math
import re
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, EllipticCurvePrivateKey

from tidings.config.provider import Count, HttpSettings
from tidings.model.clock import Clock
from tidings.model.content import PushContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Scope, refused
from tidings.model.words import Channel, Platform
from tidings.providers.kit import push
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.overrides import check_fields, overlay
from tidings.providers.kit.transport import Transport

HOSTS = {"production": "https://api.push.apple.com", "sandbox": "https://api.sandbox.push.apple.com"}

# Apple refuses a JWT that is over an hour old, and a change of JWT more than once in 20 minutes.
RENEW_AFTER = 45 * 60
SHORTEST_USE = 20 * 60

# This many different bad tokens among the recent replies point to our settings rather than to the devices.
RECENT_REPLIES = 20
SUSPICIOUS_BAD_TOKENS = 10

REASONS: dict[tuple[Fault, Scope], str] = {
    ("destination", "destination"): "BadDeviceToken ExpiredToken Unregistered",
    ("message", "destination"): "BadCollapseId BadExpirationDate BadMessageId BadPath BadPriority "
    "DuplicateHeaders InvalidPushType MethodNotAllowed MissingDeviceToken PayloadEmpty PayloadTooLarge",
    ("vendor", "destination"): "DeviceTokenNotForTopic",
    ("vendor", "provider"): "BadCertificate BadCertificateEnvironment BadEnvironmentKeyIdInToken BadTopic "
    "Forbidden InvalidProviderToken MissingProviderToken MissingTopic TopicDisallowed",
    ("throttled", "destination"): "TooManyRequests",
    ("throttled", "provider"): "TooManyProviderTokenUpdates",
    ("transient", "destination"): "ExpiredProviderToken IdleTimeout",
    ("transient", "provider"): "InternalServerError ServiceUnavailable Shutdown UnrelatedKeyIdInToken",
}
FAULTS = {reason: fault for fault, reasons in REASONS.items() for reason in reasons.split()}


class Settings(HttpSettings, tag="apns", kw_only=True, frozen=True):
    channels: ClassVar[tuple[Channel, ...]] = ("push",)
    platform: ClassVar[Platform | None] = "apns"

    team_id: str
    key_id: str
    key: str
    topic: str
    environment: Literal["production", "sandbox"] = "production"
    concurrency: Count = push.PUSH_CONCURRENCY

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in ("team_id", "key_id"):
            if not re.fullmatch("[A-Z0-9]{1,10}", getattr(self, field)):
                raise Refusal(field, "expected the 10 capitals and digits shown in your developer account")
        if not re.fullmatch("[A-Za-z0-9._-]+", self.topic):
            raise Refusal("topic", "expected the app's bundle id, such as com.example.app")
        self.signing_key()

    def signing_key(self) -> EllipticCurvePrivateKey:
        key = push.read_private_key(self.key)
        if not isinstance(key, EllipticCurvePrivateKey) or not isinstance(key.curve, SECP256R1):
            raise Refusal("key", "expected the text of Apple's .p8 file; `{file: AuthKey.p8}` reads one")
        return key

    @property
    def realm(self) -> str:
        return f"apns:{self.environment}:{self.topic}"

    @classmethod
    def check_overrides(cls, overrides: Mapping[str, Any]) -> None:
        check_fields(overrides, push.APPLE_OVERRIDES)


class ProviderToken:
    """The one JWT that all requests share."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._header = ""
        self._issued_at = -math.inf
        self._is_replacement = False

    def header(self) -> str:
        if abs(self._clock.now() - self._issued_at) >= RENEW_AFTER:
            self._mint(is_replacement=False)
        return self._header

    def replace(self, expired: str) -> bool:
        """Drop a JWT that Apple calls expired. False if it was a fresh replacement, so another is no use."""
        if expired == self._header:
            if self._is_replacement and self._clock.now() - self._issued_at < SHORTEST_USE:
                return False
            self._mint(is_replacement=True)
        return True

    def _mint(self, *, is_replacement: bool) -> None:
        self._issued_at = int(self._clock.now())
        self._is_replacement = is_replacement
        claims = {"iss": self._settings.team_id, "iat": self._issued_at}
        token = jwt.encode(claims, self._settings.signing_key(), "ES256", {"kid": self._settings.key_id})
        self._header = f"bearer {token}"


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._client = transport.vendor_client(settings, http2="only")
        self._url = f"{(settings.base_url or HOSTS[settings.environment]).rstrip('/')}/3/device/"
        self._token = ProviderToken(settings, clock)
        self._recent: deque[str | None] = deque(maxlen=RECENT_REPLIES)  # Each a bad token, or None.

    async def send(self, delivery: Delivery[PushContent]) -> Outcome:
        if "aps" in delivery.content.data:
            return refused("the data key `aps` is Apple's own; use `overrides.apns.payload.aps`")
        body = push.fitted(delivery.content, partial(write_payload, delivery), len)
        if isinstance(body, Outcome):
            return body
        authorization = self._token.header()
        headers = {
            "authorization": authorization,
            "apns-topic": self.settings.topic,
            "apns-id": as_uuid(delivery.attempt_id),
            **push.apple_headers(delivery),
            **delivery.overrides.get("headers", {}),
        }
        try:
            reply = await self._client.request("POST", self._url + delivery.address, headers, body)
        except NoReply as no_reply:
            return no_reply.outcome
        if reply.status != 200:
            return self._failure(reply, delivery.address, authorization)
        self._recent.append(None)
        return Outcome("accepted", status=200, vendor_id=reply.headers.get("apns-id"))

    async def close(self) -> None:
        await self._client.close()

    def _failure(self, reply: Reply, address: str, authorization: str) -> Outcome:
        fields = reply.json()
        reason = str(fields.get("reason") or "")[:100]
        kind, scope = FAULTS.get(reason) or push.fault_by_status(reply.status)
        outcome = Outcome(
            kind,
            status=reply.status,
            code=reason or None,
            message=reason or reply.text(),
            vendor_id=reply.headers.get("apns-id"),
            scope=scope,
            retry_after=reply.retry_after(self.clock.now()),
        )
        if reason == "BadDeviceToken":
            self._judge_bad_token(outcome, address)
        elif kind == "destination":
            self._recent.append(None)  # A token that died was of this environment.
            timestamp = fields.get("timestamp")
            if isinstance(timestamp, int) and 0 < timestamp < 2**53:
                outcome.dead_since = timestamp / 1000
        elif reason == "ExpiredProviderToken" and not self._token.replace(authorization):
            outcome.kind, outcome.scope = "vendor", "provider"
            outcome.message = "APNs calls a newly signed token expired; check this machine's clock"
        return outcome

    def _judge_bad_token(self, outcome: Outcome, address: str) -> None:
        """A good token of the other environment gets BadDeviceToken too."""
        self._recent.append(address)
        if len(set(self._recent) - {None}) < SUSPICIOUS_BAD_TOKENS:
            outcome.realm = self.settings.realm
            return
        ours = self.settings.environment
        other = "sandbox" if ours == "production" else "production"
        outcome.kind, outcome.scope = "vendor", "provider"
        outcome.message = (
            f"most recent tokens got BadDeviceToken, so `environment: {ours}` is likely wrong; try `{other}`"
        )


def write_payload(delivery: Delivery[PushContent], content: PushContent) -> bytes:
    alert = {"alert": push.alert_of(content)} if content.is_shown else {}
    payload = {"aps": alert | push.aps_beside_alert(content), **push.app_data(delivery)}
    overlay(payload, delivery.overrides.get("payload", {}))
    return msgspec.json.encode(payload)


def as_uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
