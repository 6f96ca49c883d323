"""The share of a run's cases that people would pass, from a random sample of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from regrade.analysis.calibration.sampling import LABEL_A_RANDOM_SAMPLE, is_skewed
from regrade.core.label import DRAWN_TAG, SAMPLE_TAG
from regrade.stats.corrected_rate import CorrectedRate, corrected_rate, labels_to_halve
from regrade.stats.intervals import Estimate, Floats, Ints, Mask, effective
from regrade.store.columns import FAIL, PASS, Columns

SampleKind = Literal["all", "random", "assumed"]

_FEWEST_TO_ASSUME = 20
"""With fewer labels than this, nothing would show that they were picked by hand."""


@dataclass(frozen=True)
class RateCorrection:
    """What the true pass rate rests on, and what would make it more precise."""

    labels: int
    """The number of labelled cases that were used."""
    sample: SampleKind
    """Why they count as a random sample.
    "all": every case is labelled.
    "random": they were recorded as drawn at random.
    "assumed": nobody said how they were chosen, and they look like the run's other cases.
    """
    graded_pass_rate: float
    """The share of results that the grader passed."""
    labels_alone: Estimate
    """The rate among those labels, without the grader."""
    weight: float
    """The weight of the composite. It is 0 where that would not narrow the interval."""
    worth_labels: int
    """About how many labels would give as narrow an interval without the grader."""
    more_labels: int
    """About how many more random labels would halve the interval."""
    more_cases: int
    """How many more cases must be graded too, if the run is too small for that. Otherwise 0."""


class TrueRate(NamedTuple):
    """The estimate for one run. Its arrays have an element for each case."""

    corrected: CorrectedRate
    correction: RateCorrection
    labelled: Mask
    """True for the cases whose labels were used."""


def true_rate(columns: Columns) -> TrueRate | None:
    """The estimate, or None if no labels can count as a random sample of the run."""
    first = np.flatnonzero(columns.first)
    if (columns.label < 0).all() and not columns.disputed.any():
        return None
    scores, groups = _scores(columns), columns.group.codes[first]
    sample = _random_sample(columns, scores, groups)
    if sample is None:
        return None

    label, kind = sample
    labelled = label >= 0
    found = corrected_rate(scores, labelled, label == 1, groups)
    labels, cases = int(labelled.sum()), len(first)
    needed = labels_to_halve(labels, found.worth, cases)
    correction = RateCorrection(
        labels=labels,
        sample=kind,
        graded_pass_rate=float((columns.threshold_verdict == PASS).mean()),
        labels_alone=found.labels_alone,
        weight=found.weight,
        worth_labels=round(found.worth),
        more_labels=(needed or 4 * labels) - labels,
        more_cases=0 if needed else 3 * cases,
    )
    return TrueRate(found, correction, labelled)


def true_rate_notes(columns: Columns, rate: TrueRate | None) -> Iterator[str]:
    """Say which labels the estimate could not use, and how to get ones that it can."""
    if note := stale_sample_note(columns, rate):
        yield note
    elif rate is None and (columns.label >= 0).any():
        yield (
            "No true pass rate: these labels are not a random sample of the run."
            f" {LABEL_A_RANDOM_SAMPLE}"
        )


def stale_sample_note(columns: Columns, rate: TrueRate | None, run: str = "this run") -> str | None:
    """Say how many random labels were left out, because they were drawn from other cases."""
    cases = columns.count_cases(columns.drawn_elsewhere)
    if not cases or (rate and rate.correction.sample == "all"):
        return None
    return (
        f"{'Left out of the' if rate else 'No'} true pass rate: {cases:,} of the random labels"
        " were drawn before cases were added, removed or changed, so they are no sample of"
        f" {run}. {LABEL_A_RANDOM_SAMPLE}"
    )


def _scores(columns: Columns) -> Floats:
    """Each case's mean composite. A stand-in for one that is absent costs only precision."""
    composite, cases = columns.composite, columns.case.codes
    absent = np.isnan(composite)
    usual = 0.0 if absent.all() else float(composite[~absent].mean())
    filled = np.where(absent, np.where(columns.verdict == FAIL, 0, usual), composite)
    return np.asarray(np.bincount(cases, filled) / np.bincount(cases), float)


def _random_sample(
    columns: Columns, scores: Floats, groups: Ints
) -> tuple[Ints, SampleKind] | None:
    """Each case's label in the best sample, or -1. Labels of different origin are never pooled."""
    first, tags = columns.first, columns.tags
    # The cases file's label still counts for a sampled case that someone later met in the queue.
    in_file = np.select(
        [
            tags.has(tag)
            for tag in ((SAMPLE_TAG, "queue"), (DRAWN_TAG, "fail"), (DRAWN_TAG, "pass"))
        ],
        [-1, 0, 1],
        columns.file_label,
    )[first]
    by_reviewers, drawn = columns.label_outside_queue[first], columns.drawn_label[first]
    outside_queue = np.where(by_reviewers >= 0, by_reviewers, in_file)
    is_tied = (columns.disputed & ~columns.sampled("queue"))[first]
    if (outside_queue >= 0).any() and ((outside_queue >= 0) | is_tied).all():
        return outside_queue, "all"
    tagged = np.where(tags.has((SAMPLE_TAG, "random"))[first], in_file, -1)
    candidates: list[tuple[Ints, SampleKind, int]] = [
        (drawn, "random", _FEWEST_TO_ASSUME),
        (tagged, "random", _FEWEST_TO_ASSUME),
        (np.where(in_file >= 0, outside_queue, -1), "assumed", _FEWEST_TO_ASSUME),
        (np.where(columns.drawn_elsewhere[first], -1, outside_queue), "assumed", _FEWEST_TO_ASSUME),
        (drawn, "random", 1),
        (tagged, "random", 1),
    ]
    verdicts = columns.threshold_verdict[first]
    traits = [verdicts == PASS, verdicts == FAIL, scores > np.median(scores), _reused(columns)]
    for label, kind, fewest in candidates:
        chosen = label >= 0
        if chosen.sum() >= fewest and not is_skewed(traits, chosen, effective(groups[chosen])):
            return label, kind
    return None


def _reused(columns: Columns) -> Mask:
    """True for each case with an answer from an earlier run.

    Labels follow only the cases that did not change, so an earlier run's sample misses the rest.
    """
    log = columns.log
    own = {log.run.id, *(shard.run for shard in log.start.merged)} if log else set()
    return columns.replies.any(columns.replies.where(lambda run: run not in own))[columns.first]
