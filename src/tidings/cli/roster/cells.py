"""Text that survives a spreadsheet: never run as a formula, and never rounded or stripped of its zeros."""

import json
import re
from contextlib import suppress
from typing import Any

BLANKS = frozenset({"", "NULL", "null", "N/A", "n/a", "#N/A", "\\N", "NaN", "-"})
ROUNDED = re.compile(r"'?\+?\d(?:[.,]\d+)?[eE]\+\d+")
FOOTER = re.compile(r"(?i)(?:grand |sub)?totals?(?:[: ].*)?")
REMARK = re.compile(r"[#`*(]|--|\w.*\s")

_SIGNS = r"=+\-@＝＋－＠"
# A formula, or a number or date other than a short integer. Apostrophes before one are guarded too, so they come back.
_AT_RISK = re.compile(rf"'*(?:[{_SIGNS}]|(?![1-9]\d{{0,10}}\Z)\d[\d.,:/eE+\- ]*\Z)")
# Where the list separator is a semicolon, a spreadsheet starts a cell after each, and after each line break.
_HIDDEN_FORMULA = re.compile(rf"[;\t\r\n][\s\"]*[{_SIGNS}]")
_EXACT = "'\""


def read(cell: str) -> str | None:
    """None for a blank."""
    text = cell.strip()
    if text in BLANKS:
        return None
    if text[0] == "'":
        if text.startswith(_EXACT):
            with suppress(ValueError):
                return str(json.loads(text[1:]))
        elif _AT_RISK.match(text, 1):
            return text[1:]
    elif text[0] == "=" and text.startswith('="') and text.endswith('"'):  # How other programs guard a leading zero.
        return text[2:-1] or None
    return text


def write(text: str) -> str:
    """The cell that `read` turns into this text."""
    if (
        text != text.strip()
        or text in BLANKS
        or text.startswith(_EXACT)
        or not text.isprintable()
        or _HIDDEN_FORMULA.search(text)
    ):
        return exact(text)
    return f"'{text}" if _AT_RISK.match(text) else text


def exact(text: str) -> str:
    """Taken as it is, whatever it looks like."""
    return f"'{as_json(text)}"


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
