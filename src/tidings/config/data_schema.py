"""The JSON Schema that a workflow's `data` must fit."""

from collections.abc import Iterable
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError, ValidationErrorKind

from tidings.model.decoding import QUOTED_LIMIT
from tidings.model.errors import Refusal


class DataSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        """Raises a refusal that names the place in `schema`."""
        try:
            self._validator = jsonschema_rs.validator_for(schema, validate_formats=True, mask="it", offline=True)
        except (ValidationError, jsonschema_rs.ReferencingError) as error:
            if isinstance(error, ValidationError) and not isinstance(error.kind, ValidationErrorKind.Referencing):
                field = _field("schema", schema, error.instance_path)
                raise Refusal(field, f"is not valid JSON Schema: {error.message}") from error
            raise Refusal(
                "schema",
                f"a reference must point inside the schema, such as #/$defs/item: {str(error).splitlines()[0]}",
            ) from error

    def check(self, data: dict[str, Any]) -> None:
        try:
            self._validator.validate(data)
        except ValidationError as error:
            raise _refusal(error, _field("data", data, error.instance_path)) from None  # The error holds the value.


def _refusal(error: ValidationError, field: str) -> Refusal:
    match error.kind:
        case ValidationErrorKind.Required(name):
            return Refusal(f"{field}.{name}", "is required")
        case ValidationErrorKind.AdditionalProperties(names) | ValidationErrorKind.UnevaluatedProperties(names):
            return Refusal(f"{field}.{names[0][:QUOTED_LIMIT]}", "is not allowed by the workflow's schema")
        case ValidationErrorKind.PropertyNames():
            return Refusal(field, "has a key that the workflow's schema does not allow")
    return Refusal(field, f"does not fit the workflow's schema: {error.message}")


def _field(path: str, value: Any, steps: Iterable[str | int]) -> str:
    for step in steps:
        if isinstance(value, list):
            path, value = f"{path}[{step}]", value[int(step)]
        elif isinstance(value, dict):
            path, value = f"{path}.{str(step)[:QUOTED_LIMIT]}", value.get(str(step))
    return path
