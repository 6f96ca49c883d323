"""Choosing a file's evidence by its fields' names. Only what is recognised is sent."""

import re
from typing import Any

from regrade.authoring.answer_keys import without_answer_keys
from regrade.authoring.guess import Guess, columns_of
from regrade.cases.roles import (
    EVIDENCE,
    LABEL_NAME,
    REPLIERS,
    Role,
    is_an_answer_key,
    names_a_model,
    names_an_error,
    role_of,
    snake_case,
    speakers_in,
)
from regrade.core.evidence import names_a_reply
from regrade.core.json_text import json_inside
from regrade.core.reply_names import PLAIN_REPLIES
from regrade.suite.expressions import quoted
from regrade.suite.schema import Fields, folded

_READ_AS_THEY_ARE = ("questions", "checks", "check_details", "paths")
_MAY_BE_AN_OUTPUT = re.compile(
    r".+_(answer|response|output|prediction|pred|completion|generation|reply)s?|result|guess"
)

_Columns = dict[str, list[Any]]


def guess_from(rows: list[dict[str, Any]]) -> Guess:
    guess = Guess()
    columns = {k: v for k, v in columns_of(rows).items() if k not in _READ_AS_THEY_ARE}
    _find_labels(columns, guess)
    states = columns.get("state")
    if states and (len(columns) == 1 or not _has_output(columns) or type(states[0]) is not str):
        # Whoever wrote a `state` has already chosen the evidence.
        guess.left_out = {name: quoted(name) for name in columns if name != "state"}
        if all(type(state) is dict for state in states):
            _send_state(columns_of(states), len(rows), guess)
        else:
            guess.state["state"] = "state"
        return guess

    outputs = _send_recognised(columns, "", len(rows), guess)
    for name, values in columns.items():
        inner = columns_of([v for v in map(json_inside, values) if type(v) is dict])
        # An object such as `sample` may wrap the case. Beside an output, it is more likely notes.
        may_wrap = name in guess.left_out and not role_of(name) and not is_an_answer_key(name)
        if may_wrap and not outputs and _has_output(inner):
            del guess.left_out[name]
            outputs = _send_recognised(inner, f"{quoted(name)}.", len(rows), guess)
    guess.has_output = bool(outputs)
    guess.notes += [
        f"A case whose {quoted(name)} is filled in is ungraded, since its call failed. If that"
        " field is evidence, add it to [state]."
        for name, values in columns.items()
        if values and names_an_error(name)
    ]
    return guess


def _send_state(columns: _Columns, cases: int, guess: Guess) -> None:
    """Send all of it. The output is required, and may be a field whose name says nothing."""
    roles = {role_of(name) for name in columns}
    likely = (Role.OUTPUT, Role.OUTPUT_OR_REFERENCE, Role.TRACE)
    output = next((role for role in likely if role in roles), None)
    for name, values in columns.items():
        _send(name, f"state.{quoted(name)}", values, 0 if role_of(name) is output else cases, guess)


