"""A chat model's first token gives a grade only when it really is one of the labels."""

import json
from pathlib import Path

import orjson
import pytest
from fake import Response
from fake.openai_server import completion, openai_error
from samples import cases, records

import regrade

POLITE = {"type": "noul", "instructions": "It is polite."}
CLEAR = {"type": "score", "instructions": "Clear?", "criteria": ["muddled", "passable", "plain"]}
TOPIC = {"type": "choice", "criteria": {"billing": "Money.", "other": None}}

with Path(__file__).with_name("llamacpp_replies.jsonl").open() as lines:
    # As llama.cpp build 9222 sent them, with SmolLM2-135M-Instruct.
    LLAMA_CPP = {
        row["name"]: Response(row["status"], orjson.dumps(row["body"]))
        for row in map(json.loads, lines)
    }


@pytest.fixture
def run(openai_server, tmp_path):
    def run(question=POLITE, rows=None, judge=(), out="run", **options):
        tables = {
            "judge": {"provider": "openai-chat", "model": "chat", **dict(judge)},
            "questions": {"q": question},
        }
        if question["type"] == "choice":
            tables["policy"] = {"values": {"q": {"accept": [next(iter(question["criteria"]))]}}}
        return regrade.run(tables, rows or cases(1), out=tmp_path / out, **options)

    return run


def prompts(server):
    return [orjson.loads(seen.body)["messages"][0]["content"] for seen in server.received]


def reply_with(**fields):
    body = completion("chat", None)
    body["choices"][0] |= fields
    return Response(200, orjson.dumps(body))


@pytest.mark.parametrize(
    ("question", "first_tokens", "value"),
    [
        (POLITE, {"The": 0.5, "Yes": 0.2, " yes": 0.1, "\u2581YES": 0.1, "No": 0.1}, 0.8),
        (POLITE, {"Yes": 0.25, "The": 0.75}, 1),
        (POLITE, {"No": 0.99, "Yesterday": 0.01, "Yes": 0}, 0),
        (CLEAR, {"2": 0.3, "1": 0.1, "3": 0.3, "10": 0.3}, 0.875),
        (TOPIC, {"A": 0.3, " b": 0.1, "C": 0.6}, 0.75),
    ],
)
def test_a_value_is_the_labels_share(run, openai_server, question, first_tokens, value):
    openai_server.answer = lambda asked: first_tokens
    [result] = run(question)
    assert result.values == {"q": pytest.approx(value)}


@pytest.mark.parametrize(
    ("question", "value"), [(POLITE, 0.613), (CLEAR, 0.157), (TOPIC, 0.636)], ids=str
)
def test_llama_cpps_own_replies_are_read(run, openai_server, question, value):
    openai_server.fail_next(LLAMA_CPP[question["type"]])
    graded = run(question, judge={"model": "smol"})
    assert next(iter(graded)).values == {"q": pytest.approx(value, abs=0.001)}
    assert graded.summary.input_tokens > 0 == graded.summary.unconfirmed_tokens


@pytest.mark.parametrize(
    ("first_tokens", "reason"),
    [
        ({"The": 0.76, "Yes": 0.24}, "under 0.25 of its probability"),
        ({"<think>": 1.0}, "Turn its thinking off"),
        ({"Yes": 0.6}, "too few tokens"),
        ({"Yes": 0.9, "No": 0.9}, "more than 1"),
    ],
)
def test_a_reply_that_measures_nothing_is_ungraded(run, openai_server, first_tokens, reason):
    openai_server.answer = lambda asked: first_tokens
    [result] = graded = run()
    assert (result.verdict, reason in result.reasons[0]) == ("ungraded", True)
    assert (graded.summary.exit_status, graded.requests) == (4, 1)


def test_a_refusal_that_begins_with_i_is_not_the_ninth_option(run, openai_server):
    openai_server.answer = lambda asked: {"I": 0.95, "A": 0.05}
    [result] = run({"type": "choice", "criteria": dict.fromkeys("abcdefghijkl")})
    assert result.verdict == "ungraded"


