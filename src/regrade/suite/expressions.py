"""JMESPath, the one language for projection, checks and applicability."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError, ParseError
from jmespath.functions import Functions, signature

from regrade.core.diff import matches, paths_in
from regrade.core.errors import suggestion


class ExpressionError(ValueError):
    """An expression cannot be read, or does not fit a case."""


class _Functions(Functions):
    @signature({"types": ["string"]}, {"types": ["array-string"]})  # Null may be a misspelt field.
    def _func_touches(self, diff: str, globs: list[str]) -> bool:
        return any(matches(path, tuple(globs)) for path in paths_in(diff))


_OPTIONS = jmespath.Options(custom_functions=_Functions())


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._compiled = jmespath.compile(text)
        except (ParseError, JMESPathError) as error:
            raise ExpressionError(
                f"{text!r} is not a JMESPath expression. A field name with a space or a dash needs"
                " double quotes inside the string, and a number needs backticks: `3`"
            ) from error
        tree: Any = self._compiled.parsed
        known = _Functions.FUNCTION_TABLE
        for name in _values(tree, "function_expression"):
            if name not in known:
                raise ExpressionError(f"there is no function {name}().{suggestion(name, known)}")
        self.names = frozenset(_values(tree, "field"))
        self._key: str | None = tree["value"] if tree["type"] == "field" else None
        self._routes = _routes(tree)

    def __call__(self, row: dict[str, Any]) -> Any:
        if self._key is not None:  # The usual case, at a tenth of the interpreter's cost.
            return row.get(self._key)
        if self._routes:
            return _first_found(row, self._routes)
        try:
            return self._compiled.search(row, _OPTIONS)
        except JMESPathTypeError as error:  # Its own text would quote the evidence.
            raise ExpressionError(
                f"{self.text} gives {error.function_name}() a value of type {error.actual_type}"
            ) from error
        except (ValueError, TypeError) as error:
            raise ExpressionError(f"{self.text} does not fit this case: {error}") from error

    def holds(self, row: dict[str, Any]) -> bool:
        """A misspelt field gives null, so nothing but true or false is taken for an answer."""
        outcome = self(row)
        if not isinstance(outcome, bool):
            found = "nothing" if outcome is None else f"a {type(outcome).__name__}"
            raise ExpressionError(f"{self.text} gives {found}, not true or false")
        return outcome


expression = lru_cache(maxsize=1024)(Expression)


def _routes(node: Any) -> list[list[str]]:
    """The keys on the way to each alternative of `a.b || c`. Empty for any other expression."""
    if node["type"] == "or_expression":
        left, right = map(_routes, node["children"])
        return left + right if left and right else []
    steps = node["children"] if node["type"] == "subexpression" else [node]
    return [[s["value"] for s in steps]] if all(s["type"] == "field" for s in steps) else []


def _first_found(row: dict[str, Any], routes: list[list[str]]) -> Any:
    for route in routes:
        found: Any = row
        for key in route:
            found = found.get(key) if isinstance(found, dict) else None
        if found or (found == 0 and found is not False):  # To JMESPath, zero is true.
            break
    return found


def _values(node: Any, kind: str) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == kind:
            yield node["value"]
        for child in node["children"]:
            yield from _values(child, kind)
