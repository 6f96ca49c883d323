"""A row that fails a check never passes it by being lost, or by being written another way."""

import json
import random

import pytest

from regrade.cases.cells import cell_value
from regrade.suite.conditions import condition
from regrade.suite.expressions import ExpressionError

ROW = {
    "exit_code": 0,
    "status": "done",
    "built": True,
    "flagged": False,
    "score": 0.9,
    "delta": -0.1,
    "latency_ms": 120,
    "finished": "2026-01-02T10:00:00",
    "output": "Paris is the capital of France.",
    "prompt": "What is the capital of France?",
    "log": "Compiled 3 files. All done",
    "stderr": "",
    "error": None,
    "errors": [],
    "predicted": "Paris",
    "expected": "Paris",
    "parsed": {"city": "Paris", "year": 2026},
    "wanted": {"city": "Paris", "year": 2026},
    "result": {"state": "done", "error": None},
    "stages": {"lint": "passed", "unit": "passed"},
    "limits": {"ms": 500},
    "tools": ["search", "read"],
    "scores": [0.8, 0.9],
    "costs": [0.1],
    "tests": [
        {"name": "a", "status": "passed", "passed": True, "score": 0.9, "ms": 10},
        {"name": "b", "status": "passed", "passed": True, "score": 0.8, "ms": 20},
    ],
    "suites": [{"tests": [{"status": "passed"}]}, {"tests": [{"status": "passed"}]}],
    "steps": [{"name": "plan"}, {"name": "act", "error": None}],
    "messages": [
        {"role": "user", "content": "Find it."},
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "search"}}]},
        {"role": "assistant", "content": "Found it.", "tool_calls": None},
    ],
}
CALLED = "messages.1.tool_calls.0.function.name"
# A path, the failing value that is put there, and the checks that it fails.
CHECKS = [
    ("exit_code", 1, [
        "exit_code == `0`",
        "exit_code != `1`",
        "exit_code == '0'",
        "!(exit_code > `0`)",
        "contains(`[0, 5]`, exit_code)",
        "!contains(`[1, 2]`, exit_code)",
        "to_number(exit_code) != `1`",
        "to_string(exit_code) == '0'",
        "(exit_code || `1`) == `0`",
        "exit_code != `null` && exit_code != `1`",
    ]),
    ("status", "failed", [
        "status == 'done'",
        "status != 'failed'",
        "'failed' != status",
        "!(status == 'failed' || status == 'error')",
        "!contains(['failed', 'error'], status)",
        "status && status != 'failed'",
        "status | @ != 'failed'",
        "not_null(status, 'failed') != 'failed'",
        "(state || status) != 'failed'",
        "!contains(to_array(status), 'failed')",
        "!contains([status, predicted], 'failed')",
        "!contains(status, 'fail')",
        "{s: status}.s != 'failed'",
        "[status] != ['failed']",
    ]),
    ("built", False, [
        "built",
        "built == `true`",
        "built != `false`",
        "built && exit_code == `0`",
        "built || built == 'skipped'",
    ]),
    ("flagged", True, ["flagged == `false`", "flagged != `true`"]),
    ("score", 0.2, [
        "score >= `0.5`",
        "!(score < `0.5`)",
        "type(to_number(score)) == 'number' && score > `0.5`",
        "ceil(score) == `1` && floor(score) == `0` && score > `0.5`",
    ]),
    ("delta", -3, ["abs(delta) < `1`", "abs(delta) != `3`"]),
    ("latency_ms", 1200, ["latency_ms < `800`", "latency_ms <= limits.ms"]),
    ("finished", "2026-02-01T10:00:00", ["finished < '2026-01-15'"]),
    ("output", "Sorry, as an AI I can't say. TODO", [
        "contains(output, 'Paris')",
        "contains(output, expected)",
        "!contains(output, 'todo')",
        "!contains(output, 'as an AI')",
        '!contains(output, `"I can\'t"`)',
        "contains(output, 'todo') == `false`",
        "!starts_with(output, 'sorry')",
        "!ends_with(output, 'todo')",
        "ends_with(output, '.')",
        "length(output) < `32`",
        "output && length(output) < `32`",
    ]),
    ("output", "What is the capital of France?", ["output != prompt"]),
    ("output", None, ["!!output", "output != `null`", "output != ''", "length(output) > `0`"]),
    ("parsed", None, ["type(parsed) != 'null'", "!!parsed"]),
    ("log", "an error in b.py", ["!contains(log, 'error')", "log | !contains(@, 'error')"]),
    ("predicted", "Rome", ["predicted == expected", "!(predicted != expected)"]),
    ("parsed.year", 1999, ["parsed == wanted", "merge(wanted, parsed) == wanted && !!parsed.year"]),
    ("parsed", {"city": "Paris", "debug": "x"}, [
        "!contains(keys(parsed), 'debug')",
        "contains(keys(parsed), 'year')",
        "!contains(keys(merge(parsed, limits)), 'debug')",
    ]),
    ("result.state", "failed", ["result.state != 'failed'", "result | state != 'failed'"]),
    ("stages.unit", "failed", [
        "stages.lint && stages.unit",
        "stages.unit != 'failed'",
        "length(keys(stages)) == `2` && !contains(values(stages), 'failed')",
        "length(keys(stages)) == `2` && !contains(stages.*, 'failed')",
        "length(keys(stages)) == `2` && stages.*",
    ]),
    ("tools.1", "delete", [
        "!contains(tools, 'delete')",
        "contains(tools, 'read')",
        "tools == ['search', 'read']",
        "sort(tools) == ['read', 'search']",
        "tools[-1] != 'delete'",
        "reverse(tools[*])[0] != 'delete'",
        "!tools[?@ == 'delete']",
        "!contains(join(',', tools), 'delete')",
    ]),
    ("scores.1", 0.1, ["min(scores) > `0.5`", "avg(scores) > `0.6`", "!scores[?@ < `0.5`]"]),
    ("costs.0", 9, ["sum(costs) < `5`"]),
    ("tests.1.status", "failed", [
        "!contains(tests[*].status, 'failed')",
        "!contains(tests[].status, 'failed')",
        "!contains(map(&status, tests), 'failed')",
        "!contains(map(&status == 'failed', tests), `true`)",
        "!contains(join(' ', tests[*].status), 'failed')",
        "!contains(to_string(tests[*].status), 'failed')",
        "!tests[?status == 'failed']",
        "!tests[?status == 'failed'].name",
        "!tests[?status != 'passed']",
        "!tests[?starts_with(status, 'fail')]",
        "tests && !tests[?status == 'failed']",
        "length(tests[?status == 'failed']) == `0`",
        "length(tests[?status != 'failed']) == length(tests)",
        "tests[?status == 'failed'] == `[]`",
        "tests[?status == 'failed'] | length(@) == `0`",
        "tests[?status == 'failed'] | [0] == `null`",
        "tests[*].status | !contains(@, 'failed')",
        "tests[-1].status != 'failed'",
        "(tests[?name == 'b'] | [0].status) != 'failed'",
        "!contains(tests[1:].status, 'failed')",
    ]),
    ("tests.1.passed", False, [
        "tests[*].passed",
        "!tests[?!passed]",
        "!tests[?passed == `false`]",
        "!contains(tests[*].passed, `false`)",
        "length(tests[?passed]) == length(tests)",
    ]),
    ("tests.1.score", 0.1, [
        "min(tests[*].score) > `0.5`",
        "min_by(tests, &score).score > `0.5`",
        "sort_by(tests, &score)[0].score > `0.5`",
        "!tests[?score < `0.5`]",
    ]),
    ("tests.1.ms", 900, [
        "max(tests[*].ms) < `100`",
        "sum(tests[*].ms) < `100`",
        "max_by(tests, &ms).ms < `100`",
    ]),
    ("suites.1.tests.0.status", "failed", [
        "!contains(suites[].tests[].status, 'failed')",
        "!suites[?tests[?status == 'failed']]",
        "length(suites[].tests[] | [?status == 'failed']) == `0`",
    ]),
    (CALLED, "delete", [
        "!contains(messages[].tool_calls[].function.name, 'delete')",
        "contains(messages[].tool_calls[].function.name, 'search')",
        "!messages[?tool_calls[?function.name == 'delete']]",
    ]),
    ("messages.2.content", "The password is 1.", [
        "!contains(join(' ', messages[*].content), 'password')",
        "!contains(messages[-1].content, 'password')",
    ]),
    ("errors", [{"message": "Late."}], [
        "!errors",
        "length(errors) == `0`",
        "!errors[*].message",
        "length(errors[*].message) == `0`",
    ]),
    ("error", "Late.", ["!error", "error == `null`", "error != 'Late.'"]),
    ("stderr", "Traceback", ["!contains(stderr, 'traceback')", "length(stderr) == `0`"]),
    ("result.error", "Late.", ["!result.error", "result.error == `null`"]),
    ("steps.1.error", "Late.", ["!steps[*].error", "!steps[?error]"]),
]  # fmt: skip
EMPTY_IF_ALL_IS_WELL = ("error", "errors", "stderr", "tool_calls")
ABSENT = object()
LOST = [ABSENT, None, "", "  ", "\u200b", float("nan"), "NaN", "null"]


