"""What the judge's latency implies: how many requests to have in flight, and when one has hung."""

import math

from regrade.schedule.limits import Limits

FIRST_SIZE = 8
LARGEST_SIZE = 512
"""Each request in flight holds a socket, and a process usually may open 1,024 files."""

GROWTH = 0.4
"""Added for each reply, so a full window grows by this share in each round trip."""

QUEUEING = 3.0
"""Replies this many times slower than at their best are waiting in the judge's queue."""

FIRST_DEADLINE_S = 30.0
SHORTEST_DEADLINE_S = 2.5


class Window:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.largest = limits.concurrency or LARGEST_SIZE
        self.size: float = min(FIRST_SIZE, self.largest)
        self._replies = 0
        self._mean_s = 0.0
        self._best_mean_s = math.inf
        self._slowest_s = 0.0

    def answered(self, latency_s: float, in_flight: int) -> None:
        self._replies += 1
        self._slowest_s = max(latency_s, self._slowest_s * 0.99)
        self._mean_s += (latency_s - self._mean_s) / min(self._replies, 32)
        # With so few in flight, slowness is the judge's own and not of our making.
        if self.size <= FIRST_SIZE or self._mean_s < self._best_mean_s:
            self._best_mean_s = self._mean_s
        if self._mean_s > QUEUEING * self._best_mean_s + 0.02 and not self._limits.concurrency:
            self.size = max(self.size - GROWTH, FIRST_SIZE)
        elif in_flight * 2 >= self.size:
            self.size = min(self.size + GROWTH, self.largest)

    def refused(self) -> None:
        self.size = max(self.size - 1, min(FIRST_SIZE, self.largest))

    def deadline_s(self, timeouts: int) -> float:
        """How long to wait for a request that has already timed out so many times."""
        if self._limits.timeout_s is not None:
            return self._limits.timeout_s
        # A few replies say little of the slowest, so the first deadline fades as they come in.
        unproven_s = FIRST_DEADLINE_S / (1 + self._replies / 4)
        learned_s = max(SHORTEST_DEADLINE_S, 4 * self._slowest_s, unproven_s)
        return learned_s * (1 << min(timeouts, 3))
