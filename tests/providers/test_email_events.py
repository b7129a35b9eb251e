"""Every email API's events, in the one schema."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for
from tests.support.mail import ADA, EMAIL_APIS, TOKEN, open_account
from tidings.model.errors import Forbidden
from tidings.providers.kit.email_events import SIGNATURE_LIFETIME, bounce
from tidings.providers.smtp import read_refusal
from tidings.sandbox.email_vendor import MACHINE
from tidings.services.retention import NONCES_KEPT

SECRETS = {
    "ses": "topic_arn",
    "sendgrid": "verification_key",
    "postmark": "callback_password",
    "mailgun": "signing_key",
    "resend": "signing_secret",
}
STATUSES = ("sent", "delivered", "failed", "bounced", "opened", "clicked", "complaint", "unsubscribed")
LACKING = {("postmark", "sent"), ("resend", "unsubscribed")}
MARKED = {"ses": ["opened", "clicked"], "mailgun": ["opened", "clicked"], "sendgrid": ["opened"]}


@pytest.fixture(params=EMAIL_APIS)
async def account(request, clock):
    async with open_account(request.param, clock) as account:
        yield account


async def receipt_for(account, status, code=None):
    [receipt] = (await account.adapter.read_callback(await account.callback_for(status, code))).receipts
    return receipt


async def test_each_event_names_its_kind_address_and_call(account):
    for status in (each for each in STATUSES if (account.name, each) not in LACKING):
        receipt = await receipt_for(account, status)

        assert receipt.kind == status.replace("sent", "accepted")
        assert receipt.fault == {"bounced": "destination", "failed": "unreachable"}.get(status)
        assert (receipt.address, receipt.token, receipt.automatic) == (ADA, TOKEN, False)
        assert receipt.vendor_id in (None, account.twin.received[-1].id)


async def test_a_machine_is_flagged_where_the_vendor_marks_it(account):
    flagged = [status for status in ("opened", "clicked") if (await receipt_for(account, status, MACHINE)).automatic]

    assert flagged == MARKED.get(account.name, [])


async def test_a_permanent_bounce_for_policy_is_not_a_dead_address(account):
    receipt = await receipt_for(account, "bounced", "550-5.7.26 Unauthenticated email is not accepted")

    assert (receipt.kind, receipt.fault, receipt.code) == ("failed", "vendor", "5.7.26")


@pytest.mark.parametrize(
    ("diagnostic", "fault"),
    [
        ("5.0.0 smtp; 550 #5.7.1.", "vendor"),
        ("550 5.1.1 unknown at [10.5.7.1] and [5.7.1.10]", "destination"),
        ("No such user", "destination"),
        ("552 5.2.2 Full", "unreachable"),
        ("552 5.3.4 Too big", "unreachable"),
        ("4.4.7 Expired", "unreachable"),
    ],
)
def test_the_receiving_servers_code_decides_a_permanent_bounce(diagnostic, fault):
    assert bounce(diagnostic, permanent=True).fault == fault


@given(st.text(), st.integers(0, 999), st.text(), st.booleans())
def test_no_words_around_a_policy_code_make_it_suppress(before, detail, after, permanent):
    assert bounce(f"{before} 5.7.{detail} {after}", permanent=permanent).fault == "vendor"


async def test_a_provider_with_no_secret_refuses_every_callback(account, clock):
    callback = await account.callback_for()

    async with adapter_for(account.twin, clock, **{SECRETS[account.name]: None}) as adapter:
        assert not adapter.settings.can_report
        with pytest.raises(Forbidden, match=SECRETS[account.name]):
            await adapter.read_callback(callback)


@pytest.mark.parametrize("account", ["ses", "sendgrid", "resend"], indirect=True)
async def test_a_changed_body_is_refused(account):
    callback = await account.callback_for()
    callback.body = callback.body.replace(b"ada@", b"eve@")

    with pytest.raises(Forbidden):
        await account.adapter.read_callback(callback)


@pytest.mark.parametrize(
    ("account", "lifetime"),
    [("ses", 172_800), ("sendgrid", 172_800), ("mailgun", 172_800), ("resend", 300)],
    indirect=["account"],
)
async def test_a_signature_is_good_only_for_a_while(account, lifetime, clock):
    callback, signed_at = await account.callback_for(), clock.now()

    clock.advance(lifetime)
    assert (await account.adapter.read_callback(callback)).receipts
    for clock.time in (signed_at + lifetime + 1, signed_at - 301):
        with pytest.raises(Forbidden, match="too old, or dated in the future"):
            await account.adapter.read_callback(callback)


def test_a_nonce_is_remembered_for_longer_than_its_signature_is_good():
    assert NONCES_KEPT > SIGNATURE_LIFETIME + 3600


def with_one_part_replaced(value, odd):
    yield odd
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in with_one_part_replaced(value[key], odd):
            changed = copy.copy(value)
            changed[key] = part
            yield changed


async def test_a_signed_event_of_any_shape_is_read_and_no_other_kind_of_news(account):
    await account.send()
    for status in ("bounced", "complaint", "clicked"):
        event = account.twin.event(account.twin.received[0], status, "550 5.1.1")
        for odd in (None, 7, "?", [[]], {"a": 1}):
            for changed in with_one_part_replaced(event, odd):
                assert {receipt.kind for receipt in await account.receipts(changed)} <= {status, "failed"}


@pytest.mark.parametrize(
    "text",
    [
        "5.1.7 bad address",
        "5.1.8 no such domain",
        "5.1.0 <hi@acme.example>: Sender address rejected: User unknown",
        "5.1.1 <hi@acme.example> sender rejected",
        "Domain of sender address hi@acme.example does not exist",
        "Sender address is unknown",
        "Service unavailable; Client host [192.0.2.1] blocked using list.example",
    ],
)
def test_an_objection_to_our_sender_or_host_suppresses_nobody_in_a_bounce_or_a_reply(text):
    receipt = bounce(f"550 {text}", permanent=True)

    assert (receipt.kind, receipt.fault, read_refusal("rcpt", 550, text).kind) == ("failed", "vendor", "vendor")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("554 5.4.6 routing loop", "unreachable"),
        ("554 5.4.7 delivery time expired", "unreachable"),
        ("550 5.1.1 <sender@example.com> unknown user; returned to sender", "destination"),
    ],
)
def test_a_fault_of_the_route_is_told_from_a_dead_address(text, fault):
    assert bounce(text, permanent=True).fault == fault
