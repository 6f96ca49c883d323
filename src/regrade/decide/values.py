"""From answers to values. A value lies between 0 and 1, and higher is better."""

from typing import NamedTuple

from regrade.core.answer import Answer, NoulAnswer, ScoreAnswer, score_and_confidence
from regrade.core.question import PartCheck, part_check_of, requirement_of
from regrade.core.result import Measurement, Part
from regrade.suite.rules import Rules, Scale

DIGITS = 12
"""Values are rounded to this, so that float error cannot move one across a threshold."""
_SCALE = 10.0**DIGITS


def rounded(value: float) -> float:
    """Round to DIGITS as NumPy does, which takes a third of the time of `round(value, DIGITS)`."""
    return round(value * _SCALE) / _SCALE


class PartAnswer(NamedTuple):
    """A question's answer on one part of the evidence."""

    part: Part
    answer: Answer
    check: PartCheck | None = None
    """Set for an answer to one of the questions that a part is also asked about a requirement."""

    @property
    def evidence(self) -> str:
        """The hash of what the judge read. Two parts may have one name, as two runs of lines do."""
        return self.part.reply.state_sha256


def value_of(answer: Answer, scale: Scale) -> float:
    if isinstance(answer, NoulAnswer):
        return rounded(1 - answer.noul) if scale.harm else answer.noul
    if isinstance(answer, ScoreAnswer) and scale.worth is None:
        level = answer.score / scale.top
        return rounded(1 - level if scale.harm else level)
    assert scale.worth is not None, "a Choice has a scale only if the policy values its options"
    expected = sum([worth * answer.probabilities[key] for key, worth in scale.worth.items()])
    return rounded(min(1.0, expected))


def confidence_of(answer: ScoreAnswer) -> float:
    """A Score's confidence. If the judge gave none, it is found from the probabilities."""
    if answer.confidence is not None:
        return answer.confidence
    by_level = [answer.probabilities[level] for level in sorted(answer.probabilities, key=int)]
    return rounded(score_and_confidence(by_level)[1])


def values_of(measurement: Measurement, rules: Rules) -> dict[str, float]:
    """The value of each question that has an answer on every part of its evidence."""
    if len(measurement.parts) == 1:
        answers = measurement.parts[0].answers
    else:
        answers = {
            name: deciding_answer(name, found, measurement, rules).answer
            for name, found in answers_by_question(measurement).items()
            if not measurement.questions.is_a_requirement(name) or _all_parts_checked(found)
        }
    values = {}
    for name, scale in rules.scales.items():
        answer = answers.get(name)
        if type(answer) is NoulAnswer and not scale.harm:  # The usual answer, without a call.
            values[name] = answer.noul
        elif answer is not None:
            values[name] = value_of(answer, scale)
    for name in measurement.gaps:
        values.pop(name, None)
    return values


def best_possible_values(measurement: Measurement, rules: Rules) -> dict[str, float]:
    """For each question with a lost part, the highest value that its other parts allow."""
    caps = {}
    for name, found in answers_by_question(measurement).items():
        if name in measurement.gaps and name in rules.scales:
            capping = [each.answer for each in found if each.check == "no_conflict"]
            if _worst_part_decides(name, measurement, rules):
                capping += [each.answer for each in found if not each.check]
            if capping:
                caps[name] = min(value_of(answer, rules.scales[name]) for answer in capping)
    return caps


def answers_by_question(measurement: Measurement) -> dict[str, list[PartAnswer]]:
    """Every answer that each question got, in the order of the questions."""
    found: dict[str, list[PartAnswer]] = {name: [] for name in measurement.questions}
    for part in measurement.parts:
        for name, answer in part.answers.items():
            if name in found:
                found[name].append(PartAnswer(part, answer))
            else:
                found[requirement_of(name)].append(PartAnswer(part, answer, part_check_of(name)))
    return {name: answers for name, answers in found.items() if answers}


def deciding_answer(
    name: str, found: list[PartAnswer], measurement: Measurement, rules: Rules
) -> PartAnswer:
    """The one of a question's answers that gives its value."""
    scale = rules.scales.get(name)
    if scale is None or len(found) == 1:
        return found[0]

    def value(each: PartAnswer) -> float:
        return value_of(each.answer, scale)

    own = [each for each in found if not each.check] or found
    if _worst_part_decides(name, measurement, rules):
        return min(own, key=value)
    if not any(each.check for each in found):
        return max(own, key=value)
    # A lock file meets "every new function is documented" by having none, and misses "every caller
    # is updated" by updating none. So a requirement must hold in every part that it is about,
    # unless one part does all the work that it asks for.
    unrelated, enough = _parts_that_are(found, "unrelated"), _parts_that_are(found, "enough")
    is_about_some_part = any(each.evidence not in unrelated for each in own)
    excuses = unrelated if is_about_some_part else {}
    by_part = [max(each, excuses.get(each.evidence, each), key=value) for each in own]
    alone = [each for each in own if each.evidence in enough]
    met = max([min(by_part, key=value), *alone], key=value)
    return min([met, *(each for each in found if each.check == "no_conflict")], key=value)


def _parts_that_are(found: list[PartAnswer], check: PartCheck) -> dict[str, PartAnswer]:
    """By the part's evidence, each answer to this check that is more likely yes than no."""
    return {
        each.evidence: each
        for each in found
        if each.check == check and isinstance(each.answer, NoulAnswer)
        if each.answer.noul > 1 - each.answer.noul
    }


def _worst_part_decides(name: str, measurement: Measurement, rules: Rules) -> bool:
    """One part can be enough to do something good. It is never enough to cancel a harm."""
    scale = rules.scales[name]
    levels = list(scale.worth.values()) if scale.worth and scale.type == "score" else [0, 1]
    states_a_harm = scale.harm or name in rules.vetoes or levels[-1] < levels[0]
    return states_a_harm or measurement.questions[name].combine not in ("any", "requirement")


def _all_parts_checked(found: list[PartAnswer]) -> bool:
    """True unless a requirement was judged in parts that were not checked for conflicts."""
    return len(found) == 1 or any(each.check == "no_conflict" for each in found)
