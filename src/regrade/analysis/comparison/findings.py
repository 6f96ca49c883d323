"""What `compare` finds. Every share and change is from 0 to 1, and a change is new minus base."""

from dataclasses import asdict, dataclass
from typing import Any

from regrade.analysis.comparison.attribution import Attribution
from regrade.analysis.comparison.pairing import Noise
from regrade.analysis.comparison.regression import Conclusion


@dataclass(frozen=True)
class Side:
    """One of the two runs."""

    run: str
    model: str | None
    cases: int
    finished: bool
    stopped: str | None
    requests: int
    cost_usd: float
    tokens_per_case: float | None
    """This and the latencies are over the pairs, so that the two sides are alike."""
    latency_p50_ms: float | None
    latency_p95_ms: float | None
    noise: Noise | None
    """None without repeats."""


@dataclass(frozen=True)
class Changed:
    """The flips that noise does not explain. The conclusion rests on these."""

    cases: int
    share: float | None
    low: float
    high: float
    noise_band: float | None
    """None when the policies differ, so that every flip counts."""


@dataclass(frozen=True)
class Flips:
    total: int
    pass_to_fail: int
    fail_to_pass: int
    lost_pass: int
    """From pass to any other verdict."""
    gained_pass: int
    stricter: int
    laxer: int
    direction_p_value: float
    """The sign test of stricter against laxer."""


@dataclass(frozen=True)
class Shift:
    """A mean over pairs, with the 95% interval and the p-value of its change."""

    name: str
    pairs: int
    before: float
    after: float
    change: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Slice:
    tag: str
    value: str
    pairs: int
    flips: int
    changed: int
    pass_rate_before: float
    pass_rate_after: float


@dataclass(frozen=True)
class Mover:
    case: str
    before: str
    after: str
    changed: bool
    question: str | None
    """The one whose value moved most."""
    value_before: float | None
    value_after: float | None


@dataclass(frozen=True)
class LeftOut:
    """Cases that are in no pair."""

    reason: str
    cases: int
    examples: list[str]


@dataclass(frozen=True)
class Sample:
    """A replay that stopped early. The bounds hold for all of the base's cases."""

    cases: int
    of: int
    seed: int


@dataclass(frozen=True)
class Comparison:
    conclusion: Conclusion
    exit_status: int
    margin: float
    doubts: list[str]
    """Why it cannot tell, and what would settle it."""
    base: Side
    new: Side
    sample: Sample | None
    pairs: int
    """Cases that both runs graded, at repeat 0 and before any label."""
    ungraded: int
    unmatched: int
    left_out: list[LeftOut]
    edited: int
    """Pairs that have one id, and other evidence, checks or questions of their own."""
    reused: int
    """Pairs that share an answer."""
    changed: Changed
    table: dict[str, dict[str, int]]
    """Pairs, by the base's verdict and then the new one."""
    flips: Flips
    p_value: float
    """The exact McNemar test on pass against not pass."""
    pass_rate: Shift | None
    attribution: Attribution
    questions: list[Shift]
    """Largest change first, with Holm's correction on the p-values."""
    labels: list[Shift]
    """Agreement, false passes and false fails, over the labelled pairs that each concerns."""
    slices: list[Slice]
    """Highest changed share first."""
    movers: list[Mover]
    notes: list[str]
    stopped: str | None = None
    """What cut a replay short, such as a rejected key or the cost cap."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
