"""An email as every sandbox vendor shows it, whichever way it was sent."""

import email
import email.policy
import hashlib
from email.message import EmailMessage
from typing import Any, cast


def shown_attachment(filename: str | None, content_type: str, content: bytes) -> dict[str, Any]:
    digest = hashlib.sha256(content).hexdigest()
    return {"filename": filename, "content_type": content_type, "size": len(content), "sha256": digest}


def read_mime(raw: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The message and its headers, as `Received` holds them."""
    parsed = email.message_from_string(raw, policy=email.policy.default)
    headers = {name.lower(): str(value) for name, value in parsed.items()}
    message = {
        "from": headers.get("from"),
        "subject": headers.get("subject"),
        "text": _body(parsed, "plain"),
        "html": _body(parsed, "html"),
        "attachments": [
            shown_attachment(part.get_filename(), part.get_content_type(), cast(bytes, part.get_payload(decode=True)))
            for part in parsed.walk()
            if part.is_attachment() and not part.is_multipart()
        ],
        "raw": raw,
    }
    return message, headers


def _body(parsed: EmailMessage, subtype: str) -> str | None:
    part = parsed.get_body((subtype,))
    return None if part is None else str(part.get_content()).replace("\r\n", "\n")
