"""Numbers each config that the server has run, so that work in flight outlives a change."""

import os

import msgspec

from tidings.config.build import build_entry
from tidings.config.provider import ProviderSettings
from tidings.engine.parts import Parts
from tidings.model.errors import Refusal
from tidings.providers import settings_class
from tidings.services.check import Checked
from tidings.store import configs
from tidings.store.session import Session
from tidings.store.vault import Vault

VERSIONS_SEARCHED = 100


async def record(db: Session, checked: Checked, vault: Vault, now: float) -> int:
    """The document keeps its `${NAME}` references, and is encrypted for the sake of any literal secret."""
    document = msgspec.json.encode(checked.document.values)
    templates = msgspec.json.encode(checked.config.templates)
    return await configs.record(db, vault.sign(document + templates), templates, vault.seal(document), now)


async def removed_provider(parts: Parts, name: str) -> ProviderSettings | None:
    """The last settings of a provider that is no longer configured, if its secrets are still to be had."""
    for sealed in await configs.recent_documents(parts.store, VERSIONS_SEARCHED):
        providers = msgspec.json.decode(parts.vault.unseal(sealed)).get("providers") or {}
        if name in providers:
            try:
                settings: ProviderSettings = build_entry("providers", name, providers[name], settings_class, os.environ)
            except Refusal:
                return None
            return settings
    return None
