"""The OpenAPI document, made from the operations' own types."""

import inspect
import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from importlib.metadata import version
from types import NoneType
from typing import Any

from starlette.responses import Response

from tidings.api import examples, problems
from tidings.api.operation import Operation
from tidings.api.schemas import Json, Schemas

DESCRIPTION = (
    "One event in, delivered by push, SMS, email or webhook. Requests and replies are JSON, and times are RFC 3339."
    " Ids may hold any printable character, and are percent-encoded in paths. A list has another page while its"
    " `next_cursor` is not null. Errors are RFC 9457 problem documents that name the `field` at fault."
)
KEYS = (
    "Send an API key as `Authorization: Bearer KEY`. Each operation names the scope that it needs:"
    " `send`, `read` or `admin`. An `admin` key can do everything."
)
ERRORS = {
    400: "The body is not valid JSON.",
    401: "The API key is missing, unknown or revoked.",
    403: "The API key lacks the scope.",
    404: "Nothing has this id.",
    413: "The request, or one of its fields, is too large.",
    422: "A field or parameter cannot be taken.",
    503: "The store cannot be used just now. Repeat the request with the same ids.",
}


def openapi_document(operations: Sequence[Operation], public_url: str | None = None) -> Json:
    schemas = Schemas([problems.Problem, *(kind for operation in operations for kind in _types(operation))])
    paths: Json = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _operation(operation, schemas)
    responses = {_error_name(status): _problem(status, words, schemas) for status, words in ERRORS.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tidings", "version": version("tidings"), "description": DESCRIPTION},
        "servers": [{"url": public_url.rstrip("/") if public_url else "/"}],
        # Vendors' callbacks come last, as no caller of the API needs them.
        "tags": [{"name": tag} for tag in dict.fromkeys(each.tag for each in sorted(operations, key=_is_open))],
        "paths": paths,
        "components": {
            "schemas": schemas.used_by([paths, responses]),
            "responses": responses,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": KEYS}},
        },
    }


def _is_open(operation: Operation) -> bool:
    return operation.scope is None


def _path_names(operation: Operation) -> list[str]:
    return re.findall(r"\{(\w+)\}", operation.path)


def _reply_type(operation: Operation) -> Any:
    return None if operation.reply in (NoneType, Response) else operation.reply


def _types(operation: Operation) -> Iterator[Any]:
    parameters = (operation.hints.get(name) for name in ("query", *_path_names(operation)))
    return (kind for kind in (operation.body, _reply_type(operation), *parameters) if kind is not None)


def _operation(operation: Operation, schemas: Schemas) -> Json:
    summary, _, description = (inspect.getdoc(operation.handler) or "").partition("\n")
    described: Json = {"operationId": operation.name, "tags": [operation.tag], "summary": summary}
    if description:
        described["description"] = " ".join(description.split())
    described["security"] = [{"bearer": [operation.scope]}] if operation.scope else []
    if parameters := list(_parameters(operation, schemas)):
        described["parameters"] = parameters
    if operation.body is not None:
        media = {"schema": schemas.of(operation.body)} | ({"example": operation.example} if operation.example else {})
        described["requestBody"] = {"required": True, "content": {"application/json": media}}
    described["responses"] = _responses(operation, schemas)
    return described


def _parameters(operation: Operation, schemas: Schemas) -> Iterator[Json]:
    for name in _path_names(operation):
        example = {"example": examples.PATH_VALUES[name]} if name in examples.PATH_VALUES else {}
        yield {"name": name, "in": "path", "required": True, "schema": schemas.of(operation.hints[name])} | example
    if "query" in operation.hints:
        for name, schema in schemas.fields(operation.hints["query"]).items():
            yield {"name": name, "in": "query"} | _query_value(schema)
    for name, description in operation.headers.items():
        yield {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


def _query_value(field: Json) -> Json:
    """A query has no null: a parameter is given or it is not."""
    options = [option for option in field.get("anyOf", []) if option != {"type": "null"}]
    schema = {key: value for key, value in field.items() if key != "anyOf" and value is not None}
    schema |= options[0] if len(options) == 1 else {"anyOf": options} if options else {}
    description = schema.pop("description", None)
    return ({"description": description} if description else {}) | {"schema": schema}


def _responses(operation: Operation, schemas: Schemas) -> Json:
    responses: dict[int, Json] = {
        status: {"$ref": f"#/components/responses/{_error_name(status)}"} for status in _common_errors(operation)
    }
    reply = _reply_type(operation)
    content = {} if reply is None else {"content": {"application/json": {"schema": schemas.of(reply)}}}
    for status, words in {operation.status: f"{HTTPStatus(operation.status).phrase}.", **operation.also}.items():
        responses[status] = _problem(status, words, schemas) if status >= 400 else {"description": words} | content
    return {str(status): responses[status] for status in sorted(responses)}


def _common_errors(operation: Operation) -> Iterator[int]:
    if operation.scope:
        yield from (401, 403, 422, 503)
    if operation.body is not None:
        yield from (400, 413)
    if _path_names(operation):
        yield from (404, 422)


def _error_name(status: int) -> str:
    # Python's own names for some statuses differ between its versions.
    return f"Problem{status}"


def _problem(status: int, description: str, schemas: Schemas) -> Json:
    response: Json = {
        "description": description,
        "content": {problems.MEDIA_TYPE: {"schema": schemas.of(problems.Problem)}},
    }
    if headers := problems.HEADERS.get(status):
        response["headers"] = {name: {"schema": {"type": "string"}, "example": text} for name, text in headers.items()}
    return response
