"""The parts of AWS around SES: the check of a signed request, and an SNS topic."""

import base64
import hashlib
import hmac
import re
import secrets
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Literal

import msgspec
import trustme
from aiohttp import web
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from tidings.sandbox.reporting_vendor import Report

REGION = "eu-west-1"
SNS_URL = f"https://sns.{REGION}.amazonaws.com"
CERTIFICATE_PATH = f"/SimpleNotificationService-{'5a' * 16}.pem"
ALLOWED_SKEW = 300
SNS_RETRIES = 3
AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)")


def is_signed(request: web.Request, body: bytes, service: str, key: tuple[str, str], now: float) -> bool:
    """Signature Version 4, for a request with no query."""
    stamp = request.headers.get("X-Amz-Date", "")
    try:
        signed_at = datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return False
    if not (match := AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))):
        return False
    scope, names = f"{stamp[:8]}/{REGION}/{service}/aws4_request", match[3].split(";")
    required = {"host", *(name.lower() for name in request.headers if name.lower().startswith("x-amz-"))}
    if (match[1], match[2]) != (key[0], scope) or not required <= set(names) or abs(now - signed_at) > ALLOWED_SKEW:
        return False
    headers = "".join(f"{name}:{request.headers.get(name, '')}\n" for name in names)
    canonical = "\n".join((request.method, request.raw_path, "", headers, match[3], hashlib.sha256(body).hexdigest()))
    text = "\n".join(("AWS4-HMAC-SHA256", stamp, scope, hashlib.sha256(canonical.encode()).hexdigest()))
    digest = f"AWS4{key[1]}".encode()
    for part in (*scope.split("/"), text):
        digest = hmac.digest(digest, part.encode(), "sha256")
    return digest.hex() == match[4]


@cache
def _signer() -> tuple[rsa.RSAPrivateKey, bytes]:
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    key = load_pem_private_key(authority.private_key_pem.bytes(), None, unsafe_skip_rsa_key_validation=True)
    assert isinstance(key, rsa.RSAPrivateKey)
    return key, authority.cert_pem.bytes()


class Topic:
    """Its messages name SNS's real host, as they must. A provider's `sns_base_url` leads here in its place."""

    def __init__(self, timestamp: Callable[[], str]) -> None:
        self.arn = f"arn:aws:sns:{REGION}:{secrets.randbelow(10**12):012}:ses-events"
        self.signature_version: Literal["1", "2"] = "1"
        self.certificate_status = 200
        self.certificate_fetches = 0
        self.confirmed = False
        self._timestamp = timestamp
        self._token = secrets.token_hex(32)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/{name}.pem", self._serve_certificate), web.get("/", self._confirm)]

    def notification(self, url: str, message: str, **changes: str) -> Report:
        return self._signed(url, {"Type": "Notification", "Message": message} | changes)

    def confirmation(self, url: str, **changes: str) -> Report:
        fields = {
            "Type": "SubscriptionConfirmation",
            "Message": f"You have chosen to subscribe to the topic {self.arn}.\nVisit the SubscribeURL to confirm.",
            "SubscribeURL": f"{SNS_URL}/?Action=ConfirmSubscription&TopicArn={self.arn}&Token={self._token}",
            "Token": self._token,
        }
        return self._signed(url, fields | changes)

    def _signed(self, url: str, own: dict[str, str]) -> Report:
        fields = {"MessageId": str(uuid.uuid4()), "TopicArn": self.arn, "Timestamp": self._timestamp()} | own
        certificate_url = fields.pop("SigningCertURL", SNS_URL + CERTIFICATE_PATH)
        text = "".join(f"{name}\n{fields[name]}\n" for name in sorted(fields))
        digest = hashes.SHA1() if self.signature_version == "1" else hashes.SHA256()
        fields |= {
            "SignatureVersion": self.signature_version,
            "Signature": base64.b64encode(_signer()[0].sign(text.encode(), padding.PKCS1v15(), digest)).decode(),
            "SigningCertURL": certificate_url,
        }
        headers = {"Content-Type": "text/plain; charset=UTF-8", "x-amz-sns-message-type": fields["Type"]}
        return Report("POST", url, headers, msgspec.json.encode(fields), SNS_RETRIES)

    async def _serve_certificate(self, request: web.Request) -> web.Response:
        self.certificate_fetches += 1
        if request.path != CERTIFICATE_PATH:
            return web.Response(status=404)
        return web.Response(status=self.certificate_status, body=_signer()[1])

    async def _confirm(self, request: web.Request) -> web.Response:
        if dict(request.query) != {"Action": "ConfirmSubscription", "TopicArn": self.arn, "Token": self._token}:
            return web.Response(status=400)
        self.confirmed = True
        return web.Response(text="<ConfirmSubscriptionResponse/>", content_type="text/xml")
