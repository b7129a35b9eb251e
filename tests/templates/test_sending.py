"""Templates through the whole server, as the vendors receive them."""

from tests.support.marks import only_sqlite
from tests.support.world import DAY

pytestmark = only_sqlite


async def test_an_apostrophe_is_literal_in_text_and_escaped_once_in_html(world):
    await world.start("apns fcm twilio smtp", {"mode": "parallel"})

    await world.notify(data={"code": "D'Arcy & Bo"})

    (apns,), (fcm,), (sms,), (mail,) = ([each.message for each in vendor.received] for vendor in world.vendors.values())
    texts = {apns["aps"]["alert"]["body"], fcm["notification"]["body"], sms["Body"], mail["text"].strip()}
    assert texts == {"Your code is D'Arcy & Bo"}
    assert mail["subject"] == "Code D'Arcy & Bo"
    assert mail["html"].strip() == "<p>Your code is D&#x27;Arcy &amp; Bo</p>"


async def test_a_missing_variable_is_a_named_dead_letter_with_no_send_and_no_retry(world):
    await world.start("twilio plivo")

    sent = await world.notify(data={})
    await world.advance(DAY)

    (dead,) = await world.dead_letters()
    assert await world.status(sent) == "dead: bad_template"
    assert "`code` is undefined" in dead["detail"]
    assert world.twilio.requests == world.plivo.requests == 0
    assert len(await world.calls(sent)) <= 1


async def test_a_templated_webhook_is_valid_signed_json_with_the_same_values(world):
    note = '12" pipe\nC:\\tmp'
    body = {"note": "{{ note }}", "text": "Note: {{ note }}", "count": "{{ count }}", "fixed": 1}
    await world.start("webhook", templates={"code": {"webhook": {"body": body}}})

    await world.notify(data={"note": note, "count": 0})

    (hook,) = world.webhook.received  # The receiver keeps only what is signed correctly.
    assert hook.message == {"note": note, "text": f"Note: {note}", "count": 0, "fixed": 1}


async def test_a_template_sees_no_secret_and_no_device(world):
    await world.start(
        "apns webhook", {"channels": ["webhook"]}, templates={"code": {"webhook": {"body": {"who": "{{ recipient }}"}}}}
    )

    await world.notify()

    (hook,) = world.webhook.received
    assert hook.message["who"].keys() - {"country"} == {"id", "email", "phone", "attributes"}


async def test_a_template_that_reaches_a_method_changes_only_its_own_copy(world):
    clear = "{% for m in [{'upper': VALUE | map(attribute='clear') | first}] %}{{ m.upper() is none }}{% endfor %}"
    source = clear.replace("VALUE", "[tags]") + clear.replace("VALUE", "[recipient.attributes.pets]")
    template = {"sms": {"body": "{{ tags }} {{ recipient.attributes.pets }} " + source}}
    await world.start("twilio webhook", {"mode": "ordered"}, templates={"code": template})
    await world.add("ada", attributes={"pets": ["cat"]})

    for _ in range(2):
        await world.notify(data={"tags": ["a"]})

    assert [sms.message["Body"] for sms in world.twilio.received] == ["['a'] ['cat'] TrueTrue"] * 2
    assert [hook.message["data"] for hook in world.webhook.received] == [{"tags": ["a"]}] * 2
