import signal
import socket
import sqlite3
import stat
from contextlib import closing

import pytest

from tests.support.marks import only_postgres

SERVE = ("serve", "--port", "0")


@pytest.fixture
def shell(shell):
    (shell.folder / "tidings.yaml").write_text("providers: {hooks: {type: webhook}}")
    return shell


def test_init_check_and_serve_work_untouched_and_keep_their_keys(shell):
    (shell.folder / "tidings.yaml").unlink()
    assert "`tidings init` writes" in shell.fails(*SERVE)
    shell.ok("init")
    assert "File exists" in shell.fails("init")
    checked = shell.run("check")
    assert (checked.stdout, checked.stderr) == ("tidings.yaml is valid: 1 provider, 1 workflow, 1 template.\n", "")

    server = shell.start("serve")
    key_file = shell.folder / "tidings.db.keys"
    keys = key_file.read_text()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert shell.json("status")["items"] == []
    assert "another Tidings server is using tidings.db" in shell.fails(*SERVE)
    assert server.stop(signal.SIGTERM) == 0
    assert [line for line in keys.split() if line.partition("=")[2] in server.output] == []

    assert shell.start("serve").stop(signal.SIGINT) == 0
    assert key_file.read_text() == keys

    wrong_key = shell.fails(*SERVE, TIDINGS_SECRET_KEY="hunter2")
    assert "the secret key is not the one" in wrong_key
    assert "hunter2" not in wrong_key

    with closing(sqlite3.connect(shell.folder / "tidings.db")) as database, database:
        database.execute("UPDATE tidings_version SET version_num = '9999'")
    assert "from a newer Tidings" in shell.fails(*SERVE)


def test_a_port_in_use_is_named(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])

        assert f"cannot listen on 127.0.0.1:{port}" in shell.fails("serve", "--port", port)


def test_a_file_that_is_no_database_is_refused_and_left_alone(shell):
    (shell.folder / "notes.txt").write_text("Buy milk. " * 100)

    assert "not a database" in shell.fails(*SERVE, "--db", "sqlite:///notes.txt")
    assert (shell.folder / "notes.txt").read_text() == "Buy milk. " * 100


@pytest.mark.parametrize(
    ("url", "secret_key", "said"),
    [
        ("postgresql://ada:hunter2@{address}/tidings", "s", "cannot open the PostgreSQL database"),
        ("postgresql://ada:hunter2@{address}/tidings", "", "give every node the same TIDINGS_SECRET_KEY"),
        ("postgresql://ada:hunter2/x@{address}/tidings", "s", "percent-encode"),
        ("mysql://ada:hunter2@{address}/tidings", "s", "must be sqlite:///FILE or postgresql://"),
    ],
)
def test_a_database_that_cannot_be_used_gives_one_line_with_no_password(shell, url, secret_key, said):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = url.format(address=f"127.0.0.1:{deaf.getsockname()[1]}")

        line = shell.fails(*SERVE, TIDINGS_DB=url, TIDINGS_SECRET_KEY=secret_key)

    assert said in line
    assert "hunter2" not in line


@only_postgres
def test_it_serves_on_postgresql_with_the_keys_it_is_given(shell, db_url):
    server = shell.start("serve", "--db", db_url, TIDINGS_SECRET_KEY="secret", TIDINGS_API_KEY="admin")

    assert shell.json("status", TIDINGS_API_KEY="admin")["items"] == []
    assert server.stop() == 0
    assert list(shell.folder.glob("*.keys")) == []


def test_check_prints_errors_and_warnings_with_their_lines(shell):
    (shell.folder / "bad.yaml").write_text("# Mine.\nretension: 3d\n")
    (shell.folder / "odd.yaml").write_text(
        "providers: {hooks: {type: webhook}}\nworkflows: {w: {channels: [webhook], within: 1m}}"
    )

    assert shell.fails("check", "bad.yaml") == "bad.yaml:2: retension: unknown key; did you mean `retention`?"
    warned = shell.run("check", "odd.yaml")
    assert warned.returncode == 0
    assert warned.stderr.startswith("warning: odd.yaml:2: workflows.w.within: ")
