"""Why a case did not pass, as codes. core/reasons.py turns them into sentences."""

from enum import StrEnum, auto

from msgspec import Struct

from regrade.core.verdict import Verdict


class Absence(StrEnum):
    """Why a question has no value. Each kind leads to a different verdict."""

    LOST = auto()
    """The question should have an answer, but an error prevented it."""
    NO_EVIDENCE = auto()
    """The evidence that the question needs is missing or empty."""
    NOT_APPLICABLE = auto()
    """The question does not apply to this case."""


class CauseCode(StrEnum):
    """The kinds of cause. They are listed in the order of the decision: the first one decides."""

    # The case cannot be read.
    NOT_JSON = auto()
    """The row is not valid JSON."""
    NOT_UTF8 = auto()
    """The row is not UTF-8 text."""
    NOT_AN_OBJECT = auto()
    """The row is JSON, but not an object."""
    BAD_TABLE_ROW = auto()
    """A CSV or TSV row has the wrong number of cells, or a misplaced quote."""
    OVER_A_LIMIT = auto()
    """The row is over a limit, such as its length or its depth of nesting."""
    REPEATED_ID = auto()
    """An earlier case has the same id."""
    INVALID_CASE = auto()
    """A field of the case is wrong, or does not fit the suite."""
    CALL_FAILED = auto()
    """`[fields] error` says that the call that should have made the output failed."""
    EVIDENCE_NOT_FOUND = auto()
    """The case of a stored result was not found in its file."""
    EVIDENCE_CHANGED = auto()
    """The case of a stored result was edited after it was graded."""

    CHECK_FAILED = auto()
    """A check is false."""
    GATE_FAILED = auto()
    """A question's value is under its gate's `fail_below`."""

    # A question lacks its evidence.
    EMPTY_STATE = auto()
    """The whole state is empty."""
    EMPTY_FIELD = auto()
    """A field that the question needs is missing or empty."""
    NO_DIFF = auto()
    """The question has `paths`, but the state contains no diff."""
    NO_EVIDENCE = auto()
    """Evidence is missing. Only results that version 0.1.0 stored have this code."""

    # A question got no answer.
    NO_ANSWER = auto()
    """The judge gave no usable answer."""
    TOO_LONG = auto()
    """The evidence is too long, and the question has no `combine` that allows a split."""
    CANNOT_SPLIT = auto()
    """The evidence is too long, and cannot be split any further."""
    TOO_MANY_PARTS = auto()
    """Splitting the evidence would take too many requests."""
    BAD_CONDITION = auto()
    """The question's `when` gave neither true nor false."""
    NEVER_ASKED = auto()
    """A rescore needs an answer to a question that the run never asked."""
    NO_COMBINE_RULE = auto()
    """The question was answered in parts, but the new suite gives it no `combine`."""

    # A person must see the case, whatever its composite is.
    VETO = auto()
    """The probability of a harm is at or over its veto's `review_at`."""
    SENSITIVE_PATH = auto()
    """The case changes a file that matches `policy.sensitive_paths`."""
    UNKNOWN_PATHS = auto()
    """The policy has sensitive paths, and it is not known which files the case changes."""
    UNREAD_FILE = auto()
    """The case changes a file that the judge cannot read, such as a binary."""
    UNREAD_MEDIA = auto()
    """The state holds a picture, audio or another file that is not text."""

    MISSING_FAILS = auto()
    """A needed question does not apply, and `policy.missing` says "fail"."""
    MISSING_UNSCORABLE = auto()
    """A needed question does not apply, and `policy.missing` says "unscorable" or nothing."""
    MISSING_NEEDS_REVIEW = auto()
    """A needed question does not apply, and `policy.missing` says "review"."""
    NOTHING_APPLIES = auto()
    """No question that could decide the case applies to it."""

    COMPOSITE_FAILED = auto()
    """The composite is under `fail_below`."""
    COMPOSITE_LOW = auto()
    """The composite is under `pass_at`."""
    GATE_LOW = auto()
    """A question's value is under its gate's `pass_at`."""
    LOW_CONFIDENCE = auto()
    """A weighted Score's confidence is under `min_confidence`."""
    OTHER_MODEL = auto()
    """The model that answered is not the one in `policy.calibrated_for`."""

    WEIGHTED_LOW = auto()
    """This question's low value is one reason for the low composite."""
    IMPUTED = auto()
    """The low composite includes a fixed value for a question that does not apply."""

    # Why a question does not apply. By itself that blocks nothing.
    CONDITION_FALSE = auto()
    """The question's `when` is false."""
    OPTIONAL_FIELD_EMPTY = auto()
    """An optional field in the question's `evidence` is empty."""
    NO_MATCHING_PATH = auto()
    """No changed file matches the question's `paths`."""
    NOT_APPLICABLE = auto()
    """The question does not apply. Only results that version 0.1.0 stored have this code."""


