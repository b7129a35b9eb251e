import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.model.sms import is_gsm, segments, units

ONE_SEPTET = (
    string.ascii_letters + string.digits + " \n\r@£$¥èéùìòÇØøÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ!\"#¤%&'()*+,-./:;<=>?¡ÄÖÑÜ§¿äöñüà"
)
TWO_SEPTETS = "\f^{}\\[~]|€"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("", 1),
        ("a" * 160, 1),
        ("a" * 161, 2),
        ("a" * 306, 2),
        ("a" * 307, 3),
        ("a" * 1600, 11),
        ("€" * 80, 1),
        ("€" * 81, 2),
        ("a" * 159 + "€", 2),
        ("a" * 152 + "€" + "a" * 6, 1),
        ("a" * 152 + "€" + "a" * 152, 3),
        ("[" * 69 + "ł", 1),
        ("ж" * 70, 1),
        ("ж" * 71, 2),
        ("ж" * 134, 2),
        ("ж" * 135, 3),
        ("😀" * 35, 1),
        ("😀" * 36, 2),
        ("a" * 66 + "😀" + "a" * 66, 3),
        ("a" * 70 + "’", 2),
    ],
    ids=lambda value: f"{len(value)} ending {value[-1:]}" if isinstance(value, str) else None,
)
def test_a_text_takes_the_segments_that_it_is_billed_as(text, count):
    assert segments(text) == count


def test_the_gsm_alphabet_is_127_basic_characters_and_ten_extended_ones():
    alphabet = {character for character in map(chr, range(0x10000)) if is_gsm(character)}

    assert alphabet == set(ONE_SEPTET + TWO_SEPTETS)
    assert (units(ONE_SEPTET), units(TWO_SEPTETS)) == (127, 20)


def runs_of(characters):
    run = st.builds(str.__mul__, st.sampled_from(characters), st.integers(1, 160))
    return st.lists(run, max_size=8).map("".join)


def pack(widths, alone, part):
    if sum(widths) <= alone:
        return 1
    parts = [0]
    for width in widths:
        if parts[-1] + width > part:
            parts.append(0)
        parts[-1] += width
    return len(parts)


@given(runs_of("aé€["))
def test_gsm_text_is_counted_as_if_packed_a_character_at_a_time(text):
    widths = [2 if character in TWO_SEPTETS else 1 for character in text]

    assert (units(text), segments(text)) == (sum(widths), pack(widths, 160, 153))


@given(runs_of("a€ж😀"))
def test_other_text_is_counted_as_if_packed_a_character_at_a_time(text):
    text += "ł"
    widths = [len(character.encode("utf-16-le")) // 2 for character in text]

    assert (units(text), segments(text)) == (sum(widths), pack(widths, 70, 67))
