"""WhatsApp, SMS and voice, through a whole server."""

from importlib.resources import files

import pytest
import yaml
from msgspec.structs import replace

from tests.support.marks import only_sqlite
from tests.support.sms import SMS_VENDORS
from tests.support.world import HOUR, PHONE, eventually

pytestmark = only_sqlite

DEV = yaml.safe_load(files("tidings.cli").joinpath("dev.yaml").read_text())
WHATSAPP_SENDERS = {"whatsapp_cloud": "{}", "twilio": "whatsapp:{}"}
# Who gets the code, and the seconds until it moves on.
STAGES = [("whatsapp_cloud", "whatsapp", 20), ("plivo", "sms", 20), ("vonage", "sms", 20), ("twilio", "voice", 0)]


async def start_login_chain(world):
    routes = {"whatsapp": ["whatsapp_cloud"], "sms": ["plivo", "vonage"], "voice": ["twilio"]}
    await world.start(
        "whatsapp_cloud plivo vonage twilio",
        DEV["workflows"]["login.code"],
        receipts=True,
        channels={channel: {"providers": names} for channel, names in routes.items()},
        categories=DEV["categories"],
        templates=DEV["templates"],
    )


async def start_whatsapp(world, name, workflow=None, **config):
    workflow = {"channels": ["whatsapp", "email"]} | (workflow or {})
    await world.start(f"{name} smtp", workflow, receipts=True, **config)
    return world.vendors[name]


def reached(world):
    return [name for name, vendor in world.vendors.items() if vendor.received]


@pytest.mark.parametrize("by_the_app", [False, True])
@pytest.mark.parametrize("last", range(len(STAGES)))
async def test_a_login_code_goes_on_by_whatsapp_two_sms_vendors_and_a_call_until_confirmed(world, last, by_the_app):
    await start_login_chain(world)
    sent = await world.notify()

    for stage, (_, _, wait) in enumerate(STAGES[:last], 1):
        await world.advance(wait - 1)
        assert len(reached(world)) == stage
        await world.advance(1)
    vendor = world.vendors[STAGES[last][0]]
    if by_the_app:
        await world.call("POST", "/v1/events", {"name": "interacted", "notification_id": sent})
    else:
        assert await vendor.report(vendor.received[0]) == 200
    await world.advance(HOUR)

    assert await world.calls(sent) == [f"{name} accepted" for name, _, _ in STAGES[: last + 1]]
    history = await world.history(sent)
    assert (history["status"], history["done"]) == ("interacted" if by_the_app else "delivered", True)
    assert history["attempts"][-1]["channel"] == STAGES[last][1]
    assert "4821" in vendor.text_of(vendor.received[0]).replace(", ", "")


@pytest.mark.parametrize(
    ("reports", "status"),
    [
        ([("failed", "machine_start")], "dead: unreachable"),
        ([("failed", "busy")], "dead: unreachable"),
        ([("failed", "no-answer")], "dead: unreachable"),
        ([("delivered", None), ("clicked", "5")], "interacted"),
        ([("failed", "machine_start"), ("clicked", "5")], "interacted"),
    ],
)
async def test_failures_move_the_code_on_at_once_and_the_call_has_the_last_word(world, reports, status):
    await start_login_chain(world)
    sent = await world.notify()

    for name, code in [("whatsapp_cloud", "131026"), ("plivo", "30"), ("vonage", "1180")]:
        await world.vendors[name].report(world.vendors[name].received[0], "failed", code)
        await world.settle()
    for report in reports:
        assert await world.twilio.report(world.twilio.received[0], *report) == 200

    assert await world.status(sent) == status


async def test_voicemail_is_no_success_even_when_the_calls_end_is_heard_first(world):
    await world.start("twilio smtp", {"channels": ["voice", "email"]}, receipts=True)
    sent = await world.notify()

    for report in reversed(world.twilio.signed_reports(world.twilio.received[0], "failed", "machine_start")):
        await world.twilio.post(report)
    await world.settle()

    assert await world.calls(sent) == ["twilio accepted", "smtp accepted"]


async def test_a_broken_whatsapp_sender_leaves_twilios_sms_going(world):
    await world.start("twilio", {"channels": ["whatsapp"]})
    world.twilio.misbehave(code="63007", times=20)
    await world.post_many([{}] * 20)
    await world.settle()

    assert await world.calls(await world.notify(channels=["sms"])) == ["twilio accepted"]


