import asyncio
import json

import pytest
from python_http_client.exceptions import BadRequestsError
from sendgrid import SendGridAPIClient
from sendgrid.helpers import mail as sdk
from sendgrid.helpers.eventwebhook import EventWebhook, EventWebhookHeader

from tests.support.mail import ADA, CONTENT, FILE, FILE_BASE64, TOKEN, UNSUBSCRIBE, open_account
from tidings.model.errors import Forbidden


@pytest.fixture
async def account(clock):
    async with open_account("sendgrid", clock) as account:
        yield account


def sdk_mail():
    sender = ("sandbox@example.com", "Tidings Sandbox")
    message = sdk.Mail(sender, ADA, CONTENT.subject, CONTENT.text, CONTENT.html)
    message.reply_to = sdk.ReplyTo("help@example.com", "Help, Inc.")
    message.header = sdk.Header("List-Unsubscribe", UNSUBSCRIBE)
    message.attachment = sdk.Attachment(FILE_BASE64, FILE.filename, FILE.content_type)
    message.personalizations[0].add_custom_arg(sdk.CustomArg("tidings_token", TOKEN))
    return message.get()


async def test_the_sdk_builds_the_same_request_and_drives_the_twin(account, monkeypatch):
    account.trust_twin(monkeypatch)
    client = SendGridAPIClient(account.twin.api_key, host=account.twin.url)

    await account.send()
    await asyncio.to_thread(client.send, sdk_mail())

    assert json.loads(account.adapter.write_request(account.email())) == sdk_mail()
    account.assert_got_the_same_twice()
    for fault in ({"content": sdk_mail()["content"][::-1]}, {"headers": {"Bcc": ADA}}, {"attachments": []}):
        with pytest.raises(BadRequestsError):
            await asyncio.to_thread(client.send, sdk_mail() | fault)


async def test_the_sdk_agrees_that_the_signature_covers_the_raw_bytes(account):
    callback, verifier = await account.callback_for(), EventWebhook(account.twin.verification_key)
    proof = [callback.headers[name.lower()] for name in (EventWebhookHeader.SIGNATURE, EventWebhookHeader.TIMESTAMP)]

    assert verifier.verify_signature(callback.body.decode(), *proof)
    assert (await account.adapter.read_callback(callback)).receipts
    callback.body = callback.body.rstrip()
    assert not verifier.verify_signature(callback.body.decode(), *proof)
    with pytest.raises(Forbidden):
        await account.adapter.read_callback(callback)


async def test_a_throttle_waits_for_the_rate_limits_reset(account):
    assert (await account.refusal(mode="throttle")).retry_after == 1


async def test_each_event_of_a_batch_is_read_by_itself(account):
    table = [
        ({"event": "deferred"}, None),
        ({"event": "group_resubscribe"}, None),
        ({"event": "group_unsubscribe"}, ("unsubscribed", None)),
        ({"event": "bounce", "type": "bounce", "status": "5.7.1", "reason": "No"}, ("failed", "vendor")),
        ({"event": "bounce", "type": "blocked", "reason": "Listed"}, ("failed", "vendor")),
        ({"event": "bounce", "type": "expired"}, ("failed", "unreachable")),
        ({"event": "dropped", "reason": "Bounced Address"}, ("bounced", "destination")),
        ({"event": "dropped", "reason": "Invalid"}, ("bounced", "destination")),
        ({"event": "dropped", "reason": "Spam Reporting Address"}, ("failed", "opted_out")),
        ({"event": "dropped", "reason": "Unsubscribed Address"}, ("failed", "opted_out")),
        ({"event": "dropped", "reason": "Recipient List over Package Quota"}, ("failed", "vendor")),
    ]

    assert await account.gist([7, *(event for event, _ in table)]) == [gist for _, gist in table if gist]
