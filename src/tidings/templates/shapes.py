"""Turns the shape of an email and its values into HTML and plain text, converting each shape only once."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from tidings.templates.conversions import from_markdown, from_mjml, inlined
from tidings.templates.places import MJML_STYLE, Places
from tidings.templates.plain_text import ATTRIBUTE, MARKUP, TextForm, is_ordinary, plain_text, unescaped
from tidings.templates.slots import PREFIX, Form, slot, slots_in

T = TypeVar("T")

REMEMBERED_CHARACTERS = 16 * 2**20

_CARRIED_ATTRIBUTE = re.compile(r"href|src|alt|title|aria-.+|data-(?!css-inline).+")
_SELECTED_ATTRIBUTE = re.compile(r"\[\s*+([\w-]++)")
_OPEN_ENDED = re.compile(r"(?:</?|&#?\w*)\Z")  # A value after this would be part of a tag's or a reference's name.
_PREFORMATTED = re.compile(r"<pre[\s>]", re.IGNORECASE)


class Shapes:
    def __init__(self) -> None:
        self.conversions = 0
        self._remembered: dict[tuple[Callable[[str], Any], str], tuple[Any, int]] = {}
        self._size = 0

    def from_markdown(self, shape: str) -> str:
        return self._once(from_markdown, shape)

    def finish(self, shape: str, values: Sequence[str], *, mjml: bool, with_text: bool) -> tuple[str, str | None]:
        """`values` are HTML with no tags or quotes. Those that could change the conversion are put in before it."""
        if values:
            survey = self._once(_Survey, shape)
            survey.places.check(values)
            early = [survey.early(index, value) for index, value in enumerate(values)]
            if any(each is not None for each in early):
                shape = survey.form.filled([slot(index) if each is None else each for index, each in enumerate(early)])
        mail = self._once(_mail_from_mjml if mjml else _mail_from_html, shape)
        late = [value.strip() for value in values]
        html = mail.html.filled(late)
        if not with_text:
            return html, None
        text = mail.text.filled([unescaped(value) for value in late])
        return html, plain_text(html) if text is None else text

    def _once(self, convert: Callable[[str], T], shape: str) -> T:
        """The least recently used make way."""
        if (entry := self._remembered.pop((convert, shape), None)) is None:
            result = convert(shape)
            # What is kept is the shape, its HTML and its text. MJML makes many times its own length.
            entry = result, 1000 + len(shape) + 2 * len(result.source if isinstance(result, _Mail) else shape)
            self.conversions += isinstance(result, _Mail)
            self._size += entry[1]
        self._remembered[convert, shape] = entry
        while self._size > REMEMBERED_CHARACTERS:
            self._size -= self._remembered.pop(next(iter(self._remembered)))[1]
        found: T = entry[0]
        return found


class _Survey:
    """Which of a shape's slots are only carried along: those in text, and in attributes that nothing looks at."""

    def __init__(self, shape: str) -> None:
        self.form = Form(shape)
        self.places = Places(shape)
        self._preformatted = _PREFORMATTED.search(shape) is not None
        self._decisive = {index for before, index in self.form.places() if _OPEN_ENDED.search(before[-32:])}
        self._decisive.update(*map(slots_in, MJML_STYLE.findall(shape)))
        selected = {name.lower() for name in _SELECTED_ATTRIBUTE.findall(shape)}
        for markup in MARKUP.finditer(shape):
            if PREFIX in markup[0] and not markup[0].lower().startswith(("<!--", "<title")):
                found = set(slots_in(markup[0]))
                for name, double, single, _ in ATTRIBUTE.findall(markup[2] or ""):
                    if _CARRIED_ATTRIBUTE.fullmatch(name.lower()) and name.lower() not in selected:
                        found.difference_update(slots_in(double or single))
                self._decisive |= found

    def early(self, index: int, value: str) -> str | None:
        """What must stand in a slot's place before the conversion, if the slot alone will not do."""
        core = value.strip()
        if index in self._decisive or not is_ordinary(unescaped(core), self._preformatted):
            return value
        return None if len(core) == len(value) else value.replace(core, slot(index), 1)


class _Mail:
    def __init__(self, html: str) -> None:
        self.source = html
        self.html = Form(html)

    @cached_property
    def text(self) -> TextForm:
        return TextForm(self.source)


def _mail_from_html(shape: str) -> _Mail:
    return _Mail(inlined(shape))


def _mail_from_mjml(shape: str) -> _Mail:
    return _Mail(from_mjml(shape))
