import csv
import json
import os
import pty
import subprocess

from tests.cli.conftest import PATIENCE, TIDINGS
from tidings.model.limits import IMPORT_ITEMS

IMPORT = ("recipients", "import")
EXPORT = ("recipients", "export")


def counts(report):
    return [report[name] for name in ("created", "updated", "unchanged", "rejected")]


def test_rejected_rows_can_be_mended_and_imported_again(client):
    rows = "Staff\nUser ID;E-Mail;Mobile;Team\ns1;s1@example.com;(202) 555-0143;ops\ns2;=nobody;;\ns3;;1.41556E+10;\n"
    (client.folder / "staff.csv").write_text(rows)
    rejected = client.folder / "staff.rejected.csv"

    rehearsed = client.run(*IMPORT, "staff.csv", "--region", "us", "--dry-run", "--json")
    done = client.run(*IMPORT, "staff.csv", "--region", "us")

    assert counts(json.loads(rehearsed.stdout)) == [1, 0, 0, 2]
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "1 created, 0 updated, 0 unchanged, 2 rejected.")
    assert ["Team", "attributes.team"] in [line.split() for line in done.stdout.splitlines()]
    assert client.dev.call("GET", "/v1/recipients/s1")["phone"] == "+12025550143"
    written = list(csv.DictReader(rejected.read_text("utf-8-sig").splitlines()))
    assert [(row["rejected_line"], row["rejected_reason"][:6], row["E-Mail"]) for row in written] == [
        ("4", "email:", "'=nobody"),
        ("5", "Mobile", ""),
    ]

    rejected.write_text(
        rejected.read_text().replace("'=nobody", "s2@example.com").replace("1.41556E+10", "+14155550100")
    )

    assert counts(client.json(*IMPORT, rejected.name)) == [2, 0, 0, 0]
    assert client.dev.call("GET", "/v1/recipients/s3")["attributes"] == {}


def test_an_option_that_cannot_be_right_is_named(shell):
    (shell.folder / "a.csv").write_text("id\na\n")

    for option, value in (("--region", "ZZ"), ("--encoding", "ansi?"), ("--column", "x=phon"), ("--rejected", "a.csv")):
        assert shell.fails(*IMPORT, "a.csv", option, value, "--url", "unused").startswith(option)


def test_a_blank_cell_changes_nothing(client):
    client.dev.call(
        "PUT", "/v1/recipients/b1", {"name": "Bo", "email": "bo@example.com", "attributes": {"plan": "pro"}}
    )

    assert counts(client.json(*IMPORT, "-", stdin="id,name,email,plan\nb1,, ,\n")) == [0, 0, 1, 0]


def test_an_export_of_several_batches_imports_into_another_server_as_the_same(shell):
    shell.start("dev")
    odd = {
        "id": "007",
        "name": "=SUM(A1);@x",
        "phone": "+12025550143",
        "quiet_hours": {"start": "22:00", "end": "7:00"},
        "attributes": {"seats": 3, "Tags": ["é"]},
        "devices": [{"platform": "apns", "token": "00ab"}],
        "preferences": {"categories": {"marketing": {"sms": False}}},
        "consents": [{"category": "marketing", "source": "form", "at": "2020-01-02T03:04:05Z"}],
    }
    lines = [json.dumps(each) for each in (odd, *({"id": n} for n in range(IMPORT_ITEMS)), {"id": 0, "name": "Last"})]
    assert counts(shell.json(*IMPORT, "-", stdin="\n".join(lines))) == [IMPORT_ITEMS + 1, 1, 0, 0]

    exported = shell.run(*EXPORT, "--output", "all.csv")
    as_lines = shell.ok(*EXPORT, "--format", "jsonl")

    assert "1 webhooks or browsers" in exported.stderr
    assert '\'007,"\'""=SUM(A1)\\u003b@x""",,\'+12025550143' in (shell.folder / "all.csv").read_text()
    assert counts(shell.json(*IMPORT, "-", stdin=as_lines)) == [0, 0, IMPORT_ITEMS + 2, 0]

    (shell.folder / "tidings-dev.db.keys").rename(shell.folder / "first.keys")
    other = shell.start("dev", "--db", "sqlite:///other.db")
    shell.environment["TIDINGS_API_KEY"] = other.wait_for(r"Bearer ([\w-]+)")[1]
    shell.ok(*IMPORT, "all.csv")

    assert shell.ok(*EXPORT, "--json") == as_lines


def test_erasing_asks_first_and_an_import_does_not_undo_it(client):
    client.dev.call("PUT", "/v1/recipients/e%2F1", {"name": "Eve"})

    def answering(answer):
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
            keys.write(answer)
            command = [TIDINGS, "recipients", "erase", "e/1"]
            options = {"cwd": client.folder, "env": client.environment, "timeout": PATIENCE}
            return subprocess.run(command, stdin=stdin, capture_output=True, **options).returncode

    assert "--yes" in client.fails("recipients", "erase", "e/1", stdin="y\n")
    assert answering(b"\n") == 1
    assert json.loads(client.ok(*EXPORT, "e/1"))["recipient"]["name"] == "Eve"

    assert answering(b"y\n") == 0

    assert client.json("recipients", "erase", "e/1", "--yes") == {"erased": "e/1"}
    assert "was erased" in client.run(*IMPORT, "-", stdin='{"id": "e/1"}').stdout
    assert json.loads((client.folder / "rejected.jsonl").read_text())["rejected_line"] == 1


def test_an_export_replaces_a_file_only_when_whole_and_for_its_owner_alone(shell):
    dev = shell.start("dev")
    (output := shell.folder / "all.jsonl").write_text("earlier")
    output.chmod(0o644)

    shell.ok(*EXPORT, "--output", "all.jsonl")
    whole = output.read_text()
    assert ("user_142" in whole, output.stat().st_mode & 0o777) == (True, 0o600)

    dev.stop()
    shell.fails(*EXPORT, "--output", "all.jsonl")
    assert (output.read_text(), list(shell.folder.glob("*.part"))) == (whole, [])