@pytest.mark.parametrize("name", SMS_VENDORS)
async def test_stop_holds_for_every_vendor_and_recipient_even_when_required_until_start(world, name):
    await world.start(" ".join(SMS_VENDORS), {"category": "security"}, receipts=True, categories=DEV["categories"])
    await world.add("bo")
    world.plivo.signs_v3 = True
    vendor = world.vendors[name]

    for text in ("Stop ", "HELP", "thanks"):
        assert await vendor.text_in(PHONE, text) == 200
    stopped = [await world.status(await world.notify(recipient_id=person)) for person in ("ada", "bo")]
    assert (stopped, reached(world)) == (["suppressed: opted_out"] * 2, [])

    await world.advance(1)
    assert await vendor.text_in(PHONE, "start") == 200
    assert await world.status(await world.notify(recipient_id="bo")) == "accepted"


@pytest.mark.parametrize("name", [*SMS_VENDORS, "whatsapp_cloud"])
async def test_a_start_that_is_delivered_again_does_not_undo_a_later_stop(world, name):
    await world.start(name, receipts=True)
    vendor = world.vendors[name]
    if name == "plivo":
        vendor.signs_v3 = True
    start = vendor.signed_text(vendor.callback_url, PHONE, "START")

    assert [await vendor.post(start), await vendor.text_in(PHONE, "STOP"), await vendor.post(start)] == [200] * 3
    assert await world.status(await world.notify()) == "suppressed: opted_out"


@pytest.mark.parametrize("signs_v3", [False, True])
async def test_plivos_v2_signature_is_good_for_one_body_only(world, signs_v3):
    await world.start("plivo", receipts=True)
    world.plivo.signs_v3 = signs_v3
    hello = world.plivo.signed_text(world.plivo.callback_url, PHONE, "Hello")
    v2_only = {name: value for name, value in hello.headers.items() if "V3" not in name}
    changed = replace(hello, headers=v2_only, body=hello.body.replace(b"Hello", b"STOP"))

    assert [await world.plivo.post(report) for report in (hello, hello, changed)] == [200, 200, 403]
    assert await world.status(await world.notify()) == "accepted"


@pytest.mark.parametrize("name", WHATSAPP_SENDERS)
async def test_free_text_falls_to_the_next_channel_unless_the_person_has_written(world, name):
    vendor, content = await start_whatsapp(world, name), {"whatsapp": {"body": "Hello"}}

    outside = await world.notify(content=content)
    await eventually(lambda: world.smtp.received)
    await vendor.text_in(WHATSAPP_SENDERS[name].format(PHONE), "Hi")
    inside = await world.notify(content=content)
    await vendor.report(vendor.received[-1], "opened")

    assert await world.calls(outside) == [f"{name} accepted", "smtp accepted"]
    assert (await world.calls(inside), await world.status(inside)) == ([f"{name} accepted"], "seen")


@pytest.mark.parametrize("name", WHATSAPP_SENDERS)
async def test_a_stop_from_whatsapps_own_spelling_of_a_number_reaches_its_recipient(world, name):
    vendor = await start_whatsapp(world, name, {"channels": ["whatsapp"]})
    await world.add("ada", phone="+525500000142")

    assert await vendor.text_in(WHATSAPP_SENDERS[name].format("+5215500000142"), "STOP") == 200

    assert await world.status(await world.notify()) == "suppressed: opted_out"


@pytest.mark.parametrize("told_by", ["switch", "reply", "receipt"])
async def test_a_marketing_stop_holds_only_marketing_until_it_is_resumed(world, told_by):
    offer = {"template": "code", "channels": ["whatsapp"], "category": "marketing"}
    meta = await start_whatsapp(world, "whatsapp_cloud", categories=DEV["categories"], workflows={"offer": offer})

    if told_by == "switch":
        await meta.switch_marketing(PHONE, "stop")
    elif told_by == "reply":
        meta.misbehave(code="131050", times=1)
        await world.notify(event_type="offer")
    else:
        await world.notify(event_type="offer")
        await meta.report(meta.received[0], "failed", "131050")

    assert await world.status(await world.notify(event_type="offer")) == "suppressed: opted_out"
    assert await world.calls(await world.notify()) == ["whatsapp_cloud accepted"]
    await world.advance(1)
    await meta.switch_marketing(PHONE, "resume")
    assert await world.status(await world.notify(event_type="offer")) == "accepted"


async def test_metas_handshake_gets_its_challenge_back(world):
    meta = await start_whatsapp(world, "whatsapp_cloud")
    query = {"hub.mode": "subscribe", "hub.challenge": "1158201444", "hub.verify_token": meta.verify_token}

    reply = await world.request("GET", "/callbacks/whatsapp_cloud", key=None, params=query)

    assert (reply.status, reply.body) == (200, "1158201444")
