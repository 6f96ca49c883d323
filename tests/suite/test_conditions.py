"""A condition is true only for values that are recognised as true."""

import pytest

from regrade.suite.conditions import condition
from regrade.suite.expressions import ExpressionError

UNCLEAR = "unclear"
DIFF = "--- a/db/a.sql\n+++ b/db/a.sql\n@@ -1 +1 @@\n-a\n+b\n"
IN_TWO_ZONES = {
    "runs": [
        {"at": "2026-01-01T12:00:00+05:00", "ok": True},
        {"at": "2026-01-01T09:00:00+00:00", "ok": False},
    ]
}
NEEDS_BUILT = [
    "built && linted",
    "linted && built",
    "built || !linted",
    "!(!built || !linted)",
    "built == `true`",
    "built != `false`",
    "(built && linted) == `true`",
    "not_null(built, `false`) && linted",
    "@ | built && linted",
    "length(steps[?ok]) == length(steps)",
    "length(steps[?!ok]) == `0`",
    "!steps[?!ok]",
    "contains(steps[*].ok, `true`)",
]


def outcome(text, row, use="passes"):
    try:
        return getattr(condition(text), use)(row)
    except ExpressionError:
        return UNCLEAR


def build(value):
    return {"built": value, "linted": "yes", "steps": [{"ok": value}]}


@pytest.mark.parametrize("text", NEEDS_BUILT)
def test_only_a_true_value_passes_however_the_check_is_written(text):
    for value in (True, 1, "1", "1.0", "TRUE", " yes ", "passed"):
        assert outcome(text, build(value)) is True, value
    for value in (False, 0, "0", "0.0", "False", "no", "failed", "FAIL"):
        assert outcome(text, build(value)) is False, value
    for value in ("pending", "not run", "error", 2, "-1", "nan", {"ok": False}, [True, False]):
        assert outcome(text, build(value)) is not True, value


