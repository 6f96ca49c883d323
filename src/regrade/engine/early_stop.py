"""Stopping a replay as soon as a random sample decides its comparison."""

from collections.abc import Iterator

import numpy as np

from regrade.analysis.comparison import regression
from regrade.analysis.comparison.changes import ChangeRule, noise_band, noise_of
from regrade.analysis.comparison.pairing import Pairs, first_repeats
from regrade.core.case import Case
from regrade.core.random_order import random_order
from regrade.core.verdict import Verdict
from regrade.engine.sampling import Sampler
from regrade.store.column_types import Ints
from regrade.store.columns import Columns, columns_of
from regrade.store.evidence import Evidence
from regrade.store.reader import AuditLog
from regrade.store.run import Run


class ReplaySampler(Sampler):
    """Samples a stored run's cases, until their new verdicts decide whether the grader changed."""

    def __init__(self, base: Run, evidence: Evidence, margin: float, seed: int) -> None:
        with_repeats = columns_of(base)
        self._base = first_repeats(with_repeats)
        super().__init__(seed, len(self._base))
        self._evidence, self._margin = evidence, margin
        self._rule = ChangeRule(base.suite, base.suite, noise_band(noise_of(with_repeats)))
        self._order = random_order(self._base.case.keys, seed)
        self._outcomes: Ints = np.empty(0, dtype=np.int64)
        self._verdict_table: Ints = np.zeros((len(Verdict), len(Verdict)), dtype=np.int64)

    def ids(self) -> Iterator[str]:
        return iter(self._order)

    def case(self, name: str) -> Case:
        return self._evidence.case_to_grade(self._base.result(self._base.case.code_of[name]))

    def decides(self, log: AuditLog, latest: list[str]) -> bool:
        rows = np.array([self._base.case.code_of[name] for name in latest], dtype=np.int64)
        new = Columns.from_results((log.results_of(name)[0] for name in latest), self._base.suite)
        pairs = Pairs.by_id(self._base.take(rows), new)
        self._outcomes = np.concatenate([self._outcomes, self._rule.outcomes(pairs)])
        self._verdict_table += pairs.verdict_table
        bounds = regression.sample_bounds(self._outcomes, np.arange(self.drawn), self.size)
        flips = regression.count_flips(self._verdict_table)
        return regression.conclude(bounds, flips, self._margin) != "cannot_tell"
