"""Pins what pyreqwest's errors mean, since a wrong reading either loses a message or repeats it."""

import asyncio
import gzip
import socket
import ssl
import subprocess
from collections import Counter
from contextlib import aclosing, asynccontextmanager, suppress

import pytest
import trustme
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import StreamEnded
from h2.settings import SettingCodes
from hyperframe.frame import GoAwayFrame

from tidings.config.provider import HttpSettings
from tidings.model.outcome import Outcome
from tidings.model.units import Duration
from tidings.providers.kit.http import REPLY_LIMIT, NoReply
from tidings.providers.kit.vendor_client import STREAMS_PER_CONNECTION, VendorClient

either_version = pytest.mark.parametrize("http2", ["never", "offered", "only"])
ENDLESS = 64 * 1024 * 1024  # Where an "endless" reply gives up, so that a failing test ends.


@asynccontextmanager
async def client_for(http2="never", timeout=5, **settings):
    client = VendorClient(HttpSettings(timeout=Duration(timeout), **settings), http2=http2)
    try:
        yield client
    finally:
        await client.close()


@asynccontextmanager
async def serving(talk, tls=None):
    tasks = []

    async def connected(reader, writer):
        tasks.append(asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            await talk(reader, writer)
        writer.close()

    server = await asyncio.start_server(connected, "127.0.0.1", 0, ssl=tls)
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks)


def http1(reply):
    async def talk(reader, writer):
        await reader.readuntil(b"the body")
        writer.write(reply)

    return talk


async def requests_on(connection, reader, writer):
    """The stream id of each complete HTTP/2 request."""
    connection.initiate_connection()
    while data := await reader.read(65536):
        for event in connection.receive_data(data):
            if isinstance(event, StreamEnded):
                yield event.stream_id
        writer.write(connection.data_to_send())


def http2_server(react):
    """`react(connection, stream, writer)` meets each request, and returns True to hang up."""

    async def talk(reader, writer):
        connection = H2Connection(H2Configuration(client_side=False))
        connection.local_settings.max_concurrent_streams = STREAMS_PER_CONNECTION
        async with aclosing(requests_on(connection, reader, writer)) as streams:
            async for stream in streams:
                if react(connection, stream, writer):
                    return

    return talk


async def stay_silent(reader, writer):
    await reader.read()


async def post(client, url):
    try:
        return await client.request("POST", url, {}, b"the body")
    except NoReply as no_reply:
        return no_reply.outcome


async def exchange(talk, **options):
    async with serving(talk) as url, client_for(**options) as client:
        return await post(client, url)


def server_tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@either_version
async def test_a_refused_connection_is_transient_and_counts_against_the_provider(http2):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{unused.getsockname()[1]}"
        async with client_for(http2) as client:
            outcomes = await asyncio.gather(*(post(client, url) for _ in range(20)))
    assert {(outcome.kind, outcome.scope) for outcome in outcomes} == {("transient", "provider")}


@either_version
async def test_a_handshake_that_never_ends_is_transient(http2):
    async with serving(stay_silent) as url, client_for(http2, timeout=0.6) as client:
        outcomes = await asyncio.gather(*(post(client, url.replace("http", "https")) for _ in range(20)))
    assert {(outcome.kind, outcome.scope) for outcome in outcomes} == {("transient", "provider")}


@either_version
async def test_an_untrusted_certificate_is_transient(http2):
    async with serving(stay_silent, server_tls(trustme.CA())) as url, client_for(http2) as client:
        outcome = await post(client, url)
    assert outcome.kind == "transient"
    assert "certificate" in outcome.message


async def test_every_certificate_in_the_ca_file_is_trusted(tmp_path):
    first, second = trustme.CA(), trustme.CA()
    bundle = tmp_path / "bundle.pem"
    bundle.write_bytes(first.cert_pem.bytes() + second.cert_pem.bytes())
    talk = http1(b"HTTP/1.1 204 No Content\r\n\r\n")
    async with serving(talk, server_tls(second)) as url, client_for(ca_file=str(bundle)) as client:
        assert (await post(client, url)).status == 204


@pytest.mark.parametrize("reply", [b"", b"not HTTP\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Le"])
async def test_a_close_after_the_request_is_unknown(reply):
    outcome = await exchange(http1(reply))
    assert (outcome.kind, outcome.timed_out) == ("unknown", False)


@either_version
async def test_silence_after_the_request_is_unknown(http2):
    talk = http2_server(lambda *_: False) if http2 == "only" else stay_silent
    outcome = await exchange(talk, http2=http2, timeout=0.3)
    assert (outcome.kind, outcome.timed_out) == ("unknown", True)


async def test_an_http2_close_after_the_request_is_unknown():
    assert (await exchange(http2_server(lambda *_: True), http2="only")).kind == "unknown"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (ErrorCodes.REFUSED_STREAM, ("transient", "destination")),
        (ErrorCodes.INTERNAL_ERROR, ("unknown", "provider")),
        (ErrorCodes.CANCEL, ("unknown", "provider")),
    ],
)
async def test_of_reset_streams_only_a_refused_one_is_safe_to_repeat(code, expected):
    talk = http2_server(lambda connection, stream, _: connection.reset_stream(stream, code))
    outcome = await exchange(talk, http2="only")
    assert (outcome.kind, outcome.scope) == expected


