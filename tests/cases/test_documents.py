"""A document that holds many cases is never graded as one."""

import json
from pathlib import Path

import pandas as pd
import pytest
from samples import suite, verdicts, write_cases

import regrade
from regrade import RegradeError

ROWS = [{"question": f"Q{n}", "response": f"R{n}", "expected": "SECRET"} for n in range(3)]
FRAME = pd.DataFrame(ROWS)
STATE = {"question": "question", "response": "response"}
TABLES = {
    "columns of lists": FRAME.to_dict("list"),
    "pandas' default": json.loads(FRAME.to_json()),
    "a named index": json.loads(FRAME.set_axis(["q1", "q2", "q3"]).to_json()),
    "by index": json.loads(FRAME.to_json(orient="index")),
    "split": json.loads(FRAME.to_json(orient="split")),
}
WRAPPED = {
    "data": {"data": ROWS},
    "a.b": {"name": "A set", "prompt": "A template", "a": {"b": ROWS, "runs": [{"n": 1}]}},
    '"test cases"': {"test cases": ROWS},
    "questions": {"questions": ROWS},
    "*": dict(zip("xyz", ROWS, strict=True)),
    "cases.*": {"version": 1, "cases": dict(zip("xyz", ROWS, strict=True))},
    "rows[*].row": {"rows": [{"row_idx": n, "row": row} for n, row in enumerate(ROWS)]},
    "{question: question, response: response}": {"name": "A set"} | FRAME.to_dict("list"),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(document, indent=None):
    Path("doc.json").write_text(json.dumps(document, indent=indent))
    return "doc.json"


def sent(judge):
    return sorted((each.state for each in judge.received), key=str)


EXPECTED = [{"question": f"Q{n}", "response": f"R{n}"} for n in range(3)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("form", TABLES)
def test_columns_are_rows_with_no_setting(grade, judge, form, indent):
    assert grade(saved(TABLES[form], indent), suite(state=STATE)).summary.cases == 3
    assert sent(judge) == EXPECTED


@pytest.mark.parametrize("place", WRAPPED)
def test_a_wrapped_list_is_refused_by_name_and_init_finds_it(grade, judge, place):
    for given in (saved(WRAPPED[place]), WRAPPED[place]):
        with pytest.raises(RegradeError) as refusal:
            grade(given, suite(state={"all": "@"}))
        assert f"rows = '{place}'" in str(refusal.value)
    regrade.init("doc.json")
    assert regrade.run("suite.toml", out="run").summary.cases == 3
    shared = {"prompt": "A template"} if place == "a.b" else {}
    assert sent(judge) == [state | shared for state in EXPECTED]


CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
GITHUB_FILE = {"filename": "a.py", "status": "modified", "patch": "@@ -1 +1 @@\n-a\n+b"}
GEMINI_TURN = {"role": "model", "parts": [{"text": "Hello"}]}
OUTPUTS = [{"id": n, "prediction": "R", "reference": "SECRET"} for n in range(3)]


@pytest.mark.parametrize(
    "document",
    [
        {"model": "m", "predictions": OUTPUTS},
        {"task": "Summarise.", "outputs": OUTPUTS},
        {"responses": OUTPUTS},
        {"conversations": ROWS},
        {"model": "m", "outputs": ["A", "B", "C"]},
        {"documents": [{"text": text, "label": "pass"} for text in "ABC"]},
        {"data": [CHAT] * 3},
        dict.fromkeys("xyz", CHAT),
        {f"repo-{n}": {"model_patch": "+1", "model_name": "m"} for n in range(3)},
        {"model": "m"} | dict(zip("xyz", ROWS, strict=True)),
        {"state": "completed", "results": ROWS},
        {
            "description": "A set",
            "tests": [{"vars": {"n": n}, "assert": ["SECRET"]} for n in "abc"],
        },
    ],
)
def test_what_describes_a_set_does_not_make_it_one_case(judge, document):
    regrade.init(saved(document))
    assert regrade.run("suite.toml", out="run").summary.cases == 3
    assert "SECRET" not in str(sent(judge))


@pytest.mark.parametrize(
    "document",
    [
        {"data": [None, *ROWS]},
        {"prompt": "A template", "results": [{"x": 1}, {"x": 2}]},
        {"files": [GITHUB_FILE | {"id": n} for n in range(2)]},
        {"files": [GITHUB_FILE], "results": ROWS},
    ],
)
def test_a_list_with_a_gap_or_unknown_fields_is_not_one_case(grade, document):
    with pytest.raises(RegradeError, match="seems to hold many cases"):
        grade(saved(document), suite(state={"all": "@"}))


@pytest.mark.parametrize(
    ("document", "place", "cases"),
    [
        ({"question": "Q", "response": "R", "examples": ROWS}, "examples", 3),
        ({"input": {"city": "A", "day": "B"}, "output": {"city": "C", "day": "D"}}, "@", 2),
    ],
)
def test_init_asks_whether_a_whole_case_is_one_or_many(judge, document, place, cases):
    with pytest.raises(RegradeError, match=f"could be at {place}. Say which"):
        regrade.init(saved(document))
    for folder, rows, expected in (("many", place, cases), ("one", "[@]", 1)):
        [path] = regrade.init("doc.json", rows=rows, out=f"{folder}.toml").files
        assert regrade.run(path, out=folder).summary.cases == expected


def test_two_lists_of_cases_are_for_the_user_to_choose_between(judge):
    saved({"train": ROWS[:1] * 3, "test": ROWS})
    with pytest.raises(RegradeError, match=r"at train or at test\. Say which with --rows"):
        regrade.init("doc.json")
    regrade.init("doc.json", rows="test")
    regrade.run("suite.toml", out="run")
    assert sent(judge) == EXPECTED


@pytest.mark.parametrize(
    ("document", "rows", "message"),
    [
        ({"data": ROWS}, "dta", 'rows = "dta" does not lead'),
        ({"a": {"data": ROWS}}, "a", "rows = 'a.data'"),
        ({"data": []}, "data", "finds none"),
        ({"version": 1, "cases": []}, None, "No cases in doc.json"),
        (
            {"question": ["a", "b", "c"], "response": ["a", "b"]},
            "@",
            "question has 3, response has 2",
        ),
    ],
)
def test_a_wrong_place_is_named(grade, document, rows, message):
    with pytest.raises(RegradeError, match=message):
        grade(saved(document), suite(state={"all": "@"}, fields={"rows": rows}))


@pytest.mark.parametrize(
    "case",
    [
        {"id": "a", "state": {"examples": ROWS}},
        {"messages": CHAT, "tools": [{"name": "a"}, {"name": "b"}]},
        {"task": "Book it", "steps": [{"input": "a", "output": "b"}] * 2},
        {"question": "Q", "contexts": ["a", "b"], "scores": [1, 2], "answer": "A"},
        {"question": "Q", "response": "R", "citations": [{"url": "a"}, {"url": "b"}]},
        {"before": {"text": "a"}, "after": {"text": "b"}},
        {"title": "Fix it", "files": [GITHUB_FILE] * 2, "labels": [{"name": "bug"}]},
        {"diff": [GITHUB_FILE] * 2},
        {"id": 1, "changes": [{"old_path": "a", "new_path": "a", "diff": GITHUB_FILE["patch"]}]},
        {"id": 1, "candidates": [{"content": GEMINI_TURN, "finishReason": "STOP"}] * 2},
        {"contents": [GEMINI_TURN], "safetySettings": [{"category": "a"}, {"category": "b"}]},
        {"question": "Q", "response": "R", "history": ROWS},
        {"case": {"question": "Q", "response": "R", "citations": [{"url": "a"}, {"url": "b"}]}},
    ],
)
def test_a_file_of_one_ordinary_case_is_one_case(grade, case):
    assert grade(saved(case, 2), suite(state={"all": "@"})).summary.cases == 1


def test_the_suite_can_say_that_a_document_is_one_case(grade):
    assert (
        grade(
            saved({"data": ROWS}), suite(state={"all": "@"}, fields={"rows": "[@]"})
        ).summary.cases
        == 1
    )


def test_each_page_of_a_file_gives_its_cases_and_a_failed_page_does_not_pass(grade):
    pages = write_cases("pages.jsonl", [{"data": ROWS[:2]}, {"error": "429"}, {"data": ROWS[2:]}])
    run = grade(pages, suite(state=STATE, fields={"rows": "data"}))
    assert list(verdicts(run).values()) == ["pass", "pass", "ungraded", "pass"]


def test_a_document_may_be_longer_than_a_row(grade):
    document = {"notes": "x" * 2**25, "data": ROWS}
    assert grade(saved(document), suite(state=STATE, fields={"rows": "data"})).summary.cases == 3


def test_cases_takes_patterns(grade, tmp_path):
    for n, row in enumerate(ROWS):
        write_cases(f"part-{n}.jsonl", [row])
    assert grade(None, suite(state=STATE, cases="part-*.jsonl")).summary.cases == 3
    with pytest.raises(RegradeError, match=r"other-\*\.jsonl: no such file"):
        grade(["part-*.jsonl", "other-*.jsonl"], suite(state=STATE))


def test_what_a_document_states_once_belongs_to_each_of_its_cases(grade, judge):
    kind, brief = ({"type": "noul", "instructions": f"It is {word}."} for word in ("kind", "brief"))
    rows = [{"response": "A"}, {"response": "B", "context": "Own", "questions": {"brief": brief}}]
    document = {"context": "Shared", "title": "Night", "set": {"questions": {"kind": kind}}}
    document["set"]["cases"] = rows
    state = {name: {"from": name, "optional": True} for name in ("context", "title")}
    tables = suite(state=state | {"response": "response"}, fields={"rows": "set.cases"})
    run = grade([document], tables)
    assert [{"kind", "brief"} & {*result.values} for result in run] == [{"kind"}, {"kind", "brief"}]
    sent = sorted(sorted(each.state.values()) for each in judge.received)
    assert sent == [["A", "Shared"], ["B", "Own"]]


@pytest.mark.parametrize(
    ("more", "rows", "status"),
    [
        ({"failed": [{"id": "b", "state": "Bad."}]}, "results", 4),
        ({"errors": ["Timed out"]}, "results", 4),
        ({"failed": [], "errors": 0, "failures": [{"id": "a"}], "failed_ids": ["a"]}, "results", 0),
        ({"failed": [{"id": "b", "state": "Bad."}]}, "[results, failed][]", 0),
        ({"train": [{"id": "b", "state": "Other."}]}, "results", 0),
    ],
)
def test_a_list_of_failures_beside_the_cases_is_not_dropped(grade, more, rows, status):
    document = {"results": [{"id": "a", "state": "Good."}]} | more
    assert grade([document], suite(fields={"rows": rows})).summary.exit_status == status
