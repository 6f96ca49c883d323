"""One comparison. What differs between its two sides decides which question it answers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regrade.analysis.comparison import doubts, regression
from regrade.analysis.comparison.accuracy import LabelledPairs
from regrade.analysis.comparison.attribution import attribute, edited_cases, edited_outputs
from regrade.analysis.comparison.changes import ChangeRule, PairOutcome, noise_band, noise_of
from regrade.analysis.comparison.direction import DirectionTest
from regrade.analysis.comparison.figures import PairedFigures, Tasks
from regrade.analysis.comparison.findings import (
    ChangedCases,
    ComparedRun,
    Comparison,
    ComparisonConclusion,
    MeasuredNoise,
    ReplaySample,
)
from regrade.analysis.comparison.moved_cases import moved_cases
from regrade.analysis.comparison.movement import Movement
from regrade.analysis.comparison.question import is_copy, pair_sides
from regrade.analysis.comparison.regression import EXIT_STATUS, TAIL, ChangeTest
from regrade.analysis.comparison.runs import changed_layers, why_partial
from regrade.analysis.comparison.sides import Matching, Side
from regrade.analysis.comparison.true_change import true_change
from regrade.core.random_order import random_order
from regrade.core.verdict import Verdict
from regrade.store.column_types import Ints
from regrade.store.columns import UNGRADED, Columns

_STRONGEST_FIRST: tuple[ComparisonConclusion, ...] = ("better", "none", "worse", "regression")


class Compared(NamedTuple):
    """A comparison, and the test behind it, which several variants repeat more strictly."""

    found: Comparison
    supported: Callable[[float], set[ComparisonConclusion]]
    """Returns the conclusions that hold, if each bound may be wrong with this chance."""
    cases_needed: Callable[[float], int | None] | None
    least_change: float
    """The change in the pass rate if each unknown case went against the new side."""


def compare_sides(whole_base: Side, new: Side, margin: float) -> Compared:
    """Compare two sides, whose runs must be open."""
    base = whole_base.lined_up_with(new)
    differs, matching, other_grader, sample = paired = pair_sides(base, new)
    matched, graded = matching.pairs, matching.graded()
    pairs, unmatched = graded.pairs, len(matching.only_base) + len(matching.only_new)

    base_noise, new_noise = noise_of(base.columns), noise_of(new.columns)
    # A sample's band was fixed before its first answer.
    band = noise_band(base_noise, None if sample else new_noise)
    rule = ChangeRule(base.run.suite, new.run.suite, band)
    outcomes, edited = rule.outcomes(matched), edited_cases(pairs)
    if differs == "both":  # Only a case whose output is the same says anything of the grader.
        outcomes[np.flatnonzero(matched.graded)[edited_outputs(pairs)]] = PairOutcome.SHARED
    changed = outcomes == PairOutcome.CHANGED
    flips = regression.flips_of(matched, matching.groups)
    change_test = ChangeTest(_change_bounds(outcomes, matching, base, sample), flips, margin)

    tasks = Tasks(base, new) if differs in ("outputs", "both") else None
    figures = PairedFigures.of_cases(graded)
    if tasks and any(len(side.task.keys) < len(side.columns) for side in (base, new)):
        figures = PairedFigures.of_tasks(tasks)
    movement = Movement(figures, of_outputs=differs == "outputs")
    pass_rate, questions = movement.pass_rate(), movement.questions({*base.run.suite.questions})
    direction = None
    if tasks and pass_rate and not other_grader.all():
        direction = DirectionTest.of(tasks, margin, other_grader)

    incomplete = _why_partial(base, new, sample)
    allowed: set[ComparisonConclusion] = {*_STRONGEST_FIRST}
    if incomplete or differs == "both" or not pass_rate:
        allowed = {"worse", "regression"}
    if differs == "outputs" and (
        leniency := doubts.about_leniency(pairs, outcomes[matched.graded], edited)
    ):
        incomplete, allowed = [*incomplete, leniency], {"worse"}
    if differs != "outputs" and (unasked := doubts.about_unasked(matched, outcomes, margin)):
        incomplete, allowed = [*incomplete, unasked], allowed - {"none"}
    tests: list[DirectionTest | ChangeTest] = [direction] if direction else []
    if differs != "outputs":
        tests.append(change_test)

    def supported(tail: float) -> set[ComparisonConclusion]:
        return {each for test in tests for each in test.supported(tail)} & allowed

    conclusion = strongest(supported(TAIL))
    if differs == "both" and conclusion != "worse":
        direction = None
    labelled, (moved, movers) = LabelledPairs(base, new, graded), moved_cases(matched, changed)
    true_pass_rate, label_notes = true_change(tasks) if tasks else (None, [])
    found = Comparison(
        conclusion=conclusion,
        exit_status=EXIT_STATUS[conclusion],
        differs=differs,
        margin=margin,
        doubts=[],
        base=_describe(base, pairs.old, base_noise),
        new=_describe(new, pairs.new, new_noise),
        sample=sample,
        pairs=len(pairs),
        ungraded=len(matched) - len(pairs),
        unmatched=unmatched,
        left_out=doubts.left_out(base, new, matching),
        edited=int(edited.sum()),
        reused=int(np.count_nonzero(pairs.shared_replies)),
        changed=ChangedCases(
            int(changed.sum()),
            regression.changed_share(outcomes),
            *change_test.bounds(TAIL),
            rule.band,
        ),
        bounds=direction.bounds() if direction else None,
        table=_named(matched.verdict_table),
        flips=flips,
        p_value=pass_rate.p_value if pass_rate else 1.0,
        pass_rate=pass_rate,
        composite=movement.composite(),
        true_pass_rate=true_pass_rate,
        attribution=attribute(
            base.run,
            new.run,
            pairs,
            edited,
            other_cases=unmatched > 0 and not incomplete,
            both=differs == "both",
        ),
        questions=questions,
        labels=labelled.changes(),
        accuracy=None if tasks else labelled.accuracy(),
        slices=movement.slices(pairs, changed[matched.graded], questions, base.tag),
        moved=moved,
        movers=movers,
        notes=[],
        unchanged=not incomplete and is_copy(paired, new),
    )
    problems = [*incomplete, *doubts.about_pairing(found, base, new)]
    notes = [*doubts.about_runs(found, base, new, same_suite=rule.same_suite)]
    notes += doubts.about_dropped_trials(whole_base, base, new)
    notes += doubts.about_trials(tasks, found) if tasks else ()
    notes += doubts.about_what_is_not_tested(found, new, matching)
    notes += label_notes
    if differs == "both" and not changed_layers(base.run, new.run):
        problems.append(doubts.about_own_graders(base, other_grader))
    if conclusion == "cannot_tell":
        problems += _doubts(found, base, new, outcomes, tasks)
        found = replace(found, doubts=problems, notes=notes)
    else:
        found = replace(found, notes=problems + notes)
    if direction:
        return Compared(found, supported, direction.cases_needed, direction.least_change)
    return Compared(found, supported, None, _least_change(found, len(matching.only_base)))


def _least_change(found: Comparison, missing: int) -> float:
    if (rate := found.pass_rate) is None:
        return -np.inf
    unknown = found.ungraded + missing
    return (rate.change * rate.pairs - unknown) / (rate.pairs + unknown)


def strongest(supported: set[ComparisonConclusion]) -> ComparisonConclusion:
    """The conclusion to give. A loss that is surely within the margin is "not worse"."""
    return next((each for each in _STRONGEST_FIRST if each in supported), "cannot_tell")


def _change_bounds(
    outcomes: Ints, matching: Matching, base: Side, sample: ReplaySample | None
) -> Callable[[float], regression.ShareBounds]:
    if sample is None:
        unmatched = len(matching.only_base) + len(matching.only_new)
        return partial(regression.whole_bounds, outcomes, unmatched, matching.groups)
    cases = base.columns.take(base.first_repeats()).case.keys
    place_of = {case: n for n, case in enumerate(random_order(cases, sample.seed))}
    places = np.array([place_of[case] for case in matching.pairs.old.case.keys], dtype=np.int64)
    bounds = regression.sample_bounds(outcomes, places, sample.of)
    return lambda tail: bounds  # The replay stopped at this level, so no other has been tested.


def _doubts(
    found: Comparison, base: Side, new: Side, outcomes: Ints, tasks: Tasks | None
) -> list[str]:
    if not found.pass_rate:
        return [doubts.why_no_pairs(found, base, new)]
    if found.bounds and tasks:
        return [*doubts.why_direction_is_unclear(found.bounds, found.pass_rate, tasks)]
    if found.differs == "both":
        return ["A verdict may have moved because of its output, or because of the grader."]
    return [*doubts.why_change_is_unclear(found, outcomes)]


def _why_partial(base: Side, new: Side, sample: ReplaySample | None) -> list[str]:
    reasons, replayed = why_partial(base.run), new.run.start.replayed
    if not base.run.finished and replayed and replayed.run == base.run.id:
        return reasons  # Its replay is unfinished for the same reason.
    return [*dict.fromkeys(reasons + why_partial(new.run, is_sample=sample is not None))]


def _describe(side: Side, paired: Columns, noise: MeasuredNoise | None) -> ComparedRun:
    run, replies = side.run, paired.replies.values
    p50_ms = p95_ms = None
    if len(replies):
        p50_ms, p95_ms = np.quantile(replies["latency_ms"], (0.5, 0.95)).tolist()
    return ComparedRun(
        run=str(run.folder),
        model=run.model,
        cases=len(side.columns.case.keys),
        finished=run.finished,
        stopped=run.stopped,
        shard=run.start.shard,
        requests=run.requests,
        cost_usd=run.cost_usd,
        tokens_per_case=int(replies["input_tokens"].sum()) / len(paired) if len(paired) else None,
        latency_p50_ms=p50_ms,
        latency_p95_ms=p95_ms,
        noise=noise,
    )


def _named(verdict_table: Ints) -> dict[str, dict[str, int]]:
    names = [verdict.value for verdict in Verdict][:UNGRADED]
    counts = verdict_table[:UNGRADED, :UNGRADED].tolist()
    return {
        name: dict(zip(names, row, strict=True)) for name, row in zip(names, counts, strict=True)
    }
