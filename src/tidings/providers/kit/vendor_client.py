"""The HTTP/1.1 and HTTP/2 client for vendors' own APIs."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import RequestError

from tidings.config.provider import HttpSettings
from tidings.model.outcome import Outcome
from tidings.providers.kit.http import REPLY_LIMIT, USER_AGENT, NoReply, Reply

# pyreqwest raises ConnectError after a request was sent too. Only this cause means that it never left.
NEVER_CONNECTED = "client error (Connect)"


class VendorClient:
    def __init__(self, settings: HttpSettings, *, http2: bool) -> None:
        builder = (
            ClientBuilder()
            .user_agent(USER_AGENT)
            .follow_redirects(False)
            .timeout(timedelta(seconds=settings.timeout))
            .connect_timeout(timedelta(seconds=settings.timeout / 2))
        )
        if settings.ca_file:
            builder = builder.add_root_certificate_pem(Path(settings.ca_file).read_bytes())
        if http2:
            builder = builder.http2_prior_knowledge()
        self._client = builder.build()

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        request = self._client.post(url).headers(headers).body_bytes(body)
        try:
            async with request.build_streamed() as response:
                received = await response.body_reader.read(REPLY_LIMIT)
                return Reply(response.status, dict(response.headers), bytes(received or b""))
        except RequestError as error:
            causes = [cause["message"] for cause in (error.details or {}).get("causes") or []]
            raise NoReply(
                Outcome(
                    "transient" if NEVER_CONNECTED in causes else "unknown",
                    message=causes[-1] if causes else error.message,
                    timed_out=isinstance(error, TimeoutError),
                )
            ) from error

    async def close(self) -> None:
        await self._client.close()
