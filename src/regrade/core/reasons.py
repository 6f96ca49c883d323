"""Causes as sentences. The judge writes no rationale, so a reason quotes the question."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from regrade.core.cause import Absence, Cause, CauseCode
from regrade.core.changed_files import UNKNOWN_FORM

MAX_REQUESTS_PER_CASE = 500
"""Evidence that would take more requests than this, for one repeat, is not split or sent."""

_HEADINGS = {
    CauseCode.NOT_JSON: "not JSON",
    CauseCode.NOT_UTF8: "not UTF-8 text (save the file as UTF-8)",
    CauseCode.NOT_AN_OBJECT: "not an object {...}",
    CauseCode.BAD_TABLE_ROW: "the row does not fit the table",
    CauseCode.OVER_A_LIMIT: "over a limit",
    CauseCode.REPEATED_ID: "a repeated id",
    CauseCode.CALL_FAILED: "the call that should have made its output failed",
    CauseCode.EVIDENCE_NOT_FOUND: "its evidence was not found",
    CauseCode.EVIDENCE_CHANGED: "its evidence has changed since it was graded",
    CauseCode.EMPTY_STATE: "The state is empty.",
    CauseCode.NO_DIFF: "The question names paths, and the state holds no diff.",
    CauseCode.TOO_LONG: "too long for the judge, and evidence is never truncated. Give the question"
    ' combine = "all" to judge it in parts, or give it less to read with evidence or paths',
    CauseCode.CANNOT_SPLIT: "too long for the judge, and it cannot be split any further",
    CauseCode.TOO_MANY_PARTS: f"too long: it would be split into over {MAX_REQUESTS_PER_CASE}"
    " requests, which is the limit for one case. Give each question less to read with evidence",
    CauseCode.BAD_CONDITION: "cannot tell whether the question applies",
    CauseCode.NEVER_ASKED: "the run has no answer to this question."
    " `regrade run --reuse` asks only what is new",
    CauseCode.NO_COMBINE_RULE: "it was judged in parts, and now has no `combine`",
    CauseCode.UNKNOWN_PATHS: "The suite has sensitive paths, and it is not clear which files this"
    " case changes. Give it a diff with file headers, or list the files under `paths`.",
    CauseCode.NOTHING_APPLIES: "No question that could decide this case applies to it.",
    CauseCode.CONDITION_FALSE: "its `when` is false",
    CauseCode.NO_MATCHING_PATH: "the change touches none of its paths",
}
_GATE_CODES = {CauseCode.GATE_FAILED, CauseCode.GATE_LOW}
_MISSED = {
    CauseCode.GATE_FAILED: "is under the gate's fail threshold",
    CauseCode.GATE_LOW: "is under the gate's pass threshold",
    CauseCode.WEIGHTED_LOW: "pulls the composite under its pass threshold",
    CauseCode.VETO: "is at or over the veto threshold",
    CauseCode.LOW_CONFIDENCE: "is under the confidence threshold",
    CauseCode.COMPOSITE_FAILED: "is under the fail threshold",
    CauseCode.COMPOSITE_LOW: "is under the pass threshold",
}


class Reason(NamedTuple):
    """One sentence on why a case did not pass."""

    text: str
    question: str | None = None
    """The id of a question whose wording should be quoted after the text."""


def reasons_for(causes: Sequence[Cause], types: dict[str, str]) -> list[Reason]:
    """The causes in words. `types` has the type of each of the case's questions."""
    gated = {c.question for c in causes if c.code in _GATE_CODES}
    reasons: dict[Reason, list[str]] = {}
    for cause in causes:
        if cause.code in _MISSED and cause.question:
            if cause.question not in gated or cause.code is not CauseCode.WEIGHTED_LOW:
                reasons[_reason(cause, types[cause.question])] = []
        elif cause.question and cause.absence not in (None, Absence.NOT_APPLICABLE):
            # Several questions often lack an answer for one reason, which is then given once.
            reasons.setdefault(_reason(cause), []).append(cause.question)
        else:
            reasons[_reason(cause)] = []
    return [
        Reason(f"{reason.text} ({', '.join(names)})") if 0 < len(names) < len(types) else reason
        for reason, names in reasons.items()
    ]