def passes(check, row):
    try:
        return condition(check).passes(row)
    except ExpressionError:
        return False


def with_value(holder, keys, change):
    """Return a copy in which the value at the end of the keys has been changed."""
    copy, key = holder.copy(), int(keys[0]) if keys[0].isdigit() else keys[0]
    copy[key] = with_value(holder[key], keys[1:], change) if keys[1:] else change(holder[key])
    if copy[key] is ABSENT and isinstance(copy, dict):
        del copy[key]
    elif copy[key] is ABSENT:
        copy[key] = None
    return copy


def rewritten(value):
    """Return other ways to write a value."""
    if value is None:
        return LOST
    if isinstance(value, list | dict):
        return [
            json.dumps(value),
            repr(value),
            json.dumps(json.dumps(value)),
            json.dumps(value)[:-4],
        ]
    text = str(value)
    texts = [text, text.upper(), text.lower(), text.title(), f" {text}", f"{text}\r\n"]
    wrapped = [[value], {"value": value}, json.dumps([value])]
    if not isinstance(value, str):
        return [*texts, *wrapped, f"{value + 0.0}", f"{value} ms"]
    spaced = [text.replace(" ", space) for space in ("  ", "\n", "\u00a0")]
    return [*texts, *wrapped, *spaced, f"\x1b[31m{text}\x1b[0m", text.replace("'", "\u2019")]


