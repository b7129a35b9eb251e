"""Sending."""

import asyncio
from typing import Annotated

from msgspec import Meta, Raw, Struct
from starlette.requests import Request

from tidings.api import examples
from tidings.api.operation import Routes, WithStatus, header, read_json
from tidings.api.problems import Problem, problem_for
from tidings.engine.admit import Admitted
from tidings.model.decoding import from_json, from_text_fields, unread_items
from tidings.model.envelope import Envelope, read_envelope
from tidings.model.errors import Refusal, Unavailable
from tidings.model.limits import BATCH_ITEMS, REQUEST_BYTES
from tidings.model.units import Duration
from tidings.model.words import Id, Status
from tidings.services import explain
from tidings.services.accept import accept, submit
from tidings.services.bundle import Services
from tidings.services.status import first_outcome

routes = Routes("Notifications")

LONGEST_WAIT = 60
BYTES_A_BREATH = 32 * 2**10  # A large batch lets other requests in this often.


class Wait(Struct, forbid_unknown_fields=True):
    wait: Annotated[
        Duration | None,
        Meta(description="Hold the reply until the first outcome, for up to this long: `5s`."),
    ] = None

    def __post_init__(self) -> None:
        if self.wait and self.wait > LONGEST_WAIT:
            raise Refusal("wait", f"can be at most {LONGEST_WAIT}s")


class Acceptance(Struct, omit_defaults=True):
    """`status` is there when the request waited."""

    notification_id: str
    duplicate: bool
    status: Status | None = None


class Batch(Struct, forbid_unknown_fields=True):
    notifications: Annotated[list[Envelope], Meta(max_length=BATCH_ITEMS)]


class _UnreadBatch(Struct, forbid_unknown_fields=True):
    notifications: Raw


class ItemResult(Struct, omit_defaults=True):
    """`status` is the code that the item would have had alone."""

    status: int
    notification_id: str | None = None
    duplicate: bool | None = None
    error: Problem | None = None


class BatchResults(Struct):
    results: list[ItemResult]


@routes.add(
    "POST",
    "/v1/notifications",
    "send",
    status=202,
    reads=Envelope,
    also={
        200: "A repeat of one that was already accepted.",
        409: "This id was sent to this recipient with other content.",
        410: "The recipient was erased.",
        429: "More is arriving than can be stored. Repeat it after `Retry-After`.",
    },
    example=examples.ENVELOPE,
    headers={"Idempotency-Key": "Stands in for a missing `notification_id`."},
)
async def send_notification(services: Services, request: Request, query: Wait) -> WithStatus[Acceptance]:
    """Send a notification

    The reply comes once it is on disk. The same id and recipient with other content is a 409.
    """
    envelope = read_envelope(await read_json(request, REQUEST_BYTES))
    admitted = await accept(services.engine, envelope, _idempotency_key(request))
    status = None if query.wait is None else await first_outcome(services.engine, admitted.row_ids, query.wait)
    return WithStatus(_code(admitted), Acceptance(admitted.notification_id, admitted.duplicate, status))


@routes.add(
    "POST",
    "/v1/notifications/batch",
    "send",
    reads=Batch,
    example={"notifications": [examples.ENVELOPE]},
    headers={"Idempotency-Key": "An item with no `notification_id` gets this key, a colon and its index."},
)
async def send_batch(services: Services, request: Request) -> BatchResults:
    """Send up to 1,000 notifications

    Each item is accepted or refused on its own, and the results keep their order.
    """
    batch = from_json(await read_json(request, REQUEST_BYTES), _UnreadBatch)
    key, since_breath = _idempotency_key(request), 0
    pending: list[asyncio.Future[Admitted | Exception] | Refusal] = []
    for index, item in enumerate(unread_items("notifications", batch.notifications, BATCH_ITEMS)):
        try:
            envelope = read_envelope(item)
            item_key = _as_key(f"{key}:{index}") if key and not envelope.notification_id else None
            pending.append(submit(services.engine, envelope, item_key))
        except Refusal as refusal:
            pending.append(refusal)
        since_breath += len(item)
        if since_breath >= BYTES_A_BREATH:
            since_breath = 0
            await asyncio.sleep(0)
    results = [each if isinstance(each, Refusal) else await each for each in pending]
    if results and all(isinstance(result, Unavailable) for result in results):
        raise Unavailable
    return BatchResults([_item_result(result) for result in results])


@routes.add(
    "POST", "/v1/explain", "read", reads=Envelope, example=examples.ENVELOPE, also={410: "The recipient was erased."}
)
async def explain_notification(services: Services, request: Request) -> explain.Explanation:
    """Explain what an envelope would come to

    What would be sent, when, by whom and at what cost, and why each other channel would not. Nothing is sent or stored.
    """
    return await explain.explain(services.engine, read_envelope(await read_json(request, REQUEST_BYTES)))


def _code(admitted: Admitted) -> int:
    return 200 if admitted.duplicate else 202


def _item_result(result: Admitted | Exception) -> ItemResult:
    if isinstance(result, Admitted):
        return ItemResult(_code(result), result.notification_id, result.duplicate)
    problem = problem_for(result)
    return ItemResult(problem.status, error=problem)


def _idempotency_key(request: Request) -> str | None:
    key = header(request, b"idempotency-key")
    try:
        return _as_key(key.decode()) if key else None
    except UnicodeDecodeError:
        raise Refusal("Idempotency-Key", "is not UTF-8") from None


def _as_key(text: str) -> str:
    try:
        return from_text_fields(text, Id)
    except Refusal as refusal:
        raise refusal.under("Idempotency-Key") from refusal