@pytest.mark.parametrize("code", [ErrorCodes.NO_ERROR, ErrorCodes.ENHANCE_YOUR_CALM])
@pytest.mark.parametrize(("last_id", "expected"), [(0, ("transient", "destination")), (1, ("unknown", "provider"))])
async def test_goaway_clears_only_the_streams_above_its_last_id(code, last_id, expected):
    def go_away(connection, stream, writer):
        writer.write(connection.data_to_send())
        writer.write(GoAwayFrame(last_stream_id=last_id, error_code=code).serialize())
        writer.write_eof()
        return True

    outcome = await exchange(http2_server(go_away), http2="only")
    assert (outcome.kind, outcome.scope) == expected


async def test_requests_that_wait_for_a_stream_when_goaway_comes_are_transient():
    def hold(connection, stream, writer):
        if stream == 1:
            connection.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: 1})
            connection.send_headers(stream, [(":status", "200")], end_stream=True)
        else:
            writer.write(connection.data_to_send() + GoAwayFrame(last_stream_id=1).serialize())

    async with serving(http2_server(hold)) as url, client_for(http2="only") as client:
        await post(client, url)
        results = await asyncio.gather(*(post(client, url) for _ in range(30)))
    outcomes = [result for result in results if isinstance(result, Outcome)]
    assert {(outcome.kind, outcome.scope) for outcome in outcomes} == {("transient", "destination")}


async def test_a_connection_that_answers_no_ping_is_given_up():
    connections = []

    def answer(connection, stream, writer):
        connection.send_headers(stream, [(":status", "200")], end_stream=True)

    async def dead_then_alive(reader, writer):
        connections.append(writer)
        await (stay_silent if len(connections) == 1 else http2_server(answer))(reader, writer)

    async with serving(dead_then_alive) as url, client_for(http2="only", timeout=0.3) as client:
        results = [await post(client, url) for _ in range(4)]
    assert results[0].kind == "unknown"
    assert results[-1].status == 200


@pytest.mark.parametrize("http2", ["offered", "only"])
async def test_requests_beyond_one_connections_streams_open_another(http2):
    waiting, expected = [], [1, 250]

    def answer_when_all_have_come(connection, stream, writer):
        waiting.append((connection, stream, writer))
        if len(waiting) == expected[0]:
            for its_connection, its_stream, its_writer in waiting:
                its_connection.send_headers(its_stream, [(":status", "200")], end_stream=True)
                its_writer.write(its_connection.data_to_send())

    authority = trustme.CA()
    tls = server_tls(authority)
    tls.set_alpn_protocols(["h2"])
    with authority.cert_pem.tempfile() as ca_file:
        talk = http2_server(answer_when_all_have_come)
        async with serving(talk, tls) as url, client_for(http2, timeout=20, ca_file=ca_file) as client:
            await post(client, url)  # Its reply tells the client which version was agreed.
            del waiting[:], expected[0]
            replies = await asyncio.gather(*(post(client, url) for _ in range(250)))
    assert {reply.status for reply in replies} == {200}
    streams = Counter(connection for connection, _, _ in waiting)
    assert max(streams.values()) <= STREAMS_PER_CONNECTION
    assert len(streams) == 3 or http2 == "offered"  # A burst may dial more before the first handshake ends.


@pytest.mark.parametrize("length", [b"Content-Length: 10000000000\r\n", b""])
async def test_a_huge_or_endless_reply_is_cut_at_the_cap(length):
    sent = 0

    async def pour(reader, writer):
        nonlocal sent
        await http1(b"HTTP/1.1 200 OK\r\n" + length + b"\r\n")(reader, writer)
        while sent < ENDLESS:
            writer.write(b"x" * 65536)
            sent += 65536
            await writer.drain()

    reply = await exchange(pour)
    assert (reply.status, len(reply.body)) == (200, REPLY_LIMIT)
    assert sent < ENDLESS


