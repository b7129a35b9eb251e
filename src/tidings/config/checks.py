"""What can be wrong between the parts of a config that are each valid alone."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from tidings.config.settings import Config, Workflow
from tidings.model.addresses import is_country
from tidings.model.errors import Refusal, suggestion
from tidings.model.words import GENERAL_CATEGORY, Channel

NO_PUBLIC_URL = "set `public_url`, so that vendors can reach /callbacks"


def errors(config: Config) -> Iterator[Refusal]:
    for name, provider in config.providers.items():
        countries = provider.when.country if provider.when else ()
        for code in (countries,) if isinstance(countries, str) else countries:
            if not is_country(code):
                yield Refusal(f"providers.{name}.when.country", f"`{code}` is not a country code such as US or GB")
    for channel, settings in config.channels.items():
        for index, name in enumerate(settings.providers or ()):
            field = f"channels.{channel}.providers[{index}]"
            if name not in config.providers:
                hint = suggestion(name, config.providers) or "; add it under `providers`"
                yield Refusal(field, f"no provider is named `{name}`{hint}")
            elif not config.providers[name].serves(channel):
                kind, able = config.providers[name].type, channel in config.providers[name].channels
                lack = f"has no sender for {channel}" if able else f"is of type {kind}, which does not send {channel}"
                yield Refusal(field, f"`{name}` {lack}")
            elif name in (settings.providers or ())[:index]:
                yield Refusal(field, f"`{name}` is listed twice; remove one")
        if settings.confirm_within and not _gets_receipts(config, channel):
            yield Refusal(f"channels.{channel}.confirm_within", _no_receipts(config, (channel,)))
    for name, workflow in config.workflows.items():
        for refusal in _workflow_errors(config, workflow):
            yield refusal.under(f"workflows.{name}")
        try:
            config.data_schema(name)
        except Refusal as refusal:
            yield refusal.under(f"workflows.{name}")


def _workflow_errors(config: Config, workflow: Workflow) -> Iterator[Refusal]:
    categories = {GENERAL_CATEGORY, *config.categories}
    if workflow.category not in categories:
        hint = suggestion(workflow.category, categories)
        yield Refusal("category", f"no category is named `{workflow.category}`{hint}")
    template = config.templates.get(workflow.template or "")
    if workflow.template is not None and template is None:
        hint = suggestion(workflow.template, config.templates) or "; add it under `templates`"
        yield Refusal("template", f"no template is named `{workflow.template}`{hint}")
    for index, channel in enumerate(workflow.channels):
        if not any(provider.serves(channel) for provider in config.providers.values()):
            yield Refusal(f"channels[{index}]", f"no provider sends {channel}; add one under `providers`")
        if template and channel != "webhook" and template.part(channel, None, config.default_locale) is None:
            yield Refusal(f"channels[{index}]", f"add a `{channel}` part to the template `{workflow.template}`")
    if workflow.confirm_within and not any(_gets_receipts(config, channel) for channel in workflow.channels):
        yield Refusal("confirm_within", _no_receipts(config, workflow.channels))


def warnings(config: Config) -> Iterator[Refusal]:
    """Settings that are valid, but cannot do what they seem to."""
    routed = {name for names in config.routes.values() for name in names}
    for name in config.providers.keys() - routed:
        yield Refusal(f"providers.{name}", "no channel lists it, so it is never used")
    for channel, settings in config.channels.items():
        costs = [config.providers[name].cost_on(channel) for name in config.routes[channel]]
        if settings.order == "cost" and len(costs) > 1 and not any(costs):
            yield Refusal(f"channels.{channel}.order", "has no effect until its providers have a `cost`")
    mailed = (workflow for workflow in config.workflows.values() if "email" in workflow.channels)
    if config.public_url is None and not all(config.category(workflow.category).required for workflow in mailed):
        yield Refusal(
            "public_url", "without it, email has no one-click unsubscribe link; set it to this server's public URL"
        )
    if any(config.providers[name].gives_receipts for name in routed):
        if config.public_url is None:
            yield Refusal("public_url", f"without it no delivery receipts arrive; {NO_PUBLIC_URL}")
        elif urlsplit(config.public_url).hostname in ("localhost", "127.0.0.1", "::1"):
            yield Refusal("public_url", "vendors on the internet cannot reach a loopback address")
    for name, workflow in config.workflows.items():
        for refusal in _chain_warnings(config, workflow):
            yield refusal.under(f"workflows.{name}")


def _chain_warnings(config: Config, workflow: Workflow) -> Iterator[Refusal]:
    if workflow.confirm_within and workflow.expires_in and workflow.confirm_within >= workflow.expires_in:
        yield Refusal("confirm_within", "the notification expires before this has passed; shorten it")
    if workflow.mode != "fallback":
        if workflow.within:
            yield Refusal("within", f"has no effect in {workflow.mode} mode, which sends on every channel")
        if workflow.until == "delivered":
            yield Refusal("until", f"has no effect in {workflow.mode} mode, which sends on every channel")
        return
    *leading, _ = workflow.channels
    if workflow.within and not leading:
        yield Refusal("within", "has no effect with one channel, since there is none to fall back to")
    if leading and workflow.until != "accepted" and not workflow.within:
        yield Refusal("until", "without `within`, the next channel is used only when one fails")
    if leading and workflow.within and workflow.expires_in and workflow.within >= workflow.expires_in:
        yield Refusal("within", "the notification expires before its last channel is due; shorten `within`")
    if workflow.until == "delivered":
        for channel in leading:
            if channel != "webhook" and not _gets_receipts(config, channel):
                yield Refusal(
                    "until",
                    f"{channel} gives no delivery receipts here, so the next channel is always sent"
                    " unless your app reports `delivered` to /v1/events",
                )


def _gets_receipts(config: Config, channel: Channel) -> bool:
    return any(config.gets_receipts(name) for name in config.routes[channel])


def _no_receipts(config: Config, channels: tuple[Channel, ...]) -> str:
    providers = [config.providers[name] for channel in channels for name in config.routes[channel]]
    if any(provider.can_report for provider in providers):
        return f"no receipt can come; {NO_PUBLIC_URL}"
    if any(provider.gives_receipts for provider in providers):
        return "no receipt can come; give the provider the secret with which its callbacks are checked"
    return f"no provider of {' or '.join(channels)} gives receipts; remove it"
