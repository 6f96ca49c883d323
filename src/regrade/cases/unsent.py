"""Evidence that a case has and `[state]` does not send.

A suite that lists alternatives, as in `trace || messages`, is guessing where the evidence is. If a
case has more of the same kind elsewhere, the guess may be wrong, and the case is ungraded. Any
other field that is named as evidence was left out by the suite's author, and is only noted.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from regrade.cases.roles import EVIDENCE, Role, names_a_model, names_sources, role_of, snake_case
from regrade.cases.rows import fields_in
from regrade.cases.state import wrappers_of
from regrade.core.canonical import to_bytes
from regrade.core.case import Case
from regrade.core.evidence import is_empty, names_a_reply
from regrade.core.json_text import json_inside
from regrade.core.label import number_in
from regrade.core.reasons import first_few
from regrade.suite.expressions import Route, expression, routes_of
from regrade.suite.field_reads import keys_read
from regrade.suite.schema import Suite
from regrade.suite.truth import truth_of

_LEAST_WORDS_OF_PROSE = 6
_KEYS_KEPT = 256


class _SentField(NamedTuple):
    """A field of `[state]`, with the route of each of its alternatives."""

    name: str
    routes: tuple[Route, ...]
    is_optional: bool


class UnsentFields:
    def __init__(self, suite: Suite) -> None:
        self._fields = [
            _SentField(name, routes_of(expression(field.source).tree), field.optional)
            for name, field in suite.state.items()
        ]
        # An alternative may be passed over, so only its value shows whether it was sent.
        guesses = {field.name for field in self._fields if len(field.routes) > 1}
        certain = [field.source for name, field in suite.state.items() if name not in guesses]
        notes = [getattr(suite.fields, key) for key in ("id", "label", "labels", "group", "tags")]
        self._read = keys_read([*certain, *notes])
        self._declared = {name.rpartition(".")[2] for name in suite.fields.optional}
        self._wrappers = wrappers_of(suite)
        self._unread_keys = lru_cache(maxsize=_KEYS_KEPT)(self._find_unread_keys)
        self._noted: dict[str, None] = {}

    def problem_of(self, case: Case) -> str | None:
        """Return why the case must not be graded without one of its fields, and note any others."""
        for place, key, value in self._unsent(case):
            for field in self._fields:
                if any(rule(field, key, value, case) for rule in _RULES):
                    return (
                        f'state.{field.name}: nothing sends the field "{place}", so the judge would'
                        " not see it. Add it to [state]. If it is not evidence, write"
                        f' optional = ["{key}"] under [fields].'
                    )
            if place not in self._noted and is_prose(value) and not _is_repeated_in(case, value):
                self._noted[place] = None
        return None

    def notes(self) -> list[str]:
        if not self._noted:
            return []
        names = first_few(tuple(f'"{place}"' for place in self._noted))
        return [
            f"The judge did not see {names}. Add what is evidence to [state], and list the rest as"
            " optional under [fields]."
        ]

    def _unsent(self, case: Case) -> Iterator[tuple[str, str, Any]]:
        """Yield the place, the key and the value of each field that is named as evidence."""
        holders = {"": case.row}
        for name in self._wrappers:
            if name in case.row:
                holders[name] = fields_in(case.row, name)
        for holder, fields in holders.items():
            for key in self._unread_keys(holder, tuple(fields)):
                if (value := fields[key]) not in case.state.values():
                    if holder and case.row[holder] in case.state.values():
                        break
                    yield f"{holder}.{key}" if holder else key, key, value

    def _find_unread_keys(self, holder: str, keys: tuple[str, ...]) -> list[str]:
        known = self._declared.union(self._read.get(holder, ()), () if holder else self._wrappers)
        return [key for key in keys if key not in known and role_of(key) in EVIDENCE]


def _fills_a_gap(field: _SentField, key: str, value: Any, case: Case) -> bool:
    """The questions on an absent optional field are skipped, although the case has that field."""
    if not field.is_optional or not is_empty(case.state.get(field.name)):
        return False
    is_listed = any(route[-1] == key for route in field.routes)
    return (is_listed or (names_sources(field.name) and names_sources(key))) and _has_text(value)


def _continues_a_trace(field: _SentField, key: str, value: Any, case: Case) -> bool:
    """Some harnesses keep the last reply, or what the agent did, beside the messages."""
    if len(field.routes) < 2 or role_of(field.name) is not Role.TRACE:
        return False
    has_steps = role_of(key) is Role.TRACE and type(json_inside(value)) is list
    is_a_reply = role_of(key) is Role.OUTPUT and names_a_reply(key)
    return (has_steps or is_a_reply) and _has_text(value) and not _is_repeated_in(case, value)


def _is_the_models_diff(field: _SentField, key: str, value: Any, case: Case) -> bool:
    """Beside a `model_patch`, even an empty one, `diff` is often the reference."""
    is_a_diff = all(snake_case(name).endswith(("diff", "patch")) for name in (field.name, key))
    return len(field.routes) > 1 and is_a_diff and names_a_model(key) and field.name in case.state


_RULES: tuple[Callable[[_SentField, str, Any, Case], bool], ...] = (
    _fills_a_gap,
    _continues_a_trace,
    _is_the_models_diff,
)


def is_prose(value: Any) -> bool:
    return any(text.count(" ") + 1 >= _LEAST_WORDS_OF_PROSE for text in _texts_in(value))


def _has_text(value: Any) -> bool:
    """A count or a flag, such as `documents: 3`, is not evidence. In a table it is a text too."""
    texts = (text for text in _texts_in(value) if not is_empty(text))
    return any(number_in(text) is None and truth_of(text) not in (True, False) for text in texts)


def _is_repeated_in(case: Case, value: Any) -> bool:
    return all(to_bytes(text)[1:-1] in case.state_bytes for text in _texts_in(value))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value := json_inside(value), dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value
