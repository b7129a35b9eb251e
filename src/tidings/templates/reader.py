"""Whom a message is being written for."""

from typing import NamedTuple


class Reader(NamedTuple):
    locales: tuple[str | None, ...] = ()  # For numbers and dates: the first that is known.
    timezone: str = "UTC"
    language: str | None = None  # That of the template, for plurals.
    plain_spaces: bool = False  # One no-break space would turn a whole SMS into UCS-2.
