"""Evidence that a case has and `[state]` does not send.

The author of a suite may leave any field out, so usually it is only noted. But a suite that lists
alternatives, as in `trace || messages`, is guessing where the evidence is, and one with
`[fields] unsent` has named all that it leaves out. A case that contradicts either is ungraded.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from regrade.cases.field_texts import has_words
from regrade.cases.missed_fields import (
    MAY_BE_STEPS,
    SentField,
    belongs_in,
    has_steps,
    is_news,
    names_a_diff,
)
from regrade.cases.roles import (
    EVIDENCE,
    OWN_KEYS,
    Role,
    is_an_answer_key,
    names_sources,
    role_of,
    snake_case,
)
from regrade.cases.rows import fields_in
from regrade.cases.state import wrappers_of
from regrade.core.case import Case
from regrade.core.json_text import json_inside
from regrade.core.media import without_media
from regrade.core.reasons import first_few
from regrade.suite.expressions import expression, routes_of
from regrade.suite.field_reads import keys_read
from regrade.suite.schema import Suite
from regrade.suite.truth import truth_of

_KEYS_KEPT = 256
_CUT = re.compile(r"(?:(?:diff|patch)_?)?(?:is_?)?truncated", re.IGNORECASE)


class UnsentFields:
    def __init__(self, suite: Suite) -> None:
        self._fields = [
            SentField(name, routes_of(expression(field.source).tree), field.optional)
            for name, field in suite.state.items()
        ]
        # An alternative may be passed over, so only its value shows whether it was sent.
        guesses = {field.name for field in self._fields if len(field.routes) > 1}
        certain = [field.source for name, field in suite.state.items() if name not in guesses]
        notes = [getattr(suite.fields, key) for key in ("id", "label", "labels", "group", "tags")]
        self._read = keys_read([*certain, *notes])
        self._not_evidence = keys_read(notes)[""].union(OWN_KEYS) - {"state"}
        self._declared = frozenset(suite.fields.unsent or ())
        self._lists_them_all = suite.fields.unsent is not None
        needed = {name for question in suite.questions.values() for name in question.evidence or ()}
        self._skippable = [f.name for f in self._fields if f.is_optional and f.name in needed]
        self._wrappers = wrappers_of(suite)
        self._unread_keys = lru_cache(maxsize=_KEYS_KEPT)(self._find_unread_keys)
        self._noted: dict[str, None] = {}

    def problem_of(self, case: Case) -> str | None:
        """Return why the case must not be graded without one of its fields, and note any others."""
        for place, key, value in self._unsent(case.row, case.state):
            is_cut = _CUT.fullmatch(key) and truth_of(value) is True
            if is_cut and any(map(names_a_diff, case.state)):
                return f'its "{place}" says that a part of the diff is missing. Give all of it.'
            is_wanted = any(belongs_in(field, key, value, case) for field in self._fields)
            if is_wanted or (self._lists_them_all and is_news(key, value, case.state)):
                return (
                    f'nothing sends the field "{place}", so the judge would not see it. Add it to'
                    f' [state]. If it is not evidence, write unsent = ["{place}"] under [fields].'
                )
            is_notable = place not in self._noted and (has_words(value) or has_steps(key, value))
            if is_notable and is_news(key, value, case.state):
                self._noted[place] = None
        for name in self._skippable:
            if name not in case.state and (found := self._place_of(name, case.row)):
                return (
                    f"state.{name} is absent, so its questions would be skipped, but the case has"
                    f' "{found}". Name that under [state], or list it under [fields]:'
                    f' unsent = ["{found}"].'
                )
        return None

    def places_in(self, row: dict[str, Any]) -> list[str]:
        """Return where a row has evidence that no expression reads."""
        return [place for place, key, value in self._unsent(row, {}) if is_news(key, value, {})]

    def notes(self) -> list[str]:
        if not self._noted:
            return []
        names = first_few(tuple(f'"{place}"' for place in self._noted))
        return [
            f"The judge did not see {names}. Add what is evidence to [state], and list the rest as"
            " unsent under [fields]."
        ]

    def _unsent(self, row: dict[str, Any], state: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
        """Yield the place, the key and the value of each field that is named as evidence."""
        holders = {"": row}
        for name in self._wrappers:
            if name in row:
                holders[name] = fields_in(row, name)
        for holder, fields in holders.items():
            for place, key in self._unread_keys(holder, tuple(fields)):
                if not _is_sent(value := fields[key], state):
                    if holder and _is_sent(row[holder], state):
                        break
                    yield place, key, value

    def _find_unread_keys(self, holder: str, keys: tuple[str, ...]) -> list[tuple[str, str]]:
        read = {*self._read.get(holder, ()), *(() if holder else self._wrappers)}
        unread = [key for key in keys if key not in read]
        if holder == "state" and self._lists_them_all:  # All of it was put there for the judge.
            unread = [key for key in unread if not is_an_answer_key(key)]
        else:
            unread = [key for key in unread if _names_evidence(key) or _CUT.fullmatch(key)]
        places = ((f"{holder}.{key}" if holder else key, key) for key in unread)
        return [(place, key) for place, key in places if place not in self._declared]

    def _place_of(self, name: str, fields: dict[str, Any], within: str = "") -> str | None:
        """Return where, at any depth, a row has a field of this name with some words in it."""
        for key, value in fields.items():
            if key in self._not_evidence or is_an_answer_key(key) or within + key in self._declared:
                continue
            if _is_named_as(name, key) and has_words(value, at_least=2):
                return within + key
            inner = json_inside(value)
            for item in inner if type(inner) is list else (inner,):
                if type(item) is dict and (found := self._place_of(name, item, f"{within}{key}.")):
                    return found
        return None


@lru_cache(maxsize=_KEYS_KEPT)
def _is_named_as(name: str, key: str) -> bool:
    """A table that was made flat has columns such as `input.context` and `sources/0/text`."""
    last = re.split(r"[./]", re.sub(r"[./]\d+(?:[./].*)?$", "", key))[-1]
    return last == name or (names_sources(name) and names_sources(last))


def _is_sent(value: Any, state: dict[str, Any]) -> bool:
    """In the state, a picture has been replaced by a note."""
    return value in state.values() or without_media(value)[0] in state.values()


def _names_evidence(key: str) -> bool:
    is_final = role_of(key) is Role.OUTPUT_OR_REFERENCE and snake_case(key).startswith("final_")
    return role_of(key) in EVIDENCE or is_final or key in MAY_BE_STEPS
