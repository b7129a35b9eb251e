import json
import re
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for, delivery, settings_for
from tests.support.clock import ManualClock
from tidings.config.document import BadConfig, parse_document
from tidings.conformance.samples import AWKWARD_TEXT
from tidings.model.content import Attachment, ChatContent, EmailContent, SmsContent, VoiceContent, WhatsAppContent
from tidings.model.delivery import Callback
from tidings.model.errors import Forbidden, Malformed, Refusal
from tidings.model.outcome import Receipt
from tidings.providers.http import secrets_of, variables_of
from tidings.providers.kit.http import Reply
from tidings.sandbox import open_sandbox
from tidings.services.check import check

PHONE = "+12025550143"
FIELDS = {"to": "{{ to }}", "text": "{{ text }}"}
BASE = {"type": "http", "channel": "sms", "url": "https://sms.example/send", "json": FIELDS}
SECRET = "s3cret & s3cret/s3cret"
RECEIPTS = {"secret": SECRET, "status": "state", "statuses": {"1": "delivered", "2": "failed", "3": "vendor"}}


@pytest.fixture
async def gateway(clock):
    async with open_sandbox(["http"], clock.now) as vendors:
        yield vendors["http"]


@pytest.fixture
def send(gateway, clock):
    async def send(content=None, attachments=(), **settings):
        async with adapter_for(gateway, clock, **{"receipts": None, "json": FIELDS} | settings) as adapter:
            channel, content = adapter.settings.channel, content or SmsContent(AWKWARD_TEXT)
            return await adapter.send(delivery(clock, channel, PHONE, content, attachments=attachments))

    return send


def request_for(text="Hi", to=PHONE, **settings):
    message = delivery(clock := ManualClock(), "sms", to, SmsContent(text))
    return settings_for(BASE | settings).request_template.render(variables_of(message, clock.now(), None))


@pytest.mark.parametrize(
    "settings",
    [{"method": "PUT"}, {"json": None, "form": FIELDS}, {"json": None, "method": "GET", "query": FIELDS}],
)
async def test_text_arrives_intact_as_json_as_a_form_and_in_a_query(gateway, send, settings):
    outcome = await send(**settings)
    (got,) = gateway.received
    assert (outcome.kind, outcome.vendor_id, got.message) == ("accepted", got.id, {"to": PHONE, "text": AWKWARD_TEXT})


async def test_a_get_whose_reply_is_lost_is_not_sent_again(gateway, clock):
    async with adapter_for(gateway, clock, method="GET", json=None, query=FIELDS, receipts=None) as adapter:
        await adapter.send(delivery(clock, "sms", PHONE, SmsContent("Opens the connection")))
        gateway.misbehave("lose_reply", times=1)
        outcome = await adapter.send(delivery(clock, "sms", PHONE, SmsContent("Once")))
    assert (outcome.kind, gateway.requests) == ("unknown", 2)


@given(st.text().filter(lambda text: text not in (".", "..")))
def test_any_text_stays_in_its_place(text):
    url, fields = "https://sms.example/to/{{ text }}?a={{ text }}", FIELDS | {"more": "<{{ text }}>"}
    as_json, as_form = request_for(text, url=url, query=fields, json=fields), request_for(text, json=None, form=fields)

    expected, parts = {"to": PHONE, "text": text, "more": f"<{text}>"}, urlsplit(as_json.url)
    assert (parts.netloc, [unquote(step) for step in parts.path.split("/")]) == ("sms.example", ["", "to", text])
    assert parse_qsl(parts.query, keep_blank_values=True) == [("a", text), *expected.items()]
    assert json.loads(as_json.body) == dict(parse_qsl(as_form.body.decode(), keep_blank_values=True)) == expected


def test_one_expression_keeps_its_type_and_one_that_comes_to_nothing_is_left_out():
    fields = {
        "to": ["{{ to[1:] | int }}"],
        "sms": {"text": "{{ text }}", "ucs2": "{{ unicode }}", "ttl": "{{ ttl // 60 }}", "route": "007"},
        "locale": "{{ locale }}",
        "flash": "{{ 1 if priority == 'critical' }}",
        "note": "in {{ locale }}",
    }
    assert json.loads(request_for("語", json=fields).body) == {
        "to": [12025550143],
        "sms": {"text": "語", "ucs2": True, "ttl": 60, "route": "007"},
        "note": "in ",
    }


@pytest.mark.parametrize(
    ("text", "settings"),
    [("a\r\nX-Other: 1", {"headers": {"X-Text": "{{ text }}"}}), ("..", {"url": "https://sms.example/a/{{ text }}"})],
)
def test_text_that_cannot_be_escaped_for_its_place_is_refused(text, settings):
    with pytest.raises(Refusal):
        request_for(text, **settings)


async def test_basic_auth_is_sent_and_a_key_that_the_vendor_quotes_is_hidden(send, gateway):
    assert (await send(headers={"X-Api-Key": "wrong-key"})).message == "the key ... is not known"
    await send(username="ada", password="pass")
    assert gateway.received[0].headers["authorization"] == "Basic YWRhOnBhc3M="


