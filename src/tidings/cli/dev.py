"""`tidings dev`."""

import json
import secrets
import shlex
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tidings.api.server import listen
from tidings.cli import defaults
from tidings.cli.runtime import run, server, url_of
from tidings.cli.sandbox_routes import sandbox_routes
from tidings.config.document import parse_document
from tidings.model.decoding import from_text_fields
from tidings.model.profile import Profile
from tidings.sandbox import VENDOR_TYPES, open_sandbox
from tidings.sandbox.reporting_vendor import ReportingVendor
from tidings.services import recipients
from tidings.services.check import check

RECIPIENT = "user_142"
EXTRAS = {"apprise": "apprise", "ses": "botocore"}  # The types that need an optional extra, and its module.

WELCOME = """
Tidings is running at {url}, with sandbox vendors. The API reference is at {url}/docs

Send {recipient} a push (APNs and FCM), an SMS, an email and a webhook:

  curl -s '{url}/v1/notifications?wait=5s' -H {auth} -H 'Content-Type: application/json' -d {envelope}

See its timeline, and what each vendor received:

  curl -s {url}/v1/notifications/{notification_id} -H {auth}
  curl -s {url}/v1/sandbox -H {auth}

Take Twilio down, and send an SMS:

  curl -s -X PUT {url}/v1/sandbox/twilio/trouble -H {auth} -d '{{"mode": "fail"}}'
  curl -s {url}/v1/notifications -H {auth} -H 'Content-Type: application/json' -d {sms_envelope}

A few seconds later, its timeline shows the retries and the move to Plivo. Then bring Twilio back:

  curl -s {url}/v1/notifications/{notification_id}_sms -H {auth}
  curl -s -X DELETE {url}/v1/sandbox/twilio/trouble -H {auth}
"""


def dev(*, db: str = defaults.DEV_DB, host: str = defaults.HOST, port: int = defaults.PORT) -> None:
    """Run a server with sandbox vendors and example workflows. It needs no accounts and no config.

    Parameters
    ----------
    db
        Where it keeps its data. It does not read TIDINGS_DB, which may be a real installation's.
    host
        The address to listen on.
    port
        The port to listen on.
    """
    run(_dev(db, host, port))


async def _dev(db: str, host: str, port: int) -> None:
    listener = listen(host, port)
    url = url_of(listener).replace("0.0.0.0", defaults.HOST)
    types = [name for name in VENDOR_TYPES if name not in EXTRAS or find_spec(EXTRAS[name])]
    async with open_sandbox(types) as vendors:
        document = parse_document(files(__package__).joinpath("dev.yaml").read_bytes(), "dev.yaml", Path())
        document.values["public_url"] = url
        document.values["providers"] = {name: vendor.provider_config() for name, vendor in vendors.items()}
        for channel, settings in document.values["channels"].items():
            rest = [name for name, vendor in vendors.items() if vendor.channel == channel]
            settings["providers"] = [name for name in dict.fromkeys(settings["providers"] + rest) if name in vendors]
        for name, vendor in vendors.items():
            if isinstance(vendor, ReportingVendor):
                vendor.auto_report, vendor.callback_url = "delivered", f"{url}/callbacks/{name}"
        async with server(check(document), db, listener, extra=sandbox_routes(vendors).operations) as running:
            await recipients.write(running.services.parts, RECIPIENT, _example_profile(vendors), "replace")
            print(_welcome(url, running.api_key), flush=True)


def _example_profile(vendors: dict[str, Any]) -> Profile:
    fields = {
        "name": "Ada",
        "email": "ada@example.com",
        "phone": "+14155552671",
        "devices": [
            {"platform": "apns", "token": "ada0" * 16},
            {"platform": "fcm", "token": "ada:" + "APA91b" * 20},
        ],
        "webhooks": [vendors["webhook"].endpoint()],
        "chat": {"apprise": "ada"} if "apprise" in vendors else {},
    }
    return from_text_fields(fields, Profile)


def _welcome(url: str, api_key: str | None) -> str:
    notification_id = f"evt_{secrets.token_hex(4)}"
    envelope = {
        "notification_id": notification_id,
        "recipient_id": RECIPIENT,
        "event_type": "payment.cleared",
        "data": {"order_id": "order_5831"},
    }
    return WELCOME.format(
        url=url,
        recipient=RECIPIENT,
        notification_id=notification_id,
        auth=shlex.quote(f"Authorization: Bearer {api_key}"),
        envelope=shlex.quote(json.dumps(envelope)),
        sms_envelope=shlex.quote(
            json.dumps(envelope | {"notification_id": f"{notification_id}_sms", "channels": ["sms"]})
        ),
    )