ORDER = {code: place for place, code in enumerate(CauseCode)}


def _from_to(first: CauseCode, last: CauseCode) -> frozenset[CauseCode]:
    return frozenset(code for code in CauseCode if ORDER[first] <= ORDER[code] <= ORDER[last])


UNREADABLE = _from_to(CauseCode.NOT_JSON, CauseCode.EVIDENCE_CHANGED)
"""The codes of a case that cannot be graded at all."""
LOST = _from_to(CauseCode.NO_ANSWER, CauseCode.NO_COMBINE_RULE)
"""The codes of a question that should have an answer, and has none."""

_ABSENCES = {
    **dict.fromkeys(_from_to(CauseCode.EMPTY_STATE, CauseCode.NO_EVIDENCE), Absence.NO_EVIDENCE),
    **dict.fromkeys(LOST, Absence.LOST),
    **dict.fromkeys(
        _from_to(CauseCode.CONDITION_FALSE, CauseCode.NOT_APPLICABLE), Absence.NOT_APPLICABLE
    ),
}

VERDICTS = {
    **dict.fromkeys(CauseCode, Verdict.REVIEW),
    **dict.fromkeys(UNREADABLE | LOST, Verdict.UNGRADED),
    CauseCode.CHECK_FAILED: Verdict.FAIL,
    CauseCode.GATE_FAILED: Verdict.FAIL,
    CauseCode.MISSING_FAILS: Verdict.FAIL,
    CauseCode.COMPOSITE_FAILED: Verdict.FAIL,
    CauseCode.MISSING_UNSCORABLE: Verdict.UNSCORABLE,
    CauseCode.NOTHING_APPLIES: Verdict.UNSCORABLE,
}
"""The verdict that each code gives when it is a decision's first cause."""


class Cause(Struct, frozen=True, gc=False, omit_defaults=True):
    """One thing that keeps a case from passing, or a question from having a value."""

    code: CauseCode
    question: str | None = None
    """The id of the question that it concerns, if it concerns one."""
    subject: str | None = None
    """The check, path or model that it concerns. For an unreadable case, its content's hash."""
    value: float | None = None
    """The figure that missed the threshold."""
    threshold: float | None = None
    harm: bool = False
    """True if the question states a harm, so that its value is one minus its answer."""
    part: str = ""
    """The part of split evidence that gave the value."""
    detail: str = ""
    """Text for people, such as a parser's message. No code depends on what it says."""
    uncounted: bool = False
    """True if this unreadable row stands for an unknown number of cases, as in a cut file."""

    @property
    def absence(self) -> Absence | None:
        """The kind of absence, if this says why a question has no value."""
        return _ABSENCES.get(self.code)


BAD_INPUT = frozenset(
    {
        *(CauseCode.NOT_JSON, CauseCode.NOT_UTF8, CauseCode.NOT_AN_OBJECT, CauseCode.BAD_TABLE_ROW),
        *(CauseCode.OVER_A_LIMIT, CauseCode.REPEATED_ID, CauseCode.INVALID_CASE),
    }
)
"""The causes that only a correction to the input can remove."""
