"""Keeps recipients, with their devices and endpoints."""

from collections.abc import Callable, Iterable
from typing import NoReturn

from msgspec import UNSET
from msgspec.structs import replace

from tidings.config.settings import Config
from tidings.engine.parts import Parts
from tidings.engine.profiles import Merge, merged
from tidings.model.addresses import normal_phone
from tidings.model.errors import NotFound, Refusal, suggestion
from tidings.model.profile import Profile
from tidings.model.recipient import Recipient, destination_id
from tidings.model.words import GENERAL_CATEGORY
from tidings.services import paging
from tidings.services.paging import Page, Paging
from tidings.services.recipient_views import RecipientView, recipient_view
from tidings.store import erased, recipients
from tidings.store.session import Session

Edit = Callable[[Recipient], Recipient]


def normalise(profile: Profile, config: Config) -> None:
    """The checks of a profile that depend on the config."""
    if isinstance(profile.phone, str):
        profile.phone = normal_phone(profile.phone, config.default_region)
    if profile.preferences is not UNSET:
        check_categories(((f"preferences.categories.{name}", name) for name in profile.preferences.categories), config)
    if profile.consents:
        check_categories(
            ((f"consents[{index}].category", each.category) for index, each in enumerate(profile.consents)), config
        )
    for provider, chat_id in (profile.chat or {}).items():
        if chat_id is not None:
            _check_chat_id(provider, chat_id, config)


def check_categories(named: Iterable[tuple[str, str]], config: Config) -> None:
    """Each field with the category that it names. A misspelt one would be an opt-out that never takes effect."""
    for field, name in named:
        if name != GENERAL_CATEGORY and name not in config.categories:
            raise Refusal(
                field, f"no category is named `{name}`{suggestion(name, {GENERAL_CATEGORY, *config.categories})}"
            )


async def stored(parts: Parts, recipient_id: str) -> Recipient:
    return await recipients.read(parts.store, recipient_id) or _missing(recipient_id)


async def read(parts: Parts, recipient_id: str) -> RecipientView:
    return recipient_view(await stored(parts, recipient_id), parts)


async def listed(parts: Parts, page: Paging) -> Page[RecipientView]:
    found = await recipients.page(parts.store, paging.text_in(page.cursor) or "", page.limit + 1)
    rows, cursor = paging.split(found, page.limit, lambda each: each.id)
    return Page([recipient_view(each, parts) for each in rows], cursor)


async def write(parts: Parts, recipient_id: str, profile: Profile, how: Merge) -> RecipientView:
    if profile.id not in (UNSET, recipient_id):
        raise Refusal("id", "differs from the id in the path")
    normalise(profile, parts.config)
    old, new = await change(
        parts,
        recipient_id,
        lambda old: merged(old, profile, how, parts.vault, parts.clock.now()),
        create=how == "replace",
    )
    unsigned = {each.url for each in profile.webhooks or () if each.secret is None}
    return recipient_view(new, parts, unsigned - {each.url for each in old.webhooks})


async def remove_device(parts: Parts, recipient_id: str, device: str) -> None:
    def without(old: Recipient) -> Recipient:
        kept = (each for each in old.devices if not _names(device, each.token, exact=each.platform != "apns"))
        return replace(old, devices=tuple(kept))

    old, new = await change(parts, recipient_id, without)
    if old == new:
        raise NotFound("device", "the recipient has no device with this id or token")


async def remove_endpoint(parts: Parts, recipient_id: str, endpoint: str) -> None:
    def without(old: Recipient) -> Recipient:
        return replace(old, webhooks=tuple(each for each in old.webhooks if not _names(endpoint, each.url, exact=True)))

    old, new = await change(parts, recipient_id, without)
    if old == new:
        raise NotFound("endpoint", "the recipient has no endpoint with this id")


async def change(
    parts: Parts, recipient_id: str, edit: Edit, *, create: bool = False, source: str = "api"
) -> tuple[Recipient, Recipient]:
    """Returns them before and after. Someone who was erased and is created again gets their opt-outs back."""

    async def run(db: Session) -> tuple[Recipient, Recipient]:
        found = (await recipients.lock(db, [recipient_id])).get(recipient_id)
        if found is None and not create:
            _missing(recipient_id)
        old = found or await erased.take(db, parts.vault, recipient_id) or Recipient(recipient_id)
        new = edit(old)
        if new != found:
            await recipients.save(db, [(found, new)], source, parts.clock.now())
        return old, new

    return await parts.store.write(run)


def _names(text: str, address: str, *, exact: bool) -> bool:
    return (text if exact else text.lower()) in (address, destination_id(address))


def _missing(recipient_id: str) -> NoReturn:
    raise NotFound("recipient_id", f"no recipient has the id `{recipient_id}`")


def _check_chat_id(provider: str, chat_id: str, config: Config) -> None:
    takers = [name for name in config.routes["chat"] if config.providers[name].needs_chat_id]
    try:
        if provider not in takers:
            raise Refusal(None, f"no chat provider of this name takes an id{suggestion(provider, takers)}")
        config.providers[provider].check_chat_id(chat_id)
    except Refusal as refusal:
        raise refusal.under(f"chat.{provider}") from refusal
