"""Takes vendors' callbacks. A receipt is verified, and on disk before it is acknowledged."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from tidings.engine.core import Engine
from tidings.engine.tokens import read_call_token
from tidings.model.delivery import Callback
from tidings.model.errors import NotFound
from tidings.model.events import Signalled
from tidings.providers.kit.adapter import Provider

FindRemoved = Callable[[str], Awaitable[Provider[Any] | None]]


class Receipts:
    def __init__(self, engine: Engine, find_removed: FindRemoved) -> None:
        self._engine = engine
        self._find_removed = find_removed

    async def take(
        self, provider: str, token: str, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> None:
        """`target` is the raw path and query below the public URL, which is what the vendor signed."""
        engine, vault = self._engine, self._engine.parts.vault
        public_url = engine.parts.config.public_url
        place = read_call_token(token, vault)
        adapter = engine.outlets[provider].adapter if provider in engine.outlets else None
        # Only a token of ours makes it worth looking through old configs.
        adapter = adapter or (await self._find_removed(provider) if place else None)
        if adapter is None or public_url is None:
            raise NotFound("provider", "no provider of this name takes callbacks")
        callback = Callback(method=method, url=public_url.rstrip("/") + target, headers=headers, body=body)
        events = []
        for receipt in adapter.read_callback(callback):
            about = read_call_token(receipt.token, vault) if receipt.token else place
            receipt.token = None
            if about:
                events.append((about[0], Signalled(about[1], about[2], provider, receipt)))
        await engine.record(events)
