"""API keys. Only their hashes are kept."""

import hashlib
import math
import secrets
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tidings.engine.parts import Parts
from tidings.model.clock import moment
from tidings.model.errors import Forbidden, NotFound, Unauthenticated
from tidings.model.words import Id
from tidings.store import keys
from tidings.store.keys import StoredKey

Scope = Literal["send", "read", "admin"]

FRESH_SECONDS = 1  # How long a key that another node revoked can still work here.


class NewKey(Struct, forbid_unknown_fields=True):
    """`send` posts notifications, events and recipients. `read` looks. `admin` does everything."""

    name: Id
    scopes: Annotated[list[Scope], Meta(min_length=1, max_length=3)]


class KeyView(Struct, omit_defaults=True):
    """`key` is there only in the reply that made it."""

    id: str
    name: str
    scopes: list[str]
    created_at: datetime
    key: str | None = None


def new_api_key() -> str:
    return f"tdk_{secrets.token_urlsafe(30)}"


class Keys:
    def __init__(self, parts: Parts, admin_key: str | None) -> None:
        self._parts = parts
        self._admin = _hash(admin_key.encode()) if admin_key else None
        self._scopes: dict[bytes, list[str]] = {}
        self._fresh_until = 0.0
        self._edits = 0

    async def authorise(self, key: bytes, scope: Scope) -> None:
        # Hashes are compared, so the time that it takes says nothing of the key.
        digest = _hash(key)
        if digest == self._admin:
            return
        while self._parts.clock.now() >= self._fresh_until:
            await self._reload()
        if (scopes := self._scopes.get(digest)) is None:
            raise Unauthenticated("Authorization", "send a valid API key as `Bearer KEY`")
        if scope not in scopes and "admin" not in scopes:
            raise Forbidden("Authorization", f"this key lacks the `{scope}` scope")

    async def create(self, wanted: NewKey) -> KeyView:
        key, parts = new_api_key(), self._parts
        scopes = ",".join(dict.fromkeys(wanted.scopes))
        stored = StoredKey(parts.ids.public_id("key"), _hash(key.encode()), wanted.name, scopes, parts.clock.now())
        await parts.store.write(lambda db: keys.add(db, stored))
        self._forget()
        return _view(stored, key)

    async def listed(self) -> list[KeyView]:
        return [_view(stored) for stored in await keys.everything(self._parts.store)]

    async def revoke(self, key_id: str) -> None:
        if not await self._parts.store.write(lambda db: keys.remove(db, key_id)):
            raise NotFound("key_id", f"no key has the id `{key_id}`")
        self._forget()

    def _forget(self) -> None:
        self._edits += 1
        self._fresh_until = 0

    async def _reload(self) -> None:
        parts, edits = self._parts, self._edits
        stored = await keys.everything(parts.store)
        if edits == self._edits:  # Otherwise what was read is already out of date.
            self._scopes = {each.hash: each.scopes.split(",") for each in stored}
            self._fresh_until = parts.clock.now() + FRESH_SECONDS if parts.store.shared else math.inf


def _hash(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _view(stored: StoredKey, key: str | None = None) -> KeyView:
    return KeyView(stored.id, stored.name, stored.scopes.split(","), moment(stored.created_at), key)
