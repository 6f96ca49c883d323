"""The one queue that every attempt passes, first in, first out."""

import asyncio
from collections import Counter

from regrade.schedule.budget import Budget
from regrade.schedule.pace import Pace
from regrade.schedule.window import Window

JUDGE = "the judge"
COST_CAP = "the cost cap"


class Gate:
    def __init__(self, pace: Pace, window: Window, budget: Budget) -> None:
        self._pace, self._window, self._budget = pace, window, budget
        self.queued = 0
        self.in_flight = 0
        self.waiting_on = JUDGE
        self.waited_s: Counter[str] = Counter()
        self.owed_tokens = 0.0
        """What replies cost beyond what was taken for them. The next request makes it up."""
        self._head = asyncio.Lock()
        self._left = asyncio.Event()

    async def enter(self, estimate: int, refusals: int) -> float | None:
        """Wait for a request's turn. Return the tokens taken, or None if the cap forbids it."""
        self.queued += 1
        try:
            async with self._head:
                return await self._admit(estimate, refusals)
        finally:
            self.queued -= 1

    def leave(self, estimate: int) -> None:
        self.in_flight -= 1
        self._budget.release(estimate)
        self._left.set()

    async def _admit(self, estimate: int, refusals: int) -> float | None:
        pace, loop = self._pace, asyncio.get_running_loop()
        while self.in_flight + 1 > self._window.size or not self._budget.allows(estimate):
            if not self.in_flight:
                return None
            self.waiting_on = JUDGE if self._budget.allows(estimate) else COST_CAP
            self._left.clear()
            await self._left.wait()
        tokens = self._budget.expected(estimate)
        owed = max(self.owed_tokens, -tokens)
        self.owed_tokens -= owed
        for bucket, amount in ((pace.requests, 1), (pace.tokens, tokens + owed)):
            if bucket.is_ready():
                await bucket.take(amount)
            else:
                self.waiting_on, began = bucket.name, loop.time()
                await bucket.take(amount)
                self.waited_s[bucket.name] += loop.time() - began
        while (pause_s := pace.paused_until - loop.time()) > 0:
            self.waiting_on = "the quota"
            await asyncio.sleep(max(pause_s, 0.001))
        if pace.must_drain:
            pace.must_drain = False
            for bucket, amount in ((pace.requests, 1), (pace.tokens, tokens)):
                await bucket.drain()
        self.in_flight += 1
        self._budget.reserve(estimate)
        return tokens
