"""Comparisons and functions, where a condition reads them more strictly than JMESPath does."""

import operator
import re
from typing import Any

from jmespath.functions import signature

from regrade.core.canonical import to_bytes
from regrade.core.emptiness import has_text_parts
from regrade.core.globs import is_in_another_syntax, matches
from regrade.core.json_text import json_inside
from regrade.core.lost_values import MAYBE_LOST_WORDS
from regrade.core.plain_diff import plain_diff
from regrade.suite.condition_paths import Step, as_item
from regrade.suite.doubts import Doubt, Reading, UnknownValueError
from regrade.suite.expressions import SuiteFunctions
from regrade.suite.truth import (
    as_numbers,
    in_order,
    is_a_message_or_its_parts,
    is_among,
    is_lost,
    number_of,
    same,
    search,
)

_ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
OVER_NUMBERS = ("min", "max", "sum", "avg", "sort")
_OVER_PARTS = (*OVER_NUMBERS, "join", "keys", "values", "merge")
_OPENS_A_LIST = re.compile(r"""\s*\[\s*["'{]""")
BY_KEY = ("min_by", "max_by", "sort_by")


class _ConditionFunctions(SuiteFunctions):
    @signature({"types": []})
    def _func_to_string(self, value: Any) -> str:
        """JMESPath's own would escape "ü", which `contains` could then not find."""
        return value if isinstance(value, str) else to_bytes(value).decode()

    @signature({"types": []})
    def _func_to_number(self, value: Any) -> float | None:
        return number_of(value)

    @signature({"types": []})
    def _func_type(self, value: Any) -> Any:
        return super()._func_type(None if is_lost(value) else value)  # type: ignore[misc]


_call = _ConditionFunctions().call_function


def ordering(name: str, left: Step, right: Step) -> Step:
    holds = _ORDERS[name]

    def compare(current: Any, reading: Reading) -> bool:
        if (sides := in_order(left(current, reading), right(current, reading))) is None:
            raise UnknownValueError(Doubt.NO_ORDER)
        return bool(holds(*sides))

    return compare


def equality(value: Step, wanted: Step, *, both_may_be_lost: bool) -> Step:
    def compare(current: Any, reading: Reading) -> bool:
        left, right = value(current, reading), wanted(current, reading)
        if both_may_be_lost and left == right and type(left) is str and left in MAYBE_LOST_WORDS:
            return _matches(Doubt.LOST, compare, reading)  # As R writes two missing counts: NA.
        return _matches(same(left, right), compare, reading)

    return compare


def searching(name: str, subject: Step, sought: Step, *, items_are_wanted: bool) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        whole, part = subject(current, reading), sought(current, reading)
        if type(whole) is list and name == "contains":
            found = is_among(whole, part, items_are_wanted=items_are_wanted)
        elif type(whole) is str and type(part) is str:
            found = search(name, whole, part)
        else:
            return _call(name, [whole, part])  # It says which type is wrong.
        return _matches(found, find, reading)

    return find


def _matches(result: bool | Doubt, place: Step, reading: Reading) -> bool:
    """A doubtful match is first read as no match, which is JMESPath's result."""
    return result if isinstance(result, bool) else not reading.takes_first(place, result)


def text_or_list(function: str, step: Step, *, is_a_reply: bool) -> Step:
    """Read what a function is given, if it takes both texts and lists."""

    def find(current: Any, reading: Reading) -> Any:
        value = step(current, reading)
        may_be_a_reply = is_a_reply or type(value) is dict or has_text_parts(value)
        if may_be_a_reply and is_a_message_or_its_parts(value):
            raise UnknownValueError(Doubt.WRONG_SHAPE)  # Its length is not that of its text.
        other = _reply_in_another_form(value) if is_a_reply else _cell_in_another_form(value)
        if type(other) is dict and function != "length":
            return value
        return value if other is value or reading.takes_first(find, Doubt.TEXT_OR_LIST) else other

    return find


def _reply_in_another_form(value: Any) -> Any:
    if type(value) is list and all(type(part) is str for part in value):
        return "".join(value)
    if type(value) is dict:
        return to_bytes(value).decode()
    return items if type(items := json_inside(value)) is list else value


def _cell_in_another_form(value: Any) -> Any:
    """Return None for a text that may stand for a lost value, or for a list that is cut short."""
    if type(value := json_inside(value)) is not str:
        return value
    return None if value in MAYBE_LOST_WORDS or _OPENS_A_LIST.match(value) else value


def length(step: Step) -> Step:
    def measure(current: Any, reading: Reading) -> Any:
        value = step(current, reading)
        if type(value) is str:
            return 0 if is_lost(value) else len(value)
        if type(value) is not list:
            return _call("length", [value])
        if any(map(is_lost, value)) and not reading.takes_first(measure, Doubt.LOST):
            return sum(not is_lost(item) for item in value)
        return len(value)

    return measure


def mapping(each: Step, subject: Step) -> Step:
    def find(current: Any, reading: Reading) -> list[Any]:
        return [as_item(each, item, reading) for item in _items("map", subject(current, reading))]

    return find


def by_key(name: str, subject: Step, key: Step) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        items = _items(name, subject(current, reading))
        keys = as_numbers([key(item, reading) for item in items])
        return _ordered(name.removesuffix("_by"), items, keys)

    return find


def _ordered(name: str, items: list[Any], keys: list[Any]) -> Any:
    """Return what `min`, `max` or `sort` gives. Times are ordered by the moment that they name."""
    if times := [key for key in keys if type(key) is str and in_order(key, key)]:
        since_the_first = [in_order(key, times[0]) for key in keys]
        if None in since_the_first:
            raise UnknownValueError(Doubt.NO_ORDER)
        keys = since_the_first
    elif name != "sort" and any(type(key) is str for key in keys):
        raise UnknownValueError(Doubt.NO_ORDER)  # As text, "9s" is over "10s".
    order = sorted(range(len(items)), key=keys.__getitem__, reverse=name == "max")
    if name == "sort":
        return [items[position] for position in order]
    return items[order[0]] if items else None


def _items(name: str, value: Any) -> list[Any]:
    if type(items := json_inside(value)) is not list:
        raise TypeError(name)
    return items


def touching(diff: Step, globs: list[Any]) -> Step:
    """Return `touches` for fixed globs, which are then checked only once. This is for speed."""
    in_full = call("touches", [lambda value, _: value, lambda *_: globs])
    patterns = tuple(globs)
    are_sound = all(type(glob) is str and not is_in_another_syntax(glob) for glob in globs)

    def find(current: Any, reading: Reading) -> Any:
        value = diff(current, reading)
        if are_sound and type(value) is str and (plain := plain_diff(value)):
            return any(matches(path, patterns) for path in plain.paths)
        return in_full(value, reading)

    return find


def call(name: str, arguments: list[Step]) -> Step:
    def find(current: Any, reading: Reading) -> Any:
        values = [argument(current, reading) for argument in arguments]
        if name in _OVER_PARTS:
            values = [json_inside(value) for value in values]
        items = values[-1 if name == "join" else 0] if values else None
        if type(items) is list and name != "type" and any(map(is_lost, items)):
            reading.meet_lost()
        if name in OVER_NUMBERS:
            values = [as_numbers(value) if type(value) is list else value for value in values]
        elif name in ("abs", "ceil", "floor"):
            values = as_numbers(values)
        if name in ("min", "max", "sort") and type(items) is list and str in map(type, values[0]):
            return _ordered(name, values[0], values[0])
        if (result := _call(name, values)) is None and name == "touches":
            raise UnknownValueError(Doubt.NO_PATHS)
        return result

    return find
