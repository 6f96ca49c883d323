"""Getting a case's answers, and paying for each only once."""

import asyncio
from collections.abc import Awaitable, Sequence

from msgspec.structs import replace

from regrade.core.cause import Cause, CauseCode
from regrade.core.question import Questions
from regrade.core.reasons import MAX_REQUESTS_PER_CASE
from regrade.core.request import Failure, Remedy, Reply, Request
from regrade.core.result import Part, StoredReply
from regrade.engine.sending import Sender
from regrade.engine.settings import Settings
from regrade.engine.stored_answers import find_stored
from regrade.judge.validation import read_answers
from regrade.judge.versions import has_version
from regrade.plan.requests import PlannedRequest, TooManyPartsError, gaps_for, narrow, too_long
from regrade.store.reader import AuditLog
from regrade.store.writer import INTERRUPTED, LogWriter

Found = tuple[list[Part], dict[str, Cause]]
"""The answers, and why each other question has none."""
_Received = tuple[StoredReply, dict[str, str]] | Failure
"""A recorded reply with its faults by question, or why there is no reply."""
_STOPPED = Failure(Remedy.STOP, INTERRUPTED)


class RunStoppedError(Exception):
    """The run has stopped, so this case is left for its resume."""


class Answers:
    def __init__(
        self, sender: Sender, settings: Settings, log: LogWriter, reuse: Sequence[AuditLog]
    ) -> None:
        self._sender, self._limits, self._log = sender, settings.limits, log
        self._provider = settings.provider
        self._sources: list[AuditLog] = [log]
        self._offered = [run for run in reuse if run.totals.model]
        """The runs to reuse, until it is known which model answers now."""
        self._splits_known = log.index.has_rows("too_long")
        self._waiting: dict[tuple[str, int, str], list[asyncio.Future[_Received]]] = {}
        self._learning_model = asyncio.Lock()
        self.same_grader: AuditLog | None = None
        """A run to reuse that has this run's suite and model, so its results are still valid."""
        served = log.totals.model or _pinned_model_of(self._offered, settings.model)
        if served:
            sender.set_served(served)
            self._choose_sources()

    def get(self, requests: list[PlannedRequest], repeat: int) -> Awaitable[Found]:
        """The answers to all of one case's requests."""
        splits_left = [MAX_REQUESTS_PER_CASE - len(requests)]
        if len(requests) == 1:
            return self._get_one(requests[0], repeat, splits_left)
        return self._get_all(requests, repeat, splits_left)

    async def _get_all(
        self, requests: list[PlannedRequest], repeat: int, splits_left: list[int]
    ) -> Found:
        getting = (self._get_one(planned, repeat, splits_left) for planned in requests)
        parts: list[Part] = []
        gaps: dict[str, Cause] = {}
        for found in await asyncio.gather(*getting, return_exceptions=True):
            if isinstance(found, BaseException):
                raise found
            parts += found[0]
            gaps |= found[1]
        return parts, gaps

    async def _get_one(self, planned: PlannedRequest, repeat: int, splits_left: list[int]) -> Found:
        """`splits_left` holds the number of requests that the whole case may still add."""
        request = planned.request._replace(repeat=repeat) if repeat else planned.request
        reply = await self._learn_model(request) if self._offered else None
        stored, rest = find_stored(self._sources, planned.name, request, self._provider)
        parts = [self._own(source, part) for source, part in stored]
        was_split = rest is not None and self._splits_known and self._was_too_long(planned, rest)
        # Asking again must never replace a stored answer, nor those of a case's parts.
        if isinstance(reply, Reply) and (rest is None or was_split):
            self._sender.discard(request, reply, "sent only to learn the model's version")
        if rest is None:
            return parts, {}

        received: _Received
        if was_split:
            received = Failure(Remedy.SPLIT, "")
        elif reply is not None:
            received = reply if isinstance(reply, Failure) else self._record(rest, reply)
        else:
            received = await self._send_once(rest)

        # A model that reads its questions together was also asked those that are answered already.
        missing = _unanswered(rest.questions, parts) if parts else rest.questions
        if not isinstance(received, Failure):
            part, gaps = _taken(planned.name, *received, missing)
            return [*parts, part], gaps
        if received.remedy is Remedy.STOP:
            raise RunStoppedError
        if received.remedy is Remedy.SPLIT:
            rest = rest._replace(questions=missing)
            more, gaps = await self._get_in_parts(replace(planned, request=rest), splits_left)
            return parts + more, gaps
        return parts, gaps_for(missing, Cause(CauseCode.NO_ANSWER, detail=received.cause))

    async def _get_in_parts(self, planned: PlannedRequest, splits_left: list[int]) -> Found:
        request = planned.request
        try:
            smaller = narrow(planned)
            splits_left[0] -= max(0, len(smaller) - 1)
        except TooManyPartsError:
            splits_left[0] = -1
        if splits_left[0] < 0:
            return [], gaps_for(request.questions, Cause(CauseCode.TOO_MANY_PARTS))
        if not smaller:
            return [], gaps_for(request.questions, too_long(planned))
        return await self._get_all(smaller, request.repeat, splits_left)

    def _was_too_long(self, planned: PlannedRequest, request: Request) -> bool:
        """True if the judge refused this state as too long before, and it can be split."""
        if self._log.index.too_long(request.state_sha256) is None:
            return False
        try:
            return bool(narrow(replace(planned, request=request)))
        except TooManyPartsError:
            return False

    async def _send_once(self, request: Request) -> _Received:
        """Send a request, or wait for an equal one that is in flight."""
        key = (request.state_sha256, request.repeat, request.questions.sha256)
        if (waiting := self._waiting.get(key)) is not None:
            waiting.append(asyncio.get_running_loop().create_future())
            return await waiting[-1]
        self._waiting[key] = []
        received: _Received = _STOPPED
        try:
            reply = await self._sender.send(request)
            received = reply if isinstance(reply, Failure) else self._record(request, reply)
            if not isinstance(received, Failure) and received[1] and not received[0].answers:
                await self._sender.count_unusable(request, received[1])
            return received
        finally:
            for future in self._waiting.pop(key):
                if not future.done():
                    future.set_result(received)

    def _record(self, request: Request, reply: Reply) -> tuple[StoredReply, dict[str, str]]:
        answers, faults = read_answers(request.questions, reply)
        if answers:
            self._sender.count_usable(request)
        return self._log.add_reply(request, reply, answers, faults), faults

    def _own(self, source: AuditLog, part: Part) -> Part:
        if source is self._log:
            return part
        return Part(part.name, self._log.copy_reply(part.reply), part.ids)

    async def _learn_model(self, request: Request) -> Reply | Failure | None:
        """Only a real request shows which model an alias stands for today. None if one has."""
        async with self._learning_model:
            if not self._offered:
                return None
            reply = await self._sender.send(request)
            if isinstance(reply, Failure):
                await self._sender.learn_model()  # A stored answer may still serve this case.
            self._choose_sources()
            return reply

    def _choose_sources(self) -> None:
        served = self._sender.served
        if served is None:
            return
        for run in self._offered:
            theirs, totals = run.totals.model, run.totals
            if theirs == served and has_version(served):
                self._sources.append(run)
                self._log.copy_too_long(run)
                continue
            why = f"{served} has no version" if theirs == served else f"{served} answers now"
            cost_usd = self._limits.cost_usd(totals.input_tokens + totals.reused_tokens)
            cost = "" if cost_usd is None else f" Grading it again costs about ${cost_usd:,.4f}."
            self._log.add_note(
                f"No answer is reused from {run.path.parent}: it holds answers of {theirs}, and"
                f" {why}.{cost}"
            )
        self._offered = []
        self._splits_known = self._log.index.has_rows("too_long")
        # Only the first, because its answers would be taken before those of any other.
        for run in self._sources[1:2]:
            # If the server cut states, a kill may have left results that were to be withdrawn.
            is_sound = run.run.format != 1 and not run.totals.windows
            if is_sound and run.suite.sha256 == self._log.suite.sha256:
                self.same_grader = run


def _unanswered(questions: Questions, parts: list[Part]) -> Questions:
    answered = {name for part in parts for name in part.answers}
    return questions.only(name for name in questions if name not in answered)


def _taken(
    part_name: str, reply: StoredReply, faults: dict[str, str], wanted: Questions
) -> tuple[Part, dict[str, Cause]]:
    """A new reply's answers to the wanted questions, and the gaps that its faults leave."""
    if not faults and len(wanted) == len(reply.questions):
        return Part(part_name, reply), {}
    gaps: dict[str, Cause] = {}
    for name, fault in faults.items():
        if name in wanted:
            gaps |= gaps_for([name], Cause(CauseCode.NO_ANSWER, detail=fault))
    ids = {name: name for name in wanted if name not in faults}
    return Part.taking(part_name, reply, ids), gaps


def _pinned_model_of(runs: Sequence[AuditLog], asked: str) -> str | None:
    """The asked model, if it is a version and one of these runs holds its answers.

    Under a gateway's longer name it takes a request to tell, since the gateway may have changed.
    """
    return asked if has_version(asked) and any(run.totals.model == asked for run in runs) else None
