import asyncio
import json

from tests.api.helpers import ADA, BATCH, SEND, refusal, stored, texts
from tests.support.marks import only_sqlite
from tests.support.world import EMAIL, PHONE

OTHER_PHONE = "+12025550143"


async def test_a_repeat_is_acknowledged_and_other_content_under_its_id_is_a_conflict(world):
    await world.start("twilio")
    await world.add("bo", phone=OTHER_PHONE)
    envelope = world.envelope(notification_id="n1", data={"code": "1", "more": {"a": 1, "b": 2}})
    reordered = json.dumps(envelope, sort_keys=True, indent=4).replace('"a": 1', "@").replace('"b": 2', '"a": 1')

    first = await world.request("POST", SEND, envelope)
    await world.restart()
    again = await world.request("POST", SEND, data=reordered.replace("@", '"\\u0062": 2'))
    changed = await world.request("POST", SEND, envelope | {"data": {"code": "2"}})
    to_another = await world.request("POST", SEND, envelope | {"recipient_id": "bo"})
    await world.settle()

    assert (first.status, first.body) == (202, {"notification_id": "n1", "duplicate": False})
    assert (again.status, again.body) == (200, {"notification_id": "n1", "duplicate": True})
    assert refusal(changed) == (409, "notification_id")
    assert to_another.status == 202
    assert texts(world) == [(PHONE, "Your code is 1"), (OTHER_PHONE, "Your code is 1")]


async def test_concurrent_repeats_are_sent_once(world):
    await world.start("twilio")
    envelope = world.envelope(notification_id="n1", recipient={"id": "new", "phone": OTHER_PHONE})

    replies = await asyncio.gather(*(world.request("POST", SEND, envelope) for _ in range(30)))
    await world.settle()

    assert sorted(reply.status for reply in replies) == [200] * 29 + [202]
    assert len(texts(world)) == 1


@only_sqlite
async def test_the_idempotency_key_stands_in_for_a_missing_id(world):
    await world.start("twilio")

    async def send(key, **fields):
        reply = await world.request("POST", SEND, world.envelope(**fields), headers={"Idempotency-Key": key})
        return reply.status, reply.body.get("notification_id") or reply["field"]

    async def send_batch(key, *items):
        batch = {"notifications": [world.envelope(**fields) for fields in items]}
        reply = await world.call("POST", BATCH, batch, headers={"Idempotency-Key": key})
        return [(result["status"], result["notification_id"]) for result in reply["results"]]

    assert await send("Łódź 1") == (202, "Łódź 1")
    assert await send("Łódź 1") == (200, "Łódź 1")
    assert await send("other", notification_id="Łódź 1") == (200, "Łódź 1")
    assert await send("k" * 256) == (422, "Idempotency-Key")
    assert await send_batch("b", {}, {"notification_id": "own"}, {}) == [(202, "b:0"), (202, "own"), (202, "b:2")]
    assert await send_batch("b", {}) == [(200, "b:0")]
    assert await send_batch("k" * 255, {"notification_id": "own"}) == [(200, "own")]
    assert await world.post() != await world.post()


async def test_each_item_of_a_batch_has_its_own_status_in_order(world):
    await world.start("twilio")
    items = [
        world.envelope(notification_id="a"),
        world.envelope(priority="asap"),
        world.envelope(notification_id="a"),
        world.envelope(notification_id="a", data={"code": "other"}),
        "not an envelope",
        None,
        world.envelope(recipient_id="nobody"),
        world.envelope(data={"code": "x" * 300_000}),
        world.envelope(notification_id="b", priority="critical"),
    ]

    results = (await world.call("POST", BATCH, {"notifications": items}))["results"]
    await world.settle()

    assert [(each["status"], each.get("notification_id") or each["error"].get("field")) for each in results] == [
        (202, "a"),
        (422, "priority"),
        (200, "a"),
        (409, "notification_id"),
        (422, None),
        (422, None),
        (422, "recipient_id"),
        (413, "data"),
        (202, "b"),
    ]
    assert len(texts(world)) == 2


@only_sqlite
async def test_the_largest_batch_and_list_of_recipients_are_taken_and_one_more_is_not(world):
    await world.start("twilio")
    later = world.envelope(send_at=world.time_in(60))
    people = [{"id": f"user {number}", "name": "A, [B] {C}"} for number in range(1001)]

    full = await world.call("POST", BATCH, {"notifications": [later] * 1000})
    over = await world.request("POST", BATCH, {"notifications": [later] * 1001})
    fanned = await world.post(recipients=people[:1000], send_at=world.time_in(60))
    too_many = await world.request("POST", SEND, world.envelope(recipients=people))

    assert len({result["notification_id"] for result in full["results"]}) == 1000
    assert refusal(over) == (422, "notifications")
    assert (await world.call("GET", f"{SEND}/{fanned}"))["counts"] == {"queued": 1000}
    assert refusal(too_many) == (422, "recipients")
    assert await world.call("POST", BATCH, {"notifications": []}) == {"results": []}


