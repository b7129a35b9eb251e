"""The optional packages that some provider types need."""

from importlib.util import find_spec

from tidings.model.errors import Refusal


def require_extra(extra: str, package: str) -> None:
    if find_spec(package) is None:
        raise Refusal(
            "type", f"needs the extra `{extra}`, which installs {package}; run `pip install {package}` beside Tidings"
        )
