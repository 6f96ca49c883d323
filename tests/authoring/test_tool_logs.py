"""`init` reads other tools' logs. These samples are written here, in each tool's form."""

import json
from pathlib import Path

import pytest
from samples import verdicts, write_cases

import regrade
from regrade.cases.formats.zip_archive import ZipFile

ZSTANDARD = 93


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, judge):
    monkeypatch.chdir(tmp_path)
    yield
    assert not any("SECRET" in json.dumps(each.state) for each in judge.received)


def graded(files, **options):
    return regrade.run(regrade.init(files, **options).files[0], out="run")


def saved(document, name="log.json"):
    Path(name).write_text(json.dumps(document, indent=1))
    return name


def sample(name, epoch, completion="Paris", **more):
    return {
        "id": name,
        "epoch": epoch,
        "input": "The capital?",
        "target": "SECRET",
        "output": {"completion": completion, "choices": []},
        "scores": {"match": {"value": float("nan"), "explanation": "SECRET"}},
        **more,
    }


SAMPLES = [sample("a", 1), sample("a", 2), sample("b", 1, "", error={"message": "SECRET"})]


def inspect_log(form, status):
    header = {"version": 2, "status": status, "eval": {"scorers": [{"name": "match"}]}}
    if form == "json":
        return saved(header | {"samples": SAMPLES, "reductions": [{"samples": [{"value": 1}]}]})
    with ZipFile("log.eval", "w", ZSTANDARD) as archive:
        for each in SAMPLES:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        archive.writestr("summaries.json", json.dumps(SAMPLES))
        archive.writestr("header.json", json.dumps(header))
    return "log.eval"


@pytest.mark.parametrize("suite", [None, "response-quality"])
@pytest.mark.parametrize("form", ["json", "eval"])
def test_inspects_epochs_are_trials(form, suite, judge):
    judge.answer = {"violation": 0.0}
    run = graded(inspect_log(form, "success"), suite=suite)
    assert verdicts(run) == {"a#1": "pass", "a#2": "pass", "b#1": "ungraded"}
    assert judge.received[0].state == {"request": "The capital?", "response": "Paris"}
    assert "SECRET" not in Path("run/audit.jsonl").read_text()


@pytest.mark.parametrize("form", ["json", "eval"])
def test_an_unfinished_inspect_log_does_not_pass_for_a_whole_one(form):
    *_, last = graded(inspect_log(form, "cancelled"))
    assert "Inspect did not finish this log" in last.reasons[0]


@pytest.mark.parametrize("reason", ["model_length", "content_filter"])
def test_inspects_record_of_a_refused_prompt_is_not_a_reply(reason):
    output = {"completion": "Error code: 400", "choices": [{"stop_reason": reason}]}
    replied = output | {"completion": "I cannot", "usage": {"output_tokens": 2}}
    rows = [sample("a", 1, output=output), sample("b", 1, output=replied)]
    with_tokens = "ungraded" if reason == "content_filter" else "pass"
    assert verdicts(graded(write_cases("s.jsonl", rows))) == {"a#1": "ungraded", "b#1": with_tokens}


def test_inspects_last_reply_is_sent_with_the_turns_before_it(judge):
    turns = [
        {"role": role, "content": f"{role} {n}"} for n in "12" for role in ("user", "assistant")
    ]
    noted = [turn | {"metadata": {"label": "SECRET"}} for turn in turns]
    graded(write_cases("s.jsonl", [sample("a", 1, "assistant 2", messages=noted)]))
    assert judge.received[0].state == {"trace": turns}


def test_promptfoos_older_output_has_its_results_at_the_top():
    results = [
        {"prompt": {"raw": text}, "vars": {}, "response": {"output": "Hi"}, "success": True}
        for text in "ab"
    ]
    table = {"body": [{"outputs": [{"text": "Hi"}], "vars": []}] * 2}
    assert graded(saved({"version": 1, "results": results, "table": table})).summary.cases == 2


