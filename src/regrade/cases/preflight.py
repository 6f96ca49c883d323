"""Catching a misspelt name, before anything is sent if that is possible.

A name can only be judged against cases, so the first cases are read ahead until each name has been
seen. In a sound suite that is usually the first case. Every later case is still checked, and one
that shows a mistake is ungraded.
"""

from collections import deque
from collections.abc import AsyncIterator, Iterable
from logging import getLogger
from typing import NamedTuple, Self

from regrade.cases.field_names import FieldNames
from regrade.cases.inputs import Inputs
from regrade.cases.label_checks import LabelChecks
from regrade.cases.policy_keys import PolicyKeys
from regrade.cases.skipped_questions import SkippedQuestions
from regrade.cases.spelling import Mismatch, look_alikes
from regrade.cases.unsent import UnsentFields
from regrade.core.canonical import digest
from regrade.core.case import Case, Facts
from regrade.core.cause import Cause, CauseCode
from regrade.core.errors import RegradeError, suggestion
from regrade.suite.advice import QuestionAdvice
from regrade.suite.expressions import expression
from regrade.suite.loading import LoadedSuite
from regrade.suite.schema import Suite

LOOK_AHEAD_CASES = 1_000
LOOK_AHEAD_BYTES = 64 * 2**20
_MOST_ADVICE = 10


class _RequiredField(NamedTuple):
    query: str
    advice: str = ""

    def is_in(self, case: Case) -> bool:
        return self.query in case.row or expression(self.query)(case.row) not in (None, [])


async def preflight(inputs: Inputs, loaded: LoadedSuite) -> "CheckedCases":
    """Return the cases, or raise RegradeError if the first of them show a mistake in the suite."""
    cases = CheckedCases(inputs.cases(), loaded.suite)
    # A pipe may wait minutes for its next case, so it is read ahead only to settle a doubt.
    if mistakes := await cases.read_ahead(settle_all=not inputs.may_block):
        raise RegradeError("\n".join(f"{loaded.place}: {mistake}" for mistake in mistakes))
    return cases


class CheckedCases:
    """A stream of cases, in which one that seems to misspell a name is unreadable."""

    def __init__(self, cases: AsyncIterator[Case], suite: Suite) -> None:
        self._cases, self._suite = cases, suite
        self._fields, self._keys = FieldNames(suite), PolicyKeys(suite)
        self._labels, self._skipped = LabelChecks(suite), SkippedQuestions(suite)
        self._unsent = UnsentFields(suite)
        self._has_open_keys = bool(self._keys.unseen)
        self._checks_every_case = self._has_open_keys or self._fields.has_queries
        self._checks_every_case |= bool(suite.state)
        self._ahead: deque[Case] = deque()
        self._ahead_bytes = 0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Case:
        if self._ahead:
            case = self._ahead.popleft()
            self._ahead_bytes -= len(case.state_bytes)
        elif (case := await anext(self._cases)).questions.selective:
            self._skipped.look_at(case)
        if case.facts.label or case.facts.labels:
            self._labels.look_at(case)
        if case.problem or not (self._checks_every_case or case.questions.selective):
            return case
        blaming = [m for m in self._mismatches(case) if m.blames_case or self._is_unseen(m)]
        if not all(case.facts.checks.values()):
            return case  # It keeps that verdict, since it cannot pass.
        if blaming:
            return _invalid(case, f"{blaming[0].place}: {blaming[0].message}")
        if self._suite.state and (unsent := self._unsent.problem_of(case)):
            return _invalid(case, unsent)
        if case.questions.selective and (skips := self._skipped.of(case)):
            while doubt := self._skipped.doubt(case, skips):
                if not await self._read_one_ahead():
                    doubt = self._skipped.doubt(case, skips)  # The input's end may settle it.
                    break
            if doubt:
                return _invalid(case, doubt)
            self._skipped.count(skips)
        return case

    def notes(self) -> list[str]:
        """Return notes on unread labels, and on names that no case had. Call it at the end."""
        finders = (self._fields, self._unsent, self._skipped, self._keys, self._labels)
        return [note for finder in finders for note in finder.notes()]

    def log_advice(self) -> None:
        """Warn of faults in the questions of the cases that were read ahead."""
        advice, logger = QuestionAdvice(), getLogger("regrade")
        for case in self._ahead:
            advice.look_at(case)
        sentences = advice.sentences()
        for sentence in sentences[:_MOST_ADVICE]:
            logger.warning(sentence)
        if more := len(sentences[_MOST_ADVICE:]):
            logger.warning(f"`regrade plan` has this advice on the questions, and {more:,} more.")

    async def read_ahead(self, *, settle_all: bool) -> list[str]:
        """Read until every name has been seen, and return the mistakes in the suite."""
        required, ahead = _required_fields(self._suite), self._ahead
        doubts: dict[tuple[str, object], Mismatch] = {}
        labels, labels_in_doubt = LabelChecks(self._suite), False
        while case := await self._read_one_ahead():
            for found in self._mismatches(case):
                if (key := (found.place, found.name)) not in doubts or found.blames_case:
                    doubts[key] = found
            doubts = {key: each for key, each in doubts.items() if self._is_unseen(each)}
            if case.problem is None:
                required = {place: f for place, f in required.items() if not f.is_in(case)}
                labels.look_at(case)
                labels_in_doubt = labels_in_doubt or labels.may_be_on_a_scale(case)
                unseen = self._fields.unseen or self._keys.unseen or labels_in_doubt
                if not (required or doubts or (settle_all and unseen)):
                    break
        if not ahead:
            raise RegradeError("No cases: the input is empty.")
        if not self._suite.questions and not any(
            c.row.get("questions") or not c.row for c in ahead
        ):
            return [
                "questions: the suite has none, and neither have the cases."
                " Add a [questions.NAME] table."
            ]
        mistakes = [*self._keys.hidden_patterns(), *labels.mistakes.values()]
        # A row is unreadable if it names no trial, and a wrong name in [fields] may be why.
        has_trials = bool(self._suite.fields.trial)
        if readable := [c for c in ahead if c.problem is None or (has_trials and _is_invalid(c))]:
            mistakes += [f"{at}: {_no_such_field(f, readable)}" for at, f in required.items()]
            mistakes += _misspelt_notes(self._suite, readable)
        mistakes += [f"{m.place}: {m.message}" for m in doubts.values() if m.blames_suite]
        return mistakes

    async def _read_one_ahead(self) -> Case | None:
        """Return None at the end of the input, and while the most cases are held already."""
        if len(self._ahead) >= LOOK_AHEAD_CASES or self._ahead_bytes >= LOOK_AHEAD_BYTES:
            return None
        if (case := await anext(self._cases, None)) is None:
            self._skipped.end()
            return None
        self._ahead.append(case)
        self._ahead_bytes += len(case.state_bytes)
        if case.questions.selective:
            self._skipped.look_at(case)
        return case

    def _mismatches(self, case: Case) -> list[Mismatch]:
        # A wrong name may be why a case is unreadable. Such a case has its row, but no questions.
        found = self._fields.mismatches(case) if case.row else []
        if self._has_open_keys and case.problem is None:
            found += self._keys.mismatches(tuple(case.questions))
        return found

    def _is_unseen(self, mismatch: Mismatch) -> bool:
        return mismatch.name in self._fields.unseen or mismatch.name in self._keys.unseen


