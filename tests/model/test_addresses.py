from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.model.addresses import normal_email, normal_phone, normal_token, normal_url, parsed_email, phone_country
from tidings.model.errors import Refusal


@pytest.mark.parametrize(
    ("typed", "region", "number"),
    [
        ("+1 202\u2011555\u20110143", None, "+12025550143"),
        ("491570156", "AU", "+61491570156"),
        ("0491 570 156", "AU", "+61491570156"),
        ("\u202a+1\u00a0(202) 555.0143\u202c", "DE", "+12025550143"),
        ("＋１２０２５５５０１４３", None, "+12025550143"),
        ("+44 (0)20 7946 0018", None, "+442079460018"),
        ("+39 02 1234 5678", None, "+390212345678"),
        ("+52 1 55 0000 0142", None, "+525500000142"),
    ],
)
def test_a_phone_number_becomes_e164(typed, region, number):
    assert normal_phone(typed, region) == number


@pytest.mark.parametrize(
    "typed",
    ["", "+", "2025550143", "+1 800 FLOWERS", "+1 202 555 0143 x2", "+1 555 0143", "+999 1234567", "+49 00 30 1234"],
)
def test_what_is_not_surely_one_phone_number_is_refused(typed):
    with pytest.raises(Refusal, match=r"^phone: "):
        normal_phone(typed, None)


def test_a_number_that_shares_a_country_code_is_placed_in_its_own_country():
    assert [phone_country(each) for each in ("+14165550143", "+12025550143", "+15005550006")] == ["CA", "US", "US"]


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("ida@grün.example", "ida@xn--grn-ioa.example"),
        ("zoë@example.org", "zoë@example.org"),
        (" O'Dea+news@Example.COM\n", "O'Dea+news@example.com"),
        ("dev@app.test", "dev@app.test"),
        ("tidings@LocalHost", "tidings@localhost"),
        ("ada@mail.local", "ada@mail.local"),
        ("ada@app.localhost", "ada@app.localhost"),
        ("ada@nas.home.arpa", "ada@nas.home.arpa"),
        ("ada@relay.internal", "ada@relay.internal"),
    ],
)
def test_an_email_address_keeps_its_local_part_and_gets_an_ascii_domain(typed, address):
    assert normal_email(typed) == parsed_email(typed) == address


@pytest.mark.parametrize(
    "typed", ["ada", "ada@example", "Ada <ada@example.com>", "a@example.com,b@example.com", "a\r\n@example.com"]
)
def test_what_is_not_one_email_address_is_refused(typed):
    with pytest.raises(Refusal, match=r"^email: "):
        normal_email(typed)


def test_only_an_apns_token_in_hex_loses_its_case_and_wrapping():
    assert normal_token("apns", "<740F4707 bebcf74f>") == "740f4707bebcf74f"
    assert normal_token("apns", " Tok-1_a.b\n") == "Tok-1_a.b"
    assert normal_token("fcm", " aB:c-D\n") == "aB:c-D"


@pytest.mark.parametrize(
    ("platform", "typed"),
    [
        *(("apns", typed) for typed in ("", "..", "../aa", "a?b", "a#b", "%2e", "x y", "é", "a" * 513)),
        ("fcm", "a b"),
        ("fcm", ""),
    ],
)
def test_a_token_that_no_device_has_is_refused(platform, typed):
    with pytest.raises(Refusal, match=r"^token: "):
        normal_token(platform, typed)


def test_a_url_is_encoded_only_where_it_has_to_be():
    assert normal_url("https://n.example/a%2fb?sig=x%3D#top") == "https://n.example/a%2fb?sig=x%3D"
    assert normal_url("https://grün.example/é b") == "https://xn--grn-ioa.example/%C3%A9%20b"


@pytest.mark.parametrize(
    "typed",
    ["n.example", "https://", "https://u:p@n.example", "https://n.example:99999", "https://xn--a/", "https://a/\nb"],
)
def test_a_url_that_cannot_be_called_is_refused(typed):
    with pytest.raises(Refusal, match=r"^url: "):
        normal_url(typed)


@pytest.mark.parametrize(
    ("normal", "texts"),
    [
        (lambda text: normal_phone(text, "DE"), st.from_regex(r"\+?[0-9 ()-]{6,16}", fullmatch=True)),
        (normal_email, st.from_regex(r"[aZé.+]{1,4}@[aZüß-]{1,4}\.example", fullmatch=True)),
        (normal_url, st.text("aZü.:/[]%@?# -1", max_size=12).map("https://{}".format)),
    ],
)
@given(data=st.data())
def test_an_address_is_refused_or_reaches_a_spelling_that_stays(normal, texts, data):
    once = None
    with suppress(Refusal):
        once = normal(data.draw(texts))
    assert once is None or normal(once) == once