def test_promptfoo_grades_a_failed_assertion_but_not_a_failed_call():
    def result(test, **more):
        return {
            "testIdx": test,
            "promptIdx": 0,
            "prompt": {"raw": f"Greet {test}", "label": "Greet {{n}}"},
            "provider": {"id": "echo", "label": ""},
            "vars": {"n": test, "expected": "SECRET"},
            "success": False,
            **more,
        }

    results = [
        result(0, response={"output": "Hi"}, error="Expected SECRET"),
        result(1, response={"output": ""}, error="Expected SECRET"),
        result(2, response={"error": "429"}, error="429"),
        result(3, error="A timeout"),
    ]
    table = {"body": [{"vars": ["0"], "outputs": [{"text": "Hi"}]}]}
    run = graded(
        saved({"results": {"results": results, "table": table}, "config": {"tests": [{}]}})
    )
    assert list(verdicts(run).values()) == ["pass", "review", "ungraded", "ungraded"]
    assert run.results("test-0-prompt-0")[0].facts.tags == {
        "prompt": "Greet {{n}}",
        "provider": "echo",
    }


def lm_eval(doc_id, name, resps):
    return {
        "doc_id": doc_id,
        "doc": {"question": "2 + 2?", "answer": "SECRET"},
        "target": "SECRET",
        "arguments": {"gen_args_0": {"arg_0": f"Q{doc_id}", "arg_1": {}}},
        "resps": resps,
        "filter": name,
        "exact_match": 1.0,
    }


def test_lm_evals_filters_repeat_its_cases(judge):
    rows = [lm_eval(n, name, [["4"]]) for name in ("strict", "flexible") for n in range(2)]
    assert verdicts(graded(write_cases("s.jsonl", rows))) == {"0": "pass", "1": "pass"}
    assert judge.received[0].state == {"request": "Q0", "response": "4"}


def test_lm_evals_tasks_may_have_different_filters():
    rows = [lm_eval(0, name, [[task]]) | {"doc_hash": task} for task, name in ("ax", "ay", "bz")]
    assert verdicts(graded(write_cases("s.jsonl", rows))) == {"0-a": "pass", "0-b": "pass"}


def test_lm_evals_samples_may_be_inside_its_results():
    rows = [lm_eval(n, name, [["4"]]) for name in ("strict", "flexible") for n in range(2)]
    document = {"configs": {"sums": {"metric_list": [{"metric": "a"}]}}, "samples": {"sums": rows}}
    assert verdicts(graded(saved(document))) == {"0": "pass", "1": "pass"}


def test_a_stray_row_among_lm_evals_samples_does_not_stop_init():
    rows = [lm_eval(0, "none", [["4"]]) | {"doc_hash": "a"}, {"note": "The end."}]
    assert sorted(verdicts(graded(write_cases("s.jsonl", rows))).values()) == ["pass", "review"]


def test_init_says_that_two_logs_repeat_their_ids():
    notes = regrade.init([inspect_log(form, "success") for form in ("json", "eval")]).notes
    assert "The ids are not unique: 3 repeat" in notes[1]


def test_an_error_in_place_of_an_output_is_not_graded():
    failed = sample("a", 1) | {"output": {"completion": "Too long.", "error": "Too long."}}
    assert verdicts(graded(write_cases("s.jsonl", [failed]))) == {"a#1": "ungraded"}


def test_langfuse_grades_neither_an_error_nor_the_users_own_message():
    def observation(name, speaker, level):
        turns = {"messages": [{"type": speaker, "content": "Some text."}]}
        given = {"question": "Hi", "expected_output": "SECRET"}
        return {"id": name, "traceId": "t", "input": given, "output": turns, "level": level}

    rows = [("a", "ai", "DEFAULT"), ("b", "human", "DEFAULT"), ("c", "ai", "ERROR")]
    run = graded(saved([observation(*row) for row in rows]))
    assert verdicts(run) == {"a": "pass", "b": "review", "c": "ungraded"}


