"""Counting the requests that a worker is processing."""

import time

PEAK_WINDOW_SECONDS = 0.25


class InFlightCounter:
    def __init__(self) -> None:
        self.count = 0
        self._peak, self._peak_time = 0, 0.0

    def add(self, delta: int) -> None:
        self.count += delta
        if self.count >= self._peak or time.monotonic() > self._peak_time + PEAK_WINDOW_SECONDS:
            self._peak, self._peak_time = self.count, time.monotonic()

    @property
    def recent_peak(self) -> int:
        """The highest recent count, which approximates the number of active clients."""
        return self._peak
