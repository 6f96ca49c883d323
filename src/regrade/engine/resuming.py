"""What a resumed run does about cases that have changed, or are no longer in its input.

A case that did not pass may be edited or replaced. But an input that has shrunk may not lose it,
and it may not lose what blocked it.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from regrade.core.canonical import digest
from regrade.core.case import Case
from regrade.core.cause import LOST, Cause, CauseCode
from regrade.core.errors import RegradeError
from regrade.core.result import Measurement, Result
from regrade.core.shard import Shard
from regrade.core.verdict import Verdict
from regrade.decide.lost_causes import lost_cause
from regrade.plan.unasked import unasked_questions
from regrade.store.input_history import NOT_A_CASE, InputHistory, InputRow
from regrade.store.records import ResultRecord
from regrade.store.replaced_results import blocked_since_passing, shown_by_samples
from regrade.store.writer import LogWriter


class Resume:
    """Make it before grading begins, while the log is as the last start left it."""

    def __init__(self, log: LogWriter, deciding_seed: int | None, shard: Shard | None) -> None:
        """`deciding_seed` is that of a sample which may decide the pass rate."""
        if log.totals.start and log.start.lacks_history:
            raise RegradeError(
                f"{log.path.parent} was rescored from a run whose input had changed between starts,"
                " and does not know what failed before. Resume that run and rescore it again, or"
                f" choose a new --out and add --reuse {log.path.parent}."
            )
        self._deciding_seed, self._shard = deciding_seed, shard
        self._log, self._resumed_at = log, log.chain.size
        self._expected_cases = log.totals.expected_cases
        self._has_replaced_results = log.totals.starts > 1
        was_finished = log.totals.seal and log.totals.seal.finished
        self._had_passed = was_finished and log.index.all_passed()
        repeats = map(log.result, log.index.results_with_error(CauseCode.REPEATED_ID))
        self._repeated_rows = {result.content_sha256 for result in repeats}
        self._originals: dict[str | None, str] = {}
        """For each of those rows that is now read as a case, its id."""
        self._edited: list[str] = []
        """The cases that did not pass and are graded again, other than for a lost answer."""
        self._blocked_states = _blocked_states(log) if shard else set()
        self._in_other_shards: dict[str | None, list[Measurement]] = defaultdict(list)
        """For each of those states, the cases that have it in the rest of the input."""

    def watch(self, cases: AsyncIterator[Case]) -> AsyncIterator[Case]:
        """Return the same cases, and look among them for what the last start left blocked."""
        if self._shard and self._blocked_states:
            cases = self._look_in_other_shards(cases, self._shard)
        return self._find_originals(cases) if self._repeated_rows else cases

    def reason_not_to_replace(self, case: Case, unasked: dict[str, Cause]) -> str | None:
        """Call it before a case is graded again. Returns the reason to stop instead, if any."""
        blocked = [r for r in self._log.results_of(case.id) if r.settled is not Verdict.PASS]
        new = Measurement(case.questions, case.facts, [], unasked, case.problem)
        for old in (*blocked, *self._hidden_by(blocked)):
            if lost := lost_cause(old, new, case.state_sha256):
                return self._with_advice(_has_lost(case.id, lost))
        if (shown := self._shown.get(case.id)) and _is_edited(shown, new, case.state_sha256):
            return _biased(shown)
        if any(old.measurement.problem or old.settled is not Verdict.UNGRADED for old in blocked):
            self._edited.append(case.id)
        return None

    def drop_absent_cases(self, size: int, *, has_every_case: bool) -> str | None:
        """Remove them from the run. Returns the reason to stop instead, if that could hide a fault.

        `size` counts the whole input. A shard or a sample does not have every case of it.
        """
        log = self._log
        absent = log.index.absent() if log.was_resumed else []
        if loss := self._loss(absent, size, has_every_case=has_every_case):
            return self._with_advice(loss)
        if not has_every_case and (shown := self._shown_and_changed(set(absent))):
            return _biased(shown)
        blocked = self._blocked(absent)
        if absent:
            note = f"{len(absent):,} earlier cases are no longer in the input, and are left out."
            log.add_note(f"{note} They include {_described(blocked)}." if blocked else note)
        for case in absent:
            log.remove(case)
        results = map(log.results_of, self._edited)
        if fixed := [repeats[0] for repeats in results if repeats and not _not_passed(repeats)]:
            log.add_note(f"Edited since the last start, and now passing: {_described(fixed)}.")
        return None

    def _hidden_by(self, blocked: list[Result]) -> list[Result]:
        """The case's earlier failures, if its latest results stopped short of examining them."""
        if not self._has_replaced_results or all(map(_was_examined_whole, blocked)):
            return []
        earlier = map(self._log.result, self._blocked_offsets.get(blocked[0].case, ()))
        return [result for result in earlier if result.settled is not Verdict.PASS]

    @cached_property
    def _blocked_offsets(self) -> dict[str, list[int]]:
        return blocked_since_passing(self._log)

    @cached_property
    def _shown(self) -> dict[str, Result]:
        """The failures that earlier samples with the deciding seed have shown, by case."""
        if self._deciding_seed is None or not self._log.was_resumed:
            return {}
        offsets = shown_by_samples(self._log, self._deciding_seed).values()
        return {result.case: result for result in _not_passed(map(self._log.result, offsets))}

    def _shown_and_changed(self, absent: set[str]) -> Result | None:
        """One of those that this start, or any before it, found edited or gone."""
        for case, old in self._shown.items():
            now = [] if case in absent else self._log.results_of(case)
            if not now or _is_edited(old, now[0].measurement, now[0].state_sha256):
                return old
        return None

    def _with_advice(self, loss: str) -> str:
        return (
            f"{loss} Restore the input. To drop that on purpose, choose a new --out and add"
            f" --reuse {self._log.path.parent}."
        )

    def _blocked(self, cases: list[str]) -> list[Result]:
        return _not_passed(result for case in cases for result in self._log.results_of(case))

    async def _find_originals(self, cases: AsyncIterator[Case]) -> AsyncIterator[Case]:
        async for case in cases:
            is_a_repeat = case.problem and case.problem.code is CauseCode.REPEATED_ID
            if not is_a_repeat and (content := digest(case.row)) in self._repeated_rows:
                self._originals[content] = case.id
            yield case

    async def _look_in_other_shards(
        self, cases: AsyncIterator[Case], shard: Shard
    ) -> AsyncIterator[Case]:
        suite = self._log.suite
        async for case in cases:
            is_wanted = case.state_sha256 in self._blocked_states and not case.problem
            if is_wanted and not shard.owns(case, has_trials=bool(suite.fields.trial)):
                new = Measurement(case.questions, case.facts, [], unasked_questions(case, suite))
                self._in_other_shards[case.state_sha256].append(new)
            yield case

    def _loss(self, absent: list[str], size: int, *, has_every_case: bool) -> str | None:
        log = self._log
        if size < self._expected_cases:
            return _cut_short(self._expected_cases, size)
        is_joined = log.was_resumed and log.suite.fields.join
        if not (absent or is_joined or self._has_replaced_results) or self._had_passed:
            return None
        lost = self._blocked(absent)
        history = InputHistory(log, self._resumed_at, absent, set(self._originals.values()))
        if not (absent or is_joined):
            return self._lost_under_a_new_id([], history)
        if size < history.unfinished_size:
            return _cut_short(history.unfinished_size, size)
        if is_joined and 0 < len(log.start.files) < history.earlier_files:
            shrunk = _shrunk("The input", history.earlier_files, "files", len(log.start.files))
            return f"{shrunk}, so a case that did not pass may have lost the row that blocked it."
        if _count_readable(history.current) >= _count_readable(history.earlier):
            lost = [result for result in lost if not self._is_no_case(result, history)]

        displaced = _not_passed(history.displaced())
        shrinkages = _shrinkages(history, size, len(log.start.files), has_every_case=has_every_case)
        for file, how in shrinkages:
            if there := [result for result in lost + displaced if result.source.startswith(file)]:
                return f"{how}, and has lost {_described(there)}."
        return self._lost_under_a_new_id(lost, history)

    def _lost_under_a_new_id(self, lost: list[Result], history: InputHistory) -> str | None:
        """A generated id changes with any field of the row, and its shard may change with it."""
        followed = set()
        for old, successors in history.renamed(lost):
            # It may have become any of them, so one that still has the cause is enough.
            losses = (lost_cause(old, new.measurement, new.state_sha256) for new in successors)
            if (what := next(losses)) and all(losses):
                return _has_lost(old.case, what)
            followed.add(old.case)
        for old in (result for result in lost if result.case not in followed):
            # A shard cannot tell which of these are new, so each must still have the cause.
            for new in self._in_other_shards[old.state_sha256]:
                if what := lost_cause(old, new, old.state_sha256):
                    return _has_lost(old.case, what)
        return None

    def _is_no_case(self, result: Result, history: InputHistory) -> bool:
        """True for a row that could not be parsed, or an exact copy of a case that was graded."""
        code = result.causes[0].code if result.causes else None
        if code is CauseCode.REPEATED_ID:
            original = self._originals.get(result.content_sha256)
            return original is not None and original not in history.edited
        return code in NOT_A_CASE