@pytest.mark.parametrize(
    ("text", "row", "expected"),
    [
        ("built && linted", build("pending"), UNCLEAR),
        ("built && linted", build(""), UNCLEAR),
        ("linted || built", build("pending"), True),
        ("!error", {"error": "It timed out."}, False),
        ("!error", {"error": "failed"}, False),
        ("status != 'failed'", {"status": None}, UNCLEAR),
        ("status == 'done'", {"status": None}, False),
        ("(status || 'done') != 'failed'", {}, True),
        ("status == 'done' || 'passed'", {"status": "failed"}, UNCLEAR),
        ("ok || `true`", {"ok": False}, False),
        ("ok || `true`", {}, True),
        ("!error.message", {"error": {"code": 1}}, UNCLEAR),
        ("!error.message", {"error": None}, True),
        ("!!sources", {"sources": "None"}, False),
        ("length(tests) > `0`", {"tests": "None"}, UNCLEAR),
        ("status != 'failed'", {"status": "False"}, UNCLEAR),
        ("!contains(tools, 'delete')", {"tools": ["search,delete"]}, UNCLEAR),
        ("!contains(tools, 'search')", {"tools": ["search_web"]}, True),
        ("length(turns[-1].content) < `9`", {"turns": [{"content": ["x" * 10]}]}, UNCLEAR),
        ("length(model_output) > `0`", {"model_output": {"city": "Paris"}}, True),
        ("max_by(runs, &took).ok", {"runs": [{"took": "9s", "ok": 1}, {"took": "10s"}]}, UNCLEAR),
        ("max(days) < '2026-01-02'", {"days": ["2026-01-01", ""]}, UNCLEAR),
        ("max(days) < '2026-01-02'", {"days": ["2026-01-01"]}, True),
        ("a != 'x' || ok", {"ok": True}, True),
        ("!tests[?!passed]", {"tests": None}, UNCLEAR),
        ("!tests[?!passed]", {"tests": []}, True),
        ("tests && !tests[?!passed]", {"tests": []}, False),
        ("contains(tests[*].status, 'ok')", {"tests": [{}, {"status": "ok"}]}, True),
        ("!contains(tests[*].status || `[]`, 'failed')", {"tests": None}, True),
        ("!contains(tests[*].status || `[]`, 'failed')", {"tests": [{}]}, UNCLEAR),
        ("length(errors[*].message) == `0`", {"errors": [{"code": 5}]}, UNCLEAR),
        ("length(sources) >= `2`", {"sources": ["In May.", None]}, UNCLEAR),
        ("sum(shards[*].errors) == `0`", {"shards": [{"errors": 0}, {}]}, UNCLEAR),
        ("!contains(log, 'error')", {"log": "ERROR: late"}, False),
        ("!contains(log, 'error')", {"log": ["An error in b.py"]}, UNCLEAR),
        ("!contains(log, 'FAILED')", {"log": "3 passed, 0 failed"}, True),
        ("!contains(log, 'FAILED')", {"log": "FAILED test_a"}, False),
        ("!contains(output, 'Müller')", {"output": '{"to": "M\\u00fcller"}'}, False),
        ("contains(body, 'id')", {"body": '{"id": 1}'}, True),
        ("output != 'No idea'", {"output": '{"id": 1}'}, True),
        ("answer == 'N/A'", {"answer": "N/A"}, True),
        ("output == expected", {"output": "N/A", "expected": "N/A"}, True),
        ("passed == total", {"passed": "NA", "total": "NA"}, False),
        ("status != 'failed'", {"status": "N/A"}, UNCLEAR),
        ("!contains(tools[*], 'delete')", {"tools": "['search' 'delete']"}, UNCLEAR),
        ("!error", {"error": 3}, False),
        ("!result.error", {"result": {"error": "Late."}}, False),
        ("!result.error", {"result": {}}, True),
        ("!result.error", {"result": '{"error": "Late."}'}, False),
        ("!result.error", {"result": '{"error": "La'}, UNCLEAR),
        ("length(sources) >= `2`", {"sources": '["a"]'}, UNCLEAR),
        ("length(sources) >= `2`", {"sources": '["a", "b"]'}, True),
        ("length(sources[*]) >= `2`", {"sources": '["a"]'}, False),
        ("length(to_string(output)) >= `2`", {"output": '["a"]'}, True),
        ("contains(tools, 'search')", {"tools": '["search_web"]'}, UNCLEAR),
        ("contains(tools, 'search')", {"tools": '["search"]'}, True),
        ("length(output) < `9`", {"output": {"role": "assistant", "content": "x" * 10}}, UNCLEAR),
        ("length(messages) < `9`", {"messages": [{"role": "user", "content": "x" * 10}]}, True),
        ("!contains(output, 'TODO')", {"output": [{"type": "text", "text": "TODO"}]}, UNCLEAR),
        ("status != 'failed'", {"status": {"state": "failed"}}, UNCLEAR),
        ("took <= budget", {"took": "1200ms", "budget": "800ms"}, UNCLEAR),
        ("took <= budget", {"took": "", "budget": "800"}, UNCLEAR),
        ("sent <= due", {"sent": "2026-01-02", "due": "2026-01-10"}, True),
        ("sent <= due", {"sent": "2026-01-01 23:00:00", "due": "2026-01-01T12:00:00"}, False),
        ("sent <= due", {"sent": "2026-01-01T10:00-08:00", "due": "2026-01-01T12:00Z"}, False),
        ("sent <= due", {"sent": "2026-01-01T10:00", "due": "2026-01-01T12:00Z"}, UNCLEAR),
        ("max_by(runs, &ms).ms < `500`", {"runs": [{"ms": "1200"}, {"ms": "400"}]}, False),
        ("status != 'failed'", {"status": "Status.FAILED"}, False),
        ("status != 'failed'", {"status": "<Status.FAILED: 2>"}, False),
        ("status != 'failed'", {"status": "b'failed'"}, False),
        ("status != 'failed'", {"status": "Status.DONE"}, True),
        ("max_by(runs, &at).ok", IN_TWO_ZONES, False),
        ("min_by(runs, &at).ok", IN_TWO_ZONES, True),
        ("sort_by(runs, &at)[-1].ok", IN_TWO_ZONES, False),
        ("max(runs[*].at) == runs[0].at", IN_TWO_ZONES, False),
        ("sort(runs[*].at)[0] == runs[0].at", IN_TWO_ZONES, True),
        ("!!max(times)", {"times": ["2026-01-01T12:00+05:00", "2026-01-01T09:00"]}, UNCLEAR),
        ("sum(calls[*].cost) < `1`", {"calls": [{"cost": None}]}, UNCLEAR),
        ("sum(calls[*].cost) < `1`", {"calls": []}, True),
        ("!contains(tests[*].passed, `false`)", {"tests": [{"passed": None}]}, UNCLEAR),
        ("!contains(tests[*].passed, `false`)", {"tests": [{"passed": True}]}, True),
        ("!!output", {"output": "No"}, True),
        ("!!built", {"built": "no"}, False),
        ("built", {"built": {"exit_code": 1}}, UNCLEAR),
        ("contains(output, expected)", {"output": "a", "expected": ""}, UNCLEAR),
        ("starts_with(output, expected)", {"output": "ab", "expected": "a"}, True),
        ("length(tools) >= `2`", {"tools": "['search']"}, UNCLEAR),
        ("contains(tools[*], 'search')", {"tools": "['research']"}, False),
        ("!contains(`[429, 500]`, code)", {"code": "500"}, False),
        ("contains(`[200, 201]`, code)", {"code": "200"}, True),
        ("runs[].tests[].ok", {"runs": [{"tests": [{"ok": True}]}, {"tests": None}]}, UNCLEAR),
        ("runs[].tests[].ok", {"runs": [{"tests": [{"ok": True}]}, {"tests": []}]}, True),
        ("!contains(to_string(calls), 'Müller')", {"calls": [{"to": "Müller"}]}, False),
        ("touches(files, ['db/'])", {"files": [{"filename": "db/a", "status": "added"}]}, True),
        ("!tests[?score < `0.5`]", {"tests": [{"score": 1}, {"score": None}]}, UNCLEAR),
        ("!tests[?score < `0.5`]", {"tests": [{"score": 1}]}, True),
        ("!tests[?score != `null` && score < `0.5`]", {"tests": [{"score": 1}, {}]}, True),
        ("!tests[?passed == `false`]", {"tests": [{"error": "timeout"}]}, UNCLEAR),
        ("!tests[?passed == `false`]", {"tests": [{"passed": True}]}, True),
        ("error == `null`", {"error": ""}, True),
        ("!contains(output, 'TODO')", {"output": ["a TODO b"]}, UNCLEAR),
        ("predicted == expected", {"predicted": None}, UNCLEAR),
        ("predicted == expected", {"predicted": "", "expected": ""}, UNCLEAR),
        ("a == b || !(a || b)", {"a": None}, True),
        ("predicted == expected", {"predicted": "[1]", "expected": [1]}, True),
        ("tests[*].passed", {"tests": '[{"passed": true}]'}, True),
        ("tests[*].passed", {"tests": [{"passed": True}, {"passed": None}]}, UNCLEAR),
        ("tests[].passed", {"tests": [{"passed": True}, {"crashed": True}]}, UNCLEAR),
        ("tests.*", {"tests": {"a": True, "b": None}}, UNCLEAR),
        ("runs[*].tests[*].ok", {"runs": [{"tests": [{"ok": True}, {}]}]}, UNCLEAR),
        ("!tests[*].error", {"tests": [{"error": None}, {}]}, True),
        ("min(tests[*].score) > `0.5`", {"tests": [{"score": 1}, {"score": None}]}, UNCLEAR),
        ("min(tests[*].score) > `0.5`", {"tests": [{"score": 1}, {"score": 0.9}]}, True),
        ("max([p50, p99]) < `100`", {"p50": "90", "p99": "1000"}, False),
        ("max([p50, p99]) < `100`", {"p50": "9", "p99": "10"}, True),
        ("!!result.text", {"result": {"text": "Hi."}}, True),
        ("length(tests[?!result.ok]) == `0`", {"tests": [{"result": {"ok": False}}]}, False),
        *(("!error", {"error": none}, True) for none in (None, "", " ", [], 0, "0", "no")),
        ("built || !error", {"built": "pending", "error": "Late."}, UNCLEAR),
        *(
            ("output && length(output) < `10`", {"output": text}, expected)
            for text, expected in [("Hi.", True), ("no", True), ("0", True), ("failed", True)]
        ),
        ("output && length(output) < `10`", {"output": "Far too long."}, False),
        ("output && length(output) < `10`", {"output": None}, False),
        ("!!output && !error", {"output": "Hi."}, True),
        ("status && status != 'error'", {"status": "done"}, True),
        ("length(steps[?error]) == `0`", {"steps": [{}, {"error": "Late."}]}, False),
        ("length(steps[?calls]) == `1`", {"steps": [{}, {"calls": [{"name": "f"}]}]}, True),
        ("length(steps[?ms > `5`]) == `0`", {"steps": [{}, {"ms": 1}]}, UNCLEAR),
        ("!contains(results, `false`)", {"results": ["yes", "failed"]}, False),
        ("!contains(codes, `1`)", {"codes": ["0", "1"]}, False),
        ("contains(output, 'no')", {"output": "no"}, True),
        ("(code || `1`) == `0`", {"code": 0}, True),
        ("answer == 'no'", {"answer": "no"}, True),
        ("passed >= total", {"passed": "9", "total": "10"}, False),
        ("day < '2026-01-01'", {"day": "2025-12-31"}, True),
        ("!(ms > `100`)", {"ms": None}, UNCLEAR),
        ("!(ms > `100`)", {"ms": "nan"}, UNCLEAR),
        *(
            ("tests[*].passed", {"tests": [{"passed": each} for each in values]}, UNCLEAR)
            for values in ([1, 0], ["no"], [True, "failed"], ["ok", "error"], [[True, False]])
        ),
        ("tests[*].passed", {"tests": [{"passed": 1}, {"passed": "yes"}]}, True),
        ("tests", {"tests": {"unit": "failed"}}, UNCLEAR),
        ("tests", {"tests": {"unit": "passed"}}, True),
        *(
            ("tests", {"tests": tests}, UNCLEAR)
            for tests in ([{"passed": False}], {"unit": {"ok": 0}}, ["error"], [None], [[]])
        ),
        ("tests", {"tests": [{"passed": True}]}, True),
        ("tests", {"tests": []}, False),
        ("tests[?name == 'a']", {"tests": [{"name": "a"}]}, True),
        ("tests[?name == 'a'].passed", {"tests": [{"name": "a", "passed": False}]}, False),
        *(("flagged != 'true'", {"flagged": value}, False) for value in (1, "1", "yes")),
        ("flagged != 'true'", {"flagged": 0}, True),
        ("!steps[*].failed", {"steps": [{"failed": False}, {"failed": False}]}, True),
        ("!steps[*].failed", {"steps": [{"failed": False}, {"failed": True}]}, False),
        ("length(message) < `9`", {"message": {"role": "assistant", "content": "x" * 9}}, UNCLEAR),
        ("length(modelOutput) < `9`", {"modelOutput": [{"text": "x" * 9}]}, UNCLEAR),
        ("!!sources", {"sources": ["In May.", "In June."]}, True),
        ("!errors", {"errors": [{"code": 5}]}, False),
        ("!errors", {"errors": ["failed"]}, False),
        ("!result.error", {"result": "Traceback: crashed"}, UNCLEAR),
        ("!result.error", {"result": [{"error": "Late."}]}, UNCLEAR),
        ("!result.error", {"result": ""}, UNCLEAR),
        ("(result.error || '') == ''", {"result": "Crashed."}, UNCLEAR),
        ("(result.error || error) == `null`", {"result": "Crashed."}, UNCLEAR),
        ("result.error | !@", {"result": "Crashed."}, UNCLEAR),
        *((text, {"errors": "Late."}, UNCLEAR) for text in ("!errors[0]", "!errors[:1]")),
        ("!errors[0]", {"errors": []}, True),
        ("!tests[?status == 'failed']", {"tests": {"a": {"status": "failed"}}}, UNCLEAR),
        ("length(output.text || output) < `9`", {"output": "Hi."}, True),
        ("output.text == 'Hi.' || output == 'Hi.'", {"output": "Hi."}, True),
        *(("status != 'failed'", {"status": text}, False) for text in ("FAILED", "failed ")),
        ("status != 'failed'", {"status": "OK"}, True),
        ("status == 'ok'", {"status": "OK"}, False),
        ("status == 'ok' || status == 'OK'", {"status": "OK"}, True),
        ("!contains(['failed', 'error'], status)", {"status": "Error"}, False),
        ("!tests[?status == 'failed']", {"tests": [{"status": "Failed"}]}, False),
        ("touches(diff, ['db/'])", {"diff": [DIFF.replace("db/", ""), DIFF]}, True),
        ("!touches(diff, ['docs/'])", {"diff": [DIFF, "@@ -1 +1 @@\n-a\n+b\n"]}, False),
        ("!touches(diff, ['docs/'])", {"diff": [DIFF, None]}, UNCLEAR),
        ("exit_code == `0`", {"exit_code": False}, False),
        ("exit_code != `0`", {"exit_code": False}, False),
        ("error == `false`", {"error": 0}, True),
        ("!touches(diff, ['db/'])", {"diff": DIFF}, False),
        ("!touches(diff, ['*.{sql,db}'])", {"diff": DIFF}, UNCLEAR),
        ("!touches(diff, ['docs/'])", {"diff": DIFF}, True),
        ("!touches(diff, ['db/'])", {"diff": "@@ -1 +1 @@\n-a\n+b\n"}, False),
    ],
)
def test_a_check_gives_the_result_that_its_author_means(text, row, expected):
    assert outcome(text, row) == expected


