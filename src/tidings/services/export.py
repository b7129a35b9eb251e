"""Everything that is held of one person, for them to have."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from tidings.engine.parts import Parts
from tidings.model.filters import SearchFilter
from tidings.model.recipient import Recipient
from tidings.services import recipients
from tidings.services.batches import BATCH
from tidings.services.choices import ChoiceView, choice_view
from tidings.services.erase import addresses_of
from tidings.services.recipient_views import RecipientView, recipient_view
from tidings.services.suppressions import SuppressionView, suppression_view
from tidings.services.views import History, event_view, history
from tidings.store import choices, notifications, search, suppressions
from tidings.store import recipients as stored_recipients

EVERYTHING = 2**31 - 1


class Exported(History):
    """`event` is the envelope, less its recipients and the bytes of its attachments."""

    event: dict[str, Any]


class Export(Struct):
    """Newest first. It holds no secrets, and nothing of a `sensitive` notification's data."""

    recipient: RecipientView
    choices: list[ChoiceView]
    suppressions: list[SuppressionView]
    notifications: list[Exported]


async def export(parts: Parts, recipient_id: str) -> Export:
    store, criteria = parts.store, SearchFilter(recipient_id=recipient_id)
    exported: list[Exported] = []
    addresses: set[str] = set()
    below = None
    while found := await search.newest(store, criteria, below, BATCH):
        payloads = await notifications.payloads_of(store, found)
        exported += (Exported(**asdict(history(each)), event=event_view(each, payloads[each.id])) for each in found)
        addresses |= addresses_of(None, found)
        below = found[-1].id
    # Someone who was only ever sent to at a one-off address has a history, and no profile.
    recipient = (
        (await stored_recipients.read(store, recipient_id) or Recipient(recipient_id))
        if exported
        else await recipients.stored(parts, recipient_id)
    )
    blocked = await suppressions.on_addresses(store, parts.vault, sorted(addresses | addresses_of(recipient, ())))
    return Export(
        recipient_view(recipient, parts),
        [choice_view(change) for _, change in await choices.newest(store, recipient_id, None, EVERYTHING)],
        [suppression_view(suppression) for each in blocked.values() for suppression in each],
        exported,
    )
