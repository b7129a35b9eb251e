"""The part of a sandbox vendor that reports on the messages it accepted."""

import asyncio
import ipaddress
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import aiohttp
import msgspec
from aiohttp import web
from msgspec import Struct
from yarl import URL

from tidings.sandbox.http_vendor import HttpVendor
from tidings.sandbox.vendor import Received, Surroundings, Trouble

Status = Literal["sent", "delivered", "failed", "bounced", "opened", "clicked", "complaint", "unsubscribed"]

REPORT_TIMEOUT = aiohttp.ClientTimeout(total=15)
FORM = "application/x-www-form-urlencoded"


class Report(Struct):
    """A signed callback, addressed to the public URL."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes = b""
    retries: int = 0  # Further tries while the answer is a 5xx.


class ReportingVendor(HttpVendor):
    text_field: ClassVar[str]  # The vendor's name for the text, in `Received.message`.

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.auto_report: Status | None = None  # Reported for every accepted message.
        self.report_before_reply = False
        self.deliver_to: Callable[[str], str] = lambda url: url  # Stands in for a proxy.
        self.callback_url: str | None = None  # What its console would be given, for events of the whole account.
        self._reporting: set[asyncio.Task[int | None]] = set()

    @abstractmethod
    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        """The vendor's callback for a message, unless its sender asked for none."""

    async def start(self) -> None:
        await super().start()
        self._session = aiohttp.ClientSession(timeout=REPORT_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())

    async def stop(self) -> None:
        await super().stop()
        for task in self._reporting:
            task.cancel()
        await asyncio.gather(*self._reporting, return_exceptions=True)
        await self._session.close()

    def text_of(self, received: Received) -> str:
        return str(received.message[self.text_field])

    async def report(self, received: Received, status: Status = "delivered", code: str | None = None) -> int | None:
        """Send a receipt and return the HTTP status, or None when it was not sent or not answered.

        A failure with no `code` is the vendor's unexplained one.
        """
        return await self.post(self.signed_report(received, status, code))

    async def post(self, report: Report | None) -> int | None:
        if report is None or not is_loopback(url := self.deliver_to(report.url)):
            return None
        try:
            for _ in range(1 + report.retries):
                async with self._session.request(
                    report.method,
                    URL(url, encoded=True),  # Encoding it again would break the signature.
                    headers=report.headers,
                    data=report.body or None,
                    allow_redirects=False,
                ) as response:
                    if response.status < 500:
                        break
        except (aiohttp.ClientError, TimeoutError):
            return None
        return response.status

    async def take(
        self, request: web.Request, received: Received, reply: web.Response, fails_with: str | None = None
    ) -> web.Response:
        """Answer a valid send request, and report on the message if it was kept.

        `fails_with` is the code of a fault that the vendor finds only after it has accepted the message.
        """
        status: Status | None = "failed" if fails_with else self.auto_report
        reporting = None

        def accept() -> web.Response:
            nonlocal reporting
            self.received.append(received)
            if status:
                # A task outlives a dropped connection, and first runs once the handler has replied or waits.
                reporting = asyncio.create_task(self.report(received, status, fails_with))
                self._reporting.add(reporting)
                reporting.add_done_callback(self._reporting.discard)
            return reply

        response = await self.answer(request, received.to, accept)
        if reporting and self.report_before_reply:
            await asyncio.shield(reporting)
        return response


def is_loopback(url: str) -> bool:
    try:
        host = URL(url, encoded=True).raw_host or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_web_url(url: object) -> bool:
    try:
        parsed = URL(str(url))
    except ValueError:
        return False
    return parsed.scheme in ("http", "https") and bool(parsed.host)


def credentials(request: web.Request) -> tuple[str, str] | None:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        user, _, password = msgspec.convert(encoded, bytes).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if scheme == "Basic" else None


async def json_fields(request: web.Request) -> dict[str, Any] | None:
    if request.content_type != "application/json":
        return None
    try:
        return msgspec.json.decode(await request.read(), type=dict[str, Any])
    except ValueError:
        return None


def status_of(trouble: Trouble) -> int:
    return trouble.status or (429 if trouble.mode == "throttle" else 503)


def wire_code(code: str) -> int | str:
    return int(code) if code.isdecimal() else code
