"""JMESPath expressions, which find values in a case. conditions.py gives them a truth value."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import ArityError, JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from regrade.core.changed_files import changed_files
from regrade.core.diff_files import read_diff
from regrade.core.errors import suggestion
from regrade.core.globs import is_in_another_syntax, matches
from regrade.core.json_text import json_inside

Node = dict[str, Any]
"""A node of a parsed expression: its `type`, its `children`, and sometimes a `value`."""
Route = tuple[str, ...]
"""The keys on the way to a field, such as ("build", "code") for `build.code`."""
STEPS = ("subexpression", "flatten", "projection", "value_projection", "filter_projection")
"""The types of node that go further into the value of their first child."""
MISFITS = (ValueError, TypeError, OverflowError)
"""What is raised when an expression does not fit a case."""
_LONGEST_QUOTE = 80


class ExpressionError(ValueError):
    """An expression cannot be read, or does not fit a case. The message never quotes the case."""


class SuiteFunctions(Functions):
    """JMESPath's own functions, `omit` and `touches`."""

    @signature({"types": []}, {"types": ["array-string"]})
    def _func_omit(self, value: Any, keys: list[str]) -> Any:
        """Return an object without these keys, or a list with each of its objects so."""
        if type(opened := json_inside(value)) is list:
            return [self._func_omit(item, keys) if type(item) is dict else item for item in opened]
        return {k: v for k, v in opened.items() if k not in keys} if type(opened) is dict else value

    # Null is refused, since it may be a misspelt field.
    @signature({"types": ["string", "array"]}, {"types": ["array"]})
    def _func_touches(self, diffs: str | list[Any], globs: list[Any]) -> bool | None:
        """Return whether any diff changes a matching path, or null if that cannot be told."""
        texts, patterns = [diffs] if isinstance(diffs, str) else diffs, tuple(globs)
        if not ({*map(type, texts)} <= {str, dict} and {*map(type, globs)} <= {str}):
            raise JMESPathTypeError("touches", None, "list that holds more than text", ["string"])
        if wrong := next(filter(is_in_another_syntax, patterns), None):
            raise JMESPathTypeError("touches", wrong, "list or regex", ["path as in .gitignore"])
        changes = [read_diff(text) for text in texts if type(text) is str and text.strip()]
        if records := [item for item in texts if type(item) is dict]:
            changes.append(changed_files({"diff": records}, None))
        if any(matches(path, patterns) for changed in changes for path in changed.paths):
            return True
        return False if all(changed.known for changed in changes) else None


OPTIONS = jmespath.Options(custom_functions=SuiteFunctions())


class CellInterpreter(TreeInterpreter):
    """A step into a text, such as a table's cell, goes into the JSON that it spells."""

    def visit_field(self, node: Any, value: Any) -> Any:
        return super().visit_field(node, json_inside(value))

    def visit_index(self, node: Any, value: Any) -> Any:
        return super().visit_index(node, json_inside(value))

    def visit_slice(self, node: Any, value: Any) -> Any:
        return super().visit_slice(node, json_inside(value))

    def visit_flatten(self, node: Any, value: Any) -> Any:
        return super().visit_flatten(self._on_json(node, value), value)

    def visit_projection(self, node: Any, value: Any) -> Any:
        return super().visit_projection(self._on_json(node, value), value)

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        return super().visit_filter_projection(self._on_json(node, value), value)

    def visit_value_projection(self, node: Any, value: Any) -> Any:
        return super().visit_value_projection(self._on_json(node, value), value)

    def _on_json(self, node: Node, value: Any) -> Any:
        """Return the node with the value that it goes through in place of its first child."""
        first, *rest = node["children"]
        base = {"type": "literal", "value": json_inside(self.visit(first, value))}
        return node | {"children": [base, *rest]}


_INTERPRETER = CellInterpreter(OPTIONS)


