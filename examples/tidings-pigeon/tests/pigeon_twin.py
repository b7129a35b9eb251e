"""A stand-in for Pigeon, on loopback."""

import hmac
import json
import secrets

from aiohttp import web

from tidings.sandbox.reporting_vendor import Report, ReportingVendor, json_fields, status_of
from tidings.sandbox.vendor import Received


class Twin(ReportingVendor):
    channel = "sms"
    text_field = "text"

    def __init__(self, surroundings):
        super().__init__(surroundings)
        self.api_key = secrets.token_hex()

    def provider_config(self):
        return {"type": "pigeon", "api_key": self.api_key, "base_url": self.url, "ca_file": self.surroundings.ca_file}

    def routes(self):
        return [web.post("/messages", self.create_message)]

    def refusal(self, trouble):
        return web.json_response({"error": trouble.code or "busy", "detail": "Refused"}, status=status_of(trouble))

    async def create_message(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return web.json_response({"error": "bad_key"}, status=401)
        fields = await json_fields(request)
        if not fields or not fields.keys() >= {"to", "text"}:
            return web.json_response({"error": "bad_request"}, status=400)
        received = Received(secrets.token_hex(8), self.surroundings.now(), fields["to"], fields)
        return await self.take(request, received, web.json_response({"id": received.id}, status=201))

    def signed_report(self, received, status, code):
        if not (url := received.message.get("callback")):
            return None
        body = json.dumps({"id": received.id, "delivered": status == "delivered", "error": code}).encode()
        signature = hmac.digest(self.api_key.encode(), url.encode() + body, "sha256").hex()
        return Report("POST", url, {"Pigeon-Signature": signature, "Content-Type": "application/json"}, body)
