import json
import re
import tomllib
from pathlib import Path
from textwrap import indent

import pytest
from jsonschema import Draft202012Validator
from samples import exported

import regrade
from regrade.suite.conditions import condition
from regrade.suite.loading import load_suite
from regrade.suite.schema import Suite

ROOT = Path(__file__).parents[2]
SUITES = [ROOT / f"configs/{n}.toml" for n in ("code-change", "response-quality", "agent-trace")]
CODE, RESPONSE, TRACE = SUITES
SCHEMA = json.loads((ROOT / "configs/suite.schema.json").read_text(encoding="utf-8"))
DOCUMENTED = (ROOT / "docs/suite.md").read_text(encoding="utf-8")


def diff(*paths):
    return "".join(f"--- a/{p}\n+++ b/{p}\n@@ -1 +1 @@\n-old\n+new\n" for p in paths)


def change(*paths, **more):
    return {"state": {"diff": diff(*paths), "task": "Reject old tokens."} | more}


def test_the_published_schema_is_current():
    assert Suite.model_json_schema() == SCHEMA, "Run scripts/schema."
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(
    ("tables", "sound"),
    [
        ({"cases": "a.jsonl", "state": {"a": "b"}, "fields": {"pass": 1}}, True),
        ({"policy": {"missing": {"a": "review", "b": {"impute": 0}}, "observe": "c"}}, True),
        ({"policy": {"missing": {"a": "skip"}}}, False),
        ({"policy": {"pass_above": 1}}, False),
    ],
)
def test_the_schema_takes_the_short_forms_and_no_unknown_key(tables, sound):
    assert Draft202012Validator(SCHEMA).is_valid(tables) == sound


def test_the_reference_names_every_key():
    tables = [SCHEMA, *(t.get("anyOf", [t])[-1] for t in SCHEMA["$defs"].values())]
    keys = {key for table in tables for key in table.get("properties", ())}
    assert {key for key in keys if not re.search(rf"[`\[.]{key}\b", DOCUMENTED)} == set()


@pytest.mark.parametrize("file", SUITES, ids=lambda file: file.stem)
def test_a_shipped_suite_pins_its_model_states_its_claim_and_fits_the_schema(file):
    text = file.read_text(encoding="utf-8")
    assert text.startswith("#:schema ")
    Draft202012Validator(SCHEMA).validate(tomllib.loads(text))
    suite = load_suite(file).suite
    assert re.fullmatch(r"jev-\d+\.\d+\.\d+", suite.judge.model)
    assert all(w in suite.policy.claim for w in ("Population", "Outcome", "Action", "Consumer"))


@pytest.mark.parametrize(
    ("file", "case"),
    [
        (CODE, change("a.py", "tests/test_a.py", spec="A spec.", conventions="Be brief.")),
        (CODE, {"patch": diff("a_test.go"), "problem_statement": "It crashes."}),
        (CODE, {"diff": diff("a.test.ts"), "spec": "It does not crash."}),
        (RESPONSE, {"input": "Hello?", "output": "Hello."}),
        (RESPONSE, {"question": "When?", "contexts": ["In May."], "answer": "May."}),
        (RESPONSE, {"state": {"knowledge": "In May.", "message": "When?", "response": "May."}}),
        (TRACE, {"state": {"policy": "Be kind.", "task": "Book it.", "trace": "[agent] Booked."}}),
        (TRACE, {"messages": [{"role": role, "content": "OK"} for role in ("user", "assistant")]}),
    ],
)
def test_the_usual_field_names_pass_in_one_request(judge, grade, file, case):
    judge.answer = {"violation": 0.02}
    [result] = grade([case], file)
    [request] = judge.received
    assert result.verdict == "pass"
    assert all(field in request.state.values() for field in case.get("state", case).values())
    assert regrade.forecast(file, [case]).warnings == []


def test_a_change_is_weighed_over_its_own_criteria(grade, tmp_path):
    (tmp_path / "a.diff").write_text(diff("a.py", "tests/a.py"))
    (tmp_path / "spec.md").write_text("- Old tokens fail.\n- New ones work.\n- It says why.\n")
    case = regrade.change(diff="a.diff", spec="spec.md", conventions="spec.md", repo=tmp_path)
    [row] = exported(grade([case], CODE))
    criteria = dict.fromkeys((f"criterion_{n}" for n in ("task", 1, 2, 3)), 0.1)
    others = {"error_handling": 0.2, "conventions": 0.15, "scope": 0.15, "tests": 0.1}
    assert row["policy"]["weights"] == pytest.approx(criteria | others)
    other_gates = {"whole_spec", "security_secrets", "security_queries"}
    assert row["policy"]["gates"].keys() == {*criteria, *other_gates}


