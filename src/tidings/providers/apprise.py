"""Chat through Apprise: Slack, Discord, Teams, Telegram, ntfy and the rest.

Apprise is an optional extra, so the modules that need it are imported only once a provider has this type.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tidings.config.provider import Count, ProviderSettings
from tidings.model.clock import Clock
from tidings.model.content import ChatContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Outcome, refused
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.api_provider import status_fault
from tidings.providers.kit.extras import require_extra
from tidings.providers.kit.http import Reply
from tidings.providers.kit.transport import Transport

ABOUT_ONE_ID = (403, 404)  # Such as a person who has blocked the bot.


class Settings(ProviderSettings, tag="apprise", kw_only=True, frozen=True):
    channels = ("chat",)

    url: str
    concurrency: Count = 8  # Each call takes a thread.

    def __post_init__(self) -> None:
        super().__post_init__()
        require_extra("chat", "apprise")
        from tidings.providers.kit.apprise_target import check_url

        check_url(self.url)

    @property
    def needs_chat_id(self) -> bool:
        return "{id}" in self.url

    def check_chat_id(self, chat_id: str) -> None:
        from tidings.providers.kit.apprise_target import service_for

        service_for(self.url, chat_id)


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._threads = ThreadPoolExecutor(settings.concurrency, "apprise")

    async def send(self, delivery: Delivery[ChatContent]) -> Outcome:
        if not delivery.content.body.strip():
            return refused("the chat message is empty")
        call = self._threads.submit(self._call, delivery, time.monotonic() + self.settings.timeout)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(call), self.settings.timeout)
        except TimeoutError:
            if call.cancel():
                return Outcome("transient", message="every thread is held by an earlier call", timed_out=True)
            return Outcome("unknown", message="no reply in time", timed_out=True)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _call(self, delivery: Delivery[ChatContent], deadline: float) -> Outcome:
        from tidings.providers.kit.apprise_target import notify, service_for
        from tidings.providers.kit.watched_requests import watch

        try:
            service = service_for(self.settings.url, delivery.address)
        except Refusal as refusal:  # The URL may have changed since the id was stored.
            return refused(f"the recipient's chat id {refusal}", "vendor")
        service.socket_connect_timeout = service.socket_read_timeout = self.settings.timeout
        watched = watch(partial(notify, service, delivery.content), deadline)
        if watched.succeeded:
            return Outcome("accepted", watched.last_reply.status if watched.last_reply else None)
        return watched.breakdown or self._failure(str(service.service_name), watched.last_reply)

    def _failure(self, service: str, reply: Reply | None) -> Outcome:
        """Only the status is read, and it is never reason enough to call an id dead."""
        if reply is None:
            return Outcome("unknown", message=f"Apprise could not send to {service}, and gives no reason")
        fault, has_ids = status_fault(reply.status), self.settings.needs_chat_id
        # Slack, for one, refuses an unknown channel with a 200.
        about_one = fault == "message" or (has_ids and (reply.status in ABOUT_ONE_ID or reply.status < 300))
        return Outcome(
            fault,
            reply.status,
            message=f"{service} did not take the message",
            scope="destination" if about_one else "provider",
            retry_after=reply.retry_after(self.clock.now()),
        )