def _invalid(case: Case, detail: str) -> Case:
    problem = Cause(CauseCode.INVALID_CASE, subject=digest(case.row), detail=detail)
    facts = Facts(paths=case.facts.paths, paths_known=True, unsent_state_sha256=case.state_sha256)
    return Case.unreadable(case.id, case.position, case.source, problem, case.row, facts)


def _is_invalid(case: Case) -> bool:
    return (
        case.problem is not None and case.problem.code is CauseCode.INVALID_CASE and bool(case.row)
    )


def _required_fields(suite: Suite) -> dict[str, _RequiredField]:
    """Return the fields that some case must have, by their place in the suite."""
    required = {
        f"state.{name}": _RequiredField(
            field.source,
            f'If cases may lack it, write {{ from = "{field.source}", optional = true }}.',
        )
        for name, field in suite.state.items()
        if not field.optional
    }
    if suite.fields.trial:
        advice = "Trials need an id that names their task."
        required["fields.id"] = _RequiredField(suite.fields.id, advice)
        required["fields.trial"] = _RequiredField(suite.fields.trial)
    elif suite.fields.id not in ("id", "`null`"):
        required["fields.id"] = _RequiredField(suite.fields.id)
    if not suite.state:
        advice = "Say where the evidence is in a [state] table; `regrade init CASES` writes one."
        required["state"] = _RequiredField("state", advice)
        for name, question in suite.questions.items():
            for key in question.evidence:
                required[f"questions.{name}.evidence.{key}"] = _RequiredField(f'state."{key}"')
    return required


def _misspelt_notes(suite: Suite, cases: list[Case]) -> Iterable[str]:
    """Labels, groups and tags decide nothing, so only the cases that were read ahead count."""
    for key in ("label", "labels", "group", "tags"):
        query = getattr(suite.fields, key)
        if query != key and not any(map(_RequiredField(query).is_in, cases)):
            names = [name for name in _field_names(cases) if name not in suite.fields.optional]
            if query not in names and (meant := look_alikes(query, tuple(names))):
                yield f'fields.{key}: there is no field "{query}". Did you mean "{meant[0]}"?'


def _field_names(cases: list[Case]) -> list[str]:
    """Return the cases' keys, and after them each key one level down, as `key.inner`."""
    top = [key for case in cases for key in case.row]
    nested = [
        f"{key}.{inner}"
        for case in cases
        for key, value in case.row.items()
        if isinstance(value, dict)
        for inner in value
    ]
    return list(dict.fromkeys(top + nested))


def _no_such_field(field: _RequiredField, cases: list[Case]) -> str:
    names = _field_names(cases)
    hint = suggestion(field.query, names) or f" Their fields are {', '.join(names[:20])}."
    where = "the case" if len(cases) == 1 else f"any of the first {len(cases):,} cases"
    return f"{field.query} matches nothing in {where}.{hint} {field.advice}".rstrip()
