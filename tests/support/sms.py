"""A phone adapter joined to its twin, with a loopback server where the twin's receipts arrive."""

import asyncio
from contextlib import asynccontextmanager

import msgspec
import requests
from aiohttp import web
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.adapters import adapter_for, delivery, settings_for
from tidings.model.content import SmsContent
from tidings.model.delivery import Callback
from tidings.providers import adapter_class
from tidings.providers.kit.http import Reply
from tidings.sandbox import open_sandbox
from tidings.sandbox.google_oauth import account_key

SMS_VENDORS = ("twilio", "plivo", "messagebird", "vonage")
PHONE = "+12025550143"
TEXT = 'D\'Arcy & Bo: 100% + 5€ = "żółć" 😀\n<b>'
PUBLIC_URL = "https://n.example/hub"
CONSOLE_URL = f"{PUBLIC_URL}/callbacks/sms"
CALLBACK_URL = f"{CONSOLE_URL}/tok_1"
CONFIGS = {
    "twilio": {"type": "twilio", "account_sid": "AC1", "auth_token": "12345", "from": "+15005550006"},
    "plivo": {"type": "plivo", "auth_id": "MA1", "auth_token": "12345", "from": "+15005550006"},
    "messagebird": {"type": "messagebird", "access_key": "key", "signing_key": "s" * 64, "from": "Acme"},
    "vonage": {
        "type": "vonage",
        "application_id": "app_1",
        "private_key": account_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        "signature_secret": "s" * 50,
        "from": "Acme",
    },
}


def sms(clock, text=TEXT, to=PHONE, **changes):
    return delivery(clock, "sms", to, SmsContent(text), **changes)


class Line:
    """The adapter and the twin, and Tidings as it stands behind a proxy that strips `/hub`."""

    def __init__(self, twin, adapter, clock):
        self.twin, self.adapter, self.clock = twin, adapter, clock
        self.callbacks = asyncio.Queue()
        self.answers = []  # The responses to give before a plain 204.

    async def send(self, text=TEXT, **changes):
        return await self.adapter.send(sms(self.clock, text, **changes))

    async def callback_for(self, status="delivered", code=None, url=CALLBACK_URL):
        await self.send(callback_url=url, token="tok_1")
        assert await self.twin.report(self.twin.received[-1], status, code) == 204
        return self.callbacks.get_nowait()

    async def inbound(self, text, sender=PHONE):
        assert await self.twin.text_in(sender, text) == 204
        return self.callbacks.get_nowait()

    async def take_callback(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        url, body = PUBLIC_URL + request.raw_path, await request.read()
        self.callbacks.put_nowait(Callback(method=request.method, url=url, headers=headers, body=body))
        return self.answers.pop(0) if self.answers else web.Response(status=204)


@asynccontextmanager
async def open_line(vendor, clock):
    async with open_sandbox([vendor], clock.now) as twins, adapter_for(twins[vendor], clock) as adapter:
        line = Line(twins[vendor], adapter, clock)
        runner = web.ServerRunner(web.Server(line.take_callback, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        line.port = runner.addresses[0][1]
        line.twin.callback_url = CONSOLE_URL
        line.twin.deliver_to = lambda url: url.replace(PUBLIC_URL, f"http://127.0.0.1:{line.port}")
        try:
            yield line
        finally:
            await runner.cleanup()


class Wire:
    """Stands in for the network: it keeps the request, and gives a set reply."""

    def __init__(self, status=201, body=b"", headers=None):
        self.reply = Reply(status, headers or {}, body if isinstance(body, bytes) else msgspec.json.encode(body))

    def vendor_client(self, settings):
        return self

    async def request(self, method, url, headers, body):
        self.url, self.headers, self.body = url, headers, body
        return self.reply


def offline_adapter(config, clock, wire=None):
    settings = settings_for({"base_url": "https://127.0.0.1:1"} | config)
    return adapter_class(settings.type)(settings, wire or Wire(), clock)


class Captured(Exception):
    pass


def captured(monkeypatch, call):
    """The request that an SDK call builds. Nothing is sent."""

    def capture(session, request, **options):
        raise Captured(request)

    monkeypatch.setattr(requests.Session, "send", capture)
    try:
        call()
    except Captured as stop:
        return stop.args[0]
    raise AssertionError("the SDK made no request")


def confine_requests_to(twin, monkeypatch):
    """Let `requests`, which the SDKs use, trust the twin and reach nothing else."""
    send = requests.Session.send

    def send_to_twin(session, request, **options):
        assert request.url.startswith(f"{twin.url}/")
        return send(session, request, timeout=10, verify=twin.surroundings.ca_file, proxies={})

    monkeypatch.setattr(requests.Session, "send", send_to_twin)


async def post(url, **options):
    return await asyncio.to_thread(requests.post, url, **options)
