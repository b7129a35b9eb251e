"""The ASGI application: routing, keys, parsing and replies."""

from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import inspect
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from tidings.api import problems
from tidings.api.operation import Operation, WithStatus, header, read_json
from tidings.model.decoding import alternatives, from_json, from_text_fields
from tidings.model.errors import Refusal
from tidings.services.bundle import Services

_encode = msgspec.json.Encoder().encode


class _NoQuery(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Api:
    def __init__(self, services: Services, operations: Sequence[Operation]) -> None:
        by_path: dict[str, dict[str, Operation]] = {}
        for operation in operations:
            by_path.setdefault(operation.path, {})[operation.method] = operation
        routes = [Route(path, _Resource(services, methods), methods=list(methods)) for path, methods in by_path.items()]
        self._router = Router(routes, redirect_slashes=False)
        self._prefix = urlsplit(services.parts.config.public_url or "").path.rstrip("/") + "/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Routes match the undecoded path, since an id may hold a slash. A proxy may or may not strip the sub-path.
        path = scope["raw_path"].decode("latin-1")
        scope["path"] = path[len(self._prefix) - 1 :] if path.startswith(self._prefix) else path
        scope["app"] = self
        try:
            await self._router.app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            problem = problems.problem_for(error)
            headers = error.headers if isinstance(error, HTTPException) else problems.HEADERS.get(problem.status)
            await Response(_encode(problem), problem.status, headers, problems.MEDIA_TYPE)(scope, receive, send)


class _Resource:
    def __init__(self, services: Services, methods: dict[str, Operation]) -> None:
        self._services = services
        self._methods = methods

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        operation = self._methods.get(scope["method"]) or self._methods["GET"]
        request = Request(scope, receive)
        if operation.scope:
            kind, _, key = (header(request, b"authorization") or b"").partition(b" ")
            await self._services.keys.authorise(key.strip() if kind.lower() == b"bearer" else b"", operation.scope)
        result = await operation.handler(self._services, **await _arguments(operation, request))
        if isinstance(result, Response):
            await result(scope, receive, send)
            return
        status = operation.status
        if isinstance(result, WithStatus):
            status, result = result.status, result.body
        body, headers = b"", []
        if result is not None:
            body = _encode(result)
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})


async def _arguments(operation: Operation, request: Request) -> dict[str, Any]:
    hints = operation.hints
    arguments: dict[str, Any] = {
        name: _path_value(name, raw, hints[name]) for name, raw in request.scope["path_params"].items()
    }
    if "query" in hints:
        arguments["query"] = _query(request, hints["query"]) if request.scope["query_string"] else hints["query"]()
    elif operation.scope and request.scope["query_string"]:
        _query(request, _NoQuery)  # A `?dry_run=true` that was passed over would do real work.
    if "body" in hints:
        arguments["body"] = from_json(await read_json(request), hints["body"])
    if "request" in hints:
        arguments["request"] = request
    return arguments


def _path_value(name: str, raw: str, kind: Any) -> Any:
    try:
        return from_text_fields(unquote(raw, errors="strict"), kind)
    except UnicodeDecodeError:
        raise Refusal(name, "is not percent-encoded UTF-8") from None
    except Refusal as refusal:
        raise refusal.under(name) from refusal


def _query(request: Request, kind: Any) -> Any:
    fields: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if name in _lists_in(kind):
            fields.setdefault(name, []).append(value)
        elif name in fields:
            raise Refusal(name, "is given more than once")
        else:
            fields[name] = value
    return from_text_fields(fields, kind)


@cache
def _lists_in(query: Any) -> set[str]:
    info = inspect.type_info(query)
    assert isinstance(info, inspect.StructType)
    return {
        field.encode_name
        for field in info.fields
        if any(isinstance(option, inspect.CollectionType) for option in alternatives(field.type))
    }
