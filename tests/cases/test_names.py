"""A misspelt name never passes a case, and a name that is only rare still works."""

import pytest
from samples import suite, verdicts, write_cases

from regrade import RegradeError, forecast, rescore
from regrade.cases.preflight import LOOK_AHEAD_CASES
from regrade.cases.spelling import look_alikes

ASKED = {"type": "noul", "instructions": "It holds."}
SLIPS = [
    ("!errror", {"error": "Late."}),
    ("!(timeout || erorr)", {"error": "Late."}),
    ("!error", {"result": {"error": "Late."}}),
    ("!error", {"error_message": "Late."}),
    ("!steps[?errror]", {"steps": [{}, {"error": "Late."}]}),
    ("length(steps[*].errror) == `0`", {"steps": [{"error": "Late."}]}),
    ("!steps[?exitCode == `1`]", {"steps": [{"exit_code": 1}]}),
    ("!contains(map(&staus, steps), 'bad')", {"steps": [{"status": "bad"}]}),
]
SLIPS_IN_A_PATH = [
    ("!result.errror", {"result": {"error": "Late."}}),
    ("!reslt.error", {"result": {"error": "Late."}}),
    ("!result.error", {"result.error": "Late."}),
    ("!result.error", {"error": "Late."}),
    ("!steps.error", {"steps": [{"error": "Late."}]}),
    ("!result.errror", {"result": '{"error": "Late."}'}),
]


def rows(*extras):
    return [{"id": f"c{n}", "state": "x", "steps": [], **more} for n, more in enumerate(extras)]


@pytest.mark.parametrize(("check", "later"), SLIPS + SLIPS_IN_A_PATH)
def test_a_misspelling_that_only_a_later_case_shows_stops_the_run(grade, judge, check, later):
    with pytest.raises(RegradeError, match=r"checks\.clean: there is no field .* Did you mean"):
        grade(rows({}, {}, later), suite(checks={"clean": check}))
    assert not judge.received


@pytest.mark.parametrize(("check", "later"), SLIPS)
def test_in_a_stream_that_case_is_ungraded(grade, check, later):
    run = grade(iter(rows({}, later)), suite(checks={"clean": check}))
    assert verdicts(run) == {"c0": "pass", "c1": "ungraded"}


def test_a_case_past_those_read_ahead_is_checked_too():
    cases = rows(*[{}] * LOOK_AHEAD_CASES, {"error": "Late."})
    [problem] = forecast(suite(checks={"clean": "!errror"}), cases).problems
    assert 'Did you mean "error"?' in problem


def test_a_case_that_misspells_the_field_itself_is_ungraded(grade):
    run = grade(rows({"error": None}, {"eror": "Late."}), suite(checks={"clean": "!error"}))
    assert verdicts(run) == {"c0": "pass", "c1": "ungraded"}


@pytest.mark.parametrize(("optional", "notes"), [([], 1), (["error"], 0)])
def test_a_presence_test_passes_when_no_case_has_the_field_and_says_so(grade, optional, notes):
    run = grade(rows({}, {}), suite(checks={"clean": "!error"}, fields={"optional": optional}))
    assert run.summary.exit_status == 0
    assert sum('No case had the field "error"' in note for note in run.summary.notes) == notes


@pytest.mark.parametrize("check", ["outcome != 'bad'", "!steps[?outcome == 'bad']"])
def test_a_compared_field_that_no_case_has_must_be_declared(grade, check):
    cases = rows({"steps": [{"result": "bad"}]})
    with pytest.raises(RegradeError, match=r'write optional = \["outcome"\] under \[fields\]'):
        grade(cases, suite(checks={"clean": check}))
    run = grade(cases, suite(checks={"clean": check}, fields={"optional": "outcome"}))
    assert verdicts(run) == {"c0": "pass"}


@pytest.mark.parametrize(("optional", "verdict"), [([], "ungraded"), (["outcome"], "pass")])
def test_a_case_that_lacks_a_compared_field_passes_only_if_it_is_optional(grade, optional, verdict):
    tables = suite(checks={"clean": "outcome != 'bad'"}, fields={"optional": optional})
    run = grade(rows({}, {"outcome": "good"}, {"outcome": "bad"}), tables)
    assert verdicts(run) == {"c0": verdict, "c1": "pass", "c2": "fail"}


