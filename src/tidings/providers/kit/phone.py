"""What the adapters of phone channels share: signed callbacks, failure receipts, and STOP and START."""

import re
import unicodedata
from abc import abstractmethod
from datetime import datetime
from typing import TypeVar

from tidings.model.delivery import Callback, Choice, Heard
from tidings.model.errors import Forbidden
from tidings.model.outcome import Fault, Outcome, Receipt, refused
from tidings.model.words import Channel
from tidings.providers.kit.api_provider import ApiProvider, ApiSettings

# Any vendor's word for stop counts at all of them, but a word for start only where the vendor honours it too.
STOP_WORDS = frozenset({"stop", "stopall", "unsubscribe", "unsub", "cancel", "end", "quit", "revoke", "optout"})
START_WORDS = frozenset({"start", "unstop", "yes"})

_PUNCTUATION = re.compile(r"[ ()+.-]")
_FULL_NUMBER = re.compile(r"[1-9][0-9]{6,14}")

S = TypeVar("S", bound=ApiSettings)


class PhoneProvider(ApiProvider[S]):
    @abstractmethod
    def is_signed(self, callback: Callback) -> bool:
        """Whether the vendor sent this. May raise `ValueError` for one that cannot be parsed."""

    @abstractmethod
    def hear(self, callback: Callback) -> Heard:
        """What a signed callback says."""

    async def read_callback(self, callback: Callback) -> Heard:
        try:
            heard = self.hear(callback) if self.is_signed(callback) else None
        except ValueError as error:
            raise Forbidden("signature", "cannot be checked, since the callback is malformed or too large") from error
        if heard is None:
            raise Forbidden("signature", "is missing or wrong; check `public_url` and the signing secret")
        # With no message id, a receipt could not be checked against its call.
        heard.receipts = [receipt for receipt in heard.receipts if receipt.vendor_id]
        return heard


def classed(fault: Fault, *codes: int) -> dict[str | None, Fault]:
    return {str(code): fault for code in codes}


def failure_receipt(fault: Fault | None, code: str | None, message: str, vendor_id: str | None) -> Receipt:
    # An unlisted code may be an opt-out or a live number, so it neither fails over nor suppresses.
    return Receipt(
        "unsubscribed" if fault == "opted_out" else "failed", fault or "unreachable", code, message, vendor_id
    )


def full_number(sender: str | None) -> str | None:
    """A sender as E.164, or None for a short code or a name."""
    digits = _PUNCTUATION.sub("", sender or "")
    return f"+{digits}" if _FULL_NUMBER.fullmatch(digits) else None


def own_number() -> Outcome:
    # A vendor may call this an invalid number, but one with another sender can reach it.
    return refused("the recipient is this provider's own `from` number", "vendor")


def broken_text() -> Outcome:
    return refused("the message holds half of a surrogate pair")


def time_in(text: object) -> float | None:
    """An RFC 3339 time. One that cannot be read must not cost a STOP."""
    try:
        found = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return found.timestamp() if found.tzinfo else None


def choices_in(
    channel: Channel,
    sender: str,
    text: str,
    message_id: str | None,
    start_words: frozenset[str] = START_WORDS,
    *,
    at: float | None = None,
) -> list[Choice]:
    """The choice that an inbound text makes, if all of it is a keyword."""
    word = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text))).casefold()
    address = full_number(sender)
    if address and (word in STOP_WORDS or word in start_words):
        return [Choice(channel=channel, address=address, stop=word in STOP_WORDS, id=message_id, at=at)]
    return []
