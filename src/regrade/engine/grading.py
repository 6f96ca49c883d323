"""The loop that takes cases to results."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress

import anyio
import msgspec

from regrade.core.canonical import sha256
from regrade.core.case import Case
from regrade.core.cause import Cause
from regrade.core.errors import RegradeError
from regrade.core.result import Measurement, Part, Result
from regrade.core.verdict import Verdict
from regrade.core.version import VERSION
from regrade.decide.decision import decide
from regrade.engine.answers import Answers, RunStoppedError
from regrade.engine.cut_results import GRADED_ON_CUT_EVIDENCE, withdraw_cut_results
from regrade.engine.progress import Progress
from regrade.engine.resuming import Resume
from regrade.engine.reused_labels import ReusedLabels
from regrade.engine.sending import Sender
from regrade.engine.settings import Settings
from regrade.judge.interface import Judge
from regrade.plan.requests import Plan, plan_requests
from regrade.plan.unasked import is_for_the_judge, unasked_questions
from regrade.store.index import reply_key
from regrade.store.reader import AuditLog
from regrade.store.states import StateKeeper
from regrade.store.writer import INTERRUPTED, LogWriter

_MAX_OPEN = 2_048
_MAX_OPEN_BYTES = 32 * 2**20
"""The limit for the states of all open cases. A split state takes several times its size."""
_GRACE_S = 2.0
"""On an interruption, how long answers that are already paid for may take to arrive."""
_TICK_S = 0.2
_FIRST_COUNT_S = 0.005
_RESULT_LOST = "The grading of a case was cancelled, so it has no result. Resume the run."


class Grading:
    def __init__(
        self,
        log: LogWriter,
        judge: Judge,
        settings: Settings,
        reuse: Sequence[AuditLog],
        keeper: StateKeeper | None,
        resume: Resume,
        *,
        any_model: bool,
        labels_from: Sequence[AuditLog] = (),
    ) -> None:
        self._log, self._settings, self._keeper, self._resume = log, settings, keeper, resume
        self._suite, self._repeats, self._any_model = log.suite, log.start.repeats, any_model
        withdraw_cut_results(log)  # A kill may have left some.
        self._sender = Sender(judge, settings, log)
        self._answers = Answers(self._sender, settings, log, reuse)
        self._scheduler = self._sender.scheduler
        self._labels = ReusedLabels(log, [*reuse, *labels_from])
        self.cases_read = 0
        self._counted = 0
        self._input_size: int | None = None
        self._conditions = (keeper is not None, any_model and bool(log.suite.policy.calibrated_for))
        self._open, self._open_bytes, self._closed_one = 0, 0, asyncio.Event()
        self._measured: list[tuple[Case, int, str, Measurement]] = []
        """The cases that are yet to be decided, each with its repeat and fingerprint."""
        self._input_ended = False
        self._verdicts: Counter[Verdict] = Counter()
        self._already_done = 0
        self._never_asked = set(self._suite.questions)
        self._never_found = {name for name, field in self._suite.state.items() if field.optional}

    async def grade(self, cases: AsyncIterator[Case], counting: Iterator[int] | None) -> str | None:
        """Returns why the run stopped early, or None if it finished."""
        feeding = anyio.CancelScope()
        # After a kill, only a size that was recorded shows that the input has shrunk.
        self._count_input(counting, for_s=_FIRST_COUNT_S)
        try:
            # asyncio's group, not anyio's: a task costs 3 microseconds here, and 20 there.
            async with asyncio.TaskGroup() as tasks:
                ticker = tasks.create_task(self._tick(counting, feeding))
                try:
                    with feeding:
                        await self._feed(cases, tasks)
                    await self._until_open(0)
                except BaseException:
                    self._scheduler.stop(INTERRUPTED)
                    with anyio.move_on_after(_GRACE_S, shield=True):
                        await self._until_open(0)
                    raise
                ticker.cancel()
        except BaseExceptionGroup as group:
            raise group.exceptions[0] from group.exceptions[0].__cause__
        finally:
            with suppress(RegradeError):  # A failure to write is already on its way up.
                self._log.set_in_flight(0)
                if self._missing_results() or not self._input_ended:
                    # A stream cannot be counted, but it is at least as long as what was read.
                    self._count_input(counting or iter([self.cases_read]), for_s=_GRACE_S)
        stopped, withdrew = self._conclude(), withdraw_cut_results(self._log)
        return stopped or (GRADED_ON_CUT_EVIDENCE if withdrew else None)

    async def all_recorded(self) -> None:
        """Wait until each case so far has its results. Raises RegradeError if the run stopped."""
        await self._until_open(0)
        if self._scheduler.stopped:
            raise RegradeError(self._scheduler.stopped)

    @property
    def pace(self) -> str:
        """What limited the run's speed. No flag speeds up a model that runs on this machine."""
        shards = self._settings.shard.of if self._settings.shard else 1
        return self._scheduler.advice(shards) if self._settings.provider.is_remote else ""

    async def _feed(self, cases: AsyncIterator[Case], tasks: asyncio.TaskGroup) -> None:
        log, scheduler, skipped = self._log, self._scheduler, 0
        every_repeat, size = range(self._repeats), self._settings.provider.size()
        while case := await self._next(cases):
            unasked = unasked_questions(case, self._suite)
            self._observe(case, unasked)
            fingerprint = self._fingerprint(case, unasked)
            self.cases_read += 1
            repeats: Sequence[int] = every_repeat
            if log.was_resumed:
                repeats = self._unfinished(case, fingerprint)
                if repeats and (reason := self._resume.reason_not_to_replace(case, unasked)):
                    await self._until_open(0)
                    scheduler.stop(reason)
                    return
            if repeats and self._keeper and case.problem is None:
                self._keeper.keep(case)
            if self._labels.sources:
                self._labels.copy_for(case)
            if case.problem:
                self._labels.note_if_left_behind(case)
            if repeats and self._answers.same_grader:
                repeats = self._copy_unchanged(
                    self._answers.same_grader, case, fingerprint, repeats
                )
            if repeats:
                plan = plan_requests(case, unasked, size)
            elif (skipped := skipped + 1) % 256 == 0:
                await asyncio.sleep(0)
            for repeat in repeats:
                await scheduler.room()
                while self._open >= _MAX_OPEN or self._open_bytes >= _MAX_OPEN_BYTES:
                    with scheduler.holding_input():
                        await self._until_open(self._open - 1)
                if scheduler.stopped:
                    return
                self._open += 1
                self._open_bytes += len(case.state_bytes)
                tasks.create_task(self._grade(case, plan, repeat, fingerprint))
            if scheduler.stopped:
                return

    async def _next(self, cases: AsyncIterator[Case]) -> Case | None:
        try:
            return await anext(cases)
        except StopAsyncIteration:
            self._input_ended = True
        except RegradeError as error:  # Such as a file that is cut short. Work was done before it.
            await self._until_open(0)
            self._scheduler.stop(str(error))
        return None

    async def _grade(self, case: Case, plan: Plan, repeat: int, fingerprint: str) -> None:
        try:
            parts: list[Part] = []
            gaps = plan.gaps
            if plan.requests:
                parts, lost = await self._answers.get(plan.requests, repeat)
                gaps = gaps | lost
            measurement = Measurement(case.questions, case.facts, parts, gaps, case.problem)
            self._measured.append((case, repeat, fingerprint, measurement))
            if len(self._measured) == 1:  # The first case of this turn of the loop records all.
                try:
                    await asyncio.sleep(0)
                finally:
                    self._record_results()
        except RunStoppedError:
            pass  # Its result is missing, which leaves the run unfinished.
        finally:
            self._open -= 1
            self._open_bytes -= len(case.state_bytes)
            self._closed_one.set()

    def _record_results(self) -> None:
        """Decide the cases that have their answers, and record the results.

        Doing one step for many cases in a row is faster, as its code stays in the CPU's caches.
        """
        measured, self._measured = self._measured, []
        if self._keeper:
            self._keeper.flush()
        rules_for = self._suite.rules
        results = []
        for case, repeat, fingerprint, measurement in measured:
            decision = decide(measurement, rules_for(case.questions), any_model=self._any_model)
            result = Result(
                case.id,
                repeat,
                case.position,
                case.source,
                case.state_sha256,
                measurement,
                decision,
                decision.verdict,
            )
            results.append((result, fingerprint))
        for result, fingerprint in results:
            self._log.add_result(result, fingerprint)
            self._verdicts[result.decision.verdict] += 1

    def _fingerprint(self, case: Case, unasked: dict[str, Cause]) -> str:
        """A hash of all that a result depends on, other than the suite and the answers."""
        inputs = (VERSION, case.state_sha256, case.questions.sha256, case.problem)
        return sha256(msgspec.json.encode((inputs, case.facts, unasked, self._conditions)))[:16]

    def _unfinished(self, case: Case, fingerprint: str) -> Sequence[int]:
        """The repeats that an earlier start did not finish."""
        index = self._log.index
        index.mark_present(case.id)
        found = index.finished(case.id, fingerprint)
        finished = {repeat for repeat, position, _ in found if position == case.position}
        self._already_done += len(finished)
        return [repeat for repeat in range(self._repeats) if repeat not in finished]

    def _copy_unchanged(
        self, source: AuditLog, case: Case, fingerprint: str, repeats: Sequence[int]
    ) -> Sequence[int]:
        """Copy the results that deciding again would not change. Returns the other repeats."""
        log, left = self._log, list(repeats)
        if self._keeper:
            self._keeper.flush()
        for repeat, _, offset in source.index.finished(case.id, fingerprint):
            # If this run has answers for the state already, those come first.
            if repeat in left and not log.index.replies(reply_key(case.state_sha256 or "", repeat)):
                self._verdicts[log.copy_unchanged(source, offset, case)] += 1
                left.remove(repeat)
        return left

    def _observe(self, case: Case, unasked: dict[str, Cause]) -> None:
        """Only the whole input can show that an optional name is misspelt."""
        if self._never_asked and is_for_the_judge(case):
            self._never_asked.intersection_update(unasked)
        if self._never_found and isinstance(case.state, dict):
            self._never_found -= case.state.keys()

    def _missing_results(self) -> bool:
        """True if a case that was read lacks a result, for whatever reason."""
        return self._verdicts.total() + self._already_done < self.cases_read * self._repeats

    def _conclude(self) -> str | None:
        log = self._log
        if not self._input_ended:
            return self._scheduler.stopped or INTERRUPTED
        if self._missing_results():
            return self._scheduler.stopped or _RESULT_LOST
        self._labels.keep_other_fails()
        if self._never_found:
            names = ", ".join(sorted(self._never_found))
            log.add_note(f"No case had these optional fields of [state]: {names}.")
        if self._never_asked and log.totals.model:
            names = ", ".join(sorted(self._never_asked))
            log.add_note(f"These questions were asked of no case: {names}.")
        return None

    async def _until_open(self, at_most: int) -> None:
        while self._open > at_most:
            self._closed_one.clear()
            await self._closed_one.wait()

    async def _tick(self, counting: Iterator[int] | None, feeding: anyio.CancelScope) -> None:
        started_s = synced_s = anyio.current_time()
        watch, chain = self._settings.options.get("on_progress"), self._log.chain
        synced_size = 0
        while True:
            cpu_s = time.thread_time()
            await anyio.sleep(_TICK_S)
            now_s = anyio.current_time()
            if self._scheduler.stopped:
                feeding.cancel()  # It may be waiting on a pipe.
            chain.flush()
            if now_s - synced_s >= 1 and chain.size > synced_size:
                synced_s, synced_size = now_s, chain.size
                await anyio.to_thread.run_sync(chain.sync)
            # Counting takes little time from a run that needs all of it.
            is_busy = time.thread_time() - cpu_s > _TICK_S / 2
            self._count_input(counting, for_s=_TICK_S / (200 if is_busy else 10))
            if watch:
                watch(self._progress(now_s - started_s))

    def _count_input(self, counting: Iterator[int] | None, *, for_s: float) -> None:
        """Go on counting the input for a while, and record its size once that is known."""
        if counting is None or self._input_size is not None:
            return
        deadline_s = time.monotonic() + for_s
        with suppress(OSError):
            for count in counting:
                self._counted += count
                if time.monotonic() > deadline_s:
                    return
            self._input_size = self._counted
            self._log.add_input_size(self._counted)

    def _progress(self, elapsed_s: float) -> Progress:
        shards = self._settings.shard.of if self._settings.shard else 1
        total = self._input_size and self._input_size // shards * self._repeats
        done = self._verdicts.total() + self._already_done
        has_price = self._settings.limits.price_usd_per_mtok is not None
        return Progress(
            done,
            total and max(total, done),
            self._already_done,
            dict(self._verdicts),
            elapsed_s,
            self._log.totals.known_cost_usd if has_price else None,
            self._scheduler.waiting_on if self._open else "the input",
            dict(self._sender.failures),
            self._log.totals.notes,
        )
