"""Plivo's Message API, with its signed callbacks."""

import base64
import hmac
import re
import secrets
import uuid
from http.client import responses
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from tidings.sandbox.phone_vendor import PhoneVendor
from tidings.sandbox.reporting_vendor import (
    FORM,
    Report,
    Status,
    credentials,
    is_web_url,
    json_fields,
    status_of,
)
from tidings.sandbox.sms_text import GSM_ALPHABET, part_count, widths
from tidings.sandbox.vendor import Received, Surroundings, Trouble

SENDER = "+15005550106"
NUMBER = re.compile(r"\+?[1-9][0-9]{6,14}")


class Message(Struct):
    """The fields of a send request. It has one recipient, where Plivo takes several."""

    src: Annotated[str, Meta(min_length=1)]
    dst: str
    text: Annotated[str, Meta(min_length=1)]
    type: Literal["sms"] = "sms"
    url: str | None = None
    method: Literal["POST"] = "POST"
    message_expiry: Annotated[int, Meta(ge=5, le=10_799)] | None = None
    trackable: bool = False

    def __post_init__(self) -> None:
        if not NUMBER.fullmatch(self.dst):
            raise ValueError("dst is not a valid phone number")
        if self.dst.removeprefix("+") == self.src.removeprefix("+"):
            raise ValueError("src and dst cannot be the same")
        if sum(widths(self.text)) > (1600 if GSM_ALPHABET.issuperset(self.text) else 737):
            raise ValueError("text is too long")
        if self.url is not None and not is_web_url(self.url):
            raise ValueError("url is not a valid URL")


class Twin(PhoneVendor):
    channel = "sms"
    text_field = "text"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.auth_id = f"MA{secrets.token_hex(9).upper()}"
        self.auth_token = secrets.token_hex(20)
        self.signs_v3 = False  # Plivo documents only V2 for messages.

    def provider_config(self) -> dict[str, Any]:
        return {
            "type": "plivo",
            "auth_id": self.auth_id,
            "auth_token": self.auth_token,
            "from": SENDER,
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/Account/{account}/Message/", self.create_message)]

    def refusal(self, trouble: Trouble) -> web.Response:
        """Only a trouble's `status` chooses the error: Plivo's codes come in reports."""
        return error(status_of(trouble))

    async def create_message(self, request: web.Request) -> web.Response:
        if credentials(request) != (self.auth_id, self.auth_token):
            return error(401)
        if request.match_info["account"] != self.auth_id:
            return error(404)
        if (fields := await json_fields(request)) is None:
            return error(400, "send a JSON object as application/json")
        try:
            message = msgspec.convert(fields, Message)
        except msgspec.ValidationError as fault:
            return error(400, str(fault))
        to = f"+{message.dst.removeprefix('+')}"
        received = Received(str(uuid.uuid4()), self.surroundings.now(), to, fields)
        reply = {"api_id": str(uuid.uuid4()), "message": "message(s) queued", "message_uuid": [received.id]}
        return await self.take(request, received, web.json_response(reply, status=202))

    def signed_report(self, received: Received, status: Status, code: str | None) -> Report | None:
        if not (url := received.message.get("url")):
            return None
        fields = {
            "MessageUUID": received.id,
            "Status": {"sent": "sent", "delivered": "delivered", "failed": "undelivered"}[status],
            "ErrorCode": (code or "1000") if status == "failed" else "000",
            "From": received.message["src"].removeprefix("+"),
            "To": received.to.removeprefix("+"),
            "Units": str(part_count(self.text_of(received))),
            "MCC": "",
            "MNC": "",
        }
        return self.signed(url, fields)

    def signed_text(self, url: str, sender: str, text: str) -> Report:
        fields = {"From": sender.removeprefix("+"), "To": SENDER.removeprefix("+"), "Text": text, "Type": "sms"}
        return self.signed(url, fields | {"MessageUUID": str(uuid.uuid4())})

    def signed(self, url: str, fields: dict[str, str]) -> Report:
        address, _, query = url.partition("?")
        headers = {"Content-Type": FORM} | self.signature_headers("V2", address)
        if self.signs_v3:
            pairs = "&".join(map("=".join, sorted(parse_qsl(query, keep_blank_values=True))))
            form = "".join(name + fields[name] for name in sorted(fields))
            headers |= self.signature_headers("V3", f"{address}?{pairs}{'.' if pairs else ''}{form}.")
        return Report("POST", url, headers, urlencode(fields).encode())

    def signature_headers(self, version: str, text: str) -> dict[str, str]:
        nonce = f"{secrets.randbelow(10**20):020}"
        digest = hmac.digest(self.auth_token.encode(), (text + nonce).encode(), "sha256")
        signature = base64.b64encode(digest).decode()
        return {
            f"X-Plivo-Signature-{version}": signature,
            f"X-Plivo-Signature-Ma-{version}": signature,
            f"X-Plivo-Signature-{version}-Nonce": nonce,
        }


def error(status: int, text: str | None = None) -> web.Response:
    fields = {"api_id": str(uuid.uuid4()), "error": text or responses.get(status, "Error")}
    return web.json_response(fields, status=status)
