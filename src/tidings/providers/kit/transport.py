"""Where adapters get their connections. It is handed in, so that a test can stand in for the network."""

from collections.abc import Sequence

from tidings.config.provider import HttpSettings
from tidings.providers.kit.http import Http2, HttpClient


class Transport:
    """The real network. Each client library is imported only when a provider needs it."""

    def vendor_client(self, settings: HttpSettings, *, http2: Http2 = "never") -> HttpClient:
        """A client for addresses that the operator chose."""
        from tidings.providers.kit.vendor_client import VendorClient

        return VendorClient(settings, http2=http2)

    def guarded_client(self, settings: HttpSettings, allow_networks: Sequence[str]) -> HttpClient:
        """A client for addresses that users supplied: it connects only to public or allowed ones."""
        from tidings.providers.kit.guarded_client import GuardedClient

        return GuardedClient(settings, allow_networks)
