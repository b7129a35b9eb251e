import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


@asynccontextmanager
async def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    async with async_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = await playwright.chromium.launch(executable_path=path, args=quiet)
        yield browser
        await browser.close()
