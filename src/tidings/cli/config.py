"""`tidings init`, `check` and `schema`."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tidings.cli import Failure, defaults
from tidings.config.document import read_document
from tidings.config.schema import config_schema
from tidings.providers import provider_types, settings_class
from tidings.services import check as checking


def init(file: Path = defaults.CONFIG) -> None:
    """Write a short, commented config to start from.

    Parameters
    ----------
    file
        Where to write it. An existing file is left alone.
    """
    try:
        with file.open("xb") as config:
            config.write(files(__package__).joinpath("starter.yaml").read_bytes())
    except OSError as error:
        raise Failure(f"cannot write {file}: {error.strerror}") from error
    print(f"Wrote {file}. Add your vendors to it, then run `tidings check` and `tidings serve`.")


def check(file: Annotated[Path, Parameter(alias="--config")] = defaults.CONFIG) -> None:
    """Check a config and its templates, with no database and no network.

    Parameters
    ----------
    file
        The YAML config.
    """
    checked = checking.check(read_document(file))
    for warning in checked.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    sizes = {name: len(getattr(checked.config, f"{name}s")) for name in ("provider", "workflow", "template")}
    counts = (f"{size} {name}{'' if size == 1 else 's'}" for name, size in sizes.items())
    print(f"{file} is valid: {', '.join(counts)}.")


def schema() -> None:
    """Print the config's JSON Schema, for an editor to complete and check it with."""
    print(json.dumps(config_schema([settings_class(name) for name in provider_types()]), indent=2))
