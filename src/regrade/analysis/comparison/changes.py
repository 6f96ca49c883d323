"""Whether a case changed by more than the judge's noise. Compare, replay and drift all ask here."""

from enum import IntEnum

import numpy as np

from regrade.analysis.comparison.findings import MeasuredNoise
from regrade.analysis.comparison.pairing import Pairs, same_key, same_keys
from regrade.analysis.comparison.runs import changed_suite_layers
from regrade.core.cause import Cause, CauseCode
from regrade.decide.values import DIGITS
from regrade.store.column_types import Ints, ListColumn, Mask
from regrade.store.columns import UNGRADED, Columns
from regrade.suite.policy import key_for
from regrade.suite.schema import POLICY_LAYERS, Suite

USUAL_BAND = 0.05
"""99% of the hosted judge's answers stay this close when it is asked again."""
WIDEST_BAND = 0.25
"""A judge that answers 0 or 1, and sometimes changes its mind, would otherwise excuse any flip."""
_FEWEST_MOVES = 100

_DECIDING = {
    CauseCode.GATE_FAILED: {CauseCode.GATE_FAILED},
    CauseCode.VETO: {CauseCode.VETO},
    CauseCode.COMPOSITE_FAILED: {CauseCode.WEIGHTED_LOW, CauseCode.GATE_LOW},
    CauseCode.COMPOSITE_LOW: {CauseCode.WEIGHTED_LOW, CauseCode.GATE_LOW},
    CauseCode.GATE_LOW: {CauseCode.GATE_LOW, CauseCode.LOW_CONFIDENCE},
    CauseCode.LOW_CONFIDENCE: {CauseCode.LOW_CONFIDENCE},
}
"""For each first cause that comes from a value, the causes that name the questions behind it."""
FROM_VALUES = frozenset({*_DECIDING, CauseCode.WEIGHTED_LOW, CauseCode.IMPUTED})
"""The causes that can come and go when only a value or a confidence moves."""
_FROM_FACTS = [
    code
    for code in CauseCode
    if code not in {*FROM_VALUES, CauseCode.OTHER_MODEL} and Cause(code).absence is None
]


class PairOutcome(IntEnum):
    """What a pair of results shows about its case."""

    SAME = 0
    """The verdict is the same, or it flipped within the judge's noise."""
    CHANGED = 1
    SHARED = 2
    """Nothing: one run took its answer from the other, so the judge was not asked again."""
    UNGRADED = 3
    """Nothing: one of the two is ungraded."""


class ChangeRule:
    """Says which cases changed between a run under one suite and a run under another."""

    def __init__(self, old: Suite, new: Suite, band: float) -> None:
        layers = changed_suite_layers(old, new)
        self.same_suite = not layers
        self.band = band if POLICY_LAYERS.keys().isdisjoint(layers) else None
        """None if the policies differ. Then every flip is a change."""

    def outcomes(self, pairs: Pairs) -> Ints:
        """The PairOutcome of each pair."""
        outcomes = np.full(len(pairs), PairOutcome.SAME, dtype=np.int64)
        if self.same_suite:  # Between two suites, shared answers make the comparison exact.
            outcomes[pairs.shared_replies > 0] = PairOutcome.SHARED
        changed = np.flatnonzero(pairs.flipped)
        if self.band is not None:
            changed = changed[~_within_noise(pairs.flips, self.band)]
        outcomes[changed] = PairOutcome.CHANGED
        outcomes[~pairs.graded] = PairOutcome.UNGRADED
        return outcomes


def noise_of(columns: Columns) -> MeasuredNoise | None:
    """How a run's later repeats differ from its first. None if it has no repeats."""
    rows = np.flatnonzero((columns.values.sizes > 0) & (columns.verdict != UNGRADED))
    _, firsts, cases = np.unique(columns.case.codes[rows], return_index=True, return_inverse=True)
    first_rows = rows[firsts][cases]
    later = rows != first_rows
    if not later.any():
        return None
    pairs = Pairs(columns.take(first_rows[later]), columns.take(rows[later]))
    moves, band = pairs.values.moves, None
    if len(moves) >= _FEWEST_MOVES:
        band = round(float(np.quantile(moves, 0.99, method="lower")), DIGITS)
    return MeasuredNoise(len(pairs), float(pairs.flipped.mean()), band)


def noise_band(base: MeasuredNoise | None, new: MeasuredNoise | None = None) -> float:
    """How far a value may move by noise alone.

    The new run can only narrow it: a grader that turns noisy must not excuse its own flips.
    """
    band = USUAL_BAND if base is None or base.band is None else min(base.band, WIDEST_BAND)
    return band if new is None or new.band is None else min(band, new.band)


def deciding_causes(columns: Columns) -> Mask:
    """True for each entry of `columns.causes` whose question's value gave the verdict."""
    causes = columns.causes
    counts_under = [
        [code in _DECIDING.get(first, ()) for code, _ in causes.keys] for first in CauseCode
    ]
    numbers = {code: number for number, code in enumerate(CauseCode)}
    code_numbers = np.array([numbers[code] for code, _ in causes.keys], dtype=np.int64)
    first_codes = code_numbers[causes.codes[causes.starts[causes.rows]]]
    return np.array(counts_under, dtype=bool)[first_codes, causes.codes]


def _within_noise(flips: Pairs, band: float) -> Mask:
    """True for each flip in which only values moved, and none that decides it left the band."""
    old, new, values = flips.old, flips.new, flips.values.before
    weights = old.suite.policy.weights
    deciding = values.where(lambda name: weights.get(key_for(name, weights) or ""))
    deciding |= _named_by_causes(values, old) | _named_by_causes(values, new)
    largest = np.full(len(flips), -np.inf)
    np.maximum.at(largest, values.rows[deciding], flips.values.moves[deciding])

    # A Score's confidence can collapse, and take a pass away, while its value stays.
    crossed = old.has_cause(CauseCode.LOW_CONFIDENCE) != new.has_cause(CauseCode.LOW_CONFIDENCE)
    confidence_moves = np.abs(new.margins["confidence"] - old.margins["confidence"])
    largest[crossed] = np.maximum(largest, confidence_moves)[crossed]

    small: Mask = np.isfinite(largest) & (largest.round(DIGITS) <= band)
    small &= same_key(old.paths, new.paths)
    small &= old.has_cause(*_FROM_FACTS) == new.has_cause(*_FROM_FACTS)
    small &= (values.sizes == old.values.sizes) & (values.sizes == new.values.sizes)
    small &= same_keys(old.gaps, new.gaps)
    return small & ~flips.questions_differ(small, lambda a, b: sorted(a.shape) != sorted(b.shape))


def _named_by_causes(values: ListColumn[str], side: Columns) -> Mask:
    """True for each entry of `values` whose question gave this side's verdict."""
    causes, width = side.causes, len(values.keys)
    codes = [values.code_of.get(question or "", -1) for _, question in causes.keys]
    questions = np.array(codes, dtype=np.int64)[causes.codes]
    named = (causes.rows * width + questions)[deciding_causes(side) & (questions >= 0)]
    return np.isin(values.rows * width + values.codes, named)
