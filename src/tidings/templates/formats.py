"""The filters that write numbers, money and times as the reader does. This module is loaded at their first use."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from babel import Locale, UnknownLocaleError, dates, numbers

from tidings.config.templates import fallbacks
from tidings.templates.errors import RenderError
from tidings.templates.reader import Reader

MOST_DIGITS = 30

_EXACT = Context(prec=3 * MOST_DIGITS, rounding=ROUND_HALF_UP)
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,3})?")
_EPOCH = re.compile(r"[0-9]{9,}(\.[0-9]+)?")  # Eight digits are an ISO date.
_STYLES = ("short", "medium", "long", "full")
_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# ISO 4217, where it is not 2. CLDR's digits are those that people write, which for the forint or the rupiah are fewer.
_MINOR_DIGITS = {
    code: digits
    for digits, codes in {
        0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
        3: "BHD IQD JOD KWD LYD OMR TND",
        4: "CLF UYW",
    }.items()
    for code in codes.split()
}


def apply(name: str, reader: Reader, *arguments: Any, **options: Any) -> str:
    try:
        with localcontext(_EXACT):
            text = _FILTERS[name](reader, *arguments, **options)
    except RenderError as error:
        raise RenderError(f"`{name}` {error}") from None
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, NotImplementedError):
        raise RenderError(f"`{name}` cannot use its arguments; docs/templates.md lists them") from None
    return text.replace("\xa0", " ").replace("\u202f", " ") if reader.plain_spaces else text


def _money(reader: Reader, value: Any, currency: Any = None, *, minor: bool = False) -> str:
    amount = _decimal(value)
    if not isinstance(currency, str) or (code := currency.upper()) not in _currencies():
        raise RenderError("needs an ISO 4217 currency code, as in money('EUR')")
    if minor:
        if amount != amount.to_integral_value():
            raise RenderError("needs a whole number of minor units")
        amount = amount.scaleb(-_MINOR_DIGITS.get(code, 2))
    rounded = _rounded(amount, numbers.get_currency_precision(code))
    return numbers.format_currency(rounded, code, locale=_locale(*reader.locales))


def _number(reader: Reader, value: Any, digits: int | None = None) -> str:
    locale = _locale(*reader.locales)
    return _with_digits(locale.decimal_formats[None], _decimal(value), digits, locale)


def _percent(reader: Reader, value: Any, digits: int = 0) -> str:
    locale = _locale(*reader.locales)
    return _with_digits(locale.percent_formats[None], _decimal(value), digits, locale)


def _with_digits(pattern: numbers.NumberPattern, number: Decimal, digits: int | None, locale: Locale) -> str:
    if digits is None:
        digits = min(numbers.get_decimal_precision(number), MOST_DIGITS)
    elif type(digits) is not int or not 0 <= digits <= MOST_DIGITS:
        raise RenderError(f"takes from 0 to {MOST_DIGITS} digits")
    return str(_fixed(pattern, digits).apply(_rounded(number, digits + pattern.scale), locale))


@lru_cache(256)
def _fixed(pattern: numbers.NumberPattern, digits: int) -> numbers.NumberPattern:
    fixed = numbers.parse_pattern(pattern.pattern)
    fixed.frac_prec = (digits, digits)
    return fixed


def _plural(reader: Reader, value: Any, **forms: Any) -> str:
    if "other" not in forms or not all(name in _CATEGORIES and isinstance(form, str) for name, form in forms.items()):
        raise RenderError(f"takes text for any of {', '.join(_CATEGORIES)}, and needs `other`")
    form: str = forms.get(_locale(reader.language).plural_form(_decimal(value)), forms["other"])
    return form


def _date(reader: Reader, value: Any, style: str = "medium") -> str:
    if not isinstance(moment := _moment(value, reader), date):
        raise RenderError("is given a time with no date")
    return dates.format_date(moment, _style(style), _locale(*reader.locales))


def _time(reader: Reader, value: Any, style: str = "short") -> str:
    if not isinstance(moment := _moment(value, reader), datetime | time):
        raise RenderError("is given a date with no time")
    return dates.format_time(moment, _style(style), locale=_locale(*reader.locales))


def _datetime(reader: Reader, value: Any, style: str = "medium") -> str:
    if not isinstance(moment := _moment(value, reader), datetime):
        raise RenderError("needs both a date and a time")
    return dates.format_datetime(moment, _style(style), locale=_locale(*reader.locales))


def _style(style: str) -> str:
    """Babel would take a misspelt style for a pattern."""
    if style not in _STYLES and style.isalpha() and style[1:].islower() and len(set(style)) > 2:
        raise RenderError(f"takes one of {', '.join(_STYLES)}, or a pattern such as 'd MMMM'")
    return style


def _decimal(value: Any) -> Decimal:
    """A float counts as the shortest decimal that gives it, which is what the producer wrote."""
    if _NUMBER.fullmatch(text := str(value).strip()) and (number := Decimal(text)).adjusted() < MOST_DIGITS:
        return number
    raise RenderError(f"needs a number of up to {MOST_DIGITS} digits, such as 12.5 or '12.50'")


def _rounded(number: Decimal, digits: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-digits)) + 0  # The sum drops the sign of a zero.


def _moment(value: Any, reader: Reader) -> date | time:
    """Only an instant is moved to the reader's zone. A date or a time with no offset is taken as theirs."""
    zone = ZoneInfo(reader.timezone)
    with suppress(ValueError, OverflowError, OSError):
        if type(value) in (int, float) or (isinstance(value, str) and _EPOCH.fullmatch(value)):
            return datetime.fromtimestamp(float(value), zone)
        if isinstance(value, str):
            if value[2:3] == ":":
                return time.fromisoformat(value)
            if len(value) <= len("2027-09-24"):
                return date.fromisoformat(value)
            moment = datetime.fromisoformat(value.upper())
            return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    raise RenderError("needs ISO 8601, such as 2027-09-24 or 2027-09-24T18:00:00Z, or seconds since 1970")


@lru_cache(1024)
def _locale(*wanted: str | None) -> Locale:
    for tag in (tag for each in wanted for tag in fallbacks(each)):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(tag, sep="-")
    return Locale("en")


@lru_cache(1)
def _currencies() -> set[str]:
    return numbers.list_currencies()


_FILTERS: dict[str, Callable[..., str]] = {
    "money": _money,
    "number": _number,
    "percent": _percent,
    "plural": _plural,
    "date": _date,
    "time": _time,
    "datetime": _datetime,
}
