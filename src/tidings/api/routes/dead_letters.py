"""Dead letters and their replay."""

from msgspec import Struct

from tidings.api.operation import Routes, WithStatus
from tidings.api.routes.notifications import PageOfRecipients
from tidings.model.filters import DeadFilter
from tidings.model.words import Id
from tidings.services import dead_letters
from tidings.services.bundle import Services
from tidings.services.paging import DEFAULT_LIMIT, Cursor, Limit, Page, Paging
from tidings.services.replay import Progress, ReplayRequest

routes = Routes("Dead letters")


class DeadSearch(DeadFilter, kw_only=True):
    limit: Limit = DEFAULT_LIMIT
    cursor: Cursor | None = None


class DiscardRequest(Struct, forbid_unknown_fields=True):
    filter: DeadFilter


@routes.add("GET", "/v1/dead-letters", "read")
async def list_dead_letters(services: Services, query: DeadSearch) -> dead_letters.DeadLetters:
    """List dead letters, newest first

    Each holds the event, the workflow, every vendor reply and the final reason. `ids` shows particular ones.
    """
    return await dead_letters.find(services.engine, query, Paging(limit=query.limit, cursor=query.cursor))


@routes.add("GET", "/v1/dead-letters/groups", "read")
async def group_dead_letters(services: Services, query: DeadFilter) -> Page[dead_letters.Group]:
    """Count dead letters by cause, largest first"""
    return await dead_letters.groups(services.engine, query)


@routes.add(
    "POST",
    "/v1/dead-letters/replay",
    "admin",
    status=202,
    also={200: "The preview of a dry run."},
    example={"filter": {"reason": "exhausted"}, "rate": "50/s", "dry_run": True},
)
async def replay_dead_letters(services: Services, body: ReplayRequest) -> WithStatus[Progress]:
    """Replay dead letters

    It runs in the background under the present config, survives a restart, takes only what died before it
    began, and redoes only what failed.
    """
    return WithStatus(200 if body.dry_run else 202, await services.replays.start(body))


@routes.add("POST", "/v1/dead-letters/discard", "admin", example={"filter": {"reason": "expired"}})
async def discard_dead_letters(services: Services, body: DiscardRequest) -> dead_letters.Discarded:
    """Discard dead letters

    They keep their status and timeline, but are no longer listed or replayed.
    """
    return await dead_letters.discard(services.engine, body.filter)


@routes.add("GET", "/v1/dead-letters/replays", "read")
async def list_replays(services: Services) -> Page[Progress]:
    """List recent replays"""
    return Page(await services.replays.recent(), None)


@routes.add("GET", "/v1/dead-letters/replays/{replay_id}", "read")
async def get_replay(services: Services, replay_id: Id) -> Progress:
    """Get a replay's progress"""
    return await services.replays.progress(replay_id)


@routes.add("POST", "/v1/dead-letters/replays/{replay_id}/cancel", "admin")
async def cancel_replay(services: Services, replay_id: Id) -> Progress:
    """Stop a replay where it is"""
    return await services.replays.cancel(replay_id)


@routes.add("GET", "/v1/dead-letters/{notification_id}", "read")
async def get_dead_letter(services: Services, notification_id: Id, query: PageOfRecipients) -> dead_letters.DeadLetters:
    """Get the dead letters of one notification"""
    return await dead_letters.show(services.engine, notification_id, query.recipient_id, query)
