import gzip
import json
import os
import subprocess
import sys

import pytest
from typesafe_sdk import Noul

from regrade.cases.python_values import rows_of
from regrade.cases.rows import MAX_ROW_BYTES, BadRow, Row
from regrade.cases.sources import read_rows
from regrade.core.errors import RegradeError
from regrade.core.reasons import describe

ROWS = [{"id": "1", "text": 'Grüße, "世界"\u2028; ok'}, {"id": "2", "text": "two\nlines"}]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'id,text\n1,"Grüße, ""世界""\u2028; ok"\n2,"two\nlines"\n'


def delimited(mark):
    return CSV.replace("id,", f"id{mark}").replace(',"', f'{mark}"')


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(name))

    return read


FORMS = {
    "with spaces.jsonl": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n"),
    "blank.jsonl": "\n \n" + JSONL.replace("\n", "\n\n").rstrip("\n"),
    "joined.jsonl": "\ufeff" + JSONL.replace("\n", "\n\ufeff", 1),
    "lines.json": JSONL,
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "from-jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "packed": gzip.compress(CSV.encode()),
    "plain.csv": CSV,
    "EXCEL.CSV": "\ufeff" + CSV.replace('"\n', '"\r\n').replace("text\n", "text\r\n"),
    "mac.csv": CSV.replace('"\n', '"\r').replace("text\n", "text\r"),
    "semicolons.csv": delimited(";"),
    "tabs.tsv": delimited("\t"),
    "padded.csv": delimited(", ").replace("id", " id "),
    "sep.csv": "sep=^\n" + delimited("^"),
    "title.csv": "Weekly cases\n\n" + CSV,
    "wide-title.csv": "Weekly cases;\n;\n" + delimited(";"),
    "comma-in-title.csv": "Cases, week 3\n" + delimited(";"),
    "empty-rows.csv": CSV.replace("\n2", "\n,\n\n2") + ",\n",
    "empty-column.csv": CSV.replace('"\n', '",\n').replace("text\n", "text,\n"),
    "joined.csv": CSV.replace("\n2", "\nid,text\n2"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_ordinary_form_gives_the_same_rows(read, name):
    assert [row.data for row in read(name, FORMS[name])] == ROWS


def test_a_source_is_where_a_person_finds_the_row(read):
    assert [row.source for row in read("a.jsonl", "\n{}\n\n{}")] == ["a.jsonl:2", "a.jsonl:4"]
    assert read("a.json", "[\n{\n},\n{}]")[1].source == "a.json:4 (item 2)"
    assert read("a.csv", "Title\n\n" + CSV + "3,x\n")[2].source == "a.csv:7"


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_a_long_integer_is_exact(read, form):
    assert read("a", form.format(f'{{"n": {10**22 + 1}}}'))[0].data == {"n": 10**22 + 1}


BAD_VALUES = [
    (b'{"a": [{"b": -1e400}]}', "too large"),
    (b'{"a": "\\ud800"}', "lone surrogate"),
    (b'{"a": "\\udc00 x"}', "lone surrogate"),
    (b'{"a": "caf\xe9"}', "not UTF-8"),
    (b"[1, 2]", "not an object {...} (a list)"),
    (b'{"checks": {"unit": false}, "checks": {}}', "repeats a key"),
    (b'{"a": [{"error": "Late.", "error": null}]}', "repeats a key"),
    (b"17", "not an object {...} (a number)"),
    (b'{"a":' + b"[" * 300 + b"]" * 300 + b"}", "nested deeper"),
]


@pytest.mark.parametrize(("bad", "cause"), [*BAD_VALUES, (b'{"a": "open', "string at column 11")])
def test_a_bad_line_spoils_only_its_own_case(read, bad, cause):
    first, good, last = read("a.jsonl", bad + b'\n{"a": "1e400"}\n' + bad)
    assert good == Row("a.jsonl:2", {"a": "1e400"})
    assert cause in describe(first.cause)
    assert last.uncounted() == BadRow("a.jsonl:3", first.cause).uncounted()


@pytest.mark.parametrize(("bad", "cause"), BAD_VALUES)
def test_a_bad_item_spoils_only_its_own_case(read, bad, cause):
    rows = read("a.json", b"[{}, " + bad + b", {}]")
    assert [type(row) for row in rows] == [Row, BadRow, Row]
    assert cause in describe(rows[1].cause)


def test_an_array_is_whole_across_many_reads(read):
    rows = [{"n": n, "text": "é]}" * (n * 37 % 500)} for n in range(800)] + [{"x": "y" * 2**20}]
    found = read("a.json", json.dumps(rows, indent=1, ensure_ascii=False))
    assert [row.data for row in found] == rows


def test_a_line_over_the_limit_spoils_only_its_own_case(read):
    rows = read("a.jsonl", b'{}\n{"a": "' + b"x" * MAX_ROW_BYTES + b'"}\n{}')
    assert "32 MiB" in describe(rows[1].cause)
    assert rows[2:] == [Row("a.jsonl:3", {})]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(b"2,a,b", "has 3"), (b"2", "has 1"), (b'2,"a" b', "quote"), (b"2,caf\xe9", "not UTF-8")],
)
def test_a_bad_table_row_spoils_only_its_own_case(read, bad, cause):
    first, second, third = read("a.csv", b"id,text\n1,x\n" + bad + b"\n3,y\n")
    assert cause in describe(second.cause)
    assert (first.data["text"], third.data["text"]) == ("x", "y")


