import asyncio
import json
import logging
import threading
from urllib.parse import urlsplit

import pytest
import requests
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.conftest import Shell
from tests.support.adapters import adapter_for, delivery, settings_for
from tidings.model.content import ChatContent
from tidings.model.errors import Refusal
from tidings.providers.kit.apprise_target import service_for
from tidings.sandbox import open_sandbox

HELLO = ChatContent("World", "Hello")
NTFY = "ntfy://tk_secret@chat.example/{id}"
SLACK = "slack://xoxb-1234-1234-4ddbc191d40ee098cbaae6f3523ada2d/{id}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/{id}"
DISCORD = f"discord://{'1' * 18}/{'t' * 64}"


@pytest.fixture
async def ntfy(clock):
    async with open_sandbox(["apprise"], clock.now) as vendors:
        yield vendors["apprise"]


@pytest.fixture
def send(ntfy, clock):
    async def send(content=HELLO, to="ada", **settings):
        async with adapter_for(ntfy, clock, **settings) as adapter:
            return await adapter.send(delivery(clock, "chat", to, content))

    return send


@pytest.fixture
async def hosted(monkeypatch):
    """Stands for every hosted service: whatever `requests` sends comes to this loopback server."""

    async def receive(request):
        receive.bodies.append(json.loads(await request.read()))
        return web.json_response(receive.reply, status=receive.status, headers={"Retry-After": "30"})

    receive.bodies, receive.status, receive.reply = [], 200, {"ok": True, "channel": "C1"}
    runner = web.ServerRunner(web.Server(receive, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    plain_send = requests.Session.send

    def send_to_loopback(session, request, **options):
        request.url = f"http://127.0.0.1:{runner.addresses[0][1]}{urlsplit(request.url).path}"
        return plain_send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", send_to_loopback)
    yield receive
    await runner.cleanup()


def settings(url):
    return settings_for({"type": "apprise", "url": url})


async def test_a_message_goes_to_the_recipients_id_or_to_the_fixed_target(ntfy, send):
    assert (await send()).kind == (await send(to="", url=ntfy.target("ops"))).kind == "accepted"
    assert [got.message for got in ntfy.received] == [
        {"topic": topic, "title": "Hello", "message": "World"} for topic in ("ada", "ops")
    ]
    assert (settings(NTFY).needs_chat_id, settings(DISCORD).needs_chat_id) == (True, False)


@pytest.mark.parametrize(
    ("status", "kind", "scope"),
    [
        (302, "vendor", "provider"),
        (400, "message", "destination"),
        (401, "vendor", "provider"),
        (403, "vendor", "destination"),
        (404, "vendor", "destination"),
        (429, "throttled", "provider"),
        (500, "unknown", "provider"),
        (503, "transient", "provider"),
    ],
)
async def test_a_failure_is_classed_by_its_status_and_not_retried(ntfy, send, status, kind, scope):
    ntfy.misbehave(status=status)
    outcome = await send(url=ntfy.target("{id}") + "?retry=3&wait=0&optional=yes")
    assert (outcome.kind, outcome.scope, outcome.status, ntfy.requests) == (kind, scope, status, 1)


async def test_discord_does_not_wait_and_send_again_by_itself(send, hosted):
    hosted.status = 429
    outcome = await send(url=DISCORD)
    assert (outcome.kind, outcome.retry_after, len(hosted.bodies)) == ("throttled", 30, 1)


async def test_a_refusal_inside_a_200_is_unknown(send, hosted):
    hosted.reply = {"ok": False, "error": "channel_not_found"}
    outcome = await send(url=SLACK, to="#gone")
    assert (outcome.kind, outcome.scope) == ("unknown", "destination")


@pytest.mark.parametrize(
    ("url", "to", "text", "arrives_as"),
    [
        (SLACK, "#ops", "<!channel> <https://a.example|b>", "&lt;!channel&gt; &lt;https://a.example|b&gt;"),
        (TELEGRAM, "-1001", "<b>x</b>", "&lt;b&gt;x&lt;/b&gt;"),
        (DISCORD, "", "x@everyone <@&1> a@b.example", "x@\u200beveryone <@\u200b&1> a@b.example"),
        ("mmost://chat.example/" + "t" * 26, "", "@channel", "@\u200bchannel"),
        ("gchat://space/key/token", "", "<users/all>", "&lt;users/all&gt;"),
    ],
)
async def test_users_text_is_neither_markup_nor_a_mention(send, hosted, url, to, text, arrives_as):
    assert (await send(ChatContent(text), to, url=url)).kind == "accepted"
    (body,) = hosted.bodies
    assert arrives_as in json.dumps(body, ensure_ascii=False)


async def test_a_long_message_is_cut_rather_than_split(send, hosted):
    await send(ChatContent("x" * 5000), url=DISCORD + "?overflow=split")
    assert [len(body["content"]) for body in hosted.bodies] == [2000]


async def test_an_empty_message_or_an_id_that_no_longer_fits_is_not_sent(ntfy, send):
    outcomes = [await send(ChatContent(" ")), await send(to="a,b")]
    assert [(each.kind, each.local) for each in outcomes] == [("message", True), ("vendor", True)]
    assert ntfy.requests == 0


async def test_hung_calls_hold_neither_the_loop_nor_more_threads_than_allowed(ntfy, clock):
    ntfy.misbehave("hang")
    before = set(threading.enumerate())
    async with adapter_for(ntfy, clock, concurrency=2, timeout="1s") as adapter:
        outcomes = await asyncio.gather(*(adapter.send(delivery(clock, "chat", "ada", HELLO)) for _ in range(6)))
        started = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("apprise")]
    assert (len(started), {outcome.timed_out for outcome in outcomes}) == (2, {True})
    assert ntfy.requests >= 2


async def test_no_log_holds_the_token_the_target_or_the_text(ntfy, send, caplog):
    caplog.set_level(1)
    ntfy.misbehave(status=400)
    await send(ChatContent("private words"), url=ntfy.target("{id}"))
    assert ntfy.requests == 1
    assert [record for record in caplog.records if record.name.startswith(("apprise", "urllib3.conn"))] == []
    logging.getLogger("urllib3.connectionpool").debug("from another user of requests")
    assert "from another user" in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "{id}://chat.example/a",
        "json://{id}/a",
        "json://chat.{id}/a",
        "json://chat.example{id}",
        "json://chat.example:{id}/a",
        "json://user:{id}@chat.example/a",
        "ntfy://{id}",
        "ntfy://chat.example/{id}/{id}",
        "ntfy://chat.example/a?click={id}",
        "mailto://user:secret@mail.example?smtp={id}",
        "discord://1234/{id}",
        "ntfy://chat.example/ops/{id}",
        "ntfy://secret@chat.example/a/b",
        "nothing://secret@chat.example",
        "secret",
    ],
)
def test_a_url_is_refused_unless_it_has_one_target_and_the_id_can_be_nothing_else(url):
    with pytest.raises(ValueError, match=r"^url: ") as refusal:
        settings(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "chat_id"),
    [
        (SLACK, "#ops"),
        (SLACK, "@U0123ABCD"),
        (TELEGRAM, "-1001234567890"),
        (TELEGRAM, "@channel_name"),
        (TELEGRAM, "-100123:7"),
        (SLACK, "ada@example.com"),
        ("rocket://user:pass@chat.example/{id}", "#ops"),
        ("matrixs://user:pass@chat.example/{id}", "!room:chat.example"),
        ("mmost://chat.example/token?to={id}", "town-square"),
        ("json://chat.example/hooks/{id}", "u.1"),
    ],
)
def test_a_services_own_ids_are_taken(url, chat_id):
    assert settings(url).check_chat_id(chat_id) is None


