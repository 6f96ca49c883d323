"""What follows a failure: whose fault it was, how long to wait, and when to stop trying."""

from dataclasses import dataclass
from random import Random

from regrade.core.request import Failure, Remedy

STRIKES = 10
TIMEOUT_STRIKES = 3
FIRST_DELAY_S = 0.2
LONGEST_DELAY_S = 5.0

OUTAGE_REQUESTS = 3
"""When so many new requests fail with no success between them, the fault is the judge's."""

PATIENCE_S = 180.0
FIRST_PATIENCE_S = 22.0
"""For a judge that has never answered, where a wrong address is likelier than an outage."""


@dataclass(slots=True)
class Attempts:
    """One request's failures so far."""

    errors: int = 0
    timeouts: int = 0
    refusals: int = 0
    strikes: int = 0


class Retries:
    def __init__(self, seed: int | None) -> None:
        self._random = Random(seed)
        self._ever_answered = False
        self._failing_since: float | None = None
        self._erring_since: float | None = None
        self._newly_failed = 0

    @property
    def in_outage(self) -> bool:
        return self._newly_failed >= OUTAGE_REQUESTS

    def failing_for_s(self, now: float) -> float:
        return 0.0 if self._failing_since is None else now - self._failing_since

    def answered(self) -> None:
        self._ever_answered = True
        self.forget()

    def forget(self) -> None:
        self._failing_since = self._erring_since = None
        self._newly_failed = 0

    def failed(self, attempts: Attempts, failure: Failure, timed_out: bool, now: float) -> None:
        if self._failing_since is None:
            self._failing_since = now
        if failure.remedy is Remedy.SLOW_DOWN:
            attempts.refusals += 1
            return
        if self._erring_since is None:
            self._erring_since = now
        self._newly_failed += not attempts.errors
        attempts.errors += 1
        attempts.timeouts += timed_out
        if not self.in_outage:
            attempts.strikes += TIMEOUT_STRIKES if timed_out else 1

    def reason_to_stop(self, failure: Failure, now: float) -> str | None:
        cause = failure.cause.rstrip(".")
        if (wait_s := failure.retry_after_s or 0) > PATIENCE_S:
            return f"The judge asks for a wait of {wait_s:,.0f} s ({cause}). Resume after that."
        if (failing_s := self.failing_for_s(now)) > PATIENCE_S:
            return (
                f"No request has succeeded for {failing_s:.0f} s ({cause}). "
                "Resume when the judge is answering again."
            )
        if (
            not self._ever_answered
            and failure.remedy is Remedy.RETRY
            and self._erring_since is not None
            and now - self._erring_since > FIRST_PATIENCE_S
        ):
            return (
                f"The judge has not answered any request ({cause}). "
                "Check --base-url and the network, or raise --timeout for a slow judge."
            )
        return None

    def delay_s(self, attempts: Attempts, failure: Failure, now: float) -> float:
        count = attempts.refusals if failure.remedy is Remedy.SLOW_DOWN else attempts.errors
        longest_s = max(LONGEST_DELAY_S, self.failing_for_s(now) / 4 * self.in_outage)
        delay_s = min(FIRST_DELAY_S * 2.0 ** min(count - 1, 10), longest_s)
        return max(delay_s * self._random.uniform(0.5, 1), failure.retry_after_s or 0)
