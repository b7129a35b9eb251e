import email
import email.policy
import re
from email.header import decode_header, make_header

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.adapters import delivery
from tests.support.clock import ManualClock
from tidings.model.content import Attachment, EmailContent
from tidings.model.errors import Refusal
from tidings.providers.kit.mime import build_message, mailbox

NOON = 1_800_014_400
AWKWARD = [
    "\r",
    "\n",
    "\r\n",
    " ",
    "\t",
    ".",
    "=",
    "=?utf-8?q?x?=",
    "\x00",
    "\u2028",
    "語",
    "x" * 990,
    "Bcc: a",
]
texts = st.lists(st.text(max_size=30) | st.sampled_from(AWKWARD), max_size=8).map("".join)


def build(sender="Acme <hi@example.com>", priority="normal", expiry_is_set=True, attachments=(), **content):
    content = EmailContent(**{"subject": "Hi", "text": "Hello"} | content)
    mail = delivery(ManualClock(NOON), "email", "ada@example.org", content, priority=priority, attempt_id="ab12")
    mail.expiry_is_set, mail.attachments = expiry_is_set, attachments
    return build_message(mail, mailbox(sender, "from"))


def parse(raw):
    assert raw.isascii()
    assert raw.endswith(b"\r\n")
    assert all(len(line) <= 998 and not re.search(b"[\r\n\0]", line) for line in raw.split(b"\r\n"))
    message = email.message_from_bytes(raw, policy=email.policy.default)
    assert not any(part.defects for part in message.walk())
    return message


def test_the_default_expiry_does_not_make_a_receipt_look_out_of_date():
    assert parse(build(expiry_is_set=False))["Expires"] is None


def test_the_id_and_dates_come_from_the_attempt_so_that_retries_are_identical():
    message = parse(build(html="<p>Hello</p>"))

    assert message["Message-ID"] == "<ab12@example.com>"
    assert message["Date"] == "Fri, 15 Jan 2027 12:00:00 +0000"
    assert message["Expires"] == "Fri, 15 Jan 2027 13:00:00 +0000"
    assert [part.get_content_type() for part in message.iter_parts()] == ["text/plain", "text/html"]
    assert build(html="<p>Hello</p>") == build(html="<p>Hello</p>")


@given(texts, st.none() | texts)
@example("--=_ab12--\n", "\n--=_ab12\n")
def test_any_body_reads_back_the_same_but_for_its_line_endings(text, html):
    message = parse(build(text=text, html=html))

    bodies = [part.get_content() for part in message.walk() if not part.is_multipart()]
    assert bodies == [re.sub("\r\n|\r|\n", "\r\n", body) for body in (text, html) if body is not None]


@given(texts)
@example("Hi\r\nBcc: eve@example.org\r\n\r\nbody")
@example("word " * 400)
@example("a" + " " * 2500 + "b")
def test_any_subject_reads_back_on_one_line_and_starts_no_header(subject):
    message = parse(build(subject=subject))

    assert message["Subject"] == re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029]+", " ", subject).strip()
    assert message.keys() == parse(build()).keys()


@given(texts, st.integers(3, 76))
def test_no_header_value_or_display_name_starts_another_header(text, name_length):
    name = "X-".ljust(name_length, "n")
    message = parse(build(headers={name: f"v{text}"}, reply_to=f"{text} <help@example.com>"))

    assert sorted(message.keys()) == sorted([*parse(build()).keys(), name, "Reply-To"])
    assert [address.addr_spec for address in message["Reply-To"].addresses] == ["help@example.com"]


@pytest.mark.parametrize("length", [180, 978])
def test_a_long_unsubscribe_url_stays_plain_on_the_wire(length):
    url = "https://n.example/u?t=?".ljust(length, "x")

    assert f"\r\nList-Unsubscribe: <{url}>\r\n".encode() in build(headers={"List-Unsubscribe": f"<{url}>"})


def test_a_list_too_long_for_one_line_is_folded_at_its_spaces():
    references = " ".join(f"<{n}@example.com>" for n in range(200))

    raw = build(headers={"References": references})

    assert b"=?" not in raw
    assert parse(raw)["References"] == references


@pytest.mark.parametrize("name", ["Acme, Inc.", 'The "A" <Team>', "Łódź, Shop", "=?utf-8?q?Bank?="])
def test_a_display_name_reads_back_as_typed(name):
    [sender] = parse(build(sender=f"{name} <hi@Grün.example>"))["From"].addresses

    assert (sender.display_name, sender.addr_spec) == (name, "hi@xn--grn-ioa.example")


def test_a_quoted_or_very_long_display_name_is_kept():
    assert mailbox('"Acme, Inc." <hi@example.com>', "from").header == '"Acme, Inc." <hi@example.com>'
    header = email.message_from_bytes(build(sender=f"{'語' * 400} <hi@example.com>"))["From"]
    assert str(make_header(decode_header(header))) == f"{'語' * 400} <hi@example.com>"


@pytest.mark.parametrize("text", ["Acme", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com"])
def test_a_reply_to_that_is_not_one_address_is_refused(text):
    with pytest.raises(Refusal, match=r"^reply_to: "):
        build(reply_to=text)


@pytest.mark.parametrize(
    ("priority", "expected"),
    [("critical", ("high", "1")), ("high", ("high", "2")), ("normal", (None, None)), ("low", ("low", "5"))],
)
def test_priority_sets_the_usual_headers(priority, expected):
    message = parse(build(priority=priority))

    assert (message["Importance"], message["X-Priority"]) == expected


def test_a_template_replaces_a_default_header_or_removes_it_with_an_empty_value():
    message = parse(build(priority="high", headers={"importance": "normal", "EXPIRES": "", "X-Shop": "Łódź"}))

    assert (message.get_all("Importance"), message["Expires"], message["X-Shop"]) == (
        ["normal"],
        None,
        "Łódź",
    )


name_pieces = st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters="/\\"), min_size=1, max_size=40)
filenames = st.lists(name_pieces, min_size=1, max_size=6).map(" ".join)


@given(filenames, st.binary(max_size=200), st.none() | texts)
@example('a"; filename="b.exe', b"", None)
@example("=?utf-8?q?x?=.pdf", b"\r\n.\r\n--=_mab12--\n", "\n--=_mab12\n")
@example("100%25 'Łódź';.txt", b"\xff\n", None)
@example("😀" * 255, b"x", None)
@example("x" * 255, b"x", None)
def test_any_attachment_reads_back_with_its_name_and_bytes(filename, content, html):
    files = (Attachment(filename, content, "text/csv; charset=utf-8"), Attachment("b.bin", b"\0"))

    message = parse(build(html=html, attachments=files))

    assert message.get_body(("plain",)).get_content() == "Hello"
    assert [
        (part["Content-Disposition"].params["filename"], part.get_content_type(), part.get_payload(decode=True))
        for part in message.iter_attachments()
    ] == [(filename, "text/csv", content), ("b.bin", "application/octet-stream", b"\0")]


def test_an_attached_email_keeps_its_bytes():
    [part] = parse(build(attachments=(Attachment("a.eml", b"To: a\n\n\xff", "message/rfc822"),))).iter_attachments()

    assert (part.get_filename(), part.get_content()) == ("a.eml", b"To: a\n\n\xff")
