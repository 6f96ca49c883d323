"""Testing one run's measures against those of the first run."""

from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import numpy as np

from regrade.analysis.comparison import regression
from regrade.analysis.comparison.changes import ChangeRule, PairOutcome
from regrade.analysis.comparison.pairing import Pairs, with_ids_of
from regrade.analysis.comparison.trials import dropped_on_purpose, missing_trials
from regrade.analysis.drift.findings import DriftPoint
from regrade.analysis.drift.measures import (
    Measure,
    Observations,
    observe,
    watched_questions,
    watched_tags,
)
from regrade.analysis.drift.moves import Move, MoveTest
from regrade.decide.values import DIGITS
from regrade.stats import intervals
from regrade.stats.paired import holm
from regrade.store.columns import Columns

CHANGED = Measure("changed")
"""The share of verdicts that changed. They can swap both ways, and leave every mean as it was."""
PASS_RATE = Measure("pass_rate")
_ALWAYS_PAIRED = (PASS_RATE, Measure("composite"))
_NOTABLE, _LIKELY, _LARGE = 0.1, 0.01, 0.25
"""A move is unsettled if it is notable and has a p-value under `_LIKELY`, or if it is large."""
_NOISE_OF_ONE_CASE = 2.5
"""3.5 standard deviations of the difference between two tosses of a coin."""


class Overlap(NamedTuple):
    """The cases of the first run, how many of them a later run lacks, and how many it adds."""

    cases: int
    missing: int
    added: int


class DriftBaseline:
    """The first run, with one row for each case. `band` is how far noise may move a value."""

    def __init__(self, columns: Columns, band: float) -> None:
        self._columns, self._band = columns, band
        self._questions, self._tags = watched_questions(columns), watched_tags(columns)
        self._observed = dict(observe(columns, self._questions, self._tags))

    def own_points(self) -> dict[Measure, DriftPoint]:
        """The first run's own measures, which are not tested."""
        size = len(self._columns)
        unchanged = Observations(np.arange(size), np.zeros(size))
        return {
            measure: point
            for measure, observations in ({CHANGED: unchanged} | self._observed).items()
            if (point := _point(observations, self._columns))
        }

    def tested_points(
        self, later: Columns, *, alpha: float, margin: float
    ) -> dict[Measure, DriftPoint]:
        """A later run's measures. An alert needs a move over `margin` and a p under `alpha`."""
        baseline, earlier = self._columns, self._observed
        if added := [name for name in watched_questions(later) if name not in self._questions]:
            earlier = earlier | dict(observe(baseline, added, self._tags))
        test = MoveTest(baseline, later)
        points: dict[Measure, DriftPoint] = {}
        moves: dict[Measure, Move] = {}
        if point := _changed_point(baseline, later, self._band):
            points[CHANGED], moves[CHANGED] = point, Move(point.value, 1.0, point.value)
        observed: dict[Measure, Observations] = {}
        for measure, after in observe(later, self._questions + added, self._tags):
            if (point := _point(after, later)) is None:
                continue
            if (before := earlier.get(measure)) and len(before.rows):
                moves[measure] = test.move(before, after)
                p_value = moves[measure].p_value
                point = replace(point, p_value=p_value)
                if p_value < alpha or measure in _ALWAYS_PAIRED:
                    observed[measure] = after
            points[measure] = point

        p_values = {measure: p.p_value for measure, p in points.items() if p.p_value is not None}
        for measure, p_value in zip(p_values, holm([*p_values.values()]), strict=True):
            point, move = replace(points[measure], p_value=p_value), moves[measure]
            if p_value < alpha and abs(move.size) > margin:
                point = replace(point, alert=True, direction="up" if move.size > 0 else "down")
            if measure in observed and (point.alert or measure in _ALWAYS_PAIRED):
                change = test.change(measure, earlier[measure], observed[measure])
                point = replace(point, paired=change)
            if not point.alert and move.largest > margin:
                before = earlier.get(measure)
                cases = min(point.cases, len(before.rows)) if before else point.cases
                point = replace(point, unsettled=_is_unsettled(measure, point, move, cases))
            points[measure] = point
        return points

    def with_own_ids(self, later: Columns) -> Columns:
        """A later run's cases, with the generated ids that the same evidence has here."""
        return with_ids_of(later, self._columns)

    def overlap(self, later: Columns) -> Overlap:
        old = self._columns
        if (dropped := dropped_on_purpose(old, old.task, later, later.task)).any():
            old = old.take(~dropped)
        tasks = later.task.codes_in(old.task)
        missing = int(missing_trials(old, old.task.codes, later, tasks).sum())
        return Overlap(len(old), missing, int(np.count_nonzero(tasks < 0)))

    def edited_outputs(self, later: Columns) -> int:
        """How many of a later run's cases have the id of one here, and other evidence."""
        baseline = self._columns
        if [*baseline.suite.state.items()] != [*later.suite.state.items()]:
            return 0  # The hashes then differ whatever the outputs are.
        partners = later.case.codes_in(baseline.case)
        edited = (partners >= 0) & (baseline.state_sha256[partners] != later.state_sha256)
        return int(np.count_nonzero(edited & ~later.unreadable & ~baseline.unreadable[partners]))


def _is_unsettled(measure: Measure, point: DriftPoint, move: Move, cases: int) -> bool:
    """True if a move that raises no alert is still too large to pass for a quiet night.

    Some of the many measures of small slices move far by chance, so there it takes more.
    """
    size, noise = round(move.largest, DIGITS), _NOISE_OF_ONE_CASE / sqrt(cases)
    # Many cases in a few groups can move far and still have no small p-value.
    large = min(_LARGE, max(_NOTABLE, noise)) if measure in _ALWAYS_PAIRED else max(_LARGE, noise)
    p_values = point.p_value, point.paired.p_value if point.paired else None
    is_likely = any(p is not None and p < _LIKELY for p in p_values)
    return size >= large or (size >= _NOTABLE and is_likely)


def _point(observations: Observations, columns: Columns) -> DriftPoint | None:
    estimate = intervals.mean(observations.values, columns.group.codes[observations.rows])
    return DriftPoint(*estimate, len(observations.rows)) if estimate else None


def _changed_point(baseline: Columns, later: Columns, band: float) -> DriftPoint | None:
    """The changed share of the cases with the same evidence, tested against compare's margin."""
    partners = later.case.codes_in(baseline.case)
    rows = np.flatnonzero((partners >= 0) & (baseline.state_sha256[partners] == later.state_sha256))
    outcomes = ChangeRule(baseline.suite, later.suite, band).outcomes(
        Pairs(baseline.take(partners[rows]), later.take(rows))
    )
    # Equal requests share one answer, and so count once.
    requests = later.state_number * len(later.questions_sha256.keys) + later.questions_sha256.codes
    _, firsts = np.unique(requests[rows], return_index=True)
    counted = firsts[outcomes[firsts] != PairOutcome.UNGRADED]
    rows, outcomes = rows[counted], outcomes[counted]

    # A shared answer counts as unchanged in the test and the lower bound, and as changed above.
    changed = outcomes == PairOutcome.CHANGED
    at_least = _point(Observations(rows, changed), later)
    at_most = _point(Observations(rows, outcomes != PairOutcome.SAME), later)
    if at_least is None or at_most is None:
        return None
    p_value = intervals.p_at_most(changed, later.group.codes[rows], regression.MARGIN)
    return replace(at_least, high=at_most.high, p_value=p_value)
