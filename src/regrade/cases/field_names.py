"""Checking that each case has the fields that a suite's expressions name.

JMESPath gives null for a field that is absent, and `!`, `!=` and filters accept null. So a
misspelt name would pass every case.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from regrade.cases.field_texts import has_words
from regrade.cases.roles import EVIDENCE, OWN_KEYS, is_an_answer_key, names_another_thing, role_of
from regrade.cases.rows import fields_in
from regrade.cases.spelling import Mismatch, has_word, look_alikes
from regrade.core.case import Case
from regrade.core.evidence import is_empty
from regrade.core.json_text import json_inside
from regrade.core.reasons import first_few
from regrade.suite.conditions import condition
from regrade.suite.expressions import ExpressionError, Route, expression
from regrade.suite.field_reads import FieldRead, FieldReads, field_reads
from regrade.suite.schema import Suite

_SHAPES_KEPT = 256
_DECLARE = 'optional = ["{}"] under [fields]'


class _Query(NamedTuple):
    """An expression, and its place in the suite or in a case."""

    place: str
    text: str
    reads: FieldReads
    other_names: frozenset[str]
    """The names that are read on purpose, and so are no misspelling of one that is absent."""
    is_condition: bool
    in_suite: bool


class FieldNames:
    """Finds the fields that a case lacks, where that may be a mistake."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._declared = frozenset(key for n in suite.fields.optional for key in (n, *n.split(".")))
        conditions = {f"checks.{name}": text for name, text in suite.checks.items()}
        conditions |= {f"questions.{n}.when": q.when for n, q in suite.questions.items() if q.when}
        if (error := suite.fields.error) and expression(error).is_a_field:
            conditions["fields.error"] = f"!({error})"
        self._conditions = [self._condition(*each, in_suite=True) for each in conditions.items()]
        self._own_condition = lru_cache(maxsize=256)(self._condition)
        sent = self._declared.union(*(expression(f.source).names for f in suite.state.values()))
        # A required field that is absent holds its case. `{a: typo}` is never absent, though.
        self._state = {
            name: _Query(f"state.{name}", field.source, reads, sent, False, True)
            for name, field in suite.state.items()
            if (reads := field_reads(field.source, False)).reads
            and (field.optional or not expression(field.source).is_a_field)
        }
        self._siblings: dict[object, frozenset[str]] = {}
        """For each field that a case has had, the keys beside it, which are other fields."""
        self._absent: dict[object, str] = {}
        self._unsent: dict[object, tuple[str, list[str]]] = {}
        """For optional evidence that a case lacked, its place and the case's unread texts."""
        notes = (getattr(suite.fields, key) for key in ("id", "label", "labels", "group", "tags"))
        texts = (*conditions.values(), *notes)
        self._read = sent.union(OWN_KEYS, *(expression(text).names for text in texts))
        self.unseen: set[object] = {
            _identity(read)
            for query in (*self._conditions, *self._state.values())
            for read in query.reads.reads
        }
        in_suite = [*self._conditions, *self._state.values()]
        self.has_queries = bool(in_suite)
        self._by_keys = [query for query in in_suite if _depends_only_on_keys(query)]
        self._by_values = [query for query in in_suite if not _depends_only_on_keys(query)]
        routes = [route for q in self._by_keys for read in q.reads.reads for route in read.routes]
        self._parents = {route[0] for route in routes if len(route) > 1}
        self._undeclared = {
            _identity(read)
            for query in self._by_keys
            for read in query.reads.reads
            if query.is_condition and read.routes[0][-1] not in self._declared
        }
        """Until a case has had these, what is reported also depends on a row's values."""
        self._sound_keys: set[object] = set()
        """The sets of keys in which the queries of `_by_keys` have found nothing wrong."""

    def mismatches(self, case: Case) -> list[Mismatch]:
        """Return what may be misspelt in this case's expressions, and remember what it has."""
        row, found = case.row, []
        shape = (*row, *[_keys_of(row.get(name)) for name in self._parents])
        if shape not in self._sound_keys:
            found = self._check_all(self._by_keys, row)
            is_settled = not found and self._undeclared <= self._siblings.keys()
            if is_settled and len(self._sound_keys) < _SHAPES_KEPT:
                self._sound_keys.add(shape)
        queries = self._by_values
        if case.questions is not self._suite.questions and case.questions.selective:
            queries = queries + [
                self._own_condition(f"questions.{name}.when", question.when)
                for name, question in case.questions.items()
                if question.when and name not in self._suite.questions
            ]
        if queries:
            found += self._check_all(queries, row)
        return found

    def notes(self) -> list[str]:
        """Return notes on the fields that no case has had so far."""
        notes = [note for name, note in self._absent.items() if name not in self._siblings]
        if unsent := [each for name, each in self._unsent.items() if name not in self._siblings]:
            keys = dict.fromkeys(f'"{key}"' for _, keys in unsent for key in keys)
            notes.append(
                f"No case had {' or '.join(dict.fromkeys(place for place, _ in unsent))}, and the"
                f" text in {first_few(tuple(keys))} was not sent. If it is evidence, add it to"
                " [state]."
            )
        return notes

    def _condition(self, place: str, text: str, in_suite: bool = False) -> _Query:
        names = self._declared | expression(text).names
        return _Query(place, text, field_reads(text, True), names, True, in_suite)

    def _check_all(self, queries: list[_Query], row: dict[str, Any]) -> list[Mismatch]:
        found = []
        for query in queries:
            for read, objects in query.reads.objects(row).items():
                if mismatch := self._check(query, read, objects, row):
                    found.append(mismatch)
                    if mismatch.name not in self._siblings:
                        self.unseen.add(mismatch.name)
        return found

    def _check(
        self, query: _Query, read: FieldRead, objects: list[Any], row: dict[str, Any]
    ) -> Mismatch | None:
        name, absences = _identity(read), []
        for start in objects:
            for route in read.routes:
                depth, holder = _follow(start, route)
                if depth == len(route):
                    if name not in self._siblings:
                        self._siblings[name] = frozenset(holder)
                        self.unseen.discard(name)
                    return None
                # Among alternatives, `state.task || task`, an absent `state` is no mistake.
                if holder and (len(read.routes) == 1 or depth == len(route) - 1):
                    absences.append((route[depth], holder))
        for key, holder in absences:
            for other in look_alikes(key, tuple(holder)):
                if self._could_be_meant(other, key, query, read):
                    return _misspelling(query, read, key, other, holder[other])
        if not query.is_condition:
            self._note_unread_text(query, read, row)
            return None
        return None if name in self._siblings else self._never_seen(query, read, row)

    def _note_unread_text(self, query: _Query, read: FieldRead, row: dict[str, Any]) -> None:
        """The case lacks optional evidence. It may have it under a name that nothing reads."""
        name = _identity(read)
        known = self._read | self._siblings.get(name, frozenset())
        fields = row | fields_in(row, "state")
        # cases/unsent.py looks after the fields whose names say what they are.
        unread = (key for key in fields if key not in known and role_of(key) not in EVIDENCE)
        prose = [key for key in unread if not is_an_answer_key(key) and has_words(fields[key])]
        if prose:
            self._unsent.setdefault(name, (query.place, prose))

    def _could_be_meant(self, other: str, key: str, query: _Query, read: FieldRead) -> bool:
        if other in query.other_names or other in self._siblings.get(_identity(read), ()):
            return False
        if not query.is_condition and names_another_thing(other, key):
            return False
        # The later name in `context || sources` is a guess, and `source` is a usual column.
        return key in read.routes[0] or (key, other) != ("sources", "source")

    def _never_seen(self, query: _Query, read: FieldRead, row: dict[str, Any]) -> Mismatch | None:
        """No case so far has had the field, and this one has nothing like it."""
        if any(route[-1] in self._declared for route in read.routes):
            return None
        name, declare = _identity(read), _DECLARE.format(read.name)
        if read.on_row and (other := _elsewhere(row, read.routes[0], query.other_names)):
            message = (
                f'there is no field "{read.name}". Did you mean "{other}"? If not, write {declare}.'
            )
            if other == read.name:
                message = f'a name with a dot needs double quotes inside the string: "{other}".'
            return Mismatch(query.place, message, name, False, query.in_suite)
        if read.tests_presence:
            self._absent[name] = (
                f'No case had the field "{read.name}", which {query.place} reads. If that is'
                f" expected, write {declare}."
            )
            return None
        if not _gives_an_answer(query.text, row):
            return None  # The case is ungraded for that, so nothing passes.
        message = f'there is no field "{read.name}". If cases may lack it, write {declare}.'
        if read.may_be_a_literal:
            message += " Text needs single quotes, as in 'done', and true or null needs backticks."
        return Mismatch(query.place, message, name, False, query.in_suite)


