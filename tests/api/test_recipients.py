import base64
import json

from tests.api.helpers import ADA, database_bytes, quoted, refusal, texts
from tests.support.marks import only_sqlite
from tests.support.world import APNS_TOKEN, PHONE

QUIET = {"start": "22:00", "end": "07:00"}


def device(token):
    return {"platform": "fcm", "token": token}


async def tokens_of(world, recipient_id):
    return [each["token"] for each in (await world.call("GET", f"/v1/recipients/{recipient_id}/devices"))["items"]]


@only_sqlite
async def test_a_profile_is_stored_in_one_spelling(world):
    await world.start("apns", default_region="AU")
    typed = {"email": " ida@GRÜN.example ", "phone": "491570156", "locale": "fr_ca", "country": "au"}
    apple = {"platform": "apns", "token": f"<{APNS_TOKEN[:8].upper()} {APNS_TOKEN[8:]}>"}

    put = await world.call("PUT", ADA, typed | {"timezone": "Asia/Saigon", "devices": [apple]})

    assert [put[field] for field in typed] == ["ida@xn--grn-ioa.example", "+61491570156", "fr-CA", "AU"]
    assert (put["timezone"], await tokens_of(world, "ada")) == ("Asia/Saigon", [APNS_TOKEN])
    assert await world.call("GET", ADA) == put


@only_sqlite
async def test_patch_changes_what_it_names_and_put_clears_all_but_destinations_and_choices(world):
    await world.start("webhook")
    choices = {"channels": {"sms": False}}
    await world.add(
        "ada", name="Ada", quiet_hours=QUIET, attributes={"a": 1, "b": 2}, devices=[device("t")], preferences=choices
    )

    patched = await world.call("PATCH", ADA, {"name": None, "attributes": {"a": None, "c": 3}})
    put = await world.call("PUT", ADA, {"name": "Ada L"})
    emptied = await world.call("PATCH", ADA, {"devices": [], "webhooks": []})

    assert (patched["name"], patched["phone"], patched["quiet_hours"]) == (None, PHONE, QUIET)
    assert patched["attributes"] == {"b": 2, "c": 3}
    assert (put["name"], put["phone"], put["quiet_hours"], put["attributes"]) == (
        "Ada L",
        None,
        {"start": "22:00", "end": "07:00"},
        {},
    )
    assert (len(put["devices"]), len(put["webhooks"]), put["preferences"]["channels"]) == (1, 1, {"sms": False})
    assert emptied["devices"] == emptied["webhooks"] == []
    assert refusal(await world.request("PATCH", "/v1/recipients/nobody", {})) == (404, "recipient_id")


async def test_a_token_belongs_to_whoever_registered_it_last(world):
    await world.start("apns")
    await world.add("olu", devices=[])
    apple = {"platform": "apns", "token": APNS_TOKEN}

    added = await world.request("POST", "/v1/recipients/olu/devices", apple)
    to_ada = await world.notify()

    assert added.status == 201
    assert (await tokens_of(world, "ada"), await tokens_of(world, "olu")) == ([], [APNS_TOKEN])
    assert (await world.status(to_ada), list(world.apns.received)) == ("dead: no_destination", [])

    await world.notify(recipient={"id": "ada", "devices": [apple]})

    assert (await tokens_of(world, "ada"), await tokens_of(world, "olu")) == ([APNS_TOKEN], [])


@only_sqlite
async def test_devices_are_removed_by_id_or_token_and_the_oldest_make_way(world):
    await world.start("twilio")
    first = await world.call("POST", f"{ADA}/devices", device("one"))
    await world.call("POST", f"{ADA}/devices", device("t:w/O"))

    await world.call("DELETE", f"{ADA}/devices/{first['id']}")
    await world.call("DELETE", f"{ADA}/devices/{quoted('t:w/O')}")

    assert await tokens_of(world, "ada") == []
    assert refusal(await world.request("DELETE", f"{ADA}/devices/one")) == (404, "device")

    await world.call("PATCH", ADA, {"devices": [device(f"t{number}") for number in range(100)]})
    await world.call("POST", f"{ADA}/devices", device("t100"))

    assert await tokens_of(world, "ada") == [f"t{number}" for number in range(1, 101)]


