"""Email over several vendors, whose events teach all of them."""

import base64

import pytest

from tests.support.mail import EMAIL_APIS
from tests.support.marks import only_sqlite
from tests.support.world import EMAIL, HOUR, MINUTE
from tidings.sandbox.email_vendor import MACHINE

pytestmark = only_sqlite
each_api = pytest.mark.parametrize("name", EMAIL_APIS)
UNTIL_SEEN = {"channels": ["email", "sms"], "until": "seen", "within": "10m"}


async def report(world, name, status, code=None):
    vendor = world.vendors[name]
    assert await vendor.report(vendor.received[-1], status, code) == 200
    await world.settle()


async def suppressions(world):
    return [(each["address"], each["reason"]) for each in (await world.call("GET", "/v1/suppressions"))["items"]]


async def test_email_fails_over_from_ses_to_sendgrid_to_smtp_with_its_attachment(world):
    await world.start("ses sendgrid smtp", receipts=True)
    file = {"filename": "März.pdf", "content_type": "application/pdf", "content": base64.b64encode(b"%PDF").decode()}

    world.ses.misbehave(code="SendingPausedException")
    first = await world.notify(attachments=[file])
    world.sendgrid.misbehave()
    second = await world.notify(attachments=[file])
    await world.advance(MINUTE)

    assert await world.calls(first) == ["ses vendor", "sendgrid accepted"]
    assert await world.calls(second) == ["ses vendor", *["sendgrid transient"] * 4, "smtp accepted"]
    [by_api], [by_relay] = world.sendgrid.received, world.smtp.received
    assert by_api.message["attachments"] == by_relay.message["attachments"]
    assert by_api.message["attachments"][0]["filename"] == "März.pdf"
    assert by_api.headers["list-unsubscribe"].startswith(f"<{world.url}/")


@pytest.mark.parametrize("name", [*EMAIL_APIS, "smtp"])
async def test_a_bounce_from_any_vendor_suppresses_the_address_for_all(world, name):
    await world.start(" ".join(dict.fromkeys((name, "ses", "sendgrid", "smtp"))), receipts=True)
    world.smtp.misbehave(code="5.1.1")

    bounced = await world.notify()
    if name != "smtp":
        await report(world, name, "bounced")

    assert await world.status(bounced) == "dead: invalid_recipient"
    assert await world.status(await world.notify()) == "suppressed: invalid_address"
    assert sum(vendor.requests for vendor in world.vendors.values()) == 1


@each_api
async def test_delivered_and_then_a_bounce_ends_bounced(world, name):
    await world.start(name, receipts=True)
    sent = await world.notify()

    await report(world, name, "delivered")
    assert await world.status(sent) == "delivered"
    await report(world, name, "bounced")

    assert await world.status(sent) == "dead: invalid_recipient"
    assert await suppressions(world) == [(EMAIL, "invalid_address")]


@each_api
async def test_a_policy_bounce_suppresses_nobody_and_the_next_vendor_tries(world, name):
    await world.start(f"{name} smtp", receipts=True)
    sent = await world.notify()

    await report(world, name, "bounced", "550 5.7.1 Blocked by policy")

    assert (await world.calls(sent), await suppressions(world)) == ([f"{name} accepted", "smtp accepted"], [])


@pytest.mark.parametrize(
    ("name", "status", "code", "texts"),
    [
        ("sendgrid", "opened", None, 1),
        ("ses", "clicked", MACHINE, 1),
        ("mailgun", "clicked", MACHINE, 1),
        *((name, "clicked", None, 0) for name in EMAIL_APIS),
    ],
)
async def test_only_an_unflagged_click_stops_a_chain_that_waits_until_seen(world, name, status, code, texts):
    await world.start(f"{name} plivo", UNTIL_SEEN, receipts=True)
    await world.notify()

    await report(world, name, status, code)
    await world.advance(HOUR)

    assert len(world.plivo.received) == texts