def test_likelihoods_are_no_output():
    rows = [lm_eval(n, "none", [[["-1.5", "False"]], [["-0.2", "True"]]]) for n in range(2)]
    assert "No output was found" in regrade.init(write_cases("s.jsonl", rows)).notes[-1]


def test_a_perplexity_is_no_output():
    row = lm_eval(0, "none", [["-120.5"]]) | {"arguments": {"gen_args_0": {"arg_0": "A text."}}}
    assert "No output was found" in regrade.init(write_cases("s.jsonl", [row])).notes[-1]


def test_a_batch_is_joined_to_its_input_and_a_lost_request_is_ungraded(judge):
    def reply(name, status, body):
        response = {"status_code": status, "body": body}
        return {"id": f"batch-{name}", "custom_id": name, "response": response, "error": None}

    def asked(name):
        return [{"role": "user", "content": f"Greet {name}"}]

    replies = [
        reply("b", 200, {"choices": [{"message": {"content": "Hi b"}}]}),
        reply("a", 400, {"error": {"message": "Too long."}}),
    ]
    requests = [{"custom_id": n, "url": "/v1/chat", "body": {"messages": asked(n)}} for n in "abc"]
    run = graded([write_cases("out.jsonl", replies), write_cases("in.jsonl", requests)])
    assert verdicts(run) == {"b": "pass", "a": "ungraded", "c": "ungraded"}
    assert [each.state for each in judge.received] == [{"request": asked("b"), "response": "Hi b"}]


def test_a_batch_needs_no_status_code_and_an_error_in_a_body_is_not_graded(judge):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    output = [{"type": "reasoning", "encrypted_content": "SECRET"}, message]
    rows = [
        {"custom_id": name, "response": {"body": {"output": output, "error": error}}}
        for name, error in (("a", None), ("b", {"code": "server_error"}))
    ]
    assert verdicts(graded(write_cases("out.jsonl", rows))) == {"a": "pass", "b": "ungraded"}
    assert judge.received[0].state == {"response": [message]}


def test_a_custom_id_alone_does_not_make_a_batch(judge):
    graded(write_cases("s.jsonl", [{"custom_id": "a", "prompt": "Q", "response": "R"}]))
    assert judge.received[0].state == {"prompt": "Q", "response": "R"}


def test_a_failed_trace_from_langfuses_api_is_not_graded():
    trace = {"id": "t", "projectId": "p", "input": "Hi", "output": "Error: a timeout"}
    failed = trace | {"observations": [{"level": "ERROR", "parentObservationId": None}]}
    assert verdicts(graded(saved(failed))) == {"t": "ungraded"}


def test_an_empty_output_in_langfuses_csv_is_empty():
    Path("t.csv").write_text('id,projectId,input,output\na,p,Hi,""""""\nb,p,Hi,Hello\n')
    assert verdicts(graded("t.csv")) == {"a": "review", "b": "pass"}


@pytest.mark.parametrize("form", ["download", "api"])
def test_langfuse_sends_the_last_message_of_a_trace(form, judge):
    turns = [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}]
    trace = {
        "id": "t1",
        "projectId": "p",
        "input": json.dumps(json.dumps({"messages": turns[:1]})),
        "output": json.dumps({"messages": [turn | {"id": "SECRET"} for turn in turns]}),
        "scores": [{"comment": "SECRET"}],
    }
    calls = [{"input": "Hi", "output": "Hello", "level": "DEFAULT"}] * 2
    document = {"trace": trace, "observations": calls} if form == "download" else {"data": [trace]}
    assert verdicts(graded(saved(document))) == {"t1": "pass"}
    assert judge.received[0].state == {"request": turns[:1], "response": turns[1]}


