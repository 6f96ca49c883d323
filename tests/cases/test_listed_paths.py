import pytest

DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n"
SUITE = {
    "questions": {"q": {"type": "noul", "instructions": "It works."}},
    "policy": {"sensitive_paths": [".env"]},
}


@pytest.mark.parametrize(("path", "verdict"), [(".env", "review"), ("b.py", "pass")])
def test_a_list_of_changed_files_is_read_under_its_usual_names(judge, grade, path, verdict):
    judge.answer = {"q": 0.99}
    lists = [
        {"files": [path]},
        {"changedFiles": f"a.py, {path}"},
        {"files_changed": [{"path": path, "additions": 1}]},
        {"modified_files": {path: 3}},
        {"untracked_files": [path]},
        {"files": {"added": [path]}},
    ]
    cases = [{"state": {"diff": DIFF}} | listed for listed in lists]
    cases += [{"state": {"diff": DIFF} | listed} for listed in lists]
    assert {result.verdict for result in grade(cases, SUITE)} == {verdict}


def test_details_of_a_check_that_has_no_result_are_not_ignored(judge, grade):
    judge.answer = {"q": 0.99}
    case = {"state": {"diff": DIFF}}
    cases = [
        case | {"id": "a", "check_details": {"unit": ["test_a"]}},
        case | {"id": "b", "check_details": {"unit": []}},
        case | {"id": "c", "check_details": {"unit": ["test_a"]}, "checks": {"unit": False}},
    ]
    assert sorted(result.verdict for result in grade(cases, SUITE)) == ["fail", "pass", "ungraded"]
