"""Questions go to the Decisions API in its form, and only answers that fit them are grades."""

import orjson
import pytest
from fake import ABSENT, REFUSAL, Response
from samples import cases

import regrade

SUITE = {
    "judge": {"provider": "openai-decisions"},
    "questions": {
        "polite": {"type": "noul", "instructions": "It is polite.", "criteria": {"false": "Rude."}},
        "clear": {"type": "score", "criteria": ["muddled", "passable", "plain"]},
        "topic": {
            "type": "choice",
            "instructions": {"ask": "Topic?"},
            "criteria": {"billing": "Money.", "other": None},
        },
    },
    "policy": {"values": {"topic": {"accept": ["billing"]}}},
}


@pytest.fixture
def run(openai_server, tmp_path):
    return lambda tables=SUITE: regrade.run(tables, cases(1), out=tmp_path)


def levels(*values, labels=("muddled", "passable", "plain")):
    shares = zip(values, labels, (0, 0.2, 0.8), strict=False)
    listed = [{"value": value, "label": label, "probability": p} for value, label, p in shares]
    return {"type": "score", "score": 0, "confidence": 0, "probabilities": listed}


def test_one_request_asks_all_three_types(run, openai_server):
    openai_server.answer = {"polite": 0.93, "clear": 0.9, "topic": 0.91}
    [result] = graded = run()
    assert result.values == {"polite": 0.93, "clear": 0.9, "topic": 0.91}
    [seen] = openai_server.received
    assert orjson.loads(seen.body) == {
        "model": "gpt-6-luna",
        "input": '{"reply":"Reply number 0."}',
        "questions": [
            {
                "type": "predicate",
                "name": "polite",
                "instructions": "It is polite.\nIt is false if: Rude.",
            },
            {
                "type": "score",
                "name": "clear",
                "instructions": "Which level fits best?",
                "levels": [{"label": "muddled"}, {"label": "passable"}, {"label": "plain"}],
            },
            {
                "type": "choice",
                "name": "topic",
                "instructions": '{"ask":"Topic?"}',
                "choices": [{"value": "billing", "description": "Money."}, {"value": "other"}],
            },
        ],
    }
    assert (graded.summary.input_tokens, graded.summary.exit_status) == (seen.tokens, 0)


@pytest.mark.parametrize("answer", [levels(1, 2, 3), levels(0, 1, 2, labels="abc")])
def test_levels_are_matched_by_label_and_else_by_number(run, openai_server, answer):
    openai_server.answer = {"clear": answer}
    assert next(iter(run())).values["clear"] == 0.9


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("polite", REFUSAL),
        ("polite", ABSENT),
        ("polite", {"type": "predicate"}),
        ("polite", {"type": "predicate", "probability": 1.7}),
        ("polite", {"type": "predicate", "probability": True}),
        ("polite", {"type": "predicate", "probability": 1, "name": "another"}),
        ("polite", levels(0, 1, 2)),
        ("clear", levels(1, 2, 3, labels="abc")),
        ("clear", levels(0, 1)),
        ("topic", {"type": "choice", "probabilities": [{"value": "billing", "probability": 1}]}),
    ],
)
def test_an_answer_that_does_not_fit_is_ungraded_and_the_others_are_kept(
    run, openai_server, name, answer
):
    openai_server.answer = {name: answer}
    [result] = run()
    assert (result.verdict, {name, *result.values}) == ("ungraded", SUITE["questions"].keys())
    assert name not in result.values


@pytest.mark.parametrize(("given", "values"), [([0.1, 0.9], {"a": 0.1, "b": 0.9}), ([0.9], {})])
def test_unnamed_answers_count_only_if_there_is_one_for_each_question(
    run, openai_server, given, values
):
    answers = [{"type": "predicate", "name": None, "probability": p} for p in given]
    reply = {"model": "gpt-6-luna", "answers": answers}
    openai_server.fail_next(Response(200, orjson.dumps(reply)))
    questions = {name: {"type": "noul", "instructions": name} for name in "ab"}
    [result] = run({"judge": SUITE["judge"], "questions": questions})
    assert result.values == values


def test_over_400_questions_take_another_request(run, openai_server):
    questions = {f"q{n}": {"type": "noul", "instructions": f"It has {n}."} for n in range(401)}
    assert run({"judge": SUITE["judge"], "questions": questions}).summary.exit_status == 0
    assert sorted(len(seen.questions) for seen in openai_server.received) == [1, 400]


def test_the_price_is_known_only_at_openais_own_address(monkeypatch):
    assert regrade.forecast(SUITE, cases(1)).cost_usd is None
    monkeypatch.delenv("OPENAI_BASE_URL")  # A forecast sends nothing.
    found = regrade.forecast(SUITE, cases(1))
    assert found.cost_usd == pytest.approx(found.input_tokens * 0.10 / 1e6)
