"""Takes vendors' callbacks. What one says is verified, and on disk before it is acknowledged."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tidings.engine.core import Engine
from tidings.engine.tokens import read_call_token
from tidings.model.addresses import normal_email, normal_phone
from tidings.model.delivery import Callback, Choice, Heard
from tidings.model.errors import Forbidden, NotFound, Refusal
from tidings.model.events import Signalled
from tidings.model.outcome import Receipt
from tidings.model.recipient import Suppression, address_key
from tidings.policy.lessons import suppression_reason
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.email_events import CLOCK_SKEW
from tidings.services.complaints import ComplaintGuard
from tidings.store import nonces, notifications, suppressions
from tidings.store.session import Session

FindRemoved = Callable[[str], Provider[Any] | None]
Lesson = tuple[int | None, Suppression]  # With the row of its notification, if it has one.


class Receipts:
    def __init__(self, engine: Engine, guard: ComplaintGuard, find_removed: FindRemoved) -> None:
        self._engine = engine
        self._parts = engine.parts
        self._guard = guard
        self._find_removed = find_removed

    async def take(
        self, provider: str, token: str, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> Heard:
        """`target` is the raw path and query below the public URL, which is what the vendor signed."""
        engine, parts = self._engine, self._parts
        adapter = engine.outlets[provider].adapter if provider in engine.outlets else self._find_removed(provider)
        if adapter is None or parts.config.public_url is None:
            raise NotFound("provider", "no provider of this name takes callbacks")
        url = parts.config.public_url.rstrip("/") + target
        heard = await adapter.read_callback(Callback(method=method, url=url, headers=headers, body=body))
        if token:  # No vendor sends a text to a call's URL, and a signature for one may not cover the body.
            heard.choices = []
        events, lessons = [], []
        for receipt in heard.receipts:
            if place := read_call_token(receipt.token or token, parts.vault):
                events.append((place[0], Signalled(place[1], place[2], provider, receipt)))
            if suppression := self._suppression_from(receipt, provider):
                lessons.append((place[0] if place else None, suppression))
        if heard.nonce or heard.choices or lessons:
            await parts.store.write(partial(self._keep, provider, heard, lessons, body))
        await engine.record(events)
        if any(receipt.kind == "complaint" for receipt in heard.receipts):
            self._guard.look_soon()
        return heard

    async def _keep(self, provider: str, heard: Heard, lessons: list[Lesson], body: bytes, db: Session) -> None:
        vault, now = self._parts.vault, self._parts.clock.now()
        if heard.nonce:
            digest = hashlib.sha256(body).digest()
            if await nonces.first_body(db, vault.fingerprint(f"{provider}:{heard.nonce}"), digest, now) != digest:
                raise Forbidden("signature", "has already been used, with another body")
        if lessons:
            await self._learn(db, lessons)
        for choice in heard.choices:
            if not choice.id or await nonces.is_new(db, vault.fingerprint(f"{provider}:choice:{choice.id}"), now):
                await self._heed(db, choice, provider)

    async def _learn(self, db: Session, lessons: list[Lesson]) -> None:
        """Policy learns from the receipts of notifications that are stored. These are the rest."""
        vault = self._parts.vault
        stored = {each.id for each in await notifications.read(db, [row_id for row_id, _ in lessons if row_id])}
        await suppressions.add(db, vault, [each for row_id, each in lessons if row_id not in stored])
        # One of ours that has gone may have been erased, so only the hash of its address is kept.
        gone = [each.address or "" for row_id, each in lessons if row_id and row_id not in stored]
        await suppressions.anonymise(db, vault, gone)

    async def _heed(self, db: Session, choice: Choice, provider: str) -> None:
        vault, address = self._parts.vault, _key(choice.address)
        if address is None:
            return
        now = self._parts.clock.now()
        at = now if choice.at is None else min(choice.at, now + CLOCK_SKEW)
        suppression = Suppression(choice.channel, address, "opted_out", provider, at, choice.category)
        if choice.stop:
            await suppressions.renew(db, vault, suppression)
        else:  # Vendors retry for days and in no order, so a START lifts only what came before it.
            await suppressions.lift(db, suppressions.exactly(vault, suppression).add("created_at < $?", choice.at))

    def _suppression_from(self, receipt: Receipt, provider: str) -> Suppression | None:
        """A bounce of mail that something else sent through the same account still tells of the address."""
        reason = suppression_reason(receipt, "email")
        if reason and (address := _key(receipt.address or "")) and "@" in address:
            return Suppression("email", address, reason, provider, self._parts.clock.now(), receipt.category)
        return None


def _key(address: str) -> str | None:
    """None for a sender that nobody could be stored as, such as a short code."""
    try:
        return address_key(normal_email(address) if "@" in address else normal_phone(address_key(address), None))
    except Refusal:
        return None
