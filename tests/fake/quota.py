"""A server's quota, counted in each of the ways that a real one might be."""

from collections import deque

RESIDUE = 1e-6
"""Sums of floats must not refuse a request that fits exactly."""


class Bucket:
    """Refills steadily, and holds one window's worth."""

    def __init__(self, window_s):
        self.window_s, self.used, self.at = window_s, 0.0, 0.0

    def wait_s(self, amount, rate, now):
        self.used, self.at = max(0.0, self.used - (now - self.at) * rate), now
        excess = self.used + amount - rate * self.window_s
        return excess / rate if excess > RESIDUE else 0.0

    def charge(self, amount, now):
        self.used += amount


class FixedWindow:
    """Forgets everything at each multiple of the window."""

    def __init__(self, window_s):
        self.window_s, self.used, self.ends = window_s, 0.0, 0.0

    def wait_s(self, amount, rate, now):
        if now >= self.ends:
            self.used, self.ends = 0.0, (now // self.window_s + 1) * self.window_s
        excess = self.used + amount - rate * self.window_s
        return max(self.ends - now, RESIDUE) if excess > RESIDUE else 0.0

    def charge(self, amount, now):
        self.used += amount


class SlidingWindow:
    """Remembers each request for exactly one window."""

    def __init__(self, window_s):
        self.window_s, self.used, self.charges = window_s, 0.0, deque()

    def wait_s(self, amount, rate, now):
        while self.charges and self.charges[0][0] <= now:
            self.used -= self.charges.popleft()[1]
        excess, free_at = self.used + amount - rate * self.window_s, now
        for expires, charged in self.charges:
            if excess <= RESIDUE:
                break
            excess, free_at = excess - charged, expires
        return free_at - now

    def charge(self, amount, now):
        self.used += amount
        self.charges.append((now + self.window_s, amount))


COUNTERS = {"bucket": Bucket, "fixed": FixedWindow, "sliding": SlidingWindow}


class Quota:
    """Limits on requests and tokens. A rate of None is no limit, and either may change mid-run."""

    def __init__(self, requests_per_s=None, tokens_per_s=None, counting="bucket", window_s=1.0):
        self.requests_per_s = requests_per_s
        self.tokens_per_s = tokens_per_s
        self.window_s = window_s
        self._requests = COUNTERS[counting](window_s)
        self._tokens = COUNTERS[counting](window_s)

    def admit(self, tokens, now):
        """Charge a request and return 0.0, or charge nothing and return the seconds to wait."""
        limits = [
            (counter, amount, rate)
            for counter, amount, rate in (
                (self._requests, 1, self.requests_per_s),
                (self._tokens, tokens, self.tokens_per_s),
            )
            if rate is not None
        ]
        # A request larger than a whole window's worth is let in when nothing else is counted.
        waits = [
            counter.wait_s(min(amount, rate * self.window_s), rate, now)
            for counter, amount, rate in limits
        ]
        if any(waits):
            return max(waits)
        for counter, amount, _ in limits:
            counter.charge(amount, now)
        return 0.0