def _blocked_states(log: LogWriter) -> set[str | None]:
    doubtful = log.index.query("SELECT offset FROM results WHERE severity > 0").fetchall()
    return {log.record(offset, ResultRecord).state_sha256 for (offset,) in doubtful} - {None}


def _was_examined_whole(result: Result) -> bool:
    return bool(result.measurement.parts) and not result.measurement.gaps


def _not_passed(results: Iterable[Result]) -> list[Result]:
    """One result for each case that did not pass after labels."""
    return list({r.case: r for r in results if r.settled is not Verdict.PASS}.values())


def _shrinkages(
    history: InputHistory, size: int, files: int, *, has_every_case: bool
) -> Iterator[tuple[str, str]]:
    """Each way in which the input is smaller, with the file that it concerns or "" for all."""
    if size < history.earlier_size:
        yield "", _shrunk("The input", history.earlier_size, "cases", size)
    if 0 < files < history.earlier_files:
        yield "", _shrunk("The input", history.earlier_files, "files", files)
    earlier, current = history.earlier, history.current
    # An edit can move a case out of a shard or a sample, so their own counts say little.
    if not has_every_case and all(row.is_readable for row in (*earlier, *current)):
        return
    if (now := _count_readable(current)) < (then := _count_readable(earlier)):
        yield "", _shrunk("The input", then, "readable cases", now)
    if (now := _count_cases(current)) < (then := _count_cases(earlier)):
        yield "", _shrunk("The input", then, "whole and distinct rows", now)
    before, after = (Counter(row.file for row in rows) for rows in (earlier, current))
    in_new_files = sum(count for file, count in after.items() if file not in before)
    for file, then in before.items():
        if (after[file] or in_new_files) < then:  # If it is gone, it may have a new name.
            yield file, _shrunk(file or "The input", then, "cases", after[file])


