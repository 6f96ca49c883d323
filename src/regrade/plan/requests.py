"""Which requests a case needs: one if it fits, else by evidence, else in parts."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from regrade.core.canonical import sha256, to_bytes
from regrade.core.case import Case, is_empty
from regrade.core.diff import files_in, matches, select
from regrade.core.question import Question, Questions
from regrade.core.request import Request
from regrade.core.result import Absence, Gap
from regrade.plan.pieces import cut
from regrade.plan.tokens import MAX_STATE_TOKENS, excess, request_tokens
from regrade.suite.expressions import ExpressionError, expression
from regrade.suite.schema import Suite

_FILL = 0.8
"""Parts are cut to this share of the limit, since their size is only an estimate."""
_HOPELESS = 6
"""No estimate is this many times too high, so the judge is not troubled."""


class Ask(NamedTuple):
    """A request, with what is needed to make it smaller."""

    name: str
    state: Any
    request: Request


class Plan(NamedTuple):
    asks: list[Ask]
    gaps: dict[str, Gap]


def plan_case(case: Case, suite: Suite) -> Plan:
    if case.problem is not None or not all(case.facts.checks.values()):
        return Plan([], {})
    questions = case.questions
    gaps = _gaps(case, suite)
    if gaps:
        questions = questions.only(name for name in questions if name not in gaps)
    if not questions:
        return Plan([], gaps)

    request = Request(
        case.state_bytes,
        case.state_sha256 or "",
        questions,
        request_tokens(case.state_bytes, questions),
    )
    asks = [Ask("", case.state, request)]
    if questions.selective and any(question.paths for question in questions.values()):
        asks = [
            _ask(", ".join(globs), _at_paths(case.state, globs), group)
            if globs
            else _ask("", case.state, group, request)
            for globs, group in _grouped(questions, lambda question: question.paths).items()
        ]
    if request.tokens <= MAX_STATE_TOKENS:
        return Plan(asks, gaps)

    fitted = []
    for ask in [part for whole in asks for part in _fit(whole)]:
        if overflow(ask) > _HOPELESS:
            gaps |= dict.fromkeys(ask.request.questions, too_long(ask))
        else:
            fitted.append(ask)
    return Plan(fitted, gaps)


def narrow(ask: Ask) -> list[Ask]:
    """Smaller requests that together ask the same. Empty if there is no way to make them."""
    name, state, request = ask
    questions = request.questions

    by_evidence = _grouped(questions, lambda question: frozenset(question.evidence))
    asks = [
        _ask(name, {k: v for k, v in state.items() if k in fields}, group)
        if fields
        else _ask(name, state, group, request)
        for fields, group in by_evidence.items()
    ]
    if len(asks) > 1 or len(asks[0].request.state) < len(request.state):
        return asks

    if len(questions) > 1 and len(questions.wire_bytes) > max(len(request.state), 16_384):
        names, half = list(questions), len(questions) // 2
        return [_ask(name, state, questions.only(n), request) for n in (names[:half], names[half:])]

    by_rule = _grouped(questions, lambda question: question.combine is not None)
    if len(by_rule) > 1:
        return [_ask(name, state, group, request) for group in by_rule.values()]
    if False in by_rule:
        return []
    pieces = cut(state, max(2, math.ceil(overflow(ask) / _FILL)))
    # A piece's turns and hunks are numbered within what it was cut from.
    asks = [_ask(f"{name and name + ' > '}{p.name}", p.value, questions) for p in pieces]
    shrank = all(len(part.request.state) < len(request.state) for part in asks)
    return asks if len(asks) > 1 and shrank else []


def overflow(ask: Ask) -> float:
    """Above 1, the request is probably too long."""
    return excess(ask.request.state, ask.request.questions)


def too_long(ask: Ask) -> Gap:
    if all(question.combine for question in ask.request.questions.values()):
        return Gap(Absence.LOST, "too long for the judge, and it cannot be cut any smaller")
    return Gap(
        Absence.LOST,
        "too long for the judge, and evidence is never truncated. Give the question"
        ' combine = "all" or "any" to judge it in parts, or less to read with evidence or paths',
    )


def _fit(ask: Ask) -> list[Ask]:
    smaller = narrow(ask) if overflow(ask) > 1 else []
    return [part for each in smaller for part in _fit(each)] or [ask]


def _ask(name: str, state: Any, questions: Questions, same_state: Request | None = None) -> Ask:
    data = same_state.state if same_state else to_bytes(state)
    state_sha256 = same_state.state_sha256 if same_state else sha256(data)
    return Ask(name, state, Request(data, state_sha256, questions, request_tokens(data, questions)))


def _grouped(questions: Questions, key: Callable[[Question], Hashable]) -> dict[Any, Questions]:
    names: dict[Hashable, list[str]] = {}
    for name, question in questions.items():
        names.setdefault(key(question), []).append(name)
    return {value: questions.only(group) for value, group in names.items()}


def _at_paths(state: Any, globs: tuple[str, ...]) -> Any:
    """The state, with each diff that has matching files cut down to them."""
    if isinstance(state, dict):
        return {name: _at_paths(field, globs) for name, field in state.items()}
    # A spec or a commit message can quote a diff, and must not be lost with it.
    if isinstance(state, str) and (selected := select(state, globs)):
        return files_in(state)[0] + selected
    return state


def _gaps(case: Case, suite: Suite) -> dict[str, Gap]:
    """The questions that are not sent, and why."""
    state, questions = case.state, case.questions
    if is_empty(state):
        return dict.fromkeys(questions, Gap(Absence.NO_EVIDENCE, "The state is empty."))
    required = [name for name, field in suite.state.items() if not field.optional]
    if not questions.selective and all(name in state for name in required):
        return {}
    gaps = {name: _gap(question, case, suite, required) for name, question in questions.items()}
    return {name: gap for name, gap in gaps.items() if gap}


def _gap(question: Question, case: Case, suite: Suite, required: list[str]) -> Gap | None:
    fields = case.state if isinstance(case.state, dict) else {}
    absent = [name for name in question.evidence or required if is_empty(fields.get(name))]
    optional = [name for name in absent if name in suite.state and suite.state[name].optional]
    needed = [name for name in absent if name not in optional]
    try:
        if question.when and not expression(question.when).holds(case.row):
            return Gap(Absence.NOT_APPLICABLE, "its `when` is false")
    except ExpressionError as error:
        if not absent:  # Otherwise the absent evidence is the better explanation.
            return Gap(Absence.LOST, f"cannot tell whether the question applies: {error}")
    if needed:
        return Gap(Absence.NO_EVIDENCE, f"Evidence is missing or empty: {', '.join(needed)}.")
    if optional:
        return Gap(Absence.NOT_APPLICABLE, f"the case has no {' or '.join(optional)}")
    if question.paths and not case.facts.paths:
        return Gap(Absence.NO_EVIDENCE, "The question names paths, and the state holds no diff.")
    if question.paths and not any(matches(path, question.paths) for path in case.facts.paths):
        return Gap(Absence.NOT_APPLICABLE, "the change touches none of its paths")
    return None
