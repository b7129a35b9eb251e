import pytest
from postmark import ServerClient
from postmark.exceptions import InactiveRecipientException, ValidationException

from tests.support.mail import ADA, CONTENT, FILE, FILE_BASE64, TOKEN, UNSUBSCRIBE, open_account
from tidings.model.content import Attachment
from tidings.providers.kit.http import Reply


@pytest.fixture
async def account(clock):
    async with open_account("postmark", clock) as account:
        yield account


async def test_the_sdk_sends_the_same_email_and_reads_the_twins_replies(account, monkeypatch):
    account.trust_twin(monkeypatch)
    message = {
        "sender": "Tidings Sandbox <sandbox@example.com>",
        "to": ADA,
        "reply_to": '"Help, Inc." <help@example.com>',
        "subject": CONTENT.subject,
        "text_body": CONTENT.text,
        "html_body": CONTENT.html,
        "headers": [{"name": "List-Unsubscribe", "value": UNSUBSCRIBE}],
        "attachments": [{"name": FILE.filename, "content": FILE_BASE64, "content_type": FILE.content_type}],
        "metadata": {"tidings_token": TOKEN},
    }

    await account.send()
    async with ServerClient(account.twin.server_token, retries=0, base_url=account.twin.url) as client:
        assert (await client.outbound.send(message)).message_id == account.twin.received[1].id
        with pytest.raises(ValidationException):
            await client.outbound.send(message | {"metadata": {"a": "x" * 81}})
        account.twin.misbehave(code="406")
        with pytest.raises(InactiveRecipientException):
            await client.outbound.send(message)

    account.assert_got_the_same_twice()


async def test_an_error_code_is_not_read_as_an_http_status(account):
    expected = dict.fromkeys(("10", "400", "401", "405", "412", "413", "1235"), "vendor")
    expected |= dict.fromkeys(("300", "402", "403", "409", "410", "411"), "message")
    expected |= {"100": "transient", "406": "opted_out"}

    assert {code: (await account.refusal(code=code)).kind for code in expected} == expected


async def test_an_address_that_postmark_cannot_parse_is_dead(account):
    assert (await account.send("ada@example")).kind == "destination"


async def test_a_reply_with_no_error_code_is_a_success(account):
    assert account.adapter.read_reply(Reply(200, {}, b'{"MessageID": "m1"}')).kind == "accepted"


async def test_an_email_too_large_for_postmark_is_left_to_another_provider(account):
    outcome = await account.send(attachments=(Attachment("a", b"x" * 8 * 2**20),))

    assert (outcome.kind, outcome.local, outcome.scope) == ("vendor", True, "destination")


async def test_only_some_bounces_and_subscription_changes_are_news(account):
    change = {"RecordType": "SubscriptionChange"}
    table = [
        ({"Type": "BadEmailAddress"}, [("bounced", "destination")]),
        ({"Type": "DMARCPolicy"}, [("failed", "vendor")]),
        ({"Type": "VirusNotification"}, [("failed", "message")]),
        ({"Type": "AutoResponder"}, []),
        ({"Type": "Transient"}, []),
        (change | {"SuppressSending": True, "SuppressionReason": "HardBounce"}, []),
        (change | {"SuppressSending": False, "SuppressionReason": "ManualSuppression"}, []),
    ]

    assert [(event, await account.gist({"RecordType": "Bounce"} | event)) for event, _ in table] == table
