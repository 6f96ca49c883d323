"""How fast to send: at the ceilings, or at the quota that 429s reveal beneath them.

The server's counter is full whenever it refuses. So what it accepted between two refusals, over
the time between them, is the quota, however it counts. The pace is set to that, and then rises,
slowly at first and ever faster, until the next refusal measures it again.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

from regrade.schedule.bucket import Bucket
from regrade.schedule.limits import Limits

MEMORY_S = 8.0
SHORTEST_SPAN_S = 0.8
"""A server that counts by the second accepts any pace for part of one."""
FEWEST_REQUESTS = 10

RISE_S = 14.0
"""With no refusal, the pace is up 2% after a quarter of this time and 170% after all of it."""
LONE_RISE_S = 3.5
"""A lone refusal may be chance, so the pace that follows from it is soon put to the test."""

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
        self.requests.forfeit_slack()
        self.paused_until = 0.0
        self._history: deque[Sent] = deque()
        self._binding = self.requests
        self._measured_per_s = math.inf
        self._measured_at = -math.inf
        self._risen = 0.0
        self._rise_s = RISE_S
        self._token_odds = 1.0
        self._blocked_since = math.inf
        self._blocked_until = -math.inf

    def forfeit_slack(self) -> None:
        self.requests.forfeit_slack()
        self.tokens.forfeit_slack()

    def sent(self, now: float, tokens: float) -> Sent:
        history = self._history
        history.append(sent := Sent(now, tokens))
        while history[0].at < now - MEMORY_S:
            history.popleft()
        return sent

    def accepted(self, sent: Sent) -> None:
        bucket = self._binding
        if bucket.is_slowed:
            # Time counts as it is used, so an idle run earns no pace that it has not tried.
            used_s = (sent.tokens if bucket is self.tokens else 1) / bucket.rate_per_s
            self._risen += min(used_s, 0.5) / self._rise_s
            bucket.set_rate(self._measured_per_s * math.exp(self._risen**3))

    def refused(self, sent: Sent, now: float, retry_after_s: float | None) -> None:
        sent.refused = True
        self.forfeit_slack()
        previous = next((other for other in reversed(self._history) if other.at < sent.at), None)
        if previous is None:
            self._blocked_since = sent.at
        elif not previous.refused:
            self._blocked_since = sent.at
            if sent.at > self._measured_at + 0.05:
                self._measure(sent)
        # While all are refused, a window is spent: ask ever less often whether it has reopened.
        pause_s = min((sent.at - self._blocked_since) / 2, LONGEST_PAUSE_S)
        if pause_s > 0.1:
            self._blocked_until = sent.at
        # A server may round its advice up to a second, which the other requests need not lose.
        self.paused_until = max(self.paused_until, now + max(pause_s, (retry_after_s or 0) - 1))

    def _measure(self, refused: Sent) -> None:
        before = [sent for sent in self._history if sent.at < refused.at]
        # A span across a spent window would count the wait, and miss the burst that caused it.
        reopenings = (
            after.at
            for sent, after in pairwise(before)
            if sent.refused and not after.refused and after.at > self._blocked_until
        )
        start = next(reopenings, math.inf)
        if start <= refused.at - SHORTEST_SPAN_S:
            self._rise_s = RISE_S
        elif self._measured_per_s < math.inf or len(before) >= FEWEST_REQUESTS:
            start, self._rise_s = min(refused.at - 1, before[-1].at), LONE_RISE_S
        else:
            return
        sizes = [sent.tokens for sent in before if sent.at >= start and not sent.refused]
        tokens, span_s = max(sum(sizes), 1), refused.at - start
        by_tokens = self._tokens_bind(refused.tokens, tokens / len(sizes))
        self._binding, other, accepted = (
            (self.tokens, self.requests, tokens)
            if by_tokens
            else (self.requests, self.tokens, len(sizes))
        )
        self._measured_per_s = min(accepted / span_s, self._binding.rate_per_s)
        self._binding.set_rate(self._measured_per_s)
        other.set_rate(math.inf)
        self._measured_at, self._risen = refused.at, 0.0

    def _tokens_bind(self, refused_tokens: float, mean_tokens: float) -> bool:
        """A token limit refuses a request in proportion to its size. A request limit does not."""
        self._token_odds = min(max(self._token_odds * refused_tokens / mean_tokens, 0.01), 100)
        return self._token_odds * min(max(mean_tokens / BALANCED_TOKENS, 0.5), 2) > 1
