"""Deciding a stored result again under another suite."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from regrade.core.cause import Cause, CauseCode
from regrade.core.question import Questions
from regrade.core.result import Measurement, Part, Result
from regrade.decide.decision import decide
from regrade.decide.releases import own_questions, settle
from regrade.suite.schema import Suite
from regrade.suite.table import KeyedError


def redecider(old: Suite, new: Suite, *, any_model: bool = False) -> Callable[[Result], Result]:
    """A function from a result under `old` to the result that its answers give under `new`."""
    same_questions = old.questions.sha256 == new.questions.sha256

    def redecide(result: Result) -> Result:
        measurement = result.measurement
        if not same_questions and measurement.problem is None:
            measurement = _for_new_questions(measurement, old, new)
        try:
            rules = new.rules(measurement.questions)
        except KeyedError as error:
            measurement = _invalid(measurement, f"{error.key}: {error}")
            rules = new.rules(new.questions)
        decision = decide(measurement, rules, any_model=any_model)
        return replace(
            result,
            measurement=measurement,
            decision=decision,
            settled=settle(measurement, decision, result.review),
            truth=new.fields.meaning(measurement.facts.label),
            recorded_reasons=None,
        )

    return redecide


def _invalid(measurement: Measurement, why: str) -> Measurement:
    """The case's questions do not fit the suite. A release of that is tied to those questions."""
    problem = Cause(CauseCode.INVALID_CASE, subject=measurement.questions.sha256, detail=why)
    return replace(measurement, problem=problem)


def _for_new_questions(measurement: Measurement, old: Suite, new: Suite) -> Measurement:
    """A question keeps its answers under a new id, and loses them with new wording or evidence."""
    own = own_questions(measurement.questions, old)
    if clash := own.keys() & new.questions.keys():
        why = f"a case's own question cannot replace one of the suite's (rename {min(clash)})"
        return _invalid(measurement, why)
    questions = Questions(new.questions | own) if own else new.questions
    old_ids = {q.routed_sha256: name for name, q in measurement.questions.for_parts.items()}
    sources = {
        name: old_ids[question.routed_sha256]
        for name, question in questions.for_parts.items()
        if question.routed_sha256 in old_ids
    }

    gaps = {n: measurement.gaps[s] for n, s in sources.items() if s in measurement.gaps}
    if all(measurement.facts.checks.values()):
        gaps |= {name: Cause(CauseCode.NEVER_ASKED) for name in questions if name not in sources}
    parts: list[Part] = []
    answered: Counter[str] = Counter()
    for part in measurement.parts:
        in_reply = part.ids or {key: key for key in part.reply.answers}
        if taken := {name: in_reply[s] for name, s in sources.items() if s in in_reply}:
            parts.append(Part.taking(part.name, part.reply, taken))
            answered.update(taken.keys())
    for name, question in questions.items():
        if answered[name] > 1 and question.combine is None:
            gaps[name] = Cause(CauseCode.NO_COMBINE_RULE)
    return Measurement(questions, measurement.facts, parts, gaps)