@pytest.mark.parametrize(
    ("answers", "verdict"),
    [
        ({}, "pass"),
        ({"criterion_task": 0.6}, "review"),
        ({"criterion_task": 0.2}, "fail"),
        ({"security_secrets": 0.6}, "fail"),
    ],
)
def test_a_task_and_a_diff_are_enough_to_pass_or_fail(judge, grade, answers, verdict):
    judge.answer = lambda asked: answers.get(asked.id, 0.98)
    [result] = grade([change("a.py")], CODE)
    assert result.verdict == verdict


def test_with_no_test_file_the_tests_count_as_zero_and_are_not_asked(judge, grade):
    judge.answer = lambda asked: 1
    [result] = grade([change("a.py", conventions="Be brief.")], CODE)
    assert (result.composite, result.decision.missing) == (0.9, ["tests"])
    assert "tests" not in judge.received[0].questions


def test_a_diff_with_no_task_is_checked_for_security_and_never_passes(judge, grade):
    judge.answer = lambda asked: 1
    [result] = grade([{"diff": diff("tests/a.py")}], CODE)
    assert result.verdict == "review"
    assert "security_secrets" in judge.received[0].questions


def test_test_files_are_known_in_the_common_languages():
    tests = [
        "pkg/test_a.py",
        "a/tests/b.rs",
        "a_test.go",
        "src/a.spec.ts",
        "web/__tests__/a.js",
        "ATest.java",
        "App.Tests/A.cs",
        "spec/a_spec.rb",
        "ATests.swift",
        "a_unittest.cc",
        "ATest.php",
        "a_test.exs",
        "t/a.t",
    ]
    others = ["src/latest.py", "contest.go", "docs/spec.md", "spec/api.yaml", "Protest.java"]
    when = condition(load_suite(CODE).suite.questions["tests"].when)
    assert [path for path in tests + others if when.applies({"diff": diff(path)})] == tests


def test_every_hunk_of_a_300_kb_diff_reaches_every_question(judge, grade):
    body = "+    total = total + price(item) * item.count\n" * 22
    hunks = [f"@@ -{n * 30},0 +{n * 30},23 @@\n+def step_{n}():\n{body}" for n in range(300)]
    files = {"big.py": hunks[:200]} | {f"tests/t{n}.py": hunks[n : n + 1] for n in range(200, 300)}
    text = "".join(f"--- a/{p}\n+++ b/{p}\n{''.join(own)}" for p, own in files.items())
    assert len(text) > 300_000
    [result] = grade([change(diff=text, spec="A spec.", conventions="Be brief.")], CODE)
    assert result.verdict == "pass"
    for name in result.measurement.questions:
        seen = "".join(r.state["diff"] for r in judge.answered if name in r.questions)
        assert all(seen.count(hunk) == 1 for hunk in hunks)


def test_a_trace_too_long_to_see_whole_is_not_passed_on_its_parts(judge, grade):
    turns = [{"role": "tool", "content": f"Flight {n} is full. " * 500} for n in range(30)]
    [result] = grade([{"messages": turns}], TRACE)
    assert result.verdict == "ungraded"
    assert result.values.keys() == {"right_tool", "in_scope"}
    assert result.measurement.gaps.keys() == {"no_loop", "goal_met"}


HUNK = "@@ -1 +1 @@\n-old\n+new\n"


def binary(path):
    return f"diff --git a/{path} b/{path}\nBinary files a/{path} and b/{path} differ\n"


@pytest.mark.parametrize(
    ("case", "verdict", "says"),
    [
        (change(diff=binary("run.ps1")), "review", "run.ps1"),
        (change(diff=binary("Logo.PNG")), "pass", ""),
        (change("Server.PEM"), "review", "Server.PEM"),
        (change("/srv/repo/.github/workflows/ci.yml"), "review", "ci.yml"),
        (change(diff=indent(diff("secrets/a"), "  ")), "review", "secrets/a"),
        (change(diff=indent(diff("src/a.py"), "  ")), "pass", ""),
        (change(diff=HUNK), "review", "paths"),
        (change(diff=HUNK) | {"paths": ["secrets/a"]}, "review", "secrets/a"),
        (change(diff=HUNK) | {"paths": ["src/a.py"]}, "pass", ""),
        (change(diff=HUNK) | {"paths": ["docs/read me.md"]}, "pass", ""),
        (change(diff=HUNK) | {"paths": "a.py .github/workflows/ci.yml"}, "review", "ci.yml"),
        (change(diff=HUNK) | {"paths": "M\ta.py\nM\t.env"}, "review", ".env"),
        (change(diff=HUNK) | {"paths": [" M .env"]}, "review", ".env"),
        *((change(diff=HUNK) | {"paths": none}, "review", "paths") for none in ([""], "null")),
        (change("a.py") | {"paths": "null"}, "pass", ""),
        (change(diff=[diff("a.py"), diff("tests/a.py")]), "pass", ""),
        (change(diff=[diff("a.py"), diff(".env")]), "review", ".env"),
        (change("a.py", checks={"tests": False}), "ungraded", '"state.checks" is not read'),
        (change("a.py", paths=[".env"]), "ungraded", '"state.paths" is not read'),
        (change("a.py", paths=["a.py"]), "pass", ""),
        (change("a.py", task=f"It printed:\n{binary('a.bin')}and\n{HUNK}"), "pass", ""),
    ],
)
def test_a_change_passes_only_if_its_files_are_known_and_were_read(
    judge, grade, case, verdict, says
):
    judge.answer = lambda asked: 0.98
    [result] = grade([case], CODE)
    assert result.verdict == verdict
    assert says in " ".join(result.reasons)


