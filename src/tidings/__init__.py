"""Tidings: one event in, delivered to the person, and never lost."""