def test_a_longer_name_is_another_field_once_any_case_has_the_short_one(grade):
    cases = rows({"error_rate": 0.1}, {"error_rate": 0.1, "error": "Late."})
    assert verdicts(grade(cases, suite(checks={"clean": "!error"}))) == {"c0": "pass", "c1": "fail"}


def test_a_similar_field_can_be_declared_to_be_another(grade):
    tables = suite(checks={"clean": "!error"}, fields={"optional": ["error", "errors"]})
    assert verdicts(grade(rows({"errors": 2}), tables)) == {"c0": "pass"}


@pytest.mark.parametrize(
    ("when", "verdict"),
    [("knid == 'sql'", "ungraded"), ("sort == 'sql'", "ungraded"), ("kind == 'css'", "pass")],
)
def test_a_cases_own_condition_is_checked(grade, when, verdict):
    own = {"kind": "sql", "questions": {"safe": ASKED | {"when": when}}}
    assert verdicts(grade(rows({}, own))) == {"c0": "pass", "c1": verdict}


def with_optional_context(source):
    return suite(state={"reply": "state", "context": {"from": source, "optional": True}})


@pytest.mark.parametrize("source", ["contxt", "ctx || contxt", "documents[*].txet"])
def test_a_misspelt_optional_field_stops_the_run(grade, source):
    with pytest.raises(RegradeError, match=r"state\.context: there is no field"):
        grade(
            rows({}, {"context": "y", "documents": [{"text": "y"}]}), with_optional_context(source)
        )


@pytest.mark.parametrize(
    "extras",
    [[{"source": "web", "context_id": 7}], [{"content": "y"}, {"content": "y", "context": "z"}]],
)
def test_other_columns_are_not_taken_for_an_optional_field(grade, extras):
    run = grade(rows(*extras), with_optional_context("context || sources"))
    assert run.summary.exit_status == 0


RULES = {"gates": {}, "vetoes": {"review_at": 0.9}, "weights": 1}


def policy_for(table, key):
    return {table: {key: RULES[table]}, "missing": {key: "renormalise"}}


@pytest.mark.parametrize("table", RULES)
@pytest.mark.parametrize("key", ["helpfull", "hlepful*", "*_saftey", "sql_safty"])
def test_a_key_misspelt_alike_under_missing_is_refused(grade, tmp_path, table, key):
    cases, tables = rows({}, {"questions": {"sql_safety": ASKED}}), suite()
    wrong = tables | {"policy": policy_for(table, key)}
    with pytest.raises(RegradeError, match="Did you mean"):
        grade(cases, wrong)
    with pytest.raises(RegradeError, match="Did you mean"):
        rescore(grade(cases, tables).folder, wrong, out=tmp_path / "rescored")


@pytest.mark.parametrize(("own", "notes"), [({"own_2": ASKED}, 0), ({"own_1": ASKED}, 1)])
def test_a_gate_may_be_for_a_question_that_only_some_cases_bring(grade, tmp_path, own, notes):
    tables = suite(policy=policy_for("gates", "own_2"))
    run = grade(rows({}, {"questions": own}), tables)
    for each in (run, rescore(run.folder, tables, out=tmp_path / "rescored").run):
        assert each.summary.exit_status == 0
        assert sum("policy.gates.own_2" in note for note in each.summary.notes) == notes


def test_numbered_and_longer_names_are_not_misspellings():
    others = ("test_2", "test_1_id", "Test1", "tset_1", "tests_1", "text")
    assert look_alikes("test_1", others) == ("Test1", "tset_1", "tests_1")


@pytest.mark.parametrize(
    ("name", "row"),
    [("errror", {"error": "Timeout"}), ("error", {"result": {"error": "Timeout"}})],
)
def test_a_wrong_name_for_a_failed_calls_error_is_refused(grade, name, row):
    with pytest.raises(RegradeError, match=r"fields\.error: .* Did you mean"):
        grade([{"state": "Part of a re", **row}], suite(fields={"error": name}))


