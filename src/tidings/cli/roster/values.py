"""Reads a cell as people type it. What cannot be read surely is a `ValueError` that says why."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache
from typing import Any, Literal

import msgspec

from tidings.cli.roster.cells import ROUNDED

DateOrder = Literal["dmy", "mdy"]

_YES = ("yes", "y", "true", "t", "1", "1.0", "on", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "si", "sim")
_NO = ("no", "n", "false", "f", "0", "0.0", "off", "nein", "falsch", "non", "faux", "falso", "não")
_ANSWERS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
# These carry their own sense, whichever way the heading asks.
_STATES = dict.fromkeys(("subscribed", "opted in", "granted", "enabled"), True)
_STATES |= dict.fromkeys(("unsubscribed", "opted out", "withdrawn", "disabled"), False)
_PLATFORMS = {"ios": "apns", "apple": "apns", "android": "fcm", "firebase": "fcm"}

_TIME = re.compile(r"(?i)(\d\d?)(?:[:.h](\d\d)(?::(\d\d))?)?\s*(?:([ap])\.?m\.?)?")
_RANGE = re.compile("(?i)[-–—]|to")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ ,T]+(.+))?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?:[ ,]+(.+))?")
_DAY_NUMBER = re.compile(r"\d{5}(?:[.,]\d+)?")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y")


def allowed(text: str, *, asks_for_refusal: bool = False) -> bool:
    word = text.strip().casefold()
    if word in _ANSWERS:
        return _ANSWERS[word] != asks_for_refusal
    if word in _STATES:
        return _STATES[word]
    raise ValueError(f"`{text[:40]}` is neither yes nor no")


def unrounded(text: str) -> str:
    if ROUNDED.fullmatch(text):
        raise ValueError(
            f"a spreadsheet turned it into the number {text} and lost digits; format the column as text,"
            " and fill it again from its source"
        )
    return text


def phone(text: str) -> str:
    # A column of numbers with a gap in it comes out of a data frame as floats.
    digits = text.removesuffix(".0")
    return digits if digits.isdigit() else unrounded(text).removeprefix("tel:")


def country(text: str) -> str:
    if len(text) == 2 and text.upper() != "UK":
        return text
    return _countries().get(text.casefold().replace(".", ""), text)


def platform(text: str) -> str:
    return _PLATFORMS.get(text.lower(), text.lower())


def structure(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        raise ValueError("must be JSON, as `tidings recipients export` writes it") from None


def time_of_day(text: str) -> str:
    return _time(text).isoformat("minutes")


def quiet_hours(text: str) -> Any:
    if text.startswith("{"):
        return structure(text)
    if len(ends := _RANGE.split(text)) != 2:
        raise ValueError("must be two times, such as 22:00-07:00")
    return {"start": time_of_day(ends[0].strip()), "end": time_of_day(ends[1].strip())}


def moment(text: str, order: DateOrder | None) -> str:
    """With no zone, it is UTC."""
    found = _moment(text.removesuffix(" UTC"), order)
    return (found if found.tzinfo else found.replace(tzinfo=UTC)).isoformat()


def _moment(text: str, order: DateOrder | None) -> datetime:
    if len(text) == 10 and text.isdecimal():
        return datetime.fromtimestamp(int(text), UTC)
    if _DAY_NUMBER.fullmatch(text):
        raise ValueError(f"{text} is a spreadsheet's count of days; format the column as a date, and save it again")
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, match.groups()[:3])
    elif match := _YEAR_LAST.fullmatch(text):
        day, month, year = map(int, match.groups()[:3])
        if order is None and (year < 100 or (day != month and max(day, month) <= 12)):
            raise ValueError(f"{text} could be day first or month first; give --date-order dmy or mdy")
        if order == "mdy" or (order is None and month > 12):
            day, month = month, day
        year += 2000 if year < 100 else 0
    else:
        for form in _NAMED_MONTHS:
            with suppress(ValueError):
                return datetime.strptime(text.replace(",", ""), form)
        raise ValueError(f"`{text[:40]}` is not a date such as 2027-01-31 or 2027-01-31T09:30:00Z")
    try:
        return datetime.combine(date(year, month, day), _time(match[4] or "0"))
    except ValueError as error:
        raise ValueError(f"`{text[:40]}` is not a date: {error}") from None


def _time(text: str) -> time:
    if match := _TIME.fullmatch(text):
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        if match[4] and hour <= 12:
            hour = hour % 12 + (12 if match[4] in "pP" else 0)
        with suppress(ValueError):
            return time(0 if hour == 24 else hour, minute, second)
    raise ValueError(f"`{text[:40]}` is not a time such as 22:00 or 10 pm")


@cache
def _countries() -> dict[str, str]:
    from babel import Locale

    names = {name.casefold().replace(".", ""): code for code, name in Locale("en").territories.items()}
    return names | {"uk": "GB", "great britain": "GB", "us": "US", "usa": "US", "united states of america": "US"}
