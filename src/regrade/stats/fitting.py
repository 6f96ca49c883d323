"""Weights from labels, and lines that hold a rate of errors."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import bdtr, expit, log_expit

from regrade.stats.intervals import Floats, Ints, Mask

RISK = 0.05
"""The chance that a certified line misses its target."""


def certified(errors: Ints, trials: int, target: float) -> Mask:
    """Learn-then-Test: the lines, strictest first, before the first that fails an exact test."""
    return np.logical_and.accumulate(bdtr(errors, trials, target) <= RISK)


def trials_needed(errors: int, target: float) -> int:
    """The fewest trials in which so many errors still certify the target."""
    trials = np.arange(errors + 1, int(4 * (errors + 1) / target) + 1)
    return int(trials[np.argmax(bdtr(errors, trials, target) <= RISK)])


def simplex_weights(
    values: Floats, truths: Floats, bounds: Sequence[tuple[float, float]]
) -> Floats:
    """Least squares, with weights that sum to 1. `values` has a column for each."""
    gram, pull = values.T @ values / len(truths), values.T @ truths / len(truths)
    found = minimize(
        lambda weights: (
            weights @ gram @ weights - 2 * pull @ weights,
            2 * (gram @ weights - pull),
        ),
        np.full(len(bounds), 1 / len(bounds)),
        jac=True,
        method="SLSQP",
        bounds=bounds,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return np.asarray(found.x)


def logistic(values: Floats, good: Mask) -> Callable[[Floats], Floats]:
    """As scikit-learn's LogisticRegression(C=10), whose import alone takes about a second."""
    inputs, signs = np.column_stack([values, np.ones(len(good))]), np.where(good, 1.0, -1.0)
    ridge = np.append(np.full(values.shape[1], 1 / 10), 0)

    def loss(slopes: Floats) -> tuple[float, Floats]:
        margins = signs * (inputs @ slopes)
        total = ridge @ slopes**2 / 2 - log_expit(margins).sum()
        return total, ridge * slopes - inputs.T @ (signs * expit(-margins))

    slopes = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    return lambda others: expit(others @ slopes[:-1] + slopes[-1])
