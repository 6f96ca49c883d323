"""The smallest change to a case's answers that would give it another verdict.

Nothing here knows the policy's logic. Each candidate is made into answers, and `decide` judges it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from math import ceil, floor
from typing import Literal, NamedTuple

from msgspec.structs import replace

from regrade.core.answer import Answer, NoulAnswer, ScoreAnswer
from regrade.core.cause import CauseCode
from regrade.core.question import part_check_id
from regrade.core.result import Decision, Measurement, Part
from regrade.core.verdict import Verdict
from regrade.decide.decision import decide
from regrade.decide.thresholds import veto_fires
from regrade.decide.values import confidence_of, rounded
from regrade.suite.rules import Rules, Scale

_STEPS = 1000
"""Figures are tried in thousandths, which is how they are shown."""
_MOST_QUESTIONS = 60
"""The search takes time in proportion to the square of this."""
_MOST_CHANGES = 6


class AnswerChange(NamedTuple):
    """Another value for one question, or another confidence for a Score."""

    question: str
    of: Literal["value", "confidence"]
    before: float
    after: float

    @property
    def size(self) -> float:
        return rounded(abs(self.after - self.before))

    def to(self, step: int) -> "AnswerChange":
        return AnswerChange(self.question, self.of, self.before, step / _STEPS)


class Counterfactual(NamedTuple):
    """The verdict that the grader would give after these changes."""

    verdict: Verdict
    changes: list[AnswerChange]


def counterfactuals(
    measurement: Measurement, decision: Decision, rules: Rules
) -> list[Counterfactual]:
    """Return the nearest other verdict with better answers, and the nearest with worse ones.

    Each changes one answer as little as possible. If no one answer is enough to improve the
    verdict, it changes several, none of which can be left out or changed less. There is none where
    no few answers can alter the verdict, for an ungraded case, or for one with very many questions.
    """
    if not 0 < len(decision.values) <= _MOST_QUESTIONS or decision.verdict is Verdict.UNGRADED:
        return []
    search = _Search(measurement, decision, rules)
    if search.verdict_after([]) is not decision.verdict:
        return []  # An earlier version decided it by other rules.
    found = []
    if decision.verdict is not Verdict.PASS:
        best = search.extremes(better=True)
        found.append(search.smallest_single(best) or search.fewest_together(best))
    if decision.verdict is not Verdict.FAIL:
        found.append(search.smallest_single(search.extremes(better=False)))
    return [Counterfactual(search.verdict_after(changes), changes) for changes in found if changes]


class _Search:
    def __init__(self, measurement: Measurement, decision: Decision, rules: Rules) -> None:
        self._measurement, self._decision, self._rules = measurement, decision, rules
        self._any_model = all(c.code is not CauseCode.OTHER_MODEL for c in decision.causes)

    def verdict_after(self, changes: Sequence[AnswerChange]) -> Verdict:
        was, rules = self._measurement, self._rules
        parts = [_changed_part(part, changes, rules) for part in was.parts]
        changed = Measurement(was.questions, was.facts, parts, was.gaps)
        return decide(changed, rules, any_model=self._any_model).verdict

    def extremes(self, *, better: bool) -> list[AnswerChange]:
        """Each figure that the policy reads, moved as far as an answer can take it."""
        rules, extreme, found = self._rules, max if better else min, []
        for name, value in self._decision.values.items():
            is_read = name in rules.gates or name in rules.vetoes or name in rules.weights
            if is_read and len(possible := self._possible_values(name)) > 1:
                found.append(AnswerChange(name, "value", value, extreme(value, *possible)))
        for name in rules.weighted_scores:
            answers = [part.answers.get(name) for part in self._measurement.parts]
            if scores := [answer for answer in answers if isinstance(answer, ScoreAnswer)]:
                lowest = min(map(confidence_of, scores))
                found.append(AnswerChange(name, "confidence", lowest, extreme(0, 1)))
        # The likeliest go first, so that one try rules out each of the others.
        blamed = {cause.question for cause in self._decision.causes}
        found.sort(key=lambda c: (c.question not in blamed, -rules.weights.get(c.question, 0)))
        return [change for change in found if change.size]

    def smallest_single(self, extremes: Iterable[AnswerChange]) -> list[AnswerChange]:
        smallest: list[AnswerChange] = []
        for extreme in extremes:
            steps = _steps_towards(extreme)
            if smallest:
                steps = steps[: ceil(smallest[0].size * _STEPS)]
            found = self._least(extreme, steps, [])
            if found and not (smallest and smallest[0].size <= found.size):
                smallest = [found]
        return smallest

    def fewest_together(self, extremes: list[AnswerChange]) -> list[AnswerChange]:
        if len(extremes) < 2 or not self._alters(extremes):
            return []
        needed, weights = extremes, self._rules.weights
        # Leave out first those that add least to the composite, so that few remain.
        for change in sorted(extremes, key=lambda c: c.size * weights.get(c.question, 0)):
            if self._alters(others := [each for each in needed if each != change]):
                needed = others
        if len(needed) > _MOST_CHANGES:
            return []
        for place, change in enumerate(needed):
            others = needed[:place] + needed[place + 1 :]
            needed[place] = self._least(change, _steps_towards(change), others) or change
        return needed

    def _possible_values(self, name: str) -> set[float]:
        """The values that a question has when the judge is certain."""
        if (worth := self._rules.scales[name].worth) is None:
            return {0, 1}
        return {worth.get(outcome, 0) for outcome in self._measurement.questions[name].outcomes}

    def _least(
        self, change: AnswerChange, steps: range, others: list[AnswerChange]
    ) -> AnswerChange | None:
        """The change at the first of these steps that alters the verdict, beside the others."""

        def alters(step: int) -> bool:
            return self._alters([*others, change.to(step)])

        # A veto's review can lie between two ranges that fail, so each side of it is searched,
        # after that side's first step.
        sides = [steps]
        if (review_at := self._rules.vetoes.get(change.question)) is not None and steps:
            fired = veto_fires(steps[0] / _STEPS, review_at)
            cut = bisect_left(steps, True, key=lambda s: veto_fires(s / _STEPS, review_at) != fired)
            sides = [steps[:1], steps[1:cut], steps[cut : cut + 1], steps[cut + 1 :]]
        for side in sides:
            if side and alters(side[-1]):
                return change.to(side[bisect_left(side, True, hi=len(side) - 1, key=alters)])
        return None

    def _alters(self, changes: Sequence[AnswerChange]) -> bool:
        return self.verdict_after(changes) is not self._decision.verdict


def _steps_towards(extreme: AnswerChange) -> range:
    """The thousandths from the figure as it is to its extreme, the nearest first."""
    start, end = round(extreme.before * _STEPS, 6), round(extreme.after * _STEPS, 6)
    if extreme.after > extreme.before:
        return range(floor(start) + 1, floor(end) + 1)
    return range(ceil(start) - 1, ceil(end) - 1, -1)


def _changed_part(part: Part, changes: Sequence[AnswerChange], rules: Rules) -> Part:
    """A change applies to every part of split evidence, so it holds whichever part decides."""
    answers = dict(part.answers)
    for name, of, _, after in changes:
        for key in (name, part_check_id(name, "no_conflict")):
            if (answer := answers.get(key)) is None:
                continue
            if of == "value":
                answers[key] = _with_value(answer, after, rules.scales[name])
            elif isinstance(answer, ScoreAnswer):
                answers[key] = replace(answer, confidence=after)
    return Part(part.name, replace(part.reply, _decoded=answers))


def _with_value(answer: Answer, value: float, scale: Scale) -> Answer:
    """An answer of the same kind that has this value. A Score keeps its confidence."""
    share = rounded(1 - value) if scale.harm else value
    if isinstance(answer, NoulAnswer):
        return NoulAnswer(share)
    if isinstance(answer, ScoreAnswer):
        answer = replace(answer, score=share * scale.top, confidence=confidence_of(answer))
    if scale.worth is None:
        return answer
    worth = dict.fromkeys(answer.probabilities, 0.0) | scale.worth
    worst, best = min(worth, key=worth.__getitem__), max(worth, key=worth.__getitem__)
    on_best = (value - worth[worst]) / (worth[best] - worth[worst])
    mixed = dict.fromkeys(worth, 0.0) | {worst: 1 - on_best, best: on_best}
    return replace(answer, probabilities=mixed)
