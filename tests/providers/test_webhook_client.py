"""The guarded client, against loopback servers that say exactly what each test tells them to."""

import asyncio
import base64
import gzip
import re
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import standardwebhooks

from tests.support.adapters import delivery, settings_for
from tidings.model.content import WebhookContent
from tidings.providers.kit.guarded_client import GuardedClient
from tidings.providers.kit.http import REPLY_LIMIT, NoReply
from tidings.providers.kit.transport import Transport
from tidings.providers.webhook import Adapter
from tidings.sandbox import open_sandbox

LOOPBACK = ["127.0.0.1/32"]
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    async def start(reply=OK, *, hang_up=False, tls=None):
        seen = SimpleNamespace(connections=0, requests=[], closed=asyncio.Event())

        async def handle(reader, writer):
            seen.connections += 1
            try:
                while not (hang_up and seen.requests):
                    head = (await reader.readuntil(b"\r\n\r\n")).decode()
                    headers = dict(re.findall(r"\n([\w-]+): (.*)\r", head))
                    seen.requests.append((headers, await reader.readexactly(int(headers["Content-Length"]))))
                    writer.write(reply)
            except (asyncio.IncompleteReadError, ConnectionError):
                seen.closed.set()
            finally:
                writer.close()

        server = await asyncio.start_server(handle, "127.0.0.1", 0, ssl=tls)
        stack.callback(server.close)
        seen.port = server.sockets[0].getsockname()[1]
        seen.url = f"{'https' if tls else 'http'}://127.0.0.1:{seen.port}/?key=hush"
        return seen

    return start


@pytest.fixture
def client(stack):
    def build(allow_networks=LOOPBACK, **settings):
        client = GuardedClient(settings_for({"type": "webhook"} | settings), allow_networks)
        stack.push_async_callback(client.close)
        return client

    return build


async def failure(client, url, headers=None):
    with pytest.raises(NoReply) as caught:
        await client.request("POST", url, headers or {}, b"{}")
    assert "hush" not in caught.value.outcome.message
    return caught.value.outcome


async def test_the_official_library_verifies_the_bytes_sent_with_either_secret(serve, stack, clock):
    server = await serve()
    secrets = tuple("whsec_" + base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))
    body = {"note": '12" pipe\nC:\\tmp ñ'}
    adapter = Adapter(settings_for({"type": "webhook", "allow_networks": LOOPBACK}), Transport(), clock)
    stack.push_async_callback(adapter.close)

    await adapter.send(delivery(clock, "webhook", server.url, WebhookContent(body), secrets=secrets))

    [(headers, sent)] = server.requests
    assert [standardwebhooks.Webhook(secret).verify(sent, headers) for secret in secrets] == [body, body]


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "127.1", "0x7f.0.0.1", "0177.0.0.1"],
)
async def test_loopback_is_refused_however_it_is_spelled(serve, client, host):
    server = await serve()

    outcome = await failure(client([]), f"http://{host}:{server.port}/?key=hush")

    assert (outcome.kind, outcome.local, server.connections) == ("vendor", True, 0)
    assert "`allow_networks`" in outcome.message


async def test_a_name_is_reached_at_its_allowed_address_and_cookies_are_not_returned(serve, client):
    server = await serve(b"HTTP/1.1 204 No Content\r\nSet-Cookie: session=1\r\n\r\n")
    guarded = client()

    for _ in range(2):
        await guarded.request("POST", f"http://localhost:{server.port}/", {}, b"{}")

    assert (server.connections, len(server.requests)) == (1, 2)
    assert "Cookie" not in server.requests[1][0]


async def test_proxy_variables_are_ignored(serve, client, monkeypatch):
    server, proxy = await serve(), await serve()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
    monkeypatch.setenv("no_proxy", "")

    await client().request("POST", server.url, {}, b"{}")

    assert (server.connections, proxy.connections) == (1, 0)


async def test_a_huge_reply_is_read_to_the_cap_and_its_connection_dropped(serve, client):
    server = await serve(b"HTTP/1.1 500 Oops\r\nContent-Length: 99999999999\r\n\r\n" + b"x" * 4 * REPLY_LIMIT)

    reply = await client().request("POST", server.url, {}, b"{}")

    assert (reply.status, len(reply.body)) == (500, REPLY_LIMIT)
    await server.closed.wait()


async def test_a_compressed_reply_is_not_unpacked(serve, client):
    packed = gzip.compress(bytes(1_000_000))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)
    server = await serve(head + packed)

    assert (await client().request("POST", server.url, {}, b"{}")).body == packed


@pytest.mark.parametrize("hang_up", [True, False])
async def test_the_status_stands_when_the_body_never_ends(serve, client, hang_up):
    server = await serve(OK[:-1], hang_up=hang_up)

    assert (await client(timeout="300ms").request("POST", server.url, {}, b"{}")).status == 200


@pytest.mark.parametrize("reply", [b"", b"220 mail ready\r\n\r\n", b"HTTP/1.1 200 OK\r\nX: " + b"y" * 20_000])
async def test_a_reply_that_is_not_http_is_unknown(serve, client, reply):
    server = await serve(reply, hang_up=True)

    assert (await failure(client(), server.url)).kind == "unknown"


async def test_a_handshake_that_never_ends_is_known_not_to_have_sent(serve, client):
    server = await serve()

    outcome = await failure(client(timeout="400ms"), server.url.replace("http:", "https:"))

    assert (outcome.kind, outcome.timed_out) == ("transient", True)


async def test_a_certificate_is_trusted_only_through_ca_file(serve, client):
    async with open_sandbox(["webhook"]) as vendors:
        surroundings = vendors["webhook"].surroundings
        server = await serve(tls=surroundings.server_tls())

        outcome = await failure(client(), server.url)
        reply = await client(ca_file=surroundings.ca_file).request("POST", server.url, {}, b"{}")

    assert (outcome.kind, reply.status, len(server.requests)) == ("transient", 200, 1)
    assert "certificate" in outcome.message


async def test_a_header_cannot_smuggle_in_another(serve, client):
    server = await serve()

    outcome = await failure(client(), server.url, {"X-Shop": "a\r\nX-Admin: 1"})

    assert (outcome.kind, server.requests) == ("vendor", [])


async def test_idle_connections_do_not_pile_up_across_many_hosts(serve, client):
    servers = [await serve() for _ in range(8)]
    guarded = client(concurrency="3")

    for server in servers:
        assert (await guarded.request("POST", server.url, {}, b"{}")).body == b"ok"

    for server in servers[3:]:
        await server.closed.wait()
    assert not any(server.closed.is_set() for server in servers[:3])
