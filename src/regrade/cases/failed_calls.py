"""Whether a row says that the call which should have made its output failed."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from regrade.cases.roles import names_an_error
from regrade.cases.spelling import look_alikes
from regrade.core.canonical import digest
from regrade.core.cause import Cause, CauseCode
from regrade.core.emptiness import is_empty
from regrade.core.lost_values import says_none
from regrade.suite.expressions import expression
from regrade.suite.truth import truth_of

_ADVICE = 'its "{}" is filled in. If that is no failure, write error = "`null`" under [fields]'


class FailedCalls:
    """Reads `[fields] error`, or else each field named as an error that the suite does not read."""

    def __init__(self, error: str | None, read: Collection[str], *, picks_state: bool) -> None:
        self._error = expression(error) if error else None
        self._read, self._picks_state = read, picks_state
        self._unread_errors = lru_cache(maxsize=256)(self._find_unread_errors)

    def problem_of(self, row: dict[str, Any]) -> Cause | None:
        """Return the cause, without the error's own text, which may quote a key."""
        if self._error:
            has_failed = _is_an_error(self._error(row))
            return Cause(CauseCode.CALL_FAILED, subject=digest(row)) if has_failed else None
        state = row.get("state") if self._picks_state else None
        for fields in (row, state) if type(state) is dict else (row,):
            for key in self._unread_errors(tuple(fields)):
                if _is_an_error(fields[key]):
                    advice = _ADVICE.format(key)
                    return Cause(CauseCode.CALL_FAILED, subject=digest(row), detail=advice)
        return None

    def _find_unread_errors(self, keys: tuple[str, ...]) -> list[str]:
        errors = [key for key in keys if key not in self._read and names_an_error(key)]
        # If the suite reads `errror`, the check for misspelt names gives a better reason.
        absent = tuple(name for name in self._read if name not in keys)
        return [key for key in errors if not look_alikes(key, absent)]


def _is_an_error(found: Any) -> bool:
    return not (is_empty(found) or says_none(found) or truth_of(found) is False)
