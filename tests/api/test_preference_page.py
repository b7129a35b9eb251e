"""The hosted page: its form over plain HTTP, and then in Chromium with scripts off."""

from html.parser import HTMLParser
from random import Random

import pytest

from tests.api.links import CATEGORIES, choices, link, reaching, start_shop
from tests.support.browser import chromium
from tests.support.marks import only_sqlite
from tests.support.world import DAY, EMAIL, HOUR, PHONE

ADA = "/v1/recipients/ada"
REQUIRED = {"email:security", "sms:security"}


class Tab(HTMLParser):
    """The page's checkboxes and hidden fields, as they were when it was opened."""

    @classmethod
    async def open(cls, world, **whose):
        tab = cls()
        tab.world, tab.path = world, link(world, "preferences", **whose)
        tab.boxes, tab.ticked, tab.fixed, tab.hidden = set(), set(), set(), []
        tab.html = await world.call("GET", tab.path, key=None)
        tab.feed(tab.html)
        return tab

    def handle_starttag(self, tag, attributes):
        field = dict(attributes)
        if field.get("type") == "hidden":
            self.hidden.append((field["name"], field["value"]))
        elif field.get("type") == "checkbox":
            self.boxes.add(field["value"])
            if "checked" in field:
                self.ticked.add(field["value"])
            if "disabled" in field:
                self.fixed.add(field["value"])

    @property
    def promised(self):
        return {each for each in self.ticked if not each.endswith(":")}

    async def save(self, *toggled, **fields):
        ticked = [("on", each) for each in sorted((self.ticked ^ set(toggled)) - self.fixed)]
        return await self.world.call("POST", self.path, key=None, data=[*self.hidden, *ticked, *fields.items()])


async def suppress(world, channel, reason, category=None, address=None):
    address = address or (EMAIL if channel == "email" else PHONE)
    body = {"channel": channel, "address": address, "reason": reason, "category": category}
    await world.call("POST", "/v1/suppressions", body)


async def suppressions(world):
    return {(each["reason"], each["category"]) for each in (await world.call("GET", "/v1/suppressions"))["items"]}


@pytest.fixture
async def page():
    async with chromium() as browser:
        yield await browser.new_page(viewport={"width": 320, "height": 640}, java_script_enabled=False)


@only_sqlite
async def test_a_category_is_shown_on_the_channels_that_it_uses_and_that_reach_the_person(world):
    await start_shop(world, "smtp twilio apns webhook", {"orders": ["push", "email", "sms", "webhook"]})
    await world.add("ada", phone=None)

    tab = await Tab.open(world)

    on = {"email:", "push:", "email:orders", "push:orders", "email:news", "email:security"}
    assert (tab.ticked, tab.boxes - on, tab.fixed) == (on, {"email:offers"}, {"email:security"})
    assert (await Tab.open(world, category="general")).boxes - tab.boxes == {"email:general", "push:general"}


async def test_ticking_an_opt_in_category_is_a_consent_and_unticking_withdraws_it(world):
    await start_shop(world)

    await (await Tab.open(world)).save("email:offers")
    assert {"email:offers", "sms:offers"} & await reaching(world) == {"email:offers"}
    await (await Tab.open(world)).save("email:offers")

    assert await world.status(await world.notify(event_type="offers", channels=["email"])) == (
        "suppressed: consent_withdrawn"
    )
    assert await choices(world) == [("consent", "offers", "email", on, "preference page") for on in (True, False)]


@only_sqlite
@pytest.mark.parametrize("later", ["one click", "everything", "complaint"])
async def test_a_stale_tab_cannot_undo_a_later_opt_out(world, later):
    await start_shop(world)
    tab = await Tab.open(world)
    if later == "complaint":
        await suppress(world, "email", "complaint")
    else:
        path = link(world, "unsubscribe" if later == "one click" else "preferences")
        await world.call("POST", path, key=None, data={"everything": "off"})

    await tab.save("sms:orders", "email:offers")

    assert await reaching(world) == REQUIRED | ({"email:orders", "email:offers"} if later == "one click" else set())


