import socket
from html import escape
from html.parser import HTMLParser

import css_inline
import minijinja
import mrml
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.templates.support import errors_of, library_of
from tidings.templates import shapes
from tidings.templates.library import RenderError
from tidings.templates.plain_text import plain_text

STYLE = "<style>p {color: red} .on {margin: 0} b:empty {padding: 0} [title=on] {top: 0} a:hover {left: 0}</style>"
BODY = """
<p class="{{ kind }}">Hi {{ a }}{{ b }}, <b>{{ b }}</b></p><i title="{{ kind }}">{{ a | e }}</i>
<a href="{{ a }}">{{ b }}</a> <a href="mailto:{{ b }}">{{ b }}</a> <img alt="{{ a }}" src="x?{{ b }}" />
<ul>{% for each in rows %}<li>{{ each }} </li>{% endfor %}</ul>
"""
MJML = "<mjml><mj-body><mj-section><mj-column>{}</mj-column></mj-section></mj-body></mjml>"
BUTTON = '<mj-button href="{{ a }}" width="{{ rows | length }}px">{{ b }}</mj-button>'
VALUES = st.lists(
    st.sampled_from([*"ab <>&\"'#/*_[]()`\n\t\xa0\u200c", "amp;", "mailto:", "https://x.example", "1. "]), max_size=5
).map("".join)


def mailer(partials=(), **email):
    template = {"email": {"subject": "s"} | email}
    assert errors_of(template, partials=dict(partials)) == []
    return library_of(template, partials=dict(partials))


def send(library, **data):
    return library.render("t", "email", data).content


def parsed(html):
    """The tags and the text, however their characters are escaped."""
    events = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: events.append((tag, attributes))
    parser.handle_endtag = lambda tag: events.append((f"/{tag}", []))
    parser.handle_data = events.append
    parser.feed(html)
    parser.close()
    return events


def tags(html):
    return [event[0] for event in parsed(html) if isinstance(event, tuple)]


def inline(html):
    return css_inline.inline(html, keep_uninlined_css="all")


CASES = {
    "plain": ("html", BODY, str),
    "preformatted": ("html", "<pre>{{ a }}</pre>" + BODY, str),
    "styled": ("html", STYLE + BODY, inline),
    "mjml": ("mjml", MJML.format(f"<mj-text>{BODY}</mj-text>{BUTTON}"), lambda source: mrml.to_html(source).content),
}
MAILERS = {name: mailer(**{key: source}) for name, (key, source, _) in CASES.items()}


@pytest.mark.parametrize("name", CASES)
@given(a=VALUES, b=VALUES, rows=st.lists(VALUES, max_size=2), kind=st.sampled_from(["on", "off"]))
def test_converting_once_gives_what_converting_each_message_would(name, a, b, rows, kind):
    _, source, convert = CASES[name]
    data = {"a": a, "b": b, "rows": rows, "kind": kind}
    engine = minijinja.Environment(auto_escape_callback=lambda _: "html", keep_trailing_newline=True)
    expected = convert(engine.render_str(source, **data))

    mail = send(MAILERS[name], **data)

    assert parsed(mail.html) == parsed(expected)
    assert mail.text == plain_text(expected)


@pytest.mark.parametrize("key", ["html", "markdown", "mjml"])
def test_an_email_is_converted_once_for_each_path_through_its_template(key):
    body = "{% from 'ui' import link %}{{ n }} {{ link(name) }}{% if n is odd %}!{% endif %}"
    layout = MJML.format("<mj-text>{{ content }}</mj-text>") if key == "mjml" else STYLE + "<p>{{ content }}</p>"
    ui = '{% macro link(to) %}<a href="https://example.com/{{ to }}">Open</a>{% endmacro %}'
    library = mailer({"frame": layout, "ui": ui}, layout="frame", **{key: body})

    texts = [send(library, n=n, name=f"u{n}").text for n in range(10)]

    assert texts[7] == "7 Open (https://example.com/u7)!"
    assert library.shapes.conversions == 2


def test_the_shapes_that_are_remembered_are_bounded():
    library, size = mailer(html="{{ page | safe }}"), shapes.REMEMBERED_CHARACTERS // 10

    for letter in "abacadab":
        send(library, page=letter * size)

    assert library.shapes.conversions == 5  # Three fit, so `b` made way for `d`, and `a` stayed in use.


def test_a_template_that_works_on_its_own_output_sees_the_values():
    body = "{% set line %}{{ name }}{% endset %}<p>{{ line | length }} {% filter upper %}{{ name }}{% endfilter %}</p>"
    layout = "<title>{{ content | striptags | length }}</title>{{ content }}"

    assert '<p style="color: red;">3 ADA</p>' in send(mailer(html=STYLE + body), name="Ada").html
    assert send(mailer({"l": layout}, html="<p>{{ a }}</p>", layout="l"), a="Ada").html == "<title>3</title><p>Ada</p>"


