"""Simulated labels and values, in groups and with repeats, whose true figures are known."""

import numpy as np
from scipy.special import expit

from regrade.stats.agreement import auc, kappa
from regrade.stats.intervals import mean


def world(rng, groups, size=4, repeats=5, skill=2.0, pass_rate=0.6):
    """Groups differ in size, in how often they are good, and in how hard they are to judge."""
    group = np.repeat(np.arange(groups), rng.geometric(1 / size, groups))
    chance = rng.beta(2 * pass_rate, 2 * (1 - pass_rate), groups)
    good = rng.random(len(group)) < chance[group]
    logit = np.where(good, skill, -skill) + rng.normal(0, 1.2, groups)[group]
    logit += rng.normal(0, 1, len(group))
    group, good, logit = (np.repeat(each, repeats) for each in (group, good, logit))
    return expit(logit + rng.normal(0, 0.1, len(logit))).round(2), good, group


def figures(values, good, group):
    passed, failed = values >= 0.9, values < 0.5
    decided = passed | failed
    return {
        "false_pass": mean(passed[~good], group[~good]),
        "false_fail": mean(failed[good], group[good]),
        "review_share": mean(~decided, group),
        "agreement": mean((passed == good)[decided], group[decided]),
        "kappa": kappa(good[decided].astype(int), passed[decided].astype(int), group[decided]),
        "brier": mean((values - good) ** 2, group),
        "auc": auc(values, good, group),
    }


def coverage(trials, groups, **shape):
    """For each figure, the share of trials whose interval holds the truth."""
    rng = np.random.default_rng(0)
    truths = figures(*world(rng, 100_000, **shape | {"repeats": 1}))
    found = [figures(*world(rng, groups, **shape)) for _ in range(trials)]
    return {
        name: np.mean([f[name].low <= truth.value <= f[name].high for f in found if f[name]])
        for name, truth in truths.items()
    }
