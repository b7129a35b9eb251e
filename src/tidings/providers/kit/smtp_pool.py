"""Kept connections to one SMTP server, and the exchange that hands it a message."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, cast

from aiosmtplib import (
    SMTP,
    SMTPException,
    SMTPHeloError,
    SMTPResponse,
    SMTPResponseException,
    SMTPServerDisconnected,
)

from tidings.model.clock import Clock
from tidings.model.outcome import Outcome, refused

# `connect` runs through the greeting, EHLO, STARTTLS and AUTH. `dot` begins once the final dot is written.
Stage = Literal["connect", "mail", "rcpt", "data", "dot"]

# A firewall forgets a quiet connection without telling either end, and a send on it would hang.
LONGEST_IDLE = 60
QUIT_TIMEOUT = 1


@dataclass(slots=True)
class Exchange:
    """One message, and how far it has come."""

    sender: str
    recipient: str
    data: bytes  # With CRLF at the end of every line.
    stage: Stage = "connect"


class Unsendable(Exception):
    """The server has said in advance that it cannot take this message."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


@dataclass(slots=True)
class _Connection:
    smtp: SMTP
    used_at: float = 0
    in_transaction: bool = False


class SmtpPool:
    def __init__(self, new_client: Callable[[], SMTP], size: int, clock: Clock) -> None:
        self._new_client = new_client
        self._room = asyncio.Semaphore(size)
        self._clock = clock
        self._idle: list[_Connection] = []

    async def send(self, exchange: Exchange) -> SMTPResponse:
        """The server's acceptance. Raises `Unsendable`, `SMTPException` or `OSError`."""
        async with self._room:
            if kept := self._take_idle():
                try:
                    return await self._use(kept, exchange)
                except (SMTPException, OSError):
                    # A server hangs up on a connection that was idle or has carried enough. That shows
                    # at the first command, and says nothing about a new connection.
                    if exchange.stage != "mail":
                        raise
            exchange.stage = "connect"
            fresh = _Connection(self._new_client())
            await fresh.smtp.connect()
            return await self._use(fresh, exchange)

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*(_quit(connection.smtp) for connection in idle))

    def _take_idle(self) -> _Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.smtp.is_connected and self._clock.now() - connection.used_at < LONGEST_IDLE:
                return connection
            _drop(connection.smtp)
        return None

    async def _use(self, connection: _Connection, exchange: Exchange) -> SMTPResponse:
        in_step = False
        try:
            reply = await _transact(connection, exchange)
        except (Unsendable, SMTPResponseException) as error:
            in_step = isinstance(error, Unsendable) or exchange.stage == "rcpt"
            raise
        else:
            in_step = True
            return reply
        finally:
            if in_step:
                connection.used_at = self._clock.now()
                self._idle.append(connection)
            else:
                _drop(connection.smtp)


async def _transact(connection: _Connection, exchange: Exchange) -> SMTPResponse:
    smtp = connection.smtp
    if smtp.is_ehlo_or_helo_needed:
        try:
            await smtp.ehlo()
        except SMTPHeloError as error:
            if error.code < 500:
                raise
            await smtp.helo()  # A server that knows no extensions.
    options = _mail_options(smtp, exchange.data)
    exchange.stage = "mail"
    if connection.in_transaction:
        await smtp.rset()
    connection.in_transaction = True
    _expect(2, await smtp.execute_command(f"MAIL FROM:<{exchange.sender}>".encode(), *options))
    exchange.stage = "rcpt"
    _expect(2, await smtp.execute_command(f"RCPT TO:<{exchange.recipient}>".encode()))
    # `SMTP.data` is not used, as its errors do not tell whether the dot was written.
    exchange.stage = "data"
    _expect(3, await smtp.execute_command(b"DATA"))
    if smtp.protocol is None:
        raise SMTPServerDisconnected("Connection lost")
    smtp.protocol.write(exchange.data.replace(b"\n.", b"\n..") + b".\r\n")
    exchange.stage = "dot"
    reply = _expect(2, await smtp.protocol.read_response())
    connection.in_transaction = False
    return reply


def _mail_options(smtp: SMTP, data: bytes) -> list[bytes]:
    options = []
    if (limit := smtp.esmtp_extensions.get("size")) is not None:
        if limit.isdecimal() and 0 < int(limit) < len(data):
            raise Unsendable(refused(f"the email is {len(data):,} bytes; the server takes {int(limit):,}"))
        options.append(b"SIZE=%d" % len(data))
    if not data.isascii():
        if not smtp.supports_extension("smtputf8"):
            why = "an address is not ASCII before its @, and the server does not offer SMTPUTF8"
            raise Unsendable(refused(why, "vendor"))
        options += [b"SMTPUTF8", b"BODY=8BITMIME"]
    return options


def _expect(first_digit: int, reply: SMTPResponse) -> SMTPResponse:
    if reply.code // 100 != first_digit:
        raise SMTPResponseException(reply.code, reply.message)
    return reply


async def _quit(smtp: SMTP) -> None:
    with suppress(SMTPException, OSError):
        await smtp.execute_command(b"QUIT", timeout=QUIT_TIMEOUT)
    _drop(smtp)


def _drop(smtp: SMTP) -> None:
    """Unlike a plain close, this neither sends what is still buffered nor waits for the server."""
    if smtp.is_connected and smtp.transport:
        cast(asyncio.Transport, smtp.transport).abort()
    smtp.close()