@lru_cache(maxsize=4096)  # The causes of a large run repeat.
def _reason(cause: Cause, question_type: str | None = None) -> Reason:
    if question_type is None:
        return Reason(describe(cause))
    return Reason(f"{question_type.title()} {cause.question}: {describe(cause)}", cause.question)


def heading(cause: Cause) -> str:
    """A description that is the same for all causes of one kind, so that they can be counted."""
    return _HEADINGS.get(cause.code) or describe(cause)


def describe(cause: Cause) -> str:
    """One cause in words, without the question's wording."""
    code, detail = cause.code, cause.detail
    if code in _HEADINGS:
        return f"{_HEADINGS[code]} ({detail})" if detail else _HEADINGS[code]
    if cause.value is not None and cause.threshold is not None:
        return _missed_threshold(cause, cause.value, cause.threshold)
    match code:
        case CauseCode.CHECK_FAILED:
            return f"Check {cause.subject} failed" + (f": {detail}" if detail else ".")
        case CauseCode.EMPTY_FIELD:
            return f"Evidence is missing or empty: {detail}."
        case CauseCode.OPTIONAL_FIELD_EMPTY:
            return f"the case has no {detail}"
        case CauseCode.SENSITIVE_PATH:
            return f"It touches a sensitive path: {cause.subject}"
        case CauseCode.UNREAD_MEDIA:
            what = "an image" if str(cause.subject).startswith("image/") else "a file"
            return f"It holds {what} that the judge cannot read, so a person must: {cause.subject}"
        case CauseCode.UNREAD_FILE if cause.subject == UNKNOWN_FORM:
            return (
                "A field named as a diff holds something that diff tools do not write, so it may"
                " leave files out. Give the diff as git writes it. If the field is not a change to"
                " files, give it another name in [state]."
            )
        case CauseCode.UNREAD_FILE:
            return f"The judge cannot read this file, so a person must: {cause.subject}"
        case (
            CauseCode.MISSING_FAILS | CauseCode.MISSING_UNSCORABLE | CauseCode.MISSING_NEEDS_REVIEW
        ):
            return f"{cause.question} is needed and does not apply: {detail}. See policy.missing."
        case CauseCode.IMPUTED:
            return f"{cause.question} counts as {cause.value:g}: {detail}."
        case CauseCode.OTHER_MODEL:
            return (
                f"The policy was calibrated for {detail}, and {cause.subject} answered."
                f" Ask {detail}, or calibrate it again."
            )
    return detail


def first_few(names: Sequence[str]) -> str:
    """A list for a reason to show: its first ten names, each cut to a readable length."""
    shown = [name if len(name) <= 200 else f"{name[:199]}\u2026" for name in names[:10]]
    if len(names) > len(shown):
        shown.append(f"and {len(names) - len(shown):,} more")
    return ", ".join(shown)


def figure(value: float) -> str:
    """A value with three decimals, or with two if the third is zero."""
    return f"{value:.3f}".removesuffix("0")


def _missed_threshold(cause: Cause, value: float, threshold: float) -> str:
    # Rounding must not make it read "0.90 is under 0.9".
    shown = str(value) if value != threshold == round(value, 3) else figure(value)
    if cause.question is None:
        shown = f"The composite, {shown} {cause.detail}".rstrip() + ","
    elif cause.code is CauseCode.LOW_CONFIDENCE:
        shown = f"its confidence, {shown},"
    elif cause.harm and cause.code is not CauseCode.VETO:
        shown = f"{figure(1 - value)} for a harm is a value of {shown}, which"
    where = f" in {cause.part}" if cause.part else ""
    return f"{shown} {_MISSED[cause.code]} of {threshold:g}{where}."
