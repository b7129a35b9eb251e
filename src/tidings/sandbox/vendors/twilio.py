"""Twilio's SMS, WhatsApp and calls, with its signed callbacks."""

import base64
import hmac
import re
import secrets
from email.utils import formatdate
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from aiohttp import web

from tidings.sandbox.phone_vendor import PhoneVendor
from tidings.sandbox.reporting_vendor import (
    FORM,
    Report,
    Status,
    credentials,
    is_web_url,
    status_of,
    wire_code,
)
from tidings.sandbox.sms_text import part_count
from tidings.sandbox.twilio_calls import callbacks_of, is_twiml, script_of
from tidings.sandbox.vendor import Received, Surroundings, Trouble

SENDER = "+15005550006"
NUMBER = re.compile(r"\+[1-9][0-9]{6,14}")
SENDER_ID = re.compile(r"\+?[0-9]{3,15}|[A-Za-z0-9 +_&-]{1,11}")
SERVICE_SID = re.compile(r"MG[0-9a-fA-F]{32}")
CONTENT_SID = re.compile(r"HX[0-9a-fA-F]{32}")
VARIABLE = re.compile(r"(?!.* {5})[^\n\t]+")
WHATSAPP = "whatsapp:"
TEMPLATES = {"login_code": f"HX{1:032x}", "payment_ok": f"HX{2:032x}"}
OUTSIDE_WINDOW = "63016"

# Any other code is a 400.
STATUSES = {"20003": 401, "20005": 403, "20404": 404, "20429": 429, "20500": 500, "20503": 503}
CODES = {status: code for code, status in STATUSES.items()}
MESSAGES = {
    "12100": "Document parse failure",
    "20003": "Authenticate",
    "20404": "The requested resource was not found",
    "20429": "Too Many Requests",
    "20500": "Internal Server Error",
    "20503": "Service Unavailable",
    "21205": "Invalid URL",
    "21211": "Invalid 'To' Phone Number",
    "21212": "Invalid 'From' Phone Number",
    "21266": "'To' and 'From' number cannot be the same",
    "21408": "Permission to send an SMS has not been enabled for the region",
    "21602": "Message body is required",
    "21603": "A 'From' or 'MessagingServiceSid' parameter is required",
    "21604": "A 'To' phone number is required",
    "21609": "The StatusCallback is not a valid URL",
    "21610": "Attempt to send to unsubscribed recipient",
    "21617": "The message body exceeds the 1600 character limit",
    "21624": "Invalid validity period",
    "21655": "The ContentSid is invalid",
    "21656": "The ContentVariables parameter is invalid",
    "21701": "The Messaging Service does not exist",
    "21910": "'From' and 'To' should be of the same channel",
    "63016": "Failed to send freeform message because you are outside the allowed window",
}


