"""The keys that a SQLite installation makes for itself, in an owner-only file beside the database."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

API_KEY = "TIDINGS_API_KEY"
SECRET_KEY = "TIDINGS_SECRET_KEY"


def key_file(database: Path) -> Path:
    return database.with_name(f"{database.name}.keys")


def read_keys(database: Path) -> dict[str, str]:
    path = key_file(database)
    lines = path.read_text(encoding="utf-8").split() if path.exists() else []
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def ensure_keys(database: Path, makers: Mapping[str, Callable[[], str]]) -> dict[str, str]:
    """Each key from the environment, or else from the file, where it is put if it is missing."""
    keys = read_keys(database) | {name: os.environ[name] for name in makers if os.environ.get(name)}
    if missing := {name: make() for name, make in makers.items() if not keys.get(name)}:
        descriptor = os.open(key_file(database), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write("\n" + "".join(f"{name}={value}\n" for name, value in missing.items()))
            file.flush()
            os.fsync(descriptor)  # What the database holds cannot be read without the secret key.
    return keys | missing
