"""An SMS gateway of the kind that the type `http` is for. It is modelled on no one vendor."""

import re
import secrets
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from tidings.sandbox.reporting_vendor import FORM, Report, ReportingVendor, Status, is_web_url, json_fields, status_of
from tidings.sandbox.vendor import Received, Surroundings, Trouble

# Like many gateways, it answers these with a 200.
RESULTS = {"21": "no such number", "22": "the recipient has opted out", "30": "no credit"}
STATES = {"sent": "ENROUTE", "delivered": "DELIVRD", "failed": "UNDELIV"}


class Twin(ReportingVendor):
    """It takes its fields as JSON, as a form or in the query."""

    channel = "sms"
    text_field = "text"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.api_key = secrets.token_hex(16)
        self.receipt_secret = secrets.token_hex(16)

    def provider_config(self) -> dict[str, Any]:
        return {
            "type": "http",
            "channel": "sms",
            "url": f"{self.url}/send",
            "headers": {"X-Api-Key": self.api_key},
            "json": {"to": "{{ to }}", "text": "{{ text }}", "validity": "{{ ttl }}", "report": "{{ callback_url }}"},
            "reply": {
                "id": "message.id",
                "code": "result",
                "message": "reason",
                "codes": {"0": "accepted", "21": "destination", "22": "opted_out", "30": "vendor"},
            },
            "receipts": {
                "secret": self.receipt_secret,
                "id": "id",
                "status": "state",
                "statuses": {"ENROUTE": "accepted", "DELIVRD": "delivered", "UNDELIV": "failed"},
                "code": "result",
                "codes": {"21": "destination", "22": "opted_out", "30": "vendor"},
            },
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.route(method, "/send", self._send) for method in ("GET", "POST", "PUT")]

    def refusal(self, trouble: Trouble) -> web.Response:
        if trouble.code:
            return error(trouble.status or 200, RESULTS.get(trouble.code, "refused"), trouble.code)
        return error(status_of(trouble), "try again later")

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        if not (url := received.message.get("report")):
            return None
        fields = {"id": received.id, "state": STATES[status], "result": code or ""}
        return Report("POST", url, {"Content-Type": FORM}, urlencode(fields).encode())

    async def _send(self, request: web.Request) -> web.Response:
        if (key := request.headers.get("X-Api-Key")) != self.api_key:
            return error(401, f"the key {key} is not known")
        fields = await json_fields(request) or dict(await request.post()) or dict(request.query)
        to, text = fields.get("to"), fields.get("text")
        if not isinstance(to, str) or not re.fullmatch(r"\+?[1-9][0-9]{6,14}", to) or not isinstance(text, str):
            return error(400, "`to` must be a number, and `text` a string")
        if "report" in fields and not is_web_url(fields["report"]):
            return error(400, "`report` is not a URL")
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(secrets.token_hex(8), self.surroundings.now(), f"+{to.removeprefix('+')}", fields, headers)
        return await self.take(request, received, web.json_response({"result": 0, "message": {"id": received.id}}))


def error(status: int, reason: str, result: str = "99") -> web.Response:
    return web.json_response({"result": result, "reason": reason}, status=status)
