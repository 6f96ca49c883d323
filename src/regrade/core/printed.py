"""Reading an object that was saved as text: as JSON, as Python prints it, or as an event stream."""

import re
from typing import Any

from regrade.core.json_text import json_inside
from regrade.core.python_text import python_value

MAY_BE_PRINTED = re.compile(
    r"""[{:]|\[\s*+[{[("']|"[{[]|b['"][{[]|data:|event:|\[?[A-Z]\w*+\(|[a-z_]++="""
)
"""How each of these texts starts. It is a cheap test, which nearly all prose fails."""

_EVENT_DATA = re.compile(r"^data: ?(.*)", re.MULTILINE)
_KEYWORD_FIRST = re.compile(r"\w+=")
_SIGNS_OF_AN_OBJECT = (re.compile(r"\(\s*+\w++="), re.compile(r"<\w++\.\w++: "))
"""Two patterns that each start with one character are ten times as fast as one for both."""


def printed_value(text: str) -> Any:
    """Return the object or the list that a text spells, or else the text."""
    if text.startswith(("b'", 'b"')):
        inner = python_value(text, with_objects=True)
        return json_inside(inner.decode(errors="replace")) if type(inner) is bytes else text
    if (value := json_inside(text)) is not text:
        return value
    if _KEYWORD_FIRST.match(text):
        value = python_value(f"Fields({text})", with_objects=True)
    elif any(sign.search(text) for sign in _SIGNS_OF_AN_OBJECT):
        value = python_value(text, with_objects=True)
    return value if isinstance(value, dict | list) else text


def events_in(text: str) -> list[Any]:
    """Return the events of a stream, server-sent or in JSON Lines. Other text has none."""
    if text.startswith(("data:", "event:", ":")):
        lines = _EVENT_DATA.findall(text)
    else:
        lines = text.split("\n") if text.startswith('{"') and "}\n{" in text else []
    return [None if line.strip() == "[DONE]" else json_inside(line) for line in lines]
