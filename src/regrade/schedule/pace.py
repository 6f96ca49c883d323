"""How fast to send: at the ceilings, or at the quota that 429s reveal beneath them.

The server's counter is full whenever it refuses. So what it accepted between two refusals, over
the time between them, is the quota, however it counts. The pace is set to that, and then rises,
slowly at first and ever faster, until the next refusal measures it again.

Two kinds of refusal reveal no lower quota: noise, and those in a second that our own saved-up time
took over a ceiling. The second kind shows a server that allows no burst, so no more are sent.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise, takewhile

from regrade.schedule.bucket import Bucket
from regrade.schedule.limits import Limits
from regrade.schedule.noise import Noise

MEMORY_S = 8.0
SHORTEST_SPAN_S = 0.8
"""A server that counts by the second accepts any pace for part of one."""
FEWEST_REQUESTS = 10

RISE_S = 14.0
"""With no refusal, the pace is up 3% after half of this time and 170% after all of it."""
LONE_RISE_S = 3.5
"""A lone refusal may be chance, so the pace that follows from it is soon put to the test."""
NEAR_MISS, SMALL_CUT = 0.9, 0.98
"""A refusal may waste a turn, so a measure just under the pace understates the quota."""

SECOND_S = 1.005
"""Requests do not all take the same time to arrive."""
STRICT_S = 120.0
"""Holding each second to the ceilings costs a few percent, so the need for it is tested again."""
STRICT_REQUESTS = range(3, 200)
"""With fewer in a second it would cost too much of the quota, and with more, too much CPU."""

SPENT_REFUSALS = 8
"""Fewer in a row may be chance, and earn only a short pause."""
SHORT_PAUSE_S = 0.1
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
        self._limits = limits
        self._noise = Noise()
        self._strict_until = -math.inf
        self._binding = self.requests
        self._measured_per_s = math.inf
        self._measured_at = -math.inf
        self._risen = 0.0
        self._rise_s = RISE_S
        self._token_odds = 1.0
        self._probe_s = 0.0
        self._spent_at = self._blocked_until = -math.inf

    def forfeit_slack(self) -> None:
        self.requests.forfeit_slack()
        self.tokens.forfeit_slack()

    def crowded_s(self, now: float, tokens: float) -> float:
        """How long a request must wait, once the judge has refused a second that was over-full."""
        if now >= self._strict_until:
            return 0.0
        return self._crowding(reversed(self._history), now, tokens)[1]

    def sent(self, now: float, tokens: float) -> Sent:
        if self._probe_s:
            self.paused_until, self._probe_s = now + self._probe_s, 0.0
        history = self._history
        history.append(sent := Sent(now, tokens))
        while history[0].at < now - MEMORY_S:
            history.popleft()
        return sent

    def accepted(self, sent: Sent) -> None:
        self._noise.accepted()
        bucket = self._binding
        if bucket.is_slowed:
            # Time counts as it is used, so an idle run earns no pace that it has not tried.
            used_s = (sent.tokens if bucket is self.tokens else 1) / bucket.rate_per_s
            self._risen += min(used_s, 2) / self._rise_s
            bucket.set_rate(self._measured_per_s * math.exp(self._risen**5))

    def refused(self, sent: Sent, now: float, retry_after_s: float | None) -> bool:
        """Learn from a 429, and say whether it was a sign of a lower quota."""
        sent.refused = True
        # A server may round its advice up to a second, which the other requests need not lose.
        self.paused_until = max(self.paused_until, now + (retry_after_s or 0) - 1)
        if self._noise.excuses():
            # To rise in spite of refusals would starve other runs on the same quota.
            self._risen = 0.0
            return False
        if self._crowding(self._before(sent.at), sent.at, sent.tokens)[0] in STRICT_REQUESTS:
            self._strict_until = now + STRICT_S
            return False
        self.forfeit_slack()
        streak = list(takewhile(lambda other: other.refused, self._before(sent.at)))
        if streak:
            self._pause(streak, sent, now)
        elif sent.at > self._measured_at + 0.05:
            if per_s := self._noise.pace_to_regain(sent.at):
                self._bind(self.requests, per_s)
            elif sent.at > self._history[0].at:
                self._measure(sent)
        return True

    def _pause(self, streak: list[Sent], refused: Sent, now: float) -> None:
        """While all are refused, a window is spent: ask ever less often whether it has reopened."""
        if len(streak) >= SPENT_REFUSALS:
            self._spent_at = max(self._spent_at, refused.at)
            # The next request goes alone, with time for its refusal to come back.
            self._probe_s = 1.5 * min(now - refused.at, SHORT_PAUSE_S)
        # One refusal that is slow to come back splits a streak, so a recent one counts too.
        is_spent = refused.at < self._spent_at + LONGEST_PAUSE_S
        longest_s = LONGEST_PAUSE_S if is_spent else SHORT_PAUSE_S
        pause_s = min((refused.at - streak[-1].at) / 2, longest_s)
        self.paused_until = max(self.paused_until, now + pause_s)
        if pause_s > SHORT_PAUSE_S:
            self._blocked_until = max(self._blocked_until, refused.at)

    def _crowding(self, earlier: Iterable[Sent], at: float, tokens: float) -> tuple[int, float]:
        """How many requests, with this one, pass a second's ceiling, and for how long they do."""
        rpm, tps = self._limits.rpm or math.inf, self._limits.tps or math.inf
        last_second = takewhile(lambda sent: sent.at > at - SECOND_S, earlier)
        counted = (sent for sent in last_second if not sent.refused)
        for count, sent in enumerate(islice(counted, STRICT_REQUESTS.stop), 1):
            tokens += sent.tokens
            if count >= rpm / 60 or tokens > tps:
                return count + 1, sent.at + SECOND_S - at
        return 0, 0.0

    def _before(self, at: float) -> Iterable[Sent]:
        return dropwhile(lambda sent: sent.at >= at, reversed(self._history))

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
        # A second may hold one small request by chance, so the refused one's size is a floor.
        tokens, span_s = max(sum(sizes), refused.tokens, 1), refused.at - start
        by_tokens = self._tokens_bind(refused.tokens, tokens / len(sizes))
        bucket, accepted = (self.tokens, tokens) if by_tokens else (self.requests, len(sizes))
        pace, measured = bucket.rate_per_s, accepted / span_s
        if measured > NEAR_MISS * pace:
            measured = min(max(measured, SMALL_CUT * pace), pace)
        self._bind(bucket, measured)
        self._measured_at = refused.at

    def _bind(self, binding: Bucket, per_s: float) -> None:
        self._binding, self._measured_per_s, self._risen = binding, per_s, 0.0
        for bucket in (self.requests, self.tokens):
            bucket.set_rate(per_s if bucket is binding else math.inf)

    def _tokens_bind(self, refused_tokens: float, mean_tokens: float) -> bool:
        """A token limit refuses a request in proportion to its size. A request limit does not."""
        self._token_odds = min(max(self._token_odds * refused_tokens / mean_tokens, 0.01), 100)
        return self._token_odds * min(max(mean_tokens / BALANCED_TOKENS, 0.5), 2) > 1
