"""Telling a case that was fixed from one that has only lost whatever blocked it."""

from regrade.core.cause import Cause, CauseCode
from regrade.core.question import Questions
from regrade.core.result import Measurement, Result

_NOT_ABOUT_THIS_WORK = (CauseCode.CONDITION_FALSE, CauseCode.NO_MATCHING_PATH)


def lost_cause(old: Result, new: Measurement, state_sha256: str | None) -> str | None:
    """Return what blocked the old result and is no longer examined, in words, or else None.

    A fixed case still has its check and its question, and now meets them. New evidence may also
    touch other files, or be of a kind that a question is not about.
    """
    if new.problem:
        return None
    has_new_evidence = state_sha256 != old.state_sha256
    for cause in old.causes:
        # A policy may also name a question that the case never had.
        if cause.question is not None and cause.question not in old.measurement.questions:
            continue
        name = cause.question and _new_name(
            cause.question, old.measurement.questions, new.questions
        )
        if what := _what_is_lost(cause, name, new, has_new_evidence=has_new_evidence):
            return what
    return None


def is_lost_gap(gap: Cause, *, has_new_evidence: bool) -> bool:
    """True if a question that had an answer has this gap only because its case lost something."""
    if gap.code in _NOT_ABOUT_THIS_WORK:
        return not has_new_evidence
    return gap.code is CauseCode.OPTIONAL_FIELD_EMPTY


def _new_name(name: str, old: Questions, new: Questions) -> str | None:
    """Return the question's id in the edited case, or None if it is gone.

    Its id may be a number that has passed to the next question. So new wording under that id is
    only an edit if the case has as many questions as before.
    """
    wording = old[name].wire_sha256
    if name in new and new[name].wire_sha256 == wording:
        return name
    return new.by_wire.get(wording) or (name if name in new and len(new) >= len(old) else None)


def _what_is_lost(
    cause: Cause, new_name: str | None, new: Measurement, *, has_new_evidence: bool
) -> str | None:
    if cause.code is CauseCode.CHECK_FAILED and cause.subject not in new.facts.checks:
        return f'its failed check "{cause.subject}"'
    if cause.code is CauseCode.SENSITIVE_PATH and cause.subject not in new.facts.paths:
        return None if has_new_evidence else f'its sensitive path "{cause.subject}"'
    if cause.question is None:
        return None
    gap = new.gaps.get(new_name) if new_name else None
    had_an_answer = cause.value is not None and cause.code is not CauseCode.IMPUTED
    is_lost = new_name is None or (
        had_an_answer and gap and is_lost_gap(gap, has_new_evidence=has_new_evidence)
    )
    return f'its question "{cause.question}"' if is_lost else None
