"""What a case or a suite says is never dropped in silence."""

import subprocess
import sys

import pytest
from samples import SUITE_TOML, cases, suite, verdicts, write_cases

import regrade
from regrade import RegradeError, forecast, rescore
from regrade.suite.loading import load_suite

ASKED = {"type": "noul", "instructions": "It holds."}


@pytest.mark.parametrize(
    ("stray", "verdict"),
    [
        ({"check": {"unit": False}}, "ungraded"),
        ({"cheks": '{"unit": false}'}, "ungraded"),
        ({"checks.unit": "FALSE"}, "ungraded"),
        *(({"checks_unit": word}, "ungraded") for word in (0, "0", "no", "failed")),
        ({"checks_unit": "1", "checks_failed": 0, "checks_pending": 0}, "pass"),
        ({"question": {"own": ASKED}}, "ungraded"),
        ({"question": ASKED}, "ungraded"),
        ({"qestions": [ASKED]}, "ungraded"),
        ({"question": "Where is my order?", "checked": True}, "pass"),
        ({"question": {"type": "billing", "text": "Why?"}}, "pass"),
    ],
)
def test_checks_and_questions_under_a_misspelt_key_leave_the_case_ungraded(grade, stray, verdict):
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


@pytest.mark.parametrize(
    ("stray", "verdict"),
    [
        ({"path": "auth/b.py"}, "ungraded"),
        ({"pahts": ["auth/b.py"]}, "ungraded"),
        ({"paths.0": "auth/b.py"}, "ungraded"),
        ({"path": "docs/b.md"}, "pass"),
    ],
)
def test_a_sensitive_path_under_a_misspelt_key_is_not_lost(grade, stray, verdict):
    tables = suite(policy={"sensitive_paths": ["auth/"]})
    [result] = grade([{"state": "x", "paths": ["a.py"], **stray}], tables)
    assert result.verdict == verdict


@pytest.mark.parametrize("policy", [{"observe": "*"}, {"weights": {"polite": 1, "*": 0}}])
def test_a_stated_gate_stays_when_a_pattern_observes_or_weighs_its_question(policy):
    loaded = load_suite(suite(policy=policy | {"gates": {"helpful": {"pass_at": 0.7}}})).suite
    assert loaded.rules(loaded.questions).gates == {"helpful": (0.5, 0.7)}


def test_plan_points_out_a_security_question_with_a_weight_of_zero():
    tables = suite(policy={"weights": {"polite": 1, "secure": 0}})
    tables["questions"]["secure"] = ASKED
    [warning] = forecast(tables, [{"state": "x"}]).warnings
    assert warning.startswith("secure ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.jsonl", ""),
        ("b.jsonl", "\n \n"),
        ("b.jsonl", "[]\n"),
        ("b.json", "[ ]"),
        ("b.json", "[\n]\n"),
        ("b.csv", "id,state\n"),
    ],
)
def test_an_empty_file_among_several_is_named_before_a_request(
    grade, judge, tmp_path, name, content
):
    files = [write_cases(tmp_path / "a.jsonl", cases(3)), tmp_path / name]
    files[1].write_text(content)
    for call in (lambda: grade(files), lambda: forecast(suite(), files[::-1])):
        with pytest.raises(RegradeError, match=f"No cases in .*{name}") as raised:
            call()
        assert raised.value.exit_status == 2
    assert not judge.received


@pytest.mark.parametrize(("piped", "status"), [("", 2), ('{"state": "x"}\n', 0)])
def test_an_empty_standard_input_among_files_is_named(tmp_path, piped, status):
    (tmp_path / "suite.toml").write_text(SUITE_TOML)
    write_cases(tmp_path / "a.jsonl", cases(3))
    command = [sys.executable, "-m", "regrade", "plan", "suite.toml", "a.jsonl", "-"]
    done = subprocess.run(command, cwd=tmp_path, input=piped, capture_output=True, text=True)
    assert done.returncode == status
    assert ("No cases in standard input" in done.stderr) == (status == 2)


@pytest.mark.parametrize(
    ("name", "source", "row", "sent"),
    [
        ("said", "response || answer", {"response": "", "answer": "Rome"}, None),
        ("said", "response || answer", {"response": None, "answer": "Rome"}, None),
        ("said", "answer || completion", {"answer": "Rome", "completion": "Oslo"}, None),
        ("said", "patch || model_patch", {"patch": "gold", "model_patch": ""}, None),
        ("said", "response || answer", {"response": "Oslo", "answer": "Rome"}, "Oslo"),
        ("said", "response || answer", {"answer": "Rome"}, "Rome"),
        ("said", "answer || completion", {"answer": "Rome", "completion": "Rome"}, "Rome"),
        ("said", "response || output", {"response": "", "output": "Oslo"}, "Oslo"),
        ("said", "(response || answer) | @", {"response": "", "answer": "Rome"}, "Rome"),
        ("task", "task || spec", {"task": "", "spec": "It adds."}, "It adds."),
        ("reference", "expected || answer", {"expected": "", "answer": "Rome"}, "Rome"),
    ],
)
def test_a_reference_never_stands_in_for_the_output(grade, judge, name, source, row, sent):
    [result] = grade([row], suite(state={name: source}))
    if sent:
        assert [request.state for request in judge.received] == [{name: sent}]
    else:
        assert (result.verdict, judge.received) == ("ungraded", [])
        assert "may be the reference" in result.reasons[0]


