"""From the likeliest first tokens of a chat reply to an answer."""

import math
from typing import Any

from msgspec import Struct, ValidationError, convert

from regrade.core.answer import Answer, NoulAnswer
from regrade.core.question import Question
from regrade.judge.distributions import DECIMALS, answer_from
from regrade.judge.providers.openai_chat.prompt import labels_of

NO_LOGPROBS = (
    "the server gives no logprobs for this model, and grades are made from them."
    " Choose a model and a server that give them, with thinking turned off"
)
_SPACES = " \t\r\n\u2581\u0120"
"""Some servers write a token's leading space as its vocabulary does."""
_USUAL_ENDS = frozenset(
    (
        "stop",
        "length",
        "eos",
        "eos_token",
        "end_turn",
        "stop_sequence",
        "max_tokens",
        "model_length",
    )
)
"""The words of various servers for a reply that ended by itself, or at the limit of tokens."""
_ROUNDING = 0.01
_MOST_UNLISTED = 0.1
"""A label that is not listed counts as 0 only if it cannot hold more than this share."""


class _Alternative(Struct, gc=False):
    token: str
    logprob: float | None
    """JSON has no minus infinity, so some servers send null for it."""


class _Position(Struct, gc=False):
    top_logprobs: list[_Alternative] | None = None


class _Logprobs(Struct, gc=False):
    content: list[_Position] | None = None


class _ChatMessage(Struct, gc=False):
    content: Any = None
    refusal: Any = None
    reasoning_content: Any = None
    reasoning: Any = None


class _ChatChoice(Struct, gc=False):
    message: _ChatMessage | None = None
    logprobs: _Logprobs | None = None
    finish_reason: Any = None
    error: Any = None


def read_answer(question: Question, choice: Any, min_label_mass: float) -> Answer | str | None:
    """Returns the answer, or why there is none. None is for text that has no logprobs."""
    try:
        reply = convert(choice, _ChatChoice)
    except ValidationError:
        return "the reply's logprobs are malformed"
    message = reply.message or _ChatMessage()
    if message.refusal or reply.finish_reason == "content_filter":
        return "the judge refused to answer"
    if reply.error:
        return "the server reports an error in its reply"
    if reply.finish_reason and str(reply.finish_reason).lower() not in _USUAL_ENDS:
        return f"the reply ended with the finish_reason {str(reply.finish_reason)[:40]!r}"
    if not (message.content or message.reasoning_content or message.reasoning):
        return "the model's reply is empty"
    positions = reply.logprobs.content if reply.logprobs else None
    if not (positions and positions[0].top_logprobs):
        return None
    if isinstance(message.content, str) and message.content.isspace():
        return "the model's reply is empty"
    return _answer(question, positions[0].top_logprobs, min_label_mass)


def _answer(question: Question, listed: list[_Alternative], min_label_mass: float) -> Answer | str:
    labels = labels_of(question)
    by_label: dict[str, float] = {}
    total, least = 0.0, 1.0
    for each in listed:
        probability = 0.0 if each.logprob is None else math.exp(min(each.logprob, 1.0))
        total += probability
        if probability < least:
            least = probability
        if (label := each.token.strip(_SPACES).lower()) in labels:
            by_label[label] = by_label.get(label, 0.0) + probability
    mass = sum(by_label.values())
    if total > 1 + _ROUNDING:
        return "the reply's probabilities add up to more than 1"
    if round(mass - _on_the_article(listed, labels), DECIMALS) < min_label_mass:
        return (
            f"the model put under {min_label_mass:g} of its probability on the answer's labels."
            " Turn its thinking off, choose another model, or lower judge.min_label_mass"
        )
    # A token that is not listed is no likelier than the last one that is, nor than what is left.
    unlisted = min(least, 1 - total) if len(by_label) < len(labels) else 0.0
    if round(unlisted / (mass + unlisted), DECIMALS) > _MOST_UNLISTED:
        return "the server lists too few tokens to show each label's probability"
    shares = [by_label.get(label, 0.0) / mass for label in labels]
    if question.type == "noul":
        return NoulAnswer(round(shares[0], DECIMALS))
    return answer_from(question, shares)


def _on_the_article(listed: list[_Alternative], labels: tuple[str, ...]) -> float:
    """Returns the probability of "a" if the model would rather begin a sentence than answer."""
    if labels[0] != "a":
        return 0.0
    tokens = [(each.logprob, each.token) for each in listed if each.logprob is not None]
    if not tokens or max(tokens)[1].strip(_SPACES).lower() in labels:
        return 0.0
    return sum(math.exp(logprob) for logprob, token in tokens if token.strip(_SPACES) == "a")
