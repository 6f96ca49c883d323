"""How fast to send: at the ceilings, or at the quota that 429s reveal beneath them.

The server's counter is full whenever it refuses. So what it accepted between two refusals, over
the time between them, is the quota, however it counts. The pace is set to that, and then rises,
slowly at first and ever faster, until the next refusal measures it again.
"""

import math
from collections import deque
from dataclasses import dataclass

from regrade.schedule.bucket import Bucket
from regrade.schedule.limits import Limits

MEMORY_S = 8.0
SHORTEST_SPAN_S = 0.9
"""A server that counts by the second shows its quota only over about that long."""

RISE_S = 12.0
"""With no refusal, the pace is up 2% after a quarter of this time and 170% after all of it."""

LONGEST_PAUSE_S = 1.0
BALANCED_TOKENS = 2000
"""The request size at which either limit is as likely to bind, going by published quotas."""


@dataclass(slots=True)
class Sent:
    at: float
    tokens: float
    refused: bool = False


class Pace:
    def __init__(self, limits: Limits) -> None:
        self.requests = Bucket("request quota", limits.rpm and limits.rpm / 60)
        self.tokens = Bucket("token quota", limits.tps)
        self.paused_until = 0.0
        self.must_drain = True
        self.found: tuple[float, float] | None = None
        """Requests and tokens a second, as last measured."""
        self._history: deque[Sent] = deque()
        self._binding: Bucket | None = None
        self._quota_per_s = math.inf
        self._risen_s = 0.0
        self._token_odds = 1.0
        self._measured_at = -math.inf
        self._blocked_since = math.inf
        self._accepted_at = -math.inf

    def sent(self, now: float, tokens: float) -> Sent:
        history = self._history
        while history and history[0].at < now - MEMORY_S and len(history) > 16:
            history.popleft()
        history.append(sent := Sent(now, tokens))
        return sent

    def accepted(self, sent: Sent) -> None:
        self._accepted_at = max(self._accepted_at, sent.at)
        if (bucket := self._binding) is None:
            return
        # Time counts only as it is used, so an idle or slow run earns no pace that it never tried.
        amount = sent.tokens if bucket is self.tokens else 1
        self._risen_s += min(amount / bucket.rate_per_s, 0.25)
        rate = self._quota_per_s * math.exp((self._risen_s / RISE_S) ** 3)
        bucket.rate_per_s = min(rate, bucket.ceiling_per_s)
        if rate >= bucket.ceiling_per_s:
            self._binding = None

    def refused(self, sent: Sent, now: float, retry_after_s: float | None) -> None:
        sent.refused = self.must_drain = True
        before = [earlier for earlier in self._history if earlier.at < sent.at]
        if before and not before[-1].refused:
            self._blocked_since = sent.at
            if sent.at > self._measured_at:
                self._measured_at = sent.at
                self._measure(before, sent)
        self._blocked_since = min(self._blocked_since, sent.at)
        # While all are refused, a window is spent: ask ever less often whether it has reopened.
        pause_s = min((sent.at - self._blocked_since) / 2, LONGEST_PAUSE_S)
        # A server may round its advice up to a second, which the other requests need not lose.
        self.paused_until = max(self.paused_until, now + max(pause_s, (retry_after_s or 0) - 1))

    def _measure(self, before: list[Sent], refused: Sent) -> None:
        since = refused.at - SHORTEST_SPAN_S
        full = (b.at for a, b in zip(before, before[1:]) if b.refused and not a.refused)
        first = next(full, math.inf)
        start = first if first <= since else min(refused.at - 1, before[-1].at)
        sizes = [sent.tokens for sent in before if sent.at >= start and not sent.refused]
        span_s, tokens = refused.at - start, max(sum(sizes), 1)
        self.found = (len(sizes) / span_s, tokens / span_s)

        # A token limit refuses a request in proportion to its size, and a request limit does not.
        mean = tokens / len(sizes)
        self._token_odds = min(max(self._token_odds * refused.tokens / mean, 0.01), 100)
        by_tokens = self._token_odds * min(max(mean / BALANCED_TOKENS, 0.5), 2) > 1
        for bucket in (self.requests, self.tokens):
            bucket.rate_per_s = bucket.ceiling_per_s
        self._binding = self.tokens if by_tokens else self.requests
        self._quota_per_s, self._risen_s = self.found[by_tokens], 0.0
        self._binding.rate_per_s = min(self._quota_per_s, self._binding.ceiling_per_s)
