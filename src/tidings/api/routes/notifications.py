"""Looking at notifications, and stopping them."""

from msgspec import Struct

from tidings.api import examples
from tidings.api.operation import Routes
from tidings.model.errors import Refusal
from tidings.model.filters import Filter, SearchFilter
from tidings.model.words import Id
from tidings.services import cancel, status, success
from tidings.services.bundle import Services
from tidings.services.paging import DEFAULT_LIMIT, Cursor, Limit, Page, Paging
from tidings.services.views import Summary

routes = Routes("Notifications")


class Search(SearchFilter, kw_only=True):
    limit: Limit = DEFAULT_LIMIT
    cursor: Cursor | None = None


class PageOfRecipients(Paging, kw_only=True):
    recipient_id: Id | None = None


class OneRecipient(Struct, forbid_unknown_fields=True):
    recipient_id: Id | None = None


class CancelRequest(Filter, kw_only=True):
    """The keys may stand at the top level, or under `filter` as they do for a replay."""

    filter: Filter | None = None

    def __post_init__(self) -> None:
        if self.filter is not None and any(getattr(self, key) is not None for key in Filter.__struct_fields__):
            raise Refusal("filter", "put the keys either under `filter` or beside it, not both")


@routes.add("GET", "/v1/notifications", "read")
async def search_notifications(services: Services, query: Search) -> Page[Summary]:
    """Search notifications, newest first

    Every filter that is given must match. `since` and `until` are about when it was accepted.
    """
    return await status.find(services.engine, query, Paging(limit=query.limit, cursor=query.cursor))


@routes.add("POST", "/v1/notifications/cancel", "send", example={"filter": {"recipient_id": "user_142"}})
async def cancel_matching(services: Services, body: CancelRequest) -> cancel.Cancelled:
    """Cancel by filter

    Stops what has not been sent, and says what was already in flight.
    """
    return await cancel.cancel(services.engine, body if body.filter is None else body.filter)


@routes.add("GET", "/v1/notifications/{notification_id}", "read")
async def get_notification(services: Services, notification_id: Id, query: PageOfRecipients) -> status.Report:
    """Get a notification's status, attempts and timeline"""
    return await status.report(services.engine, notification_id, query.recipient_id, query)


@routes.add("POST", "/v1/notifications/{notification_id}/cancel", "send")
async def cancel_notification(services: Services, notification_id: Id, query: OneRecipient) -> cancel.Cancelled:
    """Cancel a notification

    Stops what has not been sent, and says what was already in flight.
    """
    return await cancel.cancel_by_id(services.engine, notification_id, query.recipient_id)


@routes.add("POST", "/v1/events", "send", example={"name": "seen", "notification_id": examples.NOTIFICATION_ID})
async def report_event(services: Services, body: success.AppEvent) -> success.Stopped:
    """Report that a notification has done its job

    It stops the chains that were waiting for it. A matched event that arrives before its notification still counts.
    """
    return await success.report_event(services.engine, body)
