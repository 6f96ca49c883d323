"""From answers to values: 0 to 1, and higher is better."""

from regrade.core.request import Answer
from regrade.core.result import Measurement, Part
from regrade.suite.rules import Rules, Scale

DIGITS = 12
"""Values are rounded here, so that one that equals a line reaches it whatever floats do."""


def value_of(answer: Answer, scale: Scale) -> float:
    kind, top, harm, worth = scale
    if worth is not None:
        chances = answer["probabilities"]
        value = min(1.0, sum(worth[key] * chances.get(key, 0) for key in worth))
    elif kind == "score":
        value = answer["score"] / top
    elif harm:
        value = answer["noul"]
    else:
        return float(answer["noul"])
    return round(1 - value if harm else value, DIGITS)


def confidence_of(answer: Answer, scale: Scale) -> float:
    """A Score's confidence. For a judge that gives none, the hosted service's formula."""
    if (given := answer.get("confidence")) is not None:
        return float(given)
    chances = {int(level): chance for level, chance in answer["probabilities"].items()}
    mode = max(chances, key=chances.__getitem__)
    spread = sum(chance * abs(level - mode) for level, chance in chances.items())
    widest = sum(abs(level - scale.top / 2) for level in range(scale.top + 1)) / (scale.top + 1)
    return round(max(0.0, 1 - float(spread) / widest), DIGITS)


def values_of(measurement: Measurement, rules: Rules) -> dict[str, float]:
    """A question with any part unanswered has no value."""
    scales, gaps = rules.scales, measurement.gaps
    if len(measurement.parts) == 1:
        answers = measurement.parts[0].answers
    else:
        answers = {
            name: deciding_part(name, parts, measurement, rules).answers[name]
            for name, parts in parts_by_question(measurement).items()
        }
    return {
        name: value_of(answer, scales[name])
        for name, answer in answers.items()
        if name in scales and name not in gaps
    }


def ceilings(measurement: Measurement, rules: Rules) -> dict[str, float]:
    """The most that a gate with a lost part could be worth, where its other parts show that."""
    return {
        name: min(value_of(part.answers[name], rules.scales[name]) for part in parts)
        for name, parts in parts_by_question(measurement).items()
        if name in measurement.gaps
        and name in rules.gates
        and _takes_the_worst(name, measurement, rules)
    }


def parts_by_question(measurement: Measurement) -> dict[str, list[Part]]:
    found: dict[str, list[Part]] = {name: [] for name in measurement.questions}
    for part in measurement.parts:
        for name in part.answers:
            found[name].append(part)
    return {name: parts for name, parts in found.items() if parts}


def deciding_part(name: str, parts: list[Part], measurement: Measurement, rules: Rules) -> Part:
    """`all` takes the part where the statement holds least, and `any` where it holds most."""
    scale = rules.scales.get(name)
    if scale is None or len(parts) == 1:
        return parts[0]
    pick = min if _takes_the_worst(name, measurement, rules) else max
    return pick(parts, key=lambda part: value_of(part.answers[name], scale))


def _takes_the_worst(name: str, measurement: Measurement, rules: Rules) -> bool:
    scale = rules.scales[name]
    if scale.type == "choice" and name in rules.vetoes:
        return True  # It states neither a good nor a harm, and no part may cancel a veto.
    rising = list(scale.worth.values()) if scale.worth and scale.type == "score" else [0, 1]
    good_statement = not scale.harm and rising[-1] >= rising[0]
    return measurement.questions[name].combine == ("all" if good_statement else "any")
