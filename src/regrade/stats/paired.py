"""Tests and intervals for two measurements of the same cases."""

from collections.abc import Sequence
from math import hypot, sqrt

import numpy as np
from scipy import special, stats

from regrade.stats.intervals import Estimate, Floats, Ints, distinct, variance


def sign_test(one_way: int, other_way: int) -> float:
    """The exact two-sided p. On the discordant cells of a paired table it is McNemar's test."""
    flips = one_way + other_way
    return float(stats.binomtest(one_way, flips).pvalue) if flips else 1.0


def newcombe(both: int, first: int, second: int, neither: int) -> Estimate:
    """The first rate minus the second, with its 95% interval (Newcombe 1998, method 10).

    `first` counts the cases where only the first holds.
    """
    total = both + first + second + neither
    one, two = both + first, both + second
    spread = sqrt(one * (total - one) * two * (total - two))
    concord = both * neither - first * second
    phi = (max(concord - total / 2, 0) if concord > 0 else concord) / spread if spread else 0

    def reach(hits: int) -> tuple[float, float]:
        low, high = stats.binomtest(hits, total).proportion_ci(method="wilson")
        return hits / total - low, high - hits / total

    def joined(a: float, b: float) -> float:
        return sqrt(max(hypot(a, b) ** 2 - 2 * phi * a * b, 0))

    (down_one, up_one), (down_two, up_two) = reach(one), reach(two)
    change = (first - second) / total
    return Estimate(change, change - joined(down_one, up_two), change + joined(up_one, down_two))


def paired_p(changes: Floats, clusters: Ints | None = None) -> float:
    """Of no change, taking each cluster's change to be as likely up as down.

    Unlike a t test, it cannot be made certain by a few changes that happen to be equal.
    """
    spread = sqrt(variance(changes, np.arange(len(changes)) if clusters is None else clusters))
    return float(2 * special.ndtr(-abs(changes.sum()) / spread)) if spread > 1e-9 else 1.0


def unpaired_p(before: Floats, after: Floats, clusters: Ints) -> float:
    """Of equal means, for values from 0 to 1. `clusters` covers `before` and then `after`.

    A quasi-binomial likelihood ratio. A z test raises false alarms when events are rare, or values
    skewed, and the samples differ in size.
    """
    values = np.concatenate([before, after])
    pooled, freedom = values.mean(), distinct(clusters) - 2
    if freedom < 1 or np.ptp(values) < 1e-9:
        return 1.0
    spread = max(variance(values - pooled, clusters) / len(values), values.var())
    dispersion = spread / (pooled * (1 - pooled))
    deviance = 2 * sum(
        len(side) * special.rel_entr([mean, 1 - mean], [pooled, 1 - pooled]).sum()
        for side, mean in ((before, before.mean()), (after, after.mean()))
    )
    return float(special.fdtrc(1, freedom, max(deviance, 0) / dispersion))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted, so that the chance of any false finding is at most the level they are held to."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    steps = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(steps).clip(max=1)
    return [float(p) for p in adjusted]
