"""Send each request when the gate allows, and again when it fails, until it ends or the run does."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.schedule.budget import Budget
from regrade.schedule.gate import JUDGE, Gate
from regrade.schedule.limits import Limits
from regrade.schedule.pace import Pace
from regrade.schedule.retries import STRIKES, Attempts, Retries
from regrade.schedule.window import Window

TIMED_OUT = Failure(Remedy.RETRY, "the judge did not reply in time")
WATCH_S = 0.1
BATCH = 32
MOST_BACKING_OFF = 512


class Scheduler:
    def __init__(
        self,
        ask: Callable[[Request], Awaitable[Reply | Failure]],
        limits: Limits,
        on_failure: Callable[[Request, Failure], None],
        *,
        spent_tokens: int = 0,
        seed: int | None = None,
    ) -> None:
        self.stopped: str | None = None
        """Why the run has stopped, and how to go on."""
        self._ask, self._limits, self._on_failure = ask, limits, on_failure
        self._pace = Pace(limits)
        self._window = Window(limits)
        self._budget = Budget(limits, spent_tokens)
        self._gate = Gate(self._pace, self._window, self._budget)
        self._retries = Retries(seed)
        self._waiting: set[asyncio.Timeout] = set()
        self._flying: dict[asyncio.Timeout, tuple[float, int]] = {}
        self._watching = False
        self._backing_off = 0
        self._promised = 0
        self._changed = asyncio.Event()

    @property
    def waiting_on(self) -> str:
        if self._retries.in_outage:
            return "retries"
        if self._gate.queued:
            return self._gate.waiting_on
        return "retries" if self._backing_off > self._gate.in_flight else JUDGE

    def advice(self) -> str:
        return ""

    async def room(self) -> None:
        """Return when another request is welcome, or the run has stopped. For one caller."""
        gate = self._gate
        if self._retries.in_outage and not self.stopped:
            # A trickle of new cases tells a bad stretch of the input from a judge that is down.
            failing_s = self._retries.failing_for_s(asyncio.get_running_loop().time())
            await self._sleep(min(failing_s / 2, 1))
        if self._promised >= min(BATCH, self._window.size - gate.in_flight - 1):
            self._promised = 0
            await asyncio.sleep(0)
        while not self.stopped and (
            gate.queued
            or gate.in_flight + 1 > self._window.size
            or self._backing_off >= MOST_BACKING_OFF
        ):
            self._promised = 0
            self._changed.clear()
            await self._changed.wait()
        self._promised += 1

    async def send(self, request: Request) -> Reply | Failure:
        """Return a reply, or a failure whose remedy is to split, give up or stop."""
        attempts = Attempts()
        while not self.stopped:
            outcome = await self._attempt(request, attempts)
            if outcome is None:
                break
            if isinstance(outcome, Reply):
                self._retries.answered()
                return outcome
            self._on_failure(request, outcome)
            if outcome.remedy is Remedy.STOP:
                self.stop(outcome.cause)
                return outcome
            if outcome.remedy in (Remedy.SPLIT, Remedy.GIVE_UP):
                self._retries.answered()
                return outcome
            now = asyncio.get_running_loop().time()
            self._retries.failed(attempts, outcome, outcome is TIMED_OUT, now)
            if reason := self._retries.reason_to_stop(outcome, now):
                self.stop(reason)
            elif attempts.strikes >= STRIKES:
                if not self._retries.in_outage:
                    self._retries.forget()
                return outcome._replace(remedy=Remedy.GIVE_UP)
            self._backing_off += 1
            try:
                await self._sleep(self._retries.delay_s(attempts, outcome, now))
            finally:
                self._backing_off -= 1
        return Failure(Remedy.STOP, self.stopped or "")

    def stop(self, cause: str) -> None:
        """End every wait at once. Requests in flight finish, and the first cause stands."""
        if self.stopped is None:
            self.stopped = cause
            self._changed.set()
            for scope in self._waiting:
                scope.reschedule(0)

    async def _sleep(self, delay_s: float) -> None:
        if self.stopped:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as scope:
                self._waiting.add(scope)
                try:
                    await asyncio.sleep(delay_s)
                finally:
                    self._waiting.discard(scope)

    async def _attempt(self, request: Request, attempts: Attempts) -> Reply | Failure | None:
        """Pass the gate and ask once. None means that the run stopped first."""
        loop, gate, sent = asyncio.get_running_loop(), self._gate, None
        outcome: Reply | Failure = TIMED_OUT
        try:
            async with asyncio.timeout(None) as scope:
                self._waiting.add(scope)
                try:
                    tokens = await gate.enter(request.tokens, attempts.refusals)
                finally:
                    self._waiting.discard(scope)
                    self._changed.set()
                if tokens is None:
                    self.stop(self._cap_reached())
                    return None
                try:
                    if self.stopped:
                        return None
                    sent = self._pace.sent(loop.time(), tokens)
                    self._flying[scope] = (sent.at, attempts.timeouts)
                    if not self._watching:
                        self._watch()
                    outcome = await self._ask(request)
                finally:
                    self._flying.pop(scope, None)
                    gate.leave(request.tokens)
                    self._changed.set()
        except TimeoutError:
            pass
        if sent is None:
            return None
        if isinstance(outcome, Reply):
            sent.tokens = self._budget.pay(request.tokens, outcome.input_tokens)
            gate.owed_tokens += sent.tokens - (tokens or 0)
            self._window.answered(loop.time() - sent.at, gate.in_flight + 1)
            self._pace.accepted(sent)
        elif outcome.remedy is Remedy.SLOW_DOWN:
            self._window.refused()
            self._pace.refused(sent, loop.time(), outcome.retry_after_s)
        elif outcome is TIMED_OUT or outcome.status == 200:
            self._budget.pay(request.tokens, None)
        return outcome

    def _watch(self) -> None:
        """One timer serves all requests, and holds each to the deadline as it is known now."""
        loop = asyncio.get_running_loop()
        now = loop.time()
        for scope, (sent_at, timeouts) in self._flying.items():
            if now - sent_at >= self._window.deadline_s(timeouts) and scope.when() is None:
                scope.reschedule(0)
        self._watching = bool(self._flying)
        if self._watching:
            loop.call_later(WATCH_S, self._watch)

    def _cap_reached(self) -> str:
        spent_usd = self._limits.cost_usd(self._budget.spent_tokens)
        return (
            f"The next request could pass the cost cap of ${self._limits.max_cost_usd:g} "
            f"(${spent_usd:.4g} is spent). Resume with a higher --max-cost."
        )
