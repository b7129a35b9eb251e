"""An Apprise URL, and the one place in it that a recipient's id may fill. It needs the extra `chat`."""

import logging
import re
from typing import Any
from urllib.parse import quote

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, OverflowMode
from apprise.plugins import url_to_dict

from tidings.model.content import ChatContent
from tidings.model.errors import Refusal

PLACEHOLDER = "{id}"
SAMPLE_IDS = ("12025550143", "12025550199")  # Also good as a phone number, a topic or a channel.

# Apprise splits targets at spaces, commas, semicolons, brackets and slashes, and decodes `%` first.
_ID = re.compile(r"[\w@#!+-][\w.:@=+-]{0,199}", re.ASCII)
_PLACE = re.compile(r"[a-z0-9]+://[^/?{]+(/[^?]*\{id\}.*|(/[^?]*)?\?(.*&)?to=[^&]*\{id\}.*)", re.I)
_TARGET_FIELDS = ("url", "fullpath", "path", "query", "qsd", "targets")

# These find mentions in plain text. Slack's need angle brackets, which Apprise escapes.
_MENTIONS_IN_TEXT = ("Discord", "Fluxer", "Guilded", "Matrix", "Mattermost", "Rocket.Chat", "Zulip")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@|@(?=everyone|here)")

_ASSET = AppriseAsset(
    app_id="Tidings",
    app_desc="Tidings",
    image_url_mask="",
    image_url_logo="",
    http_redirects=False,
    async_mode=False,
    service_timeout=0,  # With one, Apprise would hand the call to a thread of its own.
)

# Its records quote URLs, bodies and replies.
logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)


def check_url(url: str) -> None:
    if PLACEHOLDER in url and (url.count(PLACEHOLDER) > 1 or not _PLACE.fullmatch(url)):
        raise Refusal("url", "`{id}` may stand once, in the path or after `to=`; never in the host or credentials")
    service = _load(url, SAMPLE_IDS[0])
    if service is None:
        raise Refusal("url", "Apprise cannot use it; compare it with the form that Apprise gives for the service")
    if len(service) > 1:
        raise Refusal("url", "names several targets, and a retry for one would repeat it to the others; name one")
    if _beside_target(url, SAMPLE_IDS[0]) != _beside_target(url, SAMPLE_IDS[1]):
        raise Refusal("url", "this service does not read a target where `{id}` stands")


def service_for(url: str, chat_id: str) -> NotifyBase:
    """A new one for each message, since it keeps state and is not safe to share between threads."""
    service = _load(url, chat_id) if PLACEHOLDER not in url or _ID.fullmatch(chat_id) else None
    if service is None or (PLACEHOLDER in url and not _is_for(service, url, chat_id)):
        raise Refusal(None, "is not one id that this service takes; it may hold letters, digits and _ - . : @ # ! + =")
    return service


def notify(service: NotifyBase, content: ChatContent) -> bool:
    title, body = content.title or "", content.body
    if str(service.service_name) in _MENTIONS_IN_TEXT:
        title, body = (_MENTION.sub("@\u200b", text) for text in (title, body))
    # Declared as text, it is escaped for a service that reads markup.
    return bool(Apprise(service, _ASSET).notify(body, title, body_format=NotifyFormat.TEXT))


def _is_for(service: NotifyBase, url: str, chat_id: str) -> bool:
    if len(service) > 1 or _beside_target(url, chat_id) != _beside_target(url, SAMPLE_IDS[0]):
        return False
    if not _fields(url, chat_id).get("targets"):
        return True  # The id is part of a path, as with `json://`.
    # A service drops a target that it dislikes, and may then send to its default one, such as a shared room.
    kept = [value for name, value in vars(service).items() if isinstance(value, list | set) and "invalid" not in name]
    return set() < _words(chat_id) <= _words(str(kept))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _load(url: str, chat_id: str) -> NotifyBase | None:
    service = Apprise.instantiate(_filled(url, chat_id), _ASSET)
    if service is not None:
        # Whatever the URL says, a call is one request, and its failure is not hidden.
        service.retry, service.optional, service.overflow_mode = 0, False, OverflowMode.TRUNCATE
    return service


def _fields(url: str, chat_id: str) -> dict[str, Any]:
    return url_to_dict(_filled(url, chat_id)) or {}  # type: ignore[no-untyped-call]


def _beside_target(url: str, chat_id: str) -> dict[str, Any]:
    """All that the service reads from the URL but its target: host, credentials and options."""
    return {name: value for name, value in _fields(url, chat_id).items() if name not in _TARGET_FIELDS}


def _filled(url: str, chat_id: str) -> str:
    return url.replace(PLACEHOLDER, quote(chat_id, safe=""))
