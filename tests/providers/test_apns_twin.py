"""The APNs twin, as clients other than ours meet it."""

import asyncio
import ssl

import httpx
import jwt
import pytest
from aioapns import APNs, NotificationRequest, PushType
from aioapns.connection import APNsProductionClientProtocol
from cryptography.hazmat.primitives.asymmetric import ec
from h2 import events
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from yarl import URL

from tidings.sandbox import open_sandbox

DEVICE = "ab" * 32
ALERT = b'{"aps":{"alert":"Hi"}}'


@pytest.fixture
async def apple(clock):
    async with open_sandbox(["apns"], clock.now) as vendors:
        yield vendors["apns"]


@pytest.fixture
def tls(apple):
    context = ssl.create_default_context(cafile=apple.surroundings.ca_file)
    context.set_alpn_protocols(["h2"])
    return context


@pytest.fixture
def bearer(apple, clock):
    config = apple.provider_config()

    def sign(key=config["key"], kid=config["key_id"], iss=config["team_id"], age=0):
        return "bearer " + jwt.encode({"iss": iss, "iat": int(clock.now() - age)}, key, "ES256", {"kid": kid})

    return sign


@pytest.fixture
async def ask(apple, tls, bearer):
    valid = {"authorization": bearer(), "apns-topic": "com.example.app"}

    async def request(headers=(), method="POST", path=f"/3/device/{DEVICE}", body=ALERT):
        headers = {name: value for name, value in (valid | dict(headers)).items() if value}
        reply = await client.request(method, apple.url + path, headers=headers, content=body)
        return reply.status_code, reply.json()["reason"] if reply.content else None

    async with httpx.AsyncClient(http2=True, verify=tls, trust_env=False) as client:
        yield request


async def test_aioapns_can_drive_the_twin(apple, tls, monkeypatch):
    monkeypatch.setattr(APNsProductionClientProtocol, "APNS_SERVER", "127.0.0.1")
    monkeypatch.setattr(APNsProductionClientProtocol, "APNS_PORT", URL(apple.url).port)
    config = apple.provider_config()
    client = APNs(**{name: config[name] for name in ("key", "key_id", "team_id", "topic")}, ssl_context=tls)
    message = {"aps": {"alert": "語"}}
    request = NotificationRequest(DEVICE, message, time_to_live=60, priority=10, push_type=PushType.ALERT)

    sent = await client.send_notification(request)
    apple.unregister(DEVICE)
    gone = await client.send_notification(NotificationRequest(DEVICE, message))
    client.pool.close()

    assert sent.is_successful
    assert [(got.id, got.message) for got in apple.received] == [(request.notification_id, message)]
    assert (gone.status, gone.description) == ("410", "Unregistered")
    assert gone.timestamp == apple.surroundings.now() * 1000


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, (200, None)),
        ({"method": "PUT"}, (405, "MethodNotAllowed")),
        ({"path": "/3/devices/ab"}, (404, "BadPath")),
        ({"path": "/3/device/"}, (400, "MissingDeviceToken")),
        ({"path": "/3/device/xyz"}, (400, "BadDeviceToken")),
        ({"body": b""}, (400, "PayloadEmpty")),
        ({"body": ALERT.ljust(4097)}, (413, "PayloadTooLarge")),
        ({"headers": {"authorization": None}}, (403, "MissingProviderToken")),
        ({"headers": {"apns-topic": None}}, (400, "MissingTopic")),
        ({"headers": {"apns-topic": "com.other"}}, (400, "DeviceTokenNotForTopic")),
        ({"headers": {"apns-id": "a" * 32}}, (400, "BadMessageId")),
        ({"headers": {"apns-priority": "high"}}, (400, "BadPriority")),
        ({"headers": {"apns-priority": "10", "apns-push-type": "background"}}, (400, "BadPriority")),
        ({"headers": {"apns-push-type": "banner"}}, (400, "InvalidPushType")),
        ({"headers": {"apns-expiration": "1.5"}}, (400, "BadExpirationDate")),
        ({"headers": {"apns-collapse-id": ("語" * 22).encode()}}, (400, "BadCollapseId")),
    ],
)
async def test_the_twin_checks_the_request(ask, change, expected):
    assert await ask(**change) == expected


async def test_the_twin_checks_the_jwt(ask, bearer):
    for wrong in ({"key": ec.generate_private_key(ec.SECP256R1())}, {"kid": "X" * 10}, {"iss": "X" * 10}):
        assert await ask({"authorization": bearer(**wrong)}) == (403, "InvalidProviderToken")
    assert await ask({"authorization": bearer(age=3601)}) == (403, "ExpiredProviderToken")


async def test_a_connection_may_change_its_jwt_once_in_20_minutes(ask, bearer, clock):
    assert [(await ask({"authorization": bearer()}))[0] for _ in range(3)] == [200, 200, 429]
    clock.advance(20 * 60)
    assert await ask({"authorization": bearer()}) == (200, None)


async def test_streams_are_one_at_first_then_capped_and_end_in_goaway(apple, tls, bearer):
    apple.max_streams, apple.goaway_after = 2, 4
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(apple.url).port, ssl=tls)
    connection = H2Connection()
    connection.initiate_connection()
    headers = {
        ":method": "POST",
        ":scheme": "https",
        ":authority": "127.0.0.1",
        ":path": f"/3/device/{DEVICE}",
    }
    headers |= {"authorization": bearer(), "apns-topic": "com.example.app"}
    # All are encoded before the server's limit is read, so that h2 does not hold us to it.
    bursts = []
    for streams in ((1, 3), (5, 7, 9), (11, 13)):
        for stream in streams:
            connection.send_headers(stream, list(headers.items()))
            connection.send_data(stream, ALERT, end_stream=True)
        bursts.append(connection.data_to_send())

    seen = []
    for burst in bursts:
        writer.write(burst)
        answered = len(of_type(seen, events.ResponseReceived))
        while len(of_type(seen, events.ResponseReceived)) == answered:
            seen += connection.receive_data(await reader.read(65536))
    while not of_type(seen, events.ConnectionTerminated):
        seen += connection.receive_data(await reader.read(65536))
    writer.close()

    assert [event.stream_id for event in of_type(seen, events.ResponseReceived)] == [1, 5, 7, 11]
    resets = {event.stream_id: event.error_code for event in of_type(seen, events.StreamReset)}
    assert resets == {3: ErrorCodes.REFUSED_STREAM, 9: ErrorCodes.REFUSED_STREAM}
    [goaway] = of_type(seen, events.ConnectionTerminated)
    assert (goaway.last_stream_id, goaway.additional_data) == (11, b'{"reason":"Shutdown"}')


def of_type(seen, kind):
    return [event for event in seen if isinstance(event, kind)]