@each_api
async def test_a_complaint_blocks_ordinary_mail_but_not_a_required_category(world, name):
    reset = {"template": "code", "channels": ["email"], "category": "security"}
    await world.start(name, receipts=True, categories={"security": {"required": True}}, workflows={"reset": reset})
    await world.notify()

    await report(world, name, "complaint")

    assert await world.status(await world.notify()) == "suppressed: complaint"
    assert await world.status(await world.notify(event_type="reset")) == "accepted"


async def test_a_bounce_of_mail_that_something_else_sent_suppresses_too(world):
    await world.start("sendgrid", receipts=True)
    event = {"event": "bounce", "type": "bounce", "email": EMAIL}

    assert await world.sendgrid.post(world.sendgrid.signed(world.sendgrid.callback_url, [event])) == 200

    assert await world.status(await world.notify()) == "suppressed: invalid_address"


async def test_a_mailgun_signature_is_good_for_one_event_only(world):
    await world.start("mailgun", receipts=True)
    sent = await world.notify()
    signed = world.mailgun.signed_report(world.mailgun.received[0], "delivered", None)

    assert [await world.mailgun.post(signed) for _ in range(2)] == [200, 200]
    signed.body = signed.body.replace(b'"delivered"', b'"complained"')

    assert await world.mailgun.post(signed) == 403
    assert (await world.status(sent), await suppressions(world)) == ("delivered", [])


async def test_sns_is_subscribed_and_told_to_retry_through_the_callback_url(world):
    await world.start("ses", receipts=True)
    topic = world.ses.topic

    topic.certificate_status = 503
    assert await world.ses.post(topic.confirmation(world.ses.callback_url)) == 503
    topic.certificate_status = 200
    assert (await world.ses.post(topic.confirmation(world.ses.callback_url)), topic.confirmed) == (200, True)


@pytest.mark.parametrize("receipts", [True, False])
async def test_resend_sends_once_however_often_its_reply_is_lost(world, receipts):
    await world.start("resend", {"on_unknown": "stop", "expires_in": "2h"}, receipts=receipts)
    world.resend.misbehave("lose_reply", times=2)

    sent = await world.notify()
    await world.advance(5 * MINUTE)

    assert await world.calls(sent) == ["resend unknown", "resend unknown", "resend accepted"]
    assert len(world.resend.received) == 1


@pytest.mark.parametrize("trouble", ["fail", "lose_reply"])
async def test_a_failover_back_to_resend_ends_in_one_email_whose_receipt_counts(world, trouble):
    await world.start({"resend": {"retry": {"tries": 1}}, "smtp": {}}, receipts=True)
    world.resend.misbehave(trouble, times=1)
    world.smtp.misbehave()

    sent = await world.notify()
    await world.advance(5 * MINUTE)
    await report(world, "resend", "delivered")

    calls = await world.calls(sent)
    assert (calls[1], calls[-1]) == ("smtp transient", "resend accepted")
    assert (len(world.resend.received), await world.status(sent)) == (1, "delivered")


async def test_a_replay_of_an_email_that_resend_took_and_failed_is_sent_again(world):
    await world.start("resend", receipts=True)
    sent = await world.notify()
    await report(world, "resend", "failed")
    assert await world.status(sent) == "dead: unreachable"

    await world.replay()
    await world.advance(MINUTE)
    await report(world, "resend", "delivered")

    assert (len(world.resend.received), await world.status(sent)) == (2, "delivered")


async def test_with_no_receipts_a_replay_under_a_mended_template_is_not_refused(world):
    await world.start({"resend": {"retry": {"tries": 1, "later": []}}})
    world.resend.misbehave("lose_reply", times=1)
    sent = await world.notify()
    world.config["templates"] = {"code": {"email": {"subject": "Mended", "text": "Hello"}}}
    await world.restart()

    await world.replay()
    await world.advance(MINUTE)

    assert (await world.status(sent), world.resend.received[-1].message["subject"]) == ("accepted", "Mended")
