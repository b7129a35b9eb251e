"""Rendering: from a template and its variables to a message."""
