"""One set of verdicts and scores, measured against labels."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from regrade.analysis.table import FAIL, PASS, UNGRADED, Table
from regrade.stats.agreement import auc, kappa
from regrade.stats.intervals import Estimate, Floats, Ints, Mask, distinct, mean
from regrade.stats.reliability import Point, calibration_error, reliability

FEWEST_GROUPS = 30
"""With fewer, no conclusion is drawn and no weight is fitted."""


@dataclass(frozen=True)
class Accuracy:
    """Of single repeats, since that is what a gate sees. None is a figure with no data."""

    cases: int
    """Those with a label, not counting the ungraded."""
    groups: int
    confusion: dict[str, dict[str, int]]
    """Results by label (pass, fail), then by verdict (pass, held, fail)."""
    agreement: Estimate | None
    """Among the results that were not held. So is kappa."""
    kappa: Estimate | None
    false_pass: Estimate | None
    """The share of those labelled fail that passed."""
    false_fail: Estimate | None
    review_share: Estimate | None
    """The share held for a person, labelled or not."""
    brier: Estimate | None
    auc: Estimate | None
    accuracy: Estimate | None
    """With one line, at 0.5, and nothing held."""
    calibration_error: float | None
    reliability: list[Point]


def accuracy(
    table: Table,
    rows: Ints | Mask,
    verdicts: Ints,
    scores: Floats,
    labels: Ints,
    *,
    worths: Floats | None = None,
    curve: bool = False,
) -> Accuracy:
    """The arrays cover the whole table. `worths` are finer labels, such as a Score's levels."""
    groups, verdicts, scores = table.group[rows], verdicts[rows], scores[rows]
    labels, truths = labels[rows], (labels if worths is None else worths)[rows].astype(float)
    passed, failed = verdicts == PASS, verdicts == FAIL
    held = ~(passed | failed)
    # An ungraded failure would count as one that was caught.
    known = (labels >= 0) & (verdicts != UNGRADED)
    good, bad = known & (labels == 1), known & (labels == 0)
    decided, scored = known & ~held, known & ~np.isnan(scores)
    values, truths, among = scores[scored], truths[scored], groups[scored]
    graded = {"pass": passed, "held": held, "fail": failed}
    return Accuracy(
        cases=distinct(table.case[rows][known]),
        groups=distinct(groups[known]),
        confusion={
            label: {verdict: int((side & got).sum()) for verdict, got in graded.items()}
            for label, side in (("pass", good), ("fail", bad))
        },
        agreement=mean((passed == good)[decided], groups[decided]),
        kappa=kappa(labels[decided], passed[decided].astype(int), groups[decided]),
        false_pass=mean(passed[bad], groups[bad]),
        false_fail=mean(failed[good], groups[good]),
        review_share=mean(held, groups),
        brier=mean((values - truths) ** 2, among),
        auc=auc(values, good[scored], among),
        accuracy=mean((values > 0.5) == good[scored], among),
        calibration_error=calibration_error(values, truths) if len(values) else None,
        reliability=reliability(values, truths, among) if curve else [],
    )


def rule_accuracy(table: Table, rows: Ints | Mask, labels: Ints | None = None) -> Accuracy:
    """Of the grader's verdicts and composite."""
    labels = table.label if labels is None else labels
    return accuracy(table, rows, table.verdict, table.composite, labels)


def plain(value: Any) -> Any:
    """As JSON has it. An estimate `x` becomes the number `x` and the pair `x_interval`."""
    if is_dataclass(value):
        flat = {}
        for field in fields(value):
            item = getattr(value, field.name)
            if field.type in (Estimate, Estimate | None):
                flat[field.name] = item and item.value
                flat[f"{field.name}_interval"] = item and [item.low, item.high]
            elif field.repr:
                flat[field.name] = plain(item)
        return flat
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [*map(plain, value)] if isinstance(value, list | tuple) else value