async def test_after_unsubscribing_from_everything_one_tick_brings_back_one_thing(world):
    await start_shop(world)
    await (await Tab.open(world)).save("sms:offers")

    await world.call("POST", link(world, "preferences"), key=None, data={"everything": "off"})
    assert await reaching(world) == (await Tab.open(world)).ticked == REQUIRED
    assert ("consent", "offers", None, False, "preference page") in await choices(world)
    await (await Tab.open(world)).save("email:news")

    assert await reaching(world) == REQUIRED | {"email:news"}


@only_sqlite
async def test_a_stop_or_a_bounce_is_shown_and_cannot_be_lifted_here(world):
    await start_shop(world)
    await suppress(world, "sms", "opted_out")
    await suppress(world, "email", "invalid_address")

    tab = await Tab.open(world)
    forced = [(name, box) for box in tab.boxes for name in ("on", "was_off")]
    await world.call("POST", tab.path, key=None, data=forced)

    assert (tab.ticked, tab.fixed) == (set(), tab.boxes)
    assert "text START" in tab.html
    assert await reaching(world) == set()


async def test_switching_on_lifts_only_the_complaint_or_unsubscribe_that_is_in_the_way(world):
    await start_shop(world)
    await suppress(world, "email", "complaint")
    await suppress(world, "email", "complaint", "orders")
    await suppress(world, "email", "unsubscribed", "news")
    tab = await Tab.open(world)
    assert "reported as spam" in tab.html

    await tab.save("email:news")

    assert await suppressions(world) == {("complaint", "orders")}
    assert await reaching(world) == REQUIRED | {"sms:orders", "email:news"}


@only_sqlite
async def test_a_one_off_address_is_shown_masked_and_its_complaint_is_not_theirs_to_lift(world):
    await start_shop(world)
    await world.notify(recipient_id="guest", to={"email": "someone@example.org"})
    tab = await Tab.open(world, recipient_id="guest")
    assert tab.ticked == {"email:", "email:orders", "email:news", "email:security"}
    assert "s•••@e•••.org" in tab.html

    await suppress(world, "email", "complaint", address="someone@example.org")
    await world.call("POST", tab.path, key=None, data={"on": "email:", "was_off": "email:"})

    assert (await Tab.open(world, recipient_id="guest")).fixed == tab.boxes
    assert await suppressions(world) == {("complaint", None)}


@only_sqlite
async def test_whatever_went_before_the_page_says_what_is_sent_and_a_save_changes_only_its_ticks(world):
    await start_shop(world)
    random, optional = Random(4), ["orders", "news", "offers"]
    for _ in range(40):
        category, channel = random.choice(optional), random.choice(["email", "sms"])
        match random.randrange(4):
            case 0:
                await suppress(world, "email", "unsubscribed", random.choice([None, category]))
            case 1:
                await world.call("PATCH", f"{ADA}/preferences", {"channels": {channel: False}})
            case 2:
                await world.call("POST", f"{ADA}/consents", {"category": category, "granted": False, "source": "app"})
        tab = await Tab.open(world)
        assert tab.promised == await reaching(world)
        toggled = random.sample(sorted(each for each in tab.boxes - tab.fixed if not each.endswith(":")), 2)

        await tab.save(*toggled)

        assert (await Tab.open(world)).promised == tab.promised ^ set(toggled)


@only_sqlite
@pytest.mark.parametrize(
    "hours", [{"start": "22:00", "end": ""}, {"start": "22:00", "end": "22:00"}, {"end": "25:00"}, {"timezone": "../x"}]
)
async def test_a_slip_in_the_quiet_hours_is_named_and_loses_no_opt_out(world, hours):
    await start_shop(world)

    shown = await (await Tab.open(world)).save("email:news", **hours)

    profile = await world.call("GET", ADA)
    assert "Quiet hours were not changed" in shown
    assert (profile["quiet_hours"], profile["timezone"]) == (None, None)
    assert await choices(world) == [("preference", "news", "email", False, "preference page")]


@only_sqlite
async def test_fields_that_the_page_never_offered_are_passed_over(world):
    await start_shop(world)
    boxes = ("webhook:", "email:security", "email:nothing", "pigeon:news", "", "\0")

    await world.call("POST", link(world, "preferences"), key=None, data=[("was_on", each) for each in boxes])
    await world.call("POST", link(world, "preferences"), key=None, data=b"\xff=%ff&&=")

    assert await choices(world) == []


