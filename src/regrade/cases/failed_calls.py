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

    def __init__(self, suite: Suite, conditions: list[str]) -> None:
        fields = suite.fields
        self._error = expression(fields.error) if fields.error else None
        # A tag or a group only sorts the cases, so it does not say what an error means.
        values = [fields.label, fields.labels, *(field.source for field in suite.state.values())]
        read = keys_read(values, conditions)
        self._at_top = read[""]
        self._wrappers = {name: read.get(name, frozenset()) for name in wrappers_of(suite)}

    def problem_of(self, row: dict[str, Any]) -> Cause | None:
        """Return the cause, without the error's own text, which may quote a key."""
        if self._error:
            has_failed = _is_an_error(self._error(row))
            return Cause(CauseCode.CALL_FAILED, subject=digest(row)) if has_failed else None
        places = [(row, self._at_top)]
        for wrapper, read in self._wrappers.items():
            if wrapper in row:
                places.append((fields_in(row, wrapper), read))
        for fields, read in places:
            for key in _unread_errors(tuple(fields), read):
                if _is_an_error(fields[key]):
                    advice = _ADVICE.format(key)
                    return Cause(CauseCode.CALL_FAILED, subject=digest(row), detail=advice)
        return None


def failure_of(document: dict[str, Any]) -> str | None:
    """Return the key under which a document of many cases says that something failed, if any."""
    if False in fields_in(document, "checks").values():
        return "checks"
    errors = _unread_errors(tuple(document), frozenset())
    return next((key for key in errors if _is_an_error(document[key])), None)


@lru_cache(maxsize=512)
def _unread_errors(keys: tuple[str, ...], read: frozenset[str]) -> list[str]:
    # A flat table has the column `response.error` for the field of that name.
    objects = {"", *(name.partition(".")[0] for name in read)}
    unread = [(key, *key.rpartition(".")[::2]) for key in keys if key not in read]
    errors = [key for key, holder, name in unread if holder in objects and names_an_error(name)]
    # If the suite reads `errror`, the check for misspelt names gives a better reason.
    absent = tuple(name for name in read if name not in keys)
    return [key for key in errors if not look_alikes(key, absent)]


def _is_an_error(found: Any) -> bool:
    if isinstance(found, dict):  # As in {"code": 0, "message": ""}.
        return any(map(_is_an_error, found.values()))
    if isinstance(found, float) and not found.is_integer():  # It is a measure, and no code.
        return False
    says_no_error = str(found).strip().lower() in _NO_ERROR
    return not (is_empty(found) or says_none(found) or says_no_error or truth_of(found) is False)
