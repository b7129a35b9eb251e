"""msgspec's JSON Schemas, tidied for people and for client generators."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from tidings.model.units import unit_schema

Json = dict[str, Any]

REFERENCE = "#/components/schemas/"


class Schemas:
    def __init__(self, types: Sequence[Any]) -> None:
        roots, components = msgspec.json.schema_components(
            types, schema_hook=unit_schema, ref_template=REFERENCE + "{name}"
        )
        self._roots: dict[Any, Json] = dict(zip(types, roots, strict=True))
        self._components = {_public_name(name): schema for name, schema in components.items()}
        if len(self._components) < len(components):
            raise ValueError(f"two of these types have the same public name: {sorted(components)}")
        for name, schema in self._components.items():
            schema["title"] = name
        for schema in (each for root in (*roots, *components.values()) for each in _within(root)):
            _tidy(schema)

    def of(self, kind: Any) -> Json:
        return self._roots[kind]

    def fields(self, struct: Any) -> Json:
        properties: Json = self._components[self.of(struct)["$ref"].removeprefix(REFERENCE)]["properties"]
        return properties

    def used_by(self, document: Any) -> Json:
        """Without the types of queries, whose fields stand as parameters."""
        used: Json = {}
        pending = [document]
        while pending:
            for name in re.findall(rf'"{REFERENCE}([^"]+)"', msgspec.json.encode(pending.pop()).decode()):
                if name not in used:
                    used[name] = self._components[name]
                    pending.append(used[name])
        return dict(sorted(used.items()))


def _public_name(name: str) -> str:
    """`Page_DeviceView_` is `DevicePage`."""
    generic, _, argument = name.partition("_")
    return argument.strip("_").removesuffix("View") + generic.removesuffix("View")


def _within(schema: Json) -> Iterator[Json]:
    yield schema
    single = (schema.get(key) for key in ("items", "additionalProperties", "propertyNames"))
    for child in (*single, *schema.get("anyOf", ()), *schema.get("properties", {}).values()):
        if isinstance(child, dict):
            yield from _within(child)


def _tidy(schema: Json) -> None:
    if "$ref" in schema:
        schema["$ref"] = REFERENCE + _public_name(schema["$ref"].removeprefix(REFERENCE))
    if "pattern" in schema:
        # Only in Python does `$` match before a final newline, and not every language has lookaheads.
        schema["pattern"] = schema["pattern"].removesuffix(r"(?!\n)")
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "enum" in schema and all(isinstance(value, str) for value in schema["enum"]):
        schema["type"] = "string"
    for name, field in schema.get("properties", {}).items():
        # msgspec gives no format to a datetime that might lack a zone. Those in replies all have one.
        if name == "at" or name.endswith("_at"):
            for option in field.get("anyOf", [field]):
                if option.get("type") == "string":
                    option["format"] = "date-time"
