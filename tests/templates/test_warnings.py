import pytest

from tests.templates.support import warnings_of


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("It’s {{ a }} — bye", "write U+2019 (’) as `'`, U+2014 (—) as `-`"),
        ("{% if a %}{% include 'sign' %}{% endif %}", "U+2013"),
        ("a" * 159 + "€{{ a }}", "takes 2 segments"),
        ("ł" * 71, "takes 2 segments"),
        ("{% include 'long' %}{% include 'long' %}", "takes 2 segments"),
    ],
)
def test_an_sms_that_costs_more_than_it_seems_to_gets_a_warning(body, said):
    (warning,) = warnings_of({"sms": {"body": body}}, partials={"sign": "– Acme", "long": "a" * 100})

    assert warning.startswith("templates.t.sms.body: ")
    assert said in warning


@pytest.mark.parametrize(
    "body",
    [
        "a" * 160 + "  {{- a_long_name -}}  {# it’s a comment #}",
        "[" * 69 + "ł",
        "Ваш код — {{ code }}",
        "{% if a %}" + "a" * 100 + "{% else %}" + "b" * 100 + "{% endif %}",
    ],
)
def test_an_sms_with_nothing_to_mend_gets_none(body):
    assert warnings_of({"sms": {"body": body}}) == []


def test_a_link_that_will_not_exist_gets_a_warning():
    template = {"email": {"subject": "s", "markdown": "{{ preferences_url }}", "layout": "brand"}}
    partials = {"brand": "{{ content }}{% include 'foot' %}", "foot": "{{ unsubscribe_url }}"}

    assert warnings_of(template, partials=partials) == [
        "templates.t.email.markdown: uses `preferences_url`, which does not exist until `public_url` is set",
        "templates.t.email.layout: uses `unsubscribe_url`, which does not exist until `public_url` is set",
    ]
    assert warnings_of(template, partials=partials, public_url="https://notify.example.com") == []
