"""The config's JSON Schema, for editors."""

from collections.abc import Sequence
from typing import Any, Union

import msgspec

from tidings.config.provider import ProviderSettings
from tidings.config.settings import Config
from tidings.model.units import unit_schema

_FILE = {
    "type": "object",
    "properties": {"file": {"type": "string"}},
    "required": ["file"],
    "additionalProperties": False,
}
_REFERENCE = {"type": "string", "pattern": r"\$\{\w+\}"}


def config_schema(provider_types: Sequence[type[ProviderSettings]]) -> dict[str, Any]:
    (_, any_provider), definitions = msgspec.json.schema_components(
        [Config, Union[tuple(provider_types)]],  # noqa: UP007
        schema_hook=unit_schema,
    )
    del definitions["ProviderSettings"]
    for definition in definitions.values():
        definition.pop("description", None)
        definition["properties"] = {name: _as_written(field) for name, field in definition["properties"].items()}
    root = definitions.pop("Config")
    root["properties"]["providers"]["additionalProperties"] = {"anyOf": any_provider["anyOf"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def _as_written(field: dict[str, Any]) -> dict[str, Any]:
    """In the file, a scalar may also be an environment reference, and text may come from a file."""
    field = {key: value for key, value in field.items() if key != "default"}
    kinds = {option.get("type") for option in field.get("anyOf", [field])}
    if "string" in kinds:
        return {"anyOf": [field, _REFERENCE, _FILE]}
    return {"anyOf": [field, _REFERENCE]} if kinds & {"integer", "number", "boolean"} else field