MARKDOWN = (
    "# {{ v }}\n\n{{ v }}\n\n- **{{ v }}** `{{ v }}` <{{ v }}> {{ v | e }} {{ [v] }} {{ quote(v) }}\n\n"
    "{{ v if true else v | safe }} {{ v ~ '!' | safe }}\n\n"
    "| a |\n|---|\n| {{ v }} |\n\n[go](https://example.com/{{ v }})\n"
)
MARKDOWN_MAILER = mailer(markdown="{% macro quote(x) %}*{{ x }}*{% endmacro %}" + MARKDOWN)
MARKUP = ["[a](http://b)", "![a](b)", "<b>", "**a**", "_a_", "\n\n# a", "\n===", "|", "`", "<http://a>", "\\", "&lt;"]


@given(st.lists(st.sampled_from(MARKUP) | VALUES, max_size=3).map("".join))
def test_data_stays_text_in_markdown(value):
    html = send(MARKDOWN_MAILER, v=value).html

    assert tags(html) == tags(send(MARKDOWN_MAILER, v="word").html)
    assert f"<code>{escape(value)}</code>" in html
    assert f'href="https://example.com/{escape(value)}"' in html


def test_markdown_goes_into_its_layout_and_takes_its_styles():
    layout = STYLE + "{{ content }}<p>For {{ name }}</p>"
    source = "**{{ content }}** [Open]({{ url }}) {{ own | safe }}"
    data = {"content": "*hi*", "url": "https://example.com/?a=1&b=2", "own": "*mine*", "name": "Ada"}

    mail = send(mailer({"brand": layout}, markdown=source, layout="brand"), **data)

    link = '<a href="https://example.com/?a=1&amp;b=2">Open</a>'
    assert f'<p style="color: red;"><strong>*hi*</strong> {link} <em>mine</em></p>' in mail.html
    assert "a:hover" in mail.html
    assert mail.text == "*hi* Open (https://example.com/?a=1&b=2) mine\n\nFor Ada"


def test_markdown_may_have_a_layout_in_mjml():
    library = mailer({"l": MJML.format("<mj-text>{{ content }}</mj-text>")}, markdown="# {{ a }}\n\n---", layout="l")

    html = send(library, a="A & B").html

    assert "<h1>A &amp; B</h1>" in html
    assert "mj-text" not in html


def test_a_text_of_its_own_is_kept():
    assert send(mailer(markdown="*a*", text="{{ a }}"), a="<b>").text == "<b>"
    assert send(mailer(text="{{ a }}"), a="x").html is None


@pytest.mark.parametrize("key", ["html", "mjml"])
def test_no_style_sheet_is_fetched_or_read(key, tmp_path):
    (sheet := tmp_path / "a.css").write_text("p {color: green}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        places = [f"http://127.0.0.1:{server.getsockname()[1]}/a.css", sheet.as_uri(), sheet]
        links = "".join(f'<link rel="stylesheet" href="{place}" />' for place in places)
        css = "".join(f"@import url({place});" for place in places) + "p {margin: 0}"
        head = f'<mj-head><mj-raw>{links}</mj-raw><mj-style inline="inline">{css}</mj-style></mj-head><mj-body>'
        sources = {
            "html": f"{links}<style>{css}</style><p>a</p>",
            "mjml": MJML.format("<mj-text><p>a</p></mj-text>").replace("<mj-body>", head),
        }

        html = send(mailer(**{key: sources[key]})).html

        with pytest.raises(BlockingIOError):
            server.accept()
    assert '<p style="margin: 0;">' in html
    assert "green" not in html


@pytest.mark.parametrize(
    ("email", "said"),
    [
        ({"markdown": "a", "layout": "brnd"}, "layout: no partial is named `brnd`; did you mean `brand`?"),
        ({"markdown": "a", "layout": "brand"}, "layout: `brand` never prints the email"),
        ({"markdown": "{% filter upper %}{{ a }}{% endfilter %}"}, "markdown: Markdown can only print"),
        ({"mjml": "<mjml><mj-body><mj-text>{{ a }}"}, "mjml: bad MJML"),
        ({"mjml": MJML.format('<mj-include path="receipt.html" />')}, "mjml: bad MJML"),
    ],
)
def test_an_email_that_cannot_work_is_found_with_no_data(email, said):
    (error,) = errors_of({"email": {"subject": "s"} | email}, partials={"brand": "<p></p>"})

    assert error.startswith(f"templates.t.email.{said}")


def test_mjml_that_only_some_data_breaks_is_a_named_error():
    library = mailer(mjml=MJML.format("{% if a %}<mj-text>{% endif %}"))

    with pytest.raises(RenderError, match=r"^templates\.t\.email\.mjml: bad MJML"):
        send(library, a=True)
