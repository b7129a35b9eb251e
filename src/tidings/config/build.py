"""Turns a document into a typed config, reporting every entry that is wrong rather than the first."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from tidings.config.document import BadConfig, Document, expand, without_secrets
from tidings.config.provider import ProviderSettings
from tidings.config.settings import Category, ChannelSettings, Config, Workflow
from tidings.config.templates import Template
from tidings.model.decoding import from_text_fields
from tidings.model.errors import Refusal, suggestion
from tidings.model.words import CHANNELS

SettingsFinder = Callable[[str], type[ProviderSettings]]

_SECTIONS: dict[str, type] = {
    "providers": ProviderSettings,
    "channels": ChannelSettings,
    "categories": Category,
    "workflows": Workflow,
    "templates": Template,
    "partials": str,
}
_PROVIDER_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_WRONG_TYPE = re.compile(r"Expected `([^`]+)`, got `(\w+)`")
_IN_YAML = {
    "array": "a list, such as [a, b]",
    "object": "keys and values, such as {key: value}",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}


def build_config(document: Document, find_settings: SettingsFinder, environment: Mapping[str, str]) -> Config:
    refusals = []
    fields: dict[str, Any] = {}
    for key, value in document.values.items():
        if key not in _SECTIONS:
            try:
                fields[key] = getattr(from_text_fields({key: expand(value, environment, key)}, Config), key)
            except Refusal as refusal:
                refusals.append(_reworded(refusal, value, environment))
        elif not isinstance(value, dict | None):
            refusals.append(Refusal(key, "expected entries of the form `name: {...}`"))
        else:
            fields[key] = {}
            for name, entry in (value or {}).items():
                try:
                    fields[key][name] = build_entry(key, name, entry, find_settings, environment)
                except Refusal as refusal:
                    found = [refusal, *_further(refusal, key, name, entry, find_settings, environment)]
                    refusals += (_reworded(each, entry, environment) for each in found)
    if refusals:
        raise BadConfig([document.problem(refusal) for refusal in refusals])
    return Config(**fields)


def build_entry(
    section: str, name: str, entry: Any, find_settings: SettingsFinder, environment: Mapping[str, str]
) -> Any:
    path = f"{section}.{name}"
    entry = expand({} if entry is None else entry, environment, path)
    kind = _SECTIONS[section]
    try:
        if section == "channels" and name not in CHANNELS:
            raise Refusal(None, f"unknown channel{suggestion(name, CHANNELS)}")
        if section == "providers":
            if not _PROVIDER_NAME.fullmatch(name):
                raise Refusal(None, "a provider's name goes in URLs: use only letters, digits, - and _")
            kind = find_settings(from_text_fields(entry, _Typed).type)
        return from_text_fields(entry, kind)
    except Refusal as refusal:
        raise refusal.under(path) from refusal


def _further(
    refusal: Refusal, section: str, name: str, entry: Any, find_settings: SettingsFinder, environment: Mapping[str, str]
) -> Iterator[Refusal]:
    """Decoding stops at an entry's first bad key, so the others are found by leaving out each in turn."""

    def key_at_fault(refusal: Refusal) -> str:
        return re.split(r"[.\[]", (refusal.field or "").removeprefix(f"{section}.{name}."))[0]

    while isinstance(entry, dict) and key_at_fault(refusal) in entry:
        entry = {key: value for key, value in entry.items() if key != key_at_fault(refusal)}
        try:
            build_entry(section, name, entry, find_settings, environment)
        except Refusal as following:
            refusal = following
            if key_at_fault(refusal) in entry:
                yield refusal


def _reworded(refusal: Refusal, value: Any, environment: Mapping[str, str]) -> Refusal:
    if match := _WRONG_TYPE.fullmatch(refusal.detail):
        wanted = " or ".join(_IN_YAML.get(kind, kind) for kind in match[1].split(" | ") if kind != "null")
        return Refusal(refusal.field, f"{'has no value; ' if match[2] == 'null' else ''}expected {wanted}")
    return Refusal(refusal.field, without_secrets(refusal.detail, value, environment))


class _Typed(msgspec.Struct):
    type: str