@pytest.mark.parametrize(
    ("channel", "content", "extra", "expected"),
    [
        ("voice", VoiceContent("Hi", "de"), "{{ language }}", "de"),
        ("chat", ChatContent("Hi", "Title"), "{{ title }}", "Title"),
        ("whatsapp", WhatsAppContent("code", ["12"]), "{{ [template] + parameters }}", ["code", "12"]),
        ("email", EmailContent("Re", text="Hi"), "{{ [subject, html, headers] }}", ["Re", None, {}]),
    ],
)
async def test_each_channel_has_its_variables(gateway, send, channel, content, extra, expected):
    await send(content, channel=channel, json={"to": "{{ to }}", "text": "{{ text or '' }}", "extra": extra})
    assert gateway.received[0].message["extra"] == expected


async def test_a_message_that_the_request_cannot_carry_whole_is_left_to_another_provider(gateway, send):
    mail, files = EmailContent("Re", text="Hi"), (Attachment("a.txt", b"abc"),)
    outcomes = [await send(mail, files, channel="email"), await send(WhatsAppContent("code"), channel="whatsapp")]
    assert ([(each.kind, each.local) for each in outcomes], gateway.requests) == ([("vendor", True)] * 2, 0)

    await send(
        mail, files, channel="email", json=FIELDS | {"files": "{{ attachments | map(attribute='content') | list }}"}
    )
    assert gateway.received[0].message["files"] == ["YWJj"]


def test_it_serves_only_its_channel_and_needs_a_chat_id_only_if_it_uses_one():
    room, direct = (settings_for(BASE | {"channel": "chat", "json": body}) for body in ({"m": "{{ text }}"}, FIELDS))
    assert (room.serves("chat"), room.serves("sms"), room.can_report) == (True, False, False)
    assert (room.needs_chat_id, direct.needs_chat_id) == (False, True)


CODED = {"code": "0.status", "id": "0.id", "codes": {"true": "accepted", "21": "destination"}}
PLAIN = {"pattern": r"^(OK (?P<id>\w+)|ERR (?P<code>\d+))", "id": "id", "code": "code", "codes": {"5": "throttled"}}


@pytest.mark.parametrize(
    ("mapping", "status", "body", "kind", "vendor_id"),
    [
        ({}, 204, b"", "accepted", None),
        ({}, 302, b"", "vendor", None),
        ({}, 422, b"", "message", None),
        ({}, 500, b"", "unknown", None),
        ({"statuses": {"500": "transient"}}, 500, b"", "transient", None),
        ({"id": "id", "statuses": {"409": "accepted"}}, 409, b"", "accepted", None),
        ({"id": "id"}, 200, b"{}", "unknown", None),
        (CODED, 200, b'[{"status": true, "id": 7}]', "accepted", "7"),
        (CODED, 503, b'[{"status": true, "id": 7}]', "transient", None),
        (CODED, 200, b'[{"status": 21}]', "destination", None),
        (CODED, 200, b'[{"status": "new"}]', "vendor", None),
        (CODED, 200, b"<html>", "unknown", None),
        (PLAIN, 200, b"OK a1\n", "accepted", "a1"),
        (PLAIN, 200, b"ERR 5", "throttled", None),
        (PLAIN, 200, b"Welcome", "unknown", None),
    ],
)
def test_replies_are_classed_by_code_and_then_by_status(mapping, status, body, kind, vendor_id):
    outcome = settings_for(BASE | {"reply": mapping}).reply.read(Reply(status, {}, body), 0)
    assert (outcome.kind, outcome.vendor_id) == (kind, vendor_id)


def receipts(query="?secret=s3cret+%26+s3cret%2Fs3cret", body=b"", headers=None, **mapping):
    config = BASE | {"query": {"r": "{{ callback_url }}", "t": "{{ token }}"}, "receipts": RECEIPTS | mapping}
    callback = Callback(method="POST", url=f"https://n.example/callbacks/g/t{query}", headers=headers or {}, body=body)
    return settings_for(config).receipts.read(callback)


def test_a_receipt_is_read_from_the_query_a_form_or_json():
    batch = b'[{"state": 2, "why": "x", "ref": "a"}, {"state": 3, "ref": "b"}, {"state": 2}, {"state": 9}]'
    assert receipts("?state=1", headers={"x-key": SECRET}, header="X-Key") == [Receipt("delivered")]
    assert receipts(body=b"state=1&id=m1", id="id") == [Receipt("delivered", vendor_id="m1")]
    assert [
        (each.kind, each.fault, each.token)
        for each in receipts(body=batch, token="ref", code="why", codes={"x": "opted_out"})
    ] == [("unsubscribed", "opted_out", "a"), ("failed", "vendor", "b"), ("failed", "unreachable", None)]


