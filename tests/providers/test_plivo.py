import asyncio
import json
from urllib.parse import parse_qsl, urlencode

import plivo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from plivo.exceptions import GeoPermissionError
from plivo.utils import validate_signature, validate_v3_signature
from plivo.utils.signature_v3 import construct_post_url, get_signature_v3

from tests.support.adapters import heard_by, receipts_of
from tests.support.clock import ManualClock
from tests.support.sms import (
    CALLBACK_URL,
    CONFIGS,
    PHONE,
    TEXT,
    Wire,
    captured,
    confine_requests_to,
    offline_adapter,
    post,
    sms,
)
from tidings.model.delivery import Callback
from tidings.model.errors import Forbidden
from tidings.model.outcome import Receipt
from tidings.providers.plivo import BASE_URL

CONFIG = CONFIGS["plivo"] | {"auth_id": "MA" + "X" * 18}
V2 = "DapJLO+boJm57y/7ofHBtzggYdcORKaXjBjvlcbrF40="
V3 = "yNrjDWsuAgnYQ/0x/sjlzKmNYAfHmqyaIL2QS4/i/jY="


def sdk(monkeypatch, auth_id, auth_token, base_url):
    # The client goes back to this constant on each request, so setting its `base_uri` would not hold.
    monkeypatch.setattr("plivo.rest.client.PLIVO_API_BASE_URI", f"{base_url}/v1/Account")
    return plivo.RestClient(auth_id, auth_token)


def read(signatures, body="MessageUUID=m1&Status=sent", url="https://example.com/cb/att_1"):
    signatures = {"v2-nonce": "777", "v3-nonce": "777"} | signatures
    headers = {f"x-plivo-signature-{name}": value for name, value in signatures.items()}
    callback = Callback(method="POST", url=url, headers=headers, body=body.encode())
    return receipts_of(offline_adapter(CONFIG, ManualClock()), callback)


async def test_the_sdk_builds_the_same_request(clock, monkeypatch):
    wire = Wire()
    adapter = offline_adapter(CONFIG, clock, wire)
    sdk_defaults = {"log": "true", "trackable": False}
    await adapter.send(sms(clock, callback_url=CALLBACK_URL, overrides=sdk_defaults))
    client = sdk(monkeypatch, CONFIG["auth_id"], "12345", adapter.settings.base_url)

    theirs = captured(
        monkeypatch,
        lambda: client.messages.create(src=CONFIG["from"], dst=PHONE, text=TEXT, url=CALLBACK_URL, message_expiry=3600),
    )

    assert (wire.url, json.loads(wire.body)) == (theirs.url, json.loads(theirs.body))
    assert wire.headers == {name: theirs.headers[name] for name in wire.headers}
    assert plivo.rest.client.PLIVO_API == BASE_URL


