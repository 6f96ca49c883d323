"""The steps by which a condition finds a value. Each one reports a value that is lost."""

from collections.abc import Callable
from typing import Any

from regrade.core.json_text import json_inside
from regrade.suite.doubts import Doubt, Reading, UnknownValueError
from regrade.suite.truth import is_lost

Step = Callable[[Any, Reading], Any]
"""A compiled part of a condition. It is given the current value, and the way to read doubts."""


def constant(value: Any) -> Step:
    return lambda current, reading: value


def current_value(current: Any, reading: Reading) -> Any:
    return current


def required(step: Step) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        if is_lost(value := step(current, reading)):
            reading.meet_lost()
        return value

    return find


def field(name: str, *, may_be_lost: bool) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        fields = current if type(current) is dict else _with_shape(current, dict, reading)
        if fields is None:
            return None
        value = fields.get(name)
        if may_be_lost or not is_lost(value):
            return value
        if not (name == "content" and fields.get("tool_calls")):  # Such a message needs no text.
            reading.meet_lost(name)
        return value

    return find


def index(position: int) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        items = _with_shape(current, list, reading) or []
        item = items[position] if -len(items) <= position < len(items) else None
        if type(item) is UnknownValueError:
            raise item
        return item

    return find


def part(bounds: slice) -> Step:
    return lambda current, reading: (_with_shape(current, list, reading) or [])[bounds]


def flatten(current: Any, reading: Reading) -> list[Any]:
    items = map(json_inside, _with_shape(current, list, reading) or [])
    return [each for item in items for each in (item if type(item) is list else [item])]


def chain(first: Step, then: Step) -> Step:
    """Stop at a lost value. The first step has reported it, unless it may be lost."""

    def find(current: Any, reading: Reading) -> Any:
        value = first(current, reading)
        return None if is_lost(value) else then(value, reading)

    return find


def projection(shape: type, each: Step, keeps: Step | None) -> Step:
    def find(current: Any, reading: Reading) -> list[Any] | None:
        if (items := _with_shape(current, shape, reading)) is None:
            return None
        if shape is dict:
            items = items.values()
        if keeps:
            items = [item for item in items if keeps(item, reading)]
        return [value for item in items if (value := as_item(each, item, reading)) is not None]

    return find


def as_item(step: Step, current: Any, reading: Reading) -> Any:
    """Return an item for a list. One that is unknown does not make the others so."""
    try:
        return step(current, reading)
    except UnknownValueError as unknown:
        if unknown.doubt is not Doubt.LOST:
            raise
        return unknown


def alternatives(first: Step, then: Step, *, is_a_default: bool) -> Step:
    """Find `a || b`. In `output.text || output`, the second is there for the other shape."""

    def find(current: Any, reading: Reading) -> Any:
        try:
            value = first(current, reading)
        except UnknownValueError:
            if is_a_default or is_lost(value := then(current, reading)):
                raise
            return value
        if is_lost(value) or value is False or value in ([], {}):
            return then(current, reading)
        return value

    return find


def first_not_lost(steps: list[Step]) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        for step in steps:
            if not is_lost(value := step(current, reading)):
                break
        return value

    return find


def _with_shape(value: Any, shape: type, reading: Reading) -> Any:
    """Return a value that a step can go into, or None for a lost one. Any other is in doubt."""
    if isinstance(value := json_inside(value), shape):
        return value
    if not (is_lost(value) or value in ([], {})):
        raise UnknownValueError(Doubt.WRONG_SHAPE)
    reading.meet_lost()
    return None