async def test_an_http2_reply_that_never_ends_is_cut_at_the_cap():
    def pour(connection, stream, writer):
        connection.send_headers(stream, [(":status", "200")])
        for _ in range(4 * REPLY_LIMIT // 16384):
            connection.send_data(stream, b"x" * 16384)

    reply = await exchange(http2_server(pour), http2="only")
    assert (reply.status, len(reply.body)) == (200, REPLY_LIMIT)


async def test_a_reply_is_not_decompressed():
    packed = gzip.compress(b"x" * 1_000_000)
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: {len(packed)}\r\n\r\n"
    assert (await exchange(http1(head.encode() + packed))).body == packed


async def test_a_redirect_is_not_followed():
    reply = await exchange(http1(b"HTTP/1.1 307 Moved\r\nLocation: /next\r\nContent-Length: 0\r\n\r\n"))
    assert (reply.status, reply.headers["location"]) == (307, "/next")


async def test_odd_reply_headers_can_be_read():
    head = b"HTTP/1.1 429 Slow\r\nRetry-After: \xff\xfe\r\nX-Id: 1\r\nX-Id: 2\r\nContent-Length: 0\r\n\r\n"
    reply = await exchange(http1(head))
    assert reply.retry_after(0) is None
    assert dict(reply.headers) == {"x-id": "1", "content-length": "0"}
    assert len(reply.headers) == 2


async def test_a_header_that_http_cannot_carry_is_refused_without_being_quoted():
    async with serving(stay_silent) as url, client_for() as client:
        with pytest.raises(NoReply) as caught:
            await client.request("POST", url, {"authorization": "secret\r\nx: y"}, b"")
    assert caught.value.outcome.local
    assert "secret" not in caught.value.outcome.message


async def test_a_vendor_on_this_machine_is_reached_without_the_proxy(monkeypatch):
    proxy = http1(b"HTTP/1.1 502 Proxy\r\nContent-Length: 0\r\n\r\n")
    async with serving(proxy) as proxy_url, serving(http1(b"HTTP/1.1 204 OK\r\n\r\n")) as url:
        monkeypatch.setenv("HTTP_PROXY", proxy_url)
        monkeypatch.setenv("NO_PROXY", "")
        async with client_for() as proxied, client_for(base_url=url) as direct:
            assert (await post(proxied, url)).status == 502
            assert (await post(direct, url)).status == 204


@pytest.mark.parametrize("protocols", [None, [], ["http/1.1"]])
async def test_a_server_without_http2_is_reached_if_that_is_only_offered_and_else_named(protocols):
    async def talk(reader, writer):
        await http1(b"HTTP/1.1 204 OK\r\n\r\n")(reader, writer)
        await reader.read()

    authority = trustme.CA()
    if tls := None if protocols is None else server_tls(authority):
        tls.set_alpn_protocols(protocols)
    with authority.cert_pem.tempfile() as ca_file:
        async with serving(talk, tls) as url:
            async with client_for("offered", ca_file=ca_file) as client:
                assert (await post(client, url)).status == 204
            async with client_for("only", ca_file=ca_file) as client:
                outcome = await post(client, url)
    assert (outcome.kind, outcome.scope) == ("vendor", "provider")
    assert "does not speak HTTP/2" in outcome.message


def self_signed(folder, name="own", names="IP:127.0.0.1", is_authority="TRUE"):
    """A server's context, and the file of its certificate."""
    key, certificate = str(folder / f"{name}.key"), str(folder / f"{name}.crt")
    command = [
        "openssl",
        "req",
        "-x509",
        "-nodes",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-subj",
        "/CN=vendor",
    ]
    command += ["-addext", f"subjectAltName={names}", "-addext", f"basicConstraints=critical,CA:{is_authority}"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


@pytest.mark.parametrize("http2", ["never", "offered"])
async def test_a_servers_own_certificate_in_the_ca_file_is_trusted_and_each_request_comes_once(tmp_path, http2):
    tls, ca_file = self_signed(tmp_path)
    requests = []

    async def talk(reader, writer):
        requests.append(await reader.readuntil(b"the body"))
        writer.write(b"HTTP/1.1 204 OK\r\nConnection: close\r\n\r\n")

    async with serving(talk, tls) as url, client_for(http2, ca_file=ca_file) as client:
        replies = [*await asyncio.gather(post(client, url), post(client, url)), await post(client, url)]
    assert ([reply.status for reply in replies], len(requests)) == ([204] * 3, 3)


async def test_a_self_signed_certificate_that_is_not_in_the_ca_file_or_names_another_host_is_refused(tmp_path):
    stranger, _ = self_signed(tmp_path)
    misnamed, ca_file = self_signed(tmp_path, "other", "DNS:other.example")
    for tls, settings in ((stranger, {}), (stranger, {"ca_file": ca_file}), (misnamed, {"ca_file": ca_file})):
        async with serving(http1(b"HTTP/1.1 204 OK\r\n\r\n"), tls) as url, client_for(**settings) as client:
            outcome = await post(client, url)
        assert (outcome.kind, "certificate" in outcome.message) == ("transient", True)


async def test_where_only_http2_will_do_a_self_signed_certificate_gets_a_mend_that_works(tmp_path):
    def answer(connection, stream, writer):
        connection.send_headers(stream, [(":status", "200")], end_stream=True)

    results = []
    for is_authority in ("TRUE", "FALSE"):
        tls, ca_file = self_signed(tmp_path, is_authority=is_authority)
        async with serving(http2_server(answer), tls) as url, client_for("only", ca_file=ca_file) as client:
            results.append(await post(client, url))
    assert "basicConstraints=critical,CA:FALSE" in results[0].message
    assert results[1].status == 200


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 9\r\n\r\n", b"Content-Length: 9\r\n\r\ncut", b"Transfer-Encoding: chunked\r\n\r\n9\r\nc"]
)
async def test_a_reply_whose_body_is_cut_off_keeps_its_status_and_headers(rest):
    async with serving(http1(b"HTTP/1.1 202 Accepted\r\nX-Message-Id: m\r\n" + rest)) as url, client_for() as client:
        reply = await post(client, url)
        assert (reply.status, reply.headers["x-message-id"]) == (202, "m")