def test_two_lines_over_the_limit_differ_if_only_their_ends_do(read):
    start = b'{"a": "' + b"x" * MAX_ROW_BYTES
    first, second = read("a.jsonl", start + b'one"}\n' + start + b'two"}\n')
    assert first.cause.subject != second.cause.subject


def test_cells_and_names_are_kept_as_written(read):
    long = "x" * 200_000
    rows = read("a.csv", f",ID,Text\n0,007, {long}\n")
    assert rows[0].data == {"column 1": "0", "ID": "007", "Text": f" {long}"}


def test_a_single_column_is_not_taken_for_a_title(read):
    rows = read("a.csv", 'state\nplain\n"one, two"\na; b\n')
    assert [row.data for row in rows] == [{"state": text} for text in ("plain", "one, two", "a; b")]


def test_tabs_without_quoting_keep_their_quotes(read):
    assert read("a.tsv", 'a\tb\n"Go" he said\tx\n')[0].data == {"a": '"Go" he said', "b": "x"}


def test_joined_tables_that_each_start_with_a_bom_are_one_table(read):
    rows = read("a.csv", "\ufeffa,b\n1,2\n\ufeffa,b\n3,4\n")
    assert [row.data for row in rows] == [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]


REFUSED = {
    "open.csv": ('id,text\n1,"open\n2,b\n3,c\n', "open.csv:2: a quote opens"),
    "reopened.csv": ('id,text\n1,"open\n2,b\n3,"c"\n', "reopened.csv:2: a quote opens"),
    "stray.tsv": ('id\ttext\n1\t"open\n2\tb\n3\ta 5"\n', "stray.tsv:2: a quote opens"),
    "twice.csv": ("a,b,a \n1,2,3\n", '2 columns are named "a"'),
    "swapped.csv": ("a,b\n1,2\nb,a\n3,4\n", "swapped.csv:3: this row is the header again"),
    "cut.gz": (gzip.compress(JSONL.encode())[:-12], "cut short"),
    "cut.json": ('[{"a": 1},', "not closed after item 1"),
    "broken.json": ('[{"a": 1},\n{"a" 2}]', "broken.json:2: not JSON"),
    "deep.json": ('[{"a":' + "[" * 200_000, "nested deeper"),
    "book.xlsx": (b"PK\x03\x04\x14\x00", "cut short"),
    "wide.jsonl": (JSONL.encode("utf-16"), "UTF-16"),
    "unmarked.csv": (CSV.encode("utf-16-be"), "UTF-16"),
    "swells.gz": (gzip.compress(b" " * 2**22) * 10, "500 times"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_fault_that_hides_rows_refuses_the_file(read, name):
    content, message = REFUSED[name]
    with pytest.raises(RegradeError, match=message):
        read(name, content)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "none.jsonl", tmp_path):
        with pytest.raises(RegradeError, match="cannot be read"):
            list(read_rows(path))


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_an_empty_file_has_no_rows(read, name):
    assert read(name, "\ufeff\n") == []


def test_standard_input_gives_each_line_as_it_arrives():
    echo = (
        "from regrade.cases.sources import read_rows\n"
        "for row in read_rows('-'): print(row.source, row.data, flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", echo], **pipes) as child:
        for n in (1, 2):
            print(json.dumps({"n": n}), file=child.stdin, flush=True)
            assert child.stdout.readline() == f"stdin:{n} {{'n': {n}}}\n"


@pytest.mark.skipif(sys.platform == "win32", reason="no /dev/fd")
def test_a_gzipped_pipe_is_read():
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(JSONL.encode()))
    os.close(writer)
    assert [row.data for row in read_rows(f"/dev/fd/{reader}")] == ROWS
    os.close(reader)


def test_python_items_are_copied_exactly():
    item = {"n": 10**22 + 1, "none": None, "questions": {"q": Noul(instructions="Fine?")}}
    (row,) = rows_of([item])
    item["questions"].clear()
    question = {"type": "noul", "instructions": "Fine?"}
    assert row == Row("item 1", {"n": 10**22 + 1, "none": None, "questions": {"q": question}})


def test_a_bad_python_item_spoils_only_its_own_case():
    loop = {}
    loop["self"] = loop
    bad = [{"a": object()}, {"a": "\ud800"}, loop, "text"]
    assert [type(row) for row in rows_of([*bad, {}])] == [BadRow] * len(bad) + [Row]
