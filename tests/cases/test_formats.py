"""Parquet, workbooks, YAML and data frames give the same cases as JSON Lines."""

import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import polars as pl
import pytest
import yaml
from samples import suite, verdicts, write_cases

import regrade
from regrade import RegradeError
from regrade.cases.sources import read_rows

ROWS = [
    {"id": 1, "question": "Café?", "response": "no", "note": 0.5},
    {"id": 2, "question": "Two\nlines", "response": "010", "note": None},
    {"id": 3, "question": "Empty?", "response": None, "note": None},
    {"id": 4, "question": "A list?", "response": "[]", "note": 1.5},
]
ASKING = suite(state={"question": "question", "response": "response"})
EXPECTED = {"1": "pass", "2": "pass", "3": "review", "4": "review"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def written(name, write):
    write(name)
    return name


CELLS = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FORMS = {
    "csv": lambda: written("c.csv", lambda name: pd.DataFrame(ROWS).to_csv(name, index=False)),
    "parquet": lambda: written("c.parquet", pd.DataFrame(ROWS).to_parquet),
    "workbook": lambda: workbook(Cases=CELLS, Empty=[], Notes=[["Exported today."]]),
    "a title and a margin": lambda: workbook(
        A=[[], [None, "Title"], [], *([None, *r] for r in CELLS)]
    ),
    "pandas": lambda: pd.DataFrame(ROWS),
    "pandas with an index": lambda: pd.DataFrame(ROWS).set_index("id").convert_dtypes(),
    "pandas with intervals": lambda: pd.DataFrame(ROWS).assign(bin=pd.cut(range(4), 2)),
    "polars": lambda: pl.DataFrame(ROWS),
    "lazy polars": lambda: pl.LazyFrame(ROWS),
    "pyarrow": lambda: pl.DataFrame(ROWS).to_arrow(),
    "grouped columns": lambda: workbook(A=[["Input", None, "Output", "Other"], *CELLS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_table_gives_the_same_cases(grade, judge, form):
    assert verdicts(grade(FORMS[form](), ASKING)) == EXPECTED
    sent = sorted(json.dumps(each.state) for each in judge.received)
    assert sent == [json.dumps({key: row[key] for key in ASKING["state"]}) for row in ROWS[:2]]


def test_a_cell_that_spells_nothing_is_empty_unless_it_is_an_id(grade):
    cells = ['[""]', "[null]", " []", "{}", "NaN"]
    frame = pd.DataFrame(
        {"id": ["null", "nan", "[]", "d", "e"], "question": "Q", "response": cells}
    )
    run = grade(written("c.csv", lambda name: frame.to_csv(name, index=False)), ASKING)
    assert verdicts(run) == dict.fromkeys(frame["id"], "review")
    Path("labels.csv").write_text("case,label\nnull,fail\nnan,fail\n[],NaN\n")
    assert regrade.label(run, "labels.csv").recorded == 2


def test_a_workbooks_row_is_named_by_its_number_in_the_sheet():
    assert next(read_rows(FORMS["a title and a margin"]())).source == "book.xlsx:5"


def test_a_workbook_with_several_sheets_needs_a_choice(grade):
    book = workbook(**{"Old cases": CELLS[:2], "New cases": CELLS})
    with pytest.raises(RegradeError, match="several sheets: Old cases, New cases"):
        grade(book, ASKING)
    assert verdicts(grade(book, ASKING | {"fields": {"rows": '"New cases"'}})) == EXPECTED


def test_yaml_keeps_text_as_text():
    Path("c.yaml").write_text(
        "- &first {id: 010, response: no, time: 1:30, day: 2026-01-02, n: 3, ok: true}\n"
        "- {<<: *first, id: b, n: }\n---\nid: c\n"
    )
    first = {"id": "010", "response": "no", "time": "1:30", "day": "2026-01-02", "n": 3, "ok": True}
    rows = [row.data for row in read_rows("c.yaml")]
    assert rows == [first, first | {"id": "b", "n": None}, {"id": "c"}]


def test_a_yaml_document_is_read_like_a_json_one(grade):
    Path("c.yml").write_text(yaml.safe_dump({"tests": ROWS[:3]}))
    assert grade("c.yml", ASKING | {"fields": {"rows": "tests"}}).summary.cases == 3


LAUGHS = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.yaml", "- a: 1\n  a: 2\n", r"c\.yaml:1: .*a key is repeated"),
        ("c.yaml", "- a: é # Fine.\n  b: é order #44 is lost\n", r"c\.yaml:2: .*a # cuts"),
        ("c.yaml", "- {a: It is done, you fool}\n", r"c\.yaml:1: .*a comma has cut"),
        ("c.yaml", "- a: [\n", r"c\.yaml:2: cannot be read as YAML"),
        ("c.yaml", "- !!python/object/apply:os.getcwd []", "cannot be read as YAML"),
        ("c.yaml", "[" * 100_000, "nest"),
        ("c.yaml", LAUGHS, "aliases expand"),
        ("c.parquet", "PAR1\x15\x04", "Parquet data cannot be read"),
    ],
    ids=["repeated key", "hash", "comma", "syntax", "code", "depth", "aliases", "cut parquet"],
)
def test_a_broken_file_is_refused_with_the_cause(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(RegradeError, match=message):
        list(read_rows(name))


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    name = FORMS["parquet"]()
    monkeypatch.delitem(sys.modules, "regrade.cases.formats.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(RegradeError, match=r"pip install '\.\[tables\]'"):
        list(read_rows(name))


def test_json_lines_load_no_library_of_another_format():
    write_cases("c.jsonl", ROWS)
    code = (
        "import sys, regrade; regrade.init('c.jsonl'); regrade.forecast('suite.toml');"
        "print({'pyarrow', 'pandas', 'yaml', 'python_calamine'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_nan_costs_nothing_unless_it_is_read(grade):
    nan = float("nan")
    rows = [{"id": "a", "state": "x", "loss": nan}, {"id": "b", "state": {"q": "x", "reply": nan}}]
    run = grade(write_cases("c.jsonl", rows))
    assert verdicts(run) == {"a": "pass", "b": "ungraded"}
    assert "state.reply is missing" in run.results("b")[0].reasons[0]
    [result] = grade([{"question": "Q", "response": nan}], ASKING, out="picked")
    assert (result.verdict, result.reasons) == (
        "review",
        ["Evidence is missing or empty: response."],
    )


def test_a_binary_column_matters_only_if_it_is_sent(grade):
    frame = pd.DataFrame([ROWS[0] | {"photo": b"\x89PNG\xff"}])
    assert verdicts(grade(written("c.parquet", frame.to_parquet), ASKING)) == {"1": "pass"}
    sending = suite(state={"response": "response", "photo": "photo"})
    assert verdicts(grade(frame, sending, out="sent")) == {"1": "review"}


def test_generated_ids_do_not_depend_on_the_suites_fields(grade):
    rows = [{"state": "x", "Human": "pass", "topic": "a"}, {"state": "y", "Human": "fail"}]
    plain = grade(rows)
    named = grade(rows, suite(fields={"label": "human", "group": "topic"}), out="named")
    assert list(verdicts(plain)) == list(verdicts(named))
    assert (
        regrade.label(named, [{"case": c, "label": "fail"} for c in verdicts(plain)]).recorded == 2
    )


@pytest.mark.parametrize("margin", [0, 2])
def test_a_merged_cell_belongs_to_each_of_its_rows(margin):
    rows = [{"context": c, "id": n, "response": "R"} for c, n in ("Aa", "Ab", "Bc", "Cd", "Ce")]
    table = pd.DataFrame(rows).set_index(["context", "id"])
    table.to_excel("c.xlsx", startrow=margin, startcol=margin)
    found = [{key: row.data[key] for key in rows[0]} for row in read_rows("c.xlsx")]
    assert found == rows


@pytest.mark.parametrize(("merged", "replies"), [("A", ["R", None, "S"]), ("AB", ["R", "S"])])
def test_a_blank_row_under_a_merged_cell_is_a_case_unless_all_its_cells_are_merged(merged, replies):
    book = openpyxl.Workbook()
    for row in [("question", "response"), ("Q", "R"), (None, None), ("P", "S")]:
        book.active.append(row)
    for column in merged:
        book.active.merge_cells(f"{column}2:{column}3")
    book.save("c.xlsx")
    assert [row.data.get("response") or None for row in read_rows("c.xlsx")] == replies


def opendocument(rows_spanned):
    def cell(text, span=1):
        start = f'<table:table-cell table:number-rows-spanned="{span}" office:value-type="string">'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [cell("id") + cell("context"), cell("a") + cell("A", rows_spanned), cell("b")]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with ZipFile("c.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{table}</table:table>')
    return "c.ods"


def test_an_opendocument_is_read_unless_a_cell_is_merged_over_rows():
    assert [row.data["id"] for row in read_rows(opendocument(1))] == ["a", "b"]
    with pytest.raises(RegradeError, match="merged over several rows"):
        list(read_rows(opendocument(2)))


def test_a_hash_in_yaml_is_text_in_quotes_and_in_a_block():
    Path("c.yaml").write_text(
        "- a: 'order #44' #one\n  b: |\n    order #45\n  c: {d: null} # two\n"
    )
    [row] = read_rows("c.yaml")
    assert row.data == {"a": "order #44", "b": "order #45\n", "c": {"d": None}}
