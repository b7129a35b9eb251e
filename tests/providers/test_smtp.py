import asyncio
import hashlib
import ssl

import aiosmtplib
import msgspec
import pytest
import uvloop

from tests.support.adapters import adapter_for, delivery, settings_for
from tidings.model.addresses import normal_email
from tidings.model.content import Attachment, EmailContent
from tidings.sandbox import open_sandbox


@pytest.fixture
async def twin(clock):
    async with open_sandbox(["smtp"], clock.now) as vendors:
        yield vendors["smtp"]


@pytest.fixture
async def adapter(twin, clock):
    async with adapter_for(twin, clock) as adapter:
        yield adapter


@pytest.fixture
def mail(clock):
    def build(to="ada@example.org", **content):
        return delivery(clock, "email", to, EmailContent(**{"subject": "Hi", "text": "Hello"} | content))

    return build


@pytest.fixture
def send_once(twin, clock, mail):
    async def send(message=None, **settings):
        async with adapter_for(twin, clock, **settings) as adapter:
            return await adapter.send(message or mail())

    return send


async def test_an_email_arrives_as_it_was_written(twin, adapter, mail):
    content = {"subject": "D'Arcy & Bo, Łódź", "text": ".\n.hidden\n..\nRSET\n語", "html": "<p>Hi</p>\n.\n"}

    outcome = await adapter.send(mail(**content, reply_to="help@example.com"))

    [got] = twin.received
    assert (outcome.kind, outcome.status, outcome.vendor_id) == ("accepted", 250, got.headers["message-id"])
    assert got.id in outcome.message
    assert {key: got.message[key] for key in content} == content
    assert (got.to, got.message["from"]) == ("ada@example.org", "Tidings Sandbox <sandbox@example.com>")
    assert got.headers["reply-to"] == "help@example.com"


async def test_the_largest_attachment_arrives_whole_under_its_name(twin, adapter, mail):
    message, content = mail(), bytes(range(256)) * 40_960
    message.attachments = (Attachment('Rechnung "März" 請求書.pdf', content, "application/pdf"),)

    assert (await adapter.send(message)).kind == "accepted"

    assert twin.received[0].message["text"] == "Hello"
    assert twin.received[0].message["attachments"] == [
        {
            "filename": 'Rechnung "März" 請求書.pdf',
            "content_type": "application/pdf",
            "size": 10 * 2**20,
            "sha256": hashlib.sha256(content).hexdigest(),
        }
    ]


@pytest.mark.parametrize("options", [{"tls": "implicit"}, {"tls": "none", "auth": False}, {"auth": False}])
async def test_each_kind_of_relay_takes_mail(twin, send_once, options):
    await twin.restart(**options)

    assert (await send_once()).kind == "accepted"
    assert (twin.received[0].message["text"], twin.received[0].message["html"]) == ("Hello", None)


def test_it_all_works_on_uvloop(clock, mail):
    async def send_around_a_hang_up():
        async with open_sandbox(["smtp"]) as vendors, adapter_for(vendors["smtp"], clock) as adapter:
            first = await adapter.send(mail(html="x" * 300_000))
            vendors["smtp"].hang_up()
            return first.kind, (await adapter.send(mail())).kind

    assert uvloop.run(send_around_a_hang_up()) == ("accepted", "accepted")


async def test_many_emails_share_a_few_connections(twin, clock, mail):
    addresses = [f"user{n}@example.org" for n in range(30)]

    async with adapter_for(twin, clock, concurrency="3") as adapter:
        await asyncio.gather(*(adapter.send(mail(to, text=to)) for to in addresses))

    assert twin.connections == 3
    assert {got.to: got.message["text"] for got in twin.received} == {to: to for to in addresses}


