"""One limit's bucket, whose rate may change and which admits a request of any size."""

import asyncio
import math

from aiolimiter import AsyncLimiter

SLACK_S = 0.4
"""Unused time that a bucket saves up, so that runs of small and large requests even out."""

UNDER_CEILING = 0.993
"""Leaves room for the slack, so that no minute holds more than a minute's worth."""

TICK_S = 0.001


class Bucket:
    """The limiter holds seconds: a request waits for earlier ones' time, then owes its own."""

    def __init__(self, name: str, ceiling_per_s: float | None) -> None:
        self.name = name
        self._ceiling_per_s = (ceiling_per_s or math.inf) * UNDER_CEILING
        self.rate_per_s = self._ceiling_per_s
        self.is_slowed = False
        self._seconds = AsyncLimiter(1, 1)
        self._forfeit = False

    def set_rate(self, rate_per_s: float) -> None:
        self.is_slowed = rate_per_s < self._ceiling_per_s
        self.rate_per_s = min(rate_per_s, self._ceiling_per_s)

    def forfeit_slack(self) -> None:
        """Space the next requests evenly, whatever time has been saved up."""
        self._forfeit = True

    async def take(self, amount: float) -> float:
        """Wait for the amount, and return the seconds waited. For one caller at a time."""
        if self.rate_per_s == math.inf:
            return 0.0
        seconds, owed_s = self._seconds, amount / self.rate_per_s
        # The limiter refuses more than its capacity. Raising that leaves its drip as it was.
        seconds.max_rate = SLACK_S + owed_s
        if self._forfeit:
            self._forfeit = False
            while seconds.has_capacity(owed_s + TICK_S):
                await seconds.acquire(TICK_S)
        if seconds.has_capacity(owed_s):
            await seconds.acquire(owed_s)
            return 0.0
        clock = asyncio.get_running_loop().time
        began = clock()
        # uvloop spins through a wait that is shorter than its clock's tick.
        await asyncio.sleep(TICK_S)
        await seconds.acquire(owed_s)
        return clock() - began
