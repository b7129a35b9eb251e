"""The token that a vendor is given for a call, and returns in its receipts."""

import hmac
import struct

from tidings.store.vault import Vault

_PLACE = struct.Struct(">qHH")  # The notification's row, the attempt's slot and the call's index.
_MAC_BYTES = 8


def call_token(row_id: int, slot: int, call: int, vault: Vault) -> str:
    place = _PLACE.pack(row_id, slot, call)
    return (place + vault.sign(place, _MAC_BYTES)).hex()


def read_call_token(token: str, vault: Vault) -> tuple[int, int, int] | None:
    try:
        row_id, slot, call = _PLACE.unpack_from(bytes.fromhex(token))
    except (ValueError, struct.error):
        return None
    return (row_id, slot, call) if hmac.compare_digest(token, call_token(row_id, slot, call, vault)) else None
