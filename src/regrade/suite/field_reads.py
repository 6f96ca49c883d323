"""Which fields an expression reads, and in which objects of a case it looks for them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from regrade.suite.expressions import (
    MISFITS,
    OPTIONS,
    STEPS,
    CellInterpreter,
    Node,
    Route,
    children_of,
    condition_tree,
    expression,
    nodes_of,
    routes_of,
)

_LOGIC = ("and_expression", "or_expression")


class FieldRead(NamedTuple):
    """One place where an expression reads a field."""

    routes: tuple[Route, ...]
    """The alternatives, of which a case needs only one."""
    on_row: bool
    """True if the routes start at the row, and not at a value inside it, such as a list's item."""
    tests_presence: bool
    """True if the expression expects that it may be absent, as `!error` does."""
    may_be_a_literal: bool
    """True if it is compared with another field, as "done" is in `status != "done"`."""

    @property
    def name(self) -> str:
        return ".".join(self.routes[0])


class FieldReads:
    """Every field that one expression reads."""

    def __init__(self, text: str, is_condition: bool) -> None:
        tree = expression(text).tree
        self.tree = condition_tree(tree) if is_condition else tree
        found = list(_reads(self.tree, _Context(as_truth=is_condition)))
        self.reads = [read for _, read in found]
        self._on_row = [read for read in self.reads if read.on_row]
        self._inner = {id(node): read for node, read in found if not read.on_row}

    def objects(self, row: dict[str, Any]) -> dict[FieldRead, list[Any]]:
        """Return, for each read that this row leads to, the values in which it looks."""
        objects = {read: [row] for read in self._on_row}
        if self._inner:
            _Tracer(self._inner, objects).visit(self.tree, row)
        return objects


field_reads = lru_cache(maxsize=1024)(FieldReads)


def keys_read(values: Iterable[str], conditions: Iterable[str] = ()) -> dict[str, frozenset[str]]:
    """Return the keys that these expressions read in each field of a row. "" is the row itself.

    A key of the same name elsewhere, as in `steps[?error]`, is another field.
    """
    found = [field_reads(text, False) for text in values]
    found += [field_reads(text, True) for text in conditions]
    routes = [r for each in found for read in each.reads if read.on_row for r in read.routes]
    keys = {"": frozenset(route[0] for route in routes)}
    routes += [route for each in found for route in _steps_into(each.tree) if route[:1] in routes]
    for holder in {route[0] for route in routes if route[1:]}:
        keys[holder] = frozenset(route[1] for route in routes if route[1:] and route[0] == holder)
    return keys


def _steps_into(tree: Node) -> Iterator[Route]:
    """Yield the first two keys of each path such as `a.b[0]`, `a.{x: b}` or `a | b`."""
    for node in (*nodes_of(tree, "subexpression"), *nodes_of(tree, "pipe")):
        first, second = node["children"][:2]
        inner = [read for _, read in _reads(second, _Context()) if read.on_row]
        for holder in routes_of(first):
            yield from ((*holder, *route)[:2] for read in inner for route in read.routes)


class _Context(NamedTuple):
    on_row: bool = True
    as_truth: bool = False
    tests_presence: bool = False
    may_be_a_literal: bool = False


def _reads(node: Node, context: _Context) -> Iterator[tuple[Node, FieldRead]]:
    # As a value, `a || b` is one field with two names. As a condition, it is two fields.
    is_logic = context.as_truth and node["type"] in _LOGIC
    if not is_logic and (routes := routes_of(node)):
        on_row, _, tests_presence, may_be_a_literal = context
        yield node, FieldRead(routes, on_row, tests_presence, may_be_a_literal)
        return
    for index, child in enumerate(children_of(node)):
        yield from _reads(child, _context_of_child(node, index, context))


def _context_of_child(node: Node, index: int, context: _Context) -> _Context:
    kind, children, on_row = node["type"], node["children"], context.on_row
    if kind == "not_expression":
        return _Context(on_row, as_truth=True, tests_presence=True)
    if kind in _LOGIC and context.as_truth:
        return context
    if kind == "or_expression":
        return _Context(on_row, tests_presence=context.tests_presence or index == 0)
    if kind == "comparator":
        literals = [side["value"] for side in children if side["type"] == "literal"]
        as_truth = any(isinstance(literal, bool) for literal in literals)
        return _Context(on_row, as_truth, None in literals, may_be_a_literal=not literals)
    if kind == "filter_projection" and index == 2:
        return _Context(on_row=False, as_truth=True, tests_presence=True)
    if kind in (*STEPS, "index_expression", "pipe"):
        if index == 0:
            return _Context(on_row)
        return context._replace(on_row=False, may_be_a_literal=False)
    has_default = kind == "function_expression" and node["value"] == "not_null"
    return _Context(on_row and kind != "expref", tests_presence=has_default)


class _Tracer(CellInterpreter):
    """Evaluates an expression only to record where it looks."""

    def __init__(self, reads: dict[int, FieldRead], objects: dict[FieldRead, list[Any]]) -> None:
        super().__init__(OPTIONS)
        self._reads, self._objects = reads, objects

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if (read := self._reads.get(id(node))) and args[0] is not None:
            self._objects.setdefault(read, []).append(args[0])
        try:
            return super().visit(node, *args, **kwargs)
        except MISFITS:
            return None  # The real evaluation reports it.

    def visit_or_expression(self, node: Any, value: Any) -> Any:
        left, right = (self.visit(side, value) for side in node["children"])
        return left or right

    def visit_and_expression(self, node: Any, value: Any) -> Any:
        left, right = (self.visit(side, value) for side in node["children"])
        return left and right
