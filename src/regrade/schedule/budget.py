"""Tokens: what a request is likely to cost, what it might cost, and what the run has paid."""

import math

from regrade.core.request import Failure, Remedy
from regrade.schedule.limits import Limits

MARGIN = 2.0
"""An estimate can be this many times too low."""
_OVER_THE_WORST = 1.25
ORDINARY_RATIO = MARGIN / _OVER_THE_WORST
"""A bill of up to this many times its estimate does not widen the margin."""
MEMORY = 0.98
"""The weight that earlier replies keep, with each new reply, in the correction of estimates."""

INTERRUPTED = Failure(Remedy.STOP, "the run was interrupted")


def may_be_billed(failure: Failure) -> bool:
    """Return True if the judge may have done the work, although no usable answer arrived."""
    if failure.status is not None:
        return 200 <= failure.status < 300
    return failure is INTERRUPTED or (failure.was_sent and failure.remedy is Remedy.RETRY)


class Budget:
    def __init__(self, limits: Limits, spent_tokens: int, worst_ratio: float = 0) -> None:
        self.tokens_per_estimate = max(1.0, worst_ratio)
        """What the judge reported for recent requests, divided by their estimates."""
        self.reserved_tokens = 0
        """The estimates of the requests in flight."""
        self._limits = limits
        self._spent_tokens = spent_tokens
        self._is_resumed = spent_tokens > 0
        self._reported = self._estimated = 0.0
        self._worst_ratio = worst_ratio

    def allows(self, estimate: int) -> bool:
        """Return True if the cap holds even if this request and all in flight cost the most."""
        cap_usd = self._limits.max_cost_usd
        if cap_usd is None:
            return True
        # Until a reply has shown how good the estimates are, the margin is doubled.
        is_untested = (self.reserved_tokens or self._is_resumed) and not self._reported
        margin = max(2 * MARGIN if is_untested else MARGIN, _OVER_THE_WORST * self._worst_ratio)
        at_most = self._spent_tokens + margin * (self.reserved_tokens + estimate)
        cost_usd = self._limits.cost_usd(at_most)
        return cost_usd is not None and cost_usd <= cap_usd

    def pay(self, estimate: int, reported: int | None) -> int:
        """Count a request that was billed, or may have been, and return its tokens."""
        if reported and estimate:
            self._reported = self._reported * MEMORY + reported
            self._estimated = self._estimated * MEMORY + estimate
            self.tokens_per_estimate = self._reported / self._estimated
            if reported > self._worst_ratio * estimate:
                self._worst_ratio = reported / estimate
        tokens = math.ceil(estimate * self.tokens_per_estimate) if reported is None else reported
        self._spent_tokens += tokens
        return tokens

    def reason_to_stop(self) -> str:
        return (
            f"The next request could pass the cost cap of ${self._limits.max_cost_usd:g} "
            f"(${self._limits.cost_usd(self._spent_tokens):.4g} is spent). "
            "Resume with a higher --max-cost."
        )
