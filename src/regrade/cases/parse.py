"""From a row of a file to a case."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace
from pydantic import ValidationError

from regrade.cases.facts import FactReader, facts_of_state
from regrade.cases.failed_calls import FailedCalls
from regrade.cases.generated_ids import NOT_IN_AN_ID, fields_read_as_notes, generated_id
from regrade.cases.listed_paths import listed_paths
from regrade.cases.roles import OWN_KEYS
from regrade.cases.row_values import UngradableError, as_id, as_notes, as_object
from regrade.cases.rows import BadRow, Row, fields_in
from regrade.cases.state import StatePicker, wrappers_of
from regrade.core.canonical import digest, sha256, to_bytes
from regrade.core.case import Case
from regrade.core.cause import Cause, CauseCode
from regrade.core.errors import suggestion
from regrade.core.evidence import is_empty
from regrade.core.globs import may_match
from regrade.core.json_text import json_inside, parse_json
from regrade.core.media import without_media
from regrade.core.question import Questions
from regrade.core.trials import trial_id
from regrade.suite.doubts import Doubt
from regrade.suite.expressions import ExpressionError, expression
from regrade.suite.field_reads import keys_read
from regrade.suite.questions import MAX_QUESTIONS, QuestionTable
from regrade.suite.schema import Suite
from regrade.suite.table import KeyedError, mistakes
from regrade.suite.truth import truth_of

_OBJECT_KEYS: dict[str, Callable[[Any], bool]] = {
    "checks": lambda item: isinstance(item, bool),
    "questions": lambda item: isinstance(item, dict) and {"type", "instructions"} <= item.keys(),
}
"""The keys that hold an object, each with a test for whether a value is one of its items."""
_WITH_AN_UNDERSCORE = re.compile(
    r"(?P<checks>checks)_(?!fail|skip|error|warn|pend).+|questions_.+_instructions"
)


class _RowKeys(NamedTuple):
    """What follows from a row's keys alone. Most rows of an input have the same keys."""

    respellings: dict[str, str]
    """The field that each key stands for if it differs only in capitals, as `Label` does."""
    near_misses: dict[str, str]
    """For each unread key that resembles `checks`, `questions` or `paths`, that word."""
    has_facts: bool
    """False if the row can have no checks, paths, labels, group or tags."""