def _send_recognised(columns: _Columns, within: str, cases: int, guess: Guess) -> list[str]:
    """Send the input, the context and the output. Return where the outputs are."""
    roles = {name: role_of(name) for name in columns}
    has_an_input = any(role in (Role.INPUT, Role.CONTEXT) for role in roles.values())
    is_plain = {name for name in columns if snake_case(name) in ("text", "content")}
    if any(role is Role.OUTPUT and name not in is_plain for name, role in roles.items()):
        roles |= dict.fromkeys(is_plain, Role.INPUT)
    if any(map(names_a_model, columns)):  # Beside `model_output`, `output` is often the reference.
        has_a_reply = any(names_a_model(name) and names_a_reply(name) for name in columns)
        plain = PLAIN_REPLIES if has_a_reply else ("output",)
        roles |= {name: Role.OUTPUT_OR_REFERENCE for name in columns if snake_case(name) in plain}
    inputs = [
        name for name in columns if roles[name] is Role.INPUT and len(columns[name]) * 2 > cases
    ]
    main_input = max(inputs, key=lambda name: len(columns[name]), default=None)
    has_output, outputs = _has_output(columns), list[str]()
    for name, values in columns.items():
        source, role = within + quoted(name), roles[name]
        may_be_the_output = not has_output and (has_an_input or not within)
        if role is Role.OUTPUT_OR_REFERENCE and may_be_the_output and not _is_a_key(name, columns):
            role = Role.OUTPUT
            guess.notes.append(
                f"{source} is taken to be the output under test. If it is the correct answer,"
                " remove it from [state]."
            )
        elif snake_case(name) in ("choices", "options") and _holds_objects(values):
            role = None  # One of their fields often marks the right choice.
        elif role is Role.TRACE and _is_only_a_prompt(values):
            role = Role.INPUT
        if not values and role not in EVIDENCE:
            continue
        if role in (None, Role.OUTPUT_OR_REFERENCE):
            guess.left_out[name if name not in guess.left_out else source] = source
        elif role is Role.OUTPUT or (role is Role.TRACE and (not outputs or len(values) == cases)):
            if not values:
                guess.notes.append(f"{source} is empty in these cases. Was the output recorded?")
            _send(name, source, values, 0, guess)  # A case that lacks it must not be graded.
            if name in guess.state:
                outputs.append(source)
        elif role is Role.INPUT and name == main_input:
            _send(name, source, values, 0, guess)
        else:
            _send(name, source, values, cases, guess)
    return outputs


def _is_a_key(name: str, columns: _Columns) -> bool:
    """Return true if the fields beside one such as `answer` suggest that it is the correct one."""
    others = {snake_case(other): values for other, values in columns.items() if other != name}
    usual = Fields.model_validate({})
    for other, values in others.items():
        is_named_so = _MAY_BE_AN_OUTPUT.fullmatch(other) and not is_an_answer_key(other)
        if is_named_so and any(type(value) is str and not usual.meaning(value) for value in values):
            return True
    if any(is_an_answer_key(other) for other in others if other != "solution"):
        return False
    # These are the forms of multiple-choice, maths and extractive data sets.
    has_spans = any(type(value) is dict and "answer_start" in value for value in columns[name])
    return has_spans or not others.keys().isdisjoint(("choices", "options", "solution"))


def _has_output(columns: _Columns) -> bool:
    return any(
        role_of(name) is Role.OUTPUT or (role_of(name) is Role.TRACE and not _is_only_a_prompt(v))
        for name, v in columns.items()
    )


def _holds_objects(values: list[Any]) -> bool:
    lists = [value for value in map(json_inside, values) if type(value) is list]
    return any(type(item) is dict for items in lists for item in items)


def _is_only_a_prompt(values: list[Any]) -> bool:
    """Return true for conversations in which the model has not spoken."""
    speakers = [speakers_in(value) for value in values]
    return bool(values) and all(speakers) and all(map(REPLIERS.isdisjoint, speakers))


def _send(name: str, source: str, values: list[Any], cases: int, guess: Guess) -> None:
    """Send a field. It is optional if it has fewer values than there are `cases`."""
    if is_an_answer_key(name):
        guess.left_out[source] = source
        return
    if sent := without_answer_keys(source, values, guess, role_of(name)):
        key = source if name in guess.state else name
        guess.state[key] = sent
        if len(values) < cases:
            guess.optional.add(key)


def _find_labels(columns: _Columns, guess: Guess) -> None:
    # The shortest name is the plainest: `label` before `label_source` or `second_label`.
    for name in sorted(columns, key=len):
        word, values = snake_case(name), columns[name]
        if any(isinstance(value, dict | list) for value in values):
            if word in ("labels", "expect"):
                guess.fields.setdefault("labels", quoted(name))
            continue
        distinct = {folded(value): value for value in values}
        if LABEL_NAME.fullmatch(word) and 0 < len(distinct) <= 10 and "label" not in guess.fields:
            guess.fields["label"] = quoted(name)
            usual = Fields.model_validate({})
            if unknown := [f'"{v}"' for v in distinct.values() if not usual.meaning(v)]:
                guess.notes.append(
                    "Say which labels mean what under [fields], with pass = [...] and fail = [...],"
                    f" or with pass_at for a rating: {', '.join(unknown)}"
                )
