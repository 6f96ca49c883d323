"""OpenAI's Decisions API, which answers many typed questions in one request."""

from collections import Counter
from typing import Any

import orjson
from msgspec import Struct, ValidationError, convert

from regrade.core.answer import Answer, NoulAnswer
from regrade.core.canonical import digest
from regrade.core.question import Question, Questions
from regrade.core.request import Failure, Reply, Request
from regrade.judge.distributions import answer_from
from regrade.judge.interface import ClosableJudge
from regrade.judge.provider import Address
from regrade.judge.providers.openai_api import (
    DECISIONS,
    SAMPLE_QUESTIONS,
    WINDOW_TOKENS,
    OpenAIJudge,
    OpenAIProvider,
    as_text,
    state_text,
    statement_of,
)
from regrade.plan.tokens import RequestSize

_MODEL = "gpt-6-luna"
_PRICE_USD_PER_MTOK = 0.10
_SIZE = RequestSize(WINDOW_TOKENS, 2 * WINDOW_TOKENS, max_questions=400, overhead_tokens=60)
_WIRE_TYPES = {"noul": "predicate", "score": "score", "choice": "choice"}
_USUAL_INSTRUCTIONS = {"score": "Which level fits best?", "choice": "Which option fits best?"}
"""The API requires instructions, and a suite does not."""


class _Outcome(Struct, gc=False):
    value: int | str
    probability: float
    label: str | None = None


class _WireDecision(Struct, gc=False):
    """One answer. Its score, choice and confidence are worked out again from the probabilities."""

    type: str
    probability: float | None = None
    probabilities: list[_Outcome] = []


class DecisionsJudge(OpenAIJudge):
    def __init__(self, address: Address) -> None:
        super().__init__(DECISIONS, address)

    async def ask(self, request: Request, model: str) -> Reply | Failure:
        questions = [{**_on_the_wire(q), "name": name} for name, q in request.questions.items()]
        sent = {"model": model, "input": state_text(request.state), "questions": questions}
        document, tokens, latency_ms, request_id, failure = await self._exchange(
            orjson.dumps(sent), model, "answers"
        )
        if failure:
            return failure
        answers, faults = {}, {}
        for name, given in _by_name(request.questions, document["answers"]).items():
            answer = _answer(request.questions[name], given)
            if isinstance(answer, str):
                faults[name] = answer
            else:
                answers[name] = answer
        return Reply(document["model"], answers, faults, tokens, latency_ms, request_id)


def _on_the_wire(question: Question) -> dict[str, Any]:
    if question.type == "noul":
        return {"type": "predicate", "instructions": statement_of(question)}
    instructions = as_text(question.instructions) or _USUAL_INSTRUCTIONS[question.type]
    if question.type == "score":
        levels = [{"label": label} for label in _level_labels(question)]
        return {"type": "score", "instructions": instructions, "levels": levels}
    choices = [
        {"value": option, "description": as_text(text)} if text else {"value": option}
        for option, text in question.criteria.items()
    ]
    return {"type": "choice", "instructions": instructions, "choices": choices}


def _level_labels(question: Question) -> list[str]:
    return [as_text(text) or str(level) for level, text in enumerate(question.criteria)]


def _by_name(questions: Questions, answers: list[Any]) -> dict[str, Any]:
    """Returns the answers by question id. A question that has two answers has none."""
    names = [answer.get("name") if type(answer) is dict else None for answer in answers]
    if len(answers) == len(questions):  # Answers are in order, and need not be named.
        names = [
            asked if name is None else name for name, asked in zip(names, questions, strict=True)
        ]
    uses = Counter(name for name in names if type(name) is str)
    named = zip(names, answers, strict=True)
    return {n: answer for n, answer in named if type(n) is str and n in questions and uses[n] == 1}


def _answer(question: Question, given: Any) -> Answer | str:
    """Returns the answer, or what is wrong with it. Its range is checked like any judge's."""
    kind = _WIRE_TYPES[question.type]
    wrong_form = f"the answer is not a valid {kind}"
    try:
        decision = convert(given, _WireDecision)
    except ValidationError:
        return wrong_form
    if decision.type != kind:
        return "the judge refused to answer" if decision.type == "refusal" else wrong_form
    if question.type == "noul":
        return wrong_form if decision.probability is None else NoulAnswer(decision.probability)

    outcomes = decision.probabilities
    keys, shares = question.outcomes, {str(each.value): each.probability for each in outcomes}
    if question.type == "score":
        # OpenAI does not say from which number the levels count, so their labels come first.
        labels, by_label = _level_labels(question), {o.label or "": o.probability for o in outcomes}
        if len(by_label) == len(labels) and by_label.keys() == set(labels):
            keys, shares = tuple(labels), by_label
    if len(outcomes) != len(keys) or shares.keys() != set(keys):
        return "the probabilities are not those of the levels or options asked"
    return answer_from(question, [shares[key] for key in keys])


class DecisionsProvider(OpenAIProvider):
    service = DECISIONS

    def open(self, model: str, *, has_answered: bool) -> ClosableJudge:
        return DecisionsJudge(self.address)

    def limits(self) -> dict[str, float | None]:
        is_listed = self.table.model in (None, _MODEL) and DECISIONS.is_vendors(
            self.address.base_url
        )
        return super().limits() | {"price_usd_per_mtok": _PRICE_USD_PER_MTOK if is_listed else None}

    def default_model(self) -> str:
        return _MODEL

    def prompt(self) -> str:
        return digest([_on_the_wire(question) for question in SAMPLE_QUESTIONS])[:12]

    def usual_size(self) -> RequestSize:
        return _SIZE


PROVIDER = DecisionsProvider
