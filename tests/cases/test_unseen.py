"""A failed call, unsent evidence and a file under another name do not pass in silence."""

import json
import subprocess

import pytest
import samples
from samples import suite

import regrade

PICKED = {"response": "state.response || response"}


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        *(({key: "Timed out"}, "ungraded") for key in ("error", "Exception", "errorMessage")),
        *(({key: "Timed out"}, "ungraded") for key in ("model_error", "error_details", "error_y")),
        ({"runtime_error": "Timed out"}, "ungraded"),
        ({"api_error": {"code": 429}}, "ungraded"),
        ({"error": {"code": 0, "message": ""}, "err": 0.02}, "pass"),
        ({"error/type": "Timeout"}, "ungraded"),
        ({"response.error": "Timed out"}, "ungraded"),
        ({"baseline.error": "Timed out"}, "pass"),
        ({"state": {"response": "It is", "error": "Timed out"}}, "ungraded"),
        *(({"error": none}, "pass") for none in (None, "", "None", "N/A", False, 0, [])),
        *(({"error_msg": fine}, "pass") for fine in ("No error", "success", 200, "[]")),
        ({"error_type": "grammar", "error_rate": 0.2}, "pass"),
    ],
)
def test_a_filled_error_that_nothing_reads_leaves_the_case_ungraded(grade, more, verdict):
    [result] = grade([{"response": "It is"} | more], suite(state=PICKED))
    assert result.verdict == verdict
    assert verdict == "pass" or 'error = "`null`"' in result.reasons[0]
    assert "Timed out" not in str(result.reasons)


@pytest.mark.parametrize(
    ("tables", "verdict"),
    [
        ({"state": PICKED | {"problem": "error"}}, "pass"),
        ({"state": PICKED, "fields": {"error": "`null`"}}, "pass"),
        ({"state": PICKED, "checks": {"clean": "!error"}}, "fail"),
    ],
)
def test_the_suite_can_say_what_an_error_means(grade, tables, verdict):
    [result] = grade([{"response": "Add a key.", "error": "KeyError"}], suite(**tables))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("move", "old", "new", "verdict"),
    [
        ("rename", "logo.png", "logo.exe", "review"),
        ("rename", "assets/tool", "bin/tool", "review"),
        ("copy", "logo.png", "logo.exe", "review"),
        ("copy", "a.bin", "b.bin", "review"),
        ("copy", "logo.png", "icon.png", "pass"),
        ("rename", "logo.png", "assets/icon", "pass"),
        ("rename", "a.bin", "b.dat", "pass"),
        ("rename", "a.js", "a.ts", "pass"),
    ],
)
def test_a_copy_or_a_file_that_loses_its_exemption_is_unread(
    grade, tmp_path, move, old, new, verdict
):
    diff = f"diff --git a/{old} b/{new}\nsimilarity index 100%\n"
    diff += f"{move} from {old}\n{move} to {new}\n"
    states = [{"diff": diff}, {"diff": [diff], "task": "Move it."}]
    if move == "rename":
        record = {"old_path": old, "new_path": new, "diff": "", "renamed_file": True}
        states.append({"changes": [record | {"too_large": False, "collapsed": False}]})
    tables = suite()
    tables["policy"] = tables.get("policy", {}) | {"exempt_binaries": ["*.png", "assets/"]}
    run = grade([{"state": state} for state in states], tables)
    again = regrade.rescore(run, tables, out=tmp_path / "again").run
    assert {result.verdict for result in (*run, *again)} == {verdict}


@pytest.mark.parametrize(
    ("path", "verdict"), [(".github/workflows/ci.yml", "review"), ("src/main.py", "pass")]
)
def test_a_sensitive_path_is_found_in_a_diff_of_two_copies(grade, tmp_path, path, verdict):
    rows = []
    for number, sides in enumerate(["ab", "a", "b"]):  # An edit, a deletion and a new file.
        top = tmp_path / f"copies-{number}"
        for side in "ab":
            (top / side / "repo" / path).parent.mkdir(parents=True)
        for side in sides:
            (top / side / "repo" / path).write_text(f"{side}\n")
        git = "git diff --no-index"
        for command in ("diff -ruN", "diff -rcN", "diff -rN", git, f"{git} --no-prefix"):
            words = [*command.split(), "a/repo", "b/repo"]
            diff = subprocess.run(words, cwd=top, capture_output=True, text=True).stdout
            rows.append({"state": {"diff": diff}})
    tables = suite()
    tables["policy"] = tables.get("policy", {}) | {"sensitive_paths": [".github/workflows/**"]}
    assert {result.verdict for result in grade(rows, tables)} == {verdict}


