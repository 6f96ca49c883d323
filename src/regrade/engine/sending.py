"""Sending requests for one run: all answers come from one model, and every cost is recorded."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress

from regrade.core.errors import LogWriteError
from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.engine.rejections import Rejections, harmless_request
from regrade.engine.settings import Settings
from regrade.engine.window import Window, padded
from regrade.judge.interface import Judge
from regrade.judge.validation import read_answers
from regrade.judge.versions import shorter_name
from regrade.schedule.budget import ORDINARY_RATIO
from regrade.schedule.scheduler import Scheduler
from regrade.store.writer import LogWriter

_HEADROOM = 1.1
"""The record of tokens in flight is a little high, so that it rarely has to be written again."""
_CUT = Failure(Remedy.SPLIT, "the server read only part of the state", 200)


class Sender:
    def __init__(self, judge: Judge, settings: Settings, log: LogWriter) -> None:
        self._judge, self._settings, self._log = judge, settings, log
        self._asking_for = settings.model
        self._other_name = shorter_name(settings.model) if settings.provider.is_remote else None
        """To try if the server does not know the model. None once a name is known to work."""
        self._unknown_model: Failure | None = None
        self.served: str | None = None
        """The one model whose answers the run holds, once that is known."""
        self.failures: Counter[str] = Counter()
        self._in_flight_tokens, self._unflushed = 0, False
        self._estimated_tokens = self._reported_tokens = 1
        self._worst_ratio = max(ORDINARY_RATIO, log.totals.worst_ratio)
        is_server = settings.provider.is_remote
        stated = settings.provider.table.window_tokens if is_server else None
        questions = len(log.suite.questions) or 1
        self._window = Window(
            log.totals.windows, questions, stated, log.index.too_long, is_server=is_server
        )
        self._testing_window = asyncio.Lock()
        self._rejections = Rejections(
            is_server=is_server, answered_before=bool(log.totals.model), is_resumed=log.was_resumed
        )
        # Tokens that were bought at another price count for what they cost.
        price = settings.limits.price_usd_per_mtok
        spent_tokens = round(log.totals.cost_usd / price * 1e6) if price else 0
        self.scheduler = Scheduler(
            self._attempt,
            settings.limits,
            self._failed,
            spent_tokens=spent_tokens,
            worst_ratio=log.totals.worst_ratio,
        )

    def set_served(self, model: str) -> None:
        """Take this as the run's model, or stop the run if it is not the pinned version."""
        if self._settings.accepts(model):
            self.served = model
            return
        asked, expected = self._settings.model, self._settings.provider.table.answers_as
        if expected:
            fix = f"The suite's judge.answers_as expects {expected}."
        else:
            fix = f'If {asked} is a deployment of it, set judge.answers_as = "{model}".'
        self.scheduler.stop(
            f"{asked} was asked for, and the server answers as {model}."
            " Thresholds do not carry over between models. Use a server that has the pinned"
            f" version, or grade into a new --out with --model {model}. {fix}"
        )

    async def send(self, request: Request) -> Reply | Failure:
        """A reply of the run's model, which the caller records, or a failure that is final."""
        while True:
            asked = self._asking_for
            reply = await self.scheduler.send(request)
            if isinstance(reply, Failure):
                if reply.remedy is Remedy.STOP:
                    return reply
                return await self._rejected(request, reply)
            self._answered(request, reply)
            if self.served is None:
                self.set_served(reply.model)
            if reply.model == self.served:
                if self._window.trusts(request, reply.input_tokens):
                    return reply
                return await self._unless_cut(request, reply)
            self.discard(request, reply, f"answered by {reply.model}")
            if self.served is not None:
                self._model_changed(asked, self.served, reply.model)

    async def learn_model(self) -> None:
        """Ask a server something harmless, if no reply has shown yet which model answers."""
        if self.served is None and self._settings.provider.is_remote:
            reply = await self._send_test(harmless_request(), "which model answers")
            if isinstance(reply, Reply):
                self.set_served(reply.model)

    def count_usable(self, request: Request) -> None:
        """Note that the reply to this request held an answer."""
        self._rejections.answered, self._rejections.in_a_row = request, 0

    async def count_unusable(self, request: Request, faults: dict[str, str]) -> None:
        """Note that the reply held no answer, and stop the run if none would."""
        await self._rejected(request, _unusable(faults))

    def discard(self, request: Request, reply: Reply, why: str) -> None:
        """Record the cost of a reply whose answers are not used."""
        paid = request.tokens if reply.input_tokens is None else reply.input_tokens
        self._log.add_attempt(request, Failure(Remedy.RETRY, why, 200), paid_tokens=paid)

    async def _send_test(self, request: Request, purpose: str) -> Reply | Failure:
        """Send a request whose answers are not wanted, and record its cost."""
        reply = await self.scheduler.send(request)
        if isinstance(reply, Reply):
            self._answered(request, reply)
            self.discard(request, reply, f"sent only to test {purpose}")
        return reply

    async def _rejected(self, request: Request, failure: Failure) -> Failure:
        """Return the failure, or stop the run if every request would get it."""
        if (control := self._rejections.add(request, failure)) is None:
            if reason := self._rejections.reason_to_stop_untested(failure):
                self.scheduler.stop(reason)
            return failure
        outcome = await self._send_test(control, "whether the judge rejects every request")
        if isinstance(outcome, Reply):
            answers, faults = read_answers(control.questions, outcome)
            outcome = outcome if answers else _unusable(faults)
        if isinstance(outcome, Reply) or outcome.remedy is not failure.remedy:
            return failure
        if outcome.status != failure.status:  # The control has a fault of its own.
            return failure
        self.scheduler.stop(self._rejections.reason_to_stop(control, outcome))
        return failure._replace(remedy=Remedy.STOP)

    async def _unless_cut(self, request: Request, reply: Reply) -> Reply | Failure:
        """Return a doubtful reply if the server read the whole state, and else a failure."""
        tokens, window = reply.input_tokens or 0, self._window
        try:
            async with self._testing_window:  # One test often settles several doubts.
                is_cut = tokens >= window.tokens or window.hides_a_cut(request, tokens)
                must_test = not is_cut and not window.trusts(request, tokens)
                failure = await self._test_window(request, tokens) if must_test else None
        except asyncio.CancelledError:
            self.discard(request, reply, "the run was interrupted")
            raise
        if failure:
            self.discard(request, reply, "the server may have read only part of the state")
            return failure
        if window.hides_a_cut(request, tokens):
            self.discard(request, reply, _CUT.cause)  # Its count must not be taken for a window.
            return _CUT
        if tokens < window.tokens:
            return reply
        self._log.add_attempt(
            request, _CUT._replace(request_id=reply.request_id), paid_tokens=tokens
        )
        return _CUT

    async def _test_window(self, request: Request, tokens: int) -> Failure | None:
        """Learn whether this count is the server's window. Return a failure if that is unknown."""
        outcome = await self._send_test(padded(request), "how much the server reads")
        if isinstance(outcome, Reply) and outcome.input_tokens:
            self._window.learn(request, tokens, outcome.input_tokens)
        elif isinstance(outcome, Failure) and outcome.remedy is Remedy.SPLIT:
            self._window.learn(request, tokens, None)
        elif isinstance(outcome, Failure) and outcome.remedy is Remedy.STOP:
            return outcome
        else:
            return Failure(Remedy.GIVE_UP, "cannot tell whether the server read the whole state")
        return None

    def _model_changed(self, asked: str, served: str, answering: str) -> None:
        if asked == served or not self._settings.accepts(answering):
            self.scheduler.stop(
                f"This run holds answers of {served}, and {answering} now answers to that name."
                " Grade again into a new --out."
            )
        elif self._asking_for != served:
            self._asking_for = served
            self._log.add_note(
                f"{asked} moved from {served} to {answering} during this run."
                f" The rest was asked of {served} by name."
            )

    def _attempt(self, request: Request) -> Awaitable[Reply | Failure]:
        if self._unflushed:  # So that a kill costs only what was in flight.
            self._flush()
        self._in_flight_tokens += request.tokens
        at_risk = self._in_flight_tokens * self._reported_tokens / self._estimated_tokens
        if at_risk > self._log.totals.in_flight_tokens:
            self._log.set_in_flight(round(at_risk * _HEADROOM))
        if self._other_name:
            return self._ask_by_either_name(request, self._other_name)
        return self._judge.ask(request, self._asking_for)

    async def _ask_by_either_name(self, request: Request, other_name: str) -> Reply | Failure:
        """Ask for `jev-1.14` if `jev-1.14.0` is unknown. `set_served` still checks who answers."""
        asked = self._asking_for
        outcome = await self._judge.ask(request, asked)
        if isinstance(outcome, Reply):
            self._other_name = None
        elif outcome.is_unknown_model and asked == other_name:
            return self._unknown_model or outcome
        elif outcome.is_unknown_model and (self._other_name or self._asking_for == other_name):
            self._asking_for, self._unknown_model = other_name, outcome
            cause = f'the server does not know "{asked}", so "{other_name}" is tried'
            return outcome._replace(remedy=Remedy.RETRY, cause=cause)
        return outcome

    def _answered(self, request: Request, reply: Reply) -> None:
        self._in_flight_tokens -= request.tokens
        self._estimated_tokens += request.tokens
        tokens = reply.input_tokens or request.tokens
        self._reported_tokens += tokens
        if tokens > self._worst_ratio * request.tokens:
            self._worst_ratio = math.ceil(10 * tokens / request.tokens) / 10  # So it rarely rises.
            self._log.add_worst_ratio(self._worst_ratio)
        if not self._unflushed:
            # All the replies that this turn of the event loop records share one write.
            self._unflushed = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _failed(self, request: Request, failure: Failure, billed_tokens: int) -> None:
        self._in_flight_tokens -= request.tokens
        self.failures[failure.cause] += 1
        self._log.add_attempt(request, failure, unconfirmed_tokens=billed_tokens)

    def _flush(self) -> None:
        self._unflushed = False
        with suppress(LogWriteError):  # The run's next flush raises it again.
            self._log.chain.flush()
        if self._log.chain.failure:
            self.scheduler.stop(str(self._log.chain.failure))


def _unusable(faults: dict[str, str]) -> Failure:
    return Failure(Remedy.GIVE_UP, next(iter(faults.values())), 200)
