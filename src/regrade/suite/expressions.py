"""JMESPath, the one language for projection, checks and applicability."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from regrade.core.diff import matches, paths_in
from regrade.core.errors import suggestion


class ExpressionError(ValueError):
    """An expression cannot be read, or does not fit a case."""


class _Functions(Functions):
    @signature({"types": ["string"]}, {"types": ["array-string"]})  # Null may be a misspelt field.
    def _func_touches(self, diff: str, globs: list[str]) -> bool:
        return any(matches(path, tuple(globs)) for path in paths_in(diff))


class _Conditions(TreeInterpreter):
    """A table's cells are all text. To JMESPath, "1" differs from 1 and "FALSE" is true."""

    def visit_comparator(self, node: Any, value: Any) -> Any:
        sides = [self.visit(child, value) for child in node["children"]]
        if any(isinstance(side, int | float) for side in sides):
            sides = [*map(_spelt, sides)]
        literals = [{"type": "literal", "value": side} for side in sides]
        return super().visit_comparator(node | {"children": literals}, value)

    def visit_not_expression(self, node: Any, value: Any) -> bool:
        return self._is_false(self.visit(node["children"][0], value))

    def _is_false(self, value: Any) -> bool:
        return value in ("", [], {}, None) or _spelt(value) is False


def _spelt(value: Any) -> Any:
    """The number or the truth that a text spells. Anything else as it is."""
    if isinstance(value, str) and len(value) < 100:
        if (word := value.strip().lower()) in ("true", "false"):
            return word == "true"
        with suppress(ValueError):
            return int(word) if word.isdigit() else float(word)
    return value


_OPTIONS = jmespath.Options(custom_functions=_Functions())
_VALUES, _CONDITIONS = TreeInterpreter(_OPTIONS), _Conditions(_OPTIONS)
_ON_THE_SAME_ROW = (
    *("comparator", "and_expression", "or_expression", "not_expression"),
    *("function_expression", "multi_select_list", "multi_select_dict", "key_val_pair"),
)


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        try:
            tree: Any = jmespath.compile(text).parsed
        except (JMESPathError, RecursionError) as error:
            raise ExpressionError(
                f"{text!r} is not a JMESPath expression. A field name with a space or a dash needs"
                " double quotes inside the string, and a number needs backticks: `3`"
            ) from error
        known = _Functions.FUNCTION_TABLE
        for name in _values(tree, "function_expression"):
            if name not in known:
                raise ExpressionError(f"there is no function {name}().{suggestion(name, known)}")
        self.names = frozenset(_values(tree, "field"))
        self._key: str | None = tree["value"] if tree["type"] == "field" else None
        self._tree, self.routes = tree, _routes(tree)

    def __call__(self, row: dict[str, Any]) -> Any:
        if self._key is not None:  # The usual case, at a tenth of the interpreter's cost.
            return row.get(self._key)
        if self.routes:
            return _first_found(row, self.routes)
        return self._search(row, _VALUES)

    def _search(self, row: dict[str, Any], interpreter: TreeInterpreter) -> Any:
        try:
            return interpreter.visit(self._tree, row)
        except JMESPathTypeError as error:  # Its own text would quote the evidence.
            raise ExpressionError(
                f"{self.text} gives {error.function_name}() a value of type {error.actual_type}"
            ) from error
        except (ValueError, TypeError) as error:
            raise ExpressionError(f"{self.text} does not fit this case: {error}") from error

    def holds(self, row: dict[str, Any]) -> bool:
        """A misspelt field gives null, so nothing but true or false is taken for an answer."""
        outcome = _spelt(self._search(row, _CONDITIONS))
        if not isinstance(outcome, bool):
            found = "nothing" if outcome is None else f"a {type(outcome).__name__}"
            raise ExpressionError(f"{self.text} gives {found}, not true or false")
        return outcome

    def misspelling(self, row: dict[str, Any]) -> str | None:
        """Names a field that the row lacks, if it looks like a slip rather than a rare field."""
        for alternatives, compared in _reads(self._tree):
            absent = [lack for route in alternatives if (lack := _lack(row, route))]
            for key, beside in absent if len(absent) == len(alternatives) else ():
                if hint := suggestion(key, beside.keys() - self.names, likeness=0.8):
                    return f'there is no field "{key}".{hint}'
                if compared:
                    return (
                        f"there is no field \"{key}\". Text needs single quotes, as in 'done',"
                        " and true, false and null need backticks."
                    )
        return None


expression = lru_cache(maxsize=1024)(Expression)


def _routes(node: Any) -> list[list[str]]:
    """The keys on the way to each alternative of `a.b || c`. Empty for any other expression."""
    if node["type"] == "or_expression":
        left, right = map(_routes, node["children"])
        return left + right if left and right else []
    steps = node["children"] if node["type"] == "subexpression" else [node]
    return [[s["value"] for s in steps]] if all(s["type"] == "field" for s in steps) else []


def _reads(node: Any, compared: bool = False) -> Iterator[tuple[list[list[str]], bool]]:
    """The routes of each field read from the row itself, and whether it is compared to no value."""
    kind, children = node["type"], node["children"]
    if routes := _routes(node):
        yield routes, compared
    elif kind != "expref":
        compared = kind == "comparator" and all(side["type"] != "literal" for side in children)
        for child in children[: None if kind in _ON_THE_SAME_ROW else 1]:
            yield from _reads(child, compared)


def _lack(found: Any, route: list[str]) -> tuple[str, dict[str, Any]] | None:
    """The first key of a route that is absent, and the object that lacks it."""
    for key in route:
        if not isinstance(found, dict) or key not in found:
            return key, found if isinstance(found, dict) else {}
        found = found[key]
    return None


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