@only_sqlite
async def test_by_keyboard_on_a_phone_an_opt_out_stops_a_scheduled_send_and_quiet_hours_are_set(world, page):
    await start_shop(world)
    scheduled = await world.notify(event_type="news", send_at=world.time_in(HOUR))
    await page.goto(world.url + link(world, "preferences"))

    async def tab_to(target):
        for _ in range(15):
            await page.keyboard.press("Tab")
            if await target.and_(page.locator(":focus-visible")).count():
                return
        pytest.fail(f"Tab does not reach {target}")

    await tab_to(page.get_by_role("group", name="Newsletter").get_by_role("checkbox", name="Email"))
    await page.keyboard.press("Space")
    for label, typed in (("From", "22:30"), ("Until", "07:00"), ("Time zone", "Vienna")):
        await tab_to(page.get_by_role("combobox", name=label))
        await page.keyboard.type(typed)
    await tab_to(page.get_by_role("button", name="Save changes"))
    await page.keyboard.press("Enter")

    assert await page.get_by_role("status").and_(page.locator(":focus")).inner_text() == "Your choices are saved."
    await world.advance(DAY)
    profile = await world.call("GET", ADA)
    assert (await world.status(scheduled), world.smtp.requests) == ("suppressed: preference", 0)
    assert (profile["quiet_hours"], profile["timezone"]) == ({"start": "22:30", "end": "07:00"}, "Europe/Vienna")

    for label in ("From", "Until"):
        await tab_to(page.get_by_role("combobox", name=label))
        await page.keyboard.press("Home")
    await tab_to(page.get_by_role("button", name="Save changes"))
    async with page.expect_navigation():
        await page.keyboard.press("Enter")
    assert (await world.call("GET", ADA))["quiet_hours"] is None


@only_sqlite
async def test_the_pages_stand_alone_under_a_sub_path_keep_text_as_text_and_give_no_address_away(world, page):
    markup = '<img src=x> & "' + "W" * 80
    categories = CATEGORIES | {"news": {"title": markup, "description": markup}}
    await start_shop(world, public_url="https://n.example/hub", categories=categories)
    await world.add("ada", name=markup, timezone="US/Eastern", quiet_hours={"start": "9:05", "end": "17:00"})
    before = await world.call("GET", ADA)
    responses, complaints = [], []
    page.on("response", lambda response: responses.append(response))
    page.on("console", lambda message: complaints.append(message.text))

    async def look(times):
        assert (await page.inner_text("main")).count(markup) == times
        assert await page.evaluate("document.documentElement.scrollWidth") <= 320
        html = await page.content()
        assert [each for each in ("ada@", "example.com", PHONE[-7:], "<img") if each in html] == []

    await page.goto(world.url + link(world, "unsubscribe"))
    await look(2)
    await page.get_by_role("link", name="Manage all your notifications").click()
    await page.get_by_role("button", name="Save changes").click()
    await page.get_by_role("status").wait_for()
    await look(3)
    assert await world.call("GET", ADA) == before

    background = "getComputedStyle(document.body).backgroundColor"
    light = await page.evaluate(background)
    await page.emulate_media(color_scheme="dark")
    assert await page.evaluate(background) != light

    await page.goto(world.url + link(world, "unsubscribe"))
    await page.get_by_role("button", name="Unsubscribe").click()
    await page.get_by_role("heading", name="You are unsubscribed").wait_for()
    await page.get_by_role("link").click()
    await page.get_by_role("button", name="Unsubscribe from all").click()
    await page.get_by_text("unsubscribed from everything optional").wait_for()
    assert await reaching(world) == REQUIRED

    assert complaints == []
    for response in responses:
        assert response.url.startswith(f"{world.url}/hub/")
        assert (response.headers["cache-control"], response.headers["referrer-policy"]) == ("no-store", "no-referrer")
        if response.status != 303:
            policy = response.headers["content-security-policy"].split("; ")
            assert {"default-src 'none'", "form-action 'self'", "frame-ancestors 'none'"} <= set(policy)