def test_a_receipt_needs_the_secret_in_its_own_place():
    for case in ({"query": "?state=1"}, {"query": "?secret=s3cret&state=1"}, {"header": "X-Key"}):
        with pytest.raises(Forbidden):
            receipts(**case)
    with pytest.raises(Malformed):
        receipts(body=b"[7]")


def checked(changes):
    return check(parse_document(json.dumps({"providers": {"g": BASE | changes}}).encode(), "t.yaml", Path()), {})


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"channel": "push"}, "channel: `push` is not known"),
        ({"url": "https://{{ to }}.example/"}, "url: must start with"),
        ({"url": "https://sms.example{{ to }}"}, "url: must start with"),
        ({"url": "https://sms.example:port/"}, "url: must start with"),
        ({"url": "https://sms.example/?from=Acme Ltd"}, "url: must be ASCII"),
        ({"json": FIELDS | {"a": ["{{ txet }}"]}}, "json.a[0]: `txet` is not a variable of this channel; did you mean"),
        ({"json": FIELDS | {"a": "{{ to "}}, "json.a: is not a valid template"),
        ({"json": FIELDS | {"a": "{{ to | nope }}"}}, "nope"),
        ({"json": FIELDS | {"a": "{{ to.digits }}"}}, "json.a: cannot be rendered"),
        ({"query": {"a": "{% for i in range(99999) %}x{% endfor %}"}}, "query.a: cannot be rendered (OutOfFuel)"),
        ({"json": {"text": "{{ text }}"}}, "never uses `{{ to }}`"),
        ({"json": {"to": "{{ to }}"}}, "never uses `{{ text }}`"),
        ({"form": FIELDS}, "form: a request has one body"),
        ({"method": "GET"}, "method: a GET has no body"),
        ({"headers": {"Host": "other.example"}}, "headers: `Host` is set by Tidings"),
        ({"password": "pass"}, "username: is required"),
        ({"reply": {"codes": {"1": "message"}}}, "reply.code: name the field"),
        ({"reply": {"code": "c", "codes": {"1": "acepted"}}}, "did you mean `accepted`"),
        ({"reply": {"statuses": {"99": "message"}}}, "reply.statuses"),
        ({"reply": {"pattern": "("}}, "reply.pattern: is not a regular expression"),
        ({"reply": {"pattern": "OK", "id": "id"}}, "reply.id: `pattern` has no group"),
        ({"receipts": RECEIPTS}, "never uses `callback_url`"),
        ({"receipts": RECEIPTS | {"secret": "short"}}, "receipts.secret: must be at least 16"),
        ({"query": {"dlr": "{{ callback_url }}"}}, "receipts: is required"),
    ],
)
def test_check_finds_mistakes(changes, complaint):
    with pytest.raises(BadConfig, match=re.escape(complaint)):
        checked(changes)


@pytest.mark.parametrize("page", ["http", "apprise"])
def test_the_documented_examples_are_valid(page):
    text = (Path(__file__).parents[2] / "docs" / "providers" / f"{page}.md").read_text()
    values = {"SLACK_BOT_TOKEN": "xoxb-1-2-abc", "TELEGRAM_BOT_TOKEN": "123456789:abc", "OPS_WEBHOOK": "1234/abcd"}
    environment = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "x" * 32) | values
    examples = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        assert check(parse_document(example.encode(), "t.yaml", Path()), environment).config.providers


def test_a_large_email_with_a_large_file_is_rendered():
    fields = {"to": "{{ to }}", "html": "{{ html }}", "files": "{{ attachments }}", "again": "={{ html | urlencode }}"}
    content, files = EmailContent("Hi", '<td a="é">' * 10_000), (Attachment("a", b"\xff" * 5_000_000),)
    message = delivery(clock := ManualClock(), "email", "ada@example.com", content, attachments=files)
    template = settings_for(BASE | {"channel": "email", "json": fields}).request_template

    sent = json.loads(template.render(variables_of(message, clock.now(), None)).body)

    assert (sent["html"], len(sent["files"][0]["content"])) == (content.html, 6_666_668)


async def test_a_huge_subject_is_refused_with_no_request(send, gateway):
    outcome = await send(EmailContent("a" * 4097, text="Hi"), channel="email")
    assert (outcome.kind, gateway.requests) == ("message", 0)


@pytest.mark.parametrize("secret", ["in/url", "in%2Furl", "nested-one", "listed-one"])
@pytest.mark.parametrize("padding", [0, 496])
def test_a_secret_from_any_part_of_the_request_is_hidden_before_the_cut(secret, padding):
    body = FIELDS | {"auth": {"id": "nested-one"}, "more": [{"key": "listed-one"}]}
    settings = settings_for(BASE | {"url": BASE["url"] + "?key=in%2Furl", "json": body, "reply": {"message": "why"}})
    reply = Reply(401, {}, json.dumps({"why": "x" * padding + secret}).encode())

    assert settings.reply.read(reply, 0, secrets_of(settings)).message == "x" * padding + "..."
