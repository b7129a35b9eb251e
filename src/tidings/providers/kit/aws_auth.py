"""Signs requests to AWS. It needs botocore, from the `ses` extra."""

# mypy: disable-error-code="import-untyped"

import asyncio

from botocore.auth import SIGV4_TIMESTAMP, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials, ReadOnlyCredentials, RefreshableCredentials
from botocore.session import Session

from tidings.model.clock import Clock, moment
from tidings.model.outcome import Outcome
from tidings.providers.kit.http import NoReply

NONE_FOUND = "no AWS credentials were found; set `access_key_id` and `secret_access_key`, or give the process a role"


class AwsSigner:
    """Uses the given key, or else AWS's usual chain. The chain blocks, so it runs in a thread, once for all callers."""

    def __init__(
        self, service: str, region: str, key: tuple[str, str, str | None] | None, patience: float, clock: Clock
    ) -> None:
        self._service = service
        self._region = region
        self._patience = patience
        self._clock = clock
        self._given = ReadOnlyCredentials(*key) if key else None
        self._found: tuple[Credentials, ReadOnlyCredentials] | None = None
        self._search: asyncio.Task[ReadOnlyCredentials | Outcome] | None = None

    async def headers(self, url: str, body: bytes) -> dict[str, str]:
        """For a POST of JSON. Raises `NoReply`, never as `unknown`, since no message was sent."""
        credentials = self._given or await self._from_chain()
        timestamp = moment(self._clock.now()).strftime(SIGV4_TIMESTAMP)
        headers = {"content-type": "application/json", "x-amz-date": timestamp}
        if credentials.token:
            headers["x-amz-security-token"] = credentials.token
        # `add_auth` takes these same steps, but by the system's clock.
        request = AWSRequest("POST", url, headers, body)
        request.context["timestamp"] = timestamp
        auth = SigV4Auth(credentials, self._service, self._region)
        signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        names = auth.signed_headers(auth.headers_to_sign(request))
        proof = f"Credential={auth.scope(request)}, SignedHeaders={names}, Signature={signature}"
        return headers | {"authorization": f"AWS4-HMAC-SHA256 {proof}"}

    def forget(self) -> None:
        """AWS refused the credentials, and their file may since have been rewritten."""
        self._found = None

    async def _from_chain(self) -> ReadOnlyCredentials:
        source, frozen = self._found or (None, None)
        if frozen and not (isinstance(source, RefreshableCredentials) and source.refresh_needed()):
            return frozen
        if self._search is None or self._search.done():
            self._search = asyncio.create_task(self._look_up(source))
        done, _ = await asyncio.wait([self._search], timeout=self._patience)
        if not done:
            raise NoReply(Outcome("transient", message="no AWS credentials in time", timed_out=True))
        if isinstance(result := done.pop().result(), Outcome):
            raise NoReply(Outcome(result.kind, message=result.message))
        return result

    async def _look_up(self, source: Credentials | None) -> ReadOnlyCredentials | Outcome:
        try:
            source = source or await asyncio.to_thread(self._run_chain)
            if source is None:
                return Outcome("vendor", message=NONE_FOUND)
            frozen = await asyncio.to_thread(source.get_frozen_credentials)
        except Exception as error:  # The chain runs programs and calls services, whose errors may quote a secret.
            return Outcome("transient", message=f"no AWS credentials: {type(error).__name__}")
        self._found = source, frozen
        return frozen

    def _run_chain(self) -> Credentials | None:
        session = Session()
        session.set_config_variable("region", self._region)  # For STS, when a role is assumed.
        return session.get_credentials()
