"""Web Push, chat and a gateway that the config describes, through a whole server."""

from tests.support.marks import only_sqlite
from tests.support.world import PHONE, eventually

pytestmark = only_sqlite


async def test_a_browser_gets_its_push_and_is_forgotten_once_it_unsubscribes(world):
    await world.start("webpush")
    for name in ("laptop", "phone"):
        await world.call("POST", "/v1/recipients/ada/devices", world.webpush.subscription(name))
    world.webpush.unsubscribe("phone")

    first, second = await world.notify(), await world.notify()

    assert sorted(await world.calls(first)) == ["webpush accepted", "webpush destination"]
    assert await world.calls(second) == ["webpush accepted"]
    assert [got.message["body"] for got in world.webpush.received] == ["Your code is 4821"] * 2


async def test_a_push_service_that_hangs_does_not_stop_another(world):
    await world.start({"webpush": {"concurrency": 8, "timeout": "5m"}})
    other = type(world.webpush)(world.webpush.surroundings)
    other.vapid_key = world.webpush.vapid_key
    await other.start()
    try:
        other.misbehave("hang")
        await world.add("ada", devices=[world.webpush.subscription()])
        await world.add("bo", devices=[other.subscription(str(number)) for number in range(30)])
        await world.post(recipient_id="bo")
        await eventually(lambda: other.requests)

        await world.post()
        await eventually(lambda: world.webpush.received)
        assert other.requests < 8
    finally:
        await other.stop()


async def test_a_silent_push_reaches_all_three_platforms(world):
    await world.start("apns fcm webpush")
    await world.call("POST", "/v1/recipients/ada/devices", world.webpush.subscription())

    await world.notify(content={"push": {"silent": True, "data": {"sync": "inbox"}}})

    (apple,), (google,), (browser,) = world.apns.received, world.fcm.received, world.webpush.received
    assert (apple.headers["apns-push-type"], apple.message["sync"]) == ("background", "inbox")
    assert google.message["data"]["sync"] == browser.message["data"]["sync"] == "inbox"


async def test_chat_reaches_only_those_who_have_an_id_and_a_bad_id_is_refused(world):
    await world.start("apprise")
    await world.add("bo", chat={"apprise": "bo-alerts"})

    refused = await world.request("PUT", "/v1/recipients/eve", {"chat": {"apprise": "eve/bo-alerts"}})
    without_id, with_id = await world.notify(), await world.notify(recipient_id="bo")

    assert (refused.status, refused["field"]) == (422, "chat.apprise")
    assert (await world.calls(without_id), await world.calls(with_id)) == ([], ["apprise accepted"])
    assert [(got.to, got.message["message"]) for got in world.apprise.received] == [("bo-alerts", "Your code is 4821")]


async def test_a_gateways_receipt_needs_both_its_token_and_the_secret(world):
    await world.start("http", receipts=True)
    notification_id = await world.notify()
    (got,) = world.vendors["http"].received

    world.vendors["http"].deliver_to = lambda url: url.partition("?")[0]
    assert await world.vendors["http"].report(got) == 403
    world.vendors["http"].deliver_to = lambda url: f"{world.url}/callbacks/http/guess?{url.partition('?')[2]}"
    await world.vendors["http"].report(got)
    assert await world.status(notification_id) == "accepted"

    world.vendors["http"].deliver_to = lambda url: url
    assert await world.vendors["http"].report(got) == 200
    assert await world.status(notification_id) == "delivered"


async def test_a_gateways_error_inside_a_200_fails_over(world):
    await world.start("http plivo")
    world.vendors["http"].misbehave(code="30")

    assert await world.calls(await world.notify()) == ["http vendor", "plivo accepted"]
    assert world.plivo.received[0].to == PHONE