@only_sqlite
async def test_an_endpoints_secret_is_shown_once_and_is_not_stored_in_clear(world):
    await world.start("webhook")
    endpoint = {"url": f"{world.webhook.url}/second", "headers": {"Authorization": "Bearer hush-hush"}}
    await world.call("PATCH", ADA, {"webhooks": []})

    made = await world.call("POST", f"{ADA}/webhooks", endpoint)
    later = [
        await world.call("POST", f"{ADA}/webhooks", endpoint),
        await world.call("PUT", ADA, {"webhooks": [endpoint]}),
        await world.call("GET", f"{ADA}/webhooks"),
        await world.call("GET", ADA),
    ]
    world.webhook.secret = made["secret"]
    sent = await world.notify()
    later.append(await world.history(sent))

    assert await world.status(sent) == "delivered"
    assert world.webhook.received[0].headers["authorization"] == "Bearer hush-hush"
    encoded, on_disk = made["secret"].removeprefix("whsec_"), database_bytes(world)
    assert endpoint["url"].encode() in on_disk
    for hidden in (encoded.encode(), base64.b64decode(encoded), b"hush-hush", base64.b64encode(b"hush-hush")):
        assert hidden not in on_disk
        assert hidden not in json.dumps(later).encode()

    await world.call("DELETE", f"{ADA}/webhooks/{made['id']}")

    assert (await world.call("GET", ADA))["webhooks"] == []


@only_sqlite
async def test_only_the_preference_routes_lift_an_opt_out(world):
    await world.start("twilio", {"category": "news"}, categories={"news": {}})

    for switch in (lambda on: {"channels": {"sms": on}}, lambda on: {"categories": {"news": {"sms": on}}}):
        await world.call("PATCH", f"{ADA}/preferences", switch(False))
        await world.add("ada")
        await world.add("ada", preferences=switch(True))
        await world.call("PATCH", ADA, {"preferences": switch(True)})
        await world.call("PUT", f"{ADA}/preferences", {})
        held = await world.notify(recipient={"id": "ada", "preferences": switch(True)}, priority="critical")
        await world.call("PUT", f"{ADA}/preferences", switch(True))
        allowed = await world.notify()

        assert (await world.status(held), await world.status(allowed)) == ("suppressed: preference", "accepted")
    assert len(texts(world)) == 2


async def test_a_suppression_is_listed_outlives_a_put_and_can_be_lifted(world):
    await world.start("twilio")
    world.twilio.misbehave(code="21610", times=1)
    await world.notify()
    await world.add("ada")

    held = await world.notify()
    (listed,) = (await world.call("GET", "/v1/suppressions", params={"address": "+1 415 555 2671"}))["items"]
    await world.call("DELETE", f"/v1/suppressions/sms/{quoted(PHONE)}")
    allowed = await world.notify()

    assert (listed["channel"], listed["address"], listed["reason"]) == ("sms", PHONE, "opted_out")
    assert (await world.status(held), await world.status(allowed)) == ("suppressed: opted_out", "accepted")


async def test_what_a_read_gives_can_be_put_back(world):
    await world.start("apns webpush webhook", {"mode": "parallel"})
    endpoint = world.webhook.endpoint() | {"headers": {"X-Shop": "7"}}
    await world.add(
        "ada", devices=[world.webpush.subscription(), {"platform": "apns", "token": "ab" * 32}], webhooks=[endpoint]
    )
    before = await world.call("GET", "/v1/recipients/ada")

    assert await world.call("PUT", "/v1/recipients/ada", before) == before
    await world.notify()

    assert (len(world.webpush.received), world.webhook.received[0].headers["x-shop"]) == (1, "7")
