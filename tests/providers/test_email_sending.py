"""What holds for every email API, against its twin."""

import hashlib

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.adapters import adapter_for, settings_for
from tests.support.mail import ADA, CONTENT, EMAIL_APIS, FILE, TOKEN, UNSUBSCRIBE, open_account
from tidings.model.content import Attachment
from tidings.model.errors import Refusal

KEYS = {"ses": "secret_access_key", "postmark": "server_token"}


@pytest.fixture(params=EMAIL_APIS)
async def account(request, clock):
    async with open_account(request.param, clock) as account:
        yield account


async def test_every_part_of_an_email_arrives(account):
    headers = CONTENT.headers | {"X-Shop": "Łódź " * 30 + "x"}

    outcome = await account.send(content=replace(CONTENT, headers=headers), priority="high")

    [got] = account.twin.received
    assert (outcome.kind, outcome.vendor_id, got.to) == ("accepted", got.id, ADA)
    assert [got.message[part] for part in ("subject", "text", "html")] == [CONTENT.subject, CONTENT.text, CONTENT.html]
    assert got.message["from"] == "Tidings Sandbox <sandbox@example.com>"
    assert got.message["tags"] == {"tidings_token": TOKEN}
    digest = hashlib.sha256(FILE.content).hexdigest()
    assert got.message["attachments"] == [
        {"filename": FILE.filename, "content_type": "text/csv", "size": 256, "sha256": digest}
    ]
    assert got.headers["reply-to"] == '"Help, Inc." <help@example.com>'
    assert (got.headers["x-shop"], got.headers["importance"]) == (headers["X-Shop"], "high")
    assert msgspec.json.encode(got)


async def test_an_unsubscribe_url_is_plain_in_the_request(account):
    request = account.adapter.write_request(account.email())
    if account.name == "ses":
        request = msgspec.convert(msgspec.json.decode(request)["Content"]["Raw"]["Data"], bytes)

    assert UNSUBSCRIBE.encode() in request


async def test_the_plainest_email_is_taken(account):
    content = replace(CONTENT, text="", reply_to=None, headers={})

    assert (await account.send(content=content, attachments=(), callback_url=None)).kind == "accepted"
    assert account.twin.received[0].message["tags"] == {}


async def test_a_calendar_invitation_and_a_large_file_are_taken(account):
    files = (Attachment("a.ics", b"BEGIN", "text/calendar; method=REQUEST"), Attachment("b", b"\xff" * 1_500_000))

    assert (await account.send(attachments=files)).kind == "accepted"
    assert [each["size"] for each in account.twin.received[0].message["attachments"]] == [5, 1_500_000]


async def test_text_starts_no_header_and_gives_the_vendor_no_order(account):
    orders = dict.fromkeys(("X-SMTPAPI", "x-mailgun-variables", "X-SES-SOURCE-ARN", "X-PM-Message-Stream"), "{}")
    content = replace(CONTENT, subject="Hi\r\nBcc: eve@example.org", headers=orders | {"X-A": "1\r\nCc: e"})

    await account.send(content=content)

    headers = account.twin.received[0].headers
    assert (headers["subject"], headers["x-a"]) == ("Hi Bcc: eve@example.org", "1 Cc: e")
    assert not headers.keys() & {"bcc", "cc", *map(str.lower, orders)}


async def test_what_cannot_be_sent_makes_no_request_and_suppresses_nobody(account):
    outcomes = [
        await account.send("zoë@example.org"),
        await account.send("ada@example.org\r\nBcc: eve@example.org"),
        await account.send(content=replace(CONTENT, reply_to="nobody")),
        await account.send(content=replace(CONTENT, text="\ud83d")),
    ]

    assert [outcome.kind for outcome in outcomes] == ["vendor", "message", "message", "message"]
    assert all(outcome.local for outcome in outcomes)
    assert account.twin.requests == 0


async def test_a_wrong_key_is_the_vendors_fault(account, clock):
    async with adapter_for(account.twin, clock, **{KEYS.get(account.name, "api_key"): "wrong"}) as adapter:
        outcome = await adapter.send(account.email())

    assert (outcome.kind, outcome.scope, len(account.twin.received)) == ("vendor", "provider", 0)


async def test_a_status_with_no_known_code_is_classed_by_the_default_rules(account):
    expected = {400: "message", 401: "vendor", 403: "vendor", 404: "vendor", 413: "message", 429: "throttled"}
    expected |= {500: "transient", 502: "unknown", 503: "transient", 504: "unknown", 507: "transient"}

    assert {status: (await account.refusal(status=status)).kind for status in expected} == expected


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("ses", "region", "example.com/x"),
        ("ses", "secret_access_key", None),
        ("ses", "topic_arn", "ses-events"),
        ("ses", "configuration_set", None),
        ("ses", "sns_base_url", "localhost"),
        ("sendgrid", "from", "nobody"),
        ("sendgrid", "from", "zoë@example.com"),
        ("sendgrid", "api_key", "SG.1\n2"),
        ("sendgrid", "verification_key", "c2VjcmV0"),
        ("postmark", "callback_password", " "),
        ("postmark", "callback_username", "a:b"),
        ("mailgun", "domain", "example.com/../x"),
        ("mailgun", "signing_key", ""),
        ("resend", "signing_secret", "whsec_"),
        ("resend", "signing_secret", "not base64"),
    ],
)
async def test_a_bad_setting_is_refused_by_its_name(clock, name, field, value):
    async with open_account(name, clock) as account:
        with pytest.raises(msgspec.ValidationError, match=f"^{field}: "):
            settings_for(account.twin.provider_config() | {field: value})


@pytest.mark.parametrize(
    ("name", "allowed", "shown", "barred"),
    [
        (
            "ses",
            {"EmailTags": [{"Name": "shop", "Value": "7"}]},
            ("tags", "shop", "7"),
            {"EmailTags": [{"Name": "tidings_token", "Value": "7"}]},
        ),
        ("sendgrid", {"categories": ["a"]}, ("options", "categories", ["a"]), {"mail_settings": {}}),
        ("postmark", {"TrackOpens": False}, ("options", "track_opens", False), {"Metadata": {}}),
        ("mailgun", {"o:tag": "a"}, ("options", "o:tag", "a"), {"o:tag": "a\r\n"}),
    ],
)
async def test_only_listed_overrides_reach_the_vendor(clock, name, allowed, shown, barred):
    async with open_account(name, clock) as account:
        account.adapter.settings.check_overrides(allowed)
        await account.send(overrides=allowed)

        part, field, value = shown
        assert account.twin.received[0].message[part][field] == value
        with pytest.raises(Refusal):
            account.adapter.settings.check_overrides(barred)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"subject": "a " * 2049}, "subject"),
        ({"reply_to": "a" * 4096 + " <a@example.com>"}, "reply_to"),
        ({"headers": {"X-A": "a" * 4097}}, "headers.X-A"),
        ({"headers": {f"X-{n}": "a" * 4000 for n in range(5)}}, "headers"),
    ],
)
async def test_a_huge_header_is_refused_with_no_request(account, changes, field):
    outcome = await account.send(content=replace(CONTENT, **changes))

    assert (outcome.kind, outcome.message.partition(":")[0], account.twin.requests) == ("message", field, 0)
