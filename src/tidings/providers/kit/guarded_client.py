"""The HTTP client for URLs that users supplied, where neither the address nor the reply is trusted."""

import socket
from collections.abc import Mapping, Sequence
from functools import lru_cache
from ipaddress import ip_network
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from tidings.config.provider import HttpSettings
from tidings.model.outcome import Outcome, refused
from tidings.providers.kit.address_guard import may_connect
from tidings.providers.kit.http import REPLY_LIMIT, USER_AGENT, NoReply, Reply
from tidings.providers.kit.tls import client_tls

# Apache and Node close an idle connection after 5 s, and a request that meets the close is `unknown`.
KEEP_ALIVE = 4


class AddressRefused(OSError):
    pass


class GuardedConnector(aiohttp.TCPConnector):
    """Connects only to permitted addresses, and keeps at most `concurrency` connections idle."""

    def __init__(self, settings: HttpSettings, allow_networks: Sequence[str]) -> None:
        tls = client_tls(settings.ca_file) if settings.ca_file else True
        super().__init__(limit=0, keepalive_timeout=KEEP_ALIVE, ssl=tls, socket_factory=self._open_socket)
        self._allowed_networks = [ip_network(network) for network in allow_networks]
        self._most_kept = settings.concurrency
        self._sockets: list[socket.socket] = []

    def _open_socket(self, address_info: aiohttp.AddrInfoType) -> socket.socket:
        # Unlike a resolver, this sees IP literals too, and the very address that is about to be dialled.
        family, kind, protocol, _, address = address_info
        if not may_connect(str(address[0]), self._allowed_networks):
            raise AddressRefused("the address is not public; to call it, add its network to `allow_networks`")
        if len(self._sockets) >= self._most_kept:
            self._sockets = [opened for opened in self._sockets if opened.fileno() != -1]
        self._sockets.append(socket.socket(family, kind, protocol))
        return self._sockets[-1]

    async def connect(self, req: aiohttp.ClientRequest, traces: Any, timeout: Any) -> Connection:
        connection = await super().connect(req, traces, timeout)
        if len(self._sockets) > self._most_kept and connection.protocol is not None:
            connection.protocol.force_close()  # Once its reply has been read.
        return connection


class GuardedClient:
    def __init__(self, settings: HttpSettings, allow_networks: Sequence[str]) -> None:
        self._session = aiohttp.ClientSession(
            connector=GuardedConnector(settings, allow_networks),
            # Connecting has the shorter limit, so that its timeout is known to mean "never sent".
            timeout=aiohttp.ClientTimeout(total=settings.timeout, connect=settings.timeout / 2),
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            trust_env=False,
        )

    async def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        middlewares = () if method == "POST" else (only_once,)
        try:
            response = await self._session.request(
                method, verbatim(url), headers=headers, data=body, allow_redirects=False, middlewares=middlewares
            )
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise NoReply(outcome_of(error)) from error
        received = b""
        try:
            while len(received) < REPLY_LIMIT and not response.content.at_eof():
                received += await response.content.read(REPLY_LIMIT - len(received))
        except (aiohttp.ClientError, TimeoutError):
            pass  # The status stands, whatever becomes of the body.
        finally:
            response.release()  # This closes a connection whose reply was not read to its end.
        return Reply(response.status, response.headers, received)

    async def close(self) -> None:
        await self._session.close()


async def only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a GET or a PUT after these errors, which would send the message twice."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


@lru_cache(maxsize=1024)
def verbatim(url: str) -> URL:
    """A signed query does not survive being encoded again."""
    return URL(url, encoded=True)


def outcome_of(error: Exception) -> Outcome:
    """In our own words, since aiohttp's quote the URL, which may hold a secret."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return Outcome("transient", message=f"could not connect: {error.certificate_error}")
        case aiohttp.ClientConnectorError(os_error=AddressRefused()):
            return refused(str(error.os_error), "vendor")
        case aiohttp.ClientConnectorError():
            return Outcome("transient", message=f"could not connect: {error.os_error}")
        case aiohttp.ConnectionTimeoutError():
            return Outcome("transient", message="could not connect in time", timed_out=True)
        case TimeoutError():
            return Outcome("unknown", message="no reply in time", timed_out=True)
        case aiohttp.ClientResponseError():
            return Outcome("unknown", message="the reply was not valid HTTP")
        case ValueError():
            return refused(
                "the URL or a header is malformed; an IP address must be written in its usual form, "
                "and be public or in `allow_networks`",
                "vendor",
            )
    return Outcome("unknown", message="the connection closed before a reply")
