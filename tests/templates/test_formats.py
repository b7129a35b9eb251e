import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.templates.support import library_of
from tidings.model.sms import is_gsm
from tidings.templates.library import RenderError


def shown(expression, value, locale=None, zone=None, channel="sms", **config):
    library = library_of({channel: {"body": f"{{{{ v | {expression} }}}}"}}, **config)
    return library.render("t", channel, {"v": value}, locale, zone).content.body


@pytest.mark.parametrize(
    ("expression", "value", "locale", "text"),
    [
        ("money('USD')", 1234.5, None, "$1,234.50"),
        ("money('eur')", "1234.5", "de", "1.234,50 €"),
        ("money('USD')", 1.005, "en", "$1.01"),
        ("money('USD')", -0.001, "en", "$0.00"),
        ("money('USD')", "12345678901234567890123456789.01", "en", "$12,345,678,901,234,567,890,123,456,789.01"),
        ("money('JPY')", 1234.5, "en", "¥1,235"),
        ("money('USD', minor=true)", 1999, "en", "$19.99"),
        ("money('JPY', minor=true)", 1999, "en", "¥1,999"),
        ("money('KWD', minor=true)", 1999, "en", "KWD1.999"),
        ("money('IQD', minor=true)", 5000, "en", "IQD5"),
        ("number", 1234567.8912, "de", "1.234.567,8912"),
        ("number", 1234567, "en-IN", "12,34,567"),
        ("number", 1e21, "en", "1,000,000,000,000,000,000,000"),
        ("number(2)", 5, "en", "5.00"),
        ("number(digits=0)", 2.5, "en", "3"),
        ("percent", 0.125, "en", "13%"),
        ("percent(1)", "0.125", "fr", "12,5 %"),
        ("number", 1234.5, "de-ZZ", "1.234,5"),
        ("number", 1234.5, "xx-YY", "1,234.5"),
    ],
)
def test_numbers_are_exact_and_written_as_the_reader_writes_them(expression, value, locale, text):
    assert shown(expression, value, locale) == text


@given(st.integers(-(2**63), 2**63))
def test_no_cent_is_lost(cents):
    text = shown("money('USD', minor=true)", cents, "en")

    assert Decimal(text.replace("$", "").replace(",", "")) * 100 == cents


@pytest.mark.parametrize(
    ("expression", "value", "zone", "text"),
    [
        ("date", "2027-09-24", "America/Los_Angeles", "Sep 24, 2027"),
        ("date", "2027-09-24T01:00:00Z", "America/Los_Angeles", "Sep 23, 2027"),
        ("date('EEEE')", "2027-09-24", "UTC", "Friday"),
        ("time", "2027-03-28T00:30:00Z", "Europe/Vienna", "1:30 AM"),
        ("time", "2027-03-28T01:30:00Z", "Europe/Vienna", "3:30 AM"),
        ("time", "2027-09-24T18:00:00", "Asia/Tokyo", "6:00 PM"),
        ("time", "18:00", "Asia/Tokyo", "6:00 PM"),
        ("time('HH:mm z')", "2027-01-24T18:00:00+01:00", "America/New_York", "12:00 EST"),
        ("datetime('short')", 1800000000, "Asia/Tokyo", "1/15/27, 5:00 PM"),
        ("datetime", "1800000000", "UTC", "Jan 15, 2027, 8:00:00 AM"),
    ],
)
def test_only_an_instant_is_moved_to_the_readers_zone(expression, value, zone, text):
    assert shown(expression, value, "en", zone) == text


@pytest.mark.parametrize("locale", [None, "xx"])
def test_the_configs_defaults_serve_whoever_has_no_known_locale_or_zone(locale):
    assert shown("datetime('short')", 1800000000, locale, default_locale="de", default_timezone="Europe/Vienna") == (
        "15.01.27, 09:00"
    )


def test_a_no_break_space_is_kept_except_in_an_sms():
    assert shown("money('EUR')", 5, "de", channel="push") == "5,00\xa0€"
    assert is_gsm(shown("money('EUR')", 5000, "fr") + shown("time", "18:00", "en"))


def test_a_plural_follows_the_language_of_the_template_and_not_of_the_reader():
    russian = "{{ n | plural(one='файл', few='файла', many='файлов', other='файла') }}"
    english = "{{ n | plural(one='file', other='files') }}"
    library = library_of({"sms": {"body": english}, "locales": {"ru": {"sms": {"body": russian}}}})

    def words(locale):
        return [library.render("t", "sms", {"n": n}, locale).content.body for n in (0, 1, 2, 21, 1.5)]

    assert words("ru-RU") == ["файлов", "файл", "файла", "файл", "файла"]
    assert words("uk") == words("fr") == ["files", "file", "files", "files", "files"]


@pytest.mark.parametrize(
    ("expression", "value", "said"),
    [
        *(("number", value, "needs a number") for value in ("secret", "NaN", "1e999", True, [1], "", "1,5")),
        ("money('EURO')", 1, "needs an ISO 4217"),
        ("money('EUR', minor=true)", 1.5, "needs a whole number"),
        ("money('EUR', cents=true)", 1, "cannot use its arguments"),
        ("number(999)", 1, "takes from 0 to 30"),
        ("plural(single='a', other='b')", 1, "takes text for"),
        *(("date", value, "needs ISO 8601") for value in ("secret", "24/09/2027", "2027-02-30", 1800000000000, True)),
        ("date('HH')", "2027-09-24", "cannot use its arguments"),
        ("date('lng')", "2027-09-24", "takes one of short"),
        ("date", "18:00", "no date"),
        ("time", "2027-09-24", "no time"),
        ("datetime", "2027-09-24", "both a date and a time"),
    ],
)
def test_a_bad_value_is_a_named_error_that_does_not_quote_it(expression, value, said):
    with pytest.raises(RenderError, match=rf"^templates\.t\.sms\.body: `{expression.split('(')[0]}` .*{said}") as error:
        shown(expression, value)

    assert "secret" not in str(error.value)


def test_a_server_loads_no_library_that_its_templates_do_not_need():
    code = "import sys, tidings.app; print({'babel', 'mrml', 'css_inline'} & sys.modules.keys())"

    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
