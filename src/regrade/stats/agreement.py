"""How well verdicts and scores agree with labels. A statistic that is undefined is None.

scikit-learn has the values, but not each row's influence, from which the intervals come. The tests
hold the two equal.
"""

import numpy as np

from regrade.stats.intervals import (
    Estimate,
    Floats,
    Ints,
    Mask,
    bounded,
    difference,
    distinct,
    effective,
    variance,
)


def confusion(labelled: Ints, graded: Ints, size: int) -> list[list[int]]:
    counts = np.bincount(labelled * size + graded, minlength=size * size)
    return [[*map(int, row)] for row in counts.reshape(size, size)]


def kappa(labelled: Ints, graded: Ints, groups: Ints) -> Estimate | None:
    """Cohen's, for classes numbered from 0. With one class of label it says nothing."""
    if distinct(labelled) < 2:
        return None
    size, rows = int(max(labelled.max(), graded.max())) + 1, len(labelled)
    by_label, by_grade = (np.bincount(side, minlength=size) / rows for side in (labelled, graded))
    agree, chance = labelled == graded, float(by_label @ by_grade)
    value = float(agree.mean() - chance) / (1 - chance)
    by_chance = by_grade[labelled] + by_label[graded] - 2 * chance
    influence = (agree - agree.mean() - (1 - value) * by_chance) / (1 - chance) / rows
    # On a scale of 0 to 1, one more disagreement weighs as it would among this many groups.
    count = 2 * (1 - chance) * effective(groups)
    _, low, high = bounded((value + 1) / 2, variance(influence, groups) / 4, count)
    return Estimate(value, 2 * low - 1, 2 * high - 1)


def auc(scores: Floats, good: Mask, groups: Ints) -> Estimate | None:
    """The chance that a good case scores above a bad one. A tie counts half."""
    if good.all() or not good.any():
        return None
    value, influence = _placements(scores, good)
    return bounded(value, variance(influence, groups), _rarer(good, groups))


def auc_gain(scores: Floats, reference: Floats, good: Mask, groups: Ints) -> Estimate:
    """How much higher the AUC of `scores` is than that of `reference`, on the same rows."""
    (ours, by_ours), (theirs, by_theirs) = _placements(scores, good), _placements(reference, good)
    return difference(ours - theirs, by_ours - by_theirs, groups, _rarer(good, groups))


def correlation(one: Floats, other: Floats) -> float | None:
    """Pearson's, over the rows that have both."""
    both = ~(np.isnan(one) | np.isnan(other))
    if both.sum() < 3 or not (np.ptp(one[both]) and np.ptp(other[both])):
        return None
    return float(np.corrcoef(one[both], other[both])[0, 1])


def _placements(scores: Floats, good: Mask) -> tuple[float, Floats]:
    """DeLong's: the share of the other class that each row is rightly ordered against."""
    _, rank = np.unique(scores, return_inverse=True)
    goods, bads = np.bincount(rank, good), np.bincount(rank, ~good)
    bads_below = (bads.cumsum() - bads / 2)[rank] / bads.sum()
    goods_above = 1 - (goods.cumsum() - goods / 2)[rank] / goods.sum()
    value = float(bads_below[good].mean())
    return value, np.where(
        good, (bads_below - value) / goods.sum(), (goods_above - value) / bads.sum()
    )


def _rarer(good: Mask, groups: Ints) -> float:
    return min(effective(groups[good]), effective(groups[~good]))
