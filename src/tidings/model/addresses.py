"""One spelling for each address. Addresses are normalised when they are stored, not on each send."""

import re
import unicodedata

import phonenumbers
from email_validator import EmailNotValidError, validate_email
from yarl import URL

from tidings.model.errors import Refusal
from tidings.model.words import Platform

URL_LIMIT = 2048
_PHONE = re.compile(r"[\d\s()+./\-\u2010-\u2015\u2212]{1,40}")
_APNS_TOKEN = re.compile(r"(?:[0-9a-f]{2}){1,256}")
_FCM_TOKEN = re.compile(r"[!-~]{1,2048}")


def normal_phone(text: str, default_region: str | None, field: str = "phone") -> str:
    """A number as E.164."""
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
    try:
        email = validate_email(text.strip(), check_deliverability=False, test_environment=True)
    except EmailNotValidError as error:
        raise Refusal(field, str(error)) from error
    return f"{email.local_part}@{email.ascii_domain}"


def normal_token(platform: Platform, text: str) -> str:
    if platform == "apns":
        # Older iOS code prints a token as `<740f4707 bebcf74f>`.
        token = text.strip().strip("<>").replace(" ", "").lower()
        if not _APNS_TOKEN.fullmatch(token):
            raise Refusal("token", "an APNs token is an even number of hex digits")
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
