"""Installs the peers' pinned packages, apart from Tidings' own, and again when a pin changes."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.rig.processes import Failure, program

PEERS = Path(__file__).resolve().parents[1] / "peers"
VENV = PEERS / ".venv"
PYTHON = VENV / "bin" / "python"


def python_packages() -> None:
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--requirement"]
    _install("requirements.txt", VENV, [[sys.executable, "-m", "venv", "--clear", VENV], [*pip, "requirements.txt"]])


def node_packages() -> None:
    npm = [program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    _install("package-lock.json", PEERS / "node_modules", [npm])


def _install(pins: str, target: Path, commands: Sequence[Sequence[str | Path]]) -> None:
    wanted, stamp = (PEERS / pins).read_bytes(), target / ".installed"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing the packages of bench/peers/{pins}", flush=True)
    for command in commands:
        if subprocess.run(command, cwd=PEERS).returncode:
            raise Failure(f"the packages of bench/peers/{pins} could not be installed")
    stamp.write_bytes(wanted)
