"""Callbacks whose fields are form-encoded, and the HMAC signatures over them."""

import base64
import hmac
from collections.abc import Iterable
from urllib.parse import parse_qsl

# Fields are parsed and sorted before the sender is known, so their number and size are bounded.
FIELD_LIMIT = 500
FORM_LIMIT = 64 * 1024


def form_fields(form: str) -> list[tuple[str, str]]:
    """Every field, blank ones too, since they are signed. Raises `ValueError` for a malformed or huge form."""
    if len(form) > FORM_LIMIT:
        raise ValueError("the form is too large")
    return parse_qsl(form, keep_blank_values=True, errors="strict", max_num_fields=FIELD_LIMIT)


def run_together(fields: Iterable[tuple[str, str]]) -> str:
    return "".join(name + value for name, value in sorted(fields))


def signs(signatures: Iterable[str], text: str, key: bytes, digest: str) -> bool:
    """Whether one of the signatures is the Base64 HMAC of the text. Each is compared in constant time."""
    expected = base64.b64encode(hmac.digest(key, text.encode(), digest))
    return any(hmac.compare_digest(expected, signature.strip().encode()) for signature in signatures)
