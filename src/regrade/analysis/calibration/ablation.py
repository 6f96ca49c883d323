"""Is the composite worth it? Its parts and some simpler rules, on groups that none learnt from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress
from typing import Literal

import numpy as np

from regrade.analysis.table import DEVELOPMENT, Column, Table
from regrade.decide.values import DIGITS
from regrade.stats.agreement import auc, auc_gain
from regrade.stats.fitting import logistic
from regrade.stats.intervals import Estimate, Floats, mean
from regrade.suite.policy import key_for

Kind = Literal["composite", "baseline", "alone", "without"]
_FEWEST_OF_EACH = 5


@dataclass(frozen=True)
class Variant:
    kind: Kind
    name: str
    auc: Estimate | None
    gain: Estimate
    """Its AUC less the composite's."""
    brier: Estimate | None
    changed: float
    """The share of results that it would put in another band."""


@dataclass(frozen=True)
class Ablation:
    cases: int
    """Held out: those of the calibration and test parts."""
    lacking: list[str]
    """What these cases all lack. Each such pattern is a different score, and this the commonest."""
    best_single: str
    """Chosen on the development part, where the logistic regression is fitted too."""
    worth_it: bool | None
    """Whether the composite ranks better than that question. None: the labels cannot tell."""
    variants: list[Variant]


def components(table: Table) -> dict[str, Floats]:
    """What the composite is made of: a column for each key of the weights, or else each gate."""
    policy, members = table.suite.policy, dict[str, list[Column]]()
    for name, column in chain(table.values.items(), _imputed(table)):
        if policy.weights:
            key = key_for(name, policy.weights)
        elif name in table.questions[name].rules.gates:
            usual = name in table.suite.questions or 2 * len(column) > len(table)
            key = name if usual else key_for(name, policy.gates) or "own questions"
        else:
            key = None
        if key is not None:
            members.setdefault(key, []).append(column)
    return {key: _joined(table, columns) for key, columns in members.items()}


def ablation(table: Table) -> Ablation | None:
    """None with one component, or with too few labels of either kind on a side of the split."""
    policy = table.suite.policy
    parts = {key: part for key, part in components(table).items() if policy.weights.get(key, 1)}
    usable, good = (table.label >= 0) & ~np.isnan(table.composite), table.label == 1
    if not (parts and usable.any()):
        return None
    present = ~np.isnan(np.column_stack(list(parts.values())))
    commonest = np.frombuffer(Counter(map(bytes, present[usable])).most_common(1)[0][0], bool)
    usable &= (present == commonest).all(axis=1)
    names = list(compress(parts, commonest))
    if len(names) < 2:
        return None
    columns = np.column_stack([parts[name] for name in names])
    learn, held = usable & (table.part == DEVELOPMENT), usable & (table.part != DEVELOPMENT)
    if any(table.cases(a & b) < _FEWEST_OF_EACH for a in (learn, held) for b in (good, ~good)):
        return None

    values, full, groups = columns[held], table.composite[held], table.group[held]
    weights = np.array([policy.weights.get(name, 1) for name in names])

    def without(index: int) -> Floats:
        rest = np.delete(values, index, axis=1)
        if _takes_minimum(table):
            return np.asarray(rest.min(axis=1))
        return np.asarray(np.average(rest, axis=1, weights=np.delete(weights, index)))

    def variant(kind: Kind, name: str, scores: Floats) -> Variant:
        scores, bands = scores.round(DIGITS), [policy.fail_below, policy.pass_at]
        return Variant(
            kind,
            name,
            auc(scores, good[held], groups),
            auc_gain(scores, full, good[held], groups),
            mean((scores - good[held]) ** 2, groups),
            float((np.digitize(scores, bands) != np.digitize(full, bands)).mean()),
        )

    ranked = [auc(column, good[learn], table.group[learn]) for column in columns[learn].T]
    best = int(np.argmax([found.value for found in ranked if found]))
    single = variant("baseline", "best single question", values[:, best])
    variants = [
        variant("composite", "composite", full),
        single,
        variant("baseline", "equal weights", values.mean(axis=1)),
        variant("baseline", "minimum", values.min(axis=1)),
        variant("baseline", "logistic regression", logistic(columns[learn], good[learn])(values)),
        *(variant("alone", name, values[:, index]) for index, name in enumerate(names)),
        *(variant("without", name, without(index)) for index, name in enumerate(names)),
    ]
    worth_it = True if single.gain.high < 0 else False if single.gain.low > -0.01 else None
    lacking = [key for key in policy.weights or parts if policy.weights.get(key, 1)]
    lacking = [key for key in lacking if key not in names]
    return Ablation(table.cases(held), lacking, names[best], worth_it, variants)


def _imputed(table: Table) -> Iterator[tuple[str, Column]]:
    policy = table.suite.policy
    for pattern, column in table.patterns.items() if policy.weights else ():
        for name in pattern:
            key = key_for(name, policy.missing)
            if key is not None and (value := policy.missing[key].impute) is not None:
                yield name, Column(column.rows.tolist(), [value] * len(column))


def _takes_minimum(table: Table) -> bool:
    return table.suite.policy.combiner == "minimum" or not table.suite.policy.weights


def _joined(table: Table, columns: list[Column]) -> Floats:
    rows = np.concatenate([column.rows for column in columns])
    values = np.concatenate([column.values for column in columns])
    joined = np.full(len(table), np.nan)
    if _takes_minimum(table):
        np.fmin.at(joined, rows, values)
    else:
        counts = np.bincount(rows, minlength=len(table))
        np.divide(np.bincount(rows, values, len(table)), counts, out=joined, where=counts > 0)
    return joined
