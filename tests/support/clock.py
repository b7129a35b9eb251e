import time

from tidings.model.clock import Clock


class ManualClock(Clock):
    """Stands still until it is moved. It starts at the real time, which outside verifiers read."""

    def __init__(self, start=None):
        self.time = float(int(time.time())) if start is None else start

    def now(self):
        return self.time

    def follow(self, reference, asked_at):
        pass

    def advance(self, seconds):
        self.time += seconds
