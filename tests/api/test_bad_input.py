import base64
import io
import json

from tests.api.helpers import ADA, BATCH, SEND, refusal, stored, verbatim
from tests.support.marks import only_sqlite

MIB = 2**20


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


def cursor(position):
    return base64.urlsafe_b64encode(position).decode()


def hook(**fields):
    return {"webhooks": [{"url": "https://hooks.example/in"} | fields]}


BAD_ENVELOPES = [
    ({"event_type": None}, "event_type"),
    ({"event_type": "evnt"}, "event_type"),
    ({"template_id": "nope"}, "template_id"),
    ({"recipient_id": "nobody"}, "recipient_id"),
    ({"recipient_id": 142}, "recipient_id"),
    ({"recipient_id": None}, "recipient_id"),
    ({"recipient_id": "ada", "recipients": ["ada"]}, "recipient_id"),
    ({"recipient": {"name": "Ada"}}, "recipient.id"),
    ({"recipients": []}, "recipients"),
    ({"recipients": ["ada", {"id": "bo", "phone": "12"}]}, "recipients[1].phone"),
    ({"recipients": [{"id": "bo"}, {"id": "bo", "name": "Bo"}]}, "recipients[1]"),
    ({"recipients": ["ada", {"id": "bo"}], "to": {"phone": "+12025550143"}}, "to"),
    ({"notification_id": ""}, "notification_id"),
    ({"notification_id": "x" * 256}, "notification_id"),
    ({"notification_id": "a\0b"}, "notification_id"),
    ({"notification_id": "a\n"}, "notification_id"),
    ({"category": "security"}, "category"),
    ({"channels": "sms"}, "channels"),
    ({"channels": ["fax"]}, "channels[0]"),
    ({"channels": ["sms", "sms"]}, "channels"),
    ({"channels": ["push"]}, "channels"),
    ({"data": []}, "data"),
    ({"data": nested(33)}, "data"),
    ({"to": {}}, "to"),
    ({"to": {"email": "ada@"}}, "to.email"),
    ({"to": {"phone": "+1 800 FLOWERS"}}, "to.phone"),
    ({"content": {"sms": {}}}, "content.sms.body"),
    ({"content": {"email": {"subject": "s", "text": "t", "headers": {"x" * 5000: ""}}}}, "content.email.headers"),
    ({"overrides": {"twillio": {}}}, "overrides.twillio"),
    ({"send_at": "2027-02-30T00:00:00Z"}, "send_at"),
    ({"send_at": "2027-09-24T18:00:00"}, "send_at"),
    ({"send_at": "9999-12-31T23:59:59-23:59"}, "send_at"),
    ({"send_at": 1e300}, "send_at"),
    ({"send_at": "2020-01-02T00:00:00Z", "expires_at": "2020-01-01T00:00:00Z"}, "expires_at"),
]
BAD_PROFILES = [
    ({"id": "someone else"}, "id"),
    ({"name": "A\0da"}, "name"),
    ({"email": "ada@example.com\r\nBcc: bo@example.com"}, "email"),
    ({"phone": "4155552671"}, "phone"),
    ({"locale": "German"}, "locale"),
    ({"timezone": "Mars/Olympus"}, "timezone"),
    ({"timezone": "localtime"}, "timezone"),
    ({"country": "UK"}, "country"),
    ({"quiet_hours": {"start": "24:00", "end": "07:00"}}, "quiet_hours.start"),
    ({"attributes": nested(33)}, "attributes"),
    ({"devices": [{"platform": "apns", "token": "x/z"}]}, "devices[0].token"),
    ({"devices": [{"platform": "ios", "token": "aa"}]}, "devices[0].platform"),
    ({"preferences": {"channels": {"fax": False}}}, "preferences.channels"),
    ({"preferences": {"categories": {"nws": {"sms": False}}}}, "preferences.categories.nws"),
    (hook(url="ftp://hooks.example"), "webhooks[0].url"),
    (hook(secret="hunter2"), "webhooks[0].secret"),
    (hook(headers={"X-Shop": "Łódź"}), "webhooks[0].headers.X-Shop"),
    (hook(headers={"X-Shop": "a\r\nX-Other: b"}), "webhooks[0].headers.X-Shop"),
    (hook(headers={"Webhook-Signature": "v1,x"}), "webhooks[0].headers"),
]
BAD_JSON = [
    (b'{"event":"paid",', 400, "body"),
    (b"", 400, "body"),
    (b"event_type=event", 400, "body"),
    (b'{"event_type":"event","data":{"n":NaN}}', 400, "body"),
    (b'{"event_type":"event","data":{"name":"\\ud83c"}}', 400, "data"),
    (b'{"data":{},"event_type":"caf\xe9"}', 400, "event_type"),
    (b'{"event_type":"a\0b"}', 400, "event_type"),
    (b'{"event_type":"event","data":{"n":1e999}}', 422, "data"),
    (b'{"event_type":"event","data":{"n":%b}}' % (b"9" * 5000), 422, "data"),
    (b'{"event_type":"event","data":{"n":%b}}' % (b"[" * 500_000 + b"]" * 500_000), 422, "data"),
    (b'{"recipient":{"attributes":%b' % (b'{"a":' * 500_000), 422, "recipient"),
    (b'{"event_type":"event","data":{"n":"%b"}}' % (b"x" * 256 * 1024), 413, "data"),
]
BAD_TARGETS = [
    (f"{SEND}?limit=0", "limit"),
    (f"{SEND}?limit={'9' * 30}", "limit"),
    (f"{SEND}?stauts=dead", "stauts"),
    (f"{SEND}?status=lost", "status"),
    (f"{SEND}?status=dead&status=queued", "status"),
    (f"{SEND}?since=yesterday", "since"),
    (f"{SEND}?until=1e300", "until"),
    (f"{SEND}?recipient_id=%00", "recipient_id"),
    (f"{SEND}?cursor=%C3%A9", "cursor"),
    (f"{SEND}?cursor={cursor(b'9' * 30)}", "cursor"),
    (f"{SEND}/x?cursor={cursor(b'12')}", "cursor"),
    (f"{SEND}/x?cursor={cursor(json.dumps(chr(0)).encode())}", "cursor"),
    (f"{SEND}/%00", "notification_id"),
    (f"{SEND}/%ED%A0%BC", "notification_id"),
    (f"/v1/recipients/{'x' * 256}", "recipient_id"),
    ("/v1/dead-letters?cursor=!", "cursor"),
    ("/v1/suppressions?address=nonsense", "address"),
]


