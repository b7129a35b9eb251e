"""The stated limits on input."""

from typing import Any

import msgspec

from tidings.model.errors import Refusal, TooLarge

REQUEST_BYTES = 16 * 2**20
DATA_BYTES = 256 * 2**10
DATA_DEPTH = 32
BATCH_ITEMS = 1000
RECIPIENTS = 1000
DESTINATIONS = 100


def check_data(field: str, data: Any, limit: int = DATA_BYTES) -> None:
    try:
        encoded = msgspec.json.encode(data)
    except RecursionError:
        raise Refusal(field, f"is nested more than {DATA_DEPTH} levels deep") from None
    if len(encoded) > limit:
        raise TooLarge(field, f"is {len(encoded):,} bytes of JSON; the limit is {limit:,}")
    if encoded.count(b"{") + encoded.count(b"[") > DATA_DEPTH and _too_deep(data):
        raise Refusal(field, f"is nested more than {DATA_DEPTH} levels deep")


def _too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(DATA_DEPTH):
        children = (child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
