"""FCM's send request, and a reader as strict as Google's."""

import re
from typing import Any


def each(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


# A dict is an object with those fields, `{str: kind}` a map, a list an array, and a pattern a string.
DURATION = re.compile(r"[0-9]{1,12}(\.[0-9]{1,9})?s")
STRINGS = {str: str}
LABEL = {"analytics_label": re.compile(r"[a-zA-Z0-9_.~%-]{1,50}")}
ANDROID_NOTIFICATION = {
    **each(str, "title body icon color sound tag image ticker channel_id click_action event_time"),
    **each(str, "title_loc_key body_loc_key"),
    **each([str], "title_loc_args body_loc_args"),
    **each(bool, "sticky local_only bypass_proxy_notification"),
    **each(bool, "default_sound default_vibrate_timings default_light_settings"),
    "notification_count": int,
    "notification_priority": re.compile("(?i)PRIORITY_(UNSPECIFIED|MIN|LOW|DEFAULT|HIGH|MAX)"),
    "visibility": re.compile("(?i)VISIBILITY_UNSPECIFIED|PRIVATE|PUBLIC|SECRET"),
    "proxy": re.compile("(?i)PROXY_UNSPECIFIED|ALLOW|DENY|IF_PRIORITY_LOWERED"),
    "vibrate_timings": [DURATION],
    "light_settings": {"color": dict, **each(DURATION, "light_on_duration light_off_duration")},
}
SEND_REQUEST = {
    "validate_only": bool,
    "message": {
        **each(str, "name token fid topic condition"),
        "data": STRINGS,
        "notification": each(str, "title body image"),
        "fcm_options": LABEL,
        "android": {
            **each(str, "collapse_key restricted_package_name"),
            **each(bool, "direct_boot_ok bandwidth_constrained_ok restricted_satellite_ok"),
            "priority": re.compile("(?i)NORMAL|HIGH"),
            "ttl": DURATION,
            "data": STRINGS,
            "notification": ANDROID_NOTIFICATION,
            "fcm_options": LABEL,
        },
        "apns": {
            "headers": STRINGS,
            "payload": dict,
            "live_activity_token": str,
            "fcm_options": {**LABEL, "image": str},
        },
        "webpush": {
            **each(STRINGS, "headers data"),
            "notification": dict,
            "fcm_options": {**LABEL, "link": str},
        },
    },
}


class Violation(Exception):
    def __init__(self, field: str, description: str) -> None:
        self.field = field[:200]
        self.description = description[:500]


def read(value: Any, kind: Any = SEND_REQUEST, path: str = "") -> Any:
    """The value with its field names in snake case. Google takes camel case too."""
    if kind is STRINGS and isinstance(value, dict):
        return {key: read(value[key], str, f"{path}[{index}].value") for index, key in enumerate(value)}
    if isinstance(kind, dict) and isinstance(value, dict):
        fields = {}
        for spelling, item in value.items():
            name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", spelling)
            if name not in kind:
                raise Violation(path, f"Invalid JSON payload received. Unknown name \"{spelling}\" at '{path}'.")
            if item is not None:
                fields[name] = read(item, kind[name], f"{path}.{name}".lstrip("."))
        return fields
    if isinstance(kind, list) and isinstance(value, list):
        return [read(item, kind[0], f"{path}[{index}]") for index, item in enumerate(value)]
    if type(value) is kind or (isinstance(kind, re.Pattern) and isinstance(value, str) and kind.fullmatch(value)):
        return value
    raise Violation(path, f"Invalid value at '{path}'")
