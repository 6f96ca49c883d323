"""A tolerance counts cases, so it never covers a row that may stand for many."""

import json
from pathlib import Path

import pytest
from samples import UNPACED, cases, suite, write_cases

import regrade
from regrade.cases.formats.zip_archive import ZipFile

NIGHTLY = {"min_pass_rate": 0.9, "max_ungraded": 3}
ROWS = [{"id": f"other{n}", "state": f"Another reply {n}."} for n in range(5)]
LINES = [json.dumps(row) for row in ROWS]
TRACE = json.dumps({"resourceSpans": []})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, judge):
    monkeypatch.chdir(tmp_path)


def graded(*files, out="run", **options):
    tables = suite(policy=NIGHTLY, fields={"rows": "samples"})
    files = [*files, write_cases("good.jsonl", cases(100))]
    return regrade.run(tables, files, out=out, **UNPACED, **options)


def saved(name, text):
    Path(name).write_text(text, newline="")
    return name


def inspect_log(form, samples, status="cancelled"):
    header = {"eval": {}, "status": status}
    if form == "json":
        return saved("log.json", json.dumps(header | {"samples": samples}))
    with ZipFile("log.eval", "w") as archive:
        for sample in samples:
            archive.writestr(f"samples/{sample['id']}.json", json.dumps(sample))
        archive.writestr("header.json", json.dumps(header))
    return "log.eval"


MANY = {
    "an error page": ("a.jsonl", "<html>502 Bad Gateway</html>\n"),
    "a pointer": ("a.jsonl", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n"),
    "CR endings": ("a.jsonl", LINES[0] + "\n" + "\r".join(LINES[1:]) + "\n"),
    "no line breaks": ("a.jsonl", LINES[0] + "\n" + "".join(LINES[1:]) + "\n"),
    "escaped line breaks": ("a.jsonl", LINES[0] + "\n" + "\\n".join(LINES[1:]) + "\n"),
    "an array on a line": ("a.jsonl", LINES[0] + "\n" + json.dumps(ROWS[1:]) + "\n"),
    "cut JSON Lines": ("a.jsonl", LINES[0] + "\n" + LINES[1][:25]),
    "a cut table": ("a.csv", "id,state,group\nx,A reply.,g\ny,A rep"),
    "a document's own error": ("a.json", json.dumps({"error": "It crashed.", "samples": ROWS})),
    "a damaged export of spans": ("a.jsonl", f"{TRACE}\n{TRACE[:9]}\n"),
}
ONE = {
    "a line that is not JSON": ("a.jsonl", f"{LINES[0]}\nnot JSON\n"),
    "the same, with no final newline": ("a.jsonl", f"{LINES[0]}\nnot JSON"),
    "a first line that is not JSON": ("a.jsonl", f"not JSON\n{LINES[0]}\n"),
    "half a line among others": ("a.jsonl", f"{LINES[0][:25]}\n{LINES[1]}\n"),
    "a short row of a table": ("a.csv", "id,state,group\nx,A reply.,g\ny,A rep\n"),
}


@pytest.mark.parametrize("options", [{}, {"stop_early": True}, {"advisory": True}], ids=str)
@pytest.mark.parametrize("file", MANY.values(), ids=MANY)
def test_a_row_that_may_be_many_cases_leaves_the_run_incomplete(file, options):
    summary = graded(saved(*file), **options).summary
    assert summary.exit_status == 4
    assert any("may stand for many cases" in note for note in summary.notes)


@pytest.mark.parametrize("file", ONE.values(), ids=ONE)
def test_one_unreadable_case_is_within_the_tolerance(file):
    summary = graded(saved(*file)).summary
    assert (summary.exit_status, summary.verdicts["ungraded"]) == (0, 1)


@pytest.mark.parametrize("form", ["json", "eval"])
def test_only_a_pass_on_this_very_log_releases_an_unfinished_one(form):
    assert graded(inspect_log(form, ROWS, "success"), out="whole").summary.exit_status == 0
    log = inspect_log(form, ROWS[:4])
    assert graded(log, out="monday").summary.exit_status == 4
    for label, status in [("fail", 4), ("pass", 0)]:
        regrade.label("monday", case=log, label=label, reason="Only one sample is missing.")
        assert regrade.open_run("monday").summary.exit_status == status
    assert graded(log, out="again", reuse="monday").summary.exit_status == 0
    later = inspect_log(form, ROWS[:1])
    assert graded(later, out="tuesday", reuse="monday").summary.exit_status == 4


def test_no_comparison_takes_a_cut_file_for_the_whole():
    tables = suite(policy=NIGHTLY)
    whole = regrade.run(tables, write_cases("whole.jsonl", cases(300)), out="whole", **UNPACED)
    cut_file = saved("cut.jsonl", Path("whole.jsonl").read_text() + '{"id": "z", "sta')
    cut = regrade.run(tables, cut_file, out="cut", **UNPACED)
    assert regrade.replay(whole, out="control", **UNPACED).exit_status == 0
    assert regrade.compare(cut, whole).exit_status == regrade.drift(whole, cut).exit_status == 3
    assert regrade.replay(cut, out="again", **UNPACED).exit_status == 3
    assert regrade.replay(cut, out="again", advisory=True, **UNPACED).exit_status == 4
