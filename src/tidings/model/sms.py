"""How a text is encoded as SMS, and how many segments it is sent and billed as."""

import re

# The GSM 03.38 alphabet. A character of its extension table takes two septets.
_BASIC = r"A-Za-z0-9 \n\r@£$¥èéùìòÇØøÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ!\"#¤%&'()*+,\-./:;<=>?¡ÄÖÑÜ§¿äöñüà"
_EXTENDED = r"\f^{}\\\[~\]|€"
_GSM_TEXT = re.compile(f"[{_BASIC}{_EXTENDED}]*")
_TWO_SEPTETS = re.compile(f"[{_EXTENDED}]")
_SURROGATE_PAIR = re.compile("[\U00010000-\U0010ffff]")

# Units in a lone segment, and in each of several, which give up room to the header that joins them.
_GSM_SIZES = (160, 153)
_UCS2_SIZES = (70, 67)


def is_gsm(text: str) -> bool:
    """Whether the text goes as GSM-7. One character outside that alphabet turns all of it into UCS-2."""
    return _GSM_TEXT.fullmatch(text) is not None


def units(text: str) -> int:
    """The text's length in its own encoding: septets, or UTF-16 code units."""
    return len(text) + len((_TWO_SEPTETS if is_gsm(text) else _SURROGATE_PAIR).findall(text))


def segments(text: str) -> int:
    wide, (alone, part) = (_TWO_SEPTETS, _GSM_SIZES) if is_gsm(text) else (_SURROGATE_PAIR, _UCS2_SIZES)
    extra = 0
    padding = 0
    for character in wide.finditer(text):
        # A character of two units is never split: it leaves the last unit of a part empty.
        if (character.start() + extra + padding) % part == part - 1:
            padding += 1
        extra += 1
    length = len(text) + extra
    return 1 if length <= alone else -(-(length + padding) // part)
