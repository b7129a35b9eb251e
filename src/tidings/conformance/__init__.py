"""The contract that every adapter keeps, as tests that any package can run under pytest."""

from tidings.conformance.suite import Conformance

__all__ = ["Conformance"]
