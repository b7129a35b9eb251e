import json
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

ENVELOPE = {
    "notification_id": "evt_01JZ7Y2H3S4M5N6P7Q8R9T0U1V",
    "recipient_id": "user_142",
    "event_type": "payment.cleared",
    "template_id": "payment_cleared_v3",
    "channels": ["push", "email"],
    "priority": "high",
    "data": {"order_id": "order_5831"},
}


def done(reply):
    return reply["recipients"][0]["done"]


def reached(history):
    return {
        entry["provider"]
        for entry in history["timeline"]
        if entry["event"] in ("accepted", "delivered") and "provider" in entry
    }


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_printed_lines_deliver_everywhere_and_fail_over(shell):
    dev = shell.start("dev")
    lines = [line for line in dev.output.splitlines() if line.startswith("  curl")]
    send, timeline, sandbox, take_down, send_sms, sms_timeline, bring_back = lines

    def curl(line):
        reply = subprocess.run(line, shell=True, env=shell.environment, capture_output=True, check=True, timeout=30)
        return json.loads(reply.stdout or "null")

    dev.wait_until(f"/v1/notifications/{curl(send)['notification_id']}", done)
    everyone = {"apns", "fcm", "twilio", "smtp", "webhook"}
    assert reached(curl(timeline)["recipients"][0]) == everyone
    received = {name: vendor["received"] for name, vendor in curl(sandbox).items() if vendor["received"]}
    assert received.keys() == everyone
    assert all("order_5831" in json.dumps(message) for (message,) in received.values())

    curl(take_down)
    dev.wait_until(f"/v1/notifications/{curl(send_sms)['notification_id']}", done)
    assert reached(curl(sms_timeline)["recipients"][0]) == {"plivo"}
    curl(bring_back)
    assert curl(sandbox)["twilio"]["troubles"] == []


def test_a_full_envelope_is_delivered(client):
    expiry = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")

    client.dev.call("POST", "/v1/notifications", ENVELOPE | {"expires_at": expiry})

    reply = client.dev.wait_until(f"/v1/notifications/{ENVELOPE['notification_id']}", done)
    assert reached(reply["recipients"][0]) == {"apns", "fcm", "smtp"}


def test_a_second_ctrl_c_stops_at_once_and_the_next_start_finishes_the_work(shell):
    dev = shell.start("dev")
    dev.call("PUT", "/v1/sandbox/smtp/trouble", {"mode": "hang"})
    dev.call("POST", "/v1/notifications", ENVELOPE | {"channels": ["email"]})
    dev.wait_until("/v1/sandbox", lambda vendors: vendors["smtp"]["requests"])

    dev.process.send_signal(signal.SIGINT)
    dev.wait_for("stopping")
    assert dev.stop(signal.SIGINT) == -signal.SIGINT

    again = shell.start("dev")
    again.call(
        "POST",
        "/v1/notifications",
        ENVELOPE | {"notification_id": "next", "channels": ["push", "webhook"], "mode": "parallel"},
    )
    again.wait_until(
        "/v1/sandbox", lambda vendors: all(vendors[name]["received"] for name in ("smtp", "webhook", "apns", "fcm"))
    )
    assert again.stop(signal.SIGINT) == 0
    assert "Traceback" not in dev.output + again.output
