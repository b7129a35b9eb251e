"""Reads, in batches, what policy must know of recipients. It lives for one transaction, so it is never stale."""

from collections.abc import Collection, Iterable

from tidings.engine.parts import Parts
from tidings.model.events import Effect
from tidings.model.recipient import Recipient, Suppression, address_key
from tidings.model.state import Notification
from tidings.model.words import LEVELS
from tidings.policy.facts import Facts
from tidings.policy.routing import own_address
from tidings.store import recipients, reports, suppressions
from tidings.store.reports import Report
from tidings.store.session import Reader


class People:
    def __init__(self, db: Reader, parts: Parts, now: float) -> None:
        self._db = db
        self._parts = parts
        self._now = now
        self._recipients: dict[str, Recipient | Exception | None] = {}
        self._suppressions: dict[tuple[str, str], list[Suppression]] = {}
        self._succeeded: set[int] = set()

    async def load_recipients(self, ids: Iterable[str]) -> None:
        if missing := [each for each in dict.fromkeys(ids) if each not in self._recipients]:
            self._recipients.update(dict.fromkeys(missing))
            for recipient_id, document in (await recipients.documents(self._db, missing)).items():
                try:
                    self._recipients[recipient_id] = recipients.from_document(document)
                except ValueError as error:
                    self._recipients[recipient_id] = error

    async def load_for(self, notifications: Collection[Notification]) -> None:
        await self.load_recipients(each.recipient_id for each in notifications)
        addresses = set()
        awaited: dict[int, list[Report]] = {}
        for notification in notifications:
            plan = notification.state.plan
            recipient = self.find(notification.recipient_id) or _NOBODY
            for channel in plan.channels:
                if address := own_address(channel, plan, recipient):
                    addresses.add(address_key(address))
            if plan.until not in LEVELS:
                awaited[notification.id] = _reports_that_would_count(notification)
        if addresses:
            self._suppressions |= await suppressions.on_addresses(self._db, self._parts.vault, addresses)
        if awaited:
            on_record = await reports.among(self._db, [report for each in awaited.values() for report in each])
            self._succeeded.update(row_id for row_id, each in awaited.items() if on_record.intersection(each))

    def find(self, recipient_id: str) -> Recipient | None:
        """One whose document cannot be read exists, and fails when policy needs them."""
        recipient = self._recipients[recipient_id]
        return Recipient(recipient_id) if isinstance(recipient, Exception) else recipient

    def assume(self, recipient: Recipient) -> None:
        """Take this in place of what is stored, for a send that is only imagined."""
        self._recipients[recipient.id] = recipient

    def facts(self, notification: Notification, effects: list[Effect]) -> Facts:
        recipient = self._recipients[notification.recipient_id] or Recipient(notification.recipient_id)
        if isinstance(recipient, Exception):
            raise recipient
        parts = self._parts
        succeeded = notification.id in self._succeeded
        return Facts(
            self._now,
            parts.random.random,
            parts.config,
            parts.config_version,
            recipient,
            self._suppressions,
            succeeded,
            effects,
        )


_NOBODY = Recipient("")


def _reports_that_would_count(notification: Notification) -> list[Report]:
    plan = notification.state.plan
    about = [("", notification.notification_id), (notification.recipient_id, notification.notification_id)]
    if plan.match:  # Without keys to match on, an event for the recipient says nothing of later notifications.
        about.append((notification.recipient_id, ""))
    return [Report(*ids, plan.until, plan.match) for ids in about]
