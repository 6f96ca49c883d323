"""Reading an object that was saved as text: as JSON, as Python prints it, or as an event stream."""

import ast
import re
import warnings
from typing import Any

from regrade.core.json_text import json_inside

MAY_BE_PRINTED = re.compile(
    r"""[{:]|\[\s*+[{[("']|"[{[]|b['"][{[]|data:|event:|\[?[A-Z]\w*+\(|[a-z_]++="""
)
"""How each of these texts starts. It is a cheap test, which nearly all prose fails."""

_EVENT_DATA = re.compile(r"^data: ?(.*)", re.MULTILINE)
_KEYWORD_FIRST = re.compile(r"\w+=")
_SIGNS_OF_AN_OBJECT = (re.compile(r"\(\s*+\w++="), re.compile(r"<\w++\.\w++: "))
"""Two patterns that each start with one character are ten times as fast as one for both."""
_NOT_PYTHON = re.compile(
    r'''(?P<text>"""(?:[^\\]|\\.)*?"""|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")'''
    r"|<[\w.]+: (?P<enum>'[^']*')>|(?P<opaque><(?:[^<>]|<[^<>]*+>)*+>)"
    r"""|(?P<unclosed>['"<].*)"""
    r"|(?<=[^\s,(])\s++(?=\w+=)",  # Pydantic's `str` has no commas between fields.
    re.DOTALL,
)


def printed_value(text: str) -> Any:
    """Return the object or the list that a text spells, or else the text."""
    if text.startswith(("b'", 'b"')):
        inner = _python_value(text)
        return json_inside(inner.decode(errors="replace")) if type(inner) is bytes else text
    if (value := json_inside(text)) is not text:
        return value
    if _KEYWORD_FIRST.match(text):
        value = _python_value(f"Fields({text})")
    elif any(sign.search(text) for sign in _SIGNS_OF_AN_OBJECT):
        value = _python_value(text)
    return value if isinstance(value, dict | list) else text


def events_in(text: str) -> list[Any]:
    """Return the events of a stream, server-sent or in JSON Lines. Other text has none."""
    if text.startswith(("data:", "event:", ":")):
        lines = _EVENT_DATA.findall(text)
    else:
        lines = text.split("\n") if text.startswith('{"') and "}\n{" in text else []
    return [None if line.strip() == "[DONE]" else json_inside(line) for line in lines]


def _python_value(text: str) -> Any:
    """Return what Python printed, with a dict for each object, or None. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of an unknown escape, as in '\d'.
            return _value_of(ast.parse(_NOT_PYTHON.sub(_as_python, text), mode="eval").body)
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return None


def _as_python(match: re.Match[str]) -> str:
    if match["unclosed"]:
        raise SyntaxError
    return repr(match["opaque"]) if match["opaque"] else match["text"] or match["enum"] or ","


def _value_of(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value_of(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(key and _value_of(key)): _value_of(value) for key, value in pairs}
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords):
            fields = {keyword.arg: _value_of(keyword.value) for keyword in keywords}
            # A class such as HumanMessage is all that says who speaks.
            return {"type": name} | fields if "Message" in name or "Completion" in name else fields
    return ast.unparse(node)
