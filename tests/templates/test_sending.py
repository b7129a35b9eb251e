"""Templates through the whole server, as the vendors receive them."""

import pytest

from tests.support.marks import only_sqlite
from tests.support.world import DAY, HOUR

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


def deliveries(world, provider):
    """What the provider's adapter is handed from now on. It still sends them."""
    adapter, handed = world.engine.outlets[provider].adapter, []
    send = adapter.send
    adapter.send = lambda delivery: handed.append(delivery) or send(delivery)
    return handed


async def test_a_locale_is_matched_however_it_is_spelled(world):
    locales = {tag: {"sms": {"body": tag}} for tag in ("fr-CA", "fr", "en")}
    await world.start("twilio", templates={"code": {"locales": locales}}, default_locale="en")
    handed = deliveries(world, "twilio")

    for locale in ("fr_ca", "fr-BE", "ja"):
        await world.add("ada", locale=locale)
        await world.notify()
    await world.notify(content={"sms": {"body": "{{ literal }}"}})

    assert [sms.message["Body"] for sms in world.twilio.received] == ["fr-CA", "fr", "en", "{{ literal }}"]
    assert [delivery.locale for delivery in handed] == ["fr-CA", "fr-BE", "en", "ja"]


async def test_work_in_flight_keeps_its_partials_and_its_language(world):
    template = {"sms": {"body": "{% include 'sign' %} {{ 1.5 | number }}"}}
    await world.start("twilio", templates={"code": template}, partials={"sign": "old"}, default_locale="de")
    await world.notify(send_at=world.time_in(HOUR))

    world.config |= {"partials": {"sign": "new"}, "default_locale": "en"}
    await world.restart()
    await world.notify()
    await world.advance(DAY)

    assert [sms.message["Body"] for sms in world.twilio.received] == ["new 1.5", "old 1,5"]


@pytest.mark.parametrize("receipts", [True, False])
async def test_data_cannot_give_the_links(world, receipts):
    email = {"subject": "s", "markdown": "[Stop]({{ unsubscribe_url | default('none') }})"}
    await world.start("smtp", templates={"code": {"email": email}}, receipts=receipts)

    await world.notify(data={"unsubscribe_url": "https://example.com/forged"})

    (mail,) = world.smtp.received
    assert mail.message["text"].startswith(f"Stop ({world.url}/unsubscribe/" if receipts else "Stop (none)")


async def test_data_that_does_not_fit_the_schema_is_refused_at_intake(world):
    await world.start("twilio", {"schema": {"properties": {"code": {"type": "string", "pattern": "^[0-9]{4}$"}}}})

    refused = await world.request("POST", "/v1/notifications", world.envelope(data={"code": "hunter2"}))
    await world.notify()

    assert (refused.status, refused["field"]) == (422, "data.code")
    assert "hunter2" not in str(refused.body)
    assert len(world.twilio.received) == 1
