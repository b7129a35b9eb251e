"""Watches the HTTP requests that a blocking library makes through `requests`.

Apprise says only whether it worked, and some of its services sleep and send again by themselves, with no switch for
that. So the transport of `requests` is wrapped. Outside `watch`, the wrapper does nothing.
"""

import logging
import ssl
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError, ProxyError

from tidings.model.outcome import Outcome
from tidings.providers.kit.http import Reply
from tidings.providers.kit.vendor_client import LOOPBACK_HOSTS

NO_REPLY_IN_TIME = "no reply in time"


@dataclass
class Watched:
    deadline: float
    succeeded: bool = False
    last_reply: Reply | None = None  # Without its body.
    breakdown: Outcome | None = None


class _Stop(BaseException):
    """Not an `Exception`, so that it passes the library's own handlers."""


_current: ContextVar[Watched | None] = ContextVar("watched", default=None)
_plain_send = HTTPAdapter.send


def watch(call: Callable[[], bool], deadline: float) -> Watched:
    """Run `call`, and end it at the first failure that it might retry. `deadline` is by `time.monotonic`."""
    watched = Watched(deadline)
    token = _current.set(watched)
    try:
        watched.succeeded = call()
    except _Stop:
        pass
    finally:
        _current.reset(token)
    return watched


def _send(self: HTTPAdapter, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
    if (watched := _current.get()) is None:
        return _plain_send(self, request, *args, **options)
    if (left := watched.deadline - time.monotonic()) <= 0:
        watched.breakdown = Outcome("unknown", message=NO_REPLY_IN_TIME, timed_out=True)
        raise _Stop
    # Connecting has the shorter limit, so that its timeout is known to mean "never sent".
    options["timeout"] = (left / 2, left)
    if urlsplit(str(request.url)).hostname in LOOPBACK_HOSTS:
        options["proxies"] = {}
    try:
        response = _plain_send(self, request, *args, **options)
    except requests.RequestException as error:
        watched.breakdown = _outcome_of(error)
        raise _Stop from None
    watched.last_reply = Reply(response.status_code, response.headers, b"")
    if response.status_code == 429 or response.status_code >= 500:
        response.close()
        raise _Stop
    return response


def _outcome_of(error: requests.RequestException) -> Outcome:
    """In our own words, since those of `requests` quote the URL, which holds a secret."""
    timed_out = isinstance(error, requests.Timeout)
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Outcome("transient", message=f"could not connect: {cause.verify_message}")
        if isinstance(cause, ConnectTimeoutError | ProxyError):  # A refusal and a failed lookup are of the first kind.
            return Outcome("transient", message="could not connect", timed_out=timed_out)
    message = NO_REPLY_IN_TIME if timed_out else "the connection closed before a reply"
    return Outcome("unknown", message=message, timed_out=timed_out)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


HTTPAdapter.send = _send  # type: ignore[method-assign]
for _name in ("urllib3.connection", "urllib3.connectionpool"):  # They log URLs.
    logging.getLogger(_name).addFilter(lambda record: _current.get() is None)
