"""Mailgun's API for MIME messages, with its signed webhooks."""

import hmac
import re
import secrets
from http.client import responses
from typing import Any

import msgspec
from aiohttp import web

from tidings.sandbox import email_vendor as mail
from tidings.sandbox.mail import read_mime
from tidings.sandbox.reporting_vendor import Report, Status, credentials, status_of
from tidings.sandbox.vendor import Received, Surroundings, Trouble

DOMAIN = "mg.example.com"
WINDOW = re.compile("(?:([0-9]+)h)?(?:([0-9]+)m)?")
EVENTS = {"sent": "accepted", "bounced": "failed", "complaint": "complained"}  # The rest have our names.


class Twin(mail.EmailVendor):
    size_limit = 25_000_000

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.api_key = secrets.token_hex(16)
        self.signing_key = secrets.token_hex(16)

    def provider_config(self) -> dict[str, Any]:
        return self.entry("mailgun", api_key=self.api_key, domain=DOMAIN, signing_key=self.signing_key)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v3/{domain}/messages.mime", self.send_mime)]

    def refusal(self, trouble: Trouble) -> web.Response:
        """Mailgun has no codes, so a trouble's `code` is the error's text."""
        return error(status_of(trouble), trouble.code)

    async def send_mime(self, request: web.Request) -> web.Response:
        if credentials(request) != ("api", self.api_key):
            return error(401)
        if request.match_info["domain"] != DOMAIN:
            return error(404, "Domain not found")
        form = await (request := self.sized(request)).post()
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        if not isinstance(upload := form.get("message"), web.FileField):
            return error(400, "'message' parameter is not a file")
        with upload.file:
            message, headers = read_mime(upload.file.read().decode(errors="replace"))
        try:
            to = msgspec.convert(fields.pop("to", ""), mail.Address)
        except msgspec.ValidationError:
            return error(400, "to parameter is not a valid address. please check documentation")
        window = WINDOW.fullmatch(fields.get("o:deliver-within", "8h"))
        if not (window and 5 <= int(window[1] or 0) * 60 + int(window[2] or 0) <= 24 * 60):
            return error(400, "o:deliver-within must be from 5m to 24h")
        message["tags"] = {name[2:]: value for name, value in fields.items() if name.startswith("v:")}
        message["options"] = {name: value for name, value in fields.items() if not name.startswith("v:")}
        message_id = headers.get("message-id", f"<{secrets.token_hex(8)}@{DOMAIN}>")
        received = Received(message_id.strip("<>"), self.surroundings.now(), to, message, headers)
        return await self.take(
            request, received, web.json_response({"id": message_id, "message": "Queued. Thank you."})
        )

    def event(self, received: Received, status: Status, code: str) -> Any:
        event = {
            "event": EVENTS.get(status, status),
            "id": secrets.token_urlsafe(16),
            "timestamp": self.surroundings.now(),
            "recipient": received.to,
            "message": {"headers": {"message-id": received.id}},
            "user-variables": received.message["tags"],
        }
        if status in ("bounced", "failed"):
            reason = "bounce" if status == "bounced" else "generic"
            event |= {"severity": "permanent", "reason": reason, "delivery-status": {"message": code}}
        if status in ("opened", "clicked"):
            event["client-info"] = {"bot": "generic" if code == mail.MACHINE else ""}
        return event

    def signed(self, url: str, event: Any) -> Report:
        timestamp, token = str(int(self.surroundings.now())), secrets.token_hex(25)
        digest = hmac.new(self.signing_key.encode(), f"{timestamp}{token}".encode(), "sha256").hexdigest()
        signature = {"timestamp": timestamp, "token": token, "signature": digest}
        return Report("POST", url, mail.JSON, msgspec.json.encode({"signature": signature, "event-data": event}))


def error(status: int, text: str | None = None) -> web.Response:
    if status == 401:
        return web.Response(status=status, text="Forbidden")
    return web.json_response({"message": text or responses.get(status, "Error")}, status=status)
