"""How many requests to have in flight: enough for the pace, and no more than the judge works on."""

import math
import sys

FIRST_SIZE = 8
LARGEST_SIZE = 512

GROWTH = 0.35
"""Added for each reply, so a full window grows by this share in each round trip."""

QUEUEING = 3.0
"""Replies this many times slower than at their best are waiting in the judge's queue."""
JITTER_S = 0.02


def _within_file_limit(sockets: int) -> int:
    """Each request in flight holds a socket, and a process may be allowed as few as 256 files."""
    if sys.platform != "win32":
        import resource

        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if files != resource.RLIM_INFINITY:
            return min(sockets, max(files - 64, 1))
    return sockets


class Window:
    def __init__(self, stated: int | None) -> None:
        self._stated = stated
        self._largest = _within_file_limit(stated or LARGEST_SIZE)
        self._smallest = min(FIRST_SIZE, self._largest)
        self.size: float = self._smallest
        self._replies = 0
        self._mean_s = 0.0
        self._best_mean_s = math.inf

    def answered(self, latency_s: float, in_flight: int) -> None:
        self._replies += 1
        self._mean_s += (latency_s - self._mean_s) / min(self._replies, 32)
        if self.size <= self._smallest:
            # With so few in flight, lasting slowness is the judge's own and not of our making.
            self._best_mean_s *= 1.2
        self._best_mean_s = min(self._best_mean_s, self._mean_s)
        if latency_s > QUEUEING * self._best_mean_s + JITTER_S and not self._stated:
            self.size = max(self.size - GROWTH, self._smallest)
        elif in_flight * 2 >= self.size:
            self.size = min(self.size + GROWTH, self._largest)

    def refused(self) -> None:
        self.size = max(self.size - 1, self._smallest)
