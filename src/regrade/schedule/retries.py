"""What follows a failure: whose fault it was, how long to wait, and when to stop trying."""

import math
from collections import deque
from dataclasses import dataclass
from random import Random

from regrade.core.request import Failure, Remedy
from regrade.schedule.deadlines import TIMED_OUT

STRIKES = 10
"""A request is given up after so many failures that were neither a 429 nor in an outage."""
TIMEOUT_STRIKES = 3
FIRST_DELAY_S = 0.2
LONGEST_DELAY_S = 5.0
LONGEST_OUTAGE_DELAY_S = 20.0

SHUNNED_REFUSALS = 20
SHUNNED_S = 90.0
"""A request that is refused for longer than a spent minute, while others are not, is given up."""

OUTAGE_REQUESTS = 3
OUTAGE_S = 1.0

PATIENCE_S = 180.0
FIRST_PATIENCE_S = 22.0
"""For a judge that has never answered, where a wrong address is likelier than an outage."""


@dataclass(slots=True)
class Attempts:
    """When a request was last sent, and how it has failed so far."""

    sent_at: float = 0.0
    errors: int = 0
    timeouts: int = 0
    refusals: int = 0
    refused_since: float = math.inf
    strikes: int = 0


class Retries:
    def __init__(self, seed: int | None) -> None:
        self._random = Random(seed)
        self._worked_at = -math.inf
        """When the latest request to get an answer was sent."""
        self._first_errors = deque([-math.inf], maxlen=OUTAGE_REQUESTS)
        """When the latest requests to fail for the first time were sent."""
        self._failing_since = self._erring_since = math.inf
        self._welcome = 0.6
        """The share of recent requests that the judge answered without a 429."""

    def in_outage(self, now: float) -> bool:
        """Whether the judge is at fault: several new requests failed, and no later one worked."""
        return now - self._erring_since >= OUTAGE_S and min(self._first_errors) > self._worked_at

    def answered(self, attempts: Attempts) -> None:
        self._worked_at = max(self._worked_at, attempts.sent_at)
        if not attempts.refusals:
            self._welcome += (1 - self._welcome) / 4
        self._failing_since = self._erring_since = math.inf

    def failed(self, attempts: Attempts, failure: Failure, now: float) -> None:
        self._failing_since = min(self._failing_since, now)
        if failure.remedy is Remedy.SLOW_DOWN:
            self._refused(attempts, now)
        else:
            self._erred(attempts, failure, now)
        if attempts.strikes >= STRIKES:
            # Those failures were this request's own, and say nothing against the judge.
            self._failing_since = math.inf

    def _refused(self, attempts: Attempts, now: float) -> None:
        if not attempts.refusals:
            attempts.refused_since = now
            self._welcome -= self._welcome / 4
        attempts.refusals += 1
        for_long = now - attempts.refused_since > SHUNNED_S
        hopeless = attempts.refusals >= SHUNNED_REFUSALS or now - self._worked_at > SHUNNED_S
        if for_long and hopeless and self._welcome > 0.5:
            attempts.strikes = STRIKES

    def _erred(self, attempts: Attempts, failure: Failure, now: float) -> None:
        self._erring_since = min(self._erring_since, now)
        if not attempts.errors:
            self._first_errors.append(attempts.sent_at)
        attempts.errors += 1
        attempts.timeouts += failure is TIMED_OUT
        if not self.in_outage(now):
            attempts.strikes += TIMEOUT_STRIKES if failure is TIMED_OUT else 1

    def reason_to_stop(self, failure: Failure, now: float) -> str | None:
        cause = failure.cause.rstrip(".")
        if (wait_s := failure.retry_after_s or 0) > PATIENCE_S:
            return f"The judge asks for a wait of {wait_s:,.0f} s ({cause}). Resume after that."
        if (failing_s := now - self._failing_since) > PATIENCE_S:
            return (
                f"No request has succeeded for {failing_s:.0f} s ({cause}). "
                "Resume when the judge is answering again."
            )
        never_worked = self._worked_at == -math.inf and failure.remedy is Remedy.RETRY
        if never_worked and now - self._erring_since > FIRST_PATIENCE_S:
            return (
                f"The judge has not answered any request ({cause}). "
                "Check --base-url and the network, or raise --timeout for a slow judge."
            )
        return None

    def delay_s(self, attempts: Attempts, failure: Failure, now: float) -> float:
        count = attempts.refusals if failure.remedy is Remedy.SLOW_DOWN else attempts.errors
        longest_s = LONGEST_OUTAGE_DELAY_S if self.in_outage(now) else LONGEST_DELAY_S
        delay_s = min(FIRST_DELAY_S * 2.0 ** min(count - 1, 10), longest_s)
        return max(delay_s * self._random.uniform(0.5, 1), failure.retry_after_s or 0)
