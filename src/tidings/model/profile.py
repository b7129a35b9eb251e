"""A recipient as callers describe one. A field that is left out is not the same as a null."""

import base64
import re
import zoneinfo
from datetime import datetime
from functools import cache
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, field

from tidings.model.addresses import is_country, normal_email, normal_token, normal_url
from tidings.model.content import check_header_names
from tidings.model.errors import Refusal
from tidings.model.limits import DESTINATIONS, check_data
from tidings.model.recipient import Preferences, PushKeys, QuietHours
from tidings.model.words import Channel, Id, Platform

SECRET_PREFIX = "whsec_"
_LOCALE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,3}")
_HEADER_VALUE = re.compile(r"[ -~]{0,4096}")
_RESERVED_HEADERS = re.compile(
    r"(?i)webhook-.*|content-.*|host|connection|transfer-encoding|te|trailer|upgrade|expect|keep-alive"
)

# So that what a GET gave can be changed and PUT back.
Echoed = Annotated[Annotated[str, Meta(max_length=255)] | None, Meta(description="As a read gave it. It sets nothing.")]


class NewDevice(Struct, forbid_unknown_fields=True):
    """For `webpush`, the fields of the browser's `subscription.toJSON()`, whose `endpoint` becomes the token."""

    platform: Platform
    token: str = ""
    endpoint: str | None = None
    keys: PushKeys | None = None
    expiration_time: float | None = field(name="expirationTime", default=None)
    id: Echoed = None
    registered_at: Echoed = None

    def __post_init__(self) -> None:
        if self.platform != "webpush":
            if self.endpoint is not None or self.keys is not None:
                raise Refusal("keys" if self.keys else "endpoint", "goes only with the platform `webpush`")
            self.token = normal_token(self.platform, self.token)
            return
        self.token = normal_url(self.endpoint or self.token, "endpoint")
        if self.keys is not None:
            self.keys = PushKeys(_normal_key("p256dh", self.keys.p256dh, 65), _normal_key("auth", self.keys.auth, 16))
        elif self.id is None:
            raise Refusal("keys", "is required for Web Push")


class NewConsent(Struct, forbid_unknown_fields=True):
    category: Id
    source: Annotated[Id, Meta(description="Where it was given, such as `signup form`.")]
    granted: Annotated[bool, Meta(description="`false` withdraws it.")] = True
    channel: Annotated[Channel | None, Meta(description="Left out, it is for every channel.")] = None
    at: Annotated[Annotated[datetime, Meta(tz=True)] | None, Meta(description="Left out, it is now.")] = None


class NewEndpoint(Struct, forbid_unknown_fields=True, omit_defaults=True):
    url: str
    secret: Annotated[str, Meta(description="`whsec_` and base64. Generated when absent, and shown once.")] | None = (
        None
    )
    events: Annotated[
        tuple[Id, ...], Meta(max_length=100, description="Event types, with `*` as a wildcard. Empty takes all.")
    ] = ()
    headers: Annotated[
        Annotated[dict[str, str], Meta(max_length=20)] | Annotated[list[str], Meta(max_length=20)] | None,
        Meta(description="Sent with each request. Reads show only the names, and that list keeps them as they are."),
    ] = None
    id: Echoed = None
    disabled: Echoed = None

    def __post_init__(self) -> None:
        self.url = normal_url(self.url)
        if self.secret is not None:
            self.secret = _normal_secret(self.secret)
        headers = self.headers if isinstance(self.headers, dict) else {}
        check_header_names(headers, _RESERVED_HEADERS)
        for name, value in headers.items():
            if not _HEADER_VALUE.fullmatch(value):
                raise Refusal(f"headers.{name}", "must be up to 4,096 printable ASCII characters")


class Profile(Struct, forbid_unknown_fields=True):
    """A person and where to reach them."""

    id: Annotated[Id, Meta(description="Required inline. With a path, it must be the same.")] | UnsetType = UNSET
    name: Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00]*$")] | UnsetType | None = UNSET
    email: Annotated[str, Meta(max_length=320)] | UnsetType | None = UNSET
    phone: Annotated[str, Meta(max_length=100, description="Stored as E.164.")] | UnsetType | None = UNSET
    locale: Annotated[str, Meta(description="A language tag, such as `de-AT`.")] | UnsetType | None = UNSET
    timezone: Annotated[str, Meta(description="An IANA name, such as `Europe/Vienna`.")] | UnsetType | None = UNSET
    country: Annotated[str, Meta(description="Two letters, such as `AT`.")] | UnsetType | None = UNSET
    region: Annotated[Id, Meta(description="What a provider's `when.region` matches.")] | UnsetType | None = UNSET
    quiet_hours: QuietHours | UnsetType | None = UNSET
    attributes: Annotated[dict[str, Any], Meta(description="Your own values, for templates.")] | UnsetType = UNSET
    devices: Annotated[list[NewDevice], Meta(max_length=DESTINATIONS)] | UnsetType = UNSET
    webhooks: Annotated[list[NewEndpoint], Meta(max_length=DESTINATIONS)] | UnsetType = UNSET
    chat: Annotated[dict[Id, Id | None], Meta(max_length=20, description="Their id, by chat provider.")] | UnsetType = (
        UNSET
    )
    preferences: Preferences | UnsetType = UNSET
    consents: (
        Annotated[list[NewConsent], Meta(max_length=100, description="They never undo a withdrawal.")] | UnsetType
    ) = UNSET

    def __post_init__(self) -> None:
        if isinstance(self.email, str):
            self.email = normal_email(self.email)
        if isinstance(self.locale, str):
            self.locale = _normal_locale(self.locale)
        if isinstance(self.timezone, str):
            check_timezone("timezone", self.timezone)
        if isinstance(self.country, str):
            self.country = self.country.upper()
            check_country("country", self.country)
        if self.attributes:
            check_data("attributes", self.attributes)


def check_timezone(key: str, name: str) -> None:
    if name not in _timezones():
        raise Refusal(key, "is not an IANA time zone such as Europe/Vienna")


def check_country(key: str, code: str) -> None:
    if not is_country(code):
        raise Refusal(key, "is not a two-letter country code such as US or GB")


@cache
def _timezones() -> set[str]:
    # Some systems list their own zone as `localtime`, which would differ from node to node.
    return zoneinfo.available_timezones() - {"localtime"}


def _normal_locale(text: str) -> str:
    if not _LOCALE.fullmatch(text):
        raise Refusal("locale", "is not a language tag such as en or de-AT")
    language, *rest = re.split("[-_]", text)
    return "-".join([language.lower(), *(part.title() if len(part) == 4 else part.upper() for part in rest)])


def _normal_key(name: str, text: str, size: int) -> str:
    try:
        key = base64.urlsafe_b64decode(text + "==")
    except ValueError:
        key = b""
    if len(key) != size:
        raise Refusal(f"keys.{name}", f"must be the base64url of {size} bytes")
    return base64.urlsafe_b64encode(key).decode().rstrip("=")


def _normal_secret(text: str) -> str:
    encoded = text.strip().removeprefix(SECRET_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not 16 <= len(key) <= 64:
        raise Refusal("secret", "must be whsec_ and the base64 of 16 to 64 bytes; leave it out to have one made")
    return webhook_secret(key)


def webhook_secret(key: bytes) -> str:
    return SECRET_PREFIX + base64.b64encode(key).decode()
