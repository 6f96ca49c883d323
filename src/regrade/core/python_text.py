"""Reading a value as Python prints it. Nothing is run."""

import ast
import re
import warnings
from typing import Any

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NOT_PYTHON = re.compile(
    rf'''(?P<text>"""(?:[^\\]|\\.)*?"""|{_QUOTED})'''
    r"|<[\w.]+: (?P<enum>'[^']*')>|(?P<opaque><(?:[^<>]|<[^<>]*+>)*+>)"
    r"""|(?P<unclosed>['"<].*)"""
    r"|(?<=[^\s,(])\s++(?=\w+=)",  # Pydantic's `str` has no commas between fields.
    re.DOTALL,
)
_ONLY_NUMPY = re.compile(
    rf"(?P<text>{_QUOTED})|(?P<gap>(?<=}})\s+(?={{))|array(?=\()|,\s*dtype=\w+"
)
"""A list of objects that came from Parquet has no commas, and `array(...)` around inner lists."""


def python_value(text: str, *, with_objects: bool) -> Any:
    """Return the value that a text spells, or None.

    `with_objects` reads `Message(text='Hi')` as a dict, and keeps any other object as its text.
    Without it, the text must be plain data, so that the value is exactly what was printed.
    """
    if text.startswith(("[{'", "{'")):
        text = _ONLY_NUMPY.sub(lambda match: "," if match["gap"] else match["text"] or "", text)
    if not with_objects and _lacks_commas(text):
        return None
    try:
        source = _NOT_PYTHON.sub(_as_python, text) if with_objects else text.strip()
        with warnings.catch_warnings(action="ignore"):  # Of an unknown escape, as in '\d'.
            tree = ast.parse(source, mode="eval").body
        return _value_of(tree) if with_objects else ast.literal_eval(tree)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None


def _lacks_commas(text: str) -> bool:
    """NumPy prints ['a' 'b'], which Python would read as the one text "ab"."""
    return any(between.isspace() for between in re.split(_QUOTED, text)[1:-1])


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
