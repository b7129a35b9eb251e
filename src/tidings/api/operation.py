"""Declares a route once: its handler's annotations drive both the parsing and the OpenAPI document."""

import codecs
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from msgspec import Struct
from starlette.requests import ClientDisconnect, Request

from tidings.model.errors import TooLarge
from tidings.services.keys import Scope

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

BODY_BYTES = 2**20


class WithStatus(Struct, Generic[T]):
    """A reply whose status is not always the operation's own."""

    status: int
    body: T


@dataclass(frozen=True)
class Operation:
    """A handler takes `services`, and by name any of its path's parameters, `body`, `query` and `request`.

    Its docstring's first line is its summary.
    """

    method: str
    path: str
    scope: Scope | None  # None is open to all: it has to be public, or to check a signature of its own.
    handler: Callable[..., Awaitable[Any]]
    tag: str
    status: int
    hints: dict[str, Any]
    body: Any  # The type that is documented.
    also: dict[int, str]  # Statuses beside its own and the common errors.
    headers: dict[str, str]
    example: Any  # Of the body.
    name: str  # Generated clients call it by this, so it must not change.

    @property
    def reply(self) -> Any:
        kind = self.hints["return"]
        return get_args(kind)[0] if get_origin(kind) is WithStatus else kind


class Routes:
    def __init__(self, tag: str) -> None:
        self._tag = tag
        self.operations: list[Operation] = []

    def add(
        self,
        method: str,
        path: str,
        scope: Scope | None,
        *,
        status: int = 200,
        reads: Any = None,
        also: dict[int, str] | None = None,
        headers: dict[str, str] | None = None,
        example: Any = None,
        name: str | None = None,
    ) -> Callable[[Handler], Handler]:
        """`reads` is the body's type for a handler that reads it from `request` itself.

        `name` is the handler's, unless one handler serves several operations.
        """

        def register(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)
            self.operations.append(
                Operation(
                    method=method,
                    path=path,
                    scope=scope,
                    handler=handler,
                    tag=self._tag,
                    status=status,
                    hints=hints,
                    body=hints.get("body", reads),
                    also=also or {},
                    headers=headers or {},
                    example=example,
                    name=name or handler.__name__,
                )
            )
            return handler

        return register


def header(request: Request, name: bytes) -> bytes | None:
    for key, value in request.scope["headers"]:
        if key == name:
            return bytes(value)
    return None


async def read_body(request: Request, limit: int = BODY_BYTES) -> bytes:
    """Refuses a body that is too large as soon as that shows, from its header if it has one."""
    chunks, size, declared = [], 0, int(header(request, b"content-length") or 0)
    while max(size, declared) <= limit:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size += len(chunks[-1])
        if not message.get("more_body") and size <= limit:
            return b"".join(chunks)
    raise TooLarge("body", f"is over the limit of {limit / 2**20:g} MiB")


async def read_json(request: Request, limit: int = BODY_BYTES) -> bytes:
    """Windows tools put a byte order mark before the JSON that they save."""
    return (await read_body(request, limit)).removeprefix(codecs.BOM_UTF8)
