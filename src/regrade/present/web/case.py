"""A case as the data that case.js draws. Every figure is already computed and formatted."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from regrade.core.answer import NoulAnswer, ScoreAnswer
from regrade.core.label import ReviewerLabel
from regrade.core.question import Question
from regrade.core.reasons import Reason, describe, figure, reasons_for
from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.decide.values import PartAnswer, answers_by_question, rounded
from regrade.present.counterfactuals import counterfactual_sentences
from regrade.present.terminal import role_of
from regrade.store.run import Run
from regrade.store.summary import worst_of
from regrade.suite.rules import Rules, Thresholds

_figure = lru_cache(maxsize=4096)(figure)
"""A large report formats the same few values many thousands of times."""


def thresholds_of(name: str, rules: Rules) -> Thresholds | None:
    """Return the thresholds to draw on a question's value. A veto can hold a case, not fail it."""
    gate = rules.gates.get(name)
    if name not in rules.vetoes:
        return gate
    fail_below, pass_at = gate or (0, 0)
    return Thresholds(fail_below, max(pass_at, rounded(1 - rules.vetoes[name])))


def outcome_after_labels(repeats: Sequence[Result]) -> str:
    """Return a sentence that says what the label did to the case's verdict."""
    result = worst_of(repeats)
    if result.settled is Verdict.PASS:
        released = any(each.verdict is not Verdict.PASS for each in repeats)
        return "It is released." if released else "It passes."
    if result.review.disputed:
        return "Reviewers disagree, so it is not released. `regrade label --override` settles that."
    if result.review.label == "fail":
        return "It fails."
    if result.settled is Verdict.FAIL:
        return "The grader's fail stands. Only `regrade label --override` overturns it."
    return "It is still held: the pass does not cover all of its reasons."


class CaseViews:
    """Makes views of cases. A view names a question by its place in `questions`, to save space.

    Every id, reason and source passes through `text`.
    """

    def __init__(self, run: Run, text: Callable[[str], str] = str) -> None:
        self._suite, self._text = run.suite, text
        self._places: dict[tuple[str, str, str], int] = {}
        self._places_by_set: dict[str, dict[str, int]] = {}
        self.questions: list[dict[str, Any]] = []

    def without_answers(self, result: Result) -> dict[str, Any]:
        """Return what was asked, and nothing that follows from the answers."""
        places = self._question_places(result)
        return {"case": self._text(result.case), "answers": [[n] for n in places.values()]}

    def view(self, repeats: Sequence[Result], *, counterfactuals: bool = True) -> dict[str, Any]:
        """Return the answers of a case's worst repeat, and the reasons of all of its repeats."""
        result = worst_of(repeats)
        places, gaps = self._question_places(result), result.measurement.gaps
        given, values = answers_by_question(result.measurement), result.values
        answers = []
        for name, place in places.items():
            value = values.get(name)
            if name in gaps:
                details = self._text(describe(gaps[name]))
            else:
                details = "; ".join([_in_words(each, value) for each in given.get(name, ())])
            answers.append([place, None if value is None else _figure(value), details])
        return {
            "case": self._text(result.case),
            "verdict": result.settled,
            "graded": result.verdict,
            "composite": None if result.composite is None else _figure(result.composite),
            "reasons": [
                [self._text(reason.text), places.get(reason.question or "")]
                for reason in _reasons(result, repeats)
            ],
            "counterfactuals": self._counterfactuals(result, repeats) if counterfactuals else None,
            "answers": answers,
            "reviewers": [_said_by(each) for each in result.review.reviewers],
            "facts": self._facts(result, repeats),
        }

    def _counterfactuals(self, worst: Result, repeats: Sequence[Result]) -> list[str]:
        which = f"Repeat {worst.repeat}: " if len(repeats) > 1 else ""
        return [which + sentence for sentence in counterfactual_sentences(worst, self._suite)]

    def _question_places(self, result: Result) -> dict[str, int]:
        questions = result.measurement.questions
        if result.measurement.problem is not None:
            return {}
        if questions.sha256 not in self._places_by_set:
            rules = self._suite.rules(questions)
            self._places_by_set[questions.sha256] = {
                name: self._place(name, question, rules) for name, question in questions.items()
            }
        return self._places_by_set[questions.sha256]

    def _place(self, name: str, question: Question, rules: Rules) -> int:
        role = role_of(name, rules)
        place = self._places.setdefault((name, question.sha256, role), len(self.questions))
        if place == len(self.questions):
            thresholds = thresholds_of(name, rules)
            self.questions.append(
                {
                    "id": name,
                    "text": question.text,
                    "role": role,
                    "thresholds": list(thresholds) if thresholds else None,
                    "harm": name in rules.scales and rules.scales[name].harm,
                }
            )
        return place

    def _facts(self, result: Result, repeats: Sequence[Result]) -> dict[str, str]:
        facts, labelled = result.facts, result.review.label or result.review.disputed
        rows = {
            "Repeats": ", ".join(map(_verdict_and_composite, repeats)) if len(repeats) > 1 else "",
            "Grader": result.verdict if result.verdict is not result.settled else "",
            "After labels": outcome_after_labels(repeats) if labelled else "",
            "Truth": facts.label,
            "Checks": ", ".join(
                f"{name} {'passed' if passed else 'failed'}"
                for name, passed in facts.checks.items()
            ),
            "Group": facts.group,
            "Tags": ", ".join(f"{name}: {value}" for name, value in facts.tags.items()),
            "Source": self._text(result.source),
        }
        return {name: text for name, text in rows.items() if text}


def _said_by(each: ReviewerLabel) -> dict[str, str | None]:
    return {
        "name": each.name,
        "label": each.label,
        "says": each.says,
        "time": each.time,
        "reason": each.reason,
        "answers": each.answers_in_words,
    }


def _reasons(worst: Result, repeats: Sequence[Result]) -> list[Reason]:
    """Return each reason once, the worst repeat's first. It names its repeats if some lack it."""
    if len(repeats) == 1:
        return reasons_for(worst.causes, worst.measurement.questions.types)
    repeats_with: dict[Reason, list[str]] = defaultdict(list)
    for result in sorted(repeats, key=lambda each: each is not worst):
        for reason in reasons_for(result.causes, result.measurement.questions.types):
            repeats_with[reason].append(str(result.repeat))
    return [
        reason
        if len(numbers) == len(repeats)
        else Reason(f"Repeat {', '.join(sorted(numbers))}: {reason.text}", reason.question)
        for reason, numbers in repeats_with.items()
    ]


def _verdict_and_composite(result: Result) -> str:
    return result.verdict + ("" if result.composite is None else f" {_figure(result.composite)}")


def _in_words(given: PartAnswer, value: float | None) -> str:
    """Return the judge's own answer, or nothing if the value already says it."""
    part, answer, check = given
    if isinstance(answer, NoulAnswer):
        if answer.noul == value and not part.name:
            return ""
        words = f"probability {_figure(answer.noul)}"
    elif isinstance(answer, ScoreAnswer):
        words = f"level {_figure(answer.score)}"
    else:
        words = f"chose {answer.choice}"
    if not isinstance(answer, NoulAnswer) and answer.confidence is not None:
        words += f", confidence {_figure(answer.confidence)}"
    if check == "no_conflict":
        words += " that nothing goes against it"
    elif check == "enough":
        words += " that all its work is done"
    elif check == "unrelated":
        words += " that nothing has to do with it"
    return f"{words} in {part.name}" if part.name else words
