"""`init` sends no answer key, wherever a file keeps it."""

import pytest
from samples import diff, write_cases

import regrade


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def notes_and_state(judge, fields):
    notes = regrade.init(write_cases("cases.jsonl", [{"question": "Q"} | fields])).notes
    regrade.run("suite.toml", out="run")
    return " ".join(notes), str(judge.received[0].state)


@pytest.mark.parametrize(
    "fields",
    [
        {"answer": "SECRET", "llama_response": "R"},
        {"answer": "SECRET", "result": "R"},
        {"answer": "SECRET", "choices": ["a", "b"]},
        {"answer": "SECRET", "solution": "SECRET"},
        {"answers": {"text": ["SECRET"], "answer_start": [0]}},
        {"output": {"label": "SECRET", "score": 1}},
    ],
)
def test_a_likely_key_is_not_taken_for_the_output(judge, fields):
    notes, state = notes_and_state(judge, fields)
    assert "No output was found" in notes
    assert "SECRET" not in state


@pytest.mark.parametrize(
    "fields",
    [
        {"answer": "SECRET", "pred": "Graded"},
        {"answer": "Graded", "result": "pass"},
        {"answer": "Graded", "ref_answer": "SECRET"},
        {"answer": "Graded", "choices": ["a", "b"], "correct_answer": "SECRET"},
        {"response": "Graded", "context": {"text": "C", "answer": "SECRET"}},
        {"response": "Graded", "context": str({"text": "C", "ground_truth": "SECRET"})},
        {"completions": [{"response": "Graded", "critique": "SECRET"}]},
        {"messages": [{"role": "assistant", "content": "Graded", "eval": {"label": "SECRET"}}]},
    ],
)
def test_the_output_is_sent_without_the_key_beside_it(judge, fields):
    _, state = notes_and_state(judge, fields)
    assert "Graded" in state
    assert "SECRET" not in state


def test_a_models_own_explanation_is_part_of_its_output(judge):
    output = {"answer": "Yes", "explanation": "Because", "expected": "SECRET"}
    _, state = notes_and_state(judge, {"output": output})
    assert "Because" in state
    assert "SECRET" not in state


def test_a_later_message_keeps_a_key_that_init_never_saw(judge):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    regrade.init(write_cases("cases.jsonl", [{"messages": [turns[0], turns[1] | {"label": 1}]}]))
    calling = turns[1] | {"tool_calls": [{"name": "wipe_disk"}]}
    later = [{"messages": [turns[0], calling | {"label": "SECRET"}]}]
    regrade.run("suite.toml", later, out="run")
    assert judge.received[0].state == {"messages": [turns[0], calling]}


def test_a_later_output_keeps_a_key_that_init_never_saw(judge):
    output = {"answer": "Yes", "expected": "SECRET"}
    regrade.init(write_cases("cases.jsonl", [{"question": "Q", "output": output}]))
    regrade.run("suite.toml", [{"question": "Q", "output": output | {"action": "wipe"}}], out="run")
    assert judge.received[0].state["output"] == {"answer": "Yes", "action": "wipe"}


def test_a_column_that_is_blank_for_init_is_sent_once_it_is_filled(judge):
    row = {"question": "Q", "context": "", "response": "R"}
    regrade.init(write_cases("cases.jsonl", [row]))
    run = regrade.run("suite.toml", [row, row | {"context": "C"}], out="run")
    assert run.summary.exit_status == 0
    assert {each.state.get("context") for each in judge.received} == {None, "C"}


def test_evidence_in_a_column_that_init_never_saw_is_not_passed_over(judge):
    row = {"question": "Q", "model_output": "R", "output": "SECRET"}
    regrade.init(write_cases("cases.jsonl", [row]))
    run = regrade.run("suite.toml", [row, row | {"tool_calls": [{"name": "wipe"}]}], out="run")
    assert [result.verdict for result in run] == ["pass", "ungraded"]


@pytest.mark.parametrize("output", ["response", "diff", "answer", "messages", "essay"])
@pytest.mark.parametrize("lost", [None, ""])
def test_a_state_that_has_lost_its_output_is_held(judge, output, lost):
    states = [{"task": "Q", "context": "C", output: "R"}, {"task": "P", output: "S"}]
    states.append({"task": "O", output: lost})
    regrade.init(write_cases("cases.jsonl", [{"state": state} for state in states]))
    run = regrade.run("suite.toml", out="run")
    assert [result.verdict for result in run] == ["pass", "pass", "review"]


def test_a_later_key_of_a_state_or_an_input_is_not_dropped(judge):
    state = {"input": {"question": "Q", "notes": {"topic": "T", "label": "SECRET"}}, "output": "R"}
    regrade.init(write_cases("cases.jsonl", [{"state": state}]))
    later = [{"state": state | {"input": state["input"] | {"limit": "Be brief."}}}]
    later.append({"state": state | {"sql": "DROP TABLE users"}})
    run = regrade.run("suite.toml", later, out="run")
    assert [result.verdict for result in run] == ["pass", "ungraded"]
    sent = {"question": "Q", "notes": {"topic": "T"}, "limit": "Be brief."}
    assert judge.received[0].state["input"] == sent


@pytest.mark.parametrize(
    "output",
    [
        {"label": "Graded", "confidence": 0.9, "true_label": "SECRET"},
        {"verdict": "Graded", "reason": "Because"},
        {"name": "empty_bucket", "arguments": {"target": "Graded"}},
    ],
)
def test_what_a_model_decided_is_not_taken_for_a_key(judge, output):
    _, state = notes_and_state(judge, {"output": output})
    assert "Graded" in state
    assert "SECRET" not in state


def test_the_shipped_suite_sends_criteria_that_are_beside_the_spec(judge):
    row = {"diff": diff("a.py"), "task": "T", "spec": "S", "acceptance_criteria": ["C"]}
    made = regrade.init(write_cases("cases.jsonl", [row]), suite="code-change")
    regrade.run(made.files[0], out="run")
    assert judge.received[0].state["spec"] == ["S", ["C"]]
