import pytest


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("default_locale: English!", "1: default_locale: is not a language tag"),
        ("templates:\n  t:\n    locales:\n      german: {}", "4: templates.t.locales.german: is not a language tag"),
        ("templates:\n  t:\n    locales:\n      fr-CA: {}\n      fr_ca: {}", "5: templates.t.locales.fr_ca: is the"),
        ("templates:\n  t:\n    email: {subject: s, html: a, mjml: b}", "3: templates.t.email.mjml: give only one"),
        ("templates:\n  t:\n    email: {subject: s, text: a, layout: b}", "3: templates.t.email.layout: goes round"),
        ("templates:\n  t:\n    email: {subject: s, markdwn: a}", "3: templates.t.email.markdwn: unknown key; did"),
        ("partials:\n  a: b\n  c: [d]", "3: partials.c: expected text"),
        ("partials:\n  a: b\n  c: '{{ d'", "3: partials.c: bad template syntax"),
    ],
)
def test_a_mistake_in_a_template_or_a_partial_has_its_line(problems, source, said):
    (problem,) = problems(source)

    assert problem.startswith(said)