class CaseParser:
    """Parses rows one by one. A case with no id gets its content's hash, not yet numbered."""

    def __init__(self, suite: Suite, not_in_ids: tuple[str, ...] = NOT_IN_AN_ID) -> None:
        self._not_in_ids = not_in_ids
        self._suite, self._questions = suite, suite.questions
        self._sensitive = tuple(suite.policy.sensitive_paths)
        fields = suite.fields
        places = (fields.id, fields.label, fields.labels, fields.group, fields.tags)
        self._id, self._facts = expression(fields.id), FactReader(suite)
        self._trial = expression(fields.trial) if fields.trial else None
        self._picker = StatePicker(suite) if suite.state else None
        conditions = suite.conditions
        sources = [field.source for field in suite.state.values()]
        sources += filter(None, (fields.trial, fields.error))
        read = {
            name for text in (*places, *sources, *conditions) for name in expression(text).names
        }
        keys = keys_read([*places, *sources], conditions)
        self._failed_calls = FailedCalls(suite)
        self._unread_inside = {
            wrapper: {*_OBJECT_KEYS, "paths"}.difference(keys.get(wrapper, ()))
            for wrapper in wrappers_of(suite)
        }
        self._read_at_top = keys[""].union(OWN_KEYS)
        names = read.union(OWN_KEYS)
        notes_only = {*fields_read_as_notes(fields), *self._id.names} - {*not_in_ids, "id"}
        self._spelt_in_ids = names.union(not_in_ids) - notes_only
        self._spelling = {name.casefold(): name for name in (*not_in_ids, *names)}
        self._with_own = lru_cache(maxsize=256)(self._with_own_questions)
        self._row_keys = lru_cache(maxsize=256)(self._examine_keys)

    def parse(self, row: Row | BadRow, position: int) -> tuple[Case, bool]:
        """Return the case, and whether its id was made from its content."""
        if isinstance(row, BadRow):
            return Case.unreadable(row.source, position, row.source, row.cause), False
        source, data, as_written = row.source, row.data, row.as_written
        respellings, near_misses, has_facts = self._row_keys(tuple(data))
        if respellings:
            data = _spelt(data, respellings)
        name, id_is_a_hash = source, False
        try:
            given = as_id(self._id(_spelt(as_written, respellings) if as_written else data))
            if self._trial:
                if given is None:
                    raise UngradableError("it has no id, so its task is unknown")
                trial = as_id(self._trial(data), "trial")
                name = trial_id(given, trial or "")
                if trial is None:
                    raise UngradableError(f"it has no trial ({self._suite.fields.trial})")
            elif given is None:
                content = as_written or row.data
                if respellings:
                    spelt = {k: v for k, v in respellings.items() if v in self._spelt_in_ids}
                    content = _spelt(content, spelt)
                name, id_is_a_hash = generated_id(content, self._not_in_ids), True
            else:
                name = given
            for key, meant in near_misses.items():
                self._refuse_near_miss(key, meant, data[key])
            if problem := self._failed_calls.problem_of(data):
                return self._ungradable(name, position, source, problem, data), id_is_a_hash
            if row.fault:
                raise UngradableError(row.fault)
            if row.nan_in_state and not self._picker:
                raise UngradableError(f"{row.nan_in_state} is missing: it is NaN")
            state, media = without_media(self._state_of(data))
            state_bytes = to_bytes(state)
            questions = self._questions_of(data)
            facts = self._facts.of(data, state) if has_facts else facts_of_state(state)
            if media:
                facts = replace(facts, media=media)
            if self._trial and facts.group is None:
                facts = replace(facts, group=given)
            if facts.paths_known or self._sensitive:
                facts = self._facts.with_stray_paths(facts, data, near_misses)
        except (UngradableError, ExpressionError) as error:
            problem = Cause(CauseCode.INVALID_CASE, subject=digest(data), detail=str(error))
            return self._ungradable(name, position, source, problem, data), id_is_a_hash
        state_sha256 = sha256(state_bytes)
        case = Case(
            name, position, source, data, state, state_bytes, state_sha256, questions, facts
        )
        return case, id_is_a_hash

    def _ungradable(
        self, name: str, position: int, source: str, problem: Cause, data: dict[str, Any]
    ) -> Case:
        facts = self._facts.of_ungradable(data)
        with suppress(UngradableError, ExpressionError):
            if not is_empty(state := without_media(self._state_of(data))[0]):
                facts = replace(facts, unsent_state_sha256=sha256(to_bytes(state)))
        return Case.unreadable(name, position, source, problem, data, facts)

    def _examine_keys(self, keys: tuple[str, ...]) -> _RowKeys:
        respellings, near_misses, names = {}, {}, set(keys)
        for key in keys:
            if key in self._read_at_top:
                continue
            # Of `Checks` and `CHECKS`, only the first is read. The second is a near miss.
            if (name := self._spelling.get(key.casefold())) and name not in names:
                respellings[key] = name
                names.add(name)
            elif meant := _resembles(key):
                near_misses[key] = meant
        return _RowKeys(respellings, near_misses, self._facts.may_be_in(names))

    def _refuse_near_miss(self, key: str, meant: str, value: Any) -> None:
        """A check, a question or a sensitive path under a key that nothing reads would be lost."""
        if meant == "paths":
            paths = listed_paths(value) if self._sensitive else None
            is_lost = any(may_match(path, self._sensitive) for path in paths or ())
        elif _is_flattened(key, meant, value):
            raise UngradableError(f'"{key}" is not read. Give "{meant}" as one JSON object')
        elif isinstance(value := json_inside(value), bool | str):
            is_lost = False  # A plain `question` or `check` is a common name for evidence.
        else:
            items = value if isinstance(value, list) else as_notes(value, key).values()
            is_lost = any(map(_OBJECT_KEYS[meant], [value, *items]))
        if is_lost:
            raise UngradableError(f'"{key}" is not read. Did you mean "{meant}"?')

    def _state_of(self, data: dict[str, Any]) -> Any:
        if self._picker:
            state = self._picker.state_of(data)
            for wrapper, unread in self._unread_inside.items():
                inside = fields_in(data, wrapper) if wrapper in data else {}
                if not unread.isdisjoint(inside) and data[wrapper] not in state.values():
                    for key, value in inside.items():
                        if key in unread and value != data.get(key):
                            self._refuse_near_miss(f"{wrapper}.{key}", key, value)
            return state
        if isinstance(given := data.get("state"), (int, float)):
            raise UngradableError("the state should be text, an object or a list")
        return given

    def _questions_of(self, data: dict[str, Any]) -> Questions:
        if "questions" in data and (own := as_object(data["questions"], "questions")):
            return self._with_own(to_bytes(own))
        if not self._questions:
            raise UngradableError("nothing to ask: neither the suite nor this case has a question")
        return self._questions

    def _with_own_questions(self, own_bytes: bytes) -> Questions:
        own, questions = parse_json(own_bytes), Questions(self._questions)
        if len(own) + len(questions) > MAX_QUESTIONS:
            raise UngradableError(f"a case may have at most {MAX_QUESTIONS:,} questions")
        for name, table in own.items():
            if name in questions:
                raise UngradableError(
                    f"a case's own question cannot replace one of the suite's (rename {name})"
                )
            try:
                questions[name] = QuestionTable.model_validate(table).question()
            except ValidationError as error:
                raise UngradableError(mistakes(error, "questions", name)[0]) from error
        try:
            self._suite.check(questions)
        except KeyedError as error:
            raise UngradableError(f"{error.key}: {error}") from error
        return questions


def _spelt(fields: dict[str, Any], respellings: dict[str, str]) -> dict[str, Any]:
    return {respellings.get(key, key): value for key, value in fields.items()}


def _is_flattened(key: str, meant: str, value: Any) -> bool:
    """Return true for a column such as `checks.unit`. `checks_unit` counts only if it is false."""
    if _WITH_AN_UNDERSCORE.fullmatch(key):
        return meant == "questions" or truth_of(value) in (False, Doubt.FAILURE)
    return key.lower().startswith((f"{meant}.", f"{meant}/"))


@lru_cache(maxsize=1024)
def _resembles(key: str) -> str | None:
    if flattened := _WITH_AN_UNDERSCORE.fullmatch(key):
        return flattened["checks"] or "questions"
    stem = re.split(r"[./]", key)[0]
    return next((own for own in (*_OBJECT_KEYS, "paths") if suggestion(stem, [own], 0.75)), None)
