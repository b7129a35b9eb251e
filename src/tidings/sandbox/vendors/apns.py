"""Apple's push service, with token authentication."""

import json
import math
import re
import uuid
from collections import defaultdict
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tidings.sandbox.http2_server import Answer, Connection, Request, Response
from tidings.sandbox.http2_vendor import Http2Vendor
from tidings.sandbox.vendor import Received, Surroundings, Trouble

TEAM_ID = "SANDBOXTM1"
KEY_ID = "SANDBOXKY1"
TOPIC = "com.example.app"
PAYLOAD_LIMIT = 4096
COLLAPSE_ID_LIMIT = 64
JWT_LIFETIME = 60 * 60
JWT_UPDATE_INTERVAL = 20 * 60

REASONS = {
    400: "BadCollapseId BadDeviceToken BadExpirationDate BadMessageId BadPriority BadTopic "
    "DeviceTokenNotForTopic DuplicateHeaders IdleTimeout InvalidPushType MissingDeviceToken MissingTopic "
    "PayloadEmpty TopicDisallowed",
    403: "BadCertificate BadCertificateEnvironment BadEnvironmentKeyIdInToken ExpiredProviderToken Forbidden "
    "InvalidProviderToken MissingProviderToken UnrelatedKeyIdInToken",
    404: "BadPath",
    405: "MethodNotAllowed",
    410: "ExpiredToken Unregistered",
    413: "PayloadTooLarge",
    429: "TooManyProviderTokenUpdates TooManyRequests",
    500: "InternalServerError",
    503: "ServiceUnavailable Shutdown",
}
STATUSES = {reason: status for status, reasons in REASONS.items() for reason in reasons.split()}
USUAL_REASONS = {
    410: "Unregistered",
    429: "TooManyRequests",
    500: "InternalServerError",
    503: "ServiceUnavailable",
}

# What each optional header must look like, and the reason that is given otherwise.
HEADER_RULES = {
    "apns-id": (re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"), "BadMessageId"),
    "apns-priority": (re.compile("10|5|1"), "BadPriority"),
    "apns-expiration": (re.compile("[0-9]+"), "BadExpirationDate"),
    "apns-collapse-id": (re.compile(f".{{1,{COLLAPSE_ID_LIMIT}}}"), "BadCollapseId"),
    "apns-push-type": (
        re.compile("alert|background|voip|location|complication|fileprovider|mdm|liveactivity|pushtotalk"),
        "InvalidPushType",
    ),
}


class RejectedRequest(Exception):
    """Its argument is one of the reasons above."""


class Twin(Http2Vendor):
    channel = "push"
    goaway_reason = b'{"reason":"Shutdown"}'
    max_streams = 1000

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.provider_tokens: dict[str, float] = {}  # Each well-signed JWT that came, with its `iat`.
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._unregistered: dict[str, float] = {}
        self._first_used: defaultdict[Connection, dict[str, float]] = defaultdict(dict)

    def provider_config(self) -> dict[str, Any]:
        key = self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {
            "type": "apns",
            "team_id": TEAM_ID,
            "key_id": KEY_ID,
            "key": key.decode(),
            "topic": TOPIC,
            "base_url": self.url,
            "ca_file": self.surroundings.ca_file,
        }

    def unregister(self, token: str) -> None:
        """The app is removed from this device, as of now."""
        self._unregistered[token] = self.surroundings.now()

    def opening_streams(self) -> int:
        return 1  # Until a request has brought a valid JWT.

    def handle(self, connection: Connection, request: Request) -> Answer:
        apns_id = request.headers.get("apns-id") or str(uuid.uuid4())
        try:
            token = device_token(request)
            self._authenticate(connection, request.headers.get("authorization", ""))
            check_headers(request.headers)
            payload = read_payload(request.body)
        except RejectedRequest as rejection:
            answer: Answer = self._error(rejection.args[0])
        else:
            answer = self.answer(token, lambda: self._accept(apns_id, token, payload, request.headers))
        if isinstance(answer, Response):
            answer.headers["apns-id"] = apns_id
        return answer

    def refusal(self, trouble: Trouble) -> Response:
        status = trouble.status or (429 if trouble.mode == "throttle" else 503)
        reason = trouble.code or USUAL_REASONS.get(status)
        return self._error(reason, trouble.status) if reason else Response(status)

    def _accept(self, apns_id: str, token: str, payload: dict[str, Any], headers: dict[str, str]) -> Response:
        if token in self._unregistered:
            return self._error("Unregistered", since=self._unregistered[token])
        shown = {name: value for name, value in headers.items() if name.startswith("apns-")}
        self.received.append(Received(apns_id, self.surroundings.now(), token, payload, shown))
        return Response(200)

    def _error(self, reason: str, status: int | None = None, since: float | None = None) -> Response:
        status = status or STATUSES.get(reason, 400)
        body: dict[str, Any] = {"reason": reason}
        if status == 410:
            body["timestamp"] = int((since or self.surroundings.now()) * 1000)
        return Response(status, json.dumps(body).encode())

    def _authenticate(self, connection: Connection, authorization: str) -> None:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise RejectedRequest("MissingProviderToken")
        if token not in self.provider_tokens:
            self.provider_tokens[token] = self._verified_issue_time(token)
        now = self.surroundings.now()
        if now - self.provider_tokens[token] > JWT_LIFETIME:
            raise RejectedRequest("ExpiredProviderToken")
        used = self._first_used[connection]
        if token not in used:
            last_update = max(used.values()) if len(used) > 1 else -math.inf
            if now - last_update < JWT_UPDATE_INTERVAL:
                raise RejectedRequest("TooManyProviderTokenUpdates")
            used[token] = now
        connection.allow_streams(self.max_streams)

    def _verified_issue_time(self, token: str) -> float:
        try:
            signed = jwt.decode_complete(
                token, self._key.public_key(), ["ES256"], issuer=TEAM_ID, options={"verify_iat": False}
            )
        except jwt.InvalidTokenError as error:
            raise RejectedRequest("InvalidProviderToken") from error
        issued_at = signed["payload"].get("iat")
        if signed["header"].get("kid") != KEY_ID or not isinstance(issued_at, int):
            raise RejectedRequest("InvalidProviderToken")
        return issued_at


def device_token(request: Request) -> str:
    if request.headers[":method"] != "POST":
        raise RejectedRequest("MethodNotAllowed")
    folder, _, token = request.headers[":path"].rpartition("/")
    if folder != "/3/device":
        raise RejectedRequest("BadPath")
    if not token:
        raise RejectedRequest("MissingDeviceToken")
    if not re.fullmatch("([0-9a-fA-F]{2})+", token):
        raise RejectedRequest("BadDeviceToken")
    return token


def check_headers(headers: dict[str, str]) -> None:
    if "apns-topic" not in headers:
        raise RejectedRequest("MissingTopic")
    if headers["apns-topic"] != TOPIC:
        raise RejectedRequest("DeviceTokenNotForTopic")
    for name, (pattern, reason) in HEADER_RULES.items():
        if name in headers and not pattern.fullmatch(headers[name]):
            raise RejectedRequest(reason)
    if headers.get("apns-push-type") == "background" and headers.get("apns-priority", "10") == "10":
        raise RejectedRequest("BadPriority")


def read_payload(body: bytes) -> dict[str, Any]:
    if len(body) > PAYLOAD_LIMIT:
        raise RejectedRequest("PayloadTooLarge")
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    # Apple lists no reason for a body that is not a JSON object. This is the nearest.
    if not payload or not isinstance(payload, dict):
        raise RejectedRequest("PayloadEmpty")
    return payload
