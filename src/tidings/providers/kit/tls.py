"""TLS for the clients that use Python's own `ssl`."""

import ssl


def client_tls(ca_file: str | None) -> ssl.SSLContext:
    """Verifies the server against the system's authorities, and those in `ca_file` as well."""
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context
