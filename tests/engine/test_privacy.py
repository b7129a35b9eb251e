"""Sensitive workflows, a person's export, and erasure."""

import asyncio
import json
import re
from pathlib import Path

from tests.support.marks import only_sqlite
from tests.support.world import APNS_TOKEN, DAY, EMAIL, HOUR, PHONE, eventually
from tidings.store import migrations

TABLES = re.findall(
    r'create_table\(\s*"(\w+)"', "".join(path.read_text() for path in migrations.FOLDER.glob("versions/*.py"))
)
ZELDA = {"name": "Zelda Quux", "attributes": {"street": "Elm Row 77"}}


async def tables_with(world, *texts):
    assert len(TABLES) > 15
    dumps = {
        table: repr([tuple(row) for row in await world.store.fetch(f"SELECT * FROM {table}")]).lower()
        for table in TABLES
    }
    return {table for table, dump in dumps.items() for text in texts if text.lower() in dump}


async def test_a_sensitive_code_is_never_shown_and_is_wiped_when_it_ends(world):
    await world.start(
        "webhook twilio", {"mode": "parallel", "sensitive": True, "until": {"event": "used", "match": ["code"]}}
    )
    world.webhook.misbehave(status=400, code="you sent code-918273", times=1)
    world.twilio.misbehave(times=1)
    for padding in ("", "x" * 5000):
        sent = await world.notify(data={"code": "code-918273", "padding": padding})
        shown = [
            await world.history(sent),
            await world.dead_letters(),
            await world.call("GET", "/v1/recipients/ada/export"),
        ]
        assert "918273" not in json.dumps(shown)
    assert await tables_with(world, "code-918273") == {"notifications"}

    await world.advance(HOUR)

    assert [sms.message["Body"] for sms in world.twilio.received] == ["Your code is code-918273"] * 2
    assert await tables_with(world, "code-918273", "xxxxx") == set()
    assert (await world.replay(dry_run=True))["skipped"] == {"wiped": 1}


async def test_a_repeat_of_a_wiped_notification_is_still_a_repeat(world):
    await world.start("twilio", {"sensitive": True})
    await world.notify(notification_id="code")

    same = await world.request("POST", "/v1/notifications", world.envelope(notification_id="code"))
    other = await world.request("POST", "/v1/notifications", world.envelope(notification_id="code", data={"code": "1"}))

    assert (same.status, other.status) == (200, 409)


async def test_an_export_holds_the_profile_choices_suppressions_and_history_but_no_secret(world):
    await world.start("twilio webhook", {"mode": "parallel"})
    await world.add("olu", phone="+14155550000")
    await world.call("PATCH", "/v1/recipients/ada/preferences", {"channels": {"push": False}})
    world.twilio.misbehave(code="21610", times=1)
    sent = await world.notify()
    await world.notify(recipient_id="olu")

    export = await world.call("GET", "/v1/recipients/ada/export")

    assert (export["recipient"]["email"], len(export["choices"])) == (EMAIL, 1)
    assert [(each["address"], each["reason"]) for each in export["suppressions"]] == [(PHONE, "opted_out")]
    assert [(each["notification_id"], each["event"]["data"]) for each in export["notifications"]] == [
        (sent, {"code": "4821"})
    ]
    assert world.webhook.secret.removeprefix("whsec_") not in json.dumps(export)


async def zelda_with_a_history(world):
    await world.start("apns twilio smtp webhook", {"mode": "parallel", "until": {"event": "paid", "match": ["code"]}})
    await world.add("ada", email="other@example.com", phone=None, devices=[])
    await world.add("zelda-id", **ZELDA)
    envelope = world.envelope(notification_id="first", recipient={"id": "zelda-id", "email": EMAIL} | ZELDA)
    world.twilio.misbehave(code="21610", times=1)
    world.smtp.misbehave(status=550, code="5.1.1 No mailbox zelda.old@example.com", times=1)
    attachment = {"filename": "Zelda Quux.txt", "content": "eHh4" * 2000}
    await world.notify(recipient_id="zelda-id", to={"email": "zelda.old@example.com"}, attachments=[attachment])
    await world.call("POST", "/v1/notifications", envelope)
    await world.post_many(
        [{"recipient_id": "zelda-id", "send_at": world.time_in(HOUR), "data": {"code": "Zelda Quux"}}] * 250
    )
    await world.call("PATCH", "/v1/recipients/zelda-id/preferences", {"channels": {"push": False}})
    await world.call("POST", "/v1/events", {"name": "paid", "recipient_id": "zelda-id", "data": {"code": "9"}})
    await world.replay(filter={"recipient_id": "zelda-id", "reason": "expired"})
    await world.settle()
    return envelope


TRACES = ("zelda", "Quux", "Elm Row", EMAIL, PHONE[1:], APNS_TOKEN)


async def test_after_an_erasure_no_table_holds_them_and_nothing_pending_is_sent(world):
    await zelda_with_a_history(world)
    others = await world.notify(channels=["email"])
    assert len(await tables_with(world, *TRACES)) == 8
    requests = [vendor.requests for vendor in world.vendors.values()]

    for _ in range(2):
        assert (await world.request("DELETE", "/v1/recipients/zelda-id")).status == 204
    await world.advance(DAY)

    assert await tables_with(world, *TRACES) == set()
    assert [vendor.requests for vendor in world.vendors.values()] == requests
    assert await world.status(others) == "accepted"
    assert await world.store.fetch("SELECT 1 FROM work") == []


@only_sqlite
async def test_an_erased_person_is_not_left_in_the_database_file(world):
    await zelda_with_a_history(world)

    await world.call("DELETE", "/v1/recipients/zelda-id")
    await world.shut_down()

    files = await asyncio.to_thread(lambda: [path.read_bytes() for path in Path(world.db_url[10:]).parent.iterdir()])
    assert [trace for trace in TRACES if any(trace.encode() in content for content in files)] == []


async def test_a_retry_does_not_bring_an_erased_person_back_and_their_opt_outs_outlive_them(world):
    envelope = await zelda_with_a_history(world)
    await world.call("DELETE", "/v1/recipients/zelda-id")

    retry = await world.request("POST", "/v1/notifications", envelope)
    assert (retry.status, retry["field"]) == (410, "recipient")
    assert await tables_with(world, *TRACES) == set()

    await world.add("someone_with_that_number")
    sms = await world.notify(recipient_id="someone_with_that_number", channels=["sms"])
    assert await world.status(sms) == "suppressed: opted_out"

    await world.add("zelda-id", preferences={"channels": {"push": True}})
    assert (
        await world.status(await world.notify(recipient_id="zelda-id", channels=["push"])) == "suppressed: preference"
    )


async def test_a_call_in_flight_at_an_erasure_leaves_no_trace_and_is_not_retried(world):
    await world.start({"twilio": {"timeout": "500ms"}})
    world.twilio.misbehave("hang")
    await world.post()
    await eventually(lambda: world.twilio.requests)

    await world.call("DELETE", "/v1/recipients/ada")
    await world.advance(HOUR)

    assert (world.twilio.requests, await tables_with(world, PHONE[1:])) == (1, set())


async def test_erasing_one_of_several_recipients_leaves_the_others_their_payload(world):
    await world.start("webhook")
    await world.add("olu")
    await world.notify(recipients=["ada", "olu"], data={"report": "x" * 5000}, send_at=world.time_in(HOUR))

    await world.call("DELETE", "/v1/recipients/ada")
    await world.advance(HOUR)

    assert [(hook.message["recipient_id"], len(hook.message["data"]["report"])) for hook in world.webhook.received] == [
        ("olu", 5000)
    ]
