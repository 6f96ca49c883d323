"""Whether 429s are noise: refusals that go on at the same share however slowly the run sends.

Against a quota, slowing down lowers the share refused and leaves the rate accepted as it was.
Against a gateway that sheds load, or a greedy neighbour, it does the opposite.
"""

import math

SAMPLE_REFUSALS = 10
SAMPLE_S = 1.0
SPARSE_S, SPARSE_SHARE = 15.0, 0.25
"""Refusals so few are what runs that share a quota cause each other as their shares drift."""
SLOWER = 0.7
"""The rate accepted must fall this far before slowing down is judged to be in vain."""
ALIKE = 2.0
"""Shares within this factor of each other may differ by chance."""

REGAIN = 1.3
"""The run had begun to slow before the earlier sample was taken."""
MOST_EXCUSES = 12.0
FADING = 0.998
"""With each refusal that is excused, so that slowing down is tried again after a few hundred."""


class Noise:
    def __init__(self) -> None:
        self._excuses = self._excuses_per_reply = 0.0
        self._earlier_per_s = self._earlier_share = 0.0
        self._suspected = False
        self._began = math.inf
        """When the present sample began, if one has."""
        self._replies = self._refusals = 0

    def accepted(self) -> None:
        self._replies += 1
        if self._excuses < MOST_EXCUSES:
            self._excuses += self._excuses_per_reply

    def excuses(self) -> bool:
        """Count a refusal, and say whether it is within the share that no pace avoids."""
        if self._excuses < 1:
            self._excuses_per_reply = 0.0
            self._refusals += 1
            return False
        self._excuses -= 1
        self._excuses_per_reply *= FADING
        self._began = math.inf
        return True

    def pace_to_regain(self, at: float) -> float | None:
        """Requests a second, if slowing has proved vain. Ask as each burst of refusals begins."""
        span_s, replies, refusals = at - self._began, self._replies, self._refusals
        if self._began < math.inf and (refusals < SAMPLE_REFUSALS or span_s < SAMPLE_S):
            return None
        self._began, self._replies, self._refusals = at, 0, 0
        if span_s < 0 or not replies:
            return None
        per_s, share = replies / span_s, refusals / (replies + refusals)
        alike = share / ALIKE < self._earlier_share < share * ALIKE
        sparse = span_s > SPARSE_S and share < SPARSE_SHARE
        if per_s > self._earlier_per_s or not alike or sparse:
            self._earlier_per_s, self._earlier_share, self._suspected = per_s, share, False
            return None
        # Runs that start together on one quota look like this too, but only for a moment.
        if not self._suspected or per_s > SLOWER * self._earlier_per_s:
            self._suspected = True
            return None
        share = (share + self._earlier_share) / 2
        self._excuses, self._excuses_per_reply = MOST_EXCUSES, ALIKE * share / (1 - share)
        per_s, self._earlier_per_s = self._earlier_per_s, 0.0
        return REGAIN * per_s / (1 - share)
