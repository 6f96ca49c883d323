"""Whether an answer fits the question that was asked."""

from typing import Any

from regrade.core.question import Question
from regrade.core.request import Answer

_NUMBER = (float, int)  # Compared by exact type, because True is an int.
_ROUNDING = 0.005 + 1e-9  # The most that a value moves on its way to the 0.01 grid.
_MOST_ROUNDING = 0.1
_FIELDS = {
    "noul": {"type", "noul"},
    "score": {"type", "score", "confidence", "legend", "probabilities"},
    "choice": {"type", "choice", "confidence", "probabilities"},
}


def without_extras(answer: Answer) -> Answer:
    """Fields outside the wire format are unchecked, and can echo the state into the log."""
    known = _FIELDS[answer["type"]]
    if known.issuperset(answer):
        return answer
    return {name: value for name, value in answer.items() if name in known}


def fault(question: Question, answer: Any) -> str | None:
    """What keeps this answer from being a grade, or None if nothing does."""
    if type(answer) is not dict:
        return "the judge gave no answer" if answer is None else "the answer is not an object"
    kind = answer.get("type")
    if kind != question.type:
        if kind == "refusal":
            return "the judge refused to answer"
        return f"the answer is not a {question.type.title()}"
    if kind == "noul":
        return None if _within(answer.get("noul"), 1) else "the probability is not from 0 to 1"
    confidence = answer.get("confidence")
    if confidence is not None and not _within(confidence, 1):
        return "the confidence is not from 0 to 1"
    outcomes = question.outcomes
    if kind == "score" and not _within(answer.get("score"), len(outcomes) - 1):
        return "the score is not within the levels"
    if kind == "choice" and answer.get("choice") not in outcomes:
        return "the choice is not one of the options"
    return _distribution_fault(outcomes, answer.get("probabilities"))


def _within(value: Any, top: int) -> bool:
    return type(value) in _NUMBER and 0 <= value <= top


def _distribution_fault(outcomes: tuple[str, ...], probabilities: Any) -> str | None:
    if type(probabilities) is not dict or probabilities.keys() != set(outcomes):
        return "the probabilities are not those of the levels or options asked"
    total = 0.0
    for mass in probabilities.values():
        if type(mass) not in _NUMBER or not 0 <= mass <= 1:
            return "a probability is not from 0 to 1"
        total += mass
    if abs(total - 1) > min(len(outcomes) * _ROUNDING, _MOST_ROUNDING):
        return "the probabilities do not sum to 1"
    return None
