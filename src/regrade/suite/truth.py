"""What a value in a case means, and when two are the same. A table's cells are all text."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from regrade.core.emptiness import is_empty
from regrade.core.json_text import json_inside
from regrade.core.lost_values import LOST_WORDS, MAYBE_LOST_WORDS
from regrade.suite.doubts import Doubt, UnknownValueError

_TRUE_WORDS = {"true", "yes", "y", "pass", "passed", "success", "succeeded", "ok"}
_FALSE_WORDS = {"false", "no", "n"}
_FAILURE_WORDS = {"fail", "failed", "failure"}
_LONGEST_WORD = 100
_NAME = re.compile(r"[\w./-]*")
_PRINTED_NAME = re.compile(r"<?[A-Z]\w*\.([A-Za-z_]+)(?:: .*>)?|b'(\w+)'")
"""How Python prints a member of an enum, as in `Status.FAILED`, or bytes."""
_COLOUR_CODE = re.compile("\x1b\\[[0-9;]*m")
_PLAIN_FORMS = {"\u2018": "'", "\u2019": "'", "\u200b": "", "\ufeff": "", "\u00ad": ""}


def is_lost(value: Any) -> bool:
    """Return true for null, blank text and NaN, also as a table writes them."""
    if type(value) is str:
        return value.strip() in LOST_WORDS or is_empty(value)
    return value is None or value != value or type(value) is UnknownValueError


def truth_of(value: Any) -> bool | Doubt | None:
    """Return what a value means as true or false. An empty one means neither, and gives None."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        if isinstance(value, dict) and any(number_of(item) is not None for item in items):
            return Doubt.OTHER_ITEMS  # In {"exit_code": 1}, 1 is not true.
        if type(value) is list and all(item is False for item in items):
            return False
        return bool(value) if all(truth_of(item) is True for item in items) else Doubt.OTHER_ITEMS
    word = value.strip().casefold() if isinstance(value, str) else str(value)
    if word in _TRUE_WORDS or word in _FALSE_WORDS:
        return word in _TRUE_WORDS
    if word in _FAILURE_WORDS:
        return Doubt.FAILURE
    if (number := number_of(value)) in (0, 1):
        return number == 1
    return Doubt.OTHER_VALUE if word else None


def number_of(value: Any) -> int | float | None:
    """Return the number that a value is or spells, or None."""
    if type(value) is str and len(value) < _LONGEST_WORD and not value[:1].isalpha():
        with suppress(ValueError):
            value = int(value) if value.isdigit() else float(value)
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return value
    return None


def as_numbers(items: list[Any]) -> list[Any]:
    """Read a table's cells as the numbers that they spell. As text, "90" is over "1000"."""
    numbers = [number_of(item) for item in items]
    return items if all(number is None for number in numbers) else numbers


def in_order(left: Any, right: Any) -> tuple[float, float] | None:
    """Return the numbers that `<` should compare, or None. As text, "1200ms" is under "800ms"."""
    if (first := number_of(left)) is not None and (second := number_of(right)) is not None:
        return first, second
    try:
        return (datetime.fromisoformat(left) - datetime.fromisoformat(right)).total_seconds(), 0
    except (TypeError, ValueError):  # A time with no zone cannot be compared with one that has it.
        return None


def same(value: Any, wanted: Any) -> bool | Doubt:
    """Return whether a value equals the one that is wanted, or why that cannot be told."""
    if type(value) is str and type(wanted) is str:
        return value == wanted or _same_texts(value, wanted)
    if UnknownValueError in (type(value), type(wanted)):
        return Doubt.LOST
    if value is None or wanted is None:
        return is_lost(value) and is_lost(wanted)
    if isinstance(value, list | dict) or isinstance(wanted, list | dict):
        return _same_parts(json_inside(value), json_inside(wanted))
    if value is False and number_of(wanted) == 0:  # As a status, 0 is good and false is bad.
        return Doubt.NEARLY_EQUAL
    if type(value) is bool or type(wanted) is bool:
        truths = truth_of(value), truth_of(wanted)
        return truths[0] is truths[1] if {*map(type, truths)} == {bool} else _why_unclear(truths)
    if (number := number_of(value)) is None:
        return Doubt.OTHER_TYPE
    return number == number_of(wanted) or (_spells(wanted, value) and Doubt.NEARLY_EQUAL)


def _spells(wanted: Any, value: Any) -> bool:
    """Return true if 'true' or 'false' is wanted, and the value says that in another way."""
    return str(wanted).lower() in ("true", "false") and truth_of(value) is truth_of(wanted)


def _why_unclear(truths: tuple[bool | Doubt | None, ...]) -> Doubt:
    return Doubt.FAILURE if Doubt.FAILURE in truths else Doubt.OTHER_TYPE


