"""Rewrites the codes in a text so that a voice reads them a character at a time."""

import re
import unicodedata
from functools import cache

from babel.numbers import list_currencies

# A number that stands alone, and so is no part of a decimal, a time or a date. Letters are those of ASCII,
# since Chinese and Japanese put no space before a number.
_CANDIDATE = re.compile(
    r"(?<![A-Za-z0-9])(?<![0-9][.,:/'’-])"
    r"(?:(?<![0-9]\s)[0-9]{3,4}[ -][0-9]{3,4}|[0-9]{4,}|(?=[A-Z]*[0-9])[A-Z0-9]{4,10})"
    r"(?![A-Za-z0-9]|[.,:/'’-][0-9])"
)
_YEAR = re.compile("(?:19|20)[0-9]{2}")
_CODE_WORD = re.compile(
    r"(?i)code|c[oó]digo|codice|\b(?:pin|otp|cod|k[oó]d\w*|koodi\w*)\b|password|код|κωδικ|رمز|קוד|कोड|码|碼|コード|코드|인증"
)
_DATE_OR_TIME_BEFORE = re.compile(r"(?i)\b(?:at|by|in|since|until|year)\s$")
_UNIT_AFTER = re.compile(
    r"(?i)\s?(?:[%円元원年]|(?:dollars?|d[oó]lares|euros?|pounds?|cents?|pesos?|rupees?|reais|francs?|franken|yen|yuan|kr"
    r"|kron[eo]r|zł|points?|credits?|miles?|km|kg|seconds|minutes|hours|hrs|h|uhr)\b)"
)
_CURRENCY_BEFORE = re.compile(r"(?:\b([A-Z]{3})|(\S))\s?$")
_CURRENCY_AFTER = re.compile(r"\s?(?:([A-Z]{3})\b|(\S))")
_CONTEXT = 8  # The characters before a number that can tell what it is.


def spell_codes(text: str) -> str:
    """`Your code is 4821` becomes `Your code is 4, 8, 2, 1`. Amounts, years and times stay as they are."""
    numbers = [match for match in _CANDIDATE.finditer(text) if not _is_quantity(match)]
    codes = [match for match in numbers if match[0].isdecimal() and not _YEAR.fullmatch(match[0])]
    if not codes and _CODE_WORD.search(text):
        codes = numbers[:1]  # The text speaks of a code, so this is it, though it looks like a year or a name.
    for match in reversed(codes):
        text = text[: match.start()] + ", ".join(filter(str.isalnum, match[0])) + text[match.end() :]
    return text


def _is_quantity(match: re.Match[str]) -> bool:
    before, after = match.string[max(match.start() - _CONTEXT, 0) : match.start()], match.string[match.end() :]
    return bool(
        _UNIT_AFTER.match(after)
        or (len(match[0]) == 4 and match[0] < "2400" and _DATE_OR_TIME_BEFORE.search(before))
        or (match[0][:3] in _currency_codes() and match[0][3:].isdecimal())
        or _is_currency(_CURRENCY_BEFORE.search(before))
        or _is_currency(_CURRENCY_AFTER.match(after))
    )


def _is_currency(neighbour: re.Match[str] | None) -> bool:
    if neighbour is None:
        return False
    code, sign = neighbour.groups()
    return code in _currency_codes() if code else unicodedata.category(sign) == "Sc"


_currency_codes = cache(list_currencies)
