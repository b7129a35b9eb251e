"""Turns input into typed values, and msgspec's errors into refusals that name the field."""

import re
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from tidings.model.errors import Malformed, Refusal, suggestion
from tidings.model.limits import DATA_DEPTH
from tidings.model.units import decode_unit

T = TypeVar("T")

_LOCATED = re.compile(r"(?s)(.*) - at (?:`key` in )?`\$\.?([^`]*)`")
_UNKNOWN = re.compile(r"(?s)Object contains unknown field `(.*)`")
_MISSING = re.compile(r"Object missing required field `(.*)`")
_NOT_A_CHOICE = re.compile(r"(?s)Invalid enum value '?(.*?)'?")
_STEP = re.compile(r"\[[^\]]*\]|[^.\[]+")
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
_COLON = re.compile(rb"\s*+:")
QUOTED_LIMIT = 80
TOKENS_SEARCHED = 100_000
UNREADABLE_DEPTH = 500


def from_json(body: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        value: T = _decoder(kind).decode(body)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        _require_json(body)
        raise _refusal(error, kind) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(_unreadable_field(body), f"is not valid JSON: {error}") from error
    except RecursionError as error:
        raise Refusal(_unreadable_field(body), f"is nested more than {DATA_DEPTH} levels deep") from error
    return value


def from_text_fields(fields: object, kind: type[T]) -> T:
    """For YAML and query strings, where a number or a flag arrives as text."""
    try:
        return msgspec.convert(fields, kind, strict=False, dec_hook=decode_unit)
    except msgspec.ValidationError as error:
        raise _refusal(error, kind) from error


def unread_items(field: str, array: msgspec.Raw, limit: int) -> list[msgspec.Raw]:
    """An array's items, still as JSON. msgspec's own `max_length` would build them all before it counted them."""
    try:
        slots = from_json(array, _slots(limit))
    except Refusal as refusal:
        raise Refusal(field, f"must be an array of at most {limit:,} items") from refusal
    return [item for item in msgspec.structs.astuple(slots) if item is not None]


@cache
def _slots(count: int) -> type[msgspec.Struct]:
    fields = [(f"item{index}", msgspec.Raw, None) for index in range(count)]
    return msgspec.defstruct("Slots", fields, array_like=True, forbid_unknown_fields=True)


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=decode_unit)


def _require_json(body: bytes | msgspec.Raw) -> None:
    """Broken JSON is reported as that, even when a wrong field comes before the break."""
    from_json(body, msgspec.Raw)


def _unreadable_field(body: bytes | msgspec.Raw) -> str:
    """The top-level key that holds a broken string or runaway nesting. msgspec gives no path for either."""
    depth, field = 0, "body"
    for match in islice(_TOKEN.finditer(body), TOKENS_SEARCHED):
        if (token := match[0]) in b"[]{}":
            depth += 1 if token in b"[{" else -1
            if depth > UNREADABLE_DEPTH:
                return field
            continue
        is_key = depth == 1 and _COLON.match(body, match.end())
        try:
            text = msgspec.json.decode(token)
        except ValueError:
            return "body" if is_key or not token.endswith(b'"') else field
        if is_key:
            field = text[:QUOTED_LIMIT]
    return "body"


def _refusal(error: msgspec.ValidationError, kind: Any) -> Refusal:
    located = _LOCATED.fullmatch(str(error))
    message, path = located.groups() if located else (str(error), "")
    field = path.replace("[...]", "")
    if isinstance(error.__cause__, Refusal):
        return error.__cause__.under(field)
    if match := _UNKNOWN.fullmatch(message):
        name = match[1][:QUOTED_LIMIT]
        return Refusal(name, f"unknown key{suggestion(name, _choices(kind, path))}").under(field)
    if match := _MISSING.fullmatch(message):
        return Refusal(match[1], "is required").under(field)
    if match := _NOT_A_CHOICE.fullmatch(message):
        word = match[1][:QUOTED_LIMIT]
        message = f"`{word}` is not known{suggestion(word, _choices(kind, path))}"
    elif "matching regex" in message:
        message = "is not in the expected form, or holds a control character"
    elif "datetime" in message:
        message = "must be a time with its zone, such as 2027-09-24T18:00:00Z"
    return Refusal(field or None, message)


def _choices(kind: Any, path: str) -> list[str]:
    """The keys or values that are allowed at `path`."""
    found = alternatives(inspect.type_info(kind))
    for step in _STEP.findall(path):
        found = [option for parent in found for child in _children(parent, step) for option in alternatives(child)]
    names: list[str] = []
    for option in found:
        literal = option.key_type if isinstance(option, inspect.DictType) else option
        if isinstance(literal, inspect.LiteralType):
            names += map(str, literal.values)
        elif isinstance(option, inspect.StructType):
            names += (field.encode_name for field in option.fields)
    return names


def alternatives(info: inspect.Type) -> list[inspect.Type]:
    if isinstance(info, inspect.Metadata):
        return alternatives(info.type)
    if isinstance(info, inspect.UnionType):
        return [option for member in info.types for option in alternatives(member)]
    return [info]


def _children(info: inspect.Type, step: str) -> list[inspect.Type]:
    if isinstance(info, inspect.StructType):
        return [field.type for field in info.fields if field.encode_name == step]
    if isinstance(info, inspect.DictType):
        return [info.value_type]
    return [info.item_type] if isinstance(info, inspect.CollectionType) else []
