"""The HTTP/1.1 and HTTP/2 client for vendors' own APIs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import RequestError
from pyreqwest.response import Response

from tidings.config.provider import HttpSettings
from tidings.model.outcome import Outcome, refused
from tidings.providers.kit.http import ANY_NETWORK, REPLY_LIMIT, USER_AGENT, Http2, HttpClient, NoReply, Reply

# pyreqwest raises ConnectError after a request was sent too, so its errors are told apart by their causes.
NEVER_CONNECTED = "client error (Connect)"
HANDED_BACK = "client error (Canceled)"  # The connection ended while the request was still in its queue.
NEVER_PROCESSED_HTTP2 = (
    "stream error received: refused stream",
    "connection error received:",  # GOAWAY. Only the streams above its last id fail with it.
    "dispatch task is gone",  # It was waiting for a free stream, with its body unsent.
)
NO_HTTP2 = (
    "connection error detected: frame with invalid size",  # `HTTP/1.1 400`, read as the head of a frame.
    "received fatal alert: NoApplicationProtocol",
)
OWN_AUTHORITY = "CaUsedAsEndEntity"  # As `openssl req -x509` makes by default. OpenSSL takes it, and rustls does not.
OWN_AUTHORITY_MEND = (
    "the server's certificate is marked CA:TRUE; make it with `-addext basicConstraints=critical,CA:FALSE` "
    "and a subjectAltName, or have an authority sign it, and put it or its authority in `ca_file`"
)

# FCM's limit, and the least that RFC 9113 advises. pyreqwest would queue the rest on the one connection.
STREAMS_PER_CONNECTION = 100
HTTP2_IDLE_LIMIT = timedelta(hours=1)  # Apple asks that connections be kept.
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class ReplyHeaders(Mapping[str, str]):
    """Read on demand, since few are wanted. pyreqwest raises on a value that is not ASCII: it is left out."""

    def __init__(self, response: Response) -> None:
        self._response = response

    def __getitem__(self, name: str) -> str:
        try:
            value = self._response.get_header(name)
        except ValueError:
            value = None
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name for name in dict.fromkeys(self._response.headers) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(slots=True)
class Lane:
    """One HTTP/2 connection, or the whole pool of HTTP/1.1 connections."""

    client: Client
    in_flight: int = 0


class OwnAuthority(NoReply):
    """The handshake failed, since the server's certificate is that of an authority."""


class VendorClient:
    def __init__(self, settings: HttpSettings, *, http2: Http2) -> None:
        self._settings = settings
        self._http2 = http2
        self._speaks_http2 = http2 != "never"  # Until a reply shows otherwise.
        self._has_replied = False
        self._authorities = Path(settings.ca_file).read_bytes() if settings.ca_file else None
        self._lanes = [Lane(self._new_client())]
        self._openssl_client: HttpClient | None = None
        self._needs_openssl = False

    async def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        if not self._needs_openssl:
            try:
                return await self._send(method, url, headers, body or b"")
            except OwnAuthority:
                if self._http2 == "only" or not self._authorities:
                    raise
        # Nothing has been sent yet. This client verifies the server against `ca_file` too.
        from tidings.providers.kit.guarded_client import GuardedClient

        self._openssl_client = self._openssl_client or GuardedClient(self._settings, ANY_NETWORK)
        reply = await self._openssl_client.request(method, url, headers, body)
        self._needs_openssl = True
        return reply

    async def _send(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        lane = self._free_lane()
        try:
            builder = lane.client.request(method, url).headers(headers).body_bytes(body)
            request = builder.streamed_read_buffer_limit(0).build_streamed()  # Or the head would wait for the body.
        except ValueError as error:
            raise NoReply(refused("the request has a URL or header that HTTP cannot carry")) from error
        lane.in_flight += 1
        try:
            async with request as response:
                self._has_replied, self._speaks_http2 = True, response.version == "HTTP/2.0"
                try:
                    received = await response.body_reader.read(REPLY_LIMIT)
                except RequestError:
                    received = None  # The status stands, whatever becomes of the body.
                return Reply(response.status, ReplyHeaders(response), bytes(received or b""))
        except RequestError as error:
            raise self._no_reply(error) from error
        finally:
            lane.in_flight -= 1

    async def close(self) -> None:
        for lane in self._lanes:
            await lane.client.close()
        if self._openssl_client:
            await self._openssl_client.close()

    def _free_lane(self) -> Lane:
        for lane in self._lanes:
            if not self._speaks_http2 or lane.in_flight < STREAMS_PER_CONNECTION:
                return lane
        self._lanes.append(Lane(self._new_client()))
        return self._lanes[-1]

    def _new_client(self) -> Client:
        timeout = timedelta(seconds=self._settings.timeout)
        builder = ClientBuilder().user_agent(USER_AGENT).follow_redirects(False)
        builder = builder.timeout(timeout).connect_timeout(timeout / 2)
        builder = builder.gzip(False).brotli(False).zstd(False).deflate(False)
        if self._authorities:
            builder = builder.add_root_certificate_pem(self._authorities)
        if urlsplit(self._settings.base_url or "").hostname in LOOPBACK_HOSTS:
            builder = builder.no_proxy()
        if self._http2 != "never":
            builder = builder.http2_prior_knowledge() if self._http2 == "only" else builder.http2(True)
            builder = builder.pool_idle_timeout(HTTP2_IDLE_LIMIT)
            # A timeout ends only its stream. Without pings, a dead connection would go on taking requests.
            builder = builder.http2_keep_alive_interval(timeout / 2).http2_keep_alive_timeout(timeout)
        return builder.build()

    def _no_reply(self, error: RequestError) -> NoReply:
        causes = [cause["message"] for cause in error.details["causes"] or []]
        if NEVER_CONNECTED in causes and any(OWN_AUTHORITY in cause for cause in causes):
            return OwnAuthority(Outcome("transient", message=OWN_AUTHORITY_MEND))
        if self._http2 == "only" and not self._has_replied and any(cause in NO_HTTP2 for cause in causes):
            return NoReply(Outcome("vendor", message="the server does not speak HTTP/2, which this provider needs"))
        return NoReply(self._outcome(error, causes))

    def _outcome(self, error: RequestError, causes: list[str]) -> Outcome:
        message = causes[-1] if causes else error.message
        timed_out = isinstance(error, TimeoutError)
        if NEVER_CONNECTED in causes or (HANDED_BACK in causes and not self._speaks_http2):
            return Outcome("transient", message=message, timed_out=timed_out)
        if any(cause.startswith((HANDED_BACK, *NEVER_PROCESSED_HTTP2)) for cause in causes):
            # Healthy servers shed streams and connections, so this must not count against the breaker.
            return Outcome("transient", message=f"not processed: {message}", scope="destination")
        return Outcome("unknown", message=message, timed_out=timed_out)
