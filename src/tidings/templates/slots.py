"""Slots stand in an email for the values that it prints.

What is left is the email's shape. It is the same for everyone who takes the same branches, so the costly steps run
once for all of them, and no step can mistake a value for markup.
"""

import re
import secrets
from collections.abc import Iterator, Sequence

# Digits pass unchanged through Markdown, MJML, CSS and URLs. Data cannot guess these.
PREFIX = str(10**17 + secrets.randbelow(9 * 10**17))
SLOT = re.compile(f"{PREFIX}([0-9]{{7}})")


def slot(index: int) -> str:
    return f"{PREFIX}{index:07}"


def slots_in(text: str) -> list[int]:
    return [int(index) for index in SLOT.findall(text)]


class Form:
    """Text that is cut at its slots, to be filled many times."""

    def __init__(self, text: str) -> None:
        self._parts = SLOT.split(text)
        self._slots = [int(index) for index in self._parts[1::2]]

    def places(self) -> Iterator[tuple[str, int]]:
        """Each slot, after the text that leads up to it."""
        return zip(self._parts[::2], self._slots, strict=False)

    def filled(self, values: Sequence[str]) -> str:
        parts = self._parts.copy()
        parts[1::2] = [values[index] for index in self._slots]
        return "".join(parts)
