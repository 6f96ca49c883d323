"""Answers in the service's shape, from one number."""

import random
from functools import cache
from typing import Any, NamedTuple

ABSENT = object()
"""Leave this answer out of the reply."""
REFUSAL = {"type": "refusal", "refusal": "I cannot answer that."}


class Asked(NamedTuple):
    state: Any
    id: str
    question: dict
    model: str
    """The version that serves the request, not its alias."""
    occurrence: int
    """How often this state was answered before."""


def shape(question: dict, value: float | str) -> dict:
    """The answer that a value stands for.

    A number is a Noul's probability, a Score's expected level over its top level, or the mass on
    a Choice's first option. A string is a Choice's option, chosen with certainty.
    """
    kind, criteria = question["type"], question.get("criteria")
    if kind == "noul":
        return {"type": kind, "noul": round(value, 2)}
    if kind == "score":
        score, confidence, probabilities = _score(len(criteria), round(value, 4))
        return {
            "type": kind,
            "score": score,
            "confidence": confidence,
            "legend": dict(zip(probabilities, criteria, strict=True)),
            "probabilities": probabilities,
        }
    options = list(criteria)
    probabilities = dict.fromkeys(options, 0.0)
    if isinstance(value, str):
        probabilities[value] = 1.0
    else:
        probabilities[options[-1]] = round(1 - value, 2)
        probabilities[options[0]] = round(1 - probabilities[options[-1]], 2)
    choice = max(options, key=probabilities.get)
    chance = 1 / len(options)
    confidence = round((probabilities[choice] - chance) / (1 - chance), 2)
    return {
        "type": kind,
        "choice": choice,
        "confidence": confidence,
        "probabilities": probabilities,
    }


@cache
def _score(levels: int, value: float) -> tuple[float, float, dict[str, float]]:
    expected = round(value * (levels - 1), 2)
    masses = [round(max(0.0, 1 - abs(level - expected)), 2) for level in range(levels)]
    mode = masses.index(max(masses))
    spread = sum(mass * abs(level - mode) for level, mass in enumerate(masses))
    widest = sum(abs(level - (levels - 1) / 2) for level in range(levels)) / levels
    confidence = round(max(0.0, 1 - spread / widest), 2)
    return expected, confidence, {str(level): mass for level, mass in enumerate(masses)}


def jitter(value: float, rng: random.Random) -> float:
    """Half of the values stay, most others move by 0.01 to 0.03, and a few by 0.10."""
    [step] = rng.choices((0, 0.01, 0.02, 0.03, 0.10), (50, 26, 15, 8, 1))
    return min(1.0, max(0.0, value + rng.choice((-step, step))))
