"""The example package, as a user meets it: found by its entry point, by the real commands."""

import asyncio
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.cli.conftest import Shell
from tidings.conformance.trial import running
from tidings.model.errors import Refusal
from tidings.providers import adapter_class, plivo
from tidings.sandbox import open_sandbox

EXAMPLE = Path(__file__).parents[2] / "examples" / "tidings-pigeon"


def install(folder, entry_points):
    """What pip leaves behind, without the network that a build needs."""
    record = folder / "tidings_pigeon-0.1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: tidings-pigeon\nVersion: 0.1.0\n")
    lines = [
        line
        for group, points in entry_points.items()
        for line in (f"[{group}]", *(f"{name} = {module}" for name, module in points.items()))
    ]
    (record / "entry_points.txt").write_text("\n".join(lines))
    shutil.copy(EXAMPLE / "tidings_pigeon.py", folder)


def test_the_example_passes_its_own_tests_with_plain_pytest():
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    done = subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stdout


async def test_send_tries_one_provider_of_an_outside_type_with_no_failover(tmp_path):
    install(tmp_path / "site", tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"])
    twin = runpy.run_path(str(EXAMPLE / "tests" / "pigeon_twin.py"))["Twin"]
    async with running(twin) as pigeon, open_sandbox(["plivo"]) as vendors:
        config = {
            "providers": {"usual": vendors["plivo"].provider_config(), "new": pigeon.provider_config()},
            "workflows": {"ping": {"template": "ping", "channels": ["sms"]}},
            "templates": {"ping": {"sms": {"body": "Hello"}}},
        }
        (tmp_path / "tidings.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        (tmp_path / "ping.json").write_text('{"recipient": {"id": "ada", "phone": "+12025550143"}}')
        shell = Shell(tmp_path)
        shell.environment |= {"PYTHONPATH": str(tmp_path / "site"), "TIDINGS_API_KEY": "k" * 32}
        send = ("send", "ping", "--file", "ping.json", "--wait", "20s", "--provider")
        with shell.stack:
            await asyncio.to_thread(shell.start, "serve")
            await asyncio.to_thread(shell.ok, *send, "new")
            pigeon.misbehave(code="no_credit", status=402)
            assert "dead letter" in await asyncio.to_thread(shell.fails, *send, "new")
            assert "did you mean `new`" in await asyncio.to_thread(shell.fails, *send, "newer")

    assert [(got.to, got.message["text"]) for got in pigeon.received] == [("+12025550143", "Hello")]
    assert (pigeon.requests, vendors["plivo"].requests) == (2, 0)


@pytest.mark.parametrize(
    ("module", "complaint"),
    [
        ("tidings_gone", "cannot load the adapter of `dove` from tidings_gone"),
        ("json", "has no attribute 'Adapter'"),
        ("tidings_pigeon", 'need tag="dove"'),
    ],
)
def test_a_broken_entry_point_is_explained_and_none_replaces_a_type_of_ours(tmp_path, monkeypatch, module, complaint):
    install(tmp_path, {"tidings.providers": {"dove": module, "plivo": module}})
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(Refusal, match=complaint):
        adapter_class("dove")
    assert adapter_class("plivo") is plivo.Adapter
