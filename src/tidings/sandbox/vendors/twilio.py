"""Twilio's Messages API, with its signed status callbacks."""

import base64
import hmac
import re
import secrets
from email.utils import formatdate
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from aiohttp import web

from tidings.sandbox.reporting_vendor import (
    FORM,
    Report,
    ReportingVendor,
    Status,
    credentials,
    is_web_url,
    status_of,
    wire_code,
)
from tidings.sandbox.sms_text import part_count
from tidings.sandbox.vendor import Received, Surroundings, Trouble

SENDER = "+15005550006"
NUMBER = re.compile(r"\+[1-9][0-9]{6,14}")
SENDER_ID = re.compile(r"\+?[0-9]{3,15}|[A-Za-z0-9 +_&-]{1,11}")
SERVICE_SID = re.compile(r"MG[0-9a-fA-F]{32}")

# Any other code is a 400.
STATUSES = {"20003": 401, "20005": 403, "20404": 404, "20429": 429, "20500": 500, "20503": 503}
CODES = {status: code for code, status in STATUSES.items()}
MESSAGES = {
    "20003": "Authenticate",
    "20404": "The requested resource was not found",
    "20429": "Too Many Requests",
    "20500": "Internal Server Error",
    "20503": "Service Unavailable",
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
    "21701": "The Messaging Service does not exist",
}


class Twin(ReportingVendor):
    channel = "sms"
    text_field = "Body"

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
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/2010-04-01/Accounts/{account}/Messages.json", self.create_message)]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(trouble.code, trouble.status)
        status = status_of(trouble)
        # A status that has no code comes from a gateway in front of the API.
        return error(CODES[status]) if status in CODES else web.Response(status=status, text=f"HTTP {status}")

    async def create_message(self, request: web.Request) -> web.Response:
        if credentials(request) not in ((self.account_sid, self.auth_token), self.api_key):
            return error("20003")
        if request.match_info["account"] != self.account_sid:
            return error("20404")
        fields = dict(parse_qsl(await request.text())) if request.content_type == FORM else {}
        if code := first_fault(fields):
            return error(code)
        received = Received(f"SM{secrets.token_hex(16)}", self.surroundings.now(), fields["To"], fields)
        return await self.take(request, received, web.json_response(self.resource(received), status=201))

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
            "to": received.to,
            "body": fields["Body"],
            "num_segments": "0" if service else str(part_count(fields["Body"])),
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

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        url, _, fragment = received.message.get("StatusCallback", "").partition("#")
        if not url:
            return None
        word = {"sent": "sent", "delivered": "delivered", "failed": "undelivered"}[status]
        fields = {
            "MessageSid": received.id,
            "SmsSid": received.id,
            "MessageStatus": word,
            "SmsStatus": word,
            "AccountSid": self.account_sid,
            "From": received.message.get("From", SENDER),
            "To": received.to,
            "ApiVersion": "2010-04-01",
        }
        if status == "failed":
            fields["ErrorCode"] = code or "30008"
        signed = url + "".join(name + fields[name] for name in sorted(fields))
        signature = base64.b64encode(hmac.digest(self.auth_token.encode(), signed.encode(), "sha1"))
        headers = {"Content-Type": FORM, "X-Twilio-Signature": signature.decode()}
        return Report("POST", url, headers, urlencode(fields).encode(), retries_on_5xx(fragment))


def first_fault(fields: dict[str, str]) -> str | None:
    to, sender, service = fields.get("To"), fields.get("From"), fields.get("MessagingServiceSid")
    validity, callback = fields.get("ValidityPeriod", "1"), fields.get("StatusCallback")
    faults = {
        "21604": not to,
        "21211": to and not NUMBER.fullmatch(to),
        "21603": not sender and not service,
        "21212": sender and not SENDER_ID.fullmatch(sender),
        "21701": service and not SERVICE_SID.fullmatch(service),
        "21266": to == (sender or SENDER),
        "21602": "Body" not in fields,
        "21617": len(fields.get("Body", "")) > 1600,
        "21624": not (re.fullmatch(r"[0-9]{1,5}", validity) and 1 <= int(validity) <= 36_000),
        "21609": callback and (not is_web_url(callback) or "_" in urlsplit(callback).netloc),
    }
    return next((code for code, found in faults.items() if found), None)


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
