"""A whole server in the test's own process: a real store, real adapters, sandbox vendors, and a clock we move."""

import asyncio
import math
import os
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from urllib.parse import quote

import aiohttp
import yaml

from tidings.api.application import Api
from tidings.api.catalogue import all_operations
from tidings.api.server import listen, serving
from tidings.app import Surroundings, running
from tidings.config.document import parse_document
from tidings.sandbox import open_sandbox
from tidings.services.check import check
from tidings.store import jobs, open_store

API_KEY = "test-admin-key"
SECRET_KEY = "test-secret-key"
PATIENCE = 30  # Real seconds before a wait fails the test.

PHONE = "+14155552671"
EMAIL = "ada@example.com"
APNS_TOKEN = "a1" * 32
FCM_TOKEN = "fcm:" + "APA91b" * 20

TEMPLATE = {
    "push": {"title": "Hello", "body": "Your code is {{ code }}"},
    "sms": {"body": "Your code is {{ code }}"},
    "whatsapp": {"template": "login_code", "parameters": ["{{ code }}"]},
    "voice": {"say": "Your code is {{ code }}"},
    "chat": {"body": "Your code is {{ code }}"},
    "email": {"subject": "Code {{ code }}", "html": "<p>Your code is {{ code }}</p>"},
}

MINUTE, HOUR, DAY = 60, 3600, 86400


async def eventually(condition):
    """Wait for work on real sockets. The condition may be a plain or an async function."""
    async with asyncio.timeout(PATIENCE):
        while not (result := await value if asyncio.iscoroutine(value := condition()) else value):
            await asyncio.sleep(0.002)
    return result


class Reply:
    def __init__(self, response, body):
        self.status = response.status
        self.headers = response.headers
        self.body = body

    def __getitem__(self, key):
        return self.body[key]

    def __repr__(self):
        return f"<{self.status} {self.body}>"


