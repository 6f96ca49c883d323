"""Reading one value of a row as an id, a text or an object."""

from typing import Any

from regrade.core.canonical import to_bytes
from regrade.core.evidence import is_empty
from regrade.core.json_text import exact_json_inside


class UngradableError(ValueError):
    """The row cannot be graded, for the reason in the message."""


def as_id(value: Any, what: str = "id") -> str | None:
    """Return an id as text, or None if it is blank. `1`, `1.0` and `"1"` are one id."""
    if type(value) is str:
        return value.strip() or None
    if isinstance(value, dict | list):
        raise UngradableError(f"the {what} should be text or a number")
    return as_text(value)


def as_text(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return to_bytes(value).decode()


def as_object(value: Any, key: str) -> dict[str, Any]:
    """Return the value as an object. A table's cell can hold one only as JSON text."""
    if isinstance(value, dict):
        return value
    if value is None or is_empty(value):
        return {}
    if isinstance(parsed := exact_json_inside(value), dict):
        return parsed
    raise UngradableError(f'{key} should be an object with no repeated key: {{"name": ...}}')


def as_notes(value: Any, key: str) -> dict[str, Any]:
    """Return tags or labels as an object. They decide nothing, so every form is accepted."""
    if value is None:
        return {}
    if isinstance(value, list):
        return {text: True for item in value if (text := as_text(item))}
    try:
        return as_object(value, key)
    except UngradableError:
        return {key: value}
