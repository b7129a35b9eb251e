"""Firebase Cloud Messaging's HTTP v1 API. Sends are served over HTTP/2, and tokens by `oauth`."""

import json
import re
import secrets
from typing import Any

from tidings.sandbox import fcm_schema
from tidings.sandbox.fcm_schema import Violation
from tidings.sandbox.google_oauth import PROJECT_ID, TokenService
from tidings.sandbox.http2_server import Answer, Connection, Request, Response
from tidings.sandbox.http2_vendor import Http2Vendor
from tidings.sandbox.vendor import Received, Surroundings, Trouble

SIZE_LIMIT = 4096
LONGEST_TTL = 28 * 86400
TARGETS = ("token", "fid", "topic", "condition")
RESERVED_KEY = re.compile(r"from|message_type|(google|gcm).*")
NOT_A_TOKEN = "The registration token is not a valid FCM registration token"

STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
Detail = dict[str, Any]


def fcm_error(code: str) -> Detail:
    return {"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}


def bad_request(field: str, description: str) -> Detail:
    violation = {"field": field, "description": description}
    return {"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": [violation]}


def quota_failure(description: str) -> Detail:
    return {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"description": description}],
    }


INVALID = fcm_error("INVALID_ARGUMENT")
OVER_QUOTA = fcm_error("QUOTA_EXCEEDED")

# By a trouble's `code`: the status, message and details. Lower-case names are shapes that share a code.
ERRORS: dict[str, tuple[int, str, list[Detail]]] = {
    "INVALID_ARGUMENT": (400, "Message is too big", [INVALID]),
    "invalid_field": (400, "Invalid value", [bad_request("message.data[0].value", "Invalid value")]),
    "invalid_token": (400, NOT_A_TOKEN, [INVALID]),
    "invalid_token_field": (400, NOT_A_TOKEN, [INVALID, bad_request("message.token", NOT_A_TOKEN)]),
    "THIRD_PARTY_AUTH_ERROR": (401, "Auth error from APNS", [fcm_error("THIRD_PARTY_AUTH_ERROR")]),
    "APNS_AUTH_ERROR": (401, "Auth error from APNS", [fcm_error("APNS_AUTH_ERROR")]),
    "UNAUTHENTICATED": (401, "Request had invalid authentication credentials.", []),
    "SENDER_ID_MISMATCH": (403, "SenderId mismatch", [fcm_error("SENDER_ID_MISMATCH")]),
    "PERMISSION_DENIED": (403, "Permission 'cloudmessaging.messages.create' denied.", []),
    "UNREGISTERED": (404, "Requested entity was not found.", [fcm_error("UNREGISTERED")]),
    "NOT_FOUND": (404, "Requested entity was not found.", []),
    "QUOTA_EXCEEDED": (429, "Quota exceeded.", [OVER_QUOTA, quota_failure("Message rate exceeded")]),
    "device_quota": (429, "Quota exceeded.", [OVER_QUOTA, quota_failure("Device message rate exceeded")]),
    "INTERNAL": (500, "Internal error encountered.", [fcm_error("INTERNAL")]),
    "UNSPECIFIED_ERROR": (500, "Unknown error.", [fcm_error("UNSPECIFIED_ERROR")]),
    "UNAVAILABLE": (503, "The service is currently unavailable.", [fcm_error("UNAVAILABLE")]),
}


class Twin(Http2Vendor):
    channel = "push"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.oauth = TokenService(surroundings)
        self._unregistered: set[str] = set()

    async def start(self) -> None:
        await self.oauth.start()
        await super().start()

    async def stop(self) -> None:
        await super().stop()
        await self.oauth.stop()

    def provider_config(self) -> dict[str, Any]:
        return {"type": "fcm", "base_url": self.url, **self.oauth.provider_config()}

    def unregister(self, token: str) -> None:
        """The app is removed from this device."""
        self._unregistered.add(token)

    def handle(self, connection: Connection, request: Request) -> Answer:
        if refusal := self._check_access(request.headers):
            return error(*ERRORS[refusal])
        try:
            fields = read_request(request)
        except Violation as violation:
            return error(400, violation.description, [bad_request(violation.field, violation.description)])
        if size(fields["message"]) > SIZE_LIMIT:
            return error(*ERRORS["INVALID_ARGUMENT"])
        to = next(fields["message"][target] for target in TARGETS if target in fields["message"])
        return self.answer(to, lambda: self._accept(to, fields))

    def refusal(self, trouble: Trouble) -> Response:
        if trouble.status and not trouble.code:
            return error(trouble.status, "The request failed.", [])
        code = trouble.code or ("QUOTA_EXCEEDED" if trouble.mode == "throttle" else "UNAVAILABLE")
        status, message, details = ERRORS.get(code, (400, "The request failed.", [fcm_error(code)]))
        return error(trouble.status or status, message, details)

    def _check_access(self, headers: dict[str, str]) -> str | None:
        route = re.fullmatch("/v1/projects/([^/]+)/messages:send", headers.get(":path", ""))
        if headers[":method"] != "POST" or not route:
            return "NOT_FOUND"
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not self.oauth.is_valid(token):
            return "UNAUTHENTICATED"
        return None if route[1] == PROJECT_ID else "PERMISSION_DENIED"

    def _accept(self, to: str, fields: dict[str, Any]) -> Response:
        if to in self._unregistered:
            return error(*ERRORS["UNREGISTERED"])
        name = f"projects/{PROJECT_ID}/messages/0:{secrets.token_hex(16)}"
        if not fields.get("validate_only"):
            self.received.append(Received(name, self.surroundings.now(), to, fields["message"]))
        return json_response(200, {"name": name})


def read_request(request: Request) -> dict[str, Any]:
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise Violation("", "Invalid JSON payload received. The content type is not JSON.")
    try:
        fields: dict[str, Any] = fcm_schema.read(json.loads(request.body))
    except (ValueError, RecursionError) as failure:
        raise Violation("", "Invalid JSON payload received.") from failure
    message = fields.get("message", {})
    if sum(target in message for target in TARGETS) != 1:
        raise Violation("message", "A message needs exactly one recipient.")
    android = message.get("android", {})
    for key in (*message.get("data", ()), *android.get("data", ())):
        if RESERVED_KEY.fullmatch(key):
            raise Violation("message.data", f"Invalid data payload key: {key}")
    if float(android.get("ttl", "0s").removesuffix("s")) > LONGEST_TTL:
        raise Violation("message.android.ttl", "The time to live is longer than four weeks.")
    return fields


def size(message: dict[str, Any]) -> int:
    pairs = (*message.get("data", {}).items(), *message.get("notification", {}).items())
    return sum(len((key + value).encode(errors="replace")) for key, value in pairs)


def error(status: int, message: str, details: list[Detail]) -> Response:
    fields = {"code": status, "message": message, "status": STATUS_NAMES.get(status, "UNKNOWN")}
    return json_response(status, {"error": fields | ({"details": details} if details else {})})


def json_response(status: int, body: dict[str, Any]) -> Response:
    return Response(status, json.dumps(body).encode(), {"content-type": "application/json; charset=UTF-8"})