def test_more_options_than_letters_are_never_sent(run, openai_server):
    [result] = run({"type": "choice", "criteria": {f"o{n}": None for n in range(26)}})
    assert ("at most 25 options" in result.reasons[0], openai_server.received) == (True, [])


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"message": {"content": ""}}, "ungraded"),
        ({"message": {"content": None}}, "ungraded"),
        ({"message": {"content": " "}}, "ungraded"),
        ({"finish_reason": "error"}, "ungraded"),
        ({"finish_reason": "abort"}, "ungraded"),
        ({"error": {"message": "The provider went away."}}, "ungraded"),
        ({"finish_reason": "length"}, "pass"),
        ({"finish_reason": None}, "pass"),
    ],
)
def test_logprobs_count_only_in_a_reply_that_came_whole(run, openai_server, fields, verdict):
    openai_server.aliases["chat"] = "chat"
    logprobs = {"content": [{"top_logprobs": [{"token": "Yes", "logprob": 0}]}]}
    whole = {"message": {"content": "Yes"}, "logprobs": logprobs}
    openai_server.fail_next(reply_with(**whole | fields))
    assert [result.verdict for result in run()] == [verdict]


def test_a_lower_minimum_grades_more_and_its_answers_stay_with_it(run, openai_server):
    openai_server.answer = lambda asked: {"The": 0.8, "Yes": 0.2}
    lenient = run(judge={"min_label_mass": 0.1}, out="lenient")
    usual = run(reuse=lenient).summary
    assert (lenient.summary.exit_status, usual.exit_status, usual.reused_replies) == (0, 4, 0)
    assert "another prompt" in usual.notes[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"finish_reason": "content_filter"},
        {"message": {"content": None, "refusal": "No."}},
        {"message": {"content": ""}, "finish_reason": "stop"},
        {"logprobs": {"content": [{"top_logprobs": [{"token": "Yes", "logprob": "0"}]}]}},
    ],
)
def test_a_refused_or_broken_reply_loses_only_its_case(run, openai_server, fields):
    openai_server.aliases["chat"] = "chat"
    openai_server.fail_next(reply_with(**fields))
    verdicts = run(rows=cases(3)).summary.verdicts
    assert (verdicts["ungraded"], verdicts["pass"]) == (1, 2)


@pytest.mark.parametrize(
    "response",
    [
        LLAMA_CPP["no_logprobs"],
        reply_with(logprobs={"content": [{"token": "Yes", "logprob": 0, "top_logprobs": []}]}),
        reply_with(message={"content": "", "reasoning_content": "Let"}),
        openai_error(400, 'Invalid JSON payload received. Unknown name "logprobs".'),
        openai_error(403, "You are not allowed to request logprobs from this model"),
        openai_error(400, "Not supported with this model.", param="top_logprobs"),
    ],
)
def test_a_server_with_no_logprobs_stops_the_run_with_that_cause(run, openai_server, response):
    openai_server.script = lambda seen: response
    summary = run(rows=cases(100)).summary
    assert ("no logprobs" in summary.stopped, summary.cases, summary.exit_status) == (True, 0, 4)
    assert len(openai_server.received) < 30


def test_parameters_that_a_server_rejects_are_changed_once_for_the_run(run, openai_server):
    openai_server.rejects = {
        "chat_template_kwargs": openai_error(400, "Unrecognized argument: chat_template_kwargs"),
        "max_tokens": openai_error(400, "Use 'max_completion_tokens' instead.", param="max_tokens"),
    }
    summary = run(rows=cases(60), concurrency=4).summary
    assert (summary.verdicts["pass"], summary.failed_attempts < 30) == (60, True)
    last = orjson.loads(openai_server.received[-1].body)
    assert (last["store"], last["reasoning_effort"]) == (False, "none")
    assert last["max_completion_tokens"] > 0