class Twin(PhoneVendor):
    """`text_in` takes a WhatsApp sender as Twilio spells one: `whatsapp:+12025550143`.

    Beside Twilio's own fields, a message has its template's `variables`, and a call the lines that were `spoken`.
    """

    channel = "sms"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.account_sid = f"AC{secrets.token_hex(16)}"
        self.auth_token = secrets.token_hex(16)
        self.api_key = (f"SK{secrets.token_hex(16)}", secrets.token_hex(16))

    def provider_config(self) -> dict[str, Any]:
        return {
            "type": "twilio",
            "account_sid": self.account_sid,
            "auth_token": self.auth_token,
            "from": SENDER,
            "whatsapp_templates": dict(TEMPLATES),
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/2010-04-01/Accounts/{account}/{kind:Messages|Calls}.json", self.create)]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(trouble.code, trouble.status)
        status = status_of(trouble)
        # A status that has no code comes from a gateway in front of the API.
        return error(CODES[status]) if status in CODES else web.Response(status=status, text=f"HTTP {status}")

    def channel_of(self, received: Received) -> str:
        if received.id.startswith("CA"):
            return "voice"
        return "whatsapp" if received.message["To"].startswith(WHATSAPP) else "sms"

    def text_of(self, received: Received) -> str:
        """The body, a template's variables, or the first thing that a call says."""
        if self.channel_of(received) == "voice":
            return next(iter(received.message["spoken"]), "")
        return received.message.get("Body") or " ".join(received.message.get("variables", {}).values())

    async def create(self, request: web.Request) -> web.Response:
        if credentials(request) not in ((self.account_sid, self.auth_token), self.api_key):
            return error("20003")
        if request.match_info["account"] != self.account_sid:
            return error("20404")
        fields = dict(parse_qsl(await request.text())) if request.content_type == FORM else {}
        create = self.create_call if request.match_info["kind"] == "Calls" else self.create_message
        return await create(request, fields)

    async def create_message(self, request: web.Request, fields: dict[str, str]) -> web.Response:
        if code := message_fault(fields):
            return error(code)
        to = fields["To"]
        shut = to.startswith(WHATSAPP) and "ContentSid" not in fields and not self.window_is_open(to)
        if shut and "StatusCallback" not in fields:
            return error(OUTSIDE_WINDOW)
        received = Received(f"SM{secrets.token_hex(16)}", self.surroundings.now(), to.removeprefix(WHATSAPP), fields)
        if variables := variables_in(fields):
            received.message["variables"] = variables
        reply = web.json_response(self.resource(received), status=201)
        return await self.take(request, received, reply, OUTSIDE_WINDOW if shut else None)

    async def create_call(self, request: web.Request, fields: dict[str, str]) -> web.Response:
        if code := call_fault(fields):
            return error(code)
        received = Received(f"CA{secrets.token_hex(16)}", self.surroundings.now(), fields["To"], fields)
        received.message["spoken"] = [say.text or "" for say in script_of(received).iter("Say")]
        reply = {"sid": received.id, "account_sid": self.account_sid, "status": "queued", "to": received.to}
        return await self.take(request, received, web.json_response(reply | {"from": fields["From"]}, status=201))

    def resource(self, received: Received) -> dict[str, Any]:
        fields = received.message
        service = fields.get("MessagingServiceSid")
        date = formatdate(received.at).replace("-0000", "+0000")
        return {
            "sid": received.id,
            "account_sid": self.account_sid,
            "messaging_service_sid": service,
            "api_version": "2010-04-01",
            "direction": "outbound-api",
            "status": "accepted" if service else "queued",
            "from": fields.get("From"),
            "to": fields["To"],
            "body": fields.get("Body", ""),
            "num_segments": "0" if service else str(part_count(fields.get("Body", ""))),
            "num_media": "0",
            "error_code": None,
            "error_message": None,
            "price": None,
            "price_unit": None,
            "date_created": date,
            "date_updated": date,
            "date_sent": None,
            "uri": f"/2010-04-01/Accounts/{self.account_sid}/Messages/{received.id}.json",
        }

    async def report(self, received: Received, status: Status = "delivered", code: str | None = None) -> int | None:
        """For a call, `clicked` is a key press, and an answer brings both a verdict and the call's end."""
        answers = [await self.post(report) for report in self.signed_reports(received, status, code)]
        return answers[0] if answers else None

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        return next(iter(self.signed_reports(received, status, code)), None)

    def signed_reports(self, received: Received, status: Status, code: str | None) -> list[Report]:
        parties = {"From": received.message.get("From", SENDER), "To": received.message["To"]}
        if self.channel_of(received) == "voice":
            callbacks, common = callbacks_of(received, status, code), parties | {"CallSid": received.id}
            return [self.signed(url, common | fields) for url, fields in callbacks if url]
        if not (url := received.message.get("StatusCallback")):
            return []
        word = {"sent": "sent", "delivered": "delivered", "opened": "read", "failed": "undelivered"}[status]
        fields = parties | {"MessageSid": received.id, "SmsSid": received.id, "MessageStatus": word, "SmsStatus": word}
        if status == "failed":
            fields["ErrorCode"] = code or "30008"
        return [self.signed(url, fields)]

    def signed_text(self, url: str, sender: str, text: str) -> Report:
        sid, to = f"SM{secrets.token_hex(16)}", WHATSAPP + SENDER if sender.startswith(WHATSAPP) else SENDER
        fields = {"MessageSid": sid, "SmsSid": sid, "SmsStatus": "received", "From": sender, "To": to, "Body": text}
        return self.signed(url, fields)

    def signed(self, url: str, fields: dict[str, str]) -> Report:
        url, _, fragment = url.partition("#")
        fields = fields | {"AccountSid": self.account_sid, "ApiVersion": "2010-04-01"}
        signed = url + "".join(name + fields[name] for name in sorted(fields))
        signature = base64.b64encode(hmac.digest(self.auth_token.encode(), signed.encode(), "sha1"))
        headers = {"Content-Type": FORM, "X-Twilio-Signature": signature.decode()}
        return Report("POST", url, headers, urlencode(fields).encode(), retries_on_5xx(fragment))


def message_fault(fields: dict[str, str]) -> str | None:
    to, sender, service = fields.get("To", ""), fields.get("From", ""), fields.get("MessagingServiceSid")
    validity, content = fields.get("ValidityPeriod", "1"), fields.get("ContentSid")
    variables = variables_in(fields)
    faults = {
        "21604": not to,
        "21211": not NUMBER.fullmatch(to.removeprefix(WHATSAPP)),
        "21603": not sender and not service,
        "21212": sender and not SENDER_ID.fullmatch(sender.removeprefix(WHATSAPP)),
        "21910": sender and sender.startswith(WHATSAPP) != to.startswith(WHATSAPP),
        "21701": service and not SERVICE_SID.fullmatch(service),
        "21266": to == (sender or SENDER),
        "21602": "Body" not in fields and not content,
        "21617": len(fields.get("Body", "")) > 1600,
        "21655": content and not CONTENT_SID.fullmatch(content),
        "21656": variables is None or not all(map(VARIABLE.fullmatch, variables.values())),
        "21624": not (re.fullmatch(r"[0-9]{1,5}", validity) and 1 <= int(validity) <= 36_000),
        "21609": is_bad_url(fields.get("StatusCallback")),
    }
    return next((code for code, found in faults.items() if found), None)


def call_fault(fields: dict[str, str]) -> str | None:
    faults = {
        "21211": not NUMBER.fullmatch(fields.get("To", "")),
        "21212": not NUMBER.fullmatch(fields.get("From", "")),
        "21205": "Twiml" not in fields or is_bad_url(fields.get("AsyncAmdStatusCallback")),
        "12100": not is_twiml(fields.get("Twiml", "")),
        "21609": is_bad_url(fields.get("StatusCallback")),
    }
    return next((code for code, found in faults.items() if found), None)


def is_bad_url(url: str | None) -> bool:
    return url is not None and (not is_web_url(url) or "_" in urlsplit(url).netloc)


def variables_in(fields: dict[str, str]) -> dict[str, str] | None:
    try:
        return msgspec.json.decode(fields.get("ContentVariables", "{}"), type=dict[str, str])
    except ValueError:
        return None


def retries_on_5xx(fragment: str) -> int:
    options = dict(parse_qsl(fragment))
    count = options.get("rc", "1")
    wanted = {"5xx", "all"} & set(options.get("rp", "").split(","))
    return int(count) if wanted and re.fullmatch("[0-5]", count) else 0


def error(code: str, status: int | None = None) -> web.Response:
    status = status or STATUSES.get(code, 400)
    fields = {
        "code": wire_code(code),
        "message": MESSAGES.get(code, f"Error {code}"),
        "more_info": f"https://www.twilio.com/docs/errors/{code}",
        "status": status,
    }
    return web.json_response(fields, status=status)
