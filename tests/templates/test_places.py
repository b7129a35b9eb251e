"""Values in CSS and at the start of a URL."""

import pytest

from tests.templates.support import library_of
from tidings.templates.library import RenderError

MJML = "<mjml><mj-body><mj-section><mj-column>{}</mj-column></mj-section></mj-body></mjml>"
REWORKED = "{% filter upper %}a{% endfilter %}"
IN_CSS = [
    ("html", '<p style="color: {{ v }}">a</p>'),
    ("html", "<p STYLE='color: {{ v | e }}'>a</p>"),
    ("html", "<style>p {color: {{ v }} }</style><p>a</p>"),
    ("html", REWORKED + '<p style="color: {{ v }}">a</p>'),
    ("markdown", '<p style="color: {{ v }}">a</p>'),
    ("mjml", MJML.format('<mj-text color="{{ v }}">a</mj-text>')),
]
IN_LINK = [
    ("html", '<a href="{{ v }}">a</a>'),
    ("html", '<a href=" {{ v[:3] }}{{ v[3:] }}">a</a>'),
    ("html", '<iframe src="{{ v }}"></iframe>'),
    ("html", '<!--[if mso]><v:roundrect href="{{ v }}"><![endif]-->'),
    ("html", REWORKED + '<a href="{{ v }}">a</a>'),
    ("markdown", "[a]({{ v }})"),
    ("mjml", MJML.format('<mj-button href="{{ v }}">a</mj-button>')),
]


def html_of(key, source, value):
    return library_of({"email": {"subject": "s", key: source}}).render("t", "email", {"v": value}).content.html


@pytest.mark.parametrize(("key", "source"), IN_CSS)
def test_a_value_in_css_is_one_value(key, source):
    for value in ("red; top: 0", "URL(//e.example)", "u\\72l(a)", "image-set('a' 1x)", "red} b {", "red /*"):
        with pytest.raises(RenderError, match=rf"templates\.t\.email\.{key}: a value in .* more than one CSS value"):
            html_of(key, source, value)
    for value in ("#a0b1c2", "rgb(1, 2, 3)"):
        assert value in html_of(key, source, value)


@pytest.mark.parametrize(("key", "source"), IN_LINK)
def test_a_value_cannot_make_a_link_that_runs(key, source):
    for value in ("javascript:a", " Java\tScript:a", "\x01vbscript:a", "data:text/html,a", "data:image/svg+xml,a"):
        with pytest.raises(RenderError, match=r"a value makes a `\w+:` URL in `(href|src)`"):
            html_of(key, source, value)
    assert "myapp:a?data:b" in html_of(key, source, "myapp:a?data:b")


@pytest.mark.parametrize(("key", "source"), [("html", '<img src="{{ v }}">'), ("markdown", "![a]({{ v }})")])
def test_an_image_may_be_image_data(key, source):
    assert "data:image/png;base64,AA" in html_of(key, source, "data:image/png;base64,AA")
    with pytest.raises(RenderError, match="`data:` URL"):
        html_of(key, source, "data:text/html,a")


def test_the_authors_own_css_and_urls_stand():
    background = '<p style="background: url({{ v }})">a</p>'

    assert "a: b; c: d" in html_of("html", '<p style="{{ v | safe }}">a</p>', "a: b; c: d")
    assert "data:text/csv,a" in html_of("html", '<a href="data:text/csv,{{ v }}">a</a>', "a")
    assert "url(https://e.example/a)" in html_of("html", background, "https://e.example/a")
    with pytest.raises(RenderError, match="CSS"):
        html_of("html", background, "a);top:0")