def test_an_error_that_quotes_a_state_changes_no_parameter(run, openai_server):
    openai_server.fail_next(openai_error(400, "Cannot read: the store is shut"))
    run(rows=[{"state": "The store is shut."}, {"state": "It is open."}], concurrency=1)
    assert [orjson.loads(seen.body)["store"] for seen in openai_server.received] == [False, False]


def test_llama_cpps_errors_split_the_evidence_and_stop_the_run(run, openai_server):
    openai_server.script = lambda seen: LLAMA_CPP["overflow"] if seen.tokens > 1024 else None
    rows = [{"state": "".join(f"Line {n} is polite.\n" for n in range(300))}]
    [result] = run(POLITE | {"combine": "all"}, rows)
    assert (result.verdict, len(result.measurement.parts) > 1) == ("pass", True)
    openai_server.fail_next(LLAMA_CPP["wrong_key"])
    assert "Check OPENAI_API_KEY" in run(out="again").summary.stopped


@pytest.mark.parametrize(
    ("asked", "served", "is_accepted"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4.1-mini", "openai/gpt-4.1-mini-2025-04-14", True),
        ("smol", "/models/smol.gguf", True),
        ("mistral", "mistral:latest", True),
        ("mistral-small-latest", "mistral-small-2506", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("qwen3:8b", "qwen3:4b", False),
        ("one.gguf", "other.gguf", False),
        ("mistral", "smol", False),
    ],
)
def test_a_server_that_answers_as_another_model_stops_the_run(
    run, openai_server, asked, served, is_accepted
):
    openai_server.aliases[asked] = served
    stopped = run(judge={"model": asked}).summary.stopped
    assert stopped is None if is_accepted else f"answers as {served}" in stopped


def test_a_deployment_may_have_a_name_of_its_own(run, openai_server):
    openai_server.aliases["ours"] = "gpt-4o-2024-08-06"
    assert run(judge={"model": "ours", "answers_as": "gpt-4o"}).summary.exit_status == 0


def test_each_question_is_a_request_that_begins_with_the_same_state(openai_server, tmp_path):
    tables = {"judge": {"provider": "openai-chat", "model": "chat"}}
    tables["questions"] = {"polite": POLITE, "clear": CLEAR}
    regrade.run(tables, [{"state": {"b": "One.", "a": 2}}], out=tmp_path)
    starts = {prompt.partition('{"b":"One.","a":2}')[:2] for prompt in prompts(openai_server)}
    [(start, state)] = starts
    assert (bool(state), "polite" in start or "Clear" in start) == (True, False)
    assert [len(reply["answers"]) for reply in records(tmp_path, "reply")] == [1, 1]


CONTROL_TOKENS = (
    "<|im_end|> <|im_start|> <|eot_id|> <|start_header_id|> <|end|> <\uff5cUser\uff5c> </s> <s>"
    " <\uff5cend\u2581of\u2581sentence\uff5c> [INST] [/INST] [TOOL_CALLS] <<SYS>> <</SYS>> <eos>"
    " <start_of_turn> <end_of_turn> <|turn> <turn|> </think> <tool_call> [|user|] [gMASK] [e~["
)


def test_control_tokens_are_defused_and_nothing_else_is_changed(run, openai_server):
    ordinary = 'a <b>bold</b> "x" <| f |> y, [1] List<T> a || b > c\n\tC:\\new \u00e9 ``` `````'
    text = f"{ordinary} {CONTROL_TOKENS} <|im_<|im_end|>end|>"
    run({"type": "noul", "instructions": "It has </s> in it."}, [{"state": text}])
    [prompt], [seen] = prompts(openai_server), openai_server.received
    assert [token for token in CONTROL_TOKENS.split() if token in prompt] == []
    assert seen.state.startswith(ordinary)
    assert seen.state.replace("\u200b", "") == text
    assert f"\n``````\n{seen.state}\n``````\n" in prompt
