"""Whether a field that is not sent seems to belong in one of the fields of `[state]`."""

import re
from typing import Any, NamedTuple

from regrade.cases.field_texts import (
    agents_part_of,
    ends_in,
    has_text,
    has_words,
    is_repeated_in,
    texts_in,
)
from regrade.cases.roles import Role, names_a_model, names_sources, role_of, snake_case
from regrade.core.case import Case
from regrade.core.diff import files_in
from regrade.core.evidence import is_empty, names_a_reply
from regrade.core.json_text import json_inside
from regrade.suite.expressions import Route, at_route

MAY_BE_STEPS = ("actions", "events")
"""`init` does not send these, since some data sets keep the right actions there."""
_CONVERSATION = re.compile(r"messages|transcript|conversation|dialog|turns")


class SentField(NamedTuple):
    """A field of `[state]`, with the route of each of its alternatives."""

    name: str
    routes: tuple[Route, ...]
    is_optional: bool


def belongs_in(field: SentField, key: str, value: Any, case: Case) -> bool:
    rules = (
        _fills_a_gap,
        _is_hidden_by_a_name,
        _is_the_final_reply,
        _continues_a_trace,
        _is_the_models_diff,
    )
    return any(rule(field, key, value, case) for rule in rules)


def _fills_a_gap(field: SentField, key: str, value: Any, case: Case) -> bool:
    """An optional field is absent, although the case has it under another name."""
    if not field.is_optional or not is_empty(case.state.get(field.name)):
        return False
    is_listed = any(route[-1] == key for route in field.routes)
    return (is_listed or (names_sources(field.name) and names_sources(key))) and has_text(value)


def _is_hidden_by_a_name(field: SentField, key: str, value: Any, case: Case) -> bool:
    """An earlier alternative is only a word or a title, as in `context: "billing"`."""
    is_listed = any(route[-1] == key for route in field.routes)
    is_given = role_of(field.name) in (Role.INPUT, Role.CONTEXT)
    if not (is_listed and is_given and type(sent := case.state.get(field.name)) is str):
        return False
    if not has_words(sent, at_least=2):
        return has_words(value, at_least=3)
    # A prompt often repeats the question inside a template.
    return not has_words(sent) and has_words(value) and not any(sent in t for t in texts_in(value))


def _is_the_final_reply(field: SentField, key: str, value: Any, case: Case) -> bool:
    """Beside a `final_response` that differs, `response` is a draft."""
    is_final = snake_case(key).startswith("final_") and role_of(key) is Role.OUTPUT
    is_a_guess = len(field.routes) > 1 and names_a_reply(field.name)
    return is_final and is_a_guess and is_news(key, value, case.state.get(field.name))


def _continues_a_trace(field: SentField, key: str, value: Any, case: Case) -> bool:
    """Some harnesses keep the last reply, or what the agent did, beside the messages."""
    if len(field.routes) < 2 or role_of(field.name) is not Role.TRACE:
        return False
    if (trace := case.state.get(field.name)) is None or is_empty(value):
        return False
    if (role_of(key) is Role.OUTPUT and names_a_reply(key)) or snake_case(key) == "final_answer":
        return not ends_in(trace, value)
    return has_steps(key, value) and is_news(key, value, agents_part_of(trace))


def _is_the_models_diff(field: SentField, key: str, value: Any, case: Case) -> bool:
    """Beside an output that is another diff, `diff` or `patch` is often the reference."""
    if len(field.routes) < 2 or not names_a_diff(field.name) or field.name not in case.state:
        return False
    if names_a_model(key) and names_a_diff(key):
        return True  # Even an empty one.
    sent = case.state[field.name]
    made = (at_route(case.row, route) for route in field.routes if names_a_model(route[-1]))
    if role_of(key) not in (Role.OUTPUT, Role.OUTPUT_OR_REFERENCE) or sent in made:
        return False
    return any(files_in(text)[1] and str(sent).strip() not in text for text in texts_in(value))


def is_news(key: str, value: Any, sent: Any) -> bool:
    """Return true if the value says something that `sent` does not. Any output says something."""
    if has_text(value):
        return not is_repeated_in(sent, value)
    return role_of(key) is Role.OUTPUT and not is_empty(value)


def names_a_diff(name: str) -> bool:
    return snake_case(name).endswith(("diff", "patch"))


def has_steps(key: str, value: Any) -> bool:
    """A text such as `transcript` is more likely the same conversation in another form."""
    is_a_rendering = type(json_inside(value)) is str and _CONVERSATION.search(snake_case(key))
    return (role_of(key) is Role.TRACE or key in MAY_BE_STEPS) and not is_a_rendering
