"""Measurements of real Tidings servers: `speed` races other queues, and `drills` tests the promises."""
