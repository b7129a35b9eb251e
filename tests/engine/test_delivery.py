import json

import pytest
from standardwebhooks import Webhook

from tests.support.world import APNS_TOKEN, DAY, EMAIL, FCM_TOKEN, HOUR, MINUTE, PHONE


async def test_one_event_reaches_every_channel(world):
    await world.start("apns fcm twilio smtp webhook", {"mode": "parallel"})

    sent = await world.notify()

    (apns,), (fcm,), (sms,), (mail,), (hook,) = (vendor.received for vendor in world.vendors.values())
    assert (apns.to, apns.message["aps"]["alert"]["body"]) == (APNS_TOKEN, "Your code is 4821")
    assert (fcm.to, fcm.message["notification"]["title"]) == (FCM_TOKEN, "Hello")
    assert (sms.to, sms.message["Body"]) == (PHONE, "Your code is 4821")
    assert (mail.to, mail.message["subject"], mail.message["text"].strip()) == (EMAIL, "Code 4821", "Your code is 4821")
    assert hook.message == {
        "type": "event",
        "timestamp": world.time_in(0).replace("+00:00", "Z"),
        "notification_id": sent,
        "recipient_id": "ada",
        "data": {"code": "4821"},
    }
    history = await world.history(sent)
    assert (history["status"], history["done"]) == ("delivered", True)
    assert [attempt["status"] for attempt in history["attempts"]] == ["accepted"] * 4 + ["delivered"]
    assert await world.store.fetch("SELECT 1 FROM work") == []


async def test_a_webhook_verifies_with_the_standard_library_of_its_kind(world):
    await world.start("webhook")
    await world.notify()

    (hook,) = world.webhook.received
    body = json.dumps(hook.message, separators=(",", ":"))
    assert Webhook(world.webhook.secret).verify(body, hook.headers)["data"] == {"code": "4821"}


async def test_a_scheduled_send_waits_and_uses_the_address_of_that_time(world):
    await world.start("smtp")
    sent = await world.notify(send_at=world.time_in(3 * DAY))
    await world.add("ada", email="moved@example.com")

    await world.advance(3 * DAY - 1)
    assert (await world.status(sent), len(world.smtp.received)) == ("queued", 0)

    await world.advance(1)
    assert [mail.to for mail in world.smtp.received] == ["moved@example.com"]


async def test_a_retry_follows_a_changed_address(world):
    await world.start("smtp")
    world.smtp.misbehave(times=1)
    sent = await world.notify()
    await world.add("ada", email="moved@example.com")

    await world.advance(MINUTE)

    assert [mail.to for mail in world.smtp.received] == ["moved@example.com"]
    assert await world.status(sent) == "accepted"


async def test_an_envelope_that_has_already_expired_is_a_dead_letter(world):
    await world.start("twilio")

    sent = await world.notify(expires_at=world.time_in(-1))

    assert (await world.status(sent), world.twilio.requests) == ("dead: expired", 0)


async def test_the_expiry_is_passed_on_to_vendors(world):
    await world.start("apns twilio", {"mode": "parallel", "expires_in": "5m"})

    await world.notify()

    assert int(world.apns.received[0].headers["apns-expiration"]) == world.clock.now() + 5 * MINUTE
    assert int(world.twilio.received[0].message["ValidityPeriod"]) == 5 * MINUTE


async def test_a_large_payload_is_stored_once_for_all_its_recipients(world):
    await world.start("webhook")
    people = [{"id": f"user_{n}", "webhooks": [world.webhook.endpoint(f"user_{n}")]} for n in range(20)]

    await world.notify(recipients=people, data={"report": "x" * 100_000})

    assert [len(hook.message["data"]["report"]) for hook in world.webhook.received] == [100_000] * 20
    assert len(await world.store.fetch("SELECT id FROM payloads")) == 1


async def test_work_in_flight_keeps_the_template_that_it_was_accepted_under(world):
    await world.start("twilio")
    await world.notify(send_at=world.time_in(HOUR))
    world.config["templates"] = {"code": {"sms": {"body": "New wording: {{ code }}"}}}
    await world.restart()

    await world.notify()
    await world.advance(HOUR)

    assert [sms.message["Body"] for sms in world.twilio.received] == ["New wording: 4821", "Your code is 4821"]


async def test_one_dead_token_is_removed_and_does_not_fail_the_send(world):
    await world.start("apns fcm smtp")
    world.fcm.unregister(FCM_TOKEN)

    sent = await world.notify()
    await world.advance(HOUR)

    assert await world.status(sent) == "accepted"
    assert (world.apns.requests, world.smtp.requests) == (1, 0)
    assert await tokens_of(world, "ada") == [APNS_TOKEN]
    assert await world.dead_letters() == []


