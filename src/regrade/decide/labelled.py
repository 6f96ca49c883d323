"""A person's answer to one question, on the scale of the judge's."""

from typing import Any

from regrade.core.question import Question
from regrade.decide.values import value_of
from regrade.suite.rules import Scale
from regrade.suite.schema import folded

Outcome = bool | int | str
"""Whether a Noul's statement holds, a Score's level from 0, or a Choice's option."""

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def as_outcome(word: Any, question: Question, scale: Scale | None) -> Outcome | None:
    """None for a word that is no answer to this question."""
    key = folded(word)
    if question.type == "noul":
        harm = scale is not None and scale.harm  # A harmful statement passes by being false.
        return {"pass": not harm, "fail": harm}.get(key, _TRUTHS.get(key))
    if question.type == "choice":
        options = question.outcomes
        return word if word in options else next((o for o in options if folded(o) == key), None)
    for spellings in (question.outcomes, [folded(level) for level in question.criteria]):
        if key in spellings:
            return spellings.index(key)
    return None


def accepted(question: Question) -> str:
    if question.type == "score":
        return f"a level from 0 to {len(question.outcomes) - 1}, or a level's text"
    return " or ".join(question.outcomes or ("true", "false"))


def worth(outcome: Outcome, scale: Scale) -> float:
    """The value of an answer that is certain of this outcome."""
    return value_of({scale.type: outcome, "probabilities": {str(outcome): 1}}, scale)
