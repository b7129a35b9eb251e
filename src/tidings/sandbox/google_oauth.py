"""Google's token endpoint, which trades a service account's signed assertion for an access token."""

import json
import secrets
from functools import cache
from typing import Any

import jwt
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tidings.sandbox.http_vendor import HttpVendor
from tidings.sandbox.vendor import Surroundings, Trouble

PROJECT_ID = "tidings-sandbox"
CLIENT_EMAIL = f"sender@{PROJECT_ID}.iam.gserviceaccount.com"
KEY_ID = "5a4db0c5" * 5
AUDIENCE = "https://oauth2.googleapis.com/token"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"
SCOPES = {
    "https://www.googleapis.com/auth/firebase.messaging",
    "https://www.googleapis.com/auth/cloud-platform",
}
LONGEST_ASSERTION = 3600
TOLERATED_SKEW = 300
TOKEN_LIFETIME = 3599


@cache
def account_key() -> rsa.RSAPrivateKey:
    """Slow to make, so a process has one."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class TokenService(HttpVendor):
    """`requests` counts the valid exchanges that were asked for, and troubles apply to them."""

    channel = "push"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self._expiries: dict[str, float] = {}

    def provider_config(self) -> dict[str, Any]:
        key = account_key().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        key_file = {
            "type": "service_account",
            "project_id": PROJECT_ID,
            "private_key_id": KEY_ID,
            "private_key": key.decode(),
            "client_email": CLIENT_EMAIL,
            "token_uri": f"{self.url}/token",
        }
        return {"service_account": json.dumps(key_file), "ca_file": self.surroundings.ca_file}

    def is_valid(self, access_token: str) -> bool:
        return self.surroundings.now() < self._expiries.get(access_token, 0)

    def revoke_tokens(self) -> None:
        self._expiries.clear()

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/token", self._exchange)]

    def refusal(self, trouble: Trouble) -> web.Response:
        status = trouble.status or (429 if trouble.mode == "throttle" else 400 if trouble.code else 503)
        return oauth_error(trouble.code or "temporarily_unavailable", "The request was refused.", status)

    async def _exchange(self, request: web.Request) -> web.Response:
        form = await request.post()
        if form.get("grant_type") != GRANT_TYPE:
            return oauth_error("unsupported_grant_type", "Invalid grant_type.")
        try:
            claims = jwt.decode(
                str(form.get("assertion")),
                account_key().public_key(),
                ["RS256"],
                audience=[AUDIENCE, f"{self.url}/token"],
                issuer=CLIENT_EMAIL,
                options={"verify_iat": False, "verify_exp": False},
            )
        except jwt.InvalidTokenError as error:
            return oauth_error("invalid_grant", f"Invalid JWT: {error}")
        if not self._is_timely(claims.get("iat"), claims.get("exp")):
            return oauth_error("invalid_grant", "Invalid JWT: check the iat and exp values in the claim.")
        if SCOPES.isdisjoint(str(claims.get("scope")).split()):
            return oauth_error("invalid_scope", "Invalid OAuth scope.")
        return await self.answer(request, CLIENT_EMAIL, self._grant)

    def _is_timely(self, issued_at: object, expires_at: object) -> bool:
        return (
            isinstance(issued_at, int)
            and isinstance(expires_at, int)
            and expires_at - issued_at <= LONGEST_ASSERTION
            and issued_at - TOLERATED_SKEW <= self.surroundings.now() < expires_at
        )

    def _grant(self) -> web.Response:
        token = f"ya29.{secrets.token_urlsafe(96)}"
        self._expiries[token] = self.surroundings.now() + TOKEN_LIFETIME
        return web.json_response({"access_token": token, "expires_in": TOKEN_LIFETIME, "token_type": "Bearer"})


def oauth_error(code: str, description: str, status: int = 400) -> web.Response:
    return web.json_response({"error": code, "error_description": description}, status=status)
