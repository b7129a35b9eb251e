"""A config's templates, compiled."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import minijinja
import msgspec

from tidings.model.content import Content, Contents
from tidings.model.errors import Refusal
from tidings.model.limits import check_data
from tidings.model.words import CHANNELS, Channel
from tidings.templates.guards import ABSENT, guarded
from tidings.templates.syntax import Tag, pieces
from tidings.templates.vocabulary import mistakes

FUEL = 2_000_000
PRINT_LIMIT = 8 * 2**20

# In a JSON body or push data, a value that is one whole expression keeps its type.
_WHOLE_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)+\}\}", re.S)
_FREE_FORM = {("push", "data"), ("webhook", "body")}
_NULL_HINT = "test it with {% if %}, or use `| default('', true)`"


class RenderError(Exception):
    pass


class Library:
    def __init__(self, templates: Mapping[str, Contents]) -> None:
        self._templates = templates
        self._compiled: dict[tuple[str, str], str] = {}
        self._spent = 0
        self._keeping = False
        self._kept: Any = None
        self._environment = minijinja.Environment(
            fuel=FUEL,
            undefined_behavior="strict",
            keep_trailing_newline=True,
            auto_escape_callback=lambda name: "html" if name.endswith(".html") else None,
            finalizer=self._check_printed,
            filters={"_refuse": _refuse, "_filled": _filled, "_present": _present, "_weigh": self._weigh},
            tests={"_builtin": _is_builtin},
        )
        self._environment.remove_global("debug")

    def errors(self) -> Iterator[Refusal]:
        """What can be found without data: bad syntax, and unknown filters, tests and functions."""
        for name, contents in self._templates.items():
            parts = {channel: msgspec.to_builtins(getattr(contents, channel)) for channel in CHANNELS}
            for path, source in _strings(parts, f"templates.{name}"):
                yield from (Refusal(path, mistake) for mistake in self._mistakes(source))

    def covers(self, name: str, channel: Channel) -> bool:
        return getattr(self._templates.get(name), channel, None) is not None

    def render(self, name: str, channel: Channel, variables: Mapping[str, Any]) -> Content:
        """The variables must be plain data, and a copy."""
        template: Content = getattr(self._templates[name], channel)
        self._spent = 0
        rendered = {
            field: self._fill(value, f"templates.{name}.{channel}.{field}", variables, (channel, field))
            for field in template.__struct_fields__
            if (value := getattr(template, field))
        }
        return msgspec.structs.replace(template, **rendered)

    def _fill(self, value: Any, path: str, variables: Mapping[str, Any], part: tuple[str, str]) -> Any:
        if isinstance(value, dict):
            return {key: self._fill(child, f"{path}.{key}", variables, part) for key, child in value.items()}
        if isinstance(value, list):
            return [self._fill(child, f"{path}[{index}]", variables, part) for index, child in enumerate(value)]
        if not isinstance(value, str) or "{" not in value:
            return value
        self._keeping = part in _FREE_FORM and _WHOLE_EXPRESSION.fullmatch(value) is not None
        kind = "json" if self._keeping else "html" if part == ("email", "html") else "txt"
        try:
            name = self._compiled.get((value, kind)) or self._compile(value, kind)
            text = self._environment.render_template(name, **variables)
        except minijinja.TemplateError as error:
            raise RenderError(f"{path}: {_describe(error)}") from error
        except RenderError as error:
            raise RenderError(f"{path}: {error}") from error
        except (TypeError, ValueError) as error:  # From a method of a list or a mapping. It may quote the data.
            raise RenderError(f"{path}: a method cannot use its arguments ({type(error).__name__})") from error
        return self._kept if self._keeping else text

    def _mistakes(self, source: str) -> list[str]:
        try:
            self._environment.undeclared_variables_in_str(source)  # Parses it.
        except minijinja.TemplateError as error:
            return [f"bad template syntax: {_describe(error)}"]
        tags = [piece for piece in pieces(source) if isinstance(piece, Tag)]
        return [_placed(mistake, line) for mistake, line in mistakes(tags)]

    def _compile(self, source: str, kind: str) -> str:
        if found := self._mistakes(source):
            raise RenderError(found[0])
        name = f"{len(self._compiled)}.{kind}"
        self._environment.add_template(name, guarded(pieces(source), typed=kind == "json"))
        self._compiled[source, kind] = name
        return name

    def _check_printed(self, value: Any) -> Any:
        if type(value) is not str:
            value = msgspec.to_builtins(value, enc_hook=_plain)
        if self._keeping:
            self._kept = value
        elif value is None:
            raise RenderError(f"a value that it prints is null; {_NULL_HINT}")
        # Fuel counts steps, and one step can print all of `data`.
        self._spend(len(value if isinstance(value, str) else str(value)))
        return NotImplemented

    def _weigh(self, values: list[Any]) -> None:
        """A list that is added to itself, or put inside itself, grows for next to no fuel."""
        plain = msgspec.to_builtins(values, enc_hook=_plain)
        try:
            for value in plain:
                check_data("a variable that it sets", value)
        except Refusal as refusal:
            raise RenderError(f"{refusal.field} {refusal.detail}") from refusal
        self._spend(len(msgspec.json.encode(plain)))

    def _spend(self, characters: int) -> None:
        self._spent += characters
        if self._spent > PRINT_LIMIT:
            raise RenderError(f"it prints or sets more than {PRINT_LIMIT:,} characters")


def _refuse(name: str, is_null: bool) -> NoReturn:
    raise RenderError(f"`{name}` is null; {_NULL_HINT}" if is_null else f"`{name}` is undefined")


def _plain(value: Any) -> str | list[Any]:
    """What is not plain data is text marked safe, a view such as `keys()`, or a method found for a missing key."""
    if callable(value):
        raise RenderError(f"`{value.__name__}` is undefined")
    return str(value) if isinstance(value, str) else list(value)


def _filled(value: Any, filter_name: str) -> Any:
    items = value if filter_name == "join" and isinstance(value, list | tuple) else (value,)
    if any(item is None or callable(item) for item in items):
        raise RenderError(f"`{filter_name}` is given a value that is undefined or null")
    return value


def _present(value: Any) -> Any:
    if value == ABSENT:
        raise RenderError("`tojson` is given a value that is undefined")
    return msgspec.to_builtins(value, enc_hook=_plain)


def _is_builtin(value: Any) -> bool:
    """MiniJinja hands its own functions to Python as their Rust names."""
    return callable(value) or (isinstance(value, str) and value.startswith(("minijinja::", "minijinja_contrib::")))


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
    what = "it does too much work" if error.kind == "OutOfFuel" else error.detail or error.message.partition(" (in ")[0]
    return _placed(what, error.line or 1)


def _placed(what: str, line: int) -> str:
    return f"{what} (line {line} of the template)" if line > 1 else what
