"""The only comparisons of a value with a threshold. Each takes a number or a NumPy array."""

from typing import Any, TypeVar

from regrade.decide.values import rounded

_Values = TypeVar("_Values", bound=Any)


def misses(value: _Values, threshold: float) -> Any:
    """True where the value is under the threshold. A value that equals it reaches it."""
    return value < threshold


def veto_margin(value: _Values, review_at: float) -> _Values:
    """How far the probability of the harm, which is one minus the value, is under the veto's."""
    margin: _Values = value - rounded(1 - review_at)
    return margin


def veto_fires(value: _Values, review_at: float) -> Any:
    """True where the probability of the harm is at or over the veto's threshold."""
    return veto_margin(value, review_at) <= 0


def narrower(margin: float | None, value: float, threshold: float) -> float | None:
    """The smaller of a margin so far and this value's margin. See `Margins` on a value of 1."""
    if value >= 1:
        return margin
    own = value - threshold
    return own if margin is None or own < margin else margin
