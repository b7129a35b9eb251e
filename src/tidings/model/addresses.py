"""One spelling for each address. Addresses are normalised when they are stored, not on each send."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

import phonenumbers
from email_validator import SPECIAL_USE_DOMAIN_NAMES, EmailNotValidError, validate_email
from email_validator.rfc_constants import CASE_INSENSITIVE_MAILBOX_NAMES
from yarl import URL

from tidings.model.errors import Refusal
from tidings.model.words import Platform

URL_LIMIT = 2048
_PHONE = re.compile(r"[\d\s()+./\-\u2010-\u2015\u2212]{1,40}")
_HEX = re.compile(r"[0-9A-Fa-f]+")
_APNS_TOKEN = re.compile(r"(?!\.+\Z)[\w.~:=-]{1,512}", re.ASCII)  # It ends a URL's path, where dots alone would climb.
_FCM_TOKEN = re.compile(r"[!-~]{1,2048}")

# The libraries take tens of microseconds over an address. These common forms are settled without them.
_PLAIN_PHONE = re.compile(r"\+?[0-9 ().-]{6,30}")
_PLAIN_EMAIL = re.compile(r"([\w+'-]+(?:\.[\w+'-]+)*)@([A-Za-z0-9.-]+)", re.ASCII)
_PLAIN_EMAIL_LENGTH = 64
_PUNCTUATION = b"+ ().-"
_MAILBOX_NAMES = frozenset(CASE_INSENSITIVE_MAILBOX_NAMES)

# Local relays use these names. Editing this list is the library's documented way to allow them.
SPECIAL_USE_DOMAIN_NAMES[:] = set(SPECIAL_USE_DOMAIN_NAMES) - {"arpa", "local", "localhost"}


class _Dialling(NamedTuple):
    code: str
    lengths: frozenset[int]
    number: re.Pattern[str]
    trunk_prefix: re.Pattern[str]
    exit_prefix: re.Pattern[str]
    rewrites: bool  # Its trunk prefix is not simply dropped.


def normal_phone(text: str, default_region: str | None, field: str = "phone") -> str:
    """A number as E.164."""
    return _plain_phone(text, default_region) or parsed_phone(text, default_region, field)


def _plain_phone(text: str, region: str | None) -> str | None:
    """None wherever the library might do more than drop a trunk prefix and count the digits."""
    if not _PLAIN_PHONE.fullmatch(text):
        return None
    digits = text.encode().translate(None, _PUNCTUATION).decode()
    if text[0] == "+":
        rules = _by_code(digits[:1]) or _by_code(digits[:2]) or _by_code(digits[:3])
        if rules is None:
            return None
        digits = digits[len(rules.code) :]
    else:
        rules = _by_region(region) if region else None
        if rules is None or digits.startswith(rules.code) or rules.exit_prefix.match(digits):
            return None
    if trunk := rules.trunk_prefix.match(digits):
        digits = digits[trunk.end() :]
        if rules.rewrites or not rules.number.fullmatch(digits):
            return None
    return f"+{rules.code}{digits}" if len(digits) in rules.lengths and digits[0] != "0" else None


@cache
def _by_code(code: str) -> _Dialling | None:
    if not code or code[0] == "0":
        return None
    return _by_region(phonenumbers.region_code_for_country_code(int(code)))


@cache
def _by_region(region: str) -> _Dialling | None:
    if not is_country(region):
        return None
    own: Any = phonenumbers.PhoneMetadata.metadata_for_region(region)
    # A number's length is judged by the main country of those that share its code.
    main_region = phonenumbers.region_code_for_country_code(own.country_code)
    main: Any = phonenumbers.PhoneMetadata.metadata_for_region(main_region)
    lengths = frozenset(own.general_desc.possible_length) & frozenset(main.general_desc.possible_length)
    lengths -= {*own.general_desc.possible_length_local_only, *main.general_desc.possible_length_local_only}
    patterns = (own.general_desc.national_number_pattern, own.national_prefix_for_parsing, own.international_prefix)
    number, trunk, leaving = (re.compile(pattern or "(?!)") for pattern in patterns)
    return _Dialling(str(own.country_code), lengths, number, trunk, leaving, bool(own.national_prefix_transform_rule))


def parsed_phone(text: str, default_region: str | None, field: str = "phone") -> str:
    """`normal_phone`, by the library alone."""
    # Address books wrap a copied number in invisible direction marks.
    typed = "".join(char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")
    # The library would turn letters into keypad digits, and so a typo into a stranger's number.
    if not _PHONE.fullmatch(typed):
        raise Refusal(field, "a phone number may hold only digits, spaces and + ( ) - . /")
    if "+" not in typed and default_region is None:
        raise Refusal(field, "has no country code; start it with +, or set `default_region`")
    try:
        number = phonenumbers.parse(" ".join(typed.split()), default_region)
    except phonenumbers.NumberParseException as error:
        raise Refusal(field, "is not a phone number") from error
    # Mexico dropped the 1 before mobile numbers in 2019, but address books and WhatsApp still have it.
    if number.country_code == 52 and len(digits := str(number.national_number)) == 11 and digits[0] == "1":
        number.national_number = int(digits[1:])
    # Few countries keep a leading zero. Elsewhere, each further reading of the number would drop another.
    if number.italian_leading_zero and not phonenumbers.is_valid_number(number):
        raise Refusal(field, "is not a phone number")
    # Possible rather than valid: new ranges reach phones before they reach the library.
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        raise Refusal(field, "has too few or too many digits for its country")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def phone_country(phone: str) -> str | None:
    number = phonenumbers.parse(phone)
    return phonenumbers.region_code_for_number(number) or phonenumbers.region_code_for_country_code(
        number.country_code or 0
    )


def is_country(code: str) -> bool:
    return code in phonenumbers.SUPPORTED_REGIONS


def normal_email(text: str, field: str = "email") -> str:
    """An address with its domain in lower-case ASCII. The local part stays as it is."""
    if len(text) <= _PLAIN_EMAIL_LENGTH and (match := _PLAIN_EMAIL.fullmatch(text)):
        local, domain = match[1], _ascii_domain(match[2])
        if domain and local.lower() not in _MAILBOX_NAMES:
            return f"{local}@{domain}"
    return parsed_email(text, field)


@lru_cache(maxsize=2**14)
def _ascii_domain(domain: str) -> str | None:
    try:
        return parsed_email(f"a@{domain}").removeprefix("a@")
    except Refusal:
        return None


def parsed_email(text: str, field: str = "email") -> str:
    """`normal_email`, by the library alone."""
    text = text.strip()
    needs_dot = not text.lower().endswith("@localhost")  # Any other bare name is likely a slip, as in `ada@gmail`.
    try:
        email = validate_email(text, check_deliverability=False, test_environment=True, globally_deliverable=needs_dot)
    except EmailNotValidError as error:
        raise Refusal(field, str(error)) from error
    return f"{email.local_part}@{email.ascii_domain}"


def normal_token(platform: Platform, text: str) -> str:
    if platform == "apns":
        # Older iOS code prints a token as `<740f4707 bebcf74f>`.
        digits = text.strip().strip("<>").replace(" ", "")
        token = digits.lower() if _HEX.fullmatch(digits) else text.strip()
        if not _APNS_TOKEN.fullmatch(token):
            raise Refusal("token", "an APNs token is up to 512 letters, digits and - _ . ~ : =")
    elif not _FCM_TOKEN.fullmatch(token := text.strip()):
        raise Refusal("token", "an FCM token is up to 2,048 ASCII characters with no spaces")
    return token


def normal_url(text: str, field: str = "url") -> str:
    text = text.strip()
    if len(text) > URL_LIMIT or not text.isprintable():
        raise Refusal(field, f"must be at most {URL_LIMIT:,} printable characters")
    try:
        url = URL(text)
        host = url.host
    except ValueError as error:
        raise Refusal(field, f"is not a URL: {error}") from error
    if url.scheme not in ("http", "https") or not host or " " in host:
        raise Refusal(field, "must start with https:// or http:// and name a host")
    if url.user is not None or url.password is not None:
        raise Refusal(field, "must not hold credentials; put them in the endpoint's `headers`")
    # ASCII text is kept as typed, since a signed query does not survive being encoded again.
    return text.partition("#")[0] if text.isascii() and " " not in text else str(url.with_fragment(None))
