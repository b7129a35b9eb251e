"""A random config that passes `check`."""

from functools import cache
from random import Random
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tidings.model.words import PRIORITIES, Channel

CHANNELS: tuple[Channel, ...] = ("push", "sms", "email", "webhook")
SENDER = "+15005550006"
TEXT = "Your code is {{ code }}"


@cache
def _accounts() -> dict[str, dict[str, Any]]:
    """Settings of each type, with throwaway keys that nothing is ever signed with."""
    apple, google = (
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        for key in (ec.generate_private_key(ec.SECP256R1()), rsa.generate_private_key(65537, 1024))
    )
    account = {"project_id": "simulated", "client_email": "simulated@example.com", "private_key": google}
    return {
        "twilio": {"account_sid": "AC0", "auth_token": "none", "from": SENDER},
        "plivo": {"auth_id": "MA0", "auth_token": "none", "from": SENDER},
        "messagebird": {"access_key": "none", "signing_key": "none", "from": SENDER},
        "smtp": {"host": "smtp.example.com", "from": "hi@example.com"},
        "apns": {"team_id": "TEAMID1234", "key_id": "KEYID12345", "key": apple, "topic": "com.example.app"},
        "fcm": {"service_account": account},
        "webhook": {},
    }


def random_config(random: Random) -> dict[str, Any]:
    types = [
        *random.sample(["twilio", "plivo", "messagebird"], random.randint(1, 3)),
        *["smtp"] * random.randint(1, 2),
        *["apns"] * random.randint(1, 2),
        "fcm",
        "webhook",
    ]
    receipts = random.random() < 0.85
    sms = _some(random, order=["cost"], receipt_window=["20s", "2m"], confirm_within=["5s", "30s"] * receipts)
    return {
        "public_url": "https://notify.example.com" if receipts else None,
        "providers": {f"{kind}{index}": _provider(kind, random) for index, kind in enumerate(types)},
        "channels": {"sms": sms},
        "categories": {"security": {"required": True}, "news": {}},
        "workflows": {f"event{index}": _workflow(random, receipts=receipts) for index in range(random.randint(1, 4))},
        "templates": {
            "code": {"push": {"body": TEXT}, "sms": {"body": TEXT}, "email": {"subject": "Hi", "text": TEXT}}
        },
    }


def _provider(kind: str, random: Random) -> dict[str, Any]:
    retry = _some(random, tries=[1, 2], base=["2s"], later=[[], ["5s"], ["10s", "1m"]])
    if kind == "webhook":
        retry.setdefault("later", ["30s", "5m", "10m"])  # Its own three days would make a run slow.
    settings = _some(
        random, rate=["30/m", "2/s", "40/s"], concurrency=[1, 2, 5], timeout=["2s", "5s"], cost=[0.01, 0.02]
    )
    if kind in ("twilio", "plivo", "messagebird") and random.random() < 0.15:
        settings["when"] = {"country": random.choice(["US", "GB"])}
    breaker = _some(random, min_calls=[2, 3], cooldown=["2s", "10s"], max_cooldown=["20s"])
    return {"type": kind, **_accounts()[kind], **settings, "retry": retry, "breaker": breaker}


def _workflow(random: Random, *, receipts: bool) -> dict[str, Any]:
    channels = random.sample(CHANNELS, random.randint(1, 3))
    # It is the one with receipts, and so with the most to go wrong.
    if "sms" not in channels and random.random() < 0.7:
        channels.insert(0, "sms")
    return {"template": "code", "channels": channels} | _some(
        random,
        mode=["parallel", "ordered"],
        until=["delivered", "delivered", "seen", "interacted", {"event": "verified", "match": ["code"]}],
        within=["10s", "1m", "5m"],
        confirm_within=["3s", "20s"] if receipts and "sms" in channels else [],
        on_unknown=["stop"],
        supersede=[True, False],
        expires_in=["10s", "1m", "10m"],
        priority=list(PRIORITIES),
        category=["security", "news"],
    )


def _some(random: Random, **choices: list[Any]) -> dict[str, Any]:
    """Each setting takes one of its choices, or more often its default."""
    return {name: random.choice(values) for name, values in choices.items() if values and random.random() < 0.4}
