"""Send each request in its turn, and again if it fails, until it is answered or the run stops."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.schedule.attempt import Dispatch, PastFailures
from regrade.schedule.bottleneck import WAITING_ON, Bottleneck, TimeSpent
from regrade.schedule.budget import INTERRUPTED, Budget
from regrade.schedule.deadlines import TIMED_OUT, Deadlines
from regrade.schedule.limits import Limits
from regrade.schedule.queue import SendQueue
from regrade.schedule.retries import MOST_PENALTY, Retries

BATCH = 64
"""The most cases that start before the event loop gets to run them."""
MOST_BACKING_OFF = 512
OUTAGE_INTAKE_S = 1.0
"""The time between new cases while the judge seems to be down."""
OUTAGE_RETRY_S = 0.5
"""The time between retries then, of all requests together."""

TICK_S = 0.1
"""How often deadlines are checked and the bottleneck is sampled."""
STALLED_S, STALLED_LATENCIES = 1.5, 5
"""An attempt is stalled once it has taken this long, and this many times the usual latency."""


class Scheduler:
    """Paces, times and retries the calls of `ask`.

    `on_failure` is called for every attempt that fails or is cancelled in flight, with the tokens
    that it may have been billed. `spent_tokens` is what earlier starts of the run have paid,
    and `worst_ratio` is the most that one of their bills was, as a multiple of its estimate.
    """

    def __init__(
        self,
        ask: Callable[[Request], Awaitable[Reply | Failure]],
        limits: Limits,
        on_failure: Callable[[Request, Failure, int], None],
        *,
        spent_tokens: int = 0,
        worst_ratio: float = 0,
        seed: int | None = None,
    ) -> None:
        self.stopped: str | None = None
        """Why the run has stopped, and how to go on."""
        self._ask, self._limits, self._on_failure = ask, limits, on_failure
        self._queue = SendQueue(limits, Budget(limits, spent_tokens, worst_ratio), self.stop)
        self._deadlines = Deadlines(limits.timeout_s)
        self._retries = Retries(seed)
        self._time_spent = TimeSpent()
        self._backing_off = 0
        self._outage_turn, self._next_retry_at = asyncio.Lock(), -math.inf
        self._started = 0
        """Cases that `room` has let in, and that may not have reached the queue yet."""
        self._holding_input = self._ticking = False
        self._tick_due_at = math.inf
        self._changed, self._stopping = asyncio.Event(), asyncio.Event()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    @property
    def waiting_on(self) -> str:
        """What the run is waiting for now, in a few words."""
        return WAITING_ON[self._bottleneck()]

    def advice(self, shards: int = 1) -> str:
        """Return what limited the speed and how to raise it, or "" if nothing stands out."""
        if self.stopped or not self._deadlines.replies:
            return ""
        self._sample()
        return self._time_spent.advice(self._limits, shards)

    async def room(self) -> None:
        """Return when another request is wanted, or the run has stopped. For one caller."""
        if not self._ticking:
            self._start_ticking()
        self._time_spent.case_arrived()
        if self._backing_off or self._started >= BATCH or self._started >= self._queue.places():
            await self._wait_for_room()
        self._started += 1

    @contextmanager
    def holding_input(self) -> Iterator[None]:
        """Mark a wait in which the caller has a case ready, so that the input is not blamed."""
        self._holding_input = True
        try:
            yield
        finally:
            self._holding_input = False

    async def send(self, request: Request) -> Reply | Failure:
        """Return a reply, or a failure whose remedy is to split, give up or stop."""
        past = PastFailures()
        while not self.stopped and (outcome := await self._attempt(request, past)):
            if isinstance(outcome, Reply) or outcome.remedy in (Remedy.SPLIT, Remedy.GIVE_UP):
                return outcome
            if outcome.remedy is Remedy.STOP:
                self.stop(outcome.cause)
                return outcome
            if past.penalty >= MOST_PENALTY:
                return outcome._replace(remedy=Remedy.GIVE_UP)
            await self._back_off(past, outcome)
        return Failure(Remedy.STOP, self.stopped or "")

    def stop(self, cause: str) -> None:
        """End every wait at once. Requests in flight finish, and the first cause is kept."""
        if self.stopped is None:
            self.stopped = cause
            self._queue.release_all()
            self._stopping.set()
            self._changed.set()

    async def _wait_for_room(self) -> None:
        if self._loop.time() > self._tick_due_at:
            # The caller has kept the loop from running the tick, so that time was the caller's.
            self._sample()
            self._time_spent.case_arrived()
        self._holding_input = True
        try:
            if self._backing_off and self._retries.in_outage(self._loop.time()):
                # A few new cases tell a bad part of the input from a judge that is down.
                await self._sleep(OUTAGE_INTAKE_S)
            if self._started >= min(BATCH, self._queue.places()):
                self._started = 0
                await asyncio.sleep(0)
            while not self.stopped and (
                self._queue.places() <= 0 or self._backing_off >= MOST_BACKING_OFF
            ):
                self._started = 0
                self._changed.clear()
                await self._changed.wait()
        finally:
            self._holding_input = False

    async def _attempt(self, request: Request, past: PastFailures) -> Reply | Failure | None:
        """Wait for a turn and ask once. Return None if the run stopped before it was sent."""
        if not self._ticking:
            self._start_ticking()
        loop = self._loop
        task = asyncio.current_task(loop)
        assert task is not None
        earlier_cancels = task.cancelling()
        attempt = Dispatch(request.tokens, past, loop.time())
        outcome: Reply | Failure | None = None
        try:
            self._queue.join(attempt)
            if attempt.turn and not self.stopped:
                await attempt.turn
                attempt.at = loop.time()  # A busy loop resumes this task late.
                self._changed.set()
            if not self.stopped:
                self._deadlines.tasks[attempt] = task
                outcome = INTERRUPTED  # It stays so if the caller cancels this task.
                outcome = await self._ask(request)
        except asyncio.CancelledError:
            if not attempt.timed_out or task.cancelling() > earlier_cancels + 1:
                raise
            outcome = TIMED_OUT
        except TimeoutError:
            outcome = TIMED_OUT
        finally:
            if attempt.timed_out and not self._deadlines.replies:
                self._time_spent.blame_a_stall()
            if attempt.timed_out:
                task.uncancel()
            self._finish(request, attempt, outcome)
        return outcome

    def _finish(self, request: Request, attempt: Dispatch, outcome: Reply | Failure | None) -> None:
        now = self._loop.time()
        self._deadlines.tasks.pop(attempt, None)
        billed_tokens = self._queue.leave(attempt, outcome, now)
        self._changed.set()
        if isinstance(outcome, Reply):
            self._deadlines.answered(attempt, now)
            self._retries.answered(attempt)
        elif outcome:
            self._retries.failed(attempt, outcome, now)
            self._on_failure(request, outcome, billed_tokens)

    async def _back_off(self, past: PastFailures, failure: Failure) -> None:
        now = self._loop.time()
        oldest = next(iter(self._deadlines.tasks), None)
        if reason := self._retries.reason_to_stop(failure, now, now - oldest.at if oldest else 0):
            self.stop(reason)
        self._backing_off += 1
        try:
            await self._sleep(self._retries.delay_s(past, failure))
            is_paced = failure is TIMED_OUT or failure.remedy is Remedy.SLOW_DOWN
            if not is_paced and self._retries.seems_down():
                await self._wait_for_outage_turn()
        finally:
            self._backing_off -= 1
            self._changed.set()

    async def _wait_for_outage_turn(self) -> None:
        """One request at a time finds out whether the judge is back. Then all the others go."""
        async with self._outage_turn:
            while self._retries.seems_down() and not self.stopped:
                if (now := self._loop.time()) >= self._next_retry_at:
                    self._next_retry_at = now + OUTAGE_RETRY_S
                    return
                await self._sleep(TICK_S)

    async def _sleep(self, delay_s: float) -> None:
        """Wait for the delay, or until the run stops."""
        with suppress(TimeoutError):
            async with asyncio.timeout(delay_s):
                await self._stopping.wait()

    def _start_ticking(self) -> None:
        self._sample()
        self._schedule_tick()

    def _schedule_tick(self) -> None:
        self._ticking = True
        self._tick_due_at = self._loop.time() + min(TICK_S, self._limits.timeout_s or TICK_S)
        self._loop.call_at(self._tick_due_at, self._tick)

    def _tick(self) -> None:
        """Check deadlines and take a sample. This repeats for as long as any request is open."""
        queue = self._queue
        self._deadlines.cancel_overdue(self._loop.time())
        self._sample()
        queue.concurrency.cpu_bound = self._time_spent.cpu_bound
        self._ticking, self._tick_due_at = False, math.inf
        if queue.waiting or queue.in_flight or self._backing_off:
            self._schedule_tick()

    def _sample(self) -> None:
        now = self._loop.time()
        wants_input = not self._holding_input and not self._queue.waiting
        self._time_spent.sample(
            now, self._bottleneck(), wants_input=wants_input, late_s=now - self._tick_due_at
        )

    def _bottleneck(self) -> Bottleneck:
        queue = self._queue
        if self._backing_off > queue.in_flight + len(queue.waiting):
            return Bottleneck.RETRIES
        if queue.waiting and queue.held_by is not Bottleneck.REPLIES:
            return queue.held_by
        if not queue.in_flight:
            return Bottleneck.INPUT
        stalled_s = max(STALLED_S, STALLED_LATENCIES * queue.concurrency.mean_latency_s)
        now, sent = self._loop.time(), self._deadlines.tasks
        stalled = sum(1 for each in sent if each.past.timeouts or now - each.at > stalled_s)
        if self._deadlines.replies and stalled * 2 > len(sent):
            return Bottleneck.STALLED
        has_more = queue.waiting or self._holding_input
        if has_more and queue.in_flight == self._limits.concurrency:
            return Bottleneck.CONCURRENCY
        return Bottleneck.REPLIES
