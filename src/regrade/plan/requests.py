"""Which requests a case needs: one if it fits, else by evidence, else in parts."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from regrade.cases.roles import Role, role_of
from regrade.core.canonical import sha256, to_bytes
from regrade.core.case import Case
from regrade.core.cause import Cause, CauseCode
from regrade.core.diff import files_in
from regrade.core.diff_files import select
from regrade.core.json_text import exact_json_inside
from regrade.core.question import Question, Questions, requirement_of
from regrade.core.reasons import MAX_REQUESTS_PER_CASE
from regrade.core.request import Request
from regrade.plan.outputs import MAY_BE_AN_INPUT, ROLES_OF_WORK
from regrade.plan.pieces import Piece, cut
from regrade.plan.tokens import JEV_SIZE, RequestSize, excess, request_tokens
from regrade.plan.unasked import is_for_the_judge, unasked_questions
from regrade.suite.schema import Suite

_FILL = 0.8
"""Parts are cut to this share of the limit, since their size is only an estimate."""


class TooManyPartsError(Exception):
    """Splitting would take a case past MAX_REQUESTS_PER_CASE."""


class PlannedRequest(Struct, frozen=True, gc=False):
    """A request, with what is needed to split it."""

    name: str
    """The piece of the evidence that it holds. It is empty if it holds all of it."""
    state: Any
    request: Request
    size: RequestSize
    """What the judge takes in one request."""


class Plan(Struct, frozen=True, gc=False):
    requests: list[PlannedRequest]
    gaps: dict[str, Cause]
    """Why each question that is in no request is not sent."""


def plan_case(case: Case, suite: Suite, size: RequestSize = JEV_SIZE) -> Plan:
    return plan_requests(case, unasked_questions(case, suite), size)


def plan_requests(case: Case, gaps: dict[str, Cause], size: RequestSize) -> Plan:
    """The requests for the case's questions, other than its `unasked_questions`."""
    if not is_for_the_judge(case):
        return Plan([], {})
    questions = case.questions
    if gaps:
        questions = questions.only(name for name in questions if name not in gaps)
    if not questions:
        return Plan([], gaps)

    request = Request(
        case.state_bytes,
        case.state_sha256 or "",
        questions,
        request_tokens(case.state_bytes, questions, size),
    )
    whole = PlannedRequest("", case.state, request, size)
    requests = [whole]
    if questions.selective and any(question.paths for question in questions.values()):
        requests = [
            _on_state(", ".join(globs), _at_paths(case.state, globs), group, size)
            if globs
            else _asking(whole, group)
            for globs, group in _grouped(questions, lambda question: question.paths).items()
        ]
    if request.tokens <= size.max_state_tokens and len(questions) <= size.max_questions:
        return Plan(requests, gaps)

    try:
        if request.tokens > size.max_state_tokens:
            requests = _split_to_fit(requests)
        hopeless = [planned for planned in requests if _is_hopeless(planned)]
        small = _within_question_limit(each for each in requests if not _is_hopeless(each))
    except TooManyPartsError:
        return Plan([], gaps | dict.fromkeys(questions, Cause(CauseCode.TOO_MANY_PARTS)))
    for planned in hopeless:
        gaps |= gaps_for(planned.request.questions, too_long(planned))
    return Plan(small, gaps)


def gaps_for(names: Iterable[str], cause: Cause) -> dict[str, Cause]:
    """The gaps that lost answers leave. A lost check of a part leaves its requirement with one."""
    return {requirement_of(name): cause for name in names}


def narrow(planned: PlannedRequest) -> list[PlannedRequest]:
    """Smaller requests that together ask the same. Empty if there is no way to make them.

    Raises TooManyPartsError as soon as the parts are sure to be too many.
    """
    return _within_question_limit(_narrow(planned))


def _narrow(planned: PlannedRequest) -> list[PlannedRequest]:
    name, state, request = planned.name, exact_json_inside(planned.state), planned.request
    questions = request.questions

    by_evidence = _grouped(questions, lambda question: frozenset(question.evidence))
    requests = [
        _on_state(name, {k: v for k, v in state.items() if k in fields}, group, planned.size)
        if fields and isinstance(state, dict)
        else _asking(planned, group)
        for fields, group in by_evidence.items()
    ]
    if len(requests) > 1 or len(requests[0].request.state) < len(request.state):
        return requests

    if len(questions) > 1 and len(questions.wire_bytes) > max(len(request.state), 16_384):
        names, half = list(questions), len(questions) // 2
        return [_asking(planned, questions.only(some)) for some in (names[:half], names[half:])]

    by_rule = _grouped(questions, lambda question: question.combine is not None)
    if len(by_rule) > 1:
        return [_asking(planned, group) for group in by_rule.values()]
    if False in by_rule:
        return []
    pieces = _pieces_of(planned)
    requirements = [questions[name] for name in questions if questions.is_a_requirement(name)]
    by_fit = _grouped(questions, lambda q: q in requirements and _cuts_its_task(q, state, pieces))
    if len(by_fit) > 1:
        return [_asking(planned, group) for group in by_fit.values()]
    if True in by_fit:
        return []
    requests, least_requests = [], 0.0
    for piece in pieces:
        # A piece's turns and hunks are numbered within what it was cut from.
        path = f"{name} > {piece.name}" if name else piece.name
        requests.append(_on_state(path, piece.value, questions.for_parts, planned.size))
        least_requests += max(1, overflow(requests[-1]))
        if least_requests > MAX_REQUESTS_PER_CASE:
            raise TooManyPartsError
    shrank = all(len(part.request.state) < len(request.state) for part in requests)
    return requests if len(requests) > 1 and shrank else []


