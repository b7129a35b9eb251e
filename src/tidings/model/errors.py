"""Errors that are the caller's to mend. Each names the field at fault."""

import difflib
from collections.abc import Iterable


class Refusal(ValueError):
    """Input that is well formed but cannot be taken."""

    status = 422

    def __init__(self, field: str | None, detail: str) -> None:
        super().__init__(f"{field}: {detail}" if field else detail)
        self.field = field
        self.detail = detail

    def under(self, parent: str) -> "Refusal":
        """The same refusal, for input that was nested in `parent`."""
        return type(self)(".".join(filter(None, (parent, self.field))) or None, self.detail)


class Malformed(Refusal):
    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class TooLarge(Refusal):
    status = 413


class Overloaded(Refusal):
    status = 429


class Unavailable(Exception):
    """The store cannot be used just now. The same request may be made again."""


class VendorUnavailable(Unavailable):
    """A vendor that is needed to check a callback does not answer. The message may be shown to the caller."""


class CannotStart(Exception):
    """The server cannot run as it was set up. The message says what to change."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the likely one, or the choices."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"; did you mean `{close[0]}`?"
    return f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 20 else ""
