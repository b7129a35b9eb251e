"""Renders one string of a template, under the guards and within the limits."""

from collections.abc import Mapping
from functools import partial
from html import escape
from typing import Any, NoReturn

import minijinja
import msgspec

from tidings.model.errors import Refusal
from tidings.model.limits import check_data
from tidings.templates.errors import RenderError, described
from tidings.templates.guards import ABSENT, ESCAPING, Kind, guarded
from tidings.templates.partials import Partials
from tidings.templates.reader import Reader
from tidings.templates.slots import Form, slot
from tidings.templates.vocabulary import LOCAL_FILTERS

FUEL = 2_000_000
PRINT_LIMIT = 8 * 2**20

_NULL_HINT = "test it with {% if %}, or use `| default('', true)`"


class Renderer:
    def __init__(self, partials: Partials) -> None:
        self.values: list[str] = []  # What the message's slots stand for, as HTML.
        self._partials = partials
        self._compiled: dict[tuple[str, Kind], str] = {}
        self._added: set[str] = set()
        self._reader = Reader()
        self._spent = 0
        self._keeping = False
        self._kept: Any = None
        self._environment = minijinja.Environment(
            fuel=FUEL,
            undefined_behavior="strict",
            keep_trailing_newline=True,
            auto_escape_callback=lambda name: "html" if name.partition("/")[0] in ESCAPING else None,
            finalizer=self._check_printed,
            filters={
                "_refuse": _refuse,
                "_filled": _filled,
                "_present": _present,
                "_weigh": self._weigh,
                "_slot": self._slot,
                **{name: partial(self._localised, name) for name in LOCAL_FILTERS},
            },
            tests={"_builtin": _is_builtin},
        )
        self._environment.remove_global("debug")

    def begin(self, reader: Reader) -> None:
        """The strings of one message share a reader, the slots and the limit on what is printed."""
        self._reader, self._spent, self.values = reader, 0, []

    def render(self, source: str, kind: Kind, variables: Mapping[str, Any], path: str) -> Any:
        self._keeping = kind == "json"
        try:
            name = self._compiled.get((source, kind)) or self._compile(source, kind)
            text = self._environment.render_template(name, **variables)
        except minijinja.TemplateError as error:
            raise RenderError(f"{path}: {described(error)}") from error
        except RenderError as error:
            raise RenderError(f"{path}: {error}") from error
        except (TypeError, ValueError) as error:  # From a method of a list or a mapping. It may quote the data.
            raise RenderError(f"{path}: a method cannot use its arguments ({type(error).__name__})") from error
        return self._kept if self._keeping else text

    def _compile(self, source: str, kind: Kind) -> str:
        for name, text in self._partials.reached_from(source).items():
            self._add(f"{kind}/partials/{name}", text, kind)
        self._add(name := f"{kind}/{len(self._compiled)}", source, kind)
        self._compiled[source, kind] = name
        return name

    def _add(self, name: str, source: str, kind: Kind) -> None:
        if name not in self._added:
            if mistake := next(self._partials.mistakes(source), None):
                raise RenderError(mistake)
            self._environment.add_template(name, guarded(source, kind))
            self._added.add(name)

    def _localised(self, name: str, /, *arguments: Any, **options: Any) -> str:
        from tidings.templates import formats  # Babel is slow to load.

        return formats.apply(name, self._reader, *arguments, **options)

    def _slot(self, text: str, value: Any, in_markdown: bool) -> str:
        """`text` is `value` as the engine prints it."""
        if not hasattr(value, "__html__"):
            html = escape(text)
        elif not in_markdown and any(mark in text for mark in "<>\"'"):
            return text
        else:
            html = escape(Form(str(text)).filled(self.values)).replace("&amp;", "&")  # It has been escaped before.
        self._check_printed(value)
        self.values.append(html)
        return slot(len(self.values) - 1)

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
    """MiniJinja hands its own functions to Python as their Rust names, so it is never asked this of real text."""
    return callable(value) or (isinstance(value, str) and value.startswith(("minijinja::", "minijinja_contrib::")))