class Expression:
    """A parsed expression. Calling it with a row returns the value that it finds there."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            tree: Any = jmespath.compile(text).parsed
        except (JMESPathError, RecursionError) as error:
            raise ExpressionError(
                f"{text!r} is not a JMESPath expression. A field name with a space or a dash needs"
                " double quotes inside the string, and a number needs backticks: `3`"
            ) from error
        known = SuiteFunctions.FUNCTION_TABLE
        for call in nodes_of(tree, "function_expression"):
            if (name := call["value"]) not in known:
                raise ExpressionError(f"there is no function {name}().{suggestion(name, known)}")
        self.tree: Any = tree
        self.names = frozenset(field["value"] for field in nodes_of(tree, "field"))
        self._key: str | None = tree["value"] if tree["type"] == "field" else None
        self._routes = routes_of(tree)
        self.is_a_field = bool(self._routes)
        """True if it only names a field, or several as alternatives."""

    def keys_read_in(self, row: dict[str, Any]) -> set[str]:
        """Return the keys of the row that it may read. With `@` or `*`, that is all of them."""
        reads_all = any(any(nodes_of(self.tree, kind)) for kind in ("current", "value_projection"))
        return set(row) if reads_all else row.keys() & self.names

    def __call__(self, row: dict[str, Any]) -> Any:
        # The two usual forms take a tenth of the interpreter's time this way.
        if self._key is not None:
            return row.get(self._key)
        if self._routes:
            return first_found(row, self._routes)
        try:
            return _INTERPRETER.visit(self.tree, row)
        except MISFITS as error:
            raise misfit(self.text, error) from None


expression = lru_cache(maxsize=1024)(Expression)


def misfit(text: str, error: Exception) -> ExpressionError:
    """Return the error to raise for one of `MISFITS`, whose own message may quote the case."""
    if isinstance(error, JMESPathTypeError):
        problem = f"gives {error.function_name}() a value of type {error.actual_type}"
    elif isinstance(error, ArityError):
        problem = f"is not valid: {error}"
    else:
        problem = "does not fit this case: it mixes types, such as text and a number"
    return ExpressionError(f"{brief(text)} {problem}")


def quoted(name: str) -> str:
    """Return a field's name as JMESPath writes it."""
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)


def brief(text: str) -> str:
    """Return an expression on one line, and only its start if it is long, for a message."""
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}..."


def routes_of(node: Node) -> tuple[Route, ...]:
    """Return the route of each alternative in `a.b || c`, or nothing for any other form."""
    if node["type"] == "or_expression":
        left, right = map(routes_of, node["children"])
        return left + right if left and right else ()
    steps = node["children"] if node["type"] == "subexpression" else [node]
    if all(step["type"] == "field" for step in steps):
        return (tuple(step["value"] for step in steps),)
    return ()


def alternatives_of(node: Node) -> list[Node]:
    """Return the sides of `a || b` or the arguments of `not_null(a, b)`, whatever their form."""
    is_not_null = node["type"] == "function_expression" and node["value"] == "not_null"
    if node["type"] == "or_expression" or is_not_null:
        return [each for child in node["children"] for each in alternatives_of(child)]
    return [node]


def keys_along(node: Node) -> Route:
    """Return the keys on the way to a value, as ("a", "b", "c") for `a.b[0].c`."""
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] not in (*STEPS, "index_expression"):
        return ()
    steps = node["children"][:2] if node["type"] == "filter_projection" else node["children"]
    return tuple(key for step in steps for key in keys_along(step))


def value_at(node: Any, row: dict[str, Any]) -> Any:
    """Return the value of one part of an expression that is known to fit the row."""
    return _INTERPRETER.visit(node, row)


def condition_tree(node: Node) -> Node:
    """Return a copy in which `!a.b` means `!(a.b)`. To JMESPath it is `(!a).b`, which is null."""
    children = [condition_tree(child) for child in children_of(node)]
    if node["type"] in STEPS and children[0]["type"] == "not_expression":
        negation, *steps = children
        path = condition_tree(node | {"children": [*negation["children"], *steps]})
        return negation | {"children": [path]}
    return node | {"children": children} if children else node


def children_of(node: Node) -> list[Node]:
    """Return a node's children. Those of a slice are numbers, and are left out."""
    return [] if node["type"] == "slice" else node["children"]


def nodes_of(node: Node, kind: str) -> Iterator[Node]:
    """Yield every node of one type in a tree."""
    if node["type"] == kind:
        yield node
    for child in children_of(node):
        yield from nodes_of(child, kind)


def at_route(row: dict[str, Any], route: Route, absent: Any = None) -> Any:
    """Return the value at the end of a route, or `absent` if one of its keys is missing."""
    found: Any = row
    for key in route:
        if type(found) is not dict and type(found := json_inside(found)) is not dict:
            return absent
        found = found.get(key, absent)
    return found


def first_found(row: dict[str, Any], routes: tuple[Route, ...]) -> Any:
    """Return the value of `a.b || c`, given the route of each alternative."""
    for route in routes:
        found = at_route(row, route)
        if found or (found == 0 and found is not False):  # To JMESPath, zero is true.
            break
    return found
