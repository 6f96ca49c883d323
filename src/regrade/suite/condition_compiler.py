"""Turning a condition's tree into a function, and deciding where it asks about absence."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import reduce
from typing import Any

from regrade.core.emptiness import is_empty
from regrade.core.json_text import json_inside
from regrade.core.lost_values import MAYBE_LOST_WORDS
from regrade.core.reply_names import ANY_TEXT, REFERENCES, REPLIES
from regrade.suite import condition_functions as functions
from regrade.suite import condition_paths as paths
from regrade.suite.condition_paths import Step
from regrade.suite.doubts import Doubt, Reading, UnknownValueError
from regrade.suite.expressions import STEPS, Node, children_of, nodes_of
from regrade.suite.truth import SEARCHES, is_lost, truth_of

_REPLY_NAMES = REPLIES + ANY_TEXT
_EMPTY_IF_ALL_IS_WELL = re.compile(
    r"(.*_)?((error|exception|failure|warning)s?(_?(message|type|code))?"
    r"|stdout|stderr|traceback|refusal|tool_?calls|function_call|tool(_?name)?|action|notes?)",
    re.IGNORECASE,
)
_OVER_LISTS = ("projection", "filter_projection", "flatten")
_LOGIC = ("and_expression", "or_expression")


class _MayLose(Enum):
    """Which part of a path the condition expects to be lost at times."""

    NOTHING = auto()
    LAST_STEP = auto()
    """As in `!result.error`, where `result` itself must be there."""
    ANY_STEP = auto()
    """As in `result.text || 'none'`."""


def compile_condition(tree: Node, optional: Sequence[str]) -> Step:
    """Return a function that gives true, false or None. Fields in `optional` may be absent."""
    names = {*optional, *(name.rpartition(".")[2] for name in optional)}
    lists = [step["children"][0] for kind in _OVER_LISTS for step in nodes_of(tree, kind)]

    def is_optional(name: str) -> bool:
        return name in names or bool(_EMPTY_IF_ALL_IS_WELL.fullmatch(name))

    return _Compiler(is_optional, lists).truth(tree)


class _Compiler:
    def __init__(self, is_optional: Callable[[str], bool], lists: list[Node]) -> None:
        self._is_optional = is_optional
        self._lists = lists
        """The values that the condition itself treats as lists, such as `tests` in `tests[*]`."""

    def truth(self, node: Node, guards: Sequence[Node] = (), *, in_filter: bool = False) -> Step:
        """`guards` are the values that the rest looks into, as in `output && length(output)`."""
        kind, children = node["type"], node["children"]
        if kind == "or_expression" and children[1].get("value") is True:
            # In `ok || `true``, the second side is a default. As logic, it would pass every case.
            return self.truth(node | {"type": "function_expression", "value": "not_null"})
        if kind in _LOGIC:
            left, right = (
                self.truth(side, _guards_of(side, other, kind, guards), in_filter=in_filter)
                for side, other in (children, children[::-1])
            )
            return _both(left, right) if kind == "and_expression" else _either(left, right)
        if kind == "not_expression" and children[0]["type"] == "not_expression":
            return self._presence(children[0]["children"][0])
        if kind == "not_expression":
            return _negation(self.truth(children[0], guards, in_filter=in_filter))
        if kind == "pipe":
            return _decided(self._pipe(children[0], self.truth(children[1], in_filter=in_filter)))
        if kind == "comparator":
            return _decided(self._comparison(node))
        if node in guards:
            return self._presence(node, is_a_guard=True)
        if kind == "literal" and not isinstance(node["value"], bool):
            # In `status == 'ok' || 'passed'`, the second side would be true for every case.
            return _decided(paths.constant(node["value"] and Doubt.OTHER_VALUE))
        value = self._value(node, _MayLose.LAST_STEP)
        if kind == "filter_projection" and children[1]["type"] == "identity":
            return _decided(value, lambda found: None if found is None else bool(found))
        return _decided(value, _truth_in_a_filter if in_filter else truth_of)

    def _presence(self, node: Node, *, is_a_guard: bool = False) -> Step:
        if node["type"] in _LOGIC:
            left, right = map(self._presence, node["children"])
            return _both(left, right) if node["type"] == "and_expression" else _either(left, right)
        is_content = _is_named(node, _REPLY_NAMES + REFERENCES)

        def is_there(value: Any) -> bool | Doubt:
            if is_lost(value) or is_empty(value if is_content else json_inside(value)):
                return False
            if not is_content and type(value) is str and value in MAYBE_LOST_WORDS:
                return Doubt.FAILURE
            # "No" is there if it is an answer. As a status, it may well be meant as false.
            if is_content or (truth := truth_of(value)) not in (False, Doubt.FAILURE):
                return True
            return truth if is_a_guard and truth is False else Doubt.FAILURE

        return _decided(self._value(node, _MayLose.ANY_STEP), is_there)

    def _comparison(self, node: Node) -> Step:
        name, (left, right) = node["value"], node["children"]
        if name in ("eq", "ne") and left["type"] == "literal":
            left, right = right, left
        literal = right["value"] if right["type"] == "literal" else ...
        # `length(log) > `0`` asks whether there is a log.
        asks_if_empty = literal == 0 and _is_a_call(left, "length")
        value = self._value(left, _MayLose.LAST_STEP if asks_if_empty else _MayLose.NOTHING)
        if name not in ("eq", "ne"):
            return functions.ordering(name, value, self._value(right))
        if literal in (None, ""):
            found = self._value(left, _MayLose.LAST_STEP if name == "eq" else _MayLose.ANY_STEP)
            return lambda current, reading: is_lost(found(current, reading)) == (name == "eq")
        if isinstance(literal, bool) and left["type"] in _LOGIC:
            value = paths.required(self.truth(left))
        is_meant = any(_is_constant(s) or _is_named(s, _REPLY_NAMES) for s in (left, right))
        is_equal = functions.equality(value, self._value(right), both_may_be_lost=not is_meant)
        return is_equal if name == "eq" else _negation(is_equal)

    def _value(self, node: Node, may_lose: _MayLose = _MayLose.NOTHING) -> Step:
        children = node["children"]
        match node["type"]:
            case "literal":
                return paths.constant(node["value"])
            case "field":
                may_be_lost = may_lose is not _MayLose.NOTHING or self._is_optional(node["value"])
                return paths.field(node["value"], may_be_lost=may_be_lost)
            case "or_expression":
                first = self._value(children[0], _MayLose.ANY_STEP)
                then = self._value(children[1], may_lose)
                return paths.alternatives(first, then, is_a_default=_is_constant(children[1]))
            case "and_expression":
                guard = self.truth(children[0], _looked_into(children[1]))
                return _both(paths.required(guard), self._value(children[1], may_lose))
            case "not_expression" | "comparator":
                return self.truth(node)
            case "pipe":
                return self._pipe(children[0], self._value(children[1], may_lose))
            case "multi_select_list" | "multi_select_dict":
                return self._selection(node)
            case "function_expression":
                return self._call(node, may_lose)
            case "index":
                return _unless_it_may_be_lost(paths.index(node["value"]), may_lose)
            case "slice":
                return paths.part(slice(*children))
            case "identity" | "current" | "expref":
                return _unless_it_may_be_lost(paths.current_value, may_lose)
        return self._path(node, may_lose)

    def _path(self, node: Node, may_lose: _MayLose) -> Step:
        kind, (first, *rest) = node["type"], node["children"]
        on_the_way = may_lose if may_lose is _MayLose.ANY_STEP else _MayLose.NOTHING
        if kind == "flatten":
            steps: list[Step] = [paths.flatten]
        elif kind.endswith("projection"):
            keeps = self.truth(rest[1], in_filter=True) if rest[1:] else None
            shape = dict if kind == "value_projection" else list
            steps = [paths.projection(shape, self._value(rest[0]), keeps)]
        else:
            if kind == "index_expression" and self._is_optional(first.get("value", "")):
                may_lose = _MayLose.LAST_STEP  # `errors[0]` is absent whenever `errors` is empty.
            elif may_lose is _MayLose.LAST_STEP and _is_inside_an_error(node):
                may_lose = _MayLose.NOTHING  # An error with no message is still an error.
            steps = [self._value(step, on_the_way) for step in rest[:-1]]
            steps.append(self._value(rest[-1], may_lose))
        return reduce(paths.chain, steps, self._value(first, on_the_way))

    def _pipe(self, left: Node, then: Step) -> Step:
        first = self._value(left, _MayLose.LAST_STEP)  # The right side reports it, if it must.
        return lambda current, reading: then(first(current, reading), reading)

    def _selection(self, node: Node) -> Step:
        children = node["children"]
        if _is_constant(node):  # Such as a long list of patterns.
            return paths.constant([item["value"] for item in children])
        if node["type"] == "multi_select_list":
            items = [self._value(item) for item in children]
            return lambda current, reading: [paths.as_item(i, current, reading) for i in items]
        pairs = [(pair["value"], self._value(pair["children"][0])) for pair in children]
        return lambda current, reading: {key: item(current, reading) for key, item in pairs}

    def _call(self, node: Node, may_lose: _MayLose) -> Step:
        name = node["value"]
        match name, node["children"]:
            case "length", [subject]:
                return functions.length(self._subject(name, subject, may_lose))
            case _, [subject, sought] if name in SEARCHES:
                whole = self._subject(name, subject) if name == "contains" else self._value(subject)
                part, are_wanted = self._value(sought), _is_constant(subject)
                return _decided(functions.searching(name, whole, part, items_are_wanted=are_wanted))
            case "not_null", [*others, last]:
                steps = [self._value(other, _MayLose.ANY_STEP) for other in others]
                return paths.first_not_lost([*steps, self._value(last, may_lose)])
            case "map", [{"type": "expref", "children": [each]}, subject]:
                return functions.mapping(self._value(each), self._value(subject))
            case _, [subject, {"type": "expref", "children": [key]}] if name in functions.BY_KEY:
                step = functions.by_key(name, self._value(subject), self._value(key))
            case "touches", [diff, {"type": "multi_select_list"} as globs] if _is_constant(globs):
                return functions.touching(
                    self._value(diff), [g["value"] for g in globs["children"]]
                )
            case "type", [subject]:
                return functions.call(name, [self._value(subject, _MayLose.ANY_STEP)])
            case "to_number", [subject]:
                step = functions.call(name, [self._value(subject, may_lose)])
            case "to_array" | "reverse", [subject]:
                step = functions.call(name, [self._subject(name, subject)])
            case _, arguments if name in functions.OVER_NUMBERS:
                strict = _Compiler(lambda _: False, self._lists)  # A lost count is not zero.
                step = functions.call(name, [strict._value(each) for each in arguments])
            case _, arguments:
                return functions.call(name, [self._value(each) for each in arguments])
        return _unless_it_may_be_lost(step, may_lose)

    def _subject(self, function: str, node: Node, may_lose: _MayLose = _MayLose.NOTHING) -> Step:
        """Compile what a function is given, if it takes both texts and lists."""
        step = self._value(node, may_lose)
        if node in self._lists:
            return paths.chain(step, paths.part(slice(None)))
        if _is_constant(node) or _is_a_call(node, "to_string") or _is_a_call(node, "join"):
            return step
        return functions.text_or_list(function, step, is_a_reply=_is_named(node, _REPLY_NAMES))


def _decided(step: Step, read: Callable[[Any], Any] | None = None) -> Step:
    """Return the truth of a step. If that is in doubt, it is first read as true."""

    def decide(current: Any, reading: Reading) -> Any:
        try:
            truth = step(current, reading)
        except UnknownValueError as unknown:
            return reading.takes_first(decide, unknown.doubt)
        if truth is True or truth is False:
            return truth
        truth = read(truth) if read else truth
        return reading.takes_first(decide, truth) if type(truth) is Doubt else truth

    return decide


def _both(left: Step, right: Step) -> Step:
    return lambda current, reading: left(current, reading) and right(current, reading)


def _either(left: Step, right: Step) -> Step:
    return lambda current, reading: left(current, reading) or right(current, reading)


def _negation(step: Step) -> Step:
    return lambda current, reading: not step(current, reading)


def _truth_in_a_filter(value: Any) -> bool | Doubt | None:
    """`messages[?tool_calls]` selects the messages that have some."""
    if type(value) is list and value and all(type(item) is dict for item in value):
        return True
    return truth_of(value)


def _unless_it_may_be_lost(step: Step, may_lose: _MayLose) -> Step:
    return paths.required(step) if may_lose is _MayLose.NOTHING else step


def _guards_of(side: Node, other: Node, logic: str, outer: Sequence[Node]) -> list[Node]:
    """`a && length(a)` and `!a || length(a)` guard against null. `a || a == 'x'` does not."""
    can_guard = logic == "and_expression" or side["type"] == "not_expression"
    return [*outer, *_looked_into(other)] if can_guard else list(outer)


def _looked_into(node: Node) -> list[Node]:
    """Return the values that an expression compares, gives to a function, or steps into."""
    kind, children = node["type"], children_of(node)
    found = [inner for child in children for inner in _looked_into(child)]
    if kind in (*STEPS, "index_expression"):
        return [children[0], *found]
    is_a_truth = any(isinstance(child.get("value"), bool) for child in children)
    if kind == "function_expression" or (kind == "comparator" and not is_a_truth):
        return [*(child for child in children if not _is_constant(child)), *found]
    return found


def _is_constant(node: Node) -> bool:
    items = node["children"] if node["type"] == "multi_select_list" else [node]
    return all(item["type"] == "literal" for item in items)


def _is_a_call(node: Node, name: str) -> bool:
    return bool(node["type"] == "function_expression" and node["value"] == name)


def _is_inside_an_error(path: Node) -> bool:
    holders = [field for step in path["children"][:-1] for field in nodes_of(step, "field")]
    return any(_EMPTY_IF_ALL_IS_WELL.fullmatch(holder["value"]) for holder in holders)


def _ends_in(names: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:{'|'.join(names)})$")


def _is_named(node: Node, names: Sequence[str]) -> bool:
    """Return true if a path ends in one of the names, or in one such as `model_output`."""
    if node["type"] == "or_expression":
        return any(_is_named(side, names) for side in node["children"])
    if node["type"] in ("subexpression", "pipe"):
        return _is_named(node["children"][-1], names)
    return node["type"] == "field" and bool(_ends_in(names).search(node["value"]))
