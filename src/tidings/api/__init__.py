"""The HTTP API. Each route parses, calls a service and replies."""
