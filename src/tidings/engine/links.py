"""The links with which a person unsubscribes, or opens their preference page. They do not expire."""

import base64
from typing import NamedTuple

import msgspec

from tidings.engine.parts import Parts
from tidings.model.words import Channel


class Link(NamedTuple):
    recipient_id: str
    category: str
    channel: Channel = "email"
    one_off: str | None = None  # The address that it went to, when that was not the recipient's own.


def link_urls(link: Link, parts: Parts, *, blanked: bool = False) -> dict[str, str]:
    """`unsubscribe_url` and `preferences_url`. There are none without a public URL.

    A preview's are `blanked`: as long as the real ones, but of no use to whoever is looking.
    """
    if parts.config.public_url is None:
        return {}
    token = base64.urlsafe_b64encode(parts.vault.disguise(msgspec.json.encode(link))).decode().rstrip("=")
    token = "x" * len(token) if blanked else token
    base = parts.config.public_url.rstrip("/")
    return {"unsubscribe_url": f"{base}/unsubscribe/{token}", "preferences_url": f"{base}/preferences/{token}"}


def read_link(token: str, parts: Parts) -> Link | None:
    try:
        plain = parts.vault.reveal(base64.urlsafe_b64decode(token + "=="))
    except ValueError:
        return None
    return None if plain is None else msgspec.json.decode(plain, type=Link)
