"""Google service accounts: the key file, and the access token that it is traded for."""

import asyncio
import math
import re
from typing import Annotated, Any
from urllib.parse import urlencode

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from msgspec import Meta, Struct

from tidings.config.provider import check_base_url
from tidings.model.clock import Clock
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome
from tidings.providers.kit.http import HttpClient, NoReply, Reply
from tidings.providers.kit.push import read_private_key

GOOGLE_TOKEN_URI = "https://oauth2.googleapis.com/token"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"
FORM = {"content-type": "application/x-www-form-urlencoded"}
ASSERTION_LIFETIME = 3600
PASSING_ERRORS = ("internal_failure", "server_error", "temporarily_unavailable")

# Shares of a token's life. After the first it is renewed in the background; after the second, not used.
RENEW_AT = 0.9
RETIRE_AT = 0.99
RENEWAL_PAUSE = 10  # Seconds between background renewals that fail.
SHORTEST_USE = 60  # A replacement that is refused this soon shows that new tokens do not help.


class ServiceAccount(Struct, frozen=True):
    project_id: str
    client_email: str
    private_key: str
    private_key_id: str | None = None
    token_uri: str = GOOGLE_TOKEN_URI

    def signing_key(self) -> RSAPrivateKey:
        key = read_private_key(self.private_key)
        if not isinstance(key, RSAPrivateKey):
            raise Refusal("private_key", "is not an RSA key in PEM form; download a new key file")
        return key


class Grant(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
    expires_in: Annotated[float, Meta(gt=0)]


def read_service_account(key_file: str | dict[str, Any]) -> ServiceAccount:
    try:
        fields = msgspec.json.decode(key_file) if isinstance(key_file, str) else key_file
        account = msgspec.convert(fields, ServiceAccount)
    except msgspec.DecodeError as error:
        raise Refusal(
            None, f"expected a service account's JSON key file, as in `{{file: key.json}}` ({error})"
        ) from None
    if not re.fullmatch("[a-z0-9][a-z0-9.:-]*", account.project_id):
        raise Refusal("project_id", "is not a Google project id")
    check_base_url("token_uri", account.token_uri)
    account.signing_key()
    return account


class AccessToken:
    """The one access token that all requests share. At most one exchange runs at a time."""

    def __init__(self, account: ServiceAccount, scope: str, client: HttpClient, clock: Clock) -> None:
        self._account = account
        self._scope = scope
        self._client = client
        self._clock = clock
        self._header = ""
        self._renew_at = self._retire_at = self._replaced_at = -math.inf
        self._exchange: asyncio.Task[str | Outcome] | None = None

    async def header(self) -> str:
        """The `Authorization` value. Raises `NoReply`, never as `unknown`, since no message was sent."""
        now = self._clock.now()
        if now < self._retire_at:
            if now >= self._renew_at:
                self._renew_at = now + RENEWAL_PAUSE
                self._running_exchange()
            return self._header
        # Shielded, so that one waiter's cancellation is not everyone's.
        result = await asyncio.shield(self._running_exchange())
        if isinstance(result, Outcome):
            raise NoReply(msgspec.structs.replace(result))
        return result

    def replace(self, refused: str) -> bool:
        """Drop a token that got a 401. False if it was a fresh replacement, so another is no use."""
        if refused == self._header:
            now = self._clock.now()
            if now - self._replaced_at < SHORTEST_USE:
                return False
            self._header, self._retire_at, self._replaced_at = "", -math.inf, now
        return True

    async def close(self) -> None:
        await self._client.close()
        if self._exchange:
            await asyncio.wait([self._exchange])

    def _running_exchange(self) -> asyncio.Task[str | Outcome]:
        if self._exchange is None or self._exchange.done():
            self._exchange = asyncio.create_task(self._renew())
        return self._exchange

    async def _renew(self) -> str | Outcome:
        asked_at = self._clock.now()
        form = urlencode({"grant_type": GRANT_TYPE, "assertion": self._assertion(int(asked_at))})
        try:
            reply = await self._client.request("POST", self._account.token_uri, FORM, form.encode())
            grant = msgspec.convert(reply.json(), Grant, strict=False)
        except NoReply as no_reply:
            message = f"no access token: {no_reply.outcome.message}"
            return Outcome("transient", message=message, timed_out=no_reply.outcome.timed_out)
        except msgspec.ValidationError:
            return self._failure(reply)
        self._header = f"Bearer {grant.access_token}"
        self._renew_at = asked_at + grant.expires_in * RENEW_AT
        self._retire_at = asked_at + grant.expires_in * RETIRE_AT
        return self._header

    def _assertion(self, now: int) -> str:
        account = self._account
        claims = {
            "iss": account.client_email,
            "scope": self._scope,
            "aud": GOOGLE_TOKEN_URI,  # Whatever `token_uri` is, as in Google's own library.
            "iat": now,
            "exp": now + ASSERTION_LIFETIME,
        }
        headers = {"kid": account.private_key_id} if account.private_key_id else None
        return jwt.encode(claims, account.signing_key(), "RS256", headers)

    def _failure(self, reply: Reply) -> Outcome:
        # Only these two fields are quoted, since the rest of an odd reply may hold a token.
        fields = reply.json()
        code = str(fields.get("error") or "")[:100]
        is_refusal = 300 <= reply.status < 500 and reply.status not in (408, 429)
        kind: Fault = "vendor" if is_refusal and code not in PASSING_ERRORS else "transient"
        return Outcome(
            kind,
            status=reply.status,
            code=code or None,
            message=f"no access token: {fields.get('error_description') or code or 'an unexpected reply'}",
            retry_after=reply.retry_after(self._clock.now()),
        )
