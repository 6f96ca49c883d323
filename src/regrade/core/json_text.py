"""Reading users' JSON, with nothing rounded or hidden."""

import re
from collections.abc import Iterator
from functools import lru_cache
from math import isfinite, isnan
from typing import Any

import orjson
from jiter import from_json

from regrade.core.python_text import python_value

_OPENING = re.compile(r"""\s*(?:"[{[]|[{[]\s*(?:[-\d"'{}[\]]|null|None|NaN|[Tt]rue|[Ff]alse))""")


def parse_json(text: bytes, *, allow_nan: bool = False) -> Any:
    """Return the value, or raise ValueError. A repeated key hides a value, so it is refused."""
    return from_json(text, allow_inf_nan=allow_nan, cache_mode="keys", catch_duplicate_keys=True)


def json_number(number: float) -> float | str | None:
    """Return what stands for a float in JSON. NaN is a missing value, and infinity is a word."""
    if isfinite(number):
        return number
    if isnan(number):
        return None
    return "Infinity" if number > 0 else "-Infinity"


def with_json_numbers(value: Any) -> Any:
    """Return a copy with `json_number` applied to each float."""
    if type(value) is dict:
        return {key: with_json_numbers(item) for key, item in value.items()}
    if type(value) is list:
        return [with_json_numbers(item) for item in value]
    return json_number(value) if type(value) is float else value


may_spell_json = _OPENING.match
"""Gives None for most texts that `json_inside` would return as they are, and does so quickly."""


def json_inside(value: Any) -> Any:
    """Return the object or list that a text spells as JSON, or any other value as it is."""
    if type(value) is str and _OPENING.match(value):
        parsed = _parsed(value)
        return value if parsed is None else parsed
    return value


def exact_json_inside(value: Any) -> Any:
    """As `json_inside`, but only if nothing of the text is lost, such as a comment in code."""
    inner = json_inside(value)
    if inner is value or repr(inner) == value.strip():
        return inner
    try:
        return inner if parse_json(value.encode()) == inner else value
    except ValueError:
        return value


@lru_cache(maxsize=8)  # Several expressions often read the same cell.
def _parsed(text: str) -> Any:
    try:
        value = parse_json(text.encode(), allow_nan=True)
    except ValueError:
        return _python_data(text)
    if type(value) is str:  # Some tools encode a value twice.
        inner = json_inside(value)
        return None if inner is value else inner
    return with_json_numbers(value) if "NaN" in text or "Infinity" in text else value


def _python_data(text: str) -> Any:
    """Return a list or a dict as Python prints it, which is how pandas writes one to CSV."""
    try:  # Only what JSON can hold is kept.
        value = parse_json(orjson.dumps(python_value(text, with_objects=False)))
    except (ValueError, TypeError):
        return None
    return value if type(value) in (list, dict) else None


def leaves_of(value: Any) -> Iterator[Any]:
    """Yield each text, number and flag in a value, also from a text that spells JSON."""
    if isinstance(value := json_inside(value), dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves_of(item)
    elif value is not None:
        yield value