def _misspelling(query: _Query, read: FieldRead, key: str, other: str, value: Any) -> Mismatch:
    message = (
        f'there is no field "{key}". Did you mean "{other}"? If that is another field,'
        f" write {_DECLARE.format(other)}."
    )
    # If the other field says nothing, as `errors: 0` does, the spelling changes nothing here.
    expects_absence = read.tests_presence or not query.is_condition
    is_harmless = expects_absence and (is_empty(value) or not value)
    return Mismatch(query.place, message, _identity(read), not is_harmless, query.in_suite)


def _depends_only_on_keys(query: _Query) -> bool:
    """Return true if the keys of a row, and those one level down, show which fields it lacks."""
    return all(read.on_row and max(map(len, read.routes)) <= 2 for read in query.reads.reads)


def _elsewhere(row: dict[str, Any], route: Route, read: frozenset[str]) -> str | None:
    """Return a filled field that may hold what the route looks for, in another place or form."""
    word = route[-1]
    for key, value in row.items():
        if type(value) is dict:
            for inner, item in value.items():
                if item and has_word(inner, word) and (inner == word or inner not in read):
                    return f"{key}.{inner}"
        if value and has_word(key, word) and (key == word or key not in read):
            return key
    parent = json_inside(row.get(route[0])) if len(route) > 1 else None
    if type(parent) is list and parent:
        return f"{route[0]}[*].{'.'.join(route[1:])}"
    return None


def _keys_of(value: Any) -> tuple[str, ...] | None:
    value = json_inside(value)
    return tuple(value) if type(value) is dict else None


def _identity(read: FieldRead) -> object:
    return read.routes, read.on_row


def _follow(start: Any, route: Route) -> tuple[int, dict[str, Any]]:
    """Return how many keys of a route exist, and the last object that was looked into."""
    found, holder = start, {}
    for depth, key in enumerate(route):
        found = json_inside(found)
        holder = found if type(found) is dict else {}
        if key not in holder:
            return depth, holder
        found = holder[key]
    return len(route), holder


def _gives_an_answer(text: str, row: dict[str, Any]) -> bool:
    """Return true if the condition would give an answer once its fields were declared optional."""
    with suppress(ExpressionError):
        condition(text, tuple(expression(text).names)).passes(row)
        return True
    return False
