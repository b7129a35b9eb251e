"""Checks a config and its templates, with no database and no network."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from tidings.config import checks
from tidings.config.build import build_config
from tidings.config.document import BadConfig, Document, Problem
from tidings.config.settings import Config
from tidings.providers import settings_class
from tidings.templates import checks as template_checks


@dataclass(frozen=True)
class Checked:
    config: Config
    document: Document
    warnings: list[Problem]


def check(document: Document, environment: Mapping[str, str] = os.environ) -> Checked:
    """Raises `BadConfig` with every error that was found."""
    config = build_config(document, settings_class, environment)
    if errors := [*checks.errors(config), *template_checks.errors(config)]:
        raise BadConfig([document.problem(error) for error in errors])
    warnings = [document.problem(warning) for warning in (*checks.warnings(config), *template_checks.warnings(config))]
    return Checked(config, document, sorted(warnings, key=lambda problem: problem.line))
