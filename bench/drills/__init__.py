"""The promises, each tried against a real server and judged by what its senders and receivers saw."""