def test_paths_that_could_not_be_read_are_unknown_to_a_later_policy(grade, tmp_path):
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n"
    rows = [{"id": "a", "state": diff, "paths": [{"filename": ".env"}]}, {"id": "b", "state": diff}]
    run = grade(rows)
    assert verdicts(run) == {"a": "pass", "b": "pass"}
    stricter = suite(policy={"sensitive_paths": [".env"]})
    rescored = rescore(run.folder, stricter, out=tmp_path / "stricter")
    with rescored.run as again:
        assert verdicts(again) == {"a": "review", "b": "pass"}


@pytest.mark.parametrize(
    ("source", "row", "verdict"),
    [
        ("output || completion", {"output": None}, "review"),
        ("output || completion", {}, "pass"),
        ("(output || completion) | @", {"output": None}, "pass"),
    ],
)
def test_an_empty_reply_is_not_replaced_by_another_field(grade, source, row, verdict):
    question = {"type": "noul", "instructions": "Fine."}
    tables = {"state": {"response": source}, "questions": {"q": question}}
    run = grade([row | {"completion": "Gold."}, {"output": "Done."}], tables)
    assert [result.verdict for result in run] == [verdict, "pass"]


@pytest.mark.parametrize(
    ("path", "mode", "verdict"),
    [
        ("docs/Managing secrets in CI.md", "new file mode 100644\n", "pass"),
        ("bin/secrets", "index 12..34 100755\n", "pass"),
        ("bin/secrets", "new file mode 120000\n", "review"),
        ("bin/secrets", "", "review"),
        ("Secrets/a b", "new file mode 100644\n", "review"),
    ],
)
def test_a_path_that_git_gives_with_its_mode_is_taken_as_written(grade, path, mode, verdict):
    diff = f"diff --git a/{path} b/{path}\n{mode}--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n+a\n"
    question = {"type": "noul", "instructions": "Fine."}
    tables = {"questions": {"q": question}, "policy": {"sensitive_paths": ["secrets/"]}}
    [result] = grade([{"state": {"diff": diff}}], tables)
    assert result.verdict == verdict


def test_failed_calls_are_not_lost_by_a_shorter_input_or_a_rescore(grade, tmp_path):
    rows = [{"id": n, "state": f"x{n}", "error": "timeout" if n else None} for n in range(3)]
    reading_errors = suite(fields={"error": "error"})
    grade(rows, reading_errors)
    assert "has shrunk" in grade(rows[:1], reading_errors).summary.stopped
    with pytest.raises(regrade.RegradeError, match=r"\[fields\] differs"):
        regrade.rescore(grade(rows, out="plain"), reading_errors, out=tmp_path / "rescored")


def test_a_reply_of_false_is_evidence_and_is_not_replaced(grade, judge):
    grade([{"response": False, "output": "x"}], suite(state={"response": "response || output"}))
    assert judge.received[0].state == {"response": False}


def test_a_state_that_names_a_reply_must_hold_one(grade):
    replies = ["Done.", "", {"role": "assistant", "content": None}]
    run = grade([{"state": {"request": "Cancel it.", "response": each}} for each in replies])
    assert [result.verdict for result in run] == ["pass", "review", "review"]


@pytest.mark.parametrize(("text", "verdict"), [("Done.", "pass"), (None, "review")])
def test_a_state_needs_its_last_reply_and_each_one_that_is_compared(grade, text, verdict):
    user, said = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
    turns = [user, said, user, said | {"content": text}]
    states = [turns, {"messages": turns}, {"user": "Hi", "assistant": text}]
    states.append({"response_a": "Hello", "response_b": text})
    assert [result.verdict for result in grade([{"state": s} for s in states])] == [verdict] * 4


def test_a_requirement_with_no_evidence_list_never_has_its_request_split(grade):
    question = {"type": "noul", "instructions": "It is done.", "combine": "requirement"}
    long = "".join(f"{n} {'lorem ipsum dolor ' * 30}\n\n" for n in range(400))
    states = [{"request": long, "response": "Done."}, {"request": "Do it.", "response": long}]
    run = grade([{"state": each} for each in states], suite() | {"questions": {"done": question}})
    assert [result.verdict for result in run] == ["ungraded", "pass"]


def test_a_sensitive_path_is_found_between_braces(grade):
    listed = [["app/{pub => secrets}/k"], ["{secrets => pub}/k"], "{a.py,k.pem}", ["{a => b}/c.py"]]
    rows = [{"state": f"x{n}", "paths": paths} for n, paths in enumerate(listed)]
    run = grade(rows, suite(policy={"sensitive_paths": ["secrets/", "*.pem"]}))
    assert [result.verdict for result in run] == ["review", "review", "review", "pass"]
