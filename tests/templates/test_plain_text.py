from html import escape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.templates.support import library_of
from tidings.templates.plain_text import plain_text

RECEIPT = """\
Acme (https://example.com)

Thanks, D'Arcy & Bo!

Order o1 is paid.

Item Price
Tea €4.00
<Cake> €3.50

View order (https://example.com/orders?id=o1&copy=1&via=mail)

Acme Ltd
1 High Street
help@example.com"""


def test_mail_laid_out_in_tables_reads_as_plain_text():
    email = {"subject": "Receipt", "html": Path(__file__).with_name("receipt.html").read_text()}
    lines = [{"name": "Tea", "price": "4.00"}, {"name": "<Cake>", "price": "3.50"}]
    variables = {"recipient": {"name": "D'Arcy & Bo"}, "order_id": "o1", "lines": lines}

    assert library_of({"email": email}).render("t", "email", variables).content.text == RECEIPT


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("a<br>b<BR/><br>c", "a\nb\n\nc"),
        ("un<b>broken</b>, 1 < 2", "unbroken, 1 < 2"),
        ("<ol><li>a<ul><li>b</ul><li>c</ol>d", "1. a\n- b\n2. c\n\nd"),
        ("<pre>if a:\n  b</pre>c  d", "if a:\n  b\n\nc d"),
        ("<a href='https://a.example/'>https://a.example</a> <a href=#top>Top</a>", "https://a.example Top"),
        ("<a data-href=x HREF=https://a.example><div>Go</div></a>", "Go (https://a.example)"),
        ("<img style='display:none' alt=a>b<span style='DISPLAY: NONE'>c</span>", "b"),
        ("<script>if (a<b) '</p>'</script>shown<!-- <p>not</p>", "shown"),
        ("می\u200cخواهم 👩\u200d💻", "می\u200cخواهم 👩\u200d💻"),
    ],
)
def test_markup_becomes_its_plain_form(html, text):
    assert plain_text(html) == text


@given(st.text("ab <>&\"'=;#/\n"))
def test_escaped_text_comes_back_whole(words):
    assert plain_text(f"<table><tr><td>{escape(words)}</td></tr></table>") == " ".join(words.split())


@pytest.mark.parametrize("unit", ["<div>", "<a ", '<a href="', "<!--", "<style>", "<b x=", "<a href=x>", "<br> "])
def test_a_megabyte_of_unclosed_markup_is_read(unit):
    """In quadratic time, each of these would run past the suite's timeout."""
    assert plain_text("<p>Hello</p>" + unit * (2**20 // len(unit))) == "Hello"


def test_a_reference_with_thousands_of_digits_is_read():
    huge, padded = f"&#{'9' * 5000};", f"&#{'0' * 5000}65;"

    assert plain_text(f'{huge}{padded}<img alt="{huge}">') == "\ufffdA \ufffd"
