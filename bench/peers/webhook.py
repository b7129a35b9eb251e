"""What the Python peers share: their settings, and the message that Tidings would send."""

import hmac
import os
import time
from base64 import b64decode, b64encode
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

PORT = int(os.environ["INTAKE_PORT"])
REDIS_URL = f"redis://127.0.0.1:{os.environ['REDIS_PORT']}"
RECIPIENTS = orjson.loads(Path("recipients.json").read_bytes())
OUTCOMES = "outcomes"


def build(envelope: dict[str, Any]) -> tuple[str, dict[str, str], bytes]:
    """The URL, headers and body, signed as Standard Webhooks says."""
    (endpoint,) = RECIPIENTS[envelope["recipient_id"]]["webhooks"]
    body = orjson.dumps(
        {
            "type": envelope["event_type"],
            "timestamp": datetime.now(UTC),
            "notification_id": envelope["notification_id"],
            "recipient_id": envelope["recipient_id"],
            "data": envelope["data"],
        }
    )
    webhook_id, timestamp = f"msg_{envelope['notification_id']}", str(int(time.time()))
    key = b64decode(endpoint["secret"].removeprefix("whsec_"))
    signature = hmac.digest(key, f"{webhook_id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    return endpoint["url"], headers, body
