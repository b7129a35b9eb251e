from tests.support.world import APNS_TOKEN, EMAIL, FCM_TOKEN, PHONE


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