@pytest.mark.parametrize("url", [NTFY, SLACK, TELEGRAM, "json://chat.example/hooks/{id}"])
@pytest.mark.parametrize("chat_id", ["", "..", "a/b", "a,b", "a b", "a%2Fb", "a?to=b", "a&to=b", "a;b", "a\n", "é"])
def test_an_id_cannot_add_a_target_or_a_parameter(url, chat_id):
    with pytest.raises(Refusal):
        settings(url).check_chat_id(chat_id)


@pytest.mark.parametrize("url", [TELEGRAM, "mmost://chat.example/token?to={id}"])
@pytest.mark.parametrize("chat_id", ["a.b:c", "+"])
def test_an_id_that_the_service_would_drop_for_its_default_target_is_refused(url, chat_id):
    with pytest.raises(Refusal):
        settings(url).check_chat_id(chat_id)


@given(st.text("ab1@#!+-.:=/,%2F?& ", max_size=8))
def test_an_id_is_refused_or_is_the_only_topic_on_the_same_host(chat_id):
    try:
        service = service_for(NTFY, chat_id)
    except Refusal:
        return
    assert (service.host, service.token, service.topics) == ("chat.example", "tk_secret", [chat_id])


def test_without_the_extras_dev_starts_and_check_names_the_one_it_needs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(dict.fromkeys(['apprise', 'botocore', 'requests', 'urllib3']))"
    )
    (tmp_path / "tidings.yaml").write_text(f"providers:\n  team: {{type: apprise, url: '{NTFY}'}}")
    shell = Shell(tmp_path)
    shell.environment["PYTHONPATH"] = str(tmp_path)

    with shell.stack:
        assert {"apprise", "ses", "webpush"} & shell.start("dev").call("GET", "/v1/sandbox").keys() == {"webpush"}
    assert "`chat`, which installs apprise; run `pip install apprise`" in shell.run("check").stderr
    assert '"apprise"' in shell.ok("schema")
