"""The configs that ship, and those in the docs, against the loader and the schema."""

import re
from importlib.resources import files
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from tidings.config.provider import BreakerSettings, ProviderSettings, Retry, When
from tidings.config.schema import config_schema
from tidings.config.settings import Category, ChannelSettings, Config, Workflow
from tidings.providers import provider_types, settings_class

DOCS = Path(__file__).parents[2] / "docs"
STARTER = files("tidings.cli").joinpath("starter.yaml").read_text()
EXAMPLES = {
    "starter": STARTER,
    "starter, uncommented": re.sub(r"(?m)^( *)# ( *[a-z_]+:( |$))", r"\1\2", STARTER),
} | {
    f"{page} {number}": example
    for page in ("configuration.md", "templates.md", "cli.md")
    for number, example in enumerate(re.findall(r"(?s)```yaml\n(.*?)```", (DOCS / page).read_text()), 1)
}


@pytest.fixture(scope="module")
def validator():
    schema = config_schema([settings_class(name) for name in provider_types()])
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_loads_with_no_warning_and_fits_the_schema(load, validator, tmp_path, name):
    source = EXAMPLES[name]
    (tmp_path / "receipt.html").write_text("<p>{{ order_id }}</p>")

    assert load(source, **dict.fromkeys(re.findall(r"\$\{(\w+)\}", source), "AC1")).warnings == []
    validator.validate(yaml.safe_load(source))


def test_the_dev_config_fits_the_schema(validator):
    validator.validate(yaml.safe_load(files("tidings.cli").joinpath("dev.yaml").read_text()))


def test_the_schema_takes_what_only_the_loader_could_make_sense_of(load, validator):
    source = """
    categories:
      news:
    channels:
    providers:
      sms: {type: twilio, account_sid: AC1, auth_token: 123, from: +15005550006, concurrency: "${N}", rate: "${N}/s"}
      hooks: {type: webhook, retry: {later: ["${N}s"]}}
    workflows:
      w: {channels: ["${CHANNEL}"], mode: "${MODE}"}
    """

    assert load(source, N="3", CHANNEL="sms", MODE="ordered").config.workflows["w"].mode == "ordered"
    validator.validate(yaml.safe_load(source))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("workflows:", "workflow:"),
        ("type: webhook", "type: webhok"),
        ("type: webhook", "type: webhook\n    timeot: 3s"),
        ("type: webhook", "type: webhook\n    timeout: 3"),
        ("type: webhook", "type: smtp"),
        ("mode: parallel", "mode: paralel"),
        ("[webhook]", "[webhooks]"),
        ("subject:", "subjet:"),
    ],
)
def test_the_schema_rejects_a_typo(validator, right, wrong):
    assert not validator.is_valid(yaml.safe_load(STARTER.replace(right, wrong)))


@pytest.mark.parametrize(
    "section", [Config, ProviderSettings, Retry, BreakerSettings, When, ChannelSettings, Category, Workflow]
)
def test_every_key_is_documented(section):
    documented = re.findall(r"(?m)^\| `([\w.]+)`", (DOCS / "configuration.md").read_text())

    assert set(section.__struct_fields__) <= {name for key in documented for name in key.split(".")}
