"""One template, named `t`, with no server."""

import msgspec

from tidings.config.settings import Config
from tidings.templates import checks
from tidings.templates.library import Library


def config_of(template, **config):
    return msgspec.convert({"templates": {"t": template}} | config, Config)


def library_of(template, **config):
    return Library(config_of(template, **config).catalog)


def errors_of(template, **config):
    return [str(error) for error in checks.errors(config_of(template, **config))]


def warnings_of(template, **config):
    return [str(warning) for warning in checks.warnings(config_of(template, **config))]