async def test_a_refused_recipient_does_not_cost_the_connection(twin, adapter, mail):
    twin.misbehave(code="5.1.1 No such user", to="gone@example.org")

    gone, fine = await adapter.send(mail("gone@example.org")), await adapter.send(mail())

    assert (gone.kind, gone.status, gone.code, gone.message) == (
        "destination",
        550,
        "5.1.1",
        "5.1.1 No such user",
    )
    assert (fine.kind, twin.connections, [got.to for got in twin.received]) == (
        "accepted",
        1,
        ["ada@example.org"],
    )


@pytest.mark.parametrize("turns", range(5))
async def test_a_connection_closed_while_idle_is_no_failure_however_late_it_shows(twin, adapter, mail, turns):
    await adapter.send(mail())
    twin.hang_up()
    for _ in range(turns):
        await asyncio.sleep(0)

    assert (await adapter.send(mail())).kind == "accepted"
    assert (twin.connections, len(twin.received)) == (2, 2)


async def test_a_long_idle_connection_is_not_trusted(twin, adapter, mail, clock):
    for idle, connections in [(0, 1), (59, 1), (59, 1), (61, 2)]:
        clock.advance(idle)
        await adapter.send(mail())
        assert twin.connections == connections


async def test_a_lost_250_is_unknown_and_the_resend_is_the_same_message(twin, adapter, mail, clock):
    await adapter.send(mail())
    twin.misbehave("lose_reply", times=1)
    message = mail(html="<p>Hi</p>")

    lost = await adapter.send(message)
    assert (lost.kind, len(twin.received)) == ("unknown", 2)
    clock.advance(30)
    await adapter.send(message)

    assert twin.received[1].message["raw"] == twin.received[2].message["raw"]


@pytest.mark.parametrize(("stage", "kind"), [("rcpt", "transient"), ("dot", "unknown")])
async def test_a_timeout_is_unknown_only_after_the_final_dot(twin, clock, mail, stage, kind):
    await twin.restart(refuse_at=stage, tls="none")
    twin.misbehave("hang", times=1)

    async with adapter_for(twin, clock, timeout="400ms", concurrency="1") as adapter:
        hung, after = await adapter.send(mail()), await adapter.send(mail())

    assert (hung.kind, hung.timed_out, after.kind, len(twin.received)) == (kind, True, "accepted", 1)


@pytest.mark.parametrize("stage", ["rcpt", "dot"])
@pytest.mark.parametrize(("mode", "kind"), [("fail", "transient"), ("throttle", "throttled")])
async def test_sending_goes_on_after_an_outage_or_a_throttle(twin, adapter, mail, stage, mode, kind):
    await twin.restart(refuse_at=stage)
    twin.misbehave(mode, times=1)

    first, second = await adapter.send(mail()), await adapter.send(mail())

    assert (first.kind, first.scope, second.kind, len(twin.received)) == (kind, "provider", "accepted", 1)


async def test_a_relay_that_is_down_is_transient(twin, adapter, mail):
    await adapter.send(mail())
    await twin.stop()

    assert (await adapter.send(mail())).kind == "transient"


@pytest.mark.parametrize(
    ("options", "settings", "reason"),
    [
        ({}, {"password": "wrong-password"}, "credentials invalid"),
        ({}, {"username": None, "password": None}, "Authentication required"),
        ({}, {"ca_file": None}, "certificate"),
        ({"tls": "implicit"}, {"ca_file": None}, "certificate"),
        ({}, {"tls": "implicit"}, "SSL"),
        ({}, {"tls": "none"}, "AUTH"),
        ({"auth": False}, {"tls": "none"}, "STARTTLS"),
        ({"tls": "none"}, {"tls": "starttls"}, "STARTTLS"),
        ({"fqdn_ehlo": True}, {"ehlo_name": "9c1e77ab"}, "fully-qualified"),
    ],
)
async def test_a_wrong_set_up_is_our_fault_and_not_the_recipients(twin, send_once, options, settings, reason):
    await twin.restart(**options)

    outcome = await send_once(**settings)

    assert (outcome.kind, outcome.scope, len(twin.received)) == ("vendor", "provider", 0)
    assert reason in outcome.message
    assert "wrong-password" not in outcome.message


