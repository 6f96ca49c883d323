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
    @signature({"types": ["string", "null"]}, {"types": ["array-string"]})
    def _func_touches(self, diff: str | None, globs: list[str]) -> bool:
        return any(matches(path, tuple(globs)) for path in paths_in(diff or ""))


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

    def __call__(self, row: dict[str, Any]) -> Any:
        if self._key is not None:  # The usual case, at a tenth of the interpreter's cost.
            return row.get(self._key)
        try:
            return self._compiled.search(row, _OPTIONS)
        except JMESPathTypeError as error:  # Its own text would quote the evidence.
            raise ExpressionError(
                f"{self.text} gives {error.function_name}() a value of type {error.actual_type}"
            ) from error
        except (JMESPathError, TypeError) as error:
            raise ExpressionError(f"{self.text} does not fit this case: {error}") from error

    def holds(self, row: dict[str, Any]) -> bool:
        """A misspelt field gives null, so nothing but true or false is taken for an answer."""
        outcome = self(row)
        if not isinstance(outcome, bool):
            found = "nothing" if outcome is None else f"a {type(outcome).__name__}"
            raise ExpressionError(f"{self.text} gives {found}, not true or false")
        return outcome


expression = lru_cache(maxsize=1024)(Expression)


def _values(node: Any, kind: str) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == kind:
            yield node["value"]
        for child in node["children"]:
            yield from _values(child, kind)
