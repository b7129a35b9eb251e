import asyncio
import hmac
import json
import ssl

import httpx
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from pywa import WhatsApp
from pywa.errors import ReEngagementMessage
from pywa.types.templates import BodyText, CopyCodeOTPButton, TemplateLanguage
from pywa.utils import webhook_updates_validator

from tests.support.adapters import adapter_for, delivery, heard_by, settings_for
from tests.support.clock import ManualClock
from tests.support.sms import CALLBACK_URL, CONSOLE_URL, PHONE, TEXT, Wire, offline_adapter, open_line
from tidings.model.content import WhatsAppContent
from tidings.model.delivery import Callback, Heard
from tidings.model.errors import Forbidden
from tidings.providers.whatsapp_cloud import TEMPLATE_LANGUAGES
from tidings.sandbox.vendors.whatsapp_cloud import read_message

CONFIG = {
    "type": "whatsapp_cloud",
    "phone_number_id": "101",
    "access_token": "token",
    "app_secret": "12345",
    "verify_token": "open sesame",
}
CODE = WhatsAppContent(template="login_code", parameters=["4821"], button="4821")


@pytest.fixture
async def line(clock):
    async with open_line("whatsapp_cloud", clock) as line:
        yield line


def message(clock, content=CODE, **changes):
    return delivery(clock, "whatsapp", PHONE, content, **changes)


def hear(callback, **changes):
    return heard_by(offline_adapter(CONFIG | changes, ManualClock()), callback)


def signed(body):
    signature = f"sha256={hmac.digest(b'12345', body, 'sha256').hex()}"
    return Callback(method="POST", url=CONSOLE_URL, headers={"x-hub-signature-256": signature}, body=body)


