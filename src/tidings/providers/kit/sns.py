"""Verifies what an Amazon SNS topic posts, and confirms its subscriptions."""

import re
from base64 import b64decode
from datetime import datetime
from typing import Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.x509 import load_pem_x509_certificate
from msgspec import Struct, field

from tidings.model.clock import Clock
from tidings.model.errors import Forbidden, VendorUnavailable
from tidings.providers.kit.email_events import bad_signature, parsed, require_fresh
from tidings.providers.kit.http import HttpClient, NoReply

REGION = "[a-z]{2}(?:-[a-z]+)+-[0-9]+"
TOPIC_ARN = re.compile(rf"arn:aws(?:-us-gov)?:sns:({REGION}):[0-9]{{12}}:[\w-]{{1,256}}", re.ASCII)
KEPT_CERTIFICATES = 16
DIGESTS: dict[str, hashes.HashAlgorithm] = {"1": hashes.SHA1(), "2": hashes.SHA256()}
_CERTIFICATE_PATH = re.compile(r"/SimpleNotificationService-[0-9A-Za-z]{1,64}\.pem")
_CONFIRMATION_PATH = re.compile(r"/\?Action=ConfirmSubscription&[\w&=:%.-]+", re.ASCII)


class Envelope(Struct, rename="pascal"):
    type: Literal["Notification", "SubscriptionConfirmation", "UnsubscribeConfirmation"]
    message: str
    message_id: str
    timestamp: str
    topic_arn: str
    signature: str
    signature_version: Literal["1", "2"]
    certificate_url: str = field(name="SigningCertURL")
    subject: str | None = None
    subscribe_url: str = field(name="SubscribeURL", default="")
    token: str = ""

    def signed_text(self) -> bytes:
        is_notice = self.type == "Notification"
        fields = {
            "Message": self.message,
            "MessageId": self.message_id,
            "Subject": self.subject if is_notice else None,
            "SubscribeURL": None if is_notice else self.subscribe_url,
            "Timestamp": self.timestamp,
            "Token": None if is_notice else self.token,
            "TopicArn": self.topic_arn,
            "Type": self.type,
        }
        return "".join(f"{name}\n{value}\n" for name, value in fields.items() if value is not None).encode()


class Topic:
    def __init__(self, arn: str, base_url: str | None, client: HttpClient, clock: Clock) -> None:
        self._arn = arn
        # AWS's own pattern for this host also fits names that any customer can have, such as a bucket's.
        self._origin = f"https://sns.{arn.split(':')[3]}.amazonaws.com"
        self._base_url = (base_url or self._origin).rstrip("/")
        self._client = client
        self._clock = clock
        self._keys: dict[str, rsa.RSAPublicKey] = {}

    async def read(self, body: bytes) -> str | None:
        """The message of a notification. Raises `Forbidden`, or `Unavailable` so that SNS tries again."""
        try:
            envelope = msgspec.convert(parsed(body), Envelope)
            signed_at, signature = datetime.fromisoformat(envelope.timestamp).timestamp(), b64decode(envelope.signature)
        except (ValueError, OverflowError) as error:
            raise Forbidden("signature", "is missing; the subscription's raw message delivery must be off") from error
        # SNS signs for every AWS customer, so a signature alone proves nothing.
        if envelope.topic_arn != self._arn:
            raise bad_signature("topic_arn")
        require_fresh(signed_at, self._clock.now())
        key = await self._key(self._path(envelope.certificate_url, _CERTIFICATE_PATH, "SigningCertURL"))
        try:
            key.verify(signature, envelope.signed_text(), padding.PKCS1v15(), DIGESTS[envelope.signature_version])
        except InvalidSignature as error:
            raise bad_signature("topic_arn") from error
        if envelope.type == "SubscriptionConfirmation":
            await self._fetch(self._path(envelope.subscribe_url, _CONFIRMATION_PATH, "SubscribeURL"))
        return envelope.message if envelope.type == "Notification" else None

    def _path(self, url: str, shape: re.Pattern[str], name: str) -> str:
        path = url.removeprefix(self._origin)
        if path == url or not shape.fullmatch(path):
            raise Forbidden(name, f"is not one of SNS's own at {self._origin}")
        return path

    async def _key(self, path: str) -> rsa.RSAPublicKey:
        if key := self._keys.get(path):
            return key
        certificate = await self._fetch(path)
        try:
            fetched = load_pem_x509_certificate(certificate).public_key()
        except ValueError:
            fetched = None
        if not isinstance(fetched, rsa.RSAPublicKey):
            raise Forbidden("SigningCertURL", "does not hold an RSA certificate")
        if len(self._keys) >= KEPT_CERTIFICATES:
            self._keys.clear()
        self._keys[path] = fetched
        return fetched

    async def _fetch(self, path: str) -> bytes:
        try:
            reply = await self._client.request("GET", self._base_url + path, {}, None)
        except NoReply as error:
            raise VendorUnavailable("SNS did not answer") from error
        if reply.status == 429 or reply.status >= 500:
            raise VendorUnavailable(f"SNS answered {reply.status}")
        if reply.status != 200:
            raise Forbidden("signature", f"names a URL for which SNS answered {reply.status}")
        return reply.body
