"""What the push platforms have in common. FCM passes Apple's headers and `aps` through as they are."""

import base64
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import load_der_private_key
from msgspec.structs import replace

from tidings.model.content import PushContent
from tidings.model.delivery import Delivery
from tidings.model.outcome import Fault, Outcome, Scope, refused

PAYLOAD_LIMIT = 4096
PUSH_CONCURRENCY = 500
LONGEST_TTL = 28 * 86400
ELLIPSIS = "…"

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

WEB_HEADER_OVERRIDES = {
    "TTL": re.compile("[0-9]{1,7}"),
    "Urgency": re.compile("very-low|low|normal|high"),
    "Topic": re.compile("[A-Za-z0-9_-]{1,32}"),
}

T = TypeVar("T")

_JOINER = "\u200d"
_PEM = re.compile("-----BEGIN PRIVATE KEY-----([^-]+)-----END PRIVATE KEY-----")


def is_urgent(delivery: Delivery[PushContent]) -> bool:
    """Whether to wake the device. Android demotes an app whose urgent pushes often show nothing."""
    return delivery.priority in ("critical", "high") if delivery.content.silent else delivery.priority != "low"


def time_to_live(delivery: Delivery[PushContent], now: float) -> int:
    return min(max(int(delivery.expires_at - now), 0), LONGEST_TTL)


def alert_of(content: PushContent) -> dict[str, str]:
    return {name: text for name, text in (("title", content.title), ("body", content.body)) if text is not None}


def apple_headers(delivery: Delivery[PushContent]) -> dict[str, str]:
    content = delivery.content
    # To Apple, a badge or a sound alone is an alert too.
    is_alert = content.is_shown or content.badge is not None or content.sound is not None
    return {
        "apns-push-type": "alert" if is_alert else "background",
        "apns-priority": "10" if is_alert and is_urgent(delivery) else "5",
        "apns-expiration": str(int(delivery.expires_at)),
        # The same on every retry, so that a device which gets the push twice shows it once.
        "apns-collapse-id": delivery.attempt_id,
    }


def aps_beside_alert(content: PushContent) -> dict[str, Any]:
    aps: dict[str, Any] = {} if content.is_shown else {"content-available": 1}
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


def fitted(
    content: PushContent, build: Callable[[PushContent], T], size: Callable[[T], int], limit: int = PAYLOAD_LIMIT
) -> T | Outcome:
    """The payload, with its body and then its title trimmed until it fits. Data is never cut."""

    def size_with(field: str, length: int) -> int:
        return size(build(_trimmed(content, field, length)))

    payload = build(content)
    for field in ("body", "title"):
        if (text := getattr(content, field)) and size(payload) > limit:
            # Escapes and wide characters make the size uneven, so the length is searched for.
            length = bisect_right(range(1, min(len(text), limit)), limit, key=partial(size_with, field))
            shorter = _trimmed(content, field, length)
            if size(smaller := build(shorter)) < size(payload):
                content, payload = shorter, smaller
    if size(payload) > limit:
        return refused(
            f"the push is {size(payload):,} bytes without its text, and the limit is {limit:,}; send less data"
        )
    return payload


def _trimmed(content: PushContent, field: str, length: int) -> PushContent:
    text = getattr(content, field)
    # An accent stays with its letter, and a joined emoji stays whole.
    while length and (_JOINER in text[length - 1 : length + 1] or unicodedata.category(text[length])[0] == "M"):
        length -= 1
    return replace(content, **{field: text[:length] + ELLIPSIS})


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
