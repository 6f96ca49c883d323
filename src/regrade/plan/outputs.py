"""Whether a state holds the work to be graded, when no [state] says which fields are needed."""

import re
from functools import lru_cache
from typing import Any

from regrade.cases.roles import Role, is_an_answer_key, role_of, snake_case
from regrade.core.evidence import is_empty, is_empty_field, names_a_reply
from regrade.core.reply_names import ANY_TEXT, PLAIN_REPLIES

ROLES_OF_WORK = (Role.OUTPUT, Role.OUTPUT_OR_REFERENCE, Role.TRACE)
MAY_BE_AN_INPUT = frozenset({*ANY_TEXT, "claim"})
_NOT_BY_THE_MODEL = re.compile(r"(?:tool|function|previous|prior|user|example|test|build)_.*")
_MAY_BE_EMPTY = frozenset({"tool_calls", "tools_called", "observations", "spans", "steps"})
_ONE_OF_SEVERAL = re.compile(r"_[ab\d]$")


def empty_outputs(state: dict[str, Any]) -> list[str]:
    """Return the empty fields that leave the state with nothing to grade.

    One output that is filled is enough, unless they are compared, as `response_a` and `response_b`
    are. With no output by name, each field that may be the output must be filled.
    """
    if names := _output_names(tuple(state)):
        empty = [name for name in names if is_empty_field(name, state[name])]
        return empty if not empty or empty == names else [*filter(_ONE_OF_SEVERAL.search, empty)]
    return [
        name
        for name, value in state.items()
        # A value that is only empty for what it is, such as a message, may be it under any name.
        if is_empty_field(name, value) and (_may_be_the_output(name) or not _is_blank(value))
    ]


@lru_cache(maxsize=256)
def _output_names(keys: tuple[str, ...]) -> list[str]:
    replies = [key for key in keys if key.lower() in PLAIN_REPLIES]
    return replies or [key for key in keys if _is_an_output(key)]


def _is_an_output(name: str) -> bool:
    word, role = snake_case(name), role_of(name)
    if word in MAY_BE_AN_INPUT or _NOT_BY_THE_MODEL.fullmatch(word) or is_an_answer_key(name):
        return False
    return role is Role.OUTPUT or (role is None and names_a_reply(name))


def _may_be_the_output(name: str) -> bool:
    word = snake_case(name)
    is_named_so = role_of(name) in ROLES_OF_WORK
    return (is_named_so and word not in _MAY_BE_EMPTY) or word == "result"


def _is_blank(value: Any) -> bool:
    """Return true for an empty value that is no conversation."""
    return is_empty(value) and not (isinstance(value, list) and value and type(value[0]) is dict)
