"""WhatsApp's own rules, which hold whichever vendor carries the message."""

import re

from tidings.model.content import WhatsAppContent
from tidings.model.outcome import Outcome, refused

MARKETING = "marketing"  # The category of WhatsApp's own switch for marketing messages.

# No-break spaces are left alone: formatted amounts hold them, and WhatsApp takes them.
_WHITE_SPACE = re.compile("[ \t\n\v\f\r\x85\u2028\u2029]+")


def folded(parameter: str) -> str:
    """WhatsApp refuses a parameter with a line break, a tab or a run of spaces."""
    return _WHITE_SPACE.sub(" ", parameter).strip()


def values_of(content: WhatsAppContent) -> list[str]:
    """The template's parameters, and then its button's."""
    return content.parameters if content.button is None else [*content.parameters, content.button]


def refusal_of(content: WhatsAppContent, body_limit: int) -> Outcome | None:
    if content.body is not None:
        if not content.body.strip():
            return refused("the WhatsApp body is empty")
        if len(content.body) > body_limit:
            return refused(f"the WhatsApp body is longer than {body_limit:,} characters")
    for number, value in enumerate(values_of(content), 1):
        if not value.strip():
            return refused(f"parameter {number} of the WhatsApp template is empty")
    return None
