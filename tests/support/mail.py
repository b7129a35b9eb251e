"""An email adapter joined to its twin."""

import os
from base64 import b64encode
from contextlib import asynccontextmanager

import msgspec

from tests.support.adapters import adapter_for, delivery
from tidings.model.content import Attachment, EmailContent
from tidings.model.delivery import Callback
from tidings.providers.kit.mime import build_message, mailbox
from tidings.sandbox import open_sandbox
from tidings.sandbox.email_vendor import SENDER

EMAIL_APIS = ("ses", "sendgrid", "postmark", "mailgun", "resend")
ADA = "ada@example.org"
TOKEN = "tok_1"
CALLBACK_URL = "https://n.example/callbacks/mail"
UNSUBSCRIBE = f"<{'https://n.example/u?t='.ljust(180, 'x')}>"
FILE = Attachment('Rechnung "März" 請求書.csv', bytes(range(256)), "text/csv")
FILE_BASE64 = b64encode(FILE.content).decode()
CONTENT = EmailContent(
    subject="D'Arcy & Bo, Łódź",
    text="100% + 5€\n.\n語",
    html="<p>Hi 😀</p>",
    reply_to="Help, Inc. <help@example.com>",
    headers={"List-Unsubscribe": UNSUBSCRIBE},
)


def callback_of(report, **changes):
    headers = {name.lower(): value for name, value in report.headers.items()}
    return Callback(**{"method": report.method, "url": report.url, "headers": headers, "body": report.body} | changes)


class Account:
    def __init__(self, name, twin, adapter, clock):
        self.name, self.twin, self.adapter, self.clock = name, twin, adapter, clock
        twin.callback_url = CALLBACK_URL

    def email(self, to=ADA, content=CONTENT, **changes):
        fields = {"token": TOKEN, "callback_url": f"{CALLBACK_URL}/{TOKEN}", "attachments": (FILE,)} | changes
        return delivery(self.clock, "email", to, content, **fields)

    def mime(self, email):
        return build_message(email, mailbox(SENDER, "from"))

    async def send(self, *args, **changes):
        return await self.adapter.send(self.email(*args, **changes))

    async def refusal(self, **trouble):
        self.twin.misbehave(times=1, **trouble)
        return await self.send()

    async def callback_for(self, status="delivered", code=None):
        await self.send()
        return callback_of(self.twin.signed_report(self.twin.received[-1], status, code))

    async def receipts(self, event):
        """What the adapter makes of an event in the vendor's own words, once the twin has signed it."""
        return (await self.adapter.read_callback(callback_of(self.twin.signed(CALLBACK_URL, event)))).receipts

    async def gist(self, event):
        return [(receipt.kind, receipt.fault) for receipt in await self.receipts(event)]

    def trust_twin(self, monkeypatch):
        """For an SDK that is given the twin's URL."""
        monkeypatch.setenv("SSL_CERT_FILE", self.twin.surroundings.ca_file)
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)

    def assert_got_the_same_twice(self):
        ours, theirs = (msgspec.structs.replace(each, id="", at=0) for each in self.twin.received)
        assert ours == theirs


@asynccontextmanager
async def open_account(name, clock, **settings):
    async with open_sandbox([name], clock.now) as twins, adapter_for(twins[name], clock, **settings) as adapter:
        yield Account(name, twins[name], adapter, clock)