@only_sqlite
async def test_a_repeat_with_more_recipients_reaches_only_the_new_ones(world):
    await world.start("twilio")

    await world.notify(notification_id="n1", recipients=["ada", "ada"])
    wider = world.envelope(notification_id="n1", recipients=["ada", {"id": "bo", "phone": OTHER_PHONE}])
    statuses = [(await world.request("POST", SEND, wider)).status for _ in range(2)]
    await world.settle()

    assert statuses == [202, 200]
    assert [to for to, _ in texts(world)] == [PHONE, OTHER_PHONE]


async def test_an_inline_recipient_is_merged_unless_its_envelope_is_refused(world):
    await world.start("twilio")
    await world.add("ada", attributes={"plan": "pro"})
    await world.notify(notification_id="n1", recipient={"id": "ada", "phone": OTHER_PHONE, "attributes": {"seats": 3}})
    ada, before = await world.call("GET", ADA), await stored(world)
    changes = [{"id": "new", "devices": [{"platform": "fcm", "token": "t"}]}, {"id": "ada", "name": "Changed"}]

    unknown = await world.request("POST", SEND, world.envelope(recipients=[*changes, "nobody"]))
    conflict = await world.request("POST", SEND, world.envelope(notification_id="n1", recipients=changes))

    assert (ada["phone"], ada["email"], ada["attributes"]) == (OTHER_PHONE, EMAIL, {"plan": "pro", "seats": 3})
    assert [to for to, _ in texts(world)] == [OTHER_PHONE]
    assert (refusal(unknown), refusal(conflict)) == ((422, "recipients[2]"), (409, "notification_id"))
    assert await stored(world) == before


@only_sqlite
async def test_a_one_off_address_is_used_and_never_stored_on_the_recipient(world):
    await world.start("twilio smtp", {"mode": "parallel"})
    before = await world.call("GET", ADA)

    await world.notify(to={"phone": "+1 202‑555‑0143", "email": "ida@grün.example"})
    await world.notify(recipient_id="signing-up", to={"phone": OTHER_PHONE})

    assert [to for to, _ in texts(world)] == [OTHER_PHONE] * 2
    assert [mail.to for mail in world.smtp.received] == ["ida@xn--grn-ioa.example"]
    assert await world.call("GET", ADA) == before
    assert refusal(await world.request("GET", "/v1/recipients/signing-up")) == (404, "recipient_id")


@only_sqlite
async def test_content_is_sent_as_it_is_and_overrides_reach_the_vendor(world):
    await world.start("twilio")

    await world.notify(event_type="no.workflow", channels=["sms"], content={"sms": {"body": "{{ 1 + 1 }} & more"}})
    await world.notify(overrides={"twilio": {"SmartEncoded": True}})
    redirected = await world.request("POST", SEND, world.envelope(overrides={"twilio": {"To": OTHER_PHONE}}))

    assert texts(world) == [(PHONE, "{{ 1 + 1 }} & more"), (PHONE, "Your code is 4821")]
    assert world.twilio.received[1].message["SmartEncoded"] == "true"
    assert refusal(redirected) == (422, "overrides.twilio.To")


async def test_data_arrives_as_it_was_sent(world):
    await world.start("webhook")
    data = {"nul\0": "a\0b", "note": '12" pipe\nC:\\tmp 🎉', "big": 2**70, "small": 1e-300}

    await world.call("POST", SEND, data=b"\xef\xbb\xbf" + json.dumps(world.envelope(data=data)).encode())
    await world.settle()

    assert [each.message["data"] for each in world.webhook.received] == [data]


async def test_waiting_gives_the_first_outcome_or_the_status_when_time_is_up(world):
    await world.start("twilio")

    async def waited(wait, **fields):
        reply = await world.request("POST", SEND, world.envelope(**fields), params={"wait": wait})
        return reply.status, reply["status"]

    assert await waited("20s", notification_id="n1") == (202, "accepted")
    assert await waited("20s", notification_id="n1") == (200, "accepted")
    assert await waited("20s", data={}) == (202, "dead")
    assert await waited("20ms", send_at=world.time_in(60)) == (202, "queued")
