"""What the readers of email vendors' events share. An event of any shape is read without an error."""

import re
from typing import Any

import msgspec

from tidings.model.errors import Forbidden
from tidings.model.outcome import Fault, Receipt
from tidings.providers.kit.smtp_words import ABOUT_SENDER, SENDER_CODES, reason_words

# Longer than any vendor retries, and shorter than a nonce is remembered.
SIGNATURE_LIFETIME = 2 * 86_400
CLOCK_SKEW = 300

_ENHANCED_CODE = re.compile(r"(?<![\d.])[45]\.\d{1,3}\.\d{1,3}(?!\.?\d)", re.ASCII)
_POLICY_OR_SENDER = re.compile(rf"[45]\.7\.\d+|{SENDER_CODES}")
# A delay, a full mailbox, a size fault, a routing loop, too long in a queue, or a content fault.
_LIVE_MAILBOX = re.compile(r"4\..*|5\.2\.[23]|5\.3\.4|5\.4\.[67]|5\.6\.\d+")
_EPOCH_SECONDS = re.compile("[0-9]{1,12}")


def parsed(body: bytes | str) -> Any:
    try:
        return msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return None


def at(value: Any, *path: str | int) -> Any:
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None  # type: ignore[index]
        except (LookupError, TypeError):
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = at(value, *path)
    return str(found) if isinstance(found, str | int) else ""


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def bad_signature(setting: str) -> Forbidden:
    return Forbidden("signature", f"is missing or wrong; check the provider's `{setting}`")


def epoch_seconds(text: str) -> int | None:
    return int(text) if _EPOCH_SECONDS.fullmatch(text) else None


def require_fresh(signed_at: float | None, now: float, lifetime: float = SIGNATURE_LIFETIME) -> None:
    if signed_at is None or not -CLOCK_SKEW <= now - signed_at <= lifetime:
        raise Forbidden("signature", "is too old, or dated in the future")


def bounce(diagnostic: str, *, permanent: bool, otherwise: Fault = "unreachable") -> Receipt:
    """Vendors call many refusals permanent. The receiving server's own code says whether the address is dead."""
    codes = _ENHANCED_CODE.findall(diagnostic)
    if code := next(filter(_POLICY_OR_SENDER.fullmatch, codes), None):
        return Receipt("failed", "vendor", code, diagnostic)  # It is about the sender, so another may get through.
    if code := next(filter(_LIVE_MAILBOX.fullmatch, codes), None):
        return Receipt("failed", "unreachable", code, diagnostic)
    code = codes[0] if codes else None
    if re.search(ABOUT_SENDER, reason_words(diagnostic)):
        return Receipt("failed", "vendor", code, diagnostic)
    return Receipt("bounced", "destination", code, diagnostic) if permanent else failed(otherwise, code, diagnostic)


def failed(fault: Fault, code: str | None, message: str = "") -> Receipt:
    return Receipt("failed", fault, code or None, message)


def withheld(code: str) -> Receipt:
    """The vendor kept the email back for an earlier complaint or opt-out. That is not a new complaint."""
    return failed("opted_out", code, "the address is on the vendor's suppression list")


def about(receipt: Receipt | None, address: str, token: str, vendor_id: str = "") -> list[Receipt]:
    """The receipt, if there is one, with what ties it to an address and a call."""
    if receipt is None:
        return []
    address = address.rpartition("<")[2].removesuffix(">")  # Other senders' mail may have a display name.
    return [msgspec.structs.replace(receipt, address=address or None, token=token or None, vendor_id=vendor_id or None)]
