import json
import os
import re
import socket
from importlib.metadata import version
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from rich.console import Console

from tidings.cli import app

ORDER = ("payment.cleared", "user_142", "--data", '{"order_id": "o_1"}', "--channel", "email")
COMMANDS = [
    *("dev", "init", "check", "serve", "send", "status"),
    *("dlq list", "dlq show", "dlq replay", "dlq discard", "keys create", "keys list", "keys revoke"),
]


def test_send_then_status_shows_the_timeline(client):
    odd_id = "a/b ?#[red]é"

    assert client.ok("send", *ORDER, "--id", odd_id, "--wait", "10s") == f"{odd_id} is stored: accepted\n"
    assert client.json("send", *ORDER, "--id", odd_id) == {"notification_id": odd_id, "duplicate": True}

    shown = client.ok("status", odd_id)
    assert shown.startswith(f"{odd_id} to user_142: accepted")
    assert re.search(r"email +smtp +accepted", shown)
    assert odd_id in client.ok("status")


def test_an_envelope_comes_from_a_file_or_standard_input_and_options_override_it(client):
    envelope = {
        "event_type": "payment.cleared",
        "recipient_id": "x",
        "channels": ["sms"],
        "data": {"order_id": "Größe"},
    }
    (client.folder / "event.json").write_text(json.dumps(envelope, ensure_ascii=False), encoding="utf-8-sig")

    client.ok("send", "--file", "event.json", "--recipient", "user_142", "--wait", "10s")
    piped = client.json(
        "send", "--file", "-", stdin=json.dumps(envelope | {"recipient_id": "user_142", "notification_id": "in"})
    )

    assert piped["notification_id"] == "in"
    assert client.dev.call("GET", "/v1/sandbox")["twilio"]["received"][-1]["message"]["Body"] == "Order Größe is paid."


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("send",), "give an event type and a recipient"),
        (("send", "payment.clered", "user_142"), "payment.cleared"),
        (("send", "payment.cleared", "user_142", "--data", "{a: 1}"), "--data is not valid JSON"),
        (("send", "payment.cleared", "user_142", "--data", '{"a": NaN}'), "NaN is not a JSON number"),
        (("send", "--file", "missing.json"), "cannot read missing.json"),
        (("status", "never-sent"), "(HTTP 404)"),
        (("status", "--url", "127.0.0.1:1"), "such as http://"),
        (("dlq", "show", "never-sent"), "(HTTP 404)"),
        (("dlq", "list", "--reason", "exausted"), "did you mean `exhausted`?"),
        (("dlq", "replay"), "give a filter"),
        (("dlq", "discard"), "give a filter"),
        (("dlq", "replay", "--resume", "nothing"), "(HTTP 404)"),
    ],
)
def test_a_failure_is_one_line_and_a_non_zero_exit(client, args, said):
    assert said in client.fails(*args)


def test_a_missing_key_and_a_server_that_is_down_say_what_to_do(shell):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"

        assert "set TIDINGS_API_KEY" in shell.fails("status", "--url", url)
        assert f"cannot reach Tidings at {url}" in shell.fails("status", "--url", url, TIDINGS_API_KEY="k")


def test_a_key_works_within_its_scope_until_it_is_revoked(client):
    key = client.ok("keys", "create", "reports", "--scope", "read").strip()

    client.ok("status", TIDINGS_API_KEY=key)
    assert "lacks the `send` scope" in client.fails("send", *ORDER, TIDINGS_API_KEY=key)
    listed = client.ok("keys", "list")
    assert key not in listed
    client.ok("keys", "revoke", re.search(r"(\S+) +reports +read", listed)[1])
    assert "(HTTP 401)" in client.fails("status", TIDINGS_API_KEY=key)


def test_dead_letters_are_listed_shown_replayed_and_discarded(client):
    dev, mine = client.dev, ("--recipient", "bo")
    dev.call("PUT", "/v1/recipients/bo", {"name": "Bo"})
    unreachable = ("send", "payment.cleared", "bo", "--channel", "email", "--data", '{"order_id": "o_2"}')
    assert "tidings status d0" in client.fails(*unreachable, "--id", "d0", "--wait", "10s")
    envelope = {"event_type": "payment.cleared", "recipient_id": "bo", "channels": ["email"], "data": {"order_id": "o"}}
    for number in (1, 2, 3):
        dev.call("POST", "/v1/notifications?wait=10s", envelope | {"notification_id": f"d{number}"})

    assert client.ok("dlq", "list", *mine, "--since", "1h", "--limit", "3").endswith("3 of 4\n")
    assert re.search(r"(?m)^4 +\w+", client.ok("dlq", "list", *mine, "--group"))
    assert '"order_id": "o_2"' in client.ok("dlq", "show", "d0")
    assert client.ok("dlq", "discard", "--id", "d3") == "Discarded 1.\n"

    dev.call("PATCH", "/v1/recipients/bo", {"email": "bo@example.com"})
    assert client.ok("dlq", "replay", *mine, "--dry-run") == "Would replay 3 of 3.\n"
    assert client.json("dlq", "list", *mine)["total"] == 3

    slow = client.json("dlq", "replay", "--id", "d0", "--id", "d1", "--rate", "1/h", "--detach")["id"]
    assert f"{slow} is cancelled" in client.ok("dlq", "replay", "--cancel", slow)
    assert "cancelled before it had finished" in client.fails("dlq", "replay", "--resume", slow)

    job = client.json("dlq", "replay", *mine, "--rate", "2", "--detach")["id"]
    assert f"{job} is done" in client.ok("dlq", "replay", "--resume", job)
    assert client.ok("dlq", "list", *mine) == "No dead letters.\n"
    dev.wait_until("/v1/sandbox", lambda all_: [m["to"] for m in all_["smtp"]["received"]].count("bo@example.com") == 3)


@pytest.mark.parametrize("args", [("dlq", "list", "--json"), ("status",), ("schema",), ("--help",)])
def test_a_closed_pipe_is_no_error_to_report(client, args):
    reader, writer = os.pipe()
    os.close(reader)

    with open(writer) as closed:
        assert client.run(*args, stdout=closed).stderr == ""


def test_the_schema_the_version_and_the_help_are_printed(shell):
    Draft202012Validator.check_schema(json.loads(shell.ok("schema")))
    assert shell.ok("--version").strip() == version("tidings")
    assert {command.split()[0] for command in COMMANDS} <= set(re.findall(r"│ (\w+)", shell.ok("--help")))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_in_the_help_is_explained_and_documented(capsys, monkeypatch, command):
    page = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    monkeypatch.setenv("COLUMNS", "100")

    app.help_print(command.split(), console=Console())

    text = capsys.readouterr().out
    assert text.startswith(f"Usage: tidings {command}")
    assert not re.search(r"--[a-z-]+( [A-Z.]+)? +(│|\[)", text), text
    assert [option for option in re.findall(r"│[ *]+(--[a-z-]+)", text) if option not in page] == []
