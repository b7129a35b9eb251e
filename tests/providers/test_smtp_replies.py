import asyncio
from contextlib import asynccontextmanager
from typing import get_args

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.adapters import adapter_for, delivery, settings_for
from tidings.model.content import EmailContent
from tidings.providers.kit.smtp_pool import Stage
from tidings.providers.kit.transport import Transport
from tidings.providers.smtp import Adapter, read_refusal
from tidings.sandbox import open_sandbox

REPLIES = """
connect  vendor       provider     451 Authentication failed: Maximum credits exceeded
dot      vendor       provider     550 5.4.5 Daily user sending limit exceeded
dot      throttled    provider     421 4.7.28 Unusual rate of mail
dot      throttled    provider     454 Throttling failure: Maximum sending rate exceeded
connect  throttled    provider     421 Too many concurrent SMTP connections; please try again later
rcpt     throttled    destination  450 4.2.1 The user is receiving mail too quickly
rcpt     transient    destination  452 4.2.2 Over quota
rcpt     transient    destination  450 4.1.1 Recipient address rejected: User unknown
dot      transient    provider     451 4.3.0 Queue file write error
connect  transient    provider     454 4.7.0 TLS not available
connect  vendor       provider     554 No service
connect  vendor       provider     535 5.7.8 Bad credentials
mail     vendor       provider     550 5.1.1 User unknown
mail     message      destination  552 Message size exceeds fixed limit
rcpt     destination  destination  550 5.1.1 <sender@example.org>: Recipient address rejected
rcpt     destination  destination  550 5.1.2 No such domain
rcpt     destination  destination  501 5.1.3 Bad syntax
rcpt     destination  destination  551 5.1.6 Moved
rcpt     destination  destination  550 5.1.10 Null MX
rcpt     destination  destination  556 Domain does not accept mail
rcpt     destination  destination  550 5.2.1 The account is disabled
rcpt     destination  destination  550 No such user here
rcpt     destination  destination  550 User unknown in relay recipient table
rcpt     transient    destination  550 5.2.1 <disabled@example.org> is receiving mail too fast
dot      transient    destination  552 5.2.2 Mailbox full
rcpt     transient    provider     552 Too many recipients
rcpt     message      destination  552 5.2.3 Too long for this mailbox
dot      message      destination  552 5.3.4 Too big
dot      message      destination  554 5.6.0 Bad content
rcpt     vendor       destination  553 5.6.7 Non-ASCII addresses not permitted
rcpt     vendor       provider     550 5.1.1 <hi@example.com>: Sender address rejected: User unknown
rcpt     vendor       provider     550 Unknown user; Sender verify failed
rcpt     vendor       provider     553 5.1.8 Domain does not exist
rcpt     vendor       provider     554 5.7.1 User unknown or not permitted
rcpt     vendor       provider     550 Relay not permitted
rcpt     vendor       provider     530 Authentication required
dot      vendor       provider     550 5.7.26 Unauthenticated email is not accepted
dot      vendor       provider     554 Message rejected: Email address is not verified
rcpt     message      destination  550 Mailbox unavailable
rcpt     message      destination  550 5.1.11 Unlisted
dot      message      destination  550 5.1.1 User unknown
"""


@pytest.mark.parametrize("row", REPLIES.strip().splitlines())
def test_a_reply_is_classed_by_its_stage_codes_and_words(row):
    stage, kind, scope, status, text = row.split(maxsplit=4)

    outcome = read_refusal(stage, int(status), text)

    assert (outcome.kind, outcome.scope, outcome.status, outcome.message) == (kind, scope, int(status), text)


@given(
    st.sampled_from(get_args(Stage)),
    st.integers(-1, 999) | st.sampled_from([450, 550, 556]),
    st.sampled_from(["", "5.1.1 ", "No such user "]),
    st.text(st.characters()),
)
def test_only_a_permanent_refusal_of_the_recipient_suppresses_an_address(stage, status, start, text):
    outcome = read_refusal(stage, status, start + text)

    assert outcome.kind != "destination" or (stage == "rcpt" and status // 100 == 5)
    assert outcome.kind != "unknown" or stage == "dot"


@asynccontextmanager
async def scripted_relay(clock, *scripts):
    """Each connection gives one script's replies in turn, and then hangs up. Yields a way to send."""
    waiting = list(scripts)

    async def handle(reader, writer):
        for reply in waiting.pop(0):
            writer.write(reply + b"\r\n")
            await (reader.readuntil(b"\r\n.\r\n") if reply.startswith(b"354") else reader.readline())
        writer.close()

    def accept(reader, writer):
        sessions.create_task(handle(reader, writer))

    async with asyncio.TaskGroup() as sessions, await asyncio.start_server(accept, "127.0.0.1", 0) as server:
        address = {"host": "127.0.0.1", "port": server.sockets[0].getsockname()[1], "tls": "none"}
        adapter = Adapter(settings_for({"type": "smtp", "from": "hi@example.com"} | address), Transport(), clock)
        content = EmailContent("Hi", text="Hello")
        yield lambda: adapter.send(delivery(clock, "email", "ada@example.org", content))
        await adapter.close()


TO_THE_DOT = [b"220 ready", b"250-relay\r\n250 SIZE", b"250 ok", b"250 ok", b"354 go on"]


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        *((TO_THE_DOT[:n], "transient") for n in range(len(TO_THE_DOT))),
        (TO_THE_DOT, "unknown"),
        ([b"HTTP/1.1 400 Bad Request"], "transient"),
        ([b"554 go away"], "vendor"),
        ([*TO_THE_DOT[:4], b"250 out of step"], "transient"),
        ([*TO_THE_DOT, b"nonsense"], "unknown"),
        ([*TO_THE_DOT, b"250 " + b"x" * 50_000], "unknown"),
        ([*TO_THE_DOT, b"550 ung\xfcltig"], "message"),
        ([*TO_THE_DOT, b"250-f\xfcr\r\n250 Sie"], "accepted"),
        ([b"220 ready", b"502 no EHLO here", b"250 relay", *TO_THE_DOT[2:], b"250 ok"], "accepted"),
    ],
)
async def test_whatever_a_server_says_or_wherever_it_stops_there_is_an_outcome(clock, script, kind):
    async with scripted_relay(clock, script) as send:
        outcome = await send()

    assert msgspec.json.decode(msgspec.json.encode(outcome))["kind"] == kind


async def test_a_kept_connection_that_has_carried_enough_is_replaced(clock):
    one_message = [*TO_THE_DOT, b"250 ok"]

    async with scripted_relay(clock, [*one_message, b"421 4.7.0 Too many messages"], one_message) as send:
        assert [(await send()).kind for _ in range(2)] == ["accepted", "accepted"]


async def test_a_huge_subject_is_not_sent(clock):
    async with open_sandbox(["smtp"], clock.now) as twins, adapter_for(twins["smtp"], clock) as adapter:
        outcome = await adapter.send(delivery(clock, "email", "ada@example.com", EmailContent("a" * 4097, text="Hi")))

    assert (outcome.kind, outcome.message) == ("message", "subject: is longer than 4,096 characters")
