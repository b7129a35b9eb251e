"""RFC 8058, from the headers on the wire to the send that is stopped."""

import asyncio
import re

import aiohttp

from tests.api.links import choices, link, reaching, start_shop
from tests.support.marks import only_postgres, only_sqlite
from tests.support.world import DAY, HOUR, TEMPLATE

ONE_CLICK = {"List-Unsubscribe": "One-Click"}


async def click(world, path, **options):
    return await world.request("POST", path, key=None, allow_redirects=False, **{"data": ONE_CLICK} | options)


def raw_headers(mail):
    return re.sub(r"\r\n[ \t]+", " ", mail.message["raw"].partition("\r\n\r\n")[0]).split("\r\n")


async def mailed_link(world, **fields):
    await world.notify(event_type="news", **fields)
    (header,) = (each for each in raw_headers(world.smtp.received[-1]) if each.startswith("List-Unsubscribe:"))
    return re.fullmatch(rf"List-Unsubscribe: <{world.url}(/unsubscribe/[A-Za-z0-9_-]+)>", header)[1]


@only_sqlite
async def test_the_headers_are_plain_on_ordinary_mail_however_long_and_absent_on_required_mail(world):
    await start_shop(world)
    longest = "ü" * 255
    await world.add(longest)

    path = await mailed_link(world, recipient_id=longest)
    await world.notify(event_type="security")

    ordinary, required = map(raw_headers, world.smtp.received)
    assert len(path) > 700
    assert "List-Unsubscribe-Post: List-Unsubscribe=One-Click" in ordinary
    assert [each for each in required if each.lower().startswith("list-unsubscribe")] == []
    assert (await click(world, path)).status == 200
    assert await world.status(await world.notify(event_type="news", recipient_id=longest)) == "suppressed: preference"


async def test_one_click_stops_that_category_by_email_and_what_was_scheduled(world):
    await start_shop(world)
    scheduled = await world.notify(event_type="orders", channels=["email"], send_at=world.time_in(HOUR))

    replies = await asyncio.gather(*(click(world, link(world, "unsubscribe", "orders")) for _ in range(4)))
    await world.restart()
    await world.advance(DAY)

    assert {(each.status, "Set-Cookie" in each.headers) for each in replies} == {(200, False)}
    assert await world.status(scheduled) == "suppressed: preference"
    assert await reaching(world) == {"sms:orders", "email:news", "email:security", "sms:security"}
    assert await choices(world) == [("preference", "orders", "email", False, "unsubscribe link")]


@only_sqlite
async def test_any_body_will_do(world):
    await start_shop(world)
    multipart = aiohttp.FormData(ONE_CLICK, default_to_multipart=True)

    for name, body in {"form": ONE_CLICK, "multipart": multipart, "none": None, "junk": b"\xff" * 200_000}.items():
        await world.add(name)
        assert (await click(world, link(world, "unsubscribe", recipient_id=name), data=body)).status == 200
        assert await world.status(await world.notify(event_type="news", recipient_id=name)) == "suppressed: preference"


@only_sqlite
async def test_a_link_scanner_changes_nothing(world):
    await start_shop(world)

    for kind in ("unsubscribe", "preferences"):
        for method in ("GET", "HEAD"):
            target = link(world, kind) + "?List-Unsubscribe=One-Click&everything=off"
            assert (await world.request(method, target, key=None)).status == 200

    assert await choices(world) == []
    assert "<button" in await world.call("GET", link(world, "unsubscribe"), key=None)
    await click(world, link(world, "unsubscribe"))
    assert "You are unsubscribed" in await world.call("GET", link(world, "unsubscribe"), key=None)


@only_sqlite
async def test_required_mail_cannot_be_switched_off_and_the_page_is_offered(world):
    await start_shop(world)

    reply = await click(world, link(world, "unsubscribe", "security"))

    assert (reply.status, await choices(world)) == (409, [])
    assert "cannot be switched off" in reply.body
    assert f'href="..{link(world, "preferences", "security")}"' in reply.body


async def test_someone_with_only_a_one_off_address_can_unsubscribe(world):
    await start_shop(world)
    guest = {"recipient_id": "guest", "to": {"email": "guest@example.com"}}
    path = await mailed_link(world, **guest)

    replies = await asyncio.gather(*(click(world, path) for _ in range(3)))

    assert {each.status for each in replies} == {200}
    assert await reaching(world, **guest) == {"email:orders", "email:security"}
    assert await reaching(world, **guest | {"recipient_id": "another_id"}) == {"email:orders", "email:security"}
    assert "email:news" in await reaching(world, **guest | {"to": {"email": "another.guest@example.com"}})
    assert "You are unsubscribed" in await world.call("GET", path, key=None)


async def test_the_link_in_a_text_switches_off_texts_and_not_email(world):
    await world.start(
        "twilio smtp", templates={"code": TEMPLATE | {"sms": {"body": "{{ unsubscribe_url }}"}}}, receipts=True
    )
    await world.notify()

    page = await world.call("POST", world.twilio.received[0].message["Body"].removeprefix(world.url), key=None)

    assert "no more texts" in page
    assert await world.calls(await world.notify()) == ["smtp accepted"]


async def test_someone_erased_keeps_each_opt_out_and_is_not_brought_back(world):
    await start_shop(world)
    await world.call("PATCH", "/v1/recipients/ada/preferences", {"channels": {"sms": False}})
    await world.call("DELETE", "/v1/recipients/ada")

    replies = await asyncio.gather(*(click(world, link(world, "unsubscribe", name)) for name in ("news", "orders")))
    old_tab = {"on": "sms:", "was_off": "sms:", "timezone": "Europe/Vienna"}
    page = await world.call("POST", link(world, "preferences"), key=None, data=old_tab)

    assert {each.status for each in replies} == {200}
    assert "Your details have been deleted" in page
    assert (await world.request("GET", "/v1/recipients/ada")).status == 404
    assert (await world.request("POST", "/v1/notifications", world.envelope())).status == 410
    assert "Vienna" not in str([tuple(row) for row in await world.store.fetch("SELECT * FROM erased")])
    await world.add("ada")
    assert await reaching(world) == {"email:security", "sms:security"}


@only_sqlite
async def test_a_forged_or_cut_off_link_gets_a_page_and_changes_nothing(world):
    await start_shop(world)
    token = link(world, "unsubscribe").rpartition("/")[2]
    forged = ("B" if token[0] == "A" else "A") + token[1:]

    for wrong in (forged, "語", "%00", token + "AAAA", *(token[:length] for length in range(1, len(token), 3))):
        for method, kind in (("GET", "preferences"), ("POST", "preferences"), ("POST", "unsubscribe")):
            reply = await world.request(method, f"/{kind}/{wrong}", key=None, data={"everything": "off"})
            assert (reply.status, "This link does not work" in reply.body) == (404, True), wrong

    assert await choices(world) == []


@only_postgres
async def test_what_could_not_be_written_is_not_acknowledged(world, cluster):
    await start_shop(world)
    await world.settle()
    cluster.stop()

    failed = await click(world, link(world, "unsubscribe"))
    cluster.start()

    assert (failed.status, failed.headers["Retry-After"]) == (503, "1")
    assert "Please try again" in failed.body
