"""The one queue that every attempt goes through, and the choice of which is sent next."""

import asyncio
import math
from collections import deque
from collections.abc import Callable

from regrade.core.request import Failure, Remedy, Reply
from regrade.schedule.attempt import Dispatch
from regrade.schedule.bottleneck import Bottleneck
from regrade.schedule.budget import Budget, may_be_billed
from regrade.schedule.ceilings import LastSecond
from regrade.schedule.concurrency import Concurrency
from regrade.schedule.limits import Limits
from regrade.schedule.pace import Pace
from regrade.schedule.packing import CHOICES, choose

PACKING_S = 5.0
"""Seconds are packed for this long after a large request has joined the queue."""
READ_AHEAD_S = 4.0
"""To have a choice, requests are read ahead until they would use this many seconds of --tps."""

SHORTEST_TIMER_S = 0.001
"""uvloop spins through a wait that is shorter than one step of its clock."""


class SendQueue:
    """Admits an attempt when the concurrency, the cost cap, the pace and the ceilings allow it."""

    def __init__(self, limits: Limits, budget: Budget, stop: Callable[[str], None]) -> None:
        self.concurrency = Concurrency(limits.concurrency)
        self.waiting: deque[Dispatch] = deque()
        self.in_flight = 0
        self.held_by = Bottleneck.REPLIES
        """What the waiting attempts are waiting for."""
        self._budget, self._stop = budget, stop
        self._pace = Pace(limits)
        self._last_second = LastSecond(limits)
        self._packing_until = -math.inf
        self._gap_left_for: Dispatch | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf

    def places(self) -> int:
        """Return how many more requests are wanted now."""
        waiting = self.waiting
        if not waiting:
            return int(self.concurrency.limit) - self.in_flight
        if len(waiting) >= CHOICES or not self._may_pack(waiting[-1].at):
            return 0
        waiting_s = sum(each.estimate for each in waiting) / self._pace.tokens.rate_per_s
        return 1 if waiting_s < READ_AHEAD_S else 0

    def join(self, attempt: Dispatch) -> None:
        """Add an attempt. If it cannot be sent at once, give it a `turn` to wait for."""
        if attempt.estimate * self._budget.tokens_per_estimate > self._last_second.large_tokens:
            self._packing_until = attempt.at + PACKING_S
        self.waiting.append(attempt)
        self._admit(attempt.at)
        if not attempt.admitted:
            attempt.turn = asyncio.get_running_loop().create_future()

    def leave(self, attempt: Dispatch, outcome: Reply | Failure | None, now: float) -> int:
        """Learn from an attempt, and return the tokens that it may have been billed.

        The outcome is None if the attempt was never sent.
        """
        billed_tokens = 0
        if isinstance(outcome, Reply):
            billed_tokens = self._budget.pay(attempt.estimate, outcome.input_tokens)
            self._pace.tokens.correct(billed_tokens - attempt.tokens)
            self._last_second.correct(attempt, billed_tokens)
            self._pace.accepted(attempt)
            self.concurrency.answered(now - attempt.at, self.in_flight)
        elif outcome and outcome.remedy is Remedy.SLOW_DOWN:
            self._refused(attempt, outcome, now)
        elif outcome and may_be_billed(outcome):
            billed_tokens = self._budget.pay(attempt.estimate, outcome.input_tokens)
        if attempt.admitted:
            self.in_flight -= 1
            self._budget.reserved_tokens -= attempt.estimate
        elif attempt in self.waiting:
            self.waiting.remove(attempt)
        if self.waiting:
            self._admit(now)
        return billed_tokens

    def release_all(self) -> None:
        """End every wait, without admitting anything."""
        while self.waiting:
            _end_wait(self.waiting.popleft())

    def _may_pack(self, now: float) -> bool:
        """Return True while the order of large requests can decide how well --tps is used.

        This holds also while --tps is kept only on average. A 429 can end that at any moment, and
        runs that draw on one input finish together only if they all read equally far ahead.
        """
        return now < self._packing_until and self._pace.is_at_ceilings(now)

    def _refused(self, attempt: Dispatch, failure: Failure, now: float) -> None:
        attempt.refused = True
        self._pace.wait_as_advised(now, failure.retry_after_s or 0)
        if not self._last_second.end_averaging(now) and self._pace.refused(attempt, now):
            self.concurrency.refused()
        self._last_second.correct(attempt, 0)

    def _admit(self, now: float) -> None:
        while self.waiting and (attempt := self._next(now)):
            self.waiting.remove(attempt)
            attempt.at, attempt.admitted = now, True
            attempt.tokens = attempt.estimate * self._budget.tokens_per_estimate
            self.in_flight += 1
            self._budget.reserved_tokens += attempt.estimate
            self._pace.sent(attempt)
            self._last_second.add(attempt)
            if attempt.turn:
                _end_wait(attempt)

    def _next(self, now: float) -> Dispatch | None:
        """Return the attempt to send now, or else note what the queue is waiting for."""
        if self.in_flight + 1 > self.concurrency.limit:
            self.held_by = Bottleneck.REPLIES
            return None
        attempt = self._next_within_quota(now)
        if attempt is None or self._budget.allows(attempt.estimate):
            return attempt
        self.held_by = Bottleneck.COST_CAP
        if not self.in_flight:
            self._stop(self._budget.reason_to_stop())
        return None

    def _next_within_quota(self, now: float) -> Dispatch | None:
        pace, last_second, oldest = self._pace, self._last_second, self.waiting[0]
        if oldest.past.refusals > 1 and oldest is not self._gap_left_for:
            # Small requests keep the judge's count full, so a large one needs a gap before it.
            self._gap_left_for = oldest
            tokens = oldest.estimate * self._budget.tokens_per_estimate
            pace.leave_gap(tokens, oldest.past.refusals, now)
        is_packing = last_second.limits_tokens and self._may_pack(now)
        if delay := pace.delay(now, in_groups=is_packing):
            self._hold(*delay)
            return None
        room_requests = last_second.room_requests(now)
        if room_requests < 1:
            self._hold(Bottleneck.RPM, last_second.changes_at())
            return None
        quota_tokens = pace.most_tokens_in_a_second()
        room = last_second.room_tokens(quota_tokens) / self._budget.tokens_per_estimate
        # A request that is larger than a whole second's room is sent when nothing else counts.
        if (oldest.estimate <= room and not is_packing) or not last_second.sent:
            return oldest
        if chosen := choose(self.waiting, room, room_requests, now):
            return chosen
        bottleneck = Bottleneck.QUOTA if quota_tokens < math.inf else Bottleneck.TPS
        self._hold(bottleneck, last_second.changes_at())
        if bottleneck is Bottleneck.TPS and all(each.estimate > room for each in self.waiting):
            last_second.count_waste(now)
        return None

    def _hold(self, bottleneck: Bottleneck, until: float) -> None:
        self.held_by = bottleneck
        loop = asyncio.get_running_loop()
        until = max(until, loop.time() + SHORTEST_TIMER_S)
        if self._timer and self._timer_at <= until:
            return
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_at = loop.call_at(until, self._on_timer), until

    def _on_timer(self) -> None:
        self._timer = None
        self._admit(asyncio.get_running_loop().time())


def _end_wait(attempt: Dispatch) -> None:
    turn, attempt.turn = attempt.turn, None
    if turn and not turn.cancelled():
        turn.set_result(None)
