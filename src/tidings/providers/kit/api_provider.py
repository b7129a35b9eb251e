"""What the adapters of vendors' HTTP APIs share: one POST, and the classes of replies that no table lists."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from tidings.config.provider import HttpSettings
from tidings.model.clock import Clock
from tidings.model.outcome import Fault, Outcome
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.http import NoReply, Reply
from tidings.providers.kit.overrides import check_fields
from tidings.providers.kit.transport import Transport

ABOUT_ONE_MESSAGE: frozenset[Fault] = frozenset({"destination", "unreachable", "message", "opted_out"})


class ApiSettings(HttpSettings, kw_only=True, frozen=True):
    overridable: ClassVar[Mapping[str, Any]] = {}  # The vendor's fields that a producer may set, and their types.

    @classmethod
    def check_overrides(cls, overrides: Mapping[str, Any]) -> None:
        check_fields(overrides, cls.overridable)


S = TypeVar("S", bound=ApiSettings)


class ApiProvider(Provider[S]):
    def __init__(self, settings: S, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._client = transport.vendor_client(settings)

    @abstractmethod
    def read_reply(self, reply: Reply) -> Outcome: ...

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Outcome:
        try:
            reply = await self._client.request("POST", url, headers, body)
        except NoReply as error:
            return error.outcome
        return self.read_reply(reply)

    def failure(
        self,
        reply: Reply,
        message: object,
        code: str | None = None,
        fault: Fault | None = None,
        *,
        route_only: bool = False,
    ) -> Outcome:
        """The outcome of an error reply. With no `fault` from the vendor's table, the status decides."""
        fault = fault or status_fault(reply.status)
        return Outcome(
            fault,
            status=reply.status,
            code=code,
            message=message if isinstance(message, str) else reply.text(),
            scope="destination" if route_only or fault in ABOUT_ONE_MESSAGE else "provider",
            retry_after=reply.retry_after(self.clock.now()),
        )

    async def close(self) -> None:
        await self._client.close()


def acceptance(reply: Reply, vendor_id: object, *, sure_status: int | None = None) -> Outcome:
    """The outcome of a 2xx reply. Its text is left out, since it repeats the message.

    With `sure_status`, the vendor's own status for a message that it has taken, no id is needed.
    """
    if isinstance(vendor_id, str) and vendor_id:
        return Outcome("accepted", status=reply.status, vendor_id=vendor_id)
    if reply.status == sure_status and not reply.body.lstrip().startswith(b"<"):  # A firewall's page may be a 202.
        return Outcome("accepted", status=reply.status)
    return Outcome("unknown", status=reply.status, message="the reply holds no message id")


def status_fault(status: int) -> Fault:
    if status == 429:
        return "throttled"
    if status == 503:
        return "transient"
    if 300 <= status < 400 or 401 <= status <= 405:
        return "vendor"
    return "message" if 400 <= status < 500 else "unknown"


def code_text(code: object) -> str | None:
    return str(code) if isinstance(code, int | str) and code else None


def first_of(items: object) -> Any:
    return items[0] if isinstance(items, list) and items else None
