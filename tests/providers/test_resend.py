import asyncio

import pytest
import resend
from msgspec.structs import replace

from tests.support.mail import ADA, CONTENT, FILE, FILE_BASE64, TOKEN, UNSUBSCRIBE, open_account
from tests.support.sms import confine_requests_to
from tidings.model.errors import Forbidden


@pytest.fixture
async def account(clock):
    async with open_account("resend", clock) as account:
        yield account


async def test_the_sdk_sends_the_same_email(account, monkeypatch):
    confine_requests_to(account.twin, monkeypatch)
    monkeypatch.setattr(resend, "api_url", account.twin.url)
    monkeypatch.setattr(resend, "api_key", account.twin.api_key)
    message = {
        "from": "Tidings Sandbox <sandbox@example.com>",
        "to": [ADA],
        "reply_to": '"Help, Inc." <help@example.com>',
        "subject": CONTENT.subject,
        "text": CONTENT.text,
        "html": CONTENT.html,
        "headers": {"List-Unsubscribe": UNSUBSCRIBE},
        "attachments": [{"filename": FILE.filename, "content": FILE_BASE64, "content_type": FILE.content_type}],
        "tags": [{"name": "tidings_token", "value": TOKEN}],
    }

    await account.send(attempt_id="ours")
    await asyncio.to_thread(resend.Emails.send, message, {"idempotency_key": "theirs"})

    keys = [each.message.pop("options")["idempotency_key"] for each in account.twin.received]
    assert keys == [f"ours-{TOKEN}", "theirs"]
    account.assert_got_the_same_twice()


async def test_the_sdk_agrees_on_signatures_while_a_secret_is_rotated(account):
    def sdk_verify():
        headers = {name: callback.headers[f"svix-{name}"] for name in ("id", "timestamp", "signature")}
        secret = account.twin.signing_secret
        return resend.Webhooks.verify({"payload": callback.body.decode(), "headers": headers, "webhook_secret": secret})

    callback = await account.callback_for()
    callback.headers["svix-signature"] = f"v1,b2xk {callback.headers['svix-signature']}"

    assert sdk_verify()["type"] == "email.delivered"
    assert (await account.adapter.read_callback(callback)).receipts
    callback.body += b" "
    with pytest.raises(ValueError, match="no matching signature"):
        sdk_verify()
    with pytest.raises(Forbidden):
        await account.adapter.read_callback(callback)


@pytest.mark.parametrize("repeat", [{}, {"callback_url": None, "token": "tok_2"}])
async def test_a_repeat_is_dropped_though_its_expiry_has_moved(account, clock, repeat):
    email = replace(account.email(expiry_is_set=True, **repeat), token=TOKEN)

    first = await account.adapter.send(email)
    clock.advance(60)
    second = await account.adapter.send(replace(email, expires_at=email.expires_at + 60, **repeat))

    assert (second.kind, second.vendor_id, len(account.twin.received)) == ("accepted", first.vendor_id, 1)


async def test_a_repeat_whose_text_has_changed_is_in_doubt_and_not_sent(account):
    await account.send(attempt_id="a1")

    outcome = await account.send(content=replace(CONTENT, subject="Other"), attempt_id="a1")

    assert (outcome.kind, outcome.scope, len(account.twin.received)) == ("unknown", "destination", 1)


async def test_errors_are_classed_by_name_and_status(account):
    expected = {
        (422, "validation_error"): "message",
        (403, "validation_error"): "vendor",
        (409, "concurrent_idempotent_requests"): "transient",
        (409, "resource_locked"): "transient",
        (429, "rate_limit_exceeded"): "throttled",
        (429, "daily_quota_exceeded"): "vendor",
        (429, "monthly_quota_exceeded"): "vendor",
    }

    assert {key: (await account.refusal(status=key[0], code=key[1])).kind for key in expected} == expected


async def test_mail_that_resend_kept_back_has_failed(account):
    table = [
        ("suppressed", "previous_bounce", [("bounced", "destination")]),
        ("suppressed", "previous_complaint", [("failed", "opted_out")]),
        ("failed", "reached_daily_quota", [("failed", "vendor")]),
        ("delivery_delayed", "", []),
    ]

    for name, reason, gist in table:
        assert await account.gist({"type": f"email.{name}", "data": {name: {"reason": reason}}}) == gist


async def test_an_event_about_several_recipients_names_none(account):
    for recipients in ({"to": [ADA, "bo@example.org"]}, {"to": [ADA], "bcc": ["bo@example.org"]}):
        [receipt] = await account.receipts({"type": "email.complained", "data": recipients})

        assert receipt.address is None
