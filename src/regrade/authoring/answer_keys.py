"""Leaving out the answer keys that lie inside a field that is sent."""

import re
from collections.abc import Iterable
from typing import Any

from regrade.authoring.guess import Guess, columns_of
from regrade.cases.roles import Role, is_an_answer_key, role_of, snake_case
from regrade.core.json_text import json_inside
from regrade.suite.expressions import quoted

_PART_OF_A_STEP = re.compile(r"reason|rationale|explanation|outcome|target|references")
"""In a list's item, such as an agent's step, these are more likely evidence than a grade."""
_PART_OF_AN_OUTPUT = re.compile(r"reason|rationale|explanation|critique|solution|references")
"""A model that replies with an object often has these beside its answer."""
_A_MODELS_DECISION = re.compile(r"(.+_)?(labels?|verdict|targets?|outcome|scores?|ratings?)")
"""In an output that has other fields but no answer, these are the answer."""
_A_PERSONS = re.compile(r"(.+_)?(expected|gold(en)?|true|truth|correct|human|ref(erence)?)_.+")
_ARGUMENTS = ("arguments", "args", "parameters")
_NOTES = re.compile(r"meta|metadata|info|extra(_info)?|eval|evaluation|feedback")
_PYTHON_KEY = re.compile(r"(?:{|, )'(\w+)': ")


def without_answer_keys(
    source: str, values: list[Any], guess: Guess, role: Role | None = None
) -> str | None:
    """Return an expression for the rest of the field, or None if nothing is left of it."""
    if any(map(_is_python_text_with_a_key, values)):  # No expression can step into it.
        guess.left_out[source] = source
        return None
    opened = [json_inside(value) for value in values]
    objects = [value for value in opened if type(value) is dict]
    items = [item for v in opened if type(v) is list for item in v if type(item) is dict]
    place = source if objects else f"{source}[*]"
    columns, kept, changed = columns_of(objects or items), {}, False
    decisions = _decisions_in(list(columns)) if role is Role.OUTPUT else []
    for name, inner in columns.items():
        hides = _is_a_key_in_an_object(name, role) if objects else _is_a_key_in_an_item(name, inner)
        hides = hides and name not in decisions
        found = Guess()
        sent = None if hides else quoted(name)
        if sent and objects and name not in _ARGUMENTS:
            sent = without_answer_keys(sent, inner, found, role if role is Role.OUTPUT else None)
        for hidden in [quoted(name)] if hides else found.left_out:
            guess.left_out[f"{place}.{hidden}"] = f"{place}.{hidden}"
        changed |= sent != quoted(name)
        if sent:
            kept[quoted(name)] = sent
    if not changed:
        return source
    if not kept:
        return None
    # A later case may have a key that these lack, such as a call of a tool.
    hidden_keys = [name for name in columns if quoted(name) not in kept]
    rest = omitting(source, hidden_keys)
    cleaned = ", ".join(f"{key}: {sent}" for key, sent in kept.items() if sent != key)
    return f"({rest} | @ && merge(@, {{{cleaned}}}))" if cleaned else rest


def omitting(source: str, keys: Iterable[str]) -> str:
    """Return an expression for an object or a list of objects, without these keys."""
    literals = ", ".join("'" + key.replace("'", "\\'") + "'" for key in keys)
    return f"omit({source}, [{literals}])" if literals else f"omit({source}, `[]`)"


def _is_python_text_with_a_key(value: Any) -> bool:
    """pandas writes an object into a CSV cell as Python text, which is not JSON."""
    if type(value) is not str or not value.startswith(("{'", "[{'")):
        return False
    return any(_is_a_key_in_an_item(name, []) for name in _PYTHON_KEY.findall(value))


def _decisions_in(names: list[str]) -> list[str]:
    """Return the fields in which a model says what it decided, such as a classifier's `label`."""
    has_an_answer = any(role_of(name) in (Role.OUTPUT, Role.OUTPUT_OR_REFERENCE) for name in names)
    if has_an_answer or all(_A_MODELS_DECISION.fullmatch(snake_case(name)) for name in names):
        return []
    words = {name: snake_case(name) for name in names}
    return [
        name
        for name, word in words.items()
        if _A_MODELS_DECISION.fullmatch(word) and not _A_PERSONS.fullmatch(word)
    ]


def _is_a_key_in_an_object(name: str, holder: Role | None) -> bool:
    if holder is Role.OUTPUT and _PART_OF_AN_OUTPUT.fullmatch(snake_case(name)):
        return False
    is_input = holder in (Role.INPUT, Role.CONTEXT)
    return is_an_answer_key(name) or (is_input and role_of(name) is Role.OUTPUT_OR_REFERENCE)


def _is_a_key_in_an_item(name: str, values: list[Any]) -> bool:
    word = snake_case(name)
    if _NOTES.fullmatch(word):
        return any(is_an_answer_key(key) for v in values if type(v) is dict for key in v)
    return is_an_answer_key(name) and not _PART_OF_A_STEP.fullmatch(word)
