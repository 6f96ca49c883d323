"""What a case or a suite says is never dropped in silence."""

import pytest
from samples import suite, verdicts

from regrade import RegradeError

ASKED = {"type": "noul", "instructions": "It holds."}


@pytest.mark.parametrize(
    ("stray", "verdict"),
    [
        ({"check": {"unit": False}}, "ungraded"),
        ({"cheks": '{"unit": false}'}, "ungraded"),
        ({"checks.unit": "FALSE"}, "ungraded"),
        ({"question": {"own": ASKED}}, "ungraded"),
        ({"question": ASKED}, "ungraded"),
        ({"qestions": [ASKED]}, "ungraded"),
        ({"question": "Where is my order?", "checked": True}, "pass"),
        ({"question": {"type": "billing", "text": "Why?"}}, "pass"),
    ],
)
def test_checks_and_questions_under_a_misspelt_key_cost_the_case(grade, stray, verdict):
    [result] = grade([{"state": "x", **stray}])
    assert result.verdict == verdict
    assert verdict == "pass" or f'"{next(iter(stray))}" is not read' in result.reasons[0]


@pytest.mark.parametrize(
    "check",
    ["code != `1`", "code == `0`", "code < `1`", "code == '0'", "ok", "!bad", "ok && id != ''"],
)
def test_a_check_reads_the_numbers_and_truths_in_a_table(grade, tmp_path, check):
    (tmp_path / "a.csv").write_text("id,state,code,ok,bad\na,x,0,TRUE,false\nb,y,1,FALSE,True\n")
    run = grade(tmp_path / "a.csv", suite(checks={"built": check}))
    assert verdicts(run) == {"a": "pass", "b": "fail"}


@pytest.mark.parametrize(
    "tables",
    [
        {"checks": {"built": "id != '' && build.exitcode != `1`"}},
        {"checks": {"built": "length(biuld.log[?bad] || `[]`) == `0`"}},
        {"questions": {"own": ASKED | {"when": "build.exitcode == `1`"}}},
        {"fields": {"label": "verdct"}},
        {"state": {"both": "{said: state, code: build.exitcode}"}},
        {"checks": {"built": 'verdict != "fail"'}},
        {"checks": {"built": "verdict != false"}},
    ],
)
def test_a_misspelt_field_in_a_condition_stops_the_run_before_a_request(grade, judge, tables):
    row = {"state": "x", "verdict": "pass", "build": {"exit_code": 1}}
    with pytest.raises(RegradeError, match=r"there is no field .* (Did you mean|single quotes)"):
        grade([row], suite(**tables))
    assert not judge.answered


def test_a_check_may_read_a_field_that_few_cases_have(grade):
    rows = [{"id": "a", "state": "x", "errors": 0}, {"id": "b", "state": "y", "error": "Late."}]
    run = grade(rows, suite(checks={"clean": "!error && !timeout"}))
    assert verdicts(run) == {"a": "pass", "b": "fail"}


@pytest.mark.parametrize(
    ("paths", "verdict"),
    [
        ('["a.py", "auth/b.py"]', "review"),
        ("['auth/b.py']", "review"),
        ("a.py, auth/b.py", "review"),
        ("a.py\r\nauth/b.py", "review"),
        ([{"file": "auth/b.py"}], "ungraded"),
        ("a.py", "pass"),
    ],
)
def test_a_sensitive_path_is_seen_however_the_paths_are_listed(grade, paths, verdict):
    policy = {"sensitive_paths": ["auth/"]}
    [result] = grade([{"state": "x", "paths": paths}], suite(policy=policy))
    assert result.verdict == verdict