def _count_readable(rows: list[InputRow]) -> int:
    return sum(row.is_readable for row in rows)


def _count_cases(rows: list[InputRow]) -> int:
    return sum(row.is_a_case for row in rows)


def _shrunk(what: str, then: int, unit: str, now: int) -> str:
    return f"{what} has shrunk from {_counted(then, unit)} to {now:,}"


def _is_edited(old: Result, new: Measurement, state_sha256: str | None) -> bool:
    return (old.state_sha256, _given(old.measurement)) != (state_sha256, _given(new))


def _given(measurement: Measurement) -> tuple[object, ...]:
    """All that a case brings to its verdict, other than its state."""
    facts = replace(measurement.facts, label=None, labels={}, group=None, tags={})
    not_asked = {name: gap.code for name, gap in measurement.gaps.items() if gap.code not in LOST}
    return facts, measurement.questions.sha256, measurement.problem, not_asked


def _biased(old: Result) -> str:
    return (
        f'Case "{old.case}" did not pass in an earlier sample, and has changed since. The same seed'
        " draws the cases that were fixed, and so overstates the pass rate. Give another --seed."
    )


def _has_lost(case: str, what: str) -> str:
    return f'Case "{case}" did not pass, and has lost {what}, so it may not have been fixed.'


def _cut_short(then: int, now: int) -> str:
    shrunk = _shrunk("The input", then, "cases", now)
    return f"{shrunk} since this run began, so some may never have been graded."


def _described(lost: list[Result]) -> str:
    return f'{_counted(len(lost), "cases")} that did not pass, such as "{lost[0].case}"'


def _counted(count: int, things: str) -> str:
    return f"{count:,} {things.removesuffix('s') if count == 1 else things}"
