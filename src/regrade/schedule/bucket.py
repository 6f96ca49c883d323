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
        self.ceiling_per_s = (ceiling_per_s or math.inf) * UNDER_CEILING
        self.rate_per_s = self.ceiling_per_s
        self._seconds = AsyncLimiter(1, 1)

    def is_ready(self) -> bool:
        self._seconds.max_rate = SLACK_S
        return self._seconds.has_capacity(0)

    async def take(self, amount: float) -> None:
        """For one caller at a time."""
        owed_s = amount / self.rate_per_s
        # The limiter refuses more than its capacity. Raising that leaves its drip as it was.
        self._seconds.max_rate = SLACK_S + owed_s
        if not self._seconds.has_capacity(owed_s):
            # uvloop spins through a wait that is shorter than its clock's tick.
            await asyncio.sleep(TICK_S)
        await self._seconds.acquire(owed_s)

    async def drain(self) -> None:
        """Give up the saved time, so that what follows is evenly spaced."""
        self._seconds.max_rate = SLACK_S
        while self._seconds.has_capacity(TICK_S):
            await self._seconds.acquire(TICK_S)
