"""A config's templates, compiled."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import minijinja
import msgspec

from tidings.model.content import Content, Contents
from tidings.model.errors import Refusal
from tidings.model.words import CHANNELS, Channel

FUEL = 2_000_000
PRINT_LIMIT = 8 * 2**20

# In a JSON body or push data, a value that is one whole expression keeps its type.
_WHOLE_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)+\}\}", re.S)
_FREE_FORM = {("push", "data"), ("webhook", "body")}


class RenderError(Exception):
    pass


class Library:
    def __init__(self, templates: Mapping[str, Contents]) -> None:
        self._templates = templates
        self._compiled: set[str] = set()
        self._printed = 0
        self._keeping = False
        self._kept: Any = None
        self._environment = minijinja.Environment(
            fuel=FUEL,
            undefined_behavior="strict",
            keep_trailing_newline=True,
            auto_escape_callback=lambda name: "html" if name.endswith(".email.html") else None,
            finalizer=self._check_printed,
        )

    def errors(self) -> Iterator[Refusal]:
        """What can be found without data: bad syntax."""
        for name, contents in self._templates.items():
            for channel in CHANNELS:
                for path, source in _strings(
                    msgspec.to_builtins(getattr(contents, channel)), f"templates.{name}.{channel}"
                ):
                    try:
                        self._compile(path, source)
                    except minijinja.TemplateError as error:
                        yield Refusal(path, _describe(error))

    def covers(self, name: str, channel: Channel) -> bool:
        return getattr(self._templates.get(name), channel, None) is not None

    def render(self, name: str, channel: Channel, variables: Mapping[str, Any]) -> Content:
        """The variables must be a copy: a template can call a list's or a mapping's methods."""
        template: Content = getattr(self._templates[name], channel)
        self._printed = 0
        rendered = {
            field: self._fill(value, f"templates.{name}.{channel}.{field}", variables, (channel, field) in _FREE_FORM)
            for field in template.__struct_fields__
            if (value := getattr(template, field))
        }
        return msgspec.structs.replace(template, **rendered)

    def _fill(self, value: Any, path: str, variables: Mapping[str, Any], typed: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._fill(child, f"{path}.{key}", variables, typed) for key, child in value.items()}
        if isinstance(value, list):
            return [self._fill(child, f"{path}[{index}]", variables, typed) for index, child in enumerate(value)]
        if not isinstance(value, str) or "{" not in value:
            return value
        self._keeping = typed and _WHOLE_EXPRESSION.fullmatch(value) is not None
        try:
            self._compile(path, value)
            text = self._environment.render_template(path, **variables)
        except minijinja.TemplateError as error:
            raise RenderError(f"{path}: {_describe(error)}") from error
        except RenderError as error:
            raise RenderError(f"{path}: {error}") from error
        return self._kept if self._keeping else text

    def _compile(self, path: str, source: str) -> None:
        if path not in self._compiled:
            self._environment.add_template(path, source)
            self._compiled.add(path)

    def _check_printed(self, value: Any) -> Any:
        if callable(value):
            raise RenderError(f"`{getattr(value, '__name__', value)}` is undefined")
        if self._keeping:
            self._kept = msgspec.to_builtins(value, enc_hook=str)
        elif value is None:
            raise RenderError("a value that it prints is null; test it with {% if %} or use `| default('', true)`")
        # Fuel counts steps, and one step can print all of `data`.
        self._printed += len(value if isinstance(value, str) else str(value))
        if self._printed > PRINT_LIMIT:
            raise RenderError(f"it prints more than {PRINT_LIMIT:,} characters")
        return NotImplemented


def _strings(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from _strings(child, f"{path}.{key}")
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _strings(child, f"{path}[{index}]")


def _describe(error: minijinja.TemplateError) -> str:
    what = "it does too much work" if error.kind == "OutOfFuel" else error.detail or error.message
    return f"{what} (line {error.line} of the template)" if error.line and error.line > 1 else what