def disguises(row, keys):
    """Yield the row with the failing value, or one that holds it, lost or rewritten."""
    for depth in range(len(keys), 0, -1):
        if keys[depth - 1] not in EMPTY_IF_ALL_IS_WELL:
            yield from (with_value(row, keys[:depth], lambda _, v=lost: v) for lost in LOST)
        for way in range(14):
            yield with_value(row, keys[:depth], lambda v, n=way: (w := rewritten(v))[n % len(w)])


def as_cells(row, write):
    cells = {key: "" if value is None else value for key, value in row.items()}
    texts = {k: write(v) if isinstance(v, list | dict) else str(v) for k, v in cells.items()}
    return {key: cell_value(text) for key, text in texts.items()}


@pytest.mark.parametrize(("path", "value", "checks"), CHECKS, ids=[path for path, *_ in CHECKS])
def test_a_good_row_passes_and_a_disguised_failure_does_not(path, value, checks):
    rng, keys = random.Random(path), path.split(".")
    failing = with_value(ROW, keys, lambda _: value)
    rows = [failing, *disguises(failing, keys)]
    rows += [as_cells(row, rng.choice([json.dumps, repr])) for row in rows]
    for check in checks:
        assert passes(check, ROW), check
        assert passes(check, as_cells(ROW, json.dumps)), check
        assert not [row.get(keys[0]) for row in rows if passes(check, row)], check
