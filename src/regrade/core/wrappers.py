"""Telling what a record says about a call from what the model gave, if it has no slot for words."""

import re
from typing import Any

from regrade.core.emptiness import THINKING, is_empty, is_named, slots_of

_MEASURE_OF_A_CALL = re.compile(
    r"(?!max_)(?:.*_)?(?:tokens|token_count|usage|latency|elapsed|(?:time|duration)_ms|cost_usd)"
    r"(?:_.*)?"
)
_NAME_OF_A_CALL = re.compile(r"(?:request|trace|run)_id|model_(?:name|id|version)")
_NAME_OF_A_MODEL = re.compile(r"[a-z]\S*[-/:\d]\S*")
_NOTE = re.compile(
    r"(?:.*_)?(?:id|model|provider|meta|metadata|headers|created|at|timestamp|errors?|prompt)"
    r"|object"
)
_OUTCOME = re.compile(r"ok|success|status(?:_code)?|code|done")
_WENT_WELL = ("true", "ok", "success", "succeeded", "completed", "done", "200")
_ERRORS = ("error", "exception", "traceback")
_ABOUT_AN_ERROR = re.compile(
    r"(?:.*_)?(?:error|exception|trace(?:back)?|stack|message|msg|details?|code|status|type|object"
    r"|param|id|model|metadata|timestamp|path|url)"
)


def own_data(record: dict[Any, Any]) -> list[Any]:
    """Return the values that may be the reply, in a record whose form is not known.

    Notes on the call never make up for a blank. If the record is plainly about a call, the blank
    may be the reply and any single word one more note, so only a phrase or a structure counts.
    """
    fields = {
        str(key): value
        for key, value in record.items()
        if not is_named(THINKING, str(key)) or _is_figure(value)
    }
    data = [value for key, value in fields.items() if not _is_a_note(key, value)]
    is_about_a_call = any(map(_marks_a_call, fields, fields.values()))
    if any(map(_is_an_empty_wrapper, data)) or (is_about_a_call and any(map(_is_no_text, data))):
        return [v for v in data if isinstance(v, dict | list) or " " in str(v).strip()]
    return data if data or is_about_a_call else list(fields.values())


def _marks_a_call(key: str, value: Any) -> bool:
    is_a_measure = is_named(_MEASURE_OF_A_CALL, key) and _is_figure(value)
    names_a_model = key == "model" and bool(_NAME_OF_A_MODEL.fullmatch(str(value)))
    return is_a_measure or names_a_model or is_named(_NAME_OF_A_CALL, key)


def _is_a_note(key: str, value: Any) -> bool:
    if is_named(_OUTCOME, key):
        return str(value).lower() in _WENT_WELL
    is_a_list = isinstance(value, list) and bool(value)  # Such as the errors that a model found.
    return (is_named(_NOTE, key) and not is_a_list) or _marks_a_call(key, value)


def _is_no_text(value: Any) -> bool:
    return not isinstance(value, list) and is_empty(value)


def _is_an_empty_wrapper(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    slots = slots_of(value)
    return is_empty(slots) if slots else any(map(_is_an_empty_wrapper, value.values()))


def is_only_an_error(fields: dict[Any, Any]) -> bool:
    """Return true for what a failed call returns. A record that has other data is a reply."""
    error = fields.get("error")
    if isinstance(error, dict) and error.get("message") and not slots_of(fields):
        return True
    status = fields.get("statusCode") or fields.get("status_code")
    if fields.get("is_error") is True or (
        "body" in fields and type(status) is int and status >= 400
    ):
        return True
    if fields.keys() == {"errors", "data"}:  # GraphQL's reply.
        return is_empty(fields["data"])
    if not all(is_named(_ABOUT_AN_ERROR, str(k)) or _is_figure(v) for k, v in fields.items()):
        return False
    named = {str(key).lower(): value for key, value in fields.items()}
    codes = (named.get(key) for key in ("code", "status", "status_code", "statuscode"))
    return (
        bool(error and not is_empty(error))
        or any(key.startswith(_ERRORS) and not _is_figure(value) for key, value in named.items())
        or (named.keys() == {"type"} and named["type"] in ("expired", "canceled", "errored"))
        or "error" in (named.get("object"), named.get("type"), named.get("status"))
        or any(type(code) is int and 400 <= code < 600 for code in codes)
        or named.keys() == {"detail"}
    )


def _is_figure(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_figure, value.values()))
    return isinstance(value, int | float) or is_empty(value)
