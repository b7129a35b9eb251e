"""Vendor adapters. Each is one module named for its `type`, with a class named `Adapter`."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from typing import Any

from tidings.config.provider import ProviderSettings
from tidings.model.errors import Refusal, suggestion
from tidings.providers.kit.adapter import Provider

ENTRY_POINT_GROUP = "tidings.providers"


def provider_types() -> dict[str, str]:
    """Each type's module: ours, and those that other packages add by entry point."""
    outside = {point.name: point.module for point in entry_points(group=ENTRY_POINT_GROUP)}
    ours = {module.name: f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__) if not module.ispkg}
    return outside | ours


def adapter_class(type_name: str) -> type[Provider[Any]]:
    modules = provider_types()
    if type_name not in modules:
        raise Refusal("type", f"unknown provider type `{type_name}`{suggestion(type_name, modules)}")
    try:
        adapter: type[Provider[Any]] = importlib.import_module(modules[type_name]).Adapter
        tag = adapter.settings_class.__struct_config__.tag
    except (ImportError, AttributeError) as error:
        raise Refusal("type", f"cannot load the adapter of `{type_name}` from {modules[type_name]}: {error}") from error
    if tag != type_name:
        raise Refusal(
            "type", f'the settings in {modules[type_name]} need tag="{type_name}", as its entry point is named'
        )
    return adapter


def settings_class(type_name: str) -> type[ProviderSettings]:
    return adapter_class(type_name).settings_class
