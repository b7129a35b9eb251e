"""An ntfy server, one of the services that Apprise reaches, which takes messages as JSON."""

import re
import secrets
from http.client import responses
from typing import Any

from aiohttp import web

from tidings.sandbox.http_vendor import HttpVendor
from tidings.sandbox.reporting_vendor import json_fields, status_of, wire_code
from tidings.sandbox.vendor import Received, Surroundings, Trouble


class Twin(HttpVendor):
    """A recipient's chat id is a topic, and is `Received.to`."""

    channel = "chat"
    tls = False  # Apprise takes no authority but the system's.

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.token = f"tk_{secrets.token_hex(15)[:29]}"

    def provider_config(self) -> dict[str, Any]:
        return {"type": "apprise", "url": self.target("{id}")}

    def target(self, topic: str) -> str:
        return f"ntfy://{self.token}@{self.url.removeprefix('http://')}/{topic}"

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/", self._publish)]

    def refusal(self, trouble: Trouble) -> web.Response:
        return error(status_of(trouble), trouble.code)

    async def _publish(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return error(401)
        fields = await json_fields(request) or {}
        topic = fields.get("topic")
        if not isinstance(topic, str) or not re.fullmatch("[A-Za-z0-9_-]{1,64}", topic):
            return error(400)
        received = Received(secrets.token_hex(6), self.surroundings.now(), topic, fields)

        def accept() -> web.Response:
            self.received.append(received)
            return web.json_response({"id": received.id, "time": int(received.at), "event": "message", **fields})

        return await self.answer(request, topic, accept)


def error(status: int, code: str | None = None) -> web.Response:
    fields = {"code": wire_code(code or f"{status}01"), "http": status, "error": responses.get(status, "error").lower()}
    return web.json_response(fields, status=status)
