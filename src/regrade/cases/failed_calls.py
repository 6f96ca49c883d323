"""Whether a row says that the call which should have made its output failed."""

from functools import lru_cache
from typing import Any

from regrade.cases.roles import names_an_error
from regrade.cases.rows import fields_in
from regrade.cases.spelling import look_alikes
from regrade.cases.state import wrappers_of
from regrade.core.canonical import digest
from regrade.core.cause import Cause, CauseCode
from regrade.core.emptiness import is_empty
from regrade.core.lost_values import says_none
from regrade.suite.expressions import expression
from regrade.suite.field_reads import keys_read
from regrade.suite.schema import Suite
from regrade.suite.truth import truth_of

_NO_ERROR = frozenset({"ok", "success", "no error", "no errors", "200", "[]", "{}"})
_ADVICE = 'its "{}" is filled in. If that is no failure, write error = "`null`" under [fields]'


class FailedCalls:
    """Reads `[fields] error`, or else each field named as an error that the suite does not read."""

    def __init__(self, suite: Suite) -> None:
        self._error = expression(suite.fields.error) if suite.fields.error else None
        read = _keys_with_a_meaning(suite)
        self._at_top = read[""]
        self._wrappers = {name: read.get(name, frozenset()) for name in wrappers_of(suite)}

    def problem_of(self, row: dict[str, Any]) -> Cause | None:
        """Return the cause, without the error's own text, which may quote a key."""
        if self._error:
            columns = _columns_inside(tuple(row), self._error.names)
            has_failed = any(map(is_an_error, [self._error(row), *(row[key] for key in columns)]))
            return Cause(CauseCode.CALL_FAILED, subject=digest(row)) if has_failed else None
        places = [(row, self._at_top)]
        for wrapper, read in self._wrappers.items():
            if wrapper in row:
                places.append((fields_in(row, wrapper), read))
        for fields, read in places:
            for key in _unread_errors(tuple(fields), read):
                if is_an_error(fields[key]) and not _is_a_measure(fields[key]):
                    advice = _ADVICE.format(key)
                    return Cause(CauseCode.CALL_FAILED, subject=digest(row), detail=advice)
        return None


def errors_read(suite: Suite) -> set[str]:
    """Return the fields that are named as errors, and to which the suite gives another meaning."""
    return {
        key for keys in _keys_with_a_meaning(suite).values() for key in keys if names_an_error(key)
    }


def _keys_with_a_meaning(suite: Suite) -> dict[str, frozenset[str]]:
    # A tag or a group only sorts the cases, so it does not say what an error means.
    sources = [field.source for field in suite.state.values()]
    return keys_read([suite.fields.label, suite.fields.labels, *sources], suite.conditions)


def failure_of(document: dict[str, Any]) -> str | None:
    """Return the key under which a document of many cases says that something failed, if any."""
    if False in fields_in(document, "checks").values():
        return "checks"
    errors = _unread_errors(tuple(document), frozenset())
    return next((key for key in errors if is_an_error(document[key])), None)


@lru_cache(maxsize=512)
def _unread_errors(keys: tuple[str, ...], read: frozenset[str]) -> list[str]:
    # A flat table has the column `response.error` for the field of that name.
    holders = {"", *(name.partition(".")[0] for name in read)}
    errors = []
    for key in keys:
        holder, _, name = key.rpartition(".")
        is_named_so = (holder in holders and names_an_error(name)) or _error_around(key)
        if is_named_so and key not in read:
            errors.append(key)
    # If the suite reads `errror`, the check for misspelt names gives a better reason.
    absent = tuple(name for name in read if name not in keys)
    return [key for key in errors if not look_alikes(key, absent)]


@lru_cache(maxsize=512)
def _columns_inside(keys: tuple[str, ...], read: frozenset[str]) -> list[str]:
    """Return the columns into which the errors that are read were flattened."""
    return [key for key in keys if key not in read and _error_around(key) in read]


def _error_around(column: str) -> str | None:
    """Return `error` for a flat table's column `error.message`, and None for any other."""
    top, dot, _ = column.replace("/", ".").partition(".")
    return top if dot and names_an_error(top) else None


def _is_a_measure(found: Any) -> bool:
    return isinstance(found, float) and not found.is_integer()


def is_an_error(found: Any) -> bool:
    """Return true unless the value of an error field says that there was none."""
    if isinstance(found, dict):  # As in {"code": 0, "message": ""}.
        return any(map(is_an_error, found.values()))
    says_no_error = str(found).strip().lower() in _NO_ERROR
    return not (is_empty(found) or says_none(found) or says_no_error or truth_of(found) is False)
