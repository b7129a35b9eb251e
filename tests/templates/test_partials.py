import pytest

from tests.templates.support import errors_of, library_of
from tidings.templates.library import RenderError

PARTIALS = {
    "sign": "- {{ name }}",
    "frame": "[{% block body %}none{% endblock %}|{% include 'sign' %}]",
    "parts": "{% macro box(text) %}({{ text }}){% endmacro %}{% macro wrap() %}/{{ caller() }}/{% endmacro %}",
}


def sms(source, partials=PARTIALS, **data):
    return library_of({"sms": {"body": source}}, partials=partials).render("t", "sms", data).content.body


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Hi {%- include 'sign' %}", "Hi- @"),
        ("{% extends 'frame' %}{% block body %}{{ super() }} {{ name }}{% endblock %}", "[none @|- @]"),
        ("{% import 'parts' as ui %}{{ ui.box(name) }}{% call ui.wrap() %}{{ name }}{% endcall %}", "(@)/@/"),
        ('{% from "parts" import box as b, wrap %}{{ b(name) }}', "(@)"),
        ("{% for name in [name] %}{% include 'sign' %}{% endfor %}", "- @"),
    ],
)
def test_a_partial_is_escaped_as_the_string_that_uses_it(source, text):
    template = {"email": {"subject": source, "html": source}}

    mail = library_of(template, partials=PARTIALS).render("t", "email", {"name": "<&>"}).content

    assert errors_of(template, partials=PARTIALS) == []
    assert (mail.subject, mail.html) == (text.replace("@", "<&>"), text.replace("@", "&lt;&amp;&gt;"))


@pytest.mark.parametrize(
    ("partial", "said"),
    [
        ("{{ [ref] | tojson }}", "`ref` is undefined"),
        ("{{ nothing }}", "`nothing` is null"),
        ("{% for a in range(9999) %}{% endfor %}", "too much work"),
        ("\n{{ page + 1 }}", r"unsupported types string and number \(line 2 of the partial `p`\)$"),
        ("{{ page }}", "prints or sets more than"),
    ],
)
def test_a_partial_is_under_the_guards_and_shares_the_limits(partial, said):
    source = "{% for _ in range(999) %}{% include 'p' %}{% endfor %}"

    with pytest.raises(RenderError, match=said):
        sms(source, {"p": partial}, nothing=None, page="x" * 10_000)


NAMESPACE = "{% set ns = namespace() %}"


@pytest.mark.parametrize(
    ("source", "partials", "said"),
    [
        ("{% include 'sing' %}", PARTIALS, "templates.t.sms.body: no partial is named `sing`; did you mean `sign`?"),
        ("{% include name %}", PARTIALS, "takes only the name of a partial"),
        ("{% extends 'sign' ~ name %}", PARTIALS, "takes only the name of a partial"),
        ("{% include ['sign'] %}", PARTIALS, "takes only the name of a partial"),
        ("{% from 'parts' import bx %}", PARTIALS, "`parts` has no macro `bx`; did you mean `box`?"),
        ("", {"a": "{% include 'a' %}"}, "partials.a: `a` leads back here"),
        ("", {"a": "{% extends 'b' %}", "b": "{% import 'a' as a %}"}, "in a circle"),
        ("{% include 'a' %}", {"a": "{{ x | nope }}"}, "partials.a: unknown filter `nope`"),
        ("{% include 'a' %}", {"a": "{% if %}"}, "partials.a: bad template syntax"),
        (NAMESPACE + "{% include 'a' %}", {"a": "{% set ns.v = ns %}"}, "shares a namespace"),
        ("{% import 'a' as a %}", {"a": NAMESPACE}, "cannot be imported"),
    ],
)
def test_a_use_that_cannot_work_is_found_with_no_data(source, partials, said):
    errors = errors_of({"sms": {"body": source}}, partials=partials)

    assert errors
    assert all(said in error for error in errors)
