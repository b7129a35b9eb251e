"""Turns input into typed values, and msgspec's errors into refusals that name the field."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from tidings.model.errors import Malformed, Refusal, suggestion
from tidings.model.units import decode_unit

T = TypeVar("T")

_LOCATED = re.compile(r"(?s)(.*?)(?: - at (?:`key` in )?`\$\.?([^`]*)`)?")
_UNKNOWN = re.compile(r"(?s)Object contains unknown field `(.*)`")
_MISSING = re.compile(r"Object missing required field `(.*)`")
_NOT_A_CHOICE = re.compile(r"(?s)Invalid enum value '?(.*?)'?")
_STEP = re.compile(r"\[[^\]]*\]|[^.\[]+")
QUOTED_LIMIT = 80


def from_json(body: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        value: T = _decoder(kind).decode(body)  # type: ignore[arg-type]
    except msgspec.ValidationError as error:
        _require_json(body)
        raise _refusal(error, kind) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(None, f"the body is not valid JSON: {error}") from error
    except RecursionError as error:
        raise Refusal("data", "is nested too deeply") from error
    return value


def from_text_fields(fields: object, kind: type[T]) -> T:
    """For YAML and query strings, where a number or a flag arrives as text."""
    try:
        return msgspec.convert(fields, kind, strict=False, dec_hook=decode_unit)
    except msgspec.ValidationError as error:
        raise _refusal(error, kind) from error


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=decode_unit)


def _require_json(body: bytes | msgspec.Raw) -> None:
    """Broken JSON is reported as that, even when a wrong field comes before the break."""
    from_json(body, msgspec.Raw)


def _refusal(error: msgspec.ValidationError, kind: Any) -> Refusal:
    located = _LOCATED.fullmatch(str(error))
    assert located
    message, path = located[1], located[2] or ""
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
        message = "holds a character that is not allowed"
    return Refusal(field or None, message)


def _choices(kind: Any, path: str) -> list[str]:
    """The keys or values that are allowed at `path`."""
    found = _alternatives(inspect.type_info(kind))
    for step in _STEP.findall(path):
        found = [option for parent in found for child in _children(parent, step) for option in _alternatives(child)]
    names: list[str] = []
    for option in found:
        literal = option.key_type if isinstance(option, inspect.DictType) else option
        if isinstance(literal, inspect.LiteralType):
            names += map(str, literal.values)
        elif isinstance(option, inspect.StructType):
            names += (field.encode_name for field in option.fields)
    return names


def _alternatives(info: inspect.Type) -> list[inspect.Type]:
    if isinstance(info, inspect.Metadata):
        return _alternatives(info.type)
    if isinstance(info, inspect.UnionType):
        return [option for member in info.types for option in _alternatives(member)]
    return [info]


def _children(info: inspect.Type, step: str) -> list[inspect.Type]:
    if isinstance(info, inspect.StructType):
        return [field.type for field in info.fields if field.encode_name == step]
    if isinstance(info, inspect.DictType):
        return [info.value_type]
    return [info.item_type] if isinstance(info, inspect.CollectionType) else []