@pytest.mark.parametrize("cell", ["('a.py', '.env')", "[PosixPath('.env')]", "[{'path': '.env'}]"])
def test_paths_are_found_however_python_printed_them(grade, cell):
    run = grade([{"state": "x", "paths": cell}], suite(policy={"sensitive_paths": [".env"]}))
    assert run.summary.verdicts["review"] == 1


def test_a_lone_row_with_an_empty_list_is_a_case(grade):
    assert grade([{"o": "x", "errors": []}], suite(state={"reply": "o"})).summary.cases == 1


SQL_GATE = suite()
SQL_GATE["questions"]["safe"] = ASKED | {"when": "kind == 'sql'"}


def files_of(tmp_path, *groups):
    """One file for each group of rows. The ids are `a0`, `a1`, `b0` and so on."""
    paths = [tmp_path / f"{name}.jsonl" for name in "abcd"[: len(groups)]]
    for path, group in zip(paths, groups, strict=True):
        write_cases(path, [r | {"id": f"{path.stem}{n}"} for n, r in enumerate(rows(*group))])
    return paths


@pytest.mark.parametrize("source", [list, iter])
@pytest.mark.parametrize(("optional", "notes"), [([], 1), (["kind"], 0)])
def test_a_sparse_field_skips_its_question_and_the_summary_says_so(grade, source, optional, notes):
    cases = source(rows({}, {"kind": None}, {"kind": "css"}, {"kind": "sql"}, {"kind": ""}))
    summary = grade(cases, SQL_GATE | {"fields": {"optional": optional}}).summary
    assert summary.exit_status == 0
    assert sum('"safe" was not asked of 3 cases' in note for note in summary.notes) == notes


@pytest.mark.parametrize("lost", [{}, {"kind": None}, {"kind": " "}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_column_that_one_file_has_lost_skips_no_question(grade, tmp_path, lost, order):
    files = files_of(tmp_path, [{}, {"kind": "css"}], [lost, lost], [{}, {"kind": "sql"}])[::order]
    run = grade(files, SQL_GATE)
    assert [result.case for result in run if result.verdict != "pass"] == ["b0", "b1"]
    assert 'b.jsonl have a value for "kind"' in next(r for r in run if r.case == "b0").reasons[0]
    declared = grade(files, SQL_GATE | {"fields": {"optional": "kind"}}, out="declared")
    assert declared.summary.exit_status == 0


@pytest.mark.parametrize(
    ("when", "blank", "filled"),
    [
        ("kind == 'sql'", {"kind": None}, {"kind": "css"}),
        ("meta.kind == 'sql'", {"meta": {"kind": ""}}, {"meta": {"kind": "css"}}),
        ("steps[?kind == 'sql']", {"steps": [{"kind": None}]}, {"steps": [{"kind": "css"}]}),
        ("a == 'x' || b == 'x'", {"a": "y", "b": None}, {"a": None, "b": "y"}),
        ("meta | kind == 'sql'", {"meta": None}, {"meta": {"kind": "css"}}),
        ("contains(topic, 'sql')", {"topic": ""}, {"topic": "css"}),
    ],
)
def test_a_column_that_is_blank_throughout_skips_no_question(grade, when, blank, filled):
    tables = suite()
    tables["questions"]["safe"] = ASKED | {"when": when}
    assert set(verdicts(grade(rows(blank, blank), tables)).values()) == {"ungraded"}
    assert grade(rows(blank, filled), tables, out="sparse").summary.exit_status == 0


def test_cases_with_a_file_each_may_lack_a_field_that_another_has(grade, tmp_path):
    files = files_of(tmp_path, [{}], [{"kind": "sql"}], [{}])
    assert grade(files, SQL_GATE).summary.exit_status == 0


def test_a_blank_field_that_the_skip_does_not_depend_on_holds_nothing(grade):
    tables = suite()
    tables["questions"]["safe"] = ASKED | {"when": "risk == 'high' && kind == 'sql'"}
    assert grade(rows(*[{"risk": None, "kind": "css"}] * 2), tables).summary.exit_status == 0


def test_the_advice_on_a_nested_field_works_even_if_its_holder_is_absent(grade):
    tables = suite(fields={"optional": "meta.kind"})
    tables["questions"]["safe"] = ASKED | {"when": "meta.kind == 'sql'"}
    assert grade(rows({}, {"meta": {}}), tables).summary.exit_status == 0