@lru_cache(maxsize=128)  # Statuses and names repeat.
def _same_texts(value: str, wanted: str) -> bool | Doubt:
    first, second = (" ".join(_folded(text).split()).strip("\"'.") for text in (value, wanted))
    if (printed := _PRINTED_NAME.fullmatch(value)) and second == printed.expand(r"\1\2").lower():
        return Doubt.NEARLY_EQUAL
    if first == second or (first in _FAILURE_WORDS and second in _FAILURE_WORDS):
        return Doubt.NEARLY_EQUAL
    if _spells(wanted, value):
        return Doubt.NEARLY_EQUAL
    if first == "false" and not isinstance(truth_of(wanted), bool):  # As false itself would be.
        return Doubt.OTHER_TYPE
    if value.strip() in MAYBE_LOST_WORDS:
        return Doubt.LOST
    if (number := number_of(wanted)) is not None and number == number_of(value):
        return Doubt.NEARLY_EQUAL  # As "1.0" is to "1", or "007" to "7".
    parts = json_inside(value), json_inside(wanted)
    if type(parts[0]) is str:
        return False
    if type(parts[1]) is str:  # As '["failed"]' is to "failed".
        return second in first and Doubt.WRONG_SHAPE
    return _same_parts(*parts) is not False and Doubt.NEARLY_EQUAL


def _same_parts(value: Any, wanted: Any) -> bool | Doubt:
    if type(value) is not type(wanted):
        return Doubt.WRONG_SHAPE if value and wanted else Doubt.OTHER_TYPE
    if len(value) != len(wanted) or (type(value) is dict and value.keys() != wanted.keys()):
        return False
    keys = value if type(value) is dict else range(len(value))
    results = [_same_item(value[key], wanted[key]) for key in keys]
    return False not in results and _first_doubt(results, True)


def _same_item(value: Any, wanted: Any) -> bool | Doubt:
    return Doubt.LOST if is_lost(value) != is_lost(wanted) else same(value, wanted)


def is_among(items: list[Any], sought: Any, *, items_are_wanted: bool) -> bool | Doubt:
    """Return whether a list has an item, or why that cannot be told."""
    if type(sought) is str and sought in items:
        return True
    if items_are_wanted:
        results = [same(sought, item) for item in items]
    else:
        results = [_same_item(item, sought) or _is_in_a_line(item, sought) for item in items]
    return True in results or _first_doubt(results, False)


def _is_in_a_line(item: Any, sought: Any) -> bool | Doubt:
    """If an item is a line, as of a log, and not a name, a search of its text may be meant."""
    is_a_line = type(item) is str and type(sought) is str and not _NAME.fullmatch(item)
    return is_a_line and search("contains", item, sought) is not False and Doubt.TEXT_OR_LIST


def _first_doubt(results: Iterable[bool | Doubt], otherwise: bool) -> bool | Doubt:
    return next((result for result in results if type(result) is Doubt), otherwise)


SEARCHES = {"contains": str.__contains__, "starts_with": str.startswith, "ends_with": str.endswith}


def search(function: str, text: str, sought: str) -> bool | Doubt:
    """Return the result of one of `SEARCHES`, or a doubt if it misses only by case or spaces."""
    finds = SEARCHES[function]
    if finds(text, sought):
        return True
    parts = json_inside(text)  # JSON puts a text in brackets, and may write "ü" as an escape.
    if parts is not text and any(search(function, inner, sought) for inner in _texts_in(parts)):
        return Doubt.NEARLY_EQUAL
    # One word with a capital is a marker, so 'FAILED' does not find "0 failed".
    is_capitalised = sought[:1].isupper()
    keeps_case = sought != sought.lower() and " " not in sought
    text, sought = _folded(text, keeps_case=keeps_case), _folded(sought, keeps_case=keeps_case)
    words = sought.split()
    if not all(map(text.__contains__, words)):
        return False
    if len(words) > 1:
        text, sought = re.sub(r"\s+", " ", text), re.sub(r"\s+", " ", sought)
        if function == "contains" and is_capitalised and sought[0].isalnum():
            # 'As an AI' must not find "has an airport".
            return bool(re.search(rf"(?<![a-z]){re.escape(sought)}", text)) and Doubt.NEARLY_EQUAL
    return (finds(text, sought) or finds(text.strip(), sought)) and Doubt.NEARLY_EQUAL


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts_in(item)]
    return [value] if isinstance(value, str) else []


def _folded(text: str, *, keeps_case: bool = False) -> str:
    """Return a text without the differences that a reader would not count."""
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if not text.isascii():
        for character, plain in _PLAIN_FORMS.items():
            text = text.replace(character, plain)
        text = unicodedata.normalize("NFC", text)
    return text if keeps_case else text.casefold()


def is_a_message_or_its_parts(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict) and not first.keys().isdisjoint(("content", "text", "choices"))
