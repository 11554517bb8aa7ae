"""The bill of a warehouse that starts when needed and stops when idle, on a simulated clock."""

import threading


class Meter:
    def __init__(self, least_seconds):
        self.least_seconds = least_seconds  # that each start is billed
        self.stops_after = 600
        self.statement_seconds = 1
        self.now = 0
        self.uses = []  # the time of each statement
        self._spans = []
        self._busy_until = 0
        self._lock = threading.Lock()

    def use(self):
        """Run one statement. They run one after another."""
        with self._lock:
            self.uses.append(self.now)
            self._busy_until = max(self._busy_until, self.now) + self.statement_seconds
            start = self._spans.pop()[0] if self.is_running else self.now
            self._spans.append((start, self._busy_until + self.stops_after))

    @property
    def is_running(self):
        return bool(self._spans) and self.now < self._spans[-1][1]

    @property
    def wakes(self):
        return len(self._spans)

    @property
    def billed_seconds(self):
        return sum(max(stop - start, self.least_seconds) for start, stop in self._spans)