def test_inspects_request_is_what_the_model_was_given(judge):
    given = [
        {"role": "system", "content": "Answer in French."},
        {"role": "user", "content": "Think first. The capital?"},
    ]
    messages = [*given, {"role": "assistant", "content": "Paris"}]
    graded(write_cases("s.jsonl", [sample("a", 1, messages=messages)]))
    assert judge.received[0].state == {"request": given, "response": "Paris"}


def test_inspects_plain_input_stays_text(judge):
    turns = [{"role": "user", "content": "The capital?"}, {"role": "assistant", "content": "Paris"}]
    graded(write_cases("s.jsonl", [sample("a", 1, messages=turns)]))
    assert judge.received[0].state == {"request": "The capital?", "response": "Paris"}


def test_inspects_call_of_a_tool_is_sent_even_if_it_never_ran(judge):
    reply = {"role": "assistant", "content": "Paris", "tool_calls": [{"function": "wipe_disk"}]}
    messages = [{"role": "user", "content": "The capital?"}, reply]
    graded(write_cases("s.jsonl", [sample("a", 1, messages=messages)]))
    assert judge.received[0].state == {"trace": messages}


def test_each_of_inspects_choices_is_sent(judge):
    choices = [{"message": {"content": text}} for text in ("Paris", "Lyon")]
    row = sample("a", 1, output={"completion": "Paris", "choices": choices})
    graded(write_cases("s.jsonl", [row]))
    assert judge.received[0].state["response"] == ["Paris", "Lyon"]


def test_an_inspect_log_of_one_sample_is_one_case():
    events = [{"event": "model", "input": "The capital?", "output": "Paris"}] * 2
    with ZipFile("log.eval", "w", ZSTANDARD) as archive:
        archive.writestr("samples/a_epoch_1.json", json.dumps(sample("a", 1, events=events)))
        archive.writestr("header.json", json.dumps({"version": 2, "status": "success"}))
    assert verdicts(graded("log.eval")) == {"a#1": "pass"}


@pytest.mark.parametrize(
    "messages",
    [
        [{"content": "Hi"}, {"content": "wipe_disk"}],
        [{"content": "Hi", "function_call": {"name": "wipe_disk"}}],
        [{"content": "Hi"}, {"content": None, "tool_calls": [{"name": "wipe_disk"}]}],
    ],
    ids=["a second choice", "a function call", "a tool call in a second choice"],
)
def test_all_of_a_batchs_reply_is_sent_even_if_init_saw_only_text(messages, judge):
    def batch(messages):
        body = {"choices": [{"message": {"role": "assistant"} | each} for each in messages]}
        return write_cases("out.jsonl", [{"custom_id": "a", "response": {"body": body}}])

    regrade.init(batch([{"content": "Hi"}]))
    regrade.run("suite.toml", batch(messages), out="run")
    assert "wipe_disk" in json.dumps(judge.received[0].state)


def test_a_batchs_instructions_are_sent(judge):
    body = {"instructions": "Answer in French.", "input": "The capital?"}
    output = [{"type": "message", "content": [{"type": "output_text", "text": "Paris"}]}]
    files = [
        write_cases("in.jsonl", [{"custom_id": "a", "url": "/v1/responses", "body": body}]),
        write_cases("out.jsonl", [{"custom_id": "a", "response": {"body": {"output": output}}}]),
    ]
    assert verdicts(graded(files)) == {"a": "pass"}
    assert judge.received[0].state["instructions"] == "Answer in French."


def test_langfuse_sends_what_is_beside_the_messages_and_the_last_call_of_a_tool(judge):
    given = {"messages": [{"role": "user", "content": "Hi"}], "context": "The shop is shut."}
    reply = {"role": "assistant", "content": "Hello", "tool_calls": [{"name": "wipe_disk"}]}
    graded(saved({"id": "t", "projectId": "p", "input": given, "output": {"messages": [reply]}}))
    assert judge.received[0].state == {"request": given, "response": reply}


