"""Moves notifications along: admit, claim, send, apply and upkeep."""
