"""The config's JSON Schema, for editors. It describes the file as written, before references and files are read."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import inspect

from tidings.config.provider import ProviderSettings
from tidings.config.settings import Config
from tidings.model.units import unit_schema

Schema = dict[str, Any]

_FILE = {
    "type": "object",
    "properties": {"file": {"type": "string"}},
    "required": ["file"],
    "additionalProperties": False,
}
_REFERENCE = {"type": "string", "pattern": r"\$\{\w+\}"}
# An editor reads an unquoted +15005550006 as a number, and NO as false. Tidings keeps them as typed.
_TEXT = {"anyOf": [{"type": ["string", "number", "boolean"]}, _FILE]}
_SCALARS = {inspect.IntType: "integer", inspect.FloatType: "number", inspect.BoolType: "boolean"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def config_schema(provider_types: Sequence[type[ProviderSettings]]) -> Schema:
    root = _schema(inspect.type_info(Config))
    sections = root["properties"]
    sections["providers"]["additionalProperties"] = {"oneOf": [_schema(inspect.type_info(t)) for t in provider_types]}
    # Such as `marketing:`, with nothing after it.
    for name in ("providers", "channels", "categories", "workflows", "templates", "partials"):
        sections[name]["type"] = ["object", "null"]
    for name in ("channels", "categories", "templates"):
        sections[name]["additionalProperties"]["type"] = ["object", "null"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Tidings config", **root}


def _schema(kind: inspect.Type) -> Schema:
    """msgspec's own generator cannot write a duration as a default."""
    match kind:
        case inspect.StructType():
            return _section(kind)
        case inspect.Metadata():
            return _schema(kind.type)
        case inspect.UnionType():
            return {"anyOf": [_schema(member) for member in kind.types]}
        case inspect.DictType():
            names = {"enum": list(kind.key_type.values)} if isinstance(kind.key_type, inspect.LiteralType) else {}
            return {"type": "object", "propertyNames": names, "additionalProperties": _schema(kind.value_type)}
        case inspect.CollectionType():
            return {"type": "array", "items": _schema(kind.item_type), "minItems": kind.min_length or 0}
        case inspect.StrType():
            return _TEXT
        case inspect.NoneType():
            return {"type": "null"}
        case inspect.LiteralType():
            return {"anyOf": [{"enum": list(kind.values)}, _REFERENCE]}
        case inspect.CustomType():
            return {"anyOf": [unit_schema(kind.cls), _REFERENCE]}
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            bounds = {word: bound for name, word in _BOUNDS.items() if (bound := getattr(kind, name, None)) is not None}
            return {"anyOf": [{"type": _SCALARS[type(kind)], **bounds}, _REFERENCE]}
    return {}


def _section(kind: inspect.StructType) -> Schema:
    tag = {kind.tag_field: {"const": kind.tag}} if kind.tag_field else {}
    return {
        "type": "object",
        "properties": tag | {field.encode_name: _schema(field.type) | _default(field) for field in kind.fields},
        "required": [*tag, *(field.encode_name for field in kind.fields if field.required)],
        "additionalProperties": False,
    }


def _default(field: inspect.Field) -> Schema:
    if field.default is None or field.default is msgspec.NODEFAULT:
        return {}
    return {"default": msgspec.to_builtins(field.default, enc_hook=str)}
