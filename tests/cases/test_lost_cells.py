"""What a workbook or a join has lost never passes in silence."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pytest
from samples import suite, verdicts, write_cases

from regrade import RegradeError

FULL = 32_767
REPLY_ONLY = suite(state={"response": "reply"})
SHIPPED = Path(__file__).parents[2] / "configs/response-quality.toml"


def workbook(path, reply, *, edits=(), other_sheet="Notes"):
    book = openpyxl.Workbook()
    for row in (["id", "reply"], ["a", "Fine."], ["b", reply]):
        book.active.append(row)
    book.create_sheet("Totals", 0).append([other_sheet])
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            for old, new in edits:
                text = re.sub(old, new, text)
            archive.writestr(name, text)
    return path


WITH_A_ZERO = (r"<v ?/>|<v></v>", "<v>0</v>")
WITH_AN_ERROR = (r"><f>(.*?)</f>(<v ?/>|<v></v>)", r' t="e"><f>\1</f><v>#NAME?</v>')
PASTED_AS_A_VALUE = (r"<f>.*?</f>", "")
SAVED_AGAIN = (r' fullCalcOnLoad="1"', "")


@pytest.mark.parametrize(
    "edits",
    [
        *([], [WITH_A_ZERO], [SAVED_AGAIN]),
        *([WITH_AN_ERROR, SAVED_AGAIN], [WITH_AN_ERROR, PASTED_AS_A_VALUE]),
    ],
)
def test_a_formula_with_no_value_is_refused(grade, tmp_path, edits):
    path = workbook(tmp_path / "a.xlsx", "== History ==", edits=edits)
    with pytest.raises(RegradeError, match="the cell B3 is a formula that has no value"):
        grade(path, REPLY_ONLY)


def test_a_formula_with_a_value_or_on_another_sheet_is_no_fault(grade, tmp_path):
    worked_out = workbook(tmp_path / "a.xlsx", "=1-1", edits=[WITH_A_ZERO, SAVED_AGAIN])
    beside = workbook(tmp_path / "b.xlsx", "Fine too.", other_sheet="=1+1")
    for path in (worked_out, beside):
        assert verdicts(grade(path, REPLY_ONLY, out=path.stem)) == {"a": "pass", "b": "pass"}


@pytest.mark.parametrize("as_a_file", [True, False])
def test_an_error_that_a_spreadsheet_took_for_a_formula_is_not_lost(grade, tmp_path, as_a_file):
    table = pandas.DataFrame({"id": ["a", "b"], "reply": "Fine.", "error": ["#N/A", "#NAME?"]})
    table.to_csv(tmp_path / "a.csv", index=False)
    run = grade(tmp_path / "a.csv" if as_a_file else table, REPLY_ONLY)
    assert verdicts(run) == {"a": "pass", "b": "ungraded"}


@pytest.mark.parametrize("join", [{}, {"join": "id"}])
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("word " * FULL, "ungraded"), ("a line\r\n" * FULL, "ungraded"), ("word " * 6500, "pass")],
    ids=["cut", "cut, with CRLF", "long"],
)
def test_a_cell_that_was_cut_leaves_its_case_ungraded(grade, tmp_path, reply, verdict, join):
    run = grade(workbook(tmp_path / "a.xlsx", reply), REPLY_ONLY | {"fields": join})
    assert verdicts(run) == {"a": "pass", "b": verdict}


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize(
    "other_row", [{"checks": {"unit": True}}, {"Checks": {"unit": True}}, {"error": "None"}]
)
def test_a_joined_case_that_lost_a_row_is_ungraded(grade, tmp_path, other_row, times):
    replies = [{"id": "a", "reply": "Fine."}, *[{"id": "b", "reply": "Fine too."}] * times]
    files = [
        write_cases(tmp_path / "replies.jsonl", replies),
        write_cases(tmp_path / "others.jsonl", [{"id": "a", **other_row}]),
    ]
    run = grade(files, REPLY_ONLY | {"fields": {"join": "id"}})
    assert verdicts(run) == {"a": "pass", "b": "ungraded"}


def test_an_input_is_not_graded_without_its_instruction(grade, judge):
    judge.answer = {"violation": 0.02}
    asked = {"instruction": "Answer in French.", "output": "Rome."}
    rows = [
        {"id": "both", "input": "Italy's capital?", **asked},
        {"id": "one", "input": "", **asked},
    ]
    assert verdicts(grade(rows, SHIPPED)) == {"both": "ungraded", "one": "pass"}
    sending_both = suite(state={"request": "[instruction, input]", "response": "output"})
    assert verdicts(grade(rows, sending_both, out="both")) == {"both": "pass", "one": "pass"}


@pytest.mark.parametrize(
    ("rest", "verdict"), [(" you fool", "ungraded"), ("seen", "pass"), ("", "pass")]
)
def test_a_text_that_spilt_into_a_column_with_no_name_is_not_graded(grade, tmp_path, rest, verdict):
    (tmp_path / "a.csv").write_text(f"id,reply,\na,Sure,{rest}\n")
    assert verdicts(grade(tmp_path / "a.csv", REPLY_ONLY)) == {"a": verdict}
