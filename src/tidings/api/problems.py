"""Errors as RFC 9457 problem documents."""

import logging
from http import HTTPStatus

from msgspec import Struct
from starlette.exceptions import HTTPException

from tidings.model.errors import Refusal, Unavailable, VendorUnavailable

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
DETAIL_LIMIT = 1000  # A refusal may quote its input.
HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}


class Problem(Struct, omit_defaults=True):
    """`field` is the path of the input at fault, such as `recipient.devices[0].token`."""

    type: str
    title: str
    status: int
    detail: str
    field: str | None = None


def problem_for(error: Exception) -> Problem:
    field = None
    if isinstance(error, Refusal):
        status, detail, field = error.status, str(error), error.field
    elif isinstance(error, VendorUnavailable):
        status, detail = 503, f"{error}; repeat the request"
    elif isinstance(error, Unavailable):
        status, detail = 503, "the store cannot be used just now; repeat the request with the same ids"
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, "no route has this method and path; /docs lists them"
    else:
        log.error("a request broke the code", exc_info=error)
        status, detail = 500, "Tidings failed on this request; the server's log has the cause"
    return Problem("about:blank", HTTPStatus(status).phrase, status, detail[:DETAIL_LIMIT], field)
