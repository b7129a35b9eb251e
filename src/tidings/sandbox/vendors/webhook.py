"""A webhook consumer that verifies Standard Webhooks signatures, on any path."""

import base64
import hashlib
import hmac
import json
import re
import secrets
from typing import Any

from aiohttp import web

from tidings.sandbox.http_vendor import HttpVendor
from tidings.sandbox.vendor import LOOPBACK, Received, Surroundings, Trouble

TOLERANCE = 300


class Twin(HttpVendor):
    """It keeps repeats, which share their `Received.id`, so that they can be seen."""

    channel = "webhook"
    tls = False

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"

    def provider_config(self) -> dict[str, Any]:
        return {"type": "webhook", "allow_networks": [f"{LOOPBACK}/32"]}

    def endpoint(self, name: str = "hook") -> dict[str, str]:
        """An entry for a recipient's `webhooks`."""
        return {"url": f"{self.url}/{name}", "secret": self.secret}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/{name:.*}", self._receive), web.get("/moved", self._moved)]

    def refusal(self, trouble: Trouble) -> web.Response:
        status = trouble.status or (429 if trouble.mode == "throttle" else 500)
        headers = {"Location": f"{self.url}/moved"} if 300 <= status < 400 else None
        return web.Response(status=status, text=trouble.code or "the consumer refused", headers=headers)

    async def _moved(self, request: web.Request) -> web.Response:
        return web.Response(text="A sender that followed the redirect would take this page for success.")

    async def _receive(self, request: web.Request) -> web.Response:
        body = await request.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        if problem := self._verify(headers, body):
            return web.Response(status=401, text=problem)
        if request.content_type != "application/json":
            return web.Response(status=415, text="expected application/json")
        try:
            message = json.loads(body)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            return web.Response(status=400, text="expected a JSON object")
        to = self.url + request.raw_path

        def accept() -> web.Response:
            self.received.append(Received(headers["webhook-id"], self.surroundings.now(), to, message, headers))
            return web.Response(status=204)

        return await self.answer(request, to, accept)

    def _verify(self, headers: dict[str, str], body: bytes) -> str | None:
        webhook_id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        if not re.fullmatch("[A-Za-z0-9_-]+", webhook_id) or not re.fullmatch("[0-9]{1,12}", timestamp):
            return "webhook-id or webhook-timestamp is missing or malformed"
        if abs(self.surroundings.now() - int(timestamp)) > TOLERANCE:
            return "webhook-timestamp is too far from now"
        key = base64.b64decode(self.secret.removeprefix("whsec_"))
        mac = hmac.new(key, b".".join((webhook_id.encode(), timestamp.encode(), body)), hashlib.sha256)
        expected = b"v1," + base64.b64encode(mac.digest())
        offered = headers.get("webhook-signature", "").encode(errors="replace").split(b" ")
        return None if any(hmac.compare_digest(expected, one) for one in offered) else "no signature matches"
