"""What APNs and FCM have in common. FCM passes Apple's headers and `aps` through as they are."""

import base64
import re
from functools import lru_cache
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_der_private_key

from tidings.model.content import PushContent
from tidings.model.delivery import Delivery
from tidings.model.outcome import Fault, Outcome, Scope, refused

PAYLOAD_LIMIT = 4096
PUSH_CONCURRENCY = 500

APPLE_OVERRIDES: dict[str, Any] = {
    "headers": {
        "apns-collapse-id": re.compile("[!-~]{1,64}"),
        "apns-expiration": re.compile("[0-9]{1,10}"),
        "apns-priority": re.compile("10|5|1"),
    },
    "payload": {
        "aps": {
            "alert": {
                **dict.fromkeys(("subtitle", "launch-image"), str),
                **dict.fromkeys(("title-loc-key", "subtitle-loc-key", "loc-key"), str),
                **dict.fromkeys(("title-loc-args", "subtitle-loc-args", "loc-args"), list[str]),
            },
            **dict.fromkeys(("category", "thread-id", "target-content-id", "filter-criteria"), str),
            **dict.fromkeys(("badge", "content-available", "mutable-content"), int),
            "sound": str | dict[str, str | float],
            "interruption-level": re.compile("passive|active|time-sensitive|critical"),
            "relevance-score": float,
        }
    },
}

_PEM = re.compile("-----BEGIN PRIVATE KEY-----([^-]+)-----END PRIVATE KEY-----")


def is_urgent(delivery: Delivery[PushContent]) -> bool:
    """Every push here is shown to a person, so only `low` may wait for the device to wake."""
    return delivery.priority != "low"


def alert_of(content: PushContent) -> dict[str, str]:
    return {name: text for name, text in (("title", content.title), ("body", content.body)) if text is not None}


def apple_headers(delivery: Delivery[PushContent]) -> dict[str, str]:
    return {
        "apns-priority": "10" if is_urgent(delivery) else "5",
        "apns-expiration": str(int(delivery.expires_at)),
        # The same on every retry, so that a device which gets the push twice shows it once.
        "apns-collapse-id": delivery.attempt_id,
    }


def badge_and_sound(content: PushContent) -> dict[str, Any]:
    aps: dict[str, Any] = {}
    if content.badge is not None:
        aps["badge"] = content.badge
    if content.sound is not None:
        aps["sound"] = content.sound
    return aps


def app_data(delivery: Delivery[PushContent]) -> dict[str, Any]:
    """The custom data, with the ids by which the app reports that it got the push."""
    return {
        **delivery.content.data,
        "attempt_id": delivery.token,
        "notification_id": delivery.notification_id,
    }


def too_large(size: int) -> Outcome:
    return refused(f"the push is {size:,} bytes, and the limit is {PAYLOAD_LIMIT:,}; shorten its text or data")


def fault_by_status(status: int) -> tuple[Fault, Scope]:
    """For a reply with no known code. A bare status is never reason enough to remove a token."""
    if status in (502, 504) or 200 <= status < 300:
        return "unknown", "provider"
    if status >= 500 or status == 408:
        return "transient", "provider"
    if status == 429:
        return "throttled", "provider"
    if status < 400 or status in (401, 403, 404):
        return "vendor", "provider"
    return "message", "destination"


@lru_cache(maxsize=16)  # Checking an RSA key is slow, and both the settings and the adapter read it.
def read_private_key(pem: str) -> PrivateKeyTypes | None:
    """A PKCS #8 key. Its line breaks may have become spaces or `\\n` on the way through a variable."""
    if not (match := _PEM.fullmatch(re.sub(r"\\[rn]", "\n", pem).strip())):
        return None
    try:
        return load_der_private_key(base64.b64decode(match[1]), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
