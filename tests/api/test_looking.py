from tests.api.helpers import SEND, quoted, refusal, verbatim

AWKWARD_IDS = ["a/b", "a%2Fb", "100%", "a b+c", "語?#🎉", "..", "batch", "cancel", "null", "'\"\\", "é" * 255]


async def test_a_status_pages_through_its_recipients_and_counts_them_all(world):
    await world.start("twilio")
    reachable = [{"id": name, "phone": "+12025550143"} for name in ("B", "a", "a b", "é", "Z")]
    sent = await world.notify(recipients=[*reachable, {"id": "no phone"}])

    pages, cursor = [], ""
    while cursor is not None:
        pages.append(await world.call("GET", f"{SEND}/{sent}", params={"limit": 2, "cursor": cursor}))
        cursor = pages[-1]["next_cursor"]
    (one,) = (await world.call("GET", f"{SEND}/{sent}", params={"recipient_id": "no phone"}))["recipients"]

    seen = [each["recipient_id"] for page in pages for each in page["recipients"]]
    assert sorted(seen) == ["B", "Z", "a", "a b", "no phone", "é"]
    assert [page["counts"] for page in pages] == [{"accepted": 5, "dead": 1}] * 3
    assert (one["status"], one["reason"], one["done"]) == ("dead", "no_destination", True)
    assert refusal(await world.request("GET", f"{SEND}/unknown")) == (404, "notification_id")


async def test_every_filter_narrows_a_search(world):
    await world.start("twilio smtp", workflows={"receipt": {"template": "code", "channels": ["email"]}})
    await world.add("bo")
    await world.notify(notification_id="text", channels=["sms"])
    await world.advance(10)
    middle = world.time_in(0)
    await world.notify(notification_id="mail", event_type="receipt", recipient_id="bo")
    await world.advance(10)
    await world.notify(notification_id="later", channels=["sms"], send_at=world.time_in(60))

    async def found(**criteria):
        return [each["notification_id"] for each in (await world.call("GET", SEND, params=criteria))["items"]]

    assert await found() == ["later", "mail", "text"]
    assert await found(ids=["text", "mail"]) == ["mail", "text"]
    assert await found(recipient_id="bo") == ["mail"]
    assert await found(event_type="event") == ["later", "text"]
    assert await found(status="queued") == ["later"]
    assert await found(channel="email") == ["mail"]
    assert await found(provider="twilio") == ["text"]
    assert await found(provider="%") == await found(provider="twili_") == []
    assert await found(since=middle) == ["later", "mail"]
    assert await found(until=middle) == ["text"]
    assert await found(since=middle, event_type="event") == ["later"]
    assert await found(since="0001-01-01T00:00:00+23:59", until="9999-12-31T23:59:59-23:59") == await found()


async def test_paging_has_no_gaps_or_repeats_while_more_arrive(world):
    await world.start("twilio")
    sent = await world.post_many([{}] * 10)

    seen, cursor = [], ""
    while cursor is not None:
        page = await world.call("GET", SEND, params={"limit": 3, "cursor": cursor})
        seen += [each["notification_id"] for each in page["items"]]
        cursor = page["next_cursor"]
        await world.post_many([{}] * 2)

    assert seen == sent[::-1]


async def test_an_id_may_hold_any_printable_character(world):
    await world.start("twilio")

    for name in AWKWARD_IDS:
        created = await verbatim(world, "PUT", f"/v1/recipients/{quoted(name)}", json={"phone": "+12025550143"})
        await world.post(notification_id=name, recipient_id=name, send_at=world.time_in(60))
        cancelled = await verbatim(world, "POST", f"{SEND}/{quoted(name)}/cancel")
        report = await verbatim(world, "GET", f"{SEND}/{quoted(name)}")
        (found,) = (await world.call("GET", SEND, params={"recipient_id": name}))["items"]

        assert created["id"] == report["notification_id"] == found["notification_id"] == name
        assert (cancelled["cancelled"], report["counts"]) == (1, {"cancelled": 1})
    assert (await world.history("batch"))["recipient_id"] == "batch"


async def test_attempt_keys_do_not_collide_when_ids_hold_colons(world):
    await world.start("twilio")
    identities = [("a:sms:b", "c"), ("a", "b:sms:c"), ("a%3Asms%3Ab", "c")]

    for notification_id, recipient_id in identities:
        await world.notify(notification_id=notification_id, recipient={"id": recipient_id, "phone": "+12025550143"})

    assert len({(await world.history(each))["attempts"][0]["key"] for each, _ in identities}) == 3