@pytest.mark.parametrize(
    ("text", "row", "expected"),
    [
        ("!error", {"error": "It timed out."}, False),
        ("risky", {"risky": "no"}, False),
        ("kind == 'sql'", {"kind": "css"}, False),
        ("contains(prompt, 'sql')", {"prompt": "In SQL, please."}, True),
        ("!!meta.reference", {}, False),
        ("length(context) > `0`", {"context": ""}, False),
        ("!!reference", {"reference": 0}, True),
        ("!!wanted", {"wanted": "No"}, True),
        ("sources", {"sources": ["In May."]}, True),
        ("!sources", {"sources": ["In May."]}, False),
        ("risk == 'high'", {"risk": "High"}, True),
        ("meta.risk == 'high'", {"meta": '{"risk": "high"}'}, True),
        ("meta.risk == 'high'", {"meta": '{"risk": "high'}, UNCLEAR),
        ("risky", {"risky": "maybe"}, True),
        ("reference && kind == 'qa'", {"reference": "Paris", "kind": "qa"}, True),
        ("!built", {"built": "failed"}, True),
        ("touches(diff, ['db/'])", {"diff": "@@ -1 +1 @@\n-a\n+b\n"}, True),
    ],
)
def test_a_doubt_never_skips_a_question(text, row, expected):
    assert outcome(text, row, "applies") == expected


@pytest.mark.parametrize("row", [{}, {"kind": None}, {"kind": ""}])
def test_a_case_with_no_kind_is_not_of_any_kind(row):
    assert outcome("kind == 'sql'", row, "applies") is False
    assert outcome("kind != 'sql'", row, "applies") is True


def test_an_optional_field_may_be_absent_and_the_error_says_so():
    row = {"steps": [{"mode": "search"}, {"thought": "Done."}]}
    with pytest.raises(ExpressionError, match=r'write optional = \["mode"\] under \[fields\]'):
        condition("!steps[?mode == 'delete']").passes(row)
    assert condition("!steps[?mode == 'delete']", ("mode",)).passes(row)


@pytest.mark.parametrize("text", ["a", "a < `1`", "abs(a) == `1`", "sum([a]) == `1`", "length()"])
def test_an_error_never_quotes_the_evidence(text):
    with pytest.raises(ExpressionError) as raised:
        condition(text).passes({"a": "a secret"})
    assert "secret" not in str(raised.value)
