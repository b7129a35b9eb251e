"""A browser's push service, and the browsers behind it, which decrypt what it accepts."""

import json
import re
import secrets
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from typing import Any

import jwt
from aiohttp import web
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from tidings.sandbox.http_vendor import HttpVendor
from tidings.sandbox.reporting_vendor import status_of
from tidings.sandbox.vendor import LOOPBACK, Received, Surroundings, Trouble

SIZE_LIMIT = 4096
LONGEST_VAPID = 24 * 3600

# What each header must look like, what stands for it when it is absent, and Apple's reason otherwise.
HEADER_RULES = {
    "TTL": ("[0-9]+", "", "BadTtl"),
    "Urgency": ("very-low|low|normal|high", "normal", "BadUrgency"),
    "Topic": ("[A-Za-z0-9_-]{1,32}", "none", "BadWebPushTopic"),
    "Content-Encoding": ("aes128gcm", "", "BadWebPushRequest"),
}


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


@dataclass
class Browser:
    key: ec.EllipticCurvePrivateKey = field(default_factory=new_key)
    auth: bytes = field(default_factory=lambda: secrets.token_bytes(16))
    path: str = field(default_factory=secrets.token_urlsafe)
    is_subscribed: bool = True

    def decrypt(self, body: bytes) -> bytes:
        """RFC 8291, spelled out so that it does not lean on the sender's library."""
        salt, record_size, sender, record = body[:16], int.from_bytes(body[16:20]), body[21:86], body[86:]
        if body[20:21] != b"\x41" or len(record) > record_size:
            raise ValueError("expected the sender's key, and one record")
        shared = self.key.exchange(ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), sender))
        material = HKDF(hashes.SHA256(), 32, self.auth, b"WebPush: info\0" + point(self.key) + sender).derive(shared)
        key = HKDF(hashes.SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(material)
        nonce = HKDF(hashes.SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(material)
        padded = AESGCM(key).decrypt(nonce, record, None).rstrip(b"\0")
        if not padded.endswith(b"\x02"):
            raise ValueError("the last record's delimiter is missing")
        return padded[:-1]


class Twin(HttpVendor):
    """A real service takes what no browser can read. This one refuses it, so that the fault shows."""

    channel = "push"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.vapid_key = new_key()  # The one that its browsers subscribed with.
        self._browsers: dict[str, Browser] = {}

    def provider_config(self) -> dict[str, Any]:
        key = self.vapid_key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {
            "type": "webpush",
            "key": key.decode(),
            "subject": "mailto:sandbox@example.com",
            "allow_networks": [f"{LOOPBACK}/32"],
            "ca_file": self.surroundings.ca_file,
        }

    def subscription(self, name: str = "browser") -> dict[str, Any]:
        """An entry for a recipient's `devices`. Each name is one browser."""
        browser = self._browsers.setdefault(name, Browser())
        return {
            "platform": "webpush",
            "endpoint": f"{self.url}/push/{browser.path}",
            "keys": {"p256dh": base64url(point(browser.key)), "auth": base64url(browser.auth)},
        }

    def unsubscribe(self, name: str = "browser") -> None:
        self._browsers[name].is_subscribed = False

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/push/{path}", self._push)]

    def refusal(self, trouble: Trouble) -> web.Response:
        return error(status_of(trouble), trouble.code)

    async def _push(self, request: web.Request) -> web.Response:
        browser = next((each for each in self._browsers.values() if each.path == request.match_info["path"]), None)
        if browser is None:
            return error(404)
        if reason := self._vapid_fault(request.headers.get("Authorization", "")):
            return error(403, reason)
        for name, (pattern, absent, reason) in HEADER_RULES.items():
            if not re.fullmatch(pattern, request.headers.get(name, absent)):
                return error(400, reason)
        if len(body := await request.read()) > SIZE_LIMIT:
            return error(413, "PayloadTooLarge")
        try:
            message = dict(json.loads(browser.decrypt(body)))
        except (ValueError, TypeError, InvalidTag):
            return error(400, "BadWebPushRequest")
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(secrets.token_hex(16), self.surroundings.now(), self.url + request.path, message, headers)

        def accept() -> web.Response:
            if not browser.is_subscribed:
                return error(410)
            self.received.append(received)
            return web.Response(status=201, headers={"Location": f"{self.url}/message/{received.id}"})

        return await self.answer(request, received.to, accept)

    def _vapid_fault(self, authorization: str) -> str | None:
        if not (match := re.fullmatch(r"vapid t=([\w.-]+), ?k=([\w-]+)", authorization)):
            return "BadAuthorizationHeader"
        if match[2] != base64url(point(self.vapid_key)):
            return "VapidPkHashMismatch"
        try:
            claims = jwt.decode(
                match[1], self.vapid_key.public_key(), ["ES256"], {"verify_exp": False}, audience=self.url
            )
        except jwt.InvalidTokenError:
            return "BadJwtToken"
        expiry = claims.get("exp")
        is_timely = isinstance(expiry, int) and 0 < expiry - self.surroundings.now() <= LONGEST_VAPID
        return None if is_timely and claims.get("sub", "").startswith(("mailto:", "https://")) else "BadJwtToken"


def point(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.public_key().public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)


def base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def error(status: int, reason: str | None = None) -> web.Response:
    return web.json_response({"reason": reason}, status=status) if reason else web.Response(status=status)