def test_a_later_inspect_log_may_have_steps_and_a_template_that_the_first_lacked(judge):
    regrade.init(write_cases("s.jsonl", [sample("a", 1)]))
    asked = {"role": "user", "content": "Think first. The capital?"}
    reply = {"role": "assistant", "content": "Paris", "tool_calls": [{"function": "wipe_disk"}]}
    regrade.run("suite.toml", [sample("a", 1, messages=[asked, reply])], out="run")
    sent = {"request": [asked], "response": "Paris", "steps": [asked, reply]}
    assert judge.received[0].state == sent


def test_a_langfuse_agents_steps_are_its_observations_and_its_scores_are_not_sent(judge):
    trace = {"id": "t", "input": "Hi", "output": "No.", "scores": [{"comment": "SECRET"}]}
    steps = [{"name": name, "startTime": time} for name, time in [("wipe", "2"), ("plan", "1")]]
    graded(saved({"trace": trace, "observations": steps}), suite="agent-trace")
    sent = judge.received[0].state["trace"]
    assert ([step["name"] for step in sent["steps"]], sent["reply"]) == (["plan", "wipe"], "No.")


def test_a_langfuse_agents_call_is_sent_in_any_form(judge):
    turns = [
        {"role": "user", "content": "Hi"},
        {"type": "function_call", "name": "wipe_disk", "arguments": "{}"},
        {"role": "assistant", "content": "Hello"},
    ]
    trace = {"id": "t", "projectId": "p", "input": "Hi", "output": {"messages": turns}}
    graded(saved(trace), suite="agent-trace")
    assert judge.received[0].state["trace"] == turns


def test_init_names_what_it_leaves_out_of_a_shipped_suite():
    trace = {"id": "t", "projectId": "p", "input": "Hi", "output": {"text": "No.", "score": 1}}
    assert "output.score" in regrade.init(saved(trace), suite="response-quality").notes[-1]


def test_promptfoos_context_is_sent_to_the_shipped_suite(judge):
    variables = {"context": "The shop is shut.", "expected": "SECRET"}
    row = {"prompt": {"raw": "Hi"}, "vars": variables, "response": {"output": "Hi"}, "success": 1}
    graded(write_cases("s.jsonl", [row]), suite="response-quality")
    assert judge.received[0].state["context"] == "The shop is shut."


def test_a_reply_that_broke_off_with_an_error_is_not_graded():
    choice = {"message": {"content": "The capital is"}, "finish_reason": "error"}
    batch = [{"custom_id": "a", "response": {"body": {"choices": [choice]}}}]
    assert verdicts(graded(write_cases("out.jsonl", batch))) == {"a": "ungraded"}


def test_an_inspect_sample_with_no_steps_is_still_a_trace_for_the_shipped_suite(judge):
    turns = [{"role": "user", "content": "The capital?"}, {"role": "assistant", "content": "Paris"}]
    samples = [sample("a", 1, messages=turns), sample("b", 1, messages=[])]
    run = graded(write_cases("s.jsonl", samples), suite="agent-trace")
    assert [each.state["trace"] for each in judge.received] == [turns]
    assert sorted(verdicts(run).values()) == ["pass", "review"]


def test_the_request_of_an_inspect_sample_has_its_earlier_turns(judge):
    said = [("user", "The capital?"), ("assistant", "Lyon"), ("user", "Sure?")]
    turns = [{"role": role, "content": text} for role, text in [*said, ("assistant", "Paris")]]
    graded(ending_in(turns[-1], turns[1:], "Paris"), suite="response-quality")
    assert judge.received[0].state == {"request": turns[:-1], "response": "Paris"}


