"""Templates, as types, and the choice of a translation."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from tidings.model.content import Contents, EmailContent
from tidings.model.errors import Refusal
from tidings.model.profile import Profile
from tidings.model.words import Channel


class EmailTemplate(Struct, forbid_unknown_fields=True, omit_defaults=True):
    subject: str
    html: str | None = None
    markdown: str | None = None
    mjml: str | None = None
    layout: str | None = None  # The name of a partial that prints `content`.
    text: str | None = None
    reply_to: str | None = None
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        bodies = self._bodies()
        if len(bodies) > 1:
            raise Refusal(bodies[1], "give only one of `html`, `markdown` and `mjml`")
        if not bodies and self.text is None:
            raise Refusal("html", "an email needs `html`, `markdown`, `mjml` or `text`")
        if not bodies and self.layout is not None:
            raise Refusal("layout", "goes round `html`, `markdown` or `mjml`; `text` can use {% extends %}")
        self.without_body()  # Checks the headers.

    @property
    def written_in(self) -> str | None:
        """The key that holds the body, unless there is only `text`."""
        return next(iter(self._bodies()), None)

    def without_body(self) -> EmailContent:
        return EmailContent(self.subject, "", self.text, self.reply_to, self.headers)

    def _bodies(self) -> list[str]:
        return [key for key in ("html", "markdown", "mjml") if getattr(self, key) is not None]


class Translation(Contents, forbid_unknown_fields=True, omit_defaults=True):
    """A part for each channel, in one language."""

    email: EmailTemplate | None = None  # type: ignore[assignment]


class Part(NamedTuple):
    source: Any
    key: str  # Where it is in its template, such as `locales.de.sms`.
    locale: str | None  # The language that it is written in.


class Template(Translation, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    default_locale: str | None = None
    locales: dict[str, Translation] = {}

    def __post_init__(self) -> None:
        if self.default_locale is not None:
            normal_locale(self.default_locale, "default_locale")
        for spelling in self.locales:
            if (other := self._spellings[normal_locale(spelling, f"locales.{spelling}")]) != spelling:
                raise Refusal(f"locales.{other}", f"is the same language as `{spelling}`; remove one of the two")

    def part(self, channel: Channel, wanted: str | None, default_locale: str | None) -> Part | None:
        """The part for someone who reads `wanted`. With no `wanted`, it is the one that anyone can be sent."""
        default = self.default_locale or default_locale
        default, base = default and normal_locale(default), getattr(self, channel)
        for tag in fallbacks(wanted):
            locale = wanted if _script(wanted) == _script(tag) else tag
            if found := self._translated(channel, tag, locale):
                return found
            if tag == default and base is not None:
                return Part(base, channel, locale)
        if base is not None:
            return Part(base, channel, default)
        return next(filter(None, (self._translated(channel, tag, default) for tag in fallbacks(default))), None)

    def _translated(self, channel: Channel, tag: str, locale: str | None) -> Part | None:
        spelling = self._spellings.get(tag)
        source = getattr(self.locales[spelling], channel) if spelling else None
        return None if source is None else Part(source, f"locales.{spelling}.{channel}", locale)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {normal_locale(spelling, f"locales.{spelling}"): spelling for spelling in self.locales}


class Catalog(Struct, omit_defaults=True):
    """All that a config says of how messages read. A notification keeps the one that it was accepted under."""

    templates: dict[str, Template]
    partials: dict[str, str] = {}
    default_locale: str | None = None
    default_timezone: str = "UTC"


@lru_cache(1024)
def normal_locale(text: str, field: str | None = None) -> str:
    """Spelled as a recipient's is: `fr_ca` is `fr-CA`."""
    try:
        return str(Profile(locale=text).locale)
    except Refusal as refusal:
        raise Refusal(field, refusal.detail) from refusal


@lru_cache(1024)
def fallbacks(locale: str | None) -> tuple[str, ...]:
    """From the closest to the furthest: zh-Hant-TW, zh-Hant, zh-TW, zh."""
    if locale is None:
        return ()
    language, *rest = locale.split("-")
    tags = ["-".join([language, *rest[:count]]) for count in range(len(rest), 0, -1)]
    if _script(locale) and rest[1:]:
        tags.append(f"{language}-{rest[1]}")
    return (*tags, language)


def _script(locale: str | None) -> str | None:
    second = (locale or "").partition("-")[2].partition("-")[0]
    return second if len(second) == 4 else None
