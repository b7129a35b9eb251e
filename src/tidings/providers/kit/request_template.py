"""An HTTP request whose parts are templates. Each value is escaped for the place where it goes."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import minijinja
import msgspec
from msgspec import Struct

from tidings.model.errors import Refusal, suggestion

FUEL = 10_000
FUEL_PER_CHARACTER = 10  # A filter is charged by the size of its value.

Variables = Mapping[str, Any]
Render = Callable[[Variables], Any]

_FIXED_HOST = re.compile(r"https?://[A-Za-z0-9._:\[\]-]+([/?].*)?")
_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\}\}|\{\{).)+?)-?\}\}", re.DOTALL)
_SLICE = re.compile(r"""\[[^][{}"']*:[^][{}"']*\]""")


class Request(Struct):
    url: str
    headers: dict[str, str]
    body: bytes | None


class RequestTemplate:
    """Making it and rendering it raise `Refusal`, which names the part at fault and quotes no value."""

    def __init__(
        self,
        known: Variables,
        *,
        url: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        form: Mapping[str, str] | None,
        json: Any,
    ) -> None:
        self.used: set[str] = set()  # The variables that the request depends on.
        self._known = known
        self._text = _environment(lambda value: "" if value is None else value)
        self._escaping = _environment(lambda value: quote(as_text(value), safe=""))
        _check_host(url)
        self._url = self._compile("url", url, self._escaping)
        self._query = self._value("query", query)
        self._headers = self._value("headers", headers)
        self._form = None if form is None else self._value("form", form)
        self._json = None if json is None else self._value("json", json)

    def render(self, variables: Variables) -> Request:
        self._text.fuel = self._escaping.fuel = FUEL + FUEL_PER_CHARACTER * _size(variables)
        url = self._url(variables)
        if not re.fullmatch('[!"$-~]+', url) or {".", ".."} & set(url.partition("?")[0].split("/")):
            raise Refusal("url", "must be ASCII, with no space, `#` or `..`; put its parameters under `query`")
        if query := _encoded(self._query(variables)):
            url += f"{'&' if '?' in url else '?'}{query}"
        headers = {name.lower(): as_text(value) for name, value in self._headers(variables).items()}
        for name, value in headers.items():
            if not re.fullmatch("[ -~]*", value):
                raise Refusal(f"headers.{name}", "must come to one line of ASCII; the filter `urlencode` makes one")
        if self._form:
            kind, body = "application/x-www-form-urlencoded", _encoded(self._form(variables)).encode()
        elif self._json:
            kind, body = "application/json", msgspec.json.encode(self._json(variables))
        else:
            return Request(url, headers, None)
        return Request(url, {"content-type": kind} | headers, body)

    def _value(self, path: str, source: Any) -> Render:
        """A string that is one expression keeps its type, and a field that comes to nothing is left out."""
        if isinstance(source, Mapping):
            fields = {name: self._value(f"{path}.{name}", child) for name, child in source.items()}
            return lambda given: {name: value for name, part in fields.items() if (value := part(given)) is not None}
        if isinstance(source, list):
            items = [self._value(f"{path}[{index}]", child) for index, child in enumerate(source)]
            return lambda given: [item(given) for item in items]
        if not isinstance(source, str) or "{" not in source:
            return lambda given: source
        if not (match := _ONE_EXPRESSION.fullmatch(source)):
            return self._compile(path, source, self._text)
        # `tojson` would make null of an undefined value, which strict mode refuses only where it is printed.
        typed = f"{{% set _value = ({match[1]}) %}}{{{{ _value | tojson if _value is defined else _value }}}}"
        as_json = self._compile(path, typed, self._text)
        return lambda given: msgspec.json.decode(as_json(given) or "null")

    def _compile(self, path: str, source: str, environment: minijinja.Environment) -> Render:
        try:
            environment.add_template(path, source)
        except minijinja.TemplateError as error:
            raise Refusal(path, f"is not a valid template: {error.detail}") from None
        # MiniJinja does not look inside what is sliced, such as `to[1:]`.
        names = environment.undeclared_variables_in_str(_SLICE.sub("[0]", source)) - {"range", "dict"}
        if unknown := min(names - self._known.keys(), default=None):
            raise Refusal(path, f"`{unknown}` is not a variable of this channel{suggestion(unknown, self._known)}")
        self.used |= names

        def render(given: Variables) -> str:
            try:
                return environment.render_template(path, **given)
            except minijinja.TemplateError as error:
                # Only these details are sure not to quote the message.
                detail = f": {error.detail}" if error.kind in ("UnknownFilter", "UnknownTest") else ""
                raise Refusal(path, f"cannot be rendered ({error.kind}{detail})") from None

        return render


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def _size(value: object) -> int:
    if isinstance(value, dict):
        return _size([*value, *value.values()])
    if isinstance(value, list):
        return sum(map(_size, value))
    return len(value) if isinstance(value, str) else 1


def _encoded(fields: Mapping[str, Any]) -> str:
    return urlencode({name: as_text(value) for name, value in fields.items()}, quote_via=quote)


def _environment(finalizer: Callable[[Any], Any]) -> minijinja.Environment:
    return minijinja.Environment(
        undefined_behavior="strict",
        debug=False,
        keep_trailing_newline=True,
        auto_escape_callback=lambda name: None,
        finalizer=finalizer,
    )


def _check_host(url: str) -> None:
    try:
        is_fixed = _FIXED_HOST.fullmatch(url) and urlsplit(url).hostname and urlsplit(url).port != 0
    except ValueError:
        is_fixed = False
    if not is_fixed:
        raise Refusal("url", "must start with https:// or http:// and a host, with no template or credentials in that")
