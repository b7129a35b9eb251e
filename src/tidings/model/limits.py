"""The stated limits on input."""

import re
from typing import Any

import msgspec

from tidings.model.errors import Refusal, TooLarge

REQUEST_BYTES = 16 * 2**20
DATA_BYTES = 256 * 2**10
ATTACHMENT_BYTES = 10 * 2**20
DATA_DEPTH = 32
BATCH_ITEMS = 1000
IMPORT_ITEMS = 5000
RECIPIENTS = 1000
DESTINATIONS = 100
ENVELOPE_VALUES = 200_000  # More than any `data` that is within its size can hold.

# Each value in an array or object follows a comma or an opening bracket that is outside any string.
_TOO_MANY_VALUES = re.compile(rb'(?:(?:"(?:[^"\\]++|\\.)*+"|[^",\[{]++)*+[,\[{]){%d}+' % (ENVELOPE_VALUES + 1))


def check_unread(field: str, json: bytes | msgspec.Raw) -> None:
    """Refuses an envelope before it is built, since 16 MiB of `[],` would take hundreds of megabytes."""
    if len(json) > ENVELOPE_VALUES and _TOO_MANY_VALUES.match(json):
        raise TooLarge(field, f"is too large: an envelope may hold {ENVELOPE_VALUES:,} JSON values")


def check_data(field: str, data: Any) -> None:
    try:
        encoded = msgspec.json.encode(data)
    except RecursionError:
        raise Refusal(field, f"is nested more than {DATA_DEPTH} levels deep") from None
    if len(encoded) > DATA_BYTES:
        raise TooLarge(field, f"is {len(encoded):,} bytes of JSON; the limit is {DATA_BYTES:,}")
    if encoded.count(b"{") + encoded.count(b"[") > DATA_DEPTH and _too_deep(data):
        raise Refusal(field, f"is nested more than {DATA_DEPTH} levels deep")


def _too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(DATA_DEPTH):
        children = (child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
