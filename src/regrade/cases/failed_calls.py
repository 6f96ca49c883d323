"""Whether a row says that the call which should have made its output failed."""

from functools import lru_cache
from typing import Any

from regrade.cases.roles import names_an_error
from regrade.cases.rows import state_fields
from regrade.cases.spelling import look_alikes
from regrade.core.canonical import digest
from regrade.core.cause import Cause, CauseCode
from regrade.core.emptiness import is_empty
from regrade.core.lost_values import says_none
from regrade.suite.expressions import expression
from regrade.suite.field_reads import places_read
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
        at_top, in_state = places_read(values, conditions)
        self._at_top = frozenset(at_top)
        self._in_state = frozenset(in_state) if suite.state else None
        """None if the whole `state` is sent."""

    def problem_of(self, row: dict[str, Any]) -> Cause | None:
        """Return the cause, without the error's own text, which may quote a key."""
        if self._error:
            has_failed = _is_an_error(self._error(row))
            return Cause(CauseCode.CALL_FAILED, subject=digest(row)) if has_failed else None
        places = [(row, self._at_top)]
        if self._in_state is not None and "state" in row:
            places.append((state_fields(row), self._in_state))
        for fields, read in places:
            for key in _unread_errors(tuple(fields), read):
                if _is_an_error(fields[key]):
                    advice = _ADVICE.format(key)
                    return Cause(CauseCode.CALL_FAILED, subject=digest(row), detail=advice)
        return None


@lru_cache(maxsize=512)
def _unread_errors(keys: tuple[str, ...], read: frozenset[str]) -> list[str]:
    errors = [key for key in keys if key not in read and names_an_error(key)]
    # If the suite reads `errror`, the check for misspelt names gives a better reason.
    absent = tuple(name for name in read if name not in keys)
    return [key for key in errors if not look_alikes(key, absent)]


def _is_an_error(found: Any) -> bool:
    says_no_error = str(found).strip().lower() in _NO_ERROR
    return not (is_empty(found) or says_none(found) or says_no_error or truth_of(found) is False)
