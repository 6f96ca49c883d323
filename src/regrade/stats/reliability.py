"""Reliability: whether 80% of the cases with a value of 0.8 are labelled pass, and so on."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from regrade.stats.intervals import TAIL, Floats, Ints, distinct, variance

_DRAWS = 400


@dataclass(frozen=True)
class ReliabilityPoint:
    """One point of a reliability curve: how often the results with one value are labelled pass."""

    value: float
    observed: float
    """The share labelled pass at this value, by isotonic regression (CORP)."""
    low: float
    """With `high`, the range in which a perfect judge's `observed` lies 95% of the time."""
    high: float
    results: int
    """The number of results with this value, to the nearest hundredth."""


def reliability(values: Floats, truths: Floats, groups: Ints) -> list[ReliabilityPoint]:
    """The reliability curve, with a point for each hundredth that has values."""
    _, bins, counts = np.unique(values.round(2), return_inverse=True, return_counts=True)
    if not len(counts):
        return []
    centres = np.bincount(bins, values) / counts
    curve = isotonic_regression(np.bincount(bins, truths) / counts, weights=counts).x

    # Errors in one group are alike, so the simulated perfect judge gets fewer, independent answers.
    errors = truths - values
    errors -= errors.mean()
    if_independent = float(np.square(errors).sum())
    inflation = variance(errors, groups) / if_independent if if_independent > 1e-12 else len(values)
    size = max(distinct(groups), round(len(values) / max(inflation, 1)))
    random = np.random.default_rng(0)
    drawn = random.multinomial(size, counts / len(values), _DRAWS)
    perfect = _curves(centres, drawn, random.binomial(drawn, centres.clip(0, 1)))
    low, high = np.quantile(perfect, [TAIL, 1 - TAIL], axis=0)
    columns = (column.tolist() for column in (centres, curve, low, high, counts))
    return [ReliabilityPoint(*point) for point in zip(*columns, strict=True)]


def _curves(centres: Floats, sizes: Ints, good: Ints) -> Floats:
    """The isotonic curve at each centre, for each row of counts. Empty bins are interpolated.

    One call fits all rows: each is lifted above the one before, so no two are pooled.
    """
    lifts, seen = 2 * np.arange(len(sizes))[:, None], sizes > 0
    shares = good / np.maximum(sizes, 1) + lifts
    fitted = isotonic_regression(shares[seen], weights=sizes[seen]).x
    places = centres + lifts
    first = places.min(axis=1, keepdims=True, where=seen, initial=np.inf)
    last = places.max(axis=1, keepdims=True, where=seen, initial=-np.inf)
    curves: Floats = np.interp(places.clip(first, last), places[seen], fitted) - lifts
    return curves.round(10)


def calibration_error(values: Floats, truths: Floats) -> float:
    """The mean gap between confidence in the likelier side and its accuracy, in ten bins."""
    confidence = np.maximum(values, 1 - values).round(12)
    right = np.where(values > 0.5, truths, 1 - truths)
    bins = np.minimum(confidence * 10 + 1e-9, 9).astype(int)
    return float(np.abs(np.bincount(bins, right - confidence)).sum() / len(values))