def _pieces_of(planned: PlannedRequest) -> list[Piece]:
    share, questions = overflow(planned), planned.request.questions.for_parts
    # If the estimate says that it fits, then the judge has refused it, and has less room.
    room = 1 if share > 1 else share * _FILL
    return cut(
        planned.state,
        max(2, math.ceil(share / _FILL)),
        lambda part: excess(to_bytes(part), questions, planned.size) <= room,
    )


def _cuts_its_task(question: Question, state: Any, pieces: list[Piece]) -> bool:
    """True if the cut divides what a requirement's work is judged against, such as the task.

    The best part decides a requirement, so meeting one piece of the task would be enough. Only the
    first field of its evidence, which is the work, may be cut. With no such list, only a
    field that is named as an output may be, or else the only one that is not an input.
    """
    return any(_cuts_more_than_work(state, piece.value, question.evidence) for piece in pieces)


def _cuts_more_than_work(whole: Any, part: Any, evidence: Sequence[str] = ()) -> bool:
    if not (isinstance(whole, dict) and isinstance(part, dict)):
        return False
    work = evidence[:1] or _work_in(list(whole))
    return any(
        _cuts_inside(whole.get(name), part.get(name))
        if name in work
        else part.get(name) != whole.get(name)
        for name in evidence or whole
    )


def _cuts_inside(work: Any, part: Any) -> bool:
    """A record may hold both the task and the work, as {"request": ..., "response": ...} does."""
    work = exact_json_inside(work)
    has_a_task = isinstance(work, dict) and any(role_of(key) is Role.INPUT for key in work)
    return has_a_task and _cuts_more_than_work(work, part)


def _work_in(names: list[str]) -> list[str]:
    others = [name for name in names if role_of(name) is not Role.INPUT]
    if len(names) == 1 or len(others) == 1:
        return others or names
    outputs = [name for name in others if role_of(name) in ROLES_OF_WORK]
    return [name for name in outputs if name not in MAY_BE_AN_INPUT] or outputs


def overflow(planned: PlannedRequest) -> float:
    """Above 1, the request is probably too long."""
    return excess(planned.request.state, planned.request.questions, planned.size)


def _is_hopeless(planned: PlannedRequest) -> bool:
    size = planned.size
    return planned.request.tokens > size.max_state_tokens and overflow(planned) > size.most_excess


def too_long(planned: PlannedRequest) -> Cause:
    """Why a request that cannot be narrowed gets no answer."""
    can_combine = all(question.combine for question in planned.request.questions.values())
    return Cause(CauseCode.CANNOT_SPLIT if can_combine else CauseCode.TOO_LONG)


def _split_to_fit(requests: list[PlannedRequest]) -> list[PlannedRequest]:
    done: list[PlannedRequest] = []
    waiting = requests[::-1]
    while waiting:
        planned = waiting.pop()
        if overflow(planned) > 1 and (smaller := _narrow(planned)):
            waiting += reversed(smaller)
        else:
            done.append(planned)
        if len(done) + len(waiting) > MAX_REQUESTS_PER_CASE:
            raise TooManyPartsError
    return done


def _within_question_limit(requests: Iterable[PlannedRequest]) -> list[PlannedRequest]:
    """The same requests, each divided if it has more questions than the judge takes at once."""
    divided = []
    for planned in requests:
        questions, most = planned.request.questions, planned.size.max_questions
        if len(questions) <= most:
            divided.append(planned)
        else:
            names = list(questions)
            batches = (names[start : start + most] for start in range(0, len(names), most))
            divided += [_asking(planned, questions.only(batch)) for batch in batches]
    if len(divided) > MAX_REQUESTS_PER_CASE:
        raise TooManyPartsError
    return divided


def _on_state(name: str, state: Any, questions: Questions, size: RequestSize) -> PlannedRequest:
    data = to_bytes(state)
    request = Request(data, sha256(data), questions, request_tokens(data, questions, size))
    return PlannedRequest(name, state, request, size)


def _asking(planned: PlannedRequest, questions: Questions) -> PlannedRequest:
    """A request with the same state, and these questions."""
    data, state_sha256 = planned.request.state, planned.request.state_sha256
    request = Request(data, state_sha256, questions, request_tokens(data, questions, planned.size))
    return PlannedRequest(planned.name, planned.state, request, planned.size)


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
