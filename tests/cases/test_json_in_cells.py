"""A case gets the same verdict from a table's cells as from JSON Lines."""

import csv
import json

import pandas as pd
import pytest
from samples import diff, suite, write_cases

BINARY = "diff --git a/a.so b/a.so\nindex 1..2 100644\nBinary files a/a.so and b/a.so differ\n"
RENAME = "diff --git a/{0} b/{1}\nsimilarity index 100%\nrename from {0}\nrename to {1}\n"
TOO_LARGE = [{"old_path": "a.py", "new_path": "a.py", "diff": "", "too_large": True}]
ASKED = {"type": "noul", "instructions": "The diff keeps to the task."}


@pytest.fixture(params=["jsonl", json.dumps, repr], ids=["JSON Lines", "JSON cell", "pandas' cell"])
def saved(request, tmp_path):
    def save(row):
        if request.param == "jsonl":
            return write_cases(tmp_path / "cases.jsonl", [row])
        cells = [cell if isinstance(cell, str) else request.param(cell) for cell in row.values()]
        with (tmp_path / "cases.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", *row], ["a", *cells]])
        return tmp_path / "cases.csv"

    return save


@pytest.mark.parametrize(
    ("row", "tables", "verdict"),
    [
        ({"state": {"task": "Do it.", "diff": diff("a.py")}}, {}, "pass"),
        ({"state": {"task": "Do it.", "diff": BINARY}}, {}, "review"),
        ({"state": {"diff": RENAME.format("logo.png", "logo.exe")}}, {}, "review"),
        (
            {"state": {"diff": RENAME.format("k.txt", "k.pem")}, "paths": ["k.txt"]},
            {"policy": {"sensitive_paths": ["*.pem"]}},
            "review",
        ),
        ({"changes": TOO_LARGE}, {"state": {"changes": "changes"}}, "review"),
        ({"state": "Hi", "checks": {"unit": True}}, {}, "pass"),
        ({"state": "Hi", "checks": {"unit": False}}, {}, "fail"),
        ({"state": "Hi", "check": {"unit": False}}, {}, "ungraded"),
        ({"state": "Hi", "question": [ASKED]}, {}, "ungraded"),
        ({"state": {"reply": "Hi"}}, {"questions": {"q": ASKED | {"evidence": "reply"}}}, "pass"),
    ],
)
def test_a_cell_is_examined_as_what_it_spells(grade, saved, row, tables, verdict):
    [result] = grade(saved(row), suite(**tables))
    assert result.verdict == verdict


@pytest.mark.parametrize("field", [None, "change"])
@pytest.mark.parametrize(("path", "verdict"), [("billing.py", "fail"), ("other.py", "pass")])
def test_every_part_of_a_split_cell_has_its_task(judge, grade, saved, field, path, verdict):
    def answer(asked):
        text = json.dumps(asked.state)
        return 0.01 if "Leave billing" in text and "b/billing.py" in text else 0.99

    judge.answer, judge.max_state_tokens = answer, 2_000
    state = {"task": "Leave billing alone.", "diff": diff("a.lock", 30) + diff(path)}
    tables = suite(questions={"q": ASKED | {"combine": "all"}})
    tables |= {"state": {field: "state"}} if field else {}
    [result] = grade(saved({"state": state}), tables)
    assert (result.verdict, len(judge.answered) > 1) == (verdict, True)


def test_code_that_resembles_a_cell_is_split_with_its_comments(judge, grade):
    judge.max_state_tokens = 2_000
    code = "[\n" + "".join(f"    {n},  # Comment number {n}.\n" for n in range(500)) + "]"
    grade([{"state": code}], suite(questions={"q": ASKED | {"combine": "all"}}))
    seen = "".join(request.state for request in judge.answered)
    assert all(f"# Comment number {n}." in seen for n in range(500))


@pytest.mark.parametrize("lost", ['""', "#REF!", "\\N"])
def test_a_lost_reply_in_a_table_of_one_column_is_still_a_case(grade, tmp_path, lost):
    (tmp_path / "a.csv").write_text(f"response\nFine.\n{lost}\n\nGood.\n")
    run = grade(tmp_path / "a.csv", suite(state={"response": "response"}))
    assert [result.verdict for result in run] == ["pass", "review", "pass"]


PARTS = [{"type": "text", "text": "Hi"}]
HELLO = [{"role": role, "content": PARTS} for role in ("user", "assistant")]


@pytest.mark.parametrize(
    ("messages", "verdict"),
    [
        (HELLO, "pass"),
        ([HELLO[0] | {"content": [{"type": "image", "url": "a.png"}]}, HELLO[1]], "review"),
        ([HELLO[0], HELLO[1] | {"content": None}], "review"),
        (HELLO * 501, "ungraded"),
    ],
)
def test_messages_that_went_through_parquet_into_a_cell(grade, tmp_path, messages, verdict):
    pd.DataFrame([{"id": "a", "messages": messages}]).to_parquet(tmp_path / "a.parquet")
    pd.read_parquet(tmp_path / "a.parquet").to_csv(tmp_path / "a.csv", index=False)
    [result] = grade(tmp_path / "a.csv", suite(state={"response": "messages"}))
    assert result.verdict == verdict