@only_sqlite
async def test_bad_input_is_refused_by_its_field_and_stores_nothing(world):
    await world.start("twilio")
    before = await stored(world)

    for fields, field in BAD_ENVELOPES:
        assert refusal(await world.request("POST", SEND, world.envelope(**fields))) == (422, field), fields
    for profile, field in BAD_PROFILES:
        assert refusal(await world.request("PUT", ADA, profile)) == (422, field), profile
    for profile, field in BAD_PROFILES[1:]:
        inline = world.envelope(recipient={"id": "new"} | profile)
        assert refusal(await world.request("POST", SEND, inline)) == (422, f"recipient.{field}"), profile
    for body, status, field in BAD_JSON:
        assert refusal(await world.request("POST", SEND, data=io.BytesIO(body))) == (status, field), body[:60]
    for target, field in BAD_TARGETS:
        assert refusal(await verbatim(world, "GET", target)) == (422, field), target
    for wait in ("5", "61s", "-1s"):
        assert refusal(await world.request("POST", f"{SEND}?wait={wait}", world.envelope())) == (422, "wait")
    misplaced = await world.request("POST", "/v1/dead-letters/replay?dry_run=true", {"filter": {}})

    assert refusal(misplaced) == (422, "dry_run")
    assert refusal(await world.request("GET", "/v1/nothing")) == (404, None)
    assert refusal(await world.request("DELETE", BATCH)) == (405, None)
    assert await stored(world) == before


@only_sqlite
async def test_a_body_past_the_limit_is_refused_with_or_without_its_length(world):
    await world.start("twilio")
    start = json.dumps(world.envelope()).encode()

    async def in_chunks(size):
        yield start
        yield b" " * (size - len(start))

    declared = await world.request("POST", SEND, data=io.BytesIO(start.ljust(16 * MIB + 1)))
    streamed = await world.request("POST", SEND, data=in_chunks(16 * MIB + 1))
    profile = await world.request("PUT", ADA, data=io.BytesIO(b"{}".ljust(MIB + 1)))

    assert refusal(declared) == refusal(streamed) == refusal(profile) == (413, "body")
    assert (await stored(world))["notifications"] == []
    assert (await world.request("POST", SEND, data=in_chunks(16 * MIB))).status == 202


@only_sqlite
async def test_a_request_full_of_tiny_items_is_refused(world):
    await world.start("twilio")
    before, filler = await stored(world), b"{}," * (16 * MIB // 3 - 100)
    floods = [
        (SEND, b'{"event_type":"event","recipient_id":"ada","data":{"a":[%b{}]}}', (413, "data")),
        (SEND, b'{"event_type":"event","recipients":[%b{}]}', (422, "recipients")),
        (BATCH, b'{"notifications":[%b{}]}', (422, "notifications")),
    ]

    for path, body, expected in floods:
        assert refusal(await world.request("POST", path, data=io.BytesIO(body % filler))) == expected
    assert await stored(world) == before
