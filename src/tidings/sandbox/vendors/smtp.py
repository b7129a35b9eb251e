"""An SMTP relay. It demands STARTTLS and a password, until it is restarted otherwise."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from typing import Any, Literal, cast
from weakref import WeakSet

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from tidings.sandbox.mail import read_mime
from tidings.sandbox.vendor import LOOPBACK, Received, Surroundings, Trouble, Vendor

USERNAME = "sandbox"
SENDER = "Tidings Sandbox <sandbox@example.com>"
OUTAGE = "451 4.3.0 Temporary local problem"
THROTTLING = "421 4.7.28 Too much mail; try again later"


@dataclass(frozen=True)
class Options:
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    auth: bool = True
    smtputf8: bool = True
    fqdn_ehlo: bool = False  # Refuse a client whose EHLO name has no dot.
    size_limit: int = 25_000_000
    refuse_at: Literal["rcpt", "dot"] = "rcpt"  # Where `fail`, `throttle` and `hang` strike.


class Twin(Vendor):
    """A trouble's `code` is the reply after its status: `5.1.1`, `5.2.1 Disabled` or `No such user`."""

    channel = "email"

    def __init__(self, surroundings: Surroundings) -> None:
        super().__init__(surroundings)
        self.options = Options()
        self.password = secrets.token_urlsafe()
        self.port = 0
        self.connections = 0
        self._sessions: WeakSet[SMTP] = WeakSet()
        self._coming_troubles: dict[SMTP, Trouble] = {}

    async def start(self) -> None:
        # aiosmtpd logs each command, and warns of its own deprecated attribute at each login.
        logging.getLogger("mail.log").setLevel(logging.ERROR)
        self._tls = self.surroundings.server_tls()
        self._server = await asyncio.get_running_loop().create_server(
            self._new_session, LOOPBACK, self.port, ssl=self._tls if self.options.tls == "implicit" else None
        )
        self.port = self._server.sockets[0].getsockname()[1]

    async def stop(self) -> None:
        self._server.close()
        self.hang_up()
        await asyncio.sleep(0)  # The sessions end on the loop's next turn.

    async def restart(self, **options: Any) -> None:
        """Listen again on the same port, with these `Options`."""
        await self.stop()
        self.options = Options(**options)
        await self.start()

    def hang_up(self) -> None:
        """Close every connection, as a relay does with idle ones."""
        for session in self._sessions:
            _abort(session)

    def provider_config(self) -> dict[str, Any]:
        login = {"username": USERNAME, "password": self.password} if self.options.auth else {}
        return {
            "type": "smtp",
            "host": LOOPBACK,
            "port": self.port,
            "tls": self.options.tls,
            "from": SENDER,
            "ca_file": self.surroundings.ca_file,
            **login,
        }

    def _new_session(self) -> SMTP:
        starttls = self.options.tls == "starttls"
        session = SMTP(
            self,
            hostname="relay.example.com",
            data_size_limit=self.options.size_limit,
            enable_SMTPUTF8=self.options.smtputf8,
            tls_context=self._tls if starttls else None,
            require_starttls=starttls,
            auth_require_tls=starttls,  # aiosmtpd does not notice implicit TLS.
            authenticator=self._check_login,
            loop=asyncio.get_running_loop(),
        )
        self.connections += 1
        self._sessions.add(session)
        return session

    def _check_login(self, server: SMTP, session: Session, envelope: Envelope, how: str, login: Any) -> AuthResult:
        return AuthResult(success=login == LoginPassword(USERNAME.encode(), self.password.encode()), handled=False)

    async def handle_MAIL(  # noqa: N802
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if self.options.auth and not session.authenticated:
            return "530 5.7.0 Authentication required"
        envelope.mail_from = address
        return "250 2.1.0 Ok"

    async def handle_RCPT(  # noqa: N802
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        # Postfix, too, waits until now to object to the EHLO name.
        if self.options.fqdn_ehlo and "." not in (session.host_name or ""):
            return f"504 5.5.2 <{session.host_name}>: Helo command rejected: need fully-qualified hostname"
        if not address.isascii() and not envelope.smtp_utf8:
            return "553 5.6.7 Must declare SMTPUTF8 to send to a non-ASCII address"
        if trouble := self.next_trouble(address):
            if trouble.mode != "lose_reply" and self.options.refuse_at == "rcpt":
                return await _refuse(server, trouble)
            self._coming_troubles[server] = trouble
        envelope.rcpt_tos.append(address)
        return "250 2.1.5 Ok"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:  # noqa: N802
        trouble = self._coming_troubles.pop(server, None)
        raw = envelope.original_content or b""
        if not raw.count(b"\r\n") == raw.count(b"\r") == raw.count(b"\n"):
            return "550 5.5.2 Bare CR or LF received"
        if not raw.partition(b"\r\n\r\n")[0].isascii() and not envelope.smtp_utf8:
            return "550 5.6.9 Non-ASCII headers need SMTPUTF8"
        if trouble and trouble.mode != "lose_reply":
            return await _refuse(server, trouble)
        queue_id = secrets.token_hex(6).upper()
        message, headers = read_mime(raw.decode(errors="replace"))
        self.received.extend(
            Received(queue_id, self.surroundings.now(), to, message, headers) for to in envelope.rcpt_tos
        )
        if trouble:
            _abort(server)
            await asyncio.Future()
        return f"250 2.0.0 Ok: queued as {queue_id}"


async def _refuse(server: SMTP, trouble: Trouble) -> str:
    if trouble.mode == "hang":
        await asyncio.Future()
    reply = THROTTLING if trouble.mode == "throttle" else OUTAGE
    if trouble.status or trouble.code:
        text = trouble.code or "Refused"
        reply = f"{trouble.status or (450 if text.startswith('4.') else 550)} {text}"
    if reply.startswith("421") and server.transport:
        asyncio.get_running_loop().call_soon(server.transport.close)
    return reply


def _abort(server: SMTP) -> None:
    if server.transport and not server.transport.is_closing():
        cast(asyncio.Transport, server.transport).abort()
