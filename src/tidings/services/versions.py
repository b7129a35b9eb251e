"""Numbers each config that the server has run, so that work in flight outlives a change."""

import os
from contextlib import suppress
from typing import Any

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
    templates = msgspec.json.encode(checked.config.catalog)
    return await configs.record(db, vault.sign(document + templates), templates, vault.seal(document), now)


async def removed_providers(parts: Parts) -> dict[str, ProviderSettings]:
    """The last settings of providers that are no longer configured, where their secrets are still to be had."""
    entries: dict[str, Any] = {}
    for sealed in await configs.recent_documents(parts.store, VERSIONS_SEARCHED):
        entries = (msgspec.json.decode(parts.vault.unseal(sealed)).get("providers") or {}) | entries
    removed = {}
    for name in entries.keys() - parts.config.providers.keys():
        with suppress(Refusal):
            removed[name] = build_entry("providers", name, entries[name], settings_class, os.environ)
    return removed