@pytest.mark.parametrize("code", ["invalid_field", "SENDER_ID_MISMATCH", "THIRD_PARTY_AUTH_ERROR", "UNAVAILABLE"])
async def test_a_good_token_survives_faults_that_are_not_its_own(world, code):
    await world.start("fcm")
    world.fcm.misbehave(code=code)

    sent = await world.notify()
    await world.advance(HOUR)

    assert (await world.status(sent)).startswith("dead")
    assert await tokens_of(world, "ada") == [FCM_TOKEN]


async def test_a_token_registered_again_since_apple_saw_it_dead_is_kept(world):
    await world.start("apns")
    world.apns.unregister(APNS_TOKEN)
    await world.advance(MINUTE)
    await world.call("POST", "/v1/recipients/ada/devices", {"platform": "apns", "token": APNS_TOKEN})

    sent = await world.notify()

    assert await world.status(sent) == "dead: invalid_recipient"
    assert await tokens_of(world, "ada") == [APNS_TOKEN]


async def test_a_token_refused_by_the_wrong_environment_comes_back_with_the_right_one(world):
    await world.start({"apns": {"environment": "sandbox"}})
    world.apns.misbehave(code="BadDeviceToken", times=1)
    await world.notify()
    assert await tokens_of(world, "ada") == []

    world.config["providers"]["apns"]["environment"] = "production"
    await world.restart()

    assert await world.status(await world.notify()) == "accepted"


async def test_a_token_that_moved_to_another_person_gets_nothing_more_of_the_first(world):
    await world.start("apns")
    world.apns.misbehave(times=1)
    retrying = await world.notify()

    await world.add("olu")
    await world.advance(HOUR)

    assert await world.status(retrying) == "dead: no_destination"
    assert len(world.apns.received) == 0


async def test_an_endpoint_that_answers_410_is_disabled(world):
    await world.start("webhook")
    world.webhook.misbehave(status=410)

    first, second = await world.notify(), await world.notify()

    assert (await world.status(first), await world.status(second)) == (
        "dead: invalid_recipient",
        "dead: no_destination",
    )
    assert world.webhook.requests == 1


async def test_an_endpoint_gets_only_the_events_that_it_asked_for(world):
    await world.start("webhook")
    await world.add("ada", webhooks=[world.webhook.endpoint() | {"events": ["payment.*"]}])

    other = await world.notify()
    wanted = await world.notify(event_type="payment.cleared", channels=["webhook"])

    assert (await world.status(other), await world.status(wanted)) == ("suppressed: not_subscribed", "delivered")


async def test_a_private_address_is_refused_unless_it_is_allowed(world):
    await world.start({"webhook": {"allow_networks": []}})

    sent = await world.notify()

    assert "allow_networks" in (await world.history(sent))["detail"]
    assert world.webhook.requests == 0


async def test_a_dead_address_is_suppressed_for_everyone_who_has_it(world):
    await world.start("smtp")
    await world.add("twin", email=EMAIL.upper())
    world.smtp.misbehave(status=550, code="5.1.1 No such user", times=1)

    first, second = await world.notify(), await world.notify(recipient_id="twin")
    assert (await world.status(first), await world.status(second)) == (
        "dead: invalid_recipient",
        "suppressed: invalid_address",
    )

    await world.call("DELETE", f"/v1/suppressions/email/{EMAIL}")
    assert await world.status(await world.notify()) == "accepted"


async def tokens_of(world, recipient_id):
    return [device["token"] for device in (await world.call("GET", f"/v1/recipients/{recipient_id}"))["devices"]]


async def test_a_producers_stale_copy_does_not_bring_a_dead_token_back_but_a_registration_does(world):
    await world.start("fcm")
    device = {"platform": "fcm", "token": FCM_TOKEN}
    world.fcm.misbehave(code="UNREGISTERED", times=1)
    await world.notify()

    await world.notify(recipient={"id": "ada", "devices": [device]})
    assert (world.fcm.requests, await tokens_of(world, "ada")) == (1, [])

    await world.call("POST", "/v1/recipients/ada/devices", device)
    assert await world.status(await world.notify()) == "accepted"


async def test_a_producer_cannot_redirect_mail_with_a_header_that_relays_obey(world):
    await world.start("smtp")
    content = {"email": {"subject": "Hi", "text": "Hi", "headers": {"X-SMTPAPI": '{"to": ["else@example.com"]}'}}}

    reply = await world.request("POST", "/v1/notifications", world.envelope(content=content))

    assert (reply.status, reply["field"]) == (422, "content.email.headers.X-SMTPAPI")
