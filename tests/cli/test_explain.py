import re
from datetime import UTC, datetime, timedelta

CODE = ("--data", '{"code": "4821"}')


def test_it_shows_the_route_and_the_fallback_and_sends_nothing(client):
    client.dev.call("PUT", "/v1/recipients/explained", {"phone": "+12025550143", "email": "e@example.com"})

    shown = client.ok("explain", "login.code", "explained", *CODE, "--channel", "sms", "--channel", "email")

    assert re.search(r"sms +send +now +\+12025550143 +twilio, then plivo", shown)
    assert re.search(r"email +fallback .*smtp.*only if the channels before it fail", shown)
    assert "Your code" not in shown  # The workflow is sensitive.
    assert client.dev.call("GET", "/v1/notifications?recipient_id=explained")["items"] == []


def test_it_says_why_a_channel_would_wait_or_be_skipped(client):
    start, end = (f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (-1, 2))
    profile = {"phone": "+12025550143", "email": "e@example.com", "preferences": {"channels": {"email": False}}}
    quiet = {"timezone": "UTC", "quiet_hours": {"start": start, "end": end}}
    client.dev.call("PUT", "/v1/recipients/asleep", profile | quiet)
    arguments = ("explain", "payment.cleared", "asleep", "--data", '{"order_id": "o_1"}')

    shown, (plan,) = client.ok(*arguments), client.json(*arguments, "--channel", "email")["recipients"]

    assert re.search(rf"sms +send +\S+ {end}:00 .*quiet_hours", shown)
    assert re.search(r"sms +body +Order o_1 is paid\.", shown)
    assert re.search(r"push +skip +no_destination", shown)
    assert re.search(rf"email +skip +{plan['channels'][0]['reason']}", shown)
    assert [(each["channel"], each["verdict"]) for each in plan["channels"]] == [("email", "skip")]


def test_what_send_would_refuse_fails_here_too(client):
    assert "no recipient has the id `nobody`" in client.fails("explain", "login.code", "nobody", *CODE)
    assert "give an event type" in client.fails("explain")
