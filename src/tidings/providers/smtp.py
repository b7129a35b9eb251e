"""Email through any SMTP relay."""

import asyncio
import re
import ssl
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple

from aiosmtplib import SMTP, SMTPException, SMTPResponseException
from msgspec import Meta, field

from tidings.config.provider import Count, ProviderSettings, check_ca_file
from tidings.model.clock import Clock
from tidings.model.content import EmailContent
from tidings.model.delivery import Delivery
from tidings.model.errors import Refusal
from tidings.model.outcome import Fault, Outcome, Scope, refused
from tidings.model.units import Duration
from tidings.model.words import Channel
from tidings.providers.kit.adapter import Provider
from tidings.providers.kit.mime import build_message, check_header_sizes, mailbox, message_id
from tidings.providers.kit.smtp_pool import Exchange, SmtpPool, Stage, Unsendable
from tidings.providers.kit.smtp_words import ABOUT_SENDER, SENDER_CODES, reason_words
from tidings.providers.kit.tls import client_tls
from tidings.providers.kit.transport import Transport

PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_HOST = re.compile(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|(?:[0-9a-fA-F]{0,4}:){2}[0-9a-fA-F:.]+", re.ASCII)
_ENHANCED_CODE = re.compile(r"[245]\.[0-9]{1,3}\.[0-9]{1,3}\b")


class Rule(NamedTuple):
    """Patterns that must all fit. `code` is empty in a reply that has no enhanced code."""

    fault: Fault
    scope: Scope
    stage: str = ".*"
    status: str = "5.."
    code: str = ".*"
    text: str = ""


UNKNOWN_USER = (
    "(unknown|no such|invalid) (user|recipient|mailbox|address)"
    "|(user|recipient|mailbox|address) (is )?(unknown|not found|does not exist)"
)
# The first rule that fits decides.
RULES = (
    Rule("vendor", "provider", status="451", text="maximum credits exceeded"),  # SendGrid
    Rule("vendor", "provider", code="5.4.5"),  # Gmail's daily limit
    Rule("throttled", "provider", status="4..", code="4.7.28"),
    Rule("throttled", "provider", status="4..", text="throttling failure|too many concurrent"),  # SES
    Rule("throttled", "destination", status="450", code="4.2.1"),
    Rule("transient", "destination", "rcpt|dot", status="4..", code=r"4\.2\..*"),
    Rule("transient", "destination", "rcpt", status="450"),
    Rule("transient", "provider", status="4.."),
    Rule("transient", "destination", "rcpt|dot", code="5.2.2"),
    Rule("message", "destination", code="5.2.3|5.3.4"),
    Rule("message", "destination", "mail|data|dot", status="552"),
    Rule("vendor", "destination", code="5.6.7"),  # No SMTPUTF8 further on, which another relay may have.
    Rule("vendor", "provider", "connect|mail"),
    # Postfix and Exim hold back their objections to us until RCPT. Those must suppress nobody.
    Rule("vendor", "provider", "rcpt", text=ABOUT_SENDER),
    Rule("vendor", "provider", code=SENDER_CODES),
    Rule("destination", "destination", "rcpt", code="5.1.1|5.1.2|5.1.3|5.1.6|5.1.10"),
    Rule("destination", "destination", "rcpt", status="556"),
    Rule("destination", "destination", "rcpt", code="5.2.1", text="inactive|disabled"),
    Rule("transient", "destination", "rcpt|dot", code="5.2.1"),
    Rule("message", "destination", code=r"5\.6\..*"),
    Rule("transient", "provider", "rcpt", status="552", code=""),  # RFC 5321 says to read it as 452.
    Rule("vendor", "provider", code=r"5\.7\..*"),
    Rule("vendor", "provider", status="530|535"),
    Rule("vendor", "provider", code="", text=r"\brelay(ing)?\b(?! recipient)|access denied|is not verified"),
    Rule("destination", "destination", "rcpt", status="550|551|553", code="", text=UNKNOWN_USER),
    Rule("message", "destination"),
)


class Settings(ProviderSettings, tag="smtp", kw_only=True, frozen=True):
    channels: ClassVar[tuple[Channel, ...]] = ("email",)

    host: str
    from_: str = field(name="from")
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    username: str | None = None
    password: str | None = None
    ehlo_name: str | None = None  # Unset, the sender's domain: a container's own name is often refused.
    ca_file: str | None = None
    concurrency: Count = 20
    timeout: Duration = Duration(30)  # Relays scan a message before they answer, and giving up repeats it.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ca_file(self.ca_file)
        mailbox(self.from_, "from")
        if not _HOST.fullmatch(self.host):
            raise Refusal("host", "expected a name such as smtp.example.com, with no scheme or port")
        if self.ehlo_name is not None and not re.fullmatch("[!-~]{1,255}", self.ehlo_name):
            raise Refusal("ehlo_name", "expected a name such as mail.example.com")
        if bool(self.username) != bool(self.password):
            raise Refusal("password" if self.username else "username", "give both `username` and `password`")


class Adapter(Provider[Settings]):
    settings_class = Settings

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self._sender = mailbox(settings.from_, "from")
        new_client = partial(
            SMTP,
            hostname=settings.host,
            port=settings.port or PORTS[settings.tls],
            use_tls=settings.tls == "implicit",
            start_tls=settings.tls == "starttls",
            tls_context=None if settings.tls == "none" else client_tls(settings.ca_file),
            username=settings.username or None,
            password=settings.password or None,
            local_hostname=settings.ehlo_name or self._sender.domain,
            timeout=None,  # One deadline covers the whole send.
        )
        self._pool = SmtpPool(new_client, settings.concurrency, clock)

    async def send(self, delivery: Delivery[EmailContent]) -> Outcome:
        if not delivery.address.isprintable():
            return refused("the address holds a control character")
        try:
            check_header_sizes(delivery.content)
            exchange = Exchange(self._sender.address, delivery.address, build_message(delivery, self._sender))
        except Refusal as refusal:
            return refused(str(refusal))
        try:
            async with asyncio.timeout(self.settings.timeout):
                reply = await self._pool.send(exchange)
        except Unsendable as error:
            return error.outcome
        except SMTPResponseException as error:
            return read_refusal(exchange.stage, error.code, error.message)
        except (SMTPException, OSError) as error:
            return read_breakdown(exchange.stage, error)
        vendor_id = message_id(delivery, self._sender)
        return Outcome("accepted", reply.code, message=readable(reply.message), vendor_id=vendor_id)

    async def close(self) -> None:
        await self._pool.close()


def read_refusal(stage: Stage, status: int, text: str) -> Outcome:
    code = match[0] if (match := _ENHANCED_CODE.match(text)) else ""
    words = reason_words(text)
    for rule in RULES:
        facts = ((rule.stage, stage), (rule.status, str(status)), (rule.code, code))
        if all(re.fullmatch(pattern, fact) for pattern, fact in facts) and re.search(rule.text, words):
            return Outcome(rule.fault, status, code or None, readable(text), scope=rule.scope)
    return Outcome(unanswered(stage), message=f"unexpected reply at {stage}: {readable(text)}")


def read_breakdown(stage: Stage, error: Exception) -> Outcome:
    if isinstance(error, TimeoutError):
        return Outcome(unanswered(stage), message=f"no reply in time, at {stage}", timed_out=True)
    # A bad certificate, the wrong `tls` for the port, or no STARTTLS or AUTH on offer.
    bad_tls = type(error.__cause__) in (ssl.SSLError, ssl.SSLCertVerificationError)
    if stage == "connect" and (bad_tls or not isinstance(error, OSError)):
        return Outcome("vendor", message=str(error))
    return Outcome(unanswered(stage), message=f"{error}, at {stage}")


def unanswered(stage: Stage) -> Fault:
    """The server owns a message once it has the final dot, whether or not we hear so."""
    return "unknown" if stage == "dot" else "transient"


def readable(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().split())
