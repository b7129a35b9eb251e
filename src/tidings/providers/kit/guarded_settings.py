"""The settings of a provider whose destinations are URLs that users supplied."""

from ipaddress import ip_network

from tidings.config.provider import Count, HttpSettings
from tidings.model.errors import Refusal


class GuardedSettings(HttpSettings, kw_only=True, frozen=True):
    per_endpoint = True

    concurrency: Count = 1024  # For all endpoints together.
    allow_networks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.base_url is not None:
            raise Refusal("base_url", "each message goes to its endpoint's own URL; remove this")
        super().__post_init__()
        for network in self.allow_networks:
            try:
                ip_network(network)
            except ValueError as error:
                raise Refusal("allow_networks", f"{error}; write it like 10.0.0.0/8") from error
