"""What was measured of a case, what was decided, and what a person said afterwards."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple

from regrade.core.case import Facts
from regrade.core.question import Questions
from regrade.core.request import Answer

Label = Literal["pass", "fail"]
SAMPLE_TAG, OUTCOME_TAG = "label_sample", "label_outcome"
"""Where a cases file keeps how a label was chosen, and the real outcome."""


class Verdict(StrEnum):
    """From best to worst."""

    PASS = "pass"
    REVIEW = "review"
    UNSCORABLE = "unscorable"
    FAIL = "fail"
    UNGRADED = "ungraded"

    @property
    def held(self) -> bool:
        """Whether the case waits for a person."""
        return self not in (Verdict.PASS, Verdict.FAIL)


SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Absence(StrEnum):
    """Why a question has no value. Each leads to a different verdict."""

    LOST = "lost"
    NO_EVIDENCE = "no_evidence"
    NOT_APPLICABLE = "not_applicable"


class Gap(NamedTuple):
    absence: Absence
    cause: str


class StoredReply(NamedTuple):
    """A judge's reply, as an audit log holds it."""

    offset: int
    origin: str
    """The run and offset where it was first recorded. Copies in other runs keep it."""
    model: str
    state_sha256: str
    repeat: int
    questions: Questions
    answers: dict[str, Answer]
    input_tokens: int
    latency_ms: int


class Part(NamedTuple):
    """The answers that a case takes from one reply."""

    name: str
    """Which piece of the evidence the judge saw. Empty for all of it."""
    reply: StoredReply
    ids: dict[str, str] | None = None
    """From the case's question ids to the reply's. None when it takes them all as they are."""

    @property
    def answers(self) -> dict[str, Answer]:
        answers = self.reply.answers
        return answers if self.ids is None else {k: answers[v] for k, v in self.ids.items()}


class Measurement(NamedTuple):
    """Everything that a verdict is decided from, other than the policy."""

    questions: Questions
    facts: Facts
    parts: list[Part]
    gaps: dict[str, Gap]
    problem: str | None = None


class Reason(NamedTuple):
    says: str
    question: str | None = None
    """The question whose text completes the reason."""


class Decision(NamedTuple):
    verdict: Verdict
    composite: float | None
    reasons: list[Reason]
    values: dict[str, float]
    """Each answered question's value: 0 to 1, and higher is better."""
    missing: list[str]
    """The weighted questions that did not apply. Each such pattern is a different score."""


class Review(NamedTuple):
    """What people have recorded about a case. A later record replaces only what it names."""

    label: Label | None = None
    override: bool = False
    reason: str | None = None
    reviewer: str | None = None
    time: str | None = None
    sample: Literal["queue", "random"] | None = None
    labels: dict[str, Any] = {}  # noqa: RUF012 - never changed in place
    outcome: Label | None = None

    def settle(self, verdict: Verdict) -> Verdict:
        """The verdict after this review. Only an override overturns a fail."""
        if self.label is None or (verdict is Verdict.FAIL and not self.override):
            return verdict
        return Verdict(self.label)


NO_REVIEW = Review()


class Result(NamedTuple):
    """One case and repeat."""

    case: str
    repeat: int
    position: int
    source: str
    state_sha256: str | None
    measurement: Measurement
    decision: Decision
    truth: Label | None = None
    """The label in the cases file. It is for calibration, and releases nothing."""
    review: Review = NO_REVIEW

    @property
    def verdict(self) -> Verdict:
        """The grader's own verdict, which no label changes."""
        return self.decision.verdict

    @property
    def settled(self) -> Verdict:
        return self.review.settle(self.decision.verdict)

    @property
    def composite(self) -> float | None:
        return self.decision.composite

    @property
    def values(self) -> dict[str, float]:
        return self.decision.values

    @property
    def facts(self) -> Facts:
        return self.measurement.facts

    @property
    def label(self) -> Label | None:
        """A reviewer's label if there is one, else the cases file's."""
        return self.review.label or self.truth

    @property
    def reasons(self) -> list[str]:
        where = f"{self.source}: " if self.verdict is Verdict.UNGRADED else ""
        questions = self.measurement.questions
        return [
            where + says if name is None else f"{says} {questions[name].text}"
            for says, name in self.decision.reasons
        ]

    @property
    def explanation(self) -> list[str]:
        """The reasons, after the label if one settled the case."""
        if self.settled is self.verdict:
            return self.reasons
        return [f"Labelled {self.settled}. {self.review.reason or ''}".rstrip(), *self.reasons]