def batch(*entries):
    fields = {"object": "whatsapp_business_account", "entry": [{"changes": changes} for changes in entries]}
    return signed(json.dumps(fields, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode())


def change(number="101", **fields):
    return {"field": "messages", "value": {"metadata": {"phone_number_id": number}, **fields}}


def status(token, word="delivered", **more):
    return {"id": f"wamid.{token}", "status": word, "biz_opaque_callback_data": token, **more}


def typed(text, timestamp="1"):
    return {"from": "12025550143", "type": "text", "text": {"body": text}, "timestamp": timestamp}


def pywa_client(twin):
    session = httpx.Client(verify=ssl.create_default_context(cafile=twin.surroundings.ca_file), trust_env=False)
    client = WhatsApp(phone_id=twin.phone_number_id, token=twin.access_token, session=session)
    session.base_url = f"{twin.url}/v25.0"
    return client


async def test_pywa_sends_the_twin_the_same_messages(line, clock):
    client, parameters = pywa_client(line.twin), [BodyText.params("4821"), CopyCodeOTPButton.params(otp="4821")]
    with pytest.raises(ReEngagementMessage):
        await asyncio.to_thread(client.send_message, PHONE, TEXT)
    await line.inbound("Hello")

    await asyncio.to_thread(client.send_message, PHONE, TEXT)
    await asyncio.to_thread(
        client.send_template, PHONE, "login_code", TemplateLanguage.ENGLISH, parameters, tracker="t"
    )
    await line.adapter.send(message(clock, WhatsAppContent(body=TEXT)))
    await line.adapter.send(message(clock, callback_url=CALLBACK_URL, token="t"))

    their_text, their_template, our_text, our_template = (received.message for received in line.twin.received)
    assert our_text == their_text
    assert read_message(our_template) == read_message(their_template)  # pywa writes component types in capitals.


async def test_the_twin_refuses_what_meta_refuses(line):
    def template(value="4821", language="en"):
        body = {"type": "body", "parameters": [{"type": "text", "text": value}]}
        return {"name": "login_code", "language": {"code": language}, "components": [body]}

    with pywa_client(line.twin).api._session as session:

        async def post(**changes):
            fields = {"messaging_product": "whatsapp", "to": PHONE, "type": "template", "template": template()}
            reply = await asyncio.to_thread(
                session.post, f"/{line.twin.phone_number_id}/messages", json=fields | changes
            )
            return reply.status_code

        bad = [template("a\nb"), template("a     b"), template(""), template(language="en-US")]
        assert [await post(template=each) for each in bad] == [400] * 4
        assert [await post(to="home"), await post(messaging_product="sms"), await post()] == [400, 400, 200]


def test_pywa_knows_every_template_language():
    assert set(TEMPLATE_LANGUAGES) <= {language.value for language in TemplateLanguage}


@pytest.mark.parametrize(
    ("language", "locale", "settings", "code"),
    [
        ("pt-br", "de", {}, "pt_BR"),
        (None, "de-AT", {}, "de"),
        (None, "en-GB", {}, "en_GB"),
        (None, "pt", {}, "pt_BR"),
        (None, "zh-Hant", {}, "zh_TW"),
        (None, "no", {}, "nb"),
        (None, None, {}, "en"),
        (None, "cy", {"language": "en-GB"}, "en_GB"),
        (None, "en-GB", {"languages": ["en_US", "de"]}, "en_US"),
        (None, "fr", {"languages": ["en_US", "de"], "language": "de"}, "de"),
    ],
)
async def test_the_language_is_the_contents_else_the_locales_else_the_settings(clock, language, locale, settings, code):
    wire, content = Wire(), WhatsAppContent(template="hello", language=language)

    await offline_adapter(CONFIG | settings, clock, wire).send(message(clock, content, locale=locale))

    assert json.loads(wire.body)["template"]["language"] == {"code": code}


async def test_a_template_must_be_approved_in_its_language_and_get_all_its_parameters(line, clock):
    line.twin.approved = {("login_code", "en"): 1, ("login_code", "de"): 2}

    outcomes = [await line.adapter.send(message(clock, locale=locale)) for locale in ("en", "de", "fr")]

    assert [(each.kind, each.code) for each in outcomes] == [
        ("accepted", None),
        ("message", "132000"),
        ("vendor", "132001"),
    ]


@pytest.mark.parametrize(
    ("kind", "scope", "codes"),
    [
        ("opted_out", "destination", [131050]),
        ("unreachable", "destination", [130472, 131026, 131049]),
        ("throttled", "provider", [4, 80007, 130429]),
        ("throttled", "destination", [131056]),
        ("transient", "provider", [2, 131000, 131016]),
        ("unknown", "provider", [1]),
        ("vendor", "provider", [0, 190, 200, 299, 368, 131042, 131048]),
        ("vendor", "destination", [130497, 131030, 132001, 132015]),
        ("message", "destination", [100, 131047, 132000, 999999]),
    ],
)
async def test_an_error_code_decides_the_class(line, clock, kind, scope, codes):
    for code in map(str, codes):
        line.twin.misbehave(code=code, times=1)
        outcome = await line.adapter.send(message(clock))
        assert (outcome.code, outcome.kind, outcome.scope) == (code, kind, scope)
        assert outcome.category == ("marketing" if code == "131050" else None)


@pytest.mark.parametrize("changes", [{"access_token": "wrong"}, {"phone_number_id": "7"}])
async def test_a_wrong_token_or_number_id_is_the_providers_fault(line, clock, changes):
    async with adapter_for(line.twin, clock, **changes) as adapter:
        outcome = await adapter.send(message(clock))

    assert (outcome.kind, outcome.scope) == ("vendor", "provider")


@pytest.mark.parametrize(
    ("field", "value"),
    [("phone_number_id", PHONE), ("access_token", "ключ"), ("api_version", "25"), ("app_secret", None)],
)
def test_settings_that_cannot_work_are_refused_by_name(field, value):
    with pytest.raises(msgspec.ValidationError, match=f"^{field}: "):
        settings_for(CONFIG | {field: value})


def test_the_handshake_echoes_the_challenge_only_for_the_verify_token():
    def handshake(token, **changes):
        url = f"{CONSOLE_URL}?hub.mode=subscribe&hub.challenge=1158201444&hub.verify_token={token}"
        return hear(Callback(method="GET", url=url, headers={}, body=b""), **changes)

    assert handshake("open+sesame") == Heard(reply=b"1158201444")
    for token, changes in [("open", {}), ("%C3%B1", {}), ("", {"verify_token": None})]:
        with pytest.raises(Forbidden):
            handshake(token, **changes)


def test_the_fixed_signature_verifies_only_for_its_own_bytes_and_secret():
    signature = "sha256=73a51a01549a8d0b5cca628a3e09c36b9cd635290437861481d568d086868b72"
    body = b'{"object":"whatsapp_business_account","entry":[]}'
    callback = Callback(method="POST", url=CONSOLE_URL, headers={"x-hub-signature-256": signature}, body=body)

    assert hear(callback) == Heard()
    for changed, settings in [
        (replace(callback, body=body.replace(b":", b": ")), {}),
        (replace(callback, headers={}), {}),
        (callback, {"app_secret": "54321"}),
        (callback, {"app_secret": None, "verify_token": None}),
    ]:
        with pytest.raises(Forbidden):
            hear(changed, **settings)


async def test_pywa_verifies_the_twins_callback(line):
    callback = await line.inbound("mañana")

    assert webhook_updates_validator(line.twin.app_secret, callback.body, callback.headers["x-hub-signature-256"])


def test_all_of_a_batch_is_read_but_for_other_numbers_and_other_kinds_of_news():
    failed = status("c", "failed", errors=[{"code": 131026, "error_data": {"details": "mañana\r\n"}}])
    template_news = {"field": "message_template_status_update", "value": {"event": "APPROVED"}}
    image, tap = {"from": "12025550143", "image": {}}, {"from": "12025550143", "button": {"text": "Cancel"}}

    heard = hear(
        batch(
            [template_news, change(statuses=[status("a"), {"id": 5}, status("b", "played"), status("x", "deleted")])],
            [change("202", statuses=[status("y")], messages=[typed("STOP")]), change(statuses=[status(None), failed])],
            [change(messages=[image, tap, typed("START")])],
        )
    )

    assert [(each.token, each.kind) for each in heard.receipts] == [
        ("a", "delivered"),
        ("b", "opened"),
        ("c", "failed"),
    ]
    assert [choice.stop for choice in heard.choices] == [False]


def test_a_batchs_choices_are_put_in_the_order_in_which_they_were_made():
    heard = hear(batch([change(messages=[typed("STOP", "10")])], [change(messages=[typed("START", "9")])]))

    assert [choice.stop for choice in heard.choices] == [False, True]


NAMES = st.sampled_from(["error", "code", "error_data", "details", "messages", "id", "message", "error_subcode"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 200) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@given(code=st.sampled_from([200, 302, 400, 429, 503]), body=st.binary() | st.dictionaries(NAMES, JSON))
def test_a_reply_of_any_shape_is_an_outcome_that_can_be_stored(code, body):
    outcome = offline_adapter(CONFIG, ManualClock()).read_reply(Wire(code, body).reply)

    assert msgspec.json.decode(msgspec.json.encode(outcome), type=type(outcome)) == outcome
    assert (outcome.kind == "accepted") == bool(outcome.vendor_id)
