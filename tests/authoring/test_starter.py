import json
import tomllib
from pathlib import Path

import pytest

import regrade
from regrade.authoring.starter import SHIPPED
from regrade.cases.parse import CaseParser
from regrade.cases.sources import read_rows
from regrade.suite.loading import load_suite


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cases_of(start):
    suite = load_suite(start.files[0]).suite
    rows = read_rows(start.files[0].parent / suite.cases[0])
    return [CaseParser(suite).parse(row, n)[0] for n, row in enumerate(rows)]


def started(*rows, **options):
    Path("c.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return regrade.init("c.jsonl", **options)


@pytest.mark.parametrize(
    "truth",
    [
        {"expectedOutput": "SECRET", "Ground Truth": "SECRET", "ideal": "SECRET"},
        {"target": "SECRET", "answer": "SECRET", "assert": [{"value": "SECRET"}]},
        {"info": {"task": {"actions": ["SECRET"]}}},
        {"vars": {"target_language": "French", "deep": {"gold": "SECRET"}}},
        {"steps": [{"text": "a", "label": "SECRET"}]},
        {"messages": [{"role": "user", "content": "a", "metadata": {"expected": "SECRET"}}]},
        {"choices": [{"text": "a", "is_answer": "SECRET"}]},
    ],
)
def test_answers_stay_out_of_the_state_and_are_named(truth):
    start = started({"input": "Hi", "output": "Hello", **truth})
    (case,) = cases_of(start)
    assert case.state.items() >= {"input": "Hi", "output": "Hello"}.items()
    assert b"SECRET" not in case.state_bytes
    assert ("vars" in truth) == (b"French" in case.state_bytes)
    assert next(iter(truth)) in next(note for note in start.notes if "Left out" in note)


def test_only_recognised_fields_are_sent_and_the_rest_can_be_uncommented():
    odd = {'a "b".c': "SECRET", "問い\n'\\": "SECRET", "choice": "SECRET", "judge_output": "SECRET"}
    start = started({"Question": "Hi", "model_answer": "Hello", **odd}, out="sub/s.toml")
    assert cases_of(start)[0].state == {"Question": "Hi", "model_answer": "Hello"}
    state = start.files[0].read_text().partition("answer key:\n")[2].partition("[questions")[0]
    start.files[0].write_text(start.files[0].read_text().replace(state, state.replace("# ", "")))
    assert cases_of(start)[0].state.items() >= odd.items()


def test_beside_a_models_output_a_plain_one_is_the_reference():
    start = started({"instruction": "Hi", "output": "SECRET", "model_output": "Hello"})
    assert cases_of(start)[0].state == {"instruction": "Hi", "model_output": "Hello"}


def test_nothing_is_sent_until_the_user_chooses(judge):
    start = started({"alpha": "x", "beta": "y"})
    assert "you must choose" in start.notes[-1]
    with pytest.raises(regrade.RegradeError, match=r"\[state\]"):
        regrade.run("suite.toml", out="run")
    assert not judge.received


def test_a_case_may_lack_its_context_but_never_its_input_or_output(judge):
    full = {"input": "Hi", "context": "c", "output": "Hello", "error": None}
    rows = [full | change for change in ({}, {"context": ""}, {"output": ""}, {"input": ""})]
    failed = [full | {"output": output, "error": "429"} for output in (None, "Hel")]
    assert any("error is filled in" in note for note in started(*rows, *failed).notes)
    run = regrade.run("suite.toml", out="run")
    assert [result.verdict for result in run] == [*["pass"] * 2, *["review"] * 2, *["ungraded"] * 2]


@pytest.mark.parametrize(
    "row", [{"question": "Hi", "gold": "x"}, {"messages": [{"role": "user", "content": "Hi"}]}]
)
def test_a_file_with_no_outputs_says_so(row):
    assert "No output was found" in started(row).notes[-1]


@pytest.mark.parametrize(
    ("other", "ids"),
    [
        ("model", ["0/0", "1200/0", "0/1"]),
        ("trial", ["0#0", "1200#0", "0#1"]),
        ("note", None),
    ],
)
def test_ids_are_made_unique_even_if_they_repeat_far_into_the_file(other, ids):
    start = started(*({"id": n % 1201, other: n // 1201, "text": "x"} for n in range(1203)))
    found = [case.id for case in cases_of(start)]
    if ids:
        assert [found[n] for n in (0, 1200, 1201)] == ids
    else:
        assert "not unique (2 repeat)" in start.notes[0]
    assert len(set(found)) == 1203


def test_the_id_the_label_and_the_group_are_found():
    start = started({"Case ID": 7, "task_id": 3, "text": "x", "human_label": "Good"})
    (case,) = cases_of(start)
    assert (case.id, case.facts.label, case.facts.group) == ("7", "Good", "3")
    assert '"Good"' in start.notes[0]


@pytest.mark.parametrize("local", [False, True])
def test_the_example_fits_its_own_cases(local):
    start = regrade.init(local=local)
    assert {case.problem for case in cases_of(start)} == {None}
    assert (load_suite("suite.toml").suite.judge.provider == "local") == local


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_suite_is_written_with_its_policy_unchanged(name):
    shipped = Path(__file__).parents[2] / "configs" / f"{name}.toml"
    assert load_suite(regrade.init(suite=name).files[0]).suite == load_suite(shipped).suite
    fitted = started({"text": "x", "reward": 1}, suite=name, out="s.toml").files[0]
    added = {"cases": "c.jsonl", "fields": {"label": "reward"}}
    assert tomllib.loads(fitted.read_text()) == tomllib.loads(shipped.read_text()) | added


def test_nothing_is_written_when_one_file_is_in_the_way():
    Path("cases.jsonl").write_text("mine")
    with pytest.raises(regrade.RegradeError, match="already exists"):
        regrade.init()
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


@pytest.mark.parametrize(("task", "trial"), [("id", "epoch"), ("task_id", "Trial")])
def test_repeated_ids_with_a_trial_field_are_read_as_trials(task, trial):
    start = started(*[{task: n // 2, trial: n % 2, "output": "Done."} for n in range(4)])
    assert [case.id for case in cases_of(start)] == ["0#0", "0#1", "1#0", "1#1"]


@pytest.mark.parametrize("first", [{"response": "The reference."}, {"steps": ["Looked it up."]}])
def test_an_output_that_some_rows_have_lost_is_still_required(judge, first):
    started(*({"instruction": "Hi"} | first | {"model_response": said} for said in ("Hello", None)))
    assert [result.verdict for result in regrade.run("suite.toml", out="run")] == ["pass", "review"]
    assert "reference" not in str(judge.received[0].state)
