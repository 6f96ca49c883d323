"""Which of a case's questions are not sent, since they do not apply or lack evidence."""

from typing import Any

from regrade.core.case import Case
from regrade.core.cause import Cause, CauseCode
from regrade.core.emptiness import is_a_message, is_blank
from regrade.core.evidence import is_empty, is_empty_field, names_a_reply
from regrade.core.globs import matches
from regrade.core.json_text import json_inside
from regrade.core.question import Question
from regrade.plan.outputs import empty_outputs
from regrade.suite.conditions import condition
from regrade.suite.expressions import ExpressionError
from regrade.suite.schema import Suite

_RECORD = (
    "It looks like the record of a call that failed or said nothing. If the model wrote all of"
    ' it, send it under another name in [state], such as "record"'
)


def is_for_the_judge(case: Case) -> bool:
    """False if the case has its verdict without a request."""
    return case.problem is None and all(case.facts.checks.values())


def unasked_questions(case: Case, suite: Suite) -> dict[str, Cause]:
    """The questions that do not apply to the case, or whose evidence it lacks, and why."""
    if not is_for_the_judge(case):
        return {}
    state, questions = case.state, case.questions
    if is_empty(state) or (type(state) is not dict and is_empty_field("", state)):
        return dict.fromkeys(questions, Cause(CauseCode.EMPTY_STATE))
    state = json_inside(state)  # A table's cell holds an object as JSON text.
    fields = state if type(state) is dict else {}
    required = suite.required_fields if suite.state else empty_outputs(fields)
    if not (suite.state or required or questions.selective):
        return {}
    filled = {name for name, value in fields.items() if not is_empty_field(name, value)}
    if suite.state and not filled:
        advice = _advice_on(list(fields), state)
        return dict.fromkeys(questions, Cause(CauseCode.EMPTY_STATE, detail=advice))
    if not questions.selective and filled.issuperset(required):
        return {}
    gaps = {}
    for name, question in questions.items():
        evidence = question.evidence or required
        if question.when or question.paths or not filled.issuperset(evidence):
            absent = [field for field in evidence if field not in filled]
            if gap := _gap(question, case, suite, absent):
                gaps[name] = gap
    return gaps


def _advice_on(empty_fields: list[str], state: Any) -> str:
    """Say what to do about a reply that counts as empty, although it is an object with data."""
    for name in filter(names_a_reply, empty_fields) if type(state) is dict else ():
        value = json_inside(state.get(name))
        if type(value) is dict and not is_blank(value) and not is_a_message(value):
            return _RECORD
    return ""


def _gap(question: Question, case: Case, suite: Suite, absent: list[str]) -> Cause | None:
    """Return why a question is not sent, if it is not. `absent` is the evidence that it lacks."""
    # A reply that was lost is there but empty. Only a field that is not there can be excused.
    left_out = [name for name in absent if name in suite.state and name not in case.state]
    optional = [name for name in left_out if suite.state[name].optional]
    needed = [name for name in absent if name not in optional]
    try:
        when = question.when and condition(question.when, tuple(suite.fields.optional))
        if when and not when.applies(case.row):
            return Cause(CauseCode.CONDITION_FALSE)
    except ExpressionError as error:
        if not absent:  # Otherwise the absent evidence is the better explanation.
            return Cause(CauseCode.BAD_CONDITION, detail=str(error))
    if needed:
        names, advice = ", ".join(needed), _advice_on(needed, case.state)
        return Cause(CauseCode.EMPTY_FIELD, detail=f"{names}. {advice}" if advice else names)
    if optional:
        return Cause(CauseCode.OPTIONAL_FIELD_EMPTY, detail=" or ".join(optional))
    if question.paths and not (case.facts.paths and case.facts.paths_known):
        return Cause(CauseCode.NO_DIFF)
    if question.paths and not any(matches(path, question.paths) for path in case.facts.paths):
        return Cause(CauseCode.NO_MATCHING_PATH)
    return None
