import asyncio
import html
import json
import os
import re

import pytest

from tests.api.contract import Contract, start_with_examples
from tests.support.browser import chromium, program
from tests.support.marks import only_sqlite
from tests.support.world import API_KEY
from tidings.api.openapi import openapi_document
from tidings.api.operation import Routes
from tidings.api.page import render_page


@pytest.fixture
async def page():
    async with chromium() as browser:
        yield await browser.new_page(viewport={"width": 1280, "height": 800})


@only_sqlite
async def test_the_page_stands_alone_under_a_sub_path_and_suits_any_reader(world, page):
    await world.start("twilio", public_url="https://n.example/hub")
    document = await world.call("GET", "/hub/openapi.json")
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    response = await page.goto(f"{world.url}/hub/")

    assert response.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")
    ids = await page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    links = set(await page.eval_on_selector_all("a", "all => all.map(each => each.href)"))
    assert len(ids) == len(set(ids))
    assert links - {f"{world.url}/hub/docs#{each}" for each in ids} == {f"{world.url}/hub/openapi.json"}
    assert {f"{world.url}/hub/docs#{name}" for name in Contract(document).operations} <= links

    for _ in range(4):
        await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await page.wait_for_url("**#send_notification")
    shown = await page.inner_text("#send_notification")
    assert all(each in shown for each in ("scope: send", "Idempotency-Key", "expires_at", "409", "curl -X POST"))

    background = "getComputedStyle(document.body).backgroundColor"
    light = await page.evaluate(background)
    await page.emulate_media(color_scheme="dark")
    assert await page.evaluate(background) != light
    await page.set_viewport_size({"width": 320, "height": 640})
    assert await page.evaluate("document.documentElement.scrollWidth") <= 320

    # JSON Schema's patterns are JavaScript's, so a browser is the judge of them.
    patterns = [json.loads(each) for each in re.findall(r'"pattern": (".*"),?\n', json.dumps(document, indent=1))]
    assert patterns
    await page.evaluate("all => all.forEach(each => new RegExp(each, 'u'))", patterns)
    assert requested == [f"{world.url}/hub/", f"{world.url}/hub/docs"]
    assert complaints == []


@only_sqlite
async def test_the_curl_examples_work_as_they_are_shown(world):
    world.clock.time += 12 * 3600 - world.clock.time % 86400  # Noon, outside the example's quiet hours.
    program("curl")
    await start_with_examples(world)
    shown = await world.call("GET", "/docs", key=None)
    environment = {"PATH": os.environ["PATH"], "TIDINGS_URL": world.url, "TIDINGS_API_KEY": API_KEY}

    async def run(name):
        command = html.unescape(re.search(rf'(?s)<article id="{name}".*?<pre><code>(.*?)</code>', shown)[1])
        shell = await asyncio.create_subprocess_shell(command, env=environment, stdout=asyncio.subprocess.PIPE)
        return json.loads((await shell.communicate())[0])

    assert (await run("put_recipient"))["name"] == "Ada"
    assert (await run("send_notification"))["duplicate"] is False
    await world.settle()
    assert (await run("get_notification"))["counts"] == {"accepted": 1}


def test_markup_in_a_description_stays_text():
    routes = Routes("Extra")

    @routes.add("GET", "/extra", "read")
    async def extra(services: object) -> None:
        """Use <b> tags

        Such as `<i>` or <u>.
        """

    shown = render_page(openapi_document(routes.operations)).html

    assert "Use &lt;b&gt; tags" in shown
    assert "Such as <code>&lt;i&gt;</code> or &lt;u&gt;." in shown
