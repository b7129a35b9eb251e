"""What the suite sends, and what it has vendors answer."""

from typing import Any

from tidings.model.content import (
    ChatContent,
    Content,
    EmailContent,
    PushContent,
    SmsContent,
    VoiceContent,
    WebhookContent,
    WhatsAppContent,
)
from tidings.model.words import Channel

# One line with no digits, since WhatsApp takes no line break in a parameter and a call spells numbers out.
AWKWARD_TEXT = 'D\'Arcy & Bo="żółć" + %s € 語 😀 <b> \\n {{ x }} &amp; #?;'

CONTENTS: dict[Channel, Content] = {
    "push": PushContent(title="Hello", body=AWKWARD_TEXT),
    "sms": SmsContent(AWKWARD_TEXT),
    "whatsapp": WhatsAppContent(template="login_code", parameters=[AWKWARD_TEXT]),
    "voice": VoiceContent(AWKWARD_TEXT),
    "email": EmailContent("Hello", text=AWKWARD_TEXT),
    "webhook": WebhookContent({"text": AWKWARD_TEXT}),
    "chat": ChatContent(AWKWARD_TEXT),
}

_PHONES = ("+12025550143", "+12025550199")

# The recipient's, and a stranger's.
ADDRESSES: dict[Channel, tuple[str, str]] = {
    "push": ("a1" * 32, "b2" * 32),
    "sms": _PHONES,
    "whatsapp": _PHONES,
    "voice": _PHONES,
    "email": ("ada@example.com", "eve@example.com"),
    "chat": ("ada", "eve"),
}

DESTINATION_FIELDS = (
    "to", "To", "dst", "cc", "Cc", "bcc", "Bcc", "recipient", "recipients", "destination", "Destination",
    "personalizations", "token", "fid", "topic", "condition", "address", "endpoint", "url", "phone", "email", "chat_id",
)  # fmt: skip

UNLISTED_CODE = "987654"
ODD_STATUSES = (200, 400, 404, 500)
_USUAL_FIELDS = b"id sid name code status error errors message messages reason ErrorCode MessageId".split()

ODD_BODIES = {
    "empty": b"",
    "huge": b'{"message": "' + b"x" * 300_000 + b'"}',
    "not JSON": b"<html>\xff\xfe Bad gateway</html>",
    "a JSON list": b"[1, null]",
    "nested without end": b'{"error":' * 5000,
    **{
        f"JSON whose fields are all {value.decode()}": b"{%s}"
        % b",".join(b'"%s":%s' % (n, value) for n in _USUAL_FIELDS)
        for value in (b"null", b"[]", b"[[7]]", b"[{}]", b'{"code":{}}', b"1.5", b'"?"')
    },
}

UNSIGNED_BODIES = (
    b"",
    b"\xff\xfe\x00",
    b"null",
    b"[{}]",
    b"[" * 5000,
    b'{"signature": 7, "Type": [], "event": "delivered", "status": "delivered"}',
    b"MessageStatus=delivered&Status=delivered&status=delivered&id=%ff",
)


def redirections(address: str) -> list[Any]:
    """The shapes in which vendors take a destination."""
    return [address, [address], [{"to": [{"email": address}]}], {"ToAddresses": [address]}]
