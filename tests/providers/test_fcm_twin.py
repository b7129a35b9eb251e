"""The FCM twin and our requests, checked against Google's own library."""

import asyncio
import json
import ssl

import firebase_admin
import httpx
import jwt
import pytest
from firebase_admin import credentials, exceptions, messaging

from tests.support.adapters import adapter_for, delivery
from tidings.model.content import PushContent
from tidings.sandbox import open_sandbox

DEVICE = "dQw4:APA91b-token_1"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"

pytestmark = pytest.mark.filterwarnings("ignore:.*token.*deprecated:DeprecationWarning")


@pytest.fixture
async def google(clock):
    async with open_sandbox(["fcm"], clock.now) as vendors:
        yield vendors["fcm"]


@pytest.fixture
def key_file(google):
    return json.loads(google.provider_config()["service_account"])


@pytest.fixture
async def sdk_send(google, key_file, monkeypatch):
    monkeypatch.setattr(messaging._MessagingService, "FCM_URL", google.url + "/v1/projects/{0}/messages:send")
    monkeypatch.setenv("SSL_CERT_FILE", google.surroundings.ca_file)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", google.surroundings.ca_file)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # With this set, google-auth would also call a real address.
    monkeypatch.delenv("GOOGLE_SDK_EXPERIMENTAL_PYTHON_REGIONAL_ACCESS_BOUNDARY_LOOKUP_ENABLED", raising=False)

    def send(message):
        async def over_http2():
            return (await messaging.send_each_async([message], app=app)).responses[0]

        return runner.run(over_http2())

    # The SDK blocks while it fetches a token, so it gets a loop of its own in another thread.
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    app = firebase_admin.initialize_app(credentials.Certificate(key_file), name="twin")
    yield lambda message: asyncio.to_thread(send, message)
    await asyncio.to_thread(runner.run, messaging._get_messaging_service(app)._async_client.aclose())
    await asyncio.to_thread(runner.close)
    await asyncio.to_thread(firebase_admin.delete_app, app)


@pytest.fixture
async def web(google):
    tls = ssl.create_default_context(cafile=google.surroundings.ca_file)
    async with httpx.AsyncClient(http2=True, verify=tls, trust_env=False) as client:
        yield client


@pytest.fixture
def exchange(web, key_file, clock):
    def ask(grant_type=GRANT_TYPE, key=key_file["private_key"], algorithm="RS256", age=0, life=3600, **changes):
        claims = {
            "iss": key_file["client_email"],
            "scope": "https://www.googleapis.com/auth/firebase.messaging",
            "aud": "https://oauth2.googleapis.com/token",
            "iat": int(clock.now() - age),
            "exp": int(clock.now() - age + life),
        }
        form = {"grant_type": grant_type, "assertion": jwt.encode(claims | changes, key, algorithm)}
        return web.post(key_file["token_uri"], data=form)

    return ask


@pytest.fixture
async def post(google, web, exchange, key_file):
    headers = {"authorization": f"Bearer {(await exchange()).json()['access_token']}"}
    url = f"{google.url}/v1/projects/{key_file['project_id']}/messages:send"
    return lambda message, **fields: web.post(url, headers=headers, json={"message": message, **fields})


async def test_firebase_admin_builds_the_same_request(google, sdk_send, clock):
    attempt = "a" * 32
    content = PushContent(title="D'Arcy", body="語", data={"n": 3}, badge=2, sound="ping")
    async with adapter_for(google, clock) as adapter:
        await adapter.send(delivery(clock, "push", DEVICE, content, attempt_id=attempt, token="call_1"))
    expiry = str(int(clock.now()) + 3600)
    message = messaging.Message(
        token=DEVICE,
        notification=messaging.Notification(title="D'Arcy", body="語"),
        data={"n": "3", "attempt_id": "call_1", "notification_id": "evt_1"},
        android=messaging.AndroidConfig(
            ttl=3600,
            priority="high",
            notification=messaging.AndroidNotification(tag=attempt, sound="ping", notification_count=2),
        ),
        apns=messaging.APNSConfig(
            headers={
                "apns-push-type": "alert",
                "apns-priority": "10",
                "apns-expiration": expiry,
                "apns-collapse-id": attempt,
            },
            payload=messaging.APNSPayload(messaging.Aps(badge=2, sound="ping")),
        ),
        webpush=messaging.WebpushConfig(headers={"TTL": "3600", "Urgency": "high"}),
    )

    response = await sdk_send(message)

    ours, theirs = google.received
    assert ours.message == theirs.message == json.loads(str(message))
    assert response.message_id == theirs.id


async def test_the_twins_errors_raise_the_sdks_typed_errors(google, sdk_send):
    for code, expected in {
        "UNREGISTERED": messaging.UnregisteredError,
        "SENDER_ID_MISMATCH": messaging.SenderIdMismatchError,
        "QUOTA_EXCEEDED": messaging.QuotaExceededError,
        "THIRD_PARTY_AUTH_ERROR": messaging.ThirdPartyAuthError,
        "invalid_token": exceptions.InvalidArgumentError,
        "invalid_field": exceptions.InvalidArgumentError,
        "PERMISSION_DENIED": exceptions.PermissionDeniedError,
        "NOT_FOUND": exceptions.NotFoundError,
    }.items():
        google.recover()
        google.misbehave(code=code)
        assert type((await sdk_send(messaging.Message(token=DEVICE))).exception) is expected


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"data": {"n": 3}}, "message.data[0].value"),
        ({"data": {"from": "Bo"}}, "message.data"),
        ({"topic": "news"}, "message"),
        ({"notification": {"sound": "ping"}}, "message.notification"),
        ({"android": {"ttl": 60}}, "message.android.ttl"),
        ({"android": {"ttl": "2419201s"}}, "message.android.ttl"),
        ({"android": {"priority": "urgent"}}, "message.android.priority"),
        ({"webpush": {"headers": {"TTL": 60}}}, "message.webpush.headers[0].value"),
    ],
)
async def test_the_twin_names_the_field_at_fault(post, fields, named):
    reply = await post({"token": DEVICE, **fields})
    assert reply.status_code == 400
    assert reply.json()["error"]["details"][0]["fieldViolations"][0]["field"] == named


async def test_the_twin_takes_4096_bytes_and_no_more(post):
    replies = [await post({"token": DEVICE, "data": {"k": "x" * size}}) for size in (4095, 4096)]
    assert [reply.status_code for reply in replies] == [200, 400]


async def test_the_twin_takes_camel_case_and_keeps_no_dry_run(google, post):
    message = {"token": DEVICE, "android": {"collapseKey": "a"}}
    assert (await post(message, validateOnly=True)).status_code == 200
    await post(message)
    assert [got.message["android"] for got in google.received] == [{"collapse_key": "a"}]


async def test_the_twin_refuses_an_expired_access_token(post, clock):
    clock.advance(3600)
    assert (await post({"token": DEVICE})).json()["error"]["status"] == "UNAUTHENTICATED"


async def test_the_token_service_checks_the_assertion(exchange):
    for change, error in [
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"key": "k" * 32, "algorithm": "HS256"}, "invalid_grant"),
        ({"aud": "someone else"}, "invalid_grant"),
        ({"age": 3600}, "invalid_grant"),
        ({"age": -600}, "invalid_grant"),
        ({"life": 7200}, "invalid_grant"),
        ({"scope": "email"}, "invalid_scope"),
    ]:
        assert (await exchange(**change)).json()["error"] == error