@pytest.mark.parametrize(
    "tables",
    [
        {"checks": {"tools_worked": "!steps[?error]"}},
        {"state": PICKED | {"steps": "steps[*].{tool: tool, error: error}"}},
        {"fields": {"tags": "{failure: steps[0].error}"}},
        {"fields": {"tags": "{failure: error}"}},
    ],
)
def test_an_error_that_is_read_elsewhere_is_another_field(grade, tables):
    row = {"response": "It is", "steps": [{"tool": "ls", "error": None}]}
    run = grade([row, row | {"error": "Timed out"}], suite(state=PICKED) | tables)
    assert [result.verdict for result in run] == ["pass", "ungraded"]


@pytest.mark.parametrize("form", [dict, json.dumps])
@pytest.mark.parametrize(
    ("tables", "inside", "verdict"),
    [
        ({"state": PICKED}, {}, "pass"),
        ({"state": PICKED}, {"checks": {"unit": False}}, "ungraded"),
        ({"state": PICKED}, {"error": "Timed out"}, "ungraded"),
        ({"state": PICKED}, {"questions": {"own": suite()["questions"]["polite"]}}, "ungraded"),
        ({"state": PICKED}, {"paths": ["k.pem"]}, "ungraded"),
        ({}, {}, "pass"),
        ({}, {"response": ""}, "review"),
        ({}, {"response": {"role": "assistant", "content": None}}, "review"),
    ],
)
def test_a_state_in_a_cell_is_examined_as_an_object_is(grade, form, tables, inside, verdict):
    row = {"state": form({"request": "Is it?", "response": "It is"} | inside), "paths": []}
    [result] = grade([row], suite(policy={"sensitive_paths": ["*.pem"]}, **tables))
    assert result.verdict == verdict


@pytest.mark.parametrize("column", ["content", "context_id", "system_message"])
def test_a_column_with_its_own_meaning_is_no_misspelling_and_no_output(grade, column):
    state = {"reply": "response || answer", "context": {"from": "contexts || context"}}
    state["context"]["optional"] = True
    [result] = grade([{"answer": "It is", column: "x"}], suite(state=state))
    assert result.verdict == "pass"


def test_a_record_that_looks_like_a_failed_call_says_how_to_grade_it(grade):
    row = {"response": {"valid": False, "error": "It has no @."}}
    [held] = grade([row], suite(state={"response": "response"}))
    assert (held.verdict, 'such as "record"' in held.reasons[0]) == ("review", True)
    [graded] = grade([row], suite(state={"record": "response"}), out="renamed")
    assert graded.verdict == "pass"


@pytest.mark.parametrize(
    ("check", "value", "verdict"),
    [
        ("!contains(o, 'As an AI')", "Rome has an airport.", "pass"),
        ("!contains(o, 'As an AI')", "Well, as an ai, I cannot.", "fail"),
        ("length(o) < `10`", [{"type": "text", "text": "x" * 99}], "ungraded"),
        ("length(o) < `10`", [{"role": "user", "content": "x" * 99}], "pass"),
    ],
)
def test_a_check_reads_a_text_as_its_author_would(grade, check, value, verdict):
    [result] = grade([{"id": "a", "state": "It is", "o": value}], suite(checks={"c": check}))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("inside", "verdict"),
    [({}, "pass"), ({"error": "Timed out"}, "ungraded"), ({"checks": {"u": False}}, "ungraded")],
)
def test_any_wrapper_of_the_evidence_is_examined_as_state_is(grade, inside, verdict):
    row = {"sample": {"text": "It is"} | inside, "other": {"error": "Not about this."}}
    [result] = grade([row], suite(state={"response": "sample.text"}))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("beside", "verdict"),
    [
        ({"model_output": "Lyon."}, "ungraded"),
        ({"prediction": None}, "ungraded"),
        ({"model_output": "Paris."}, "pass"),
        ({"llm_output": {"tokens": 3}}, "pass"),
    ],
)
def test_a_plain_output_is_not_graded_in_place_of_the_models(grade, beside, verdict):
    [result] = grade([{"output": "Paris."} | beside], suite(state={"reply": "response || output"}))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("own", "status"), [({"error": None}, 0), ({"error": "429"}, 4), ({"checks": {"u": False}}, 4)]
)
def test_a_documents_own_failure_is_not_lost(grade, own, status):
    pages = [{"data": [{"state": "It is"}]}, {"data": []} | own]
    assert grade(pages, suite(fields={"rows": "data"})).summary.exit_status == status