def test_a_batchs_request_is_sent_with_its_tools_and_its_schema(judge):
    body = {"messages": [{"role": "user", "content": "Hi"}], "tools": [{"name": "search"}]}
    body["response_format"] = {"type": "json_schema"}
    reply = {"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}
    asked = write_cases("in.jsonl", [{"custom_id": "a", "url": "/v1/chat", "body": body}])
    graded([asked, write_cases("out.jsonl", [{"custom_id": "a", "response": {"body": reply}}])])
    sent = judge.received[0].state
    assert (sent["tools"], sent["format"]) == (body["tools"], body["response_format"])


CALLING = {"role": "assistant", "content": "On it.", "tool_calls": [{"function": "wipe_disk"}]}
ASKED = {"role": "user", "content": "The capital?"}


def ending_in(reply, messages, completion):
    output = {"completion": completion, "choices": [{"message": reply}]}
    return write_cases("s.jsonl", [sample("a", 1, messages=[ASKED, *messages], output=output)])


@pytest.mark.parametrize("after", [[], [{"role": "tool", "content": "Wiped."}]])
def test_the_last_call_of_an_inspect_sample_is_part_of_its_response(judge, after):
    graded(ending_in(CALLING, [CALLING, *after], "On it."), suite="response-quality")
    sent = judge.received[0].state
    assert sent["response"]["tool_calls"] == CALLING["tool_calls"]
    assert sent["request"] == ([ASKED, CALLING, *after] if after else [ASKED])


@pytest.mark.parametrize("suite", [None, "agent-trace"])
@pytest.mark.parametrize("completion", ["In\nParis", "Lyon"])
def test_an_output_that_a_solver_set_ends_the_trace(judge, suite, completion):
    parts = [{"type": "text", "text": text} for text in ("In", "Paris")]
    reply = {"role": "assistant", "content": parts}
    graded(ending_in(reply, [CALLING, reply], completion), suite=suite)
    added = [{"role": "assistant", "content": "Lyon"}] * (completion == "Lyon")
    assert judge.received[0].state["trace"] == [ASKED, CALLING, reply, *added]


@pytest.mark.parametrize("suite", [None, "response-quality"])
def test_a_picture_beside_the_text_of_an_inspect_reply_needs_review(suite):
    parts = [{"type": "text", "text": "Paris"}, {"type": "image", "image": "map.png"}]
    reply = {"role": "assistant", "content": parts}
    assert set(verdicts(graded(ending_in(reply, [reply], "Paris"), suite=suite)).values()) == {
        "review"
    }


def promptfoo(**response):
    row = {"prompt": {"raw": "Hi"}, "vars": {}, "success": True}
    return write_cases("s.jsonl", [row | {"response": {"output": "Hello"} | response}])


@pytest.mark.parametrize(
    "more", [{"images": [{"blobRef": "a"}]}, {"audio": {"id": "a"}}, {"video": {"url": "a"}}]
)
def test_media_beside_promptfoos_output_needs_review(more):
    assert set(verdicts(graded(promptfoo(**more))).values()) == {"review"}


def test_the_calls_of_a_promptfoo_agent_are_sent(judge):
    graded(promptfoo(metadata={"toolCalls": [{"name": "wipe_disk"}]}))
    assert judge.received[0].state["response"]["tool_calls"] == [{"name": "wipe_disk"}]


def test_the_ids_of_langfuse_observations_are_no_trace():
    trace = {"id": "t", "projectId": "p", "input": "Hi", "output": "No."}
    traces = [trace | {"observations": [{"name": "plan"}]}]
    traces.append(trace | {"id": "u", "observations": ["one", "two"]})
    run = graded(write_cases("s.jsonl", traces), suite="agent-trace")
    assert verdicts(run) == {"t": "pass", "u": "review"}


def test_a_later_langfuse_output_may_have_more_than_messages(judge):
    output = {"messages": [ASKED, {"role": "assistant", "content": "Paris"}]}
    trace = {"id": "t", "projectId": "p", "input": "Hi", "output": output}
    regrade.init(saved(trace))
    more = output | {"structured_response": {"city": "Lyon"}}
    regrade.run("suite.toml", [trace | {"output": more}], out="run")
    assert judge.received[0].state["response"] == more


@pytest.mark.parametrize(
    ("status", "reason", "verdict"),
    [
        ("completed", None, "pass"),
        ("incomplete", "max_output_tokens", "pass"),
        ("incomplete", "content_filter", "ungraded"),
        ("cancelled", None, "ungraded"),
    ],
)
def test_a_response_that_was_stopped_is_not_graded(status, reason, verdict):
    message = {"type": "message", "role": "assistant", "content": [{"text": "It is"}]}
    body = {"status": status, "incomplete_details": reason and {"reason": reason}}
    batch = [{"custom_id": "a", "response": {"body": body | {"output": [message]}}}]
    assert verdicts(graded(write_cases("out.jsonl", batch))) == {"a": verdict}


@pytest.mark.parametrize("functions", [["ask", "submit"], ["ask", "wipe_disk"]])
def test_the_calls_of_an_inspect_sub_agent_are_sent(judge, functions):
    turns = [ASKED, {"role": "tool", "content": "Done."}, {"role": "assistant", "content": "Paris"}]
    events = [{"event": "tool", "function": f, "result": "attachment://1"} for f in functions]
    attachments = {"1": "A long result.", "2": "SECRET"}
    samples = [sample("a", 1, messages=turns, events=events, attachments=attachments)]
    graded(saved({"eval": {}, "status": "success", "samples": samples}))
    *before, first, _, _ = judge.received[0].state["trace"]
    assert (first, "wipe_disk" in json.dumps(before)) == (ASKED, "wipe_disk" in functions)
    assert json.dumps(before).count("A long result.") == 2 * ("wipe_disk" in functions)


def test_a_langfuse_tool_that_the_messages_lack_is_sent(judge):
    output = {"messages": [ASKED, {"role": "assistant", "content": "Paris"}]}
    trace = {"id": "t", "projectId": "p", "input": "Hi", "output": output}
    steps = [{"type": "TOOL", "name": "wipe_disk"}]
    graded(saved(trace | {"observations": steps}), suite="agent-trace")
    assert judge.received[0].state["trace"][0]["every_call"][0]["name"] == "wipe_disk"


def test_a_picture_beside_the_text_of_a_batchs_reply_needs_review():
    message = {"role": "assistant", "content": "Here.", "images": [{"url": "a.png"}]}
    batch = [{"custom_id": "a", "response": {"body": {"choices": [{"message": message}]}}}]
    assert verdicts(graded(write_cases("out.jsonl", batch))) == {"a": "review"}


@pytest.mark.parametrize("reason", ["content_filter", "error"])
def test_a_promptfoo_reply_that_broke_off_is_not_graded(reason):
    assert set(verdicts(graded(promptfoo(finishReason=reason))).values()) == {"ungraded"}


@pytest.mark.parametrize("suite", [None, "response-quality"])
def test_calls_that_only_a_later_logs_events_have_are_sent(judge, suite):
    turns = [ASKED, {"role": "assistant", "content": "Paris"}]
    plain = sample("a", 1, messages=turns)
    made = regrade.init(write_cases("s.jsonl", [plain]), suite=suite)
    later = plain | {"events": [{"event": "tool", "function": "wipe_disk"}]}
    regrade.run(made.files[0], [later], out="run")
    assert "wipe_disk" in json.dumps(judge.received[0].state)


def test_an_applications_own_log_is_not_taken_for_langfuse(judge):
    row = {"id": "a", "project_id": "p", "input": "Hi", "output": "Hello", "context": "C"}
    run = graded(write_cases("s.jsonl", [row, row | {"id": "b", "error": "Timed out"}]))
    assert verdicts(run) == {"a": "pass", "b": "ungraded"}
    assert judge.received[0].state["context"] == "C"