async def test_the_sdk_can_drive_the_twin(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    create = sdk(monkeypatch, line.twin.auth_id, line.twin.auth_token, line.twin.url).messages.create

    reply = await asyncio.to_thread(create, src="+15005550006", dst=PHONE, text=TEXT)
    line.twin.misbehave(status=403)
    with pytest.raises(GeoPermissionError):
        await asyncio.to_thread(create, src="+15005550006", dst=PHONE, text=TEXT)

    assert reply.message_uuid == [line.twin.received[0].id]


@pytest.mark.parametrize(
    ("body", "scope"), [({"error": "country not enabled"}, "destination"), (b"<h1>Denied</h1>", "provider")]
)
async def test_only_plivos_own_403_is_about_one_route(clock, body, scope):
    outcome = await offline_adapter(CONFIG, clock, Wire(403, body)).send(sms(clock))

    assert (outcome.kind, outcome.scope) == ("vendor", scope)


async def test_the_twin_refuses_what_plivo_refuses(line, monkeypatch):
    confine_requests_to(line.twin, monkeypatch)
    twin = line.twin
    url, auth = f"{twin.url}/v1/Account/{twin.auth_id}/Message/", (twin.auth_id, twin.auth_token)
    good = {"src": "Acme", "dst": PHONE, "text": "Hi"}
    faults = [("dst", "home"), ("src", PHONE), ("text", ""), ("text", "ж" * 738), ("url", "cb")]
    faults += [("message_expiry", 4), ("message_expiry", 10_800), ("message_expiry", "60")]

    for name, value in faults:
        reply = await post(url, auth=auth, json=good | {name: value})
        assert (reply.status_code, name in reply.json()["error"]) == (400, True)
    assert (await post(url, auth=auth, data=good)).status_code == 400
    assert (await post(url.replace(twin.auth_id, "MA1"), auth=auth, json=good)).status_code == 404
    assert not twin.received


@pytest.mark.parametrize(
    "signatures", [{"v2": V2}, {"v2": "sub", "ma-v2": V2}, {"v3": V3}, {"ma-v3": V3}, {"v3": f"old,{V3}"}]
)
def test_the_fixed_signatures_verify(signatures):
    assert read(signatures) == [Receipt("accepted", vendor_id="m1")]


@pytest.mark.parametrize(
    ("signatures", "url"),
    [
        ({"v2": V2, "v2-nonce": "/att_1777"}, "https://example.com/cb"),
        ({"v2": V3, "v2-nonce": "?MessageUUIDm1Statussent.777"}, "https://example.com/cb/att_1"),
    ],
)
def test_a_nonce_cannot_stand_in_for_part_of_what_was_signed(signatures, url):
    with pytest.raises(Forbidden):
        read(signatures, "From=12025550143&Text=STOP", url)


async def test_under_v2_a_stop_is_heeded_and_a_start_is_not(line):
    stop, start = [heard_by(line.adapter, await line.inbound(text)) for text in ("STOP", "START")]

    assert ([choice.stop for choice in stop.choices], start.choices) == ([True], [])
    assert None not in (stop.nonce, start.nonce)
    assert stop.nonce != start.nonce


async def test_under_v3_plivos_own_words_for_start_count(line):
    line.twin.signs_v3 = True

    for text in ("Resume", "GO"):
        assert [choice.stop for choice in heard_by(line.adapter, await line.inbound(text)).choices] == [False]


def test_v3_decides_when_it_is_present():
    with pytest.raises(Forbidden):
        read({"v2": V2, "v3": V3}, "MessageUUID=m1&Status=delivered")


@given(
    fields=st.dictionaries(st.sampled_from(["a", "B", "ab"]), st.lists(st.text(max_size=4), min_size=1)),
    query=st.sampled_from(["", "?w=O'Dea", "?b=2&a=x+y&b=1&blank="]),
)
def test_whatever_the_sdk_signs_with_v3_verifies(fields, query):
    url = CALLBACK_URL + query
    signature = get_signature_v3(b"12345", construct_post_url(url, fields).decode(), "777").decode()

    assert read({"v3": signature}, urlencode(fields, doseq=True), url) == []


@pytest.mark.parametrize(
    ("fields", "receipts"),
    [
        ("Status=queued", [("accepted", None, None)]),
        ("Status=delivered&ErrorCode=000", [("delivered", None, None)]),
        ("Status=failed&ErrorCode=200", [("unsubscribed", "opted_out", "200")]),
        ("Status=failed&ErrorCode=50", [("failed", "destination", "50")]),
        ("Status=failed&ErrorCode=110", [("failed", "message", "110")]),
        ("Status=undelivered&ErrorCode=20", [("failed", "transient", "20")]),
        ("Status=undelivered&ErrorCode=30", [("failed", "vendor", "30")]),
        ("Status=undelivered&ErrorCode=80", [("failed", "unreachable", "80")]),
        ("Status=rejected&ErrorCode=000", [("failed", "unreachable", None)]),
        ("Status=pondering", []),
    ],
)
def test_a_status_and_its_code_decide_the_receipt(fields, receipts):
    found = read({"v2": V2}, f"MessageUUID=m1&{fields}")

    assert [(receipt.kind, receipt.fault, receipt.code) for receipt in found] == receipts


def test_a_callback_that_names_no_message_gives_no_receipt():
    assert read({"v2": V2}, "Status=failed&ErrorCode=200") == []


@pytest.mark.parametrize("query", ["", "?w=O'Dea"])
async def test_the_sdk_verifies_the_twins_callback(line, query):
    line.twin.signs_v3 = True
    callback = await line.callback_for(url=CALLBACK_URL + query)
    fields = dict(parse_qsl(callback.body.decode(), keep_blank_values=True))
    v2, v2_nonce, v3, v3_nonce = (
        callback.headers[f"x-plivo-signature-{name}"] for name in ("v2", "v2-nonce", "v3", "v3-nonce")
    )

    assert validate_signature(callback.url, v2_nonce, v2, line.twin.auth_token)
    assert validate_v3_signature("POST", callback.url, v3_nonce, line.twin.auth_token, v3, fields)
    assert receipts_of(line.adapter, callback)[0].kind == "delivered"
    with pytest.raises(Forbidden):
        receipts_of(line.adapter, replace(callback, body=callback.body + b"&ErrorCode=200"))
