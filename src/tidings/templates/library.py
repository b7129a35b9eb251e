"""A config's templates, ready to render."""

import re
from collections.abc import Mapping
from typing import Any

import minijinja
import msgspec

from tidings.config.templates import Catalog, EmailTemplate, normal_locale
from tidings.model.content import Content, EmailContent
from tidings.model.words import Channel
from tidings.templates.captures import BODY, Captures
from tidings.templates.errors import RenderError
from tidings.templates.guards import Kind
from tidings.templates.partials import Partials
from tidings.templates.places import Places
from tidings.templates.reader import Reader
from tidings.templates.renderer import Renderer
from tidings.templates.shapes import Shapes
from tidings.templates.slots import Form

__all__ = ["Library", "Message", "RenderError"]

# In a JSON body or push data, a value that is one whole expression keeps its type.
_WHOLE_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)+\}\}", re.S)
_FREE_FORM = {("push", "data"), ("webhook", "body")}
_MJML = re.compile(r"\s*+<mjml")


class Message(msgspec.Struct, gc=False):
    content: Content
    locale: str | None  # The language that it is written in, where that is known.


class Library:
    def __init__(self, catalog: Catalog) -> None:
        self.shapes = Shapes()
        self._catalog = catalog
        self._default_locale = catalog.default_locale and normal_locale(catalog.default_locale)
        self._partials = Partials(catalog.partials)
        self._renderer = Renderer(self._partials)
        self._kinds: dict[tuple[str, bool], Kind] = {}

    def covers(self, name: str, channel: Channel) -> bool:
        template = self._catalog.templates.get(name)
        return template is not None and template.part(channel, None, self._default_locale) is not None

    def render(
        self,
        name: str,
        channel: Channel,
        variables: Mapping[str, Any],
        locale: str | None = None,
        timezone: str | None = None,
    ) -> Message:
        """The variables must be plain data, and a copy. The locale and the zone are the recipient's."""
        part = self._catalog.templates[name].part(channel, locale, self._default_locale)
        assert part
        locales, zone = (locale, part.locale, self._default_locale), timezone or self._catalog.default_timezone
        self._renderer.begin(Reader(locales, zone, part.locale, plain_spaces=channel == "sms"))
        path = f"templates.{name}.{part.key}"
        if isinstance(part.source, EmailTemplate):
            return Message(self._email(part.source, path, variables), part.locale)
        rendered = self._fields(part.source, channel, path, variables)
        return Message(msgspec.structs.replace(part.source, **rendered), part.locale)

    def _fields(self, part: Content, channel: Channel, path: str, variables: Mapping[str, Any]) -> dict[str, Any]:
        return {
            field: self._fill(value, f"{path}.{field}", variables, (channel, field) in _FREE_FORM)
            for field in part.__struct_fields__
            if (value := getattr(part, field))
        }

    def _fill(self, value: Any, path: str, variables: Mapping[str, Any], free_form: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._fill(child, f"{path}.{key}", variables, free_form) for key, child in value.items()}
        if isinstance(value, list):
            return [self._fill(child, f"{path}[{index}]", variables, free_form) for index, child in enumerate(value)]
        if not isinstance(value, str) or "{" not in value:
            return value
        kind: Kind = "json" if free_form and _WHOLE_EXPRESSION.fullmatch(value) else "text"
        return self._renderer.render(value, kind, variables, path)

    def _email(self, email: EmailTemplate, path: str, variables: Mapping[str, Any]) -> EmailContent:
        frame, html, text = email.without_body(), None, None
        fields = self._fields(frame, "email", path, variables)
        if key := email.written_in:
            kind: Kind = "markdown" if key == "markdown" else self._html_kind(getattr(email, key), is_layout=False)
            layout_kind: Kind = "shape"
            if email.layout is not None:
                layout_kind = self._html_kind(self._catalog.partials[email.layout], is_layout=True)
            shape = self._shape(email, key, path, variables, kind, layout_kind)
            mjml = key == "mjml" or (email.layout is not None and _MJML.match(shape) is not None)
            try:
                if "html" in (kind, layout_kind):
                    self._check_places(email, key, path, variables)
                html, text = self.shapes.finish(shape, self._renderer.values, mjml=mjml, with_text=email.text is None)
            except RenderError as error:
                raise RenderError(f"{path}.{key}: {error}") from error
        return msgspec.structs.replace(frame, **{"html": html, "text": email.text or text or ""} | fields)

    def _shape(
        self, email: EmailTemplate, key: str, path: str, variables: Mapping[str, Any], kind: Kind, layout_kind: Kind
    ) -> str:
        shape: str = self._renderer.render(getattr(email, key), kind, variables, f"{path}.{key}")
        if key == "markdown":
            shape = self.shapes.from_markdown(shape)
        return shape if email.layout is None else self._laid_out(shape, email.layout, layout_kind, variables)

    def _check_places(self, email: EmailTemplate, key: str, path: str, variables: Mapping[str, Any]) -> None:
        """An email that cannot have slots is rendered once more with them, only to see where its values go."""
        values = self._renderer.values
        count = len(values)
        try:
            shape = self._shape(email, key, path, variables, "markdown" if key == "markdown" else "shape", "shape")
        except RenderError:  # It computes with its own output, which it cannot do with slots in it.
            pass
        else:
            Places(shape).check(values)
        del values[count:]

    def _laid_out(self, body: str, layout: str, kind: Kind, variables: Mapping[str, Any]) -> str:
        source = self._catalog.partials[layout]
        if kind == "html":
            body = Form(body).filled(self._renderer.values)
        shape: str = self._renderer.render(
            source, kind, {**variables, BODY: minijinja.safe(body)}, f"partials.{layout}"
        )
        return shape

    def _html_kind(self, source: str, is_layout: bool) -> Kind:
        """A template that works on its own output needs the values in it, and so cannot have slots."""
        if (source, is_layout) not in self._kinds:
            captures = (Captures(self._partials.tags(each)) for each in self._partials.family(source))
            reworks = any(each.first_reworked((BODY,) if is_layout else ()) for each in captures)
            self._kinds[source, is_layout] = "html" if reworks else "shape"
        return self._kinds[source, is_layout]