@pytest.mark.parametrize("settings", [{}, {"ehlo_name": "app.example.com"}])
async def test_the_ehlo_name_is_fully_qualified_by_default_or_by_choice(twin, send_once, settings):
    await twin.restart(fqdn_ehlo=True)

    assert (await send_once(**settings)).kind == "accepted"


async def test_a_non_ascii_local_part_goes_by_smtputf8(twin, adapter, mail):
    assert (await adapter.send(mail("zoë@example.org"))).kind == "accepted"
    assert twin.received[0].to == twin.received[0].headers["to"] == "zoë@example.org"


async def test_without_smtputf8_only_a_non_ascii_local_part_fails(twin, adapter, mail):
    await twin.restart(smtputf8=False)

    zoe = await adapter.send(mail(normal_email("zoë@example.org")))
    await adapter.send(mail(normal_email("ida@grün.example"), subject="Grüße", text="Grüße"))

    assert (zoe.kind, zoe.scope, zoe.local) == ("vendor", "destination", True)
    assert "SMTPUTF8" in zoe.message
    assert ([got.to for got in twin.received], twin.connections) == (["ida@xn--grn-ioa.example"], 1)


async def test_an_email_over_the_servers_size_is_not_sent(twin, adapter, mail):
    await twin.restart(size_limit=2000)

    outcome = await adapter.send(mail(text="x" * 2000))

    assert (outcome.kind, outcome.local, twin.requests) == ("message", True, 0)
    assert "2,000" in outcome.message


@pytest.mark.parametrize("fields", [{"reply_to": "nobody"}, {"to": "a@example.org>\r\nRCPT TO:<b@example.org"}])
async def test_a_malformed_address_is_refused_before_connecting(twin, adapter, mail, fields):
    outcome = await adapter.send(mail(**fields))

    assert (outcome.kind, outcome.local, twin.connections) == ("message", True, 0)


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"Subject: a\nb\r\n\r\nHi\r\n", 550),
        ("Subject: Łódź\r\n\r\nHi\r\n".encode(), 550),
        (b"Subject: a\r\n\r\n" + b"x" * 1100 + b"\r\n", 500),
    ],
    ids=["bare LF", "raw UTF-8 header", "long line"],
)
async def test_the_twin_refuses_a_malformed_message(twin, data, status):
    config = twin.provider_config()
    login = {key: config[key] for key in ("port", "username", "password")}
    tls = ssl.create_default_context(cafile=config["ca_file"])
    async with aiosmtplib.SMTP(hostname=config["host"], local_hostname="a.test", tls_context=tls, **login) as smtp:
        await smtp.mail("hi@example.com")
        await smtp.rcpt("ada@example.org")
        await smtp.execute_command(b"DATA")
        smtp.protocol.write(data + b".\r\n")

        assert ((await smtp.protocol.read_response()).code, len(twin.received)) == (status, 0)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"from": "Acme"}, "from"),
        ({"host": "smtp.example.com:587"}, "host"),
        ({"host": "smtps://smtp.example.com"}, "host"),
        ({"host": "smtp..example.com"}, "host"),
        ({"port": "70000"}, "port"),
        ({"tls": "ssl"}, "tls"),
        ({"username": "me"}, "password"),
        ({"password": "hush"}, "username"),
        ({"ehlo_name": "my host"}, "ehlo_name"),
        ({"ca_file": "no-such-file.pem"}, "ca_file"),
    ],
)
def test_a_bad_setting_is_refused_by_name(changes, field):
    with pytest.raises(msgspec.ValidationError, match=rf"^{field}: |\$\.{field}`"):
        settings_for({"type": "smtp", "host": "smtp.example.com", "from": "hi@example.com"} | changes)
