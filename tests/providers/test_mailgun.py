import asyncio
import json

import pytest
from mailgun.client import Client
from mailgun.security import SecurityGuard

from tests.support.mail import ADA, TOKEN, open_account
from tests.support.sms import confine_requests_to
from tidings.model.errors import Forbidden
from tidings.sandbox.vendors.mailgun import DOMAIN


@pytest.fixture
async def account(clock):
    async with open_account("mailgun", clock) as account:
        yield account


async def test_the_sdk_sends_the_same_email(account, monkeypatch):
    confine_requests_to(account.twin, monkeypatch)
    email = account.email()
    fields = {"to": ADA, "o:deliver-within": "1h0m", "v:tidings_token": TOKEN}

    await account.adapter.send(email)
    with Client(auth=("api", account.twin.api_key), api_url=account.twin.url) as client:
        files = {"message": ("message.eml", account.mime(email))}
        await asyncio.to_thread(client.mimemessage.create, data=fields, files=files, domain=DOMAIN)

    account.assert_got_the_same_twice()


async def test_the_sdk_agrees_on_the_signature_whose_token_is_a_nonce(account):
    callback = await account.callback_for()
    proof = json.loads(callback.body)["signature"]

    assert SecurityGuard.verify_webhook(account.twin.signing_key, **proof)
    assert (await account.adapter.read_callback(callback)).nonce == proof["token"]
    callback.body = callback.body.replace(proof["token"].encode(), b"other")
    assert not SecurityGuard.verify_webhook(account.twin.signing_key, **proof | {"token": "other"})
    with pytest.raises(Forbidden):
        await account.adapter.read_callback(callback)


@pytest.mark.parametrize(("seconds", "window"), [(20, "0h5m"), (5430, "1h30m"), (300_000, "24h0m")])
async def test_the_expiry_is_the_delivery_window(account, clock, seconds, window):
    await account.send(expires_at=clock.now() + seconds)

    assert account.twin.received[0].message["options"]["o:deliver-within"] == window


async def test_errors_are_told_apart_by_their_text(account):
    limited = await account.refusal(status=429, code="request limit exceeded, try again after 120 seconds")
    bad_sender = await account.refusal(status=400, code="from parameter is not a valid address")

    assert (limited.kind, limited.retry_after, bad_sender.kind) == ("throttled", 120, "message")
    assert (await account.send("ada@example")).kind == "destination"


async def test_a_failure_is_read_by_its_severity_and_reason(account):
    table = [
        ({"severity": "temporary", "reason": "bounce"}, []),
        ({"reason": "suppress-bounce"}, [("bounced", "destination")]),
        ({"reason": "suppress-complaint"}, [("failed", "opted_out")]),
        ({"reason": "suppress-unsubscribe"}, [("failed", "opted_out")]),
        ({"reason": "old"}, [("failed", "unreachable")]),
        ({"reason": "bounce", "delivery-status": {"enhanced-code": "5.7.1"}}, [("failed", "vendor")]),
        ({"event": "rejected"}, [("failed", "vendor")]),
    ]

    failure = {"event": "failed", "severity": "permanent"}
    assert [(event, await account.gist(failure | event)) for event, _ in table] == table
