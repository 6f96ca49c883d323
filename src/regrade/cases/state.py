"""Picking a case's evidence out of its row, as the suite's [state] says."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import Any

from regrade.cases.roles import Role, names_a_model, role_of
from regrade.core.emptiness import is_blank
from regrade.core.evidence import is_empty, names_a_reply
from regrade.core.json_text import json_inside
from regrade.core.reply_names import PLAIN_REPLIES
from regrade.suite.expressions import (
    ExpressionError,
    Node,
    Route,
    alternatives_of,
    at_route,
    expression,
    keys_along,
    routes_of,
    value_at,
)
from regrade.suite.field_reads import keys_read
from regrade.suite.schema import Suite

_OUTPUT_OR_REFERENCE = frozenset({"answer", "answers", "patch", "solution"})
"""Some data sets keep the model's output under these names, and others the reference."""
_REFERENCE_FIELD = re.compile(r"reference|expected|gold|ideal|target|truth|correct", re.IGNORECASE)
_INSTRUCTION = re.compile(r"(?:task_|user_)?instructions?", re.IGNORECASE)
_ABSENT = object()


def wrappers_of(suite: Suite) -> list[str]:
    """Return the objects in a row of which [state] may take only a part, as `sample.text` does."""
    inside = keys_read(field.source for field in suite.state.values())
    return [name for name in dict.fromkeys(["state", *sorted(inside)]) if name and suite.state]


class StatePicker:
    """Builds the state of each row."""

    def __init__(self, suite: Suite) -> None:
        self._fields, self._inputs = [], list[Route]()
        for name, field in suite.state.items():
            find = expression(field.source)
            routes = routes_of(find.tree)
            doubtful = {route[-1] in _OUTPUT_OR_REFERENCE for route in routes}
            is_mixed = doubtful == {True, False} and not _REFERENCE_FIELD.search(name)
            doubtful_routes = [r for r in routes if is_mixed and r[-1] in _OUTPUT_OR_REFERENCE]
            replies = [r for r in routes if names_a_reply(name) and names_a_reply(r[-1])]
            options = [] if routes or _REFERENCE_FIELD.search(name) else alternatives_of(find.tree)
            if role_of(name) is Role.INPUT and len(routes) > 1:
                self._inputs += [route for route in routes if route[-1] == "input"]
            self._fields.append((name, find, routes, doubtful_routes, replies, options))
        self._sent = {n for field in suite.state.values() for n in expression(field.source).names}
        self._unsent_replies = lru_cache(maxsize=256)(self._find_unsent_replies)

    def state_of(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that are not blank, or raise ExpressionError if one is ambiguous.

        A message that says nothing stays, so that the state's hash covers all that is in it.
        """
        state = {}
        for name, find, routes, doubtful_routes, replies, options in self._fields:
            if (value := find(row)) is None and len(replies) < 2:  # For speed.
                continue
            first_reply = _first_reply(replies, row) if len(replies) > 1 else value
            if first_reply is False:  # It is evidence, although `||` goes past it.
                value = False
            elif first_reply is not _ABSENT and is_empty(first_reply):
                value = first_reply
            if not is_blank(value):
                for route in doubtful_routes:
                    if at_route(row, route) is value:
                        _refuse_a_reference(name, route, routes, row)
                if len(replies) > 1:
                    self._refuse_a_plain_reference(name, value, replies, row)
                if len(options) > 1:
                    _refuse_a_fallback(name, value, options, row)
                state[name] = value
        for route in self._inputs:
            if route[0] in row:
                _refuse_half_a_request(route, row, state)
        return state

    def _refuse_a_plain_reference(
        self, name: str, value: Any, replies: list[Route], row: dict[str, Any]
    ) -> None:
        """Beside a `model_output` that nothing sends, `output` is often the reference."""
        for route in replies:
            if route[-1] in PLAIN_REPLIES and route[0] in row and at_route(row, route) is value:
                holder = json_inside(at_route(row, route[:-1]))
                for key in self._unsent_replies(tuple(holder)):
                    if holder[key] != value and type(holder[key]) is not dict:
                        raise _may_be_the_reference(name, route, (*route[:-1], key), holder[key])
                return

    def _find_unsent_replies(self, keys: tuple[str, ...]) -> list[str]:
        return [k for k in keys if k not in self._sent and names_a_model(k) and names_a_reply(k)]


def _first_reply(replies: list[Route], row: dict[str, Any]) -> Any:
    """Return the first reply that the row has, even an empty one. A later may be a reference."""
    for route in replies:
        if route[0] in row and (value := at_route(row, route, _ABSENT)) is not _ABSENT:
            return value
    return _ABSENT


def _refuse_a_reference(
    name: str, used: Route, routes: tuple[Route, ...], row: dict[str, Any]
) -> None:
    """Raise ExpressionError if the row has another alternative, which may be the real output."""
    holder = json_inside(at_route(row, used[:-1]))
    # The suite may not list the name under which this row has the model's output.
    beside = (
        [(*used[:-1], key) for key in holder if names_a_model(key)] if type(holder) is dict else []
    )
    others = {
        route: value
        for route in (*routes, *beside)
        if route[-1] not in _OUTPUT_OR_REFERENCE
        and (value := at_route(row, route, _ABSENT)) is not _ABSENT
        and value is not True  # It is a flag, such as "generated".
    }
    if others and at_route(row, used) not in others.values():
        raise _may_be_the_reference(name, used, *next(iter(others.items())))


def _refuse_half_a_request(route: Route, row: dict[str, Any], state: dict[str, Any]) -> None:
    """Beside an `instruction`, as in Alpaca's format, `input` holds only the data to work on."""
    sent = state.values()
    if (value := at_route(row, route)) is None or value not in sent:
        return
    for key, instruction in json_inside(at_route(row, route[:-1])).items():
        if _INSTRUCTION.fullmatch(key) and not is_blank(instruction) and instruction not in sent:
            raise ExpressionError(
                f'"{key}" is not sent, and "{".".join(route)}" may be only a part of the request.'
                f' Under [state], send both, as in "[{key}, input]", or name only the one'
            )


def _refuse_a_fallback(name: str, value: Any, options: list[Node], row: dict[str, Any]) -> None:
    """The same for alternatives that are more than names, as in `choices[0].text || answer`."""
    passed_over = [*takewhile(lambda option: value_at(option, row) != value, options)]
    used = keys_along(options[len(passed_over)])
    is_a_reply = names_a_reply(name) and any(map(names_a_reply, used[-1:]))
    if not is_a_reply and _OUTPUT_OR_REFERENCE.isdisjoint(used[-1:]):
        return
    for keys in map(keys_along, passed_over):
        # `output.text || output` names two shapes of one field, and so its paths never part.
        parting = next(
            (n for n, (a, b) in enumerate(zip(keys, used, strict=False)) if a != b), None
        )
        if parting is not None and at_route(row, keys[: parting + 1], _ABSENT) is not _ABSENT:
            raise _may_be_the_reference(name, used, keys, None)


def _may_be_the_reference(name: str, used: Route, other: Route, value: Any) -> ExpressionError:
    fault = "is empty" if is_empty(value) else "differs"
    return ExpressionError(
        f'state.{name}: "{".".join(used)}" may be the reference and not the output, since this'
        f' case also has "{".".join(other)}", which {fault}.'
        " Name only the field to grade under [state]"
    )