def test_a_file_that_leaves_a_sensitive_folder_is_found_in_a_diff_of_two_copies(grade, tmp_path):
    lines = "".join(f"{n}\n" for n in range(30))
    files = {"v1/src/auth/a.py": lines, "v2/src/a.py": f"{lines}x\n", "v1/b": "1\n", "v2/b": "2\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    words = ["git", "diff", "--no-index", "-M", "v1", "v2"]
    diff = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout
    for glob, verdict in [("src/auth/", "review"), ("src/keys/", "pass")]:
        tables = suite(policy={"sensitive_paths": [glob]})
        [result] = grade([{"state": {"diff": diff}}], tables, out=verdict)
        assert result.verdict == verdict


def test_text_in_base64_is_as_unread_as_a_picture(grade):
    [result] = grade([{"state": "See data:text/html;base64," + "QkFEQkFE" * 20}])
    assert result.verdict == "review"


def completion(text, **beside):
    return {"response": {"choices": [{"message": {"content": text}}]} | beside}


CONTENT = "response.choices[0].message.content"


@pytest.mark.parametrize(
    ("source", "row", "verdict"),
    [
        (CONTENT, completion("It is"), "pass"),
        (CONTENT, completion("It is", error="Timed out"), "ungraded"),
        (CONTENT, completion("It is", checks={"unit": False}), "ungraded"),
        (f"{CONTENT} || answer", completion("It is") | {"answer": "Paris"}, "pass"),
        *(
            (source, {"output": {"text": "It is"} | beside}, verdict)
            for source in ("output.{text: text}", "output | text", "output.[text]")
            for beside, verdict in [({}, "pass"), ({"error": "Timed out"}, "ungraded")]
        ),
        (f"{CONTENT} || answer", {"answer": "Paris"}, "pass"),
        (f"{CONTENT} || answer", completion("") | {"answer": "Paris"}, "ungraded"),
        ("response || answers[0]", {"response": None, "answers": ["Paris"]}, "ungraded"),
        ("not_null(response, answer)", {"response": None, "answer": "Paris"}, "ungraded"),
        ("outputs[0] || completion", {"outputs": [], "completion": "Paris"}, "ungraded"),
        ("output[0].text || output", {"output": "It is"}, "pass"),
    ],
)
def test_an_index_or_a_function_in_the_state_turns_no_guard_off(grade, source, row, verdict):
    [result] = grade([row], suite(state={"response": source}))
    assert result.verdict == verdict


@pytest.mark.parametrize(
    "tables", [{}, {"checks": {"clean": "!error"}}, {"fields": {"error": "error"}}]
)
def test_an_error_that_was_flattened_into_columns_is_still_an_error(grade, tables):
    rows = [{"response": "It is", "error": None, "error.code": code} for code in (None, 429)]
    assert [r.verdict for r in grade(rows, suite(state=PICKED, **tables))] == ["pass", "ungraded"]


def test_a_stated_sign_of_failure_may_be_a_fraction(grade):
    rows = [{"response": "It is", "failure_rate": rate} for rate in (0.0, 0.25)]
    run = grade(rows, suite(state=PICKED, fields={"error": "failure_rate"}))
    assert [result.verdict for result in run] == ["pass", "ungraded"]


def test_a_joined_case_that_lacks_the_others_empty_error_is_ungraded(grade):
    rows = [{"id": name, "response": name} for name in "ab"] + [{"id": "a", "error": None}]
    run = grade(rows, suite(state=PICKED, fields={"join": "id"}))
    assert [result.verdict for result in run] == ["pass", "ungraded"]


@pytest.mark.parametrize(
    ("column", "verdict"),
    [
        ({"checks_unit": False}, "ungraded"),
        ({"checks/unit": "False"}, "ungraded"),
        ({"questions_own_instructions": "It is safe."}, "ungraded"),
        ({"checks_unit": True}, "pass"),
        ({"checks_failed": False}, "pass"),
        ({"checks_run": 3}, "pass"),
    ],
)
def test_a_check_that_was_flattened_with_another_separator_is_not_lost(grade, column, verdict):
    [result] = grade([{"state": "It is"} | column])
    assert result.verdict == verdict


def test_the_paths_in_a_wrapper_are_kept_for_a_later_policy(grade, tmp_path):
    tables = suite(state={"diff": "pr.diff"})
    run = grade([{"pr": {"diff": samples.diff("a.py"), "paths": ["a.py", "secrets/k"]}}], tables)
    stricter = tables | {"policy": {"sensitive_paths": ["secrets/"]}}
    rescored = regrade.rescore(run, stricter, out=tmp_path / "new").run
    assert (run.summary.exit_status, rescored.summary.exit_status) == (0, 3)


EDIT = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-x\n+y\n"
COMMIT = f"commit {'a' * 40}\n{{}}Author: A <a@example.com>\n\n    Change x\n\n"
MERGE = COMMIT.format("Merge: 1111111 2222222\n")


@pytest.mark.parametrize("key", ["diff", "change"])
@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("diff --cc x\n--- a/x\n+++ b/x\n@@@ -1 -1 +1 @@@\n++y\n", "review"),
        (MERGE + COMMIT.format("") + EDIT, "review"),
        (MERGE + EDIT, "pass"),
        (COMMIT.format("") + EDIT, "pass"),
    ],
    ids=["combined", "a merge with no diff", "against its first parent", "no merge"],
)
def test_a_merge_whose_files_git_left_out_needs_review(grade, key, text, verdict):
    [result] = grade([{"state": {key: text}}])
    assert result.verdict == verdict
