"""Whether an answer fits the question that was asked."""

from typing import Any

from regrade.core.question import Question, Questions
from regrade.core.request import Answer

_NUMBER = (float, int)  # Compared by exact type, because True is an int.
_ROUNDING = 0.005 + 1e-9  # The most that a value moves on its way to the 0.01 grid.
_MOST_ROUNDING = 0.1
_FIELDS = {
    "score": {"type", "score", "confidence", "legend", "probabilities"},
    "choice": {"type", "choice", "confidence", "probabilities"},
}


def sift(questions: Questions, given: dict[str, Any]) -> tuple[dict[str, Answer], dict[str, str]]:
    """The answers that are grades, and for each other question what is wrong.

    Fields outside the wire format are dropped: they are unchecked, and can echo the state.
    """
    answers, faults = {}, {}
    for name, question in questions.items():
        answer, kind = given.get(name), question.type
        if type(answer) is not dict or answer.get("type") != kind:
            faults[name] = _not_an_answer(question, answer)
        elif kind == "noul":
            if _within(noul := answer.get("noul"), 1):
                answers[name] = answer if len(answer) == 2 else {"type": kind, "noul": noul}
            else:
                faults[name] = "the probability is not from 0 to 1"
        elif fault := _fault(question, answer):
            faults[name] = fault
        elif (known := _FIELDS[kind]).issuperset(answer):
            answers[name] = answer
        else:
            answers[name] = {field: value for field, value in answer.items() if field in known}
    return answers, faults


def _not_an_answer(question: Question, answer: Any) -> str:
    if type(answer) is not dict:
        return "the judge gave no answer" if answer is None else "the answer is not an object"
    if answer.get("type") == "refusal":
        return "the judge refused to answer"
    return f"the answer is not a {question.type.title()}"


def _fault(question: Question, answer: Answer) -> str | None:
    confidence, outcomes = answer.get("confidence"), question.outcomes
    if confidence is not None and not _within(confidence, 1):
        return "the confidence is not from 0 to 1"
    if question.type == "choice":
        if answer.get("choice") not in outcomes:
            return "the choice is not one of the options"
    elif not _within(answer.get("score"), len(outcomes) - 1):
        return "the score is not within the levels"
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
