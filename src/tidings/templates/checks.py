"""What can be said of a config's templates with no data."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from tidings.config.settings import Config
from tidings.config.templates import EmailTemplate
from tidings.model.errors import Refusal
from tidings.model.sms import is_gsm, segments
from tidings.model.words import CHANNELS, Channel
from tidings.templates.captures import BODY, Captures
from tidings.templates.conversions import from_mjml
from tidings.templates.errors import RenderError, placed
from tidings.templates.message import LINKS
from tidings.templates.partials import Partials
from tidings.templates.syntax import Tag, partial_named, pieces

_LOOK_ALIKES = {
    character: plain
    for plain, characters in {
        "'": "‘’‚′´`",
        '"': "“”„″«»",
        "-": "‐‑‒–—―−•",
        "...": "…",
        " ": "\t\xa0\u2002\u2003\u2009\u202f",
        "": "\xad\u200b\u2060\ufeff",
    }.items()
    for character in characters
}
_BLOCKS = ("if", "for", "macro", "call", "filter", "set")
_RAW_OR_COMMENT = re.compile(r"\{#.*#\}|\{%[-+]?\s*(end)?raw\s*[-+]?%\}", re.DOTALL)


def errors(config: Config) -> Iterator[Refusal]:
    partials = Partials(config.partials)
    for name, source in config.partials.items():
        yield from (Refusal(f"partials.{name}", mistake) for mistake in partials.mistakes(source))
    for name, path, channel, part in _parts(config):
        for field, source in _strings(msgspec.to_builtins(part), path):
            yield from (Refusal(field, mistake) for mistake in partials.mistakes(source))
        if config.templates[name].part(channel, None, config.default_locale) is None:
            yield Refusal(
                path, f"people who read other languages would get nothing; add a `{channel}` part to the base"
            )
        if isinstance(part, EmailTemplate):
            yield from (refusal.under(path) for refusal in _email_errors(part, partials))


def warnings(config: Config) -> Iterator[Refusal]:
    """For a config that has no errors."""
    partials = Partials(config.partials)
    for _, path, channel, part in _parts(config):
        if channel == "sms":
            yield from (Refusal(f"{path}.body", warning) for warning in _sms_warnings(part.body, partials))
        if config.public_url is not None and channel != "webhook":
            continue
        lack = "a webhook is not given" if channel == "webhook" else "does not exist until `public_url` is set"
        for field, source in _strings(msgspec.to_builtins(part), path):
            used = partials.variables(config.partials[source] if field == f"{path}.layout" else source)
            yield from (Refusal(field, f"uses `{link}`, which {lack}") for link in LINKS if link in used)


def _email_errors(email: EmailTemplate, partials: Partials) -> Iterator[Refusal]:
    layout = "{{ content }}" if email.layout is None else partials.sources.get(email.layout)
    if layout is None:
        yield Refusal("layout", partials.unknown(email.layout or ""))
        return
    family = partials.family(layout)
    if not any(any(partials.mistakes(each)) for each in family) and BODY not in partials.variables(layout):
        yield Refusal("layout", f"`{email.layout}` never prints the email; put {{{{ {BODY} }}}} in it")
    for source in partials.family(email.markdown) if email.markdown else ():
        if tag := Captures(partials.tags(source)).first_reworked():
            what = "Markdown can only print a macro or a block as it is; filter the values, not the text round them"
            yield Refusal("markdown", placed(what, tag.line) if source == email.markdown else f"{what} (in a partial)")
    if email.mjml and all(_is_straight(each, partials) for each in (email.mjml, layout)):
        try:
            from_mjml(_sample(layout, body=_sample(email.mjml)))
        except RenderError as error:
            yield Refusal("mjml", str(error))


def _is_straight(source: str, partials: Partials) -> bool:
    """Whether its markup is the same whatever the data."""
    plain = (
        tag.statement is None and (tag.tokens[-1].text != "safe" or tag.tokens[0].text == BODY)
        for tag in partials.tags(source)
    )
    return not any(partials.mistakes(source)) and all(plain)


def _sample(source: str, body: str = "1") -> str:
    return "".join(
        _RAW_OR_COMMENT.sub("", piece) if isinstance(piece, str) else body if piece.tokens[0].text == BODY else "1"
        for piece in pieces(source)
    )


def _sms_warnings(source: str, partials: Partials) -> Iterator[str]:
    fixed = list(_fixed_text(source, partials))
    foreign = [each for each in dict.fromkeys("".join(text for text, _ in fixed)) if not is_gsm(each)]
    if foreign and all(each in _LOOK_ALIKES for each in foreign):
        mends = (f"U+{ord(each):04X} ({each}) as `{_LOOK_ALIKES[each]}`".replace("``", "nothing") for each in foreign)
        yield f"a look-alike forces UCS-2, with 70 characters a segment in place of 160; write {', '.join(mends)}"
    if (count := segments("".join(text for text, always in fixed if always))) > 1:
        yield f"its fixed text alone takes {count} segments, and each is billed"


def _fixed_text(source: str, partials: Partials) -> Iterator[tuple[str, bool]]:
    """Each run of text, and whether it is in every message."""
    found, depth = list(pieces(source)), 0
    for before, piece, after in zip(["", *found], found, [*found[1:], ""], strict=False):
        if isinstance(piece, str):
            text = piece.lstrip() if isinstance(before, Tag) and "-" in before.closing else piece
            text = text.rstrip() if isinstance(after, Tag) and "-" in after.opening else text
            yield _RAW_OR_COMMENT.sub("", text), depth == 0
        elif name := partial_named(piece):
            certain = depth == 0 and piece.statement == "include"
            yield from ((text, always and certain) for text, always in _fixed_text(partials.sources[name], partials))
        elif piece.statement in _BLOCKS:
            depth += piece.statement != "set" or piece.opens_set_block
        elif (piece.statement or "").removeprefix("end") in _BLOCKS:
            depth -= 1


def _parts(config: Config) -> Iterator[tuple[str, str, Channel, Any]]:
    for name, template in config.templates.items():
        translations = {"": template} | {f".locales.{tag}": each for tag, each in template.locales.items()}
        for place, translation in translations.items():
            for channel in CHANNELS:
                if (part := getattr(translation, channel)) is not None:
                    yield name, f"templates.{name}{place}.{channel}", channel, part


def _strings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from _strings(child, f"{path}.{key}")
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _strings(child, f"{path}[{index}]")
