"""Web Push (RFC 8030), encrypted for the browser (RFC 8291) and signed with VAPID (RFC 8292)."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import http_ece  # type: ignore[import-untyped]
import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from yarl import URL

from tidings.model.clock import Clock
from tidings.model.content import PushContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Scope, refused
from tidings.model.recipient import PushKeys
from tidings.providers.kit import push
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.api_provider import code_text
from tidings.providers.kit.guarded_settings import GuardedSettings
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.overrides import check_fields
from tidings.providers.kit.transport import Transport

PLAINTEXT_LIMIT = 3993  # 4,096 less the header, the delimiter and the tag.
VAPID_PERIOD = 6 * 3600  # A token is used for one period, and lives for two.
CACHED_ORIGINS = 256

# By Apple's reason, and then by status. No fault is the whole provider's, since each browser has its own service.
FAULTS: dict[str | int | None, tuple[Fault, Scope]] = {
    "BadAuthorizationHeader": ("vendor", "endpoint"),
    "BadJwtToken": ("vendor", "endpoint"),
    "BadVapidPublicKey": ("vendor", "endpoint"),
    "VapidPkHashMismatch": ("vendor", "destination"),
    "IdleTimeout": ("transient", "destination"),
    401: ("vendor", "destination"),  # Mozilla and Google answer so for a subscription made with another key.
    403: ("vendor", "destination"),
    404: ("destination", "destination"),
    410: ("destination", "destination"),
    429: ("throttled", "destination"),
}

OVERRIDES = {
    "headers": push.WEB_HEADER_OVERRIDES,
    "notification": {
        **dict.fromkeys(("icon", "image", "badge", "tag", "lang"), str),
        **dict.fromkeys(("renotify", "requireInteraction", "silent"), bool),
        "dir": re.compile("auto|ltr|rtl"),
        "actions": list[dict[str, str]],
        "vibrate": list[int],
        "timestamp": int,
    },
}


class Settings(GuardedSettings, tag="webpush", kw_only=True, frozen=True):
    channels = ("push",)
    platform = "webpush"

    key: str
    subject: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"mailto:[^\s@<>]+@[^\s@<>]+|https://\S+", self.subject):
            raise Refusal("subject", "expected a contact such as mailto:ops@example.com or https://example.com")
        self.signing_key()

    def signing_key(self) -> ec.EllipticCurvePrivateKey:
        key = push.read_private_key(self.key) or read_raw_key(self.key.strip())
        if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1):
            raise Refusal("key", "expected a private P-256 key, as PKCS #8 PEM or 43 characters of base64url")
        return key

    def endpoint_of(self, address: str) -> str:
        return origin_of(address)

    @classmethod
    def check_overrides(cls, overrides: Mapping[str, Any]) -> None:
        check_fields(overrides, OVERRIDES)


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._client = transport.guarded_client(settings, settings.allow_networks)
        self._key = settings.signing_key()
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self._public_key = urlsafe_b64encode(point).decode().rstrip("=")
        self._authorization = lru_cache(CACHED_ORIGINS)(self._sign)

    async def send(self, delivery: Delivery[PushContent]) -> Outcome:
        if delivery.keys is None:
            return refused("the subscription has no keys", "destination")
        payload = push.fitted(delivery.content, partial(write_payload, delivery), len, PLAINTEXT_LIMIT)
        if isinstance(payload, Outcome):
            return payload
        try:
            body = encrypt(payload, delivery.keys, ec.generate_private_key(ec.SECP256R1()))
        except ValueError:
            return refused("the subscription's `p256dh` is not a P-256 public key", "destination")
        now = self.clock.now()
        headers = {
            "Authorization": self._authorization(origin_of(delivery.address), int(now // VAPID_PERIOD)),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(max(push.time_to_live(delivery, now), 1)),  # Apple asks for a positive number.
            "Urgency": "high" if push.is_urgent(delivery) else "normal",
            **delivery.overrides.get("headers", {}),
        }
        try:
            reply = await self._client.request("POST", delivery.address, headers, body)
        except NoReply as no_reply:
            return msgspec.structs.replace(no_reply.outcome, scope="endpoint")
        if not 200 <= reply.status < 300:
            return self._failure(reply)
        # `Location` is not kept, since its holder could delete the message.
        return Outcome("accepted", reply.status, vendor_id=reply.headers.get("apns-id"), scope="endpoint")

    async def close(self) -> None:
        await self._client.close()

    def _sign(self, origin: str, period: int) -> str:
        claims = {"aud": origin, "exp": (period + 2) * VAPID_PERIOD, "sub": self.settings.subject}
        return f"vapid t={jwt.encode(claims, self._key, 'ES256')},k={self._public_key}"

    def _failure(self, reply: Reply) -> Outcome:
        fields = reply.json()
        code = code_text(fields.get("reason") or fields.get("errno"))
        kind, scope = FAULTS.get(code) or FAULTS.get(reply.status) or push.fault_by_status(reply.status)
        message = fields.get("message")
        return Outcome(
            kind,
            status=reply.status,
            code=code and code[:100],
            message=message if isinstance(message, str) else reply.text(),
            scope="endpoint" if scope == "provider" else scope,
            retry_after=reply.retry_after(self.clock.now()),
        )


def write_payload(delivery: Delivery[PushContent], content: PushContent) -> bytes:
    """A title, and the options of `showNotification`."""
    payload: dict[str, Any] = {**push.alert_of(content), "data": push.app_data(delivery)}
    if content.is_shown:
        # A repeat replaces the one with its tag. Chrome's service would make a `Topic` one of only four collapse keys.
        payload["tag"] = delivery.attempt_id
    if content.badge is not None:
        payload["app_badge"] = content.badge
    return msgspec.json.encode(payload | delivery.overrides.get("notification", {}))


def encrypt(payload: bytes, keys: PushKeys, sender: ec.EllipticCurvePrivateKey, salt: bytes | None = None) -> bytes:
    body: bytes = http_ece.encrypt(
        payload, salt, private_key=sender, dh=from_base64url(keys.p256dh), auth_secret=from_base64url(keys.auth)
    )
    return body


def origin_of(endpoint: str) -> str:
    return str(URL(endpoint).origin())


def read_raw_key(text: str) -> ec.EllipticCurvePrivateKey | None:
    """The form in which most Web Push libraries print a private key."""
    if not re.fullmatch("[A-Za-z0-9_-]{43}=?", text):
        return None
    try:
        return ec.derive_private_key(int.from_bytes(from_base64url(text)), ec.SECP256R1())
    except ValueError:
        return None


def from_base64url(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")