class World:
    """Each sandbox vendor is an attribute, such as `world.twilio`. The workflow named `event` is the one under test."""

    def __init__(self, db_url, clock):
        self.db_url = db_url
        self.clock = clock
        self.vendors = {}
        self.surroundings = Surroundings(clock=clock, random=Random(7))
        self._stack = AsyncExitStack()
        self._server = AsyncExitStack()
        self._port = 0

    def __getattr__(self, name):
        try:
            return self.__dict__["vendors"][name]
        except KeyError:
            raise AttributeError(name) from None

    async def start(self, providers, workflow=None, *, receipts=False, **config):
        """`providers` names vendors, or maps each to its own settings. Only with `receipts` can callbacks come."""
        providers = providers if isinstance(providers, dict) else {name: {} for name in providers.split()}
        self.vendors = await self._stack.enter_async_context(open_sandbox(providers, self.clock.now))
        self.http = await self._stack.enter_async_context(aiohttp.ClientSession())
        channels = list(dict.fromkeys(vendor.channel for vendor in self.vendors.values()))
        self.config = {
            "providers": {name: self.vendors[name].provider_config() | own for name, own in providers.items()},
            "workflows": {"event": {"template": "code", "channels": channels} | (workflow or {})},
            "templates": {"code": TEMPLATE},
        }
        for key, value in config.items():
            self.config[key] = self.config[key] | value if key in self.config else value
        self._receipts = receipts
        await self.boot()
        await self.add("ada")

    async def boot(self, role="all"):
        listener = self._server.enter_context(listen("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        config = ({"public_url": self.url} if self._receipts else {}) | self.config
        for name, vendor in self.vendors.items():
            vendor.callback_url = f"{config.get('public_url')}/callbacks/{name}"
        self.checked = check(
            parse_document(yaml.safe_dump(config, sort_keys=False).encode(), "t.yaml", Path()), os.environ
        )
        self.store = await open_store(self.db_url)
        self._server.push_async_callback(self.store.close)
        self.services = await self._server.enter_async_context(
            running(
                self.checked,
                self.store,
                secret_key=SECRET_KEY,
                api_key=API_KEY,
                role=role,
                surroundings=self.surroundings,
            )
        )
        self.engine = self.services.engine
        await self._server.enter_async_context(serving(Api(self.services, all_operations()), listener))

    async def shut_down(self):
        await self._server.aclose()

    async def restart(self):
        """Stop cleanly, and start again under `self.config` as it now stands."""
        await self.shut_down()
        await self.boot()
        await self.settle()

    async def close(self):
        await self._stack.aclose()  # Vendors first, so that no hung call holds the server up.
        await self.shut_down()

    async def request(self, method, path, json=None, *, key=API_KEY, headers=None, **options):
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        async with self.http.request(method, self.url + path, json=json, headers=headers, **options) as response:
            body = await response.json() if "json" in response.content_type else await response.text()
        return Reply(response, body)

    async def call(self, method, path, json=None, **options):
        """A request that has to succeed."""
        reply = await self.request(method, path, json, **options)
        assert reply.status < 300, reply
        return reply.body

    async def add(self, recipient_id, **profile):
        """A recipient who has a destination at each running vendor, unless `profile` says otherwise."""
        tokens = {"apns": APNS_TOKEN, "fcm": FCM_TOKEN}
        fields = {
            "email": EMAIL,
            "phone": PHONE,
            "devices": [{"platform": name, "token": token} for name, token in tokens.items() if name in self.vendors],
            "webhooks": [self.webhook.endpoint(recipient_id)] if "webhook" in self.vendors else [],
        }
        return await self.call("PUT", f"/v1/recipients/{quote(recipient_id, safe='')}", fields | profile)

    def envelope(self, **fields):
        named = {} if fields.keys() & {"recipient", "recipients"} else {"recipient_id": "ada"}
        return named | {"event_type": "event", "data": {"code": "4821"}} | fields

    async def post(self, **fields):
        """Send without waiting for the engine, and return the notification's id."""
        return (await self.call("POST", "/v1/notifications", self.envelope(**fields)))["notification_id"]

    async def post_many(self, envelopes):
        envelopes, ids = [self.envelope(**fields) for fields in envelopes], []
        for start in range(0, len(envelopes), 1000):
            reply = await self.call(
                "POST", "/v1/notifications/batch", {"notifications": envelopes[start : start + 1000]}
            )
            assert {result["status"] for result in reply["results"]} == {202}, reply
            ids += [result["notification_id"] for result in reply["results"]]
        return ids

    async def notify(self, **fields):
        notification_id = await self.post(**fields)
        await self.settle()
        return notification_id

    async def history(self, notification_id):
        (history,) = (await self.call("GET", f"/v1/notifications/{quote(notification_id, safe='')}"))["recipients"]
        return history

    async def status(self, notification_id):
        """The status, with the reason if there is one: `dead: exhausted`."""
        history = await self.history(notification_id)
        return ": ".join(filter(None, (history["status"], history["reason"])))

    async def calls(self, notification_id):
        """Every call in the order made, as `provider outcome`."""
        timeline = (await self.history(notification_id))["timeline"]
        return [
            f"{each['provider']} {each['event']}"
            for each in timeline
            if "provider" in each and each["event"] != "receipt"
        ]

    async def dead_letters(self, **criteria):
        return (await self.call("GET", "/v1/dead-letters", params=criteria))["items"]

    async def settle(self, in_flight=0):
        """Wait until the engine has done all that is due, with this many calls still out."""
        self.engine.wake()
        await eventually(lambda: self.engine.idle and self.engine.calls_in_flight == in_flight)

    async def advance(self, seconds, in_flight=0):
        """Move the clock, stopping at each time when something is due."""
        target = self.clock.now() + seconds
        await self.settle(in_flight)
        while self.clock.now() < target:
            now = self.clock.now()
            replay_at, _ = await jobs.next_due(self.store, "replay") or (math.inf, None)
            due = min(self.engine.next_work_at(now), max(replay_at, self.services.replays.due_at))
            self.clock.time = min(max(due, now + 1e-6), target)
            await self.settle(in_flight)

    async def replay(self, **request):
        return await self.call("POST", "/v1/dead-letters/replay", {"filter": {}} | request)

    def time_in(self, seconds):
        return datetime.fromtimestamp(self.clock.now() + seconds, UTC).isoformat()
