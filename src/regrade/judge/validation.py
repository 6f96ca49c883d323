"""Whether an answer fits the question that was asked. Every judge's reply passes through here."""

from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import replace

from regrade.core.answer import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer, score_and_confidence
from regrade.core.question import Question, Questions
from regrade.core.request import Reply

_TYPES: dict[str, type[Answer]] = {"noul": NoulAnswer, "score": ScoreAnswer, "choice": ChoiceAnswer}
_ROUNDING = 0.005 + 1e-9
"""The most that rounding to two decimals moves one probability."""
_MOST_ROUNDING = 0.1
_VALUE_ROUNDING, _CONFIDENCE_ROUNDING = 0.01 + 1e-9, 0.02 + 1e-9
"""A judge works out a score and confidence before it rounds the probabilities, so they can differ
this much from what the rounded ones give."""
_DECIMALS = 6
_score_and_confidence = lru_cache(maxsize=4096)(score_and_confidence)


def read_answers(questions: Questions, reply: Reply) -> tuple[dict[str, Answer], dict[str, str]]:
    """Validate a reply. Where the judge itself says why it has no answer, that is the fault."""
    answers, faults = validate(questions, reply.answers)
    for name in reply.faults.keys() & questions.keys() if reply.faults else ():
        answers.pop(name, None)
        faults[name] = reply.faults[name]
    return answers, faults


def validate(
    questions: Questions, given: Mapping[str, Any], *, stored: bool = False
) -> tuple[dict[str, Answer], dict[str, str]]:
    """The answers that can be graded on, and what is wrong for each other question.

    Fields outside the wire format are dropped, because they could echo the state.
    A Score that is already `stored` keeps the figures that its run was decided on.
    """
    answers: dict[str, Answer] = {}
    faults = {}
    for name, kind, outcomes in questions.shape:
        answer: Any = given.get(name)
        if type(answer) is not _TYPES[kind]:
            plain, answer = answer, _convert(questions[name], answer)
            if answer is None:
                faults[name] = _wrong_form(questions[name], plain)
                continue
        if kind == "noul":
            if 0.0 <= answer.noul <= 1.0:
                answers[name] = answer
            else:
                faults[name] = "the probability is not from 0 to 1"
        elif fault := _fault(outcomes, answer):
            faults[name] = fault
        elif kind == "score" and not stored:
            answers[name] = _by_one_formula(outcomes, answer)
        else:
            answers[name] = answer
    return answers, faults


def _by_one_formula(levels: tuple[str, ...], answer: ScoreAnswer) -> ScoreAnswer:
    """Returns the answer with the score and confidence that its probabilities give.

    Some servers send the median level, or a confidence by entropy, and a threshold would then mean
    something else on each. This is done before the answer is recorded, and not when it is decided,
    so that runs which are already stored keep their verdicts.
    """
    score, confidence = _score_and_confidence(itemgetter(*levels)(answer.probabilities))
    if abs(answer.score - score) > _VALUE_ROUNDING * (len(levels) - 1):
        answer = replace(answer, score=round(score, _DECIMALS), reported_score=answer.score)
    theirs = answer.confidence
    if theirs is not None and abs(theirs - confidence) > _CONFIDENCE_ROUNDING:
        return replace(answer, confidence=round(confidence, _DECIMALS), reported_confidence=theirs)
    return answer


def _convert(question: Question, plain: Any) -> Answer | None:
    """Returns plain data as an answer of the question's type, or None if it is not one."""
    # msgspec would accept an answer that does not say its type.
    if not isinstance(plain, Mapping) or plain.get("type") != question.type:
        return None
    try:
        return convert(plain, _TYPES[question.type])
    except ValidationError:
        return None


def _wrong_form(question: Question, answer: Any) -> str:
    if answer is None:
        return "the judge gave no answer"
    if isinstance(answer, dict) and answer.get("type") == "refusal":
        return "the judge refused to answer"
    expected = _TYPES[question.type].__name__
    if isinstance(answer, int | float):
        return f"the answer is a plain number, but it must be a {expected}"
    return f"the answer is not a valid {expected}"


def _fault(outcomes: tuple[str, ...], answer: ScoreAnswer | ChoiceAnswer) -> str | None:
    """Each range is tested so that NaN fails the test."""
    if answer.confidence is not None and not 0.0 <= answer.confidence <= 1.0:
        return "the confidence is not from 0 to 1"
    if type(answer) is ChoiceAnswer and answer.choice not in outcomes:
        return "the choice is not one of the options"
    if type(answer) is ScoreAnswer and not 0.0 <= answer.score <= len(outcomes) - 1:
        return "the score is not within the levels"
    if tuple(answer.probabilities) != outcomes and answer.probabilities.keys() != set(outcomes):
        return "the probabilities are not those of the levels or options asked"
    total = 0.0
    for probability in answer.probabilities.values():
        if not 0.0 <= probability <= 1.0:
            return "a probability is not from 0 to 1"
        total += probability
    error = abs(total - 1.0)
    if error > _MOST_ROUNDING or error > len(outcomes) * _ROUNDING:
        return "the probabilities do not sum to 1"
    return None
