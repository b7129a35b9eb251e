import pytest

from tests.templates.support import errors_of, library_of


def translated(*tags, base=True):
    return ({"sms": {"body": "base"}} if base else {}) | {"locales": {tag: {"sms": {"body": tag}} for tag in tags}}


def sent(template, locale, channel="sms", **config):
    message = library_of(template, **config).render("t", channel, {}, locale)
    return message.content.body, message.locale


@pytest.mark.parametrize(
    ("locale", "default", "body", "written_in"),
    [
        ("fr-CA", None, "fr_ca", "fr-CA"),
        ("fr-BE", None, "FR", "fr-BE"),
        ("fr", None, "FR", "fr"),
        ("pt", "en", "base", "en"),
        ("pt-PT", None, "base", None),
        ("en-GB", "en", "base", "en-GB"),
        ("en-GB", "en_us", "base", "en-US"),
        ("fr-CH", "fr-CH", "base", "fr-CH"),
        ("zh-Hant-TW", None, "zh-TW", "zh-TW"),
        ("zh-Hant", None, "zh", "zh"),
        (None, "en", "base", "en"),
        (None, None, "base", None),
    ],
)
def test_the_closest_translation_is_sent_under_the_language_that_it_is_in(locale, default, body, written_in):
    template = translated("fr_ca", "FR", "pt-BR", "zh-TW", "zh")

    assert sent(template, locale, default_locale=default) == (body, written_in)


def test_each_part_falls_back_by_itself():
    locales = {"de-AT": {"sms": {"body": "Servus"}}, "de": {"sms": {"body": "Hallo"}, "push": {"body": "Hallo"}}}
    template = {channel: {"body": "Hello"} for channel in ("sms", "push", "chat")} | {"locales": locales}

    found = [sent(template, "de-AT", channel, default_locale="en") for channel in ("sms", "push", "chat")]

    assert found == [("Servus", "de-AT"), ("Hallo", "de-AT"), ("Hello", "en")]


def test_a_template_may_name_the_language_of_its_own_base():
    assert sent(translated() | {"default_locale": "de"}, "ja", default_locale="en") == ("base", "de")


def test_the_default_locale_stands_in_for_a_missing_base():
    template = translated("en", "fr", base=False)

    assert errors_of(template, default_locale="en") == []
    assert sent(template, "ja", default_locale="en") == ("en", "en")
    assert "people who read other languages would get nothing" in errors_of(template)[0]


def test_a_mistake_in_a_translation_is_found_where_it_is():
    (error,) = errors_of({"sms": {"body": "a"}, "locales": {"de_at": {"sms": {"body": "{{ a | nope }}"}}}})

    assert error.startswith("templates.t.locales.de_at.sms.body: unknown filter")
