"""When a request has hung: a deadline learned from the run's own latencies."""

import asyncio
from collections.abc import Awaitable

from regrade.core.request import Failure, Remedy, Reply

TIMED_OUT = Failure(Remedy.RETRY, "the judge did not reply in time")

FIRST_DEADLINE_S = 30.0
SHORTEST_DEADLINE_S = 2.5
"""Twice the slowest honest reply that is reported of the hosted judge."""

WATCH_S = 0.1


class Deadlines:
    """One timer watches every attempt, and holds each to the deadline as it is known by then."""

    def __init__(self, stated_s: float | None) -> None:
        self._stated_s = stated_s
        self._replies = 0
        self._slowest_s = 0.0
        self._attempts: dict[asyncio.Timeout, tuple[float, int]] = {}
        self._watching = False

    def answered(self, latency_s: float) -> None:
        self._replies += 1
        self._slowest_s = max(latency_s, self._slowest_s * 0.995)

    async def hold(
        self, attempt: Awaitable[Reply | Failure], began: float, timeouts: int
    ) -> Reply | Failure:
        """Await an attempt, allowing it longer for each time that its request has timed out."""
        try:
            async with asyncio.timeout(None) as scope:
                self._attempts[scope] = (began, timeouts)
                try:
                    if not self._watching:
                        self._watch()
                    return await attempt
                finally:
                    del self._attempts[scope]
        except TimeoutError:
            return TIMED_OUT

    def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        now = loop.time()
        # A few replies say little of the slowest, so the first deadline fades as they come in.
        unproven_s = FIRST_DEADLINE_S / (1 + self._replies / 4)
        learned_s = max(SHORTEST_DEADLINE_S, 4 * self._slowest_s, unproven_s)
        for scope, (began, timeouts) in self._attempts.items():
            deadline_s = self._stated_s or learned_s * 2 ** min(timeouts, 3)
            if now - began >= deadline_s and scope.when() is None:
                scope.reschedule(now)
        self._watching = bool(self._attempts)
        if self._watching:
            loop.call_later(min(WATCH_S, self._stated_s or WATCH_S), self._watch)