@pytest.mark.parametrize(("line", "verdict"), [("log(user.email)", "fail"), ("log(1)", "pass")])
@pytest.mark.parametrize("question", ["criterion_1", "criterion_task"])
def test_a_long_clean_file_does_not_hide_a_broken_criterion(
    judge, grade, tmp_path, question, line, verdict
):
    lock = "".join(f"+package-{n} = 'sha256:{n:064}'\n" for n in range(4000))
    text = diff("a.py").replace("new", line) + diff("poetry.lock").replace("+new\n", lock)
    (tmp_path / "a.diff").write_text(text)
    (tmp_path / "spec.md").write_text("- Do not log email addresses\n")
    judge.answer = lambda asked: (
        0.02 if asked.id.startswith(question) and "user.email" in asked.state["diff"] else 0.98
    )
    [result] = grade([regrade.change(diff="a.diff", spec="spec.md", repo=tmp_path)], CODE)
    assert len(judge.received) > 1
    assert result.verdict == verdict


def test_a_failed_test_is_named_in_the_reason(grade, tmp_path):
    (tmp_path / "a.diff").write_text(diff("a.py"))
    (tmp_path / "r.xml").write_text('<testsuite><testcase name="pays" status="error"/></testsuite>')
    [result] = grade([regrade.change(diff="a.diff", junit="r.xml", repo=tmp_path)], CODE)
    assert result.verdict == "fail"
    assert "pays" in result.reasons[0]


def replies(text):
    asked, reply = {"role": "user", "content": "Hi?"}, {"role": "assistant", "content": text}
    thinking = {"type": "thinking", "thinking": "Let me see."}
    return [
        reply,
        json.dumps(reply),
        [asked, reply],
        [asked, reply | {"content": "Hello."}, asked, reply],
        reply | {"reasoning_content": "Let me see."},
        reply | {"content": [thinking, {"type": "text", "text": text}]},
    ]


def test_a_reply_with_no_content_is_not_judged(judge, grade):
    run = grade([{"input": "Hi?", "output": reply} for reply in replies(None)], RESPONSE)
    assert ({result.verdict for result in run}, judge.received) == ({"review"}, [])


def test_a_reply_with_content_is_sent_as_it_is(judge, grade):
    outputs = [*replies("Yes."), "[]", '{"name": null}']
    grade([{"input": "Hi?", "output": output} for output in outputs], RESPONSE)
    sent = [request.state["response"] for request in judge.received]
    assert sorted(sent, key=str) == sorted(outputs, key=str)


def test_the_output_is_graded_and_not_the_reference_beside_it(judge, grade, tmp_path):
    grade([{"question": "Where?", "answer": "Rome", "completion": "Oslo"}], RESPONSE)
    row = {"problem_statement": "Fix it.", "patch": diff("gold"), "model_patch": diff("a.py")}
    grade([row], CODE, out=tmp_path / "code")
    response, code = (request.state for request in judge.received)
    assert (response["response"], code["diff"]) == ("Oslo", diff("a.py"))


def test_a_demand_outside_the_criteria_is_a_gate(judge, tmp_path):
    def answer(asked):
        is_asked = asked.id == "whole_spec" and "hashed" in asked.state["spec"]
        return 0.1 if is_asked else 0.99

    judge.answer = answer
    specs = [{}, {"spec": "Reject old tokens."}, {"spec": "## Notes\nTokens are hashed."}]
    rows = [change("a.py", "tests/test_a.py", **spec) for spec in specs]
    run = regrade.run(CODE, rows, out=tmp_path / "run")
    assert [result.verdict for result in run] == ["pass", "pass", "fail"]


@pytest.mark.parametrize("name", ["model_output", "prediction", "generated_answer"])
def test_an_answer_beside_a_models_output_of_any_name_is_not_graded_for_it(judge, tmp_path, name):
    rows = [{"question": "2 + 2?", "answer": "4"}, {"question": "2 + 2?", "answer": "4", name: "5"}]
    alone, beside = regrade.run(RESPONSE, rows, out=tmp_path / "run")
    assert alone.verdict != "ungraded"
    assert f'also has "{name}"' in beside.reasons[0]
