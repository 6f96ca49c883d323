import json

import pytest

from regrade.core.evidence import is_empty, is_empty_field

SILENT = {"role": "assistant", "content": None}
CALL = {"id": "c1", "type": "function", "function": {"name": "book", "arguments": "{}"}}


def replies(text):
    """The ways in which providers and libraries wrap a reply."""
    message = {"role": "assistant", "content": text, "refusal": None, "name": "Help desk"}
    output = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    output["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    parts = {"role": "model", "parts": [{"text": text, "thoughtSignature": "abc"}]}
    return [
        message,
        [message, SILENT],
        message | {"trace_ref": "r-1", "latency": 0.2, "created_at": "2025-01-01 10:00"},
        [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}],
        {"role": "assistant", "content": [{"type": "text", "text": text}], "usage": {"n": 3}},
        {"id": "x", "choices": [{"index": 0, "message": message, "finish_reason": "length"}]},
        {"object": "text_completion", "choices": [{"text": text, "finish_reason": "stop"}]},
        {"object": "response", "output": [{"type": "reasoning", "id": "r", "summary": []}, output]}
        | {"instructions": "Be kind.", "text": {"format": {"type": "text"}}, "top_p": 1},
        {"candidates": [{"content": parts, "finishReason": "SAFETY"}], "modelVersion": "g"},
        {"model": "llama", "message": message, "done": True},
        {"type": "ai", "content": text, "response_metadata": {"note": "cut short"}},
    ]


@pytest.mark.parametrize("reply", [*replies(None), *replies(" \n"), {"role": "assistant"}])
def test_a_message_that_says_nothing_is_empty(reply):
    assert is_empty(reply)


@pytest.mark.parametrize(
    "evidence",
    [
        *replies("4"),
        SILENT | {"tool_calls": [CALL]},
        SILENT | {"refusal": "No."},
        SILENT | {"audio": {"id": "a1"}},
        SILENT | {"parsed": {"count": 0}},
        {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": [CALL]}},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "now", "input": {}}]},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]},
        {"role": "model", "parts": [{"functionCall": {"name": "now"}}]},
        {"role": "admin", "name": "root"},
        {"id": 1, "question": "2+2", "choices": []},
        {"type": "text", "name": "email"},
        {"job": "Cook", "candidates": []},
        0,
        False,
    ],
)
def test_any_real_content_is_evidence(evidence):
    assert not is_empty(evidence)


@pytest.mark.parametrize(
    "reply",
    [
        *("\u200b", " \ufeff\u2060\n", "\0", "\u3164", "\ufe0f", *replies("\u200b")),
        {"text": "", "tokens": 0},
        {"content": None, "model": "m", "timing": {"ms": 12.5}, "cached": False},
    ],
)
def test_a_reply_with_nothing_to_see_is_empty(reply):
    assert is_empty_field("response", reply)


@pytest.mark.parametrize(
    "reply",
    [
        *(0, False, "0", "\u200bHi", " .", "\u2764\ufe0f", "\u662f", {"count": 0}),
        {"text": "Hi", "tokens": 0},
        {"text": 0, "tokens": 1},
        {"text": "", "answer": False},
        {"text": "", "label": "spam"},
    ],
)
def test_a_short_or_structured_reply_is_evidence(reply):
    assert not is_empty_field("response", reply)


USER = {"role": "user", "content": "Cancel my order."}
THOUGHT = "Let me think."


def wrapped(text):
    """Replies with this text, and with other words in them that are not the reply."""
    said = {"role": "assistant", "content": text}
    bedrock = [{"reasoningContent": {"reasoningText": {"text": THOUGHT}}}, {"text": text}]
    langchain = [{"type": "human", "content": "Cancel it."}, {"type": "ai", "content": text}]
    parts = [{"type": "step-start"}, {"type": "text", "text": text, "state": "done"}]
    return [
        langchain,
        {"messages": langchain, "thread_id": "t1"},
        [{"lc": 1, "type": "constructor", "id": ["Message"], "kwargs": m} for m in langchain],
        langchain[1] | {"additional_kwargs": {"reasoning_content": THOUGHT}},
        {"model": "llama", "response": text, "done_reason": "length", "context": [1, 2]},
        [{"from": "human", "value": "Cancel it."}, {"from": "gpt", "value": text}],
        [{"source": "planner", "content": "Do it."}, {"source": "writer", "content": text}],
        {"source": "writer", "content": text, "type": "TextMessage"},
        {"id": "1", "role": "assistant", "parts": parts},
        {"output": {"message": said | {"content": bedrock}}, "stopReason": "max_tokens"},
        said | {"reasoning_details": [{"type": "reasoning.text", "text": THOUGHT}]},
        [USER, said | {"content": "Let me look."}, {"role": "tool", "content": "ok"}, said],
        [USER | {"role": "User"}, said | {"role": "Assistant"}],
        {"input": "Cancel my order.", "output": text},
        {"reasoning": THOUGHT, "answer": text},
        [{"generated_text": text}],
        {"results": [{"outputText": text, "completionReason": "LENGTH"}], "inputTextTokenCount": 3},
        {"parts": [{"part_kind": "text", "content": text}], "kind": "response"},
        {"answer": text, "sources": ["The first page."]},
        f"{THOUGHT}</think>{text or ''}",
        f"<think>{THOUGHT}</think>\n{text or ''}",
        json.dumps([{"type": "text", "text": text}]),
        repr(said),
    ]


@pytest.mark.parametrize("text", [None, "", "4"])
def test_a_reply_is_evidence_only_if_it_has_text_of_its_own(text):
    assert [
        reply for reply in wrapped(text) if is_empty_field("response", reply) == bool(text)
    ] == []


@pytest.mark.parametrize(
    "turns", [USER, [USER], [USER, SILENT | {"content": "Which one?"}, USER], f"<think>{THOUGHT}"]
)
def test_a_conversation_that_does_not_end_in_a_reply_has_none(turns):
    assert is_empty_field("response", turns)
    assert not is_empty_field("request", turns)


@pytest.mark.parametrize(
    "reply",
    [
        *replies("4"),
        [USER, SILENT | {"tool_calls": [CALL]}],
        [{"role": "user", "name": "a"}, {"role": "admin", "name": "b"}],
        {"reasoning": THOUGHT, "score": 3},
        {"type": "refund"},
        {"total": 30, "lines": [{"text": "", "amount": 30}], "currency": "EUR"},
        {"model": "Civic", "year": 2020, "notes": [], "id": 1},
        {"type": "refund", "amount": 30, "error_message": None},
        {"answer": "B", "explanation_text": ""},
        "<p>Done</p>",
        {"answer": "", "explanation": "The text does not say."},
        '{"answer": "", "explanation": "The text does not say."}',
        "data: 3 rows were read",
        "x=1",
        pytest.param("x='" + "\\'" * 50_000, id="a long quote that is not closed"),
        {"message": "Which one?", "choices": []},
        "Point(x=0, y=None)",
    ],
)
def test_a_call_or_a_record_is_a_reply(reply):
    assert not is_empty_field("response", reply)


def test_a_trace_needs_a_step_by_the_agent():
    call = SILENT | {"tool_calls": [CALL]}
    assert all(is_empty_field("trace", trace) for trace in (12, 0, [USER, SILENT]))
    assert not any(is_empty_field("trace", trace) for trace in ("Done", [USER, call, USER], ["ls"]))


@pytest.mark.parametrize(
    ("name", "empty", "filled"),
    [
        (
            "response",
            {"error": {"message": "Too many requests."}},
            {"error": "Late.", "text": "Hi"},
        ),
        ("response", {"error": {"message": "No."}, "provider": "A b"}, {"detail": "a", "n": "b"}),
        ("response", {"text": "", "status": "error"}, {"error": None, "label": "spam"}),
        ("response", {"object": "error", "message": "Too long."}, {"error": "a b", "fix": "a c"}),
        ("response", {"statusCode": 429, "message": "Slow down."}, {"code": 404, "city": "Rome"}),
        ("response", {"Error": {"Code": "Throttling"}}, {"error": False, "message": "Hello there"}),
        (
            "response",
            "AIMessage(content='', id='1')",
            "AIMessage(content='', tool_calls=[{'a': 1}])",
        ),
        ("response", "[TextBlock(citations=None, text='', type='text')]", "f(content=None)"),
        ("trace", {"error": "timeout"}, {"error": "timeout", "steps": ["Searched"]}),
        ("response", '{"text": "", "tokens": 0}', '{"entities": []}'),
        ("response", '{"error": {"code": 429}}', "[]"),
        ("trace", '{"error": "timeout"}', '[{"role": "assistant", "content": "Hi"}]'),
        (
            "messages",
            '[{"role": "assistant", "content": null}]',
            [{"role": "user", "content": "Hi"}],
        ),
        ("response", {"raw": "", "agent": "writer"}, {"raw": "Hi", "agent": "writer"}),
        ("response", [["human", "Hi"], ["ai", ""]], [["human", "Hi"], ["ai", "Hello"]]),
        ("trace", [{"role": "user", "content": "Hi"}], [{"role": "tool", "content": "Done"}]),
        ("trace", "System: Be brief.\nUser: Hi", "User: Hi\nThought: greet\nAction: say()"),
        ("trace", "Error code: 429", "Error code: 429 was handled by a retry."),
        ("trace", [["Hi", None]], [["Hi", "Hello"]]),
        ("trace", [{"user": "Hi", "assistant": ""}], [{"user": "Hi", "assistant": "Hello"}]),
        ("trace", [{"type": "system", "subtype": "init"}, USER], [{"type": "system"}, {"ran": 1}]),
        ("response", {"statusCode": 500, "body": "Oops"}, {"statusCode": 200, "body": "Hello"}),
        ("response", *({"type": "result", "is_error": e, "cost": "a b"} for e in (True, False))),
        ("response", *({"_role": "assistant", "_content": [{"text": t}]} for t in ("", "Hi"))),
        (
            "response",
            {"role": "assistant", "blocks": [{"block_type": "thinking", "content": "Hm."}]},
            {"role": "assistant", "blocks": [{"block_type": "text", "text": "Hi"}]},
        ),
        ("trace", "0", "0 files were changed."),
        ("trace", [USER, {"error": "timeout"}], [USER, {"tool": "ls", "error": "timeout"}]),
        ("trace", {"spans": [], "trace_id": "t"}, {"spans": [{"name": "ls"}], "trace_id": "t"}),
        (
            "trace",
            *(
                [{"lc": 1, "type": "constructor", "id": ["lc", kind], "kwargs": {"content": "Hi"}}]
                for kind in ("HumanMessage", "AIMessage")
            ),
        ),
        ("response", {"error": "Late", "traceback": "x"}, {"traceback": "x", "fix": "Retry."}),
        ("response", {"exception": "TimeoutError"}, {"exception": None, "label": "spam"}),
        ("response", {"status": "error", "message": "No."}, {"status": "ok", "message": "Yes."}),
        ("response", {"errors": [{"message": "No"}], "data": None}, {"errors": ["A typo"]}),
        ("response", {"status": 500, "error": "Down", "path": "/"}, {"status": 200, "path": "/"}),
    ],
)
def test_an_error_or_a_question_alone_is_no_reply(name, empty, filled):
    assert is_empty_field(name, empty)
    assert not is_empty_field(name, filled)


@pytest.mark.parametrize("name", ["response", "prediction", "actual", "result"])
@pytest.mark.parametrize(
    ("text", "empty"),
    [
        ('{"role": "assistant", "content": null}', True),
        ("{'role': 'assistant', 'content': ''}", True),
        ("content='' additional_kwargs={'refusal': None} id='run-1' tool_calls=[]", True),
        ("content='' additional_kwargs={} tool_calls=[{'name': 'find'}]", False),
        ("content='' additional_kwargs={'function_call': {'name': 'find'}}", False),
        ("content='\\n\\n' additional_kwargs={}", True),
        ("ChatCompletion(choices=[Choice(message=Message(content=None, tool_calls=None))])", True),
        ("ChatCompletion(choices=[Choice(message=Message(content='Yes', refusal=None))])", False),
        ("Message(content=[TextBlock(text='', type='text'), TextBlock(text='Yes')])", False),
        ("Widget(title='', width=3)", False),
        ("content='Yes' additional_kwargs={}", False),
        ('{"role": "assistant", "content": "Yes"}', False),
    ],
)
def test_an_empty_message_as_text_is_empty_in_any_field(name, text, empty):
    assert is_empty_field(name, text) is empty


@pytest.mark.parametrize("word", ["None", "null", "undefined", "nan"])
def test_a_printed_null_is_no_reply_but_may_be_an_answer(word):
    assert is_empty_field("response", word)
    assert not is_empty_field("response", f"{word}.")
    assert not is_empty_field("final_answer", word)


@pytest.mark.parametrize("text", ["", "Done."])
def test_a_conversation_under_any_name_needs_a_reply(text):
    assert is_empty_field("chat", [USER, {"role": "assistant", "content": text}]) is not bool(text)
    assert not is_empty_field("chat", [USER])


def test_thinking_or_a_reason_for_stopping_is_no_reply():
    stopped = {"content": {"role": "model"}, "finishReason": "OTHER", "finishMessage": "It broke."}
    assert is_empty_field("response", {"candidates": [stopped]})
    assert is_empty_field("response", f"{THOUGHT}</think> ")


def events(*data):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in data) + "data: [DONE]\n"


def beside_other_fields(text):
    """Replies with this text, beside phrases under keys that no list could foresee."""
    said = {"role": "assistant", "content": text}
    choice = {"message": said, "finish_reason": "stop"}
    part = {"content": {"role": "model", "parts": [{"text": text}]}, "finish_reason": "STOP"}
    return [
        said | {"created": "2025-01-01 10:00:00", "agent": "Support bot"},
        {"provider": "Google AI Studio", "object": "chat.completion", "choices": [choice]},
        {"sdk_http_response": {"headers": {"server": "a b"}}, "candidates": [part]},
        {"response": text, "source_nodes": [{"node": {"text": "The first page."}}]},
        {"output": [said], "parallel_tool_calls": True, "max_tool_calls": 3},
        {"status": 200, "message": "All is well", "response": text},
        {"request_id": "r", "body": {"choices": [choice]}, "note": "Second try"},
        {"data": {"outputs": {"text": text}}, "workflow": "Help desk"},
        {"role": "assistant", "blocks": [{"block_type": "text", "text": text}]},
        {"bot_response": text, "provider": "Google AI Studio"},
    ]


def printed(text):
    """Replies with this text, in the forms that libraries print or send."""
    thinking = "ThinkingBlock(signature='x', thinking='Let me think.', type='thinking')"
    return [
        json.dumps({"response": text}),
        str(json.dumps({"role": "assistant", "content": text}).encode()),
        f"role='assistant' content={text!r} thinking='Let me see.' images=None tool_calls=None",
        f"model='llama' done=True message=Message(role='assistant', content={text!r})",
        f"Response(id='r', output=[ResponseOutputMessage(content=[Text(text={text!r})])])",
        f"[{thinking}, TextBlock(text={text!r}, type='text')]" if text else f"[{thinking}]",
        f"Prediction(\n    answer={text!r}\n)",
        'GenerateContentResponse(\n  candidates=[Candidate(content=Content(parts=[Part(text="""a\n'
        f'b""", thought=True), Part(text={text!r})]), '
        "finish_reason=<FinishReason.STOP: 'STOP'>)],"
        "\n  sdk_http_response=HttpResponse(headers=<dict len=11>)\n)",
        f"{{'messages': [HumanMessage(content='Hi there'), AIMessage(content={text!r})]}}",
        events({"choices": [{"delta": {"role": "assistant", "content": text}}]}),
        events(
            {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": None}},
            {"type": "message_stop"},
        ),
        ": keep-alive\n\n" + (events({"token": text}) if text else events()),
        "\n".join(json.dumps({"response": each, "done": not each}) for each in (text, "")),
        f"<think>a</think><think>b</think>{text}<|im_end|>",
        f"[THINK]{THOUGHT}[/THINK]{text}</s>",
    ]


@pytest.mark.parametrize("text", ["", "4", "It's <b>4</b> x=1"])
@pytest.mark.parametrize("forms", [beside_other_fields, printed])
def test_only_the_words_decide_whatever_is_beside_them(forms, text):
    assert [reply for reply in forms(text) if is_empty_field("response", reply) == bool(text)] == []


@pytest.mark.parametrize("text", [None, "Done."])
def test_a_trace_needs_a_step_whatever_is_beside_its_turns(text):
    turns = [USER, SILENT | {"content": text}]
    for trace in ({"id": "t", "messages": turns}, {"steps": [], "task": "Do it.", "output": text}):
        assert is_empty_field("trace", trace) is (text is None)
        assert is_empty_field("trace", json.dumps(trace)) is (text is None)


def test_a_trace_of_actions_needs_no_words():
    assert not is_empty_field("trace", [USER, SILENT | {"tool_calls": [CALL]}, SILENT])
    assert not is_empty_field("trace", {"steps": [{"command": "rm -r build", "output": ""}]})


@pytest.mark.parametrize("name", ["messages", "chat", ""])
def test_a_conversation_needs_its_last_reply(name):
    said = SILENT | {"content": "Which one?"}
    assert is_empty_field(name, [USER, said, USER, SILENT])
    assert not is_empty_field(name, [USER, SILENT, USER, said])
    assert not is_empty_field(name, [USER, said, USER])


@pytest.mark.parametrize(
    ("reply", "empty"),
    [
        ({"errorMessage": "Timed out", "errorType": "Timeout", "stackTrace": ["a"]}, True),
        ({"type": "expired"}, True),
        ({"generated_text": "", "details": {"finish_reason": "length"}}, True),
        ({"output": None, "exception": "TimeoutError: timed out"}, True),
        ({"answer": "", "citations": ["The manual"]}, True),
        ({"usageMetadata": {"promptTokenCount": 3}, "modelVersion": "g"}, True),
        ({"replies": [""], "meta": [{"model": "m"}]}, True),
        ("Error code: 429 - {'error': {'message': 'Slow down'}}", True),
        ({"statusCode": 200, "body": '{"choices": [{"message": {"content": null}}]}'}, True),
        ({"statusCode": 200, "body": '{"choices": [{"message": {"content": "Hi"}}]}'}, False),
        ({"error_count": 2}, False),
        ("Error code: 429 means that you sent too much.", False),
    ],
)
def test_a_failed_call_in_any_wrapping_is_no_reply(reply, empty):
    assert is_empty_field("response", reply) is empty


@pytest.mark.parametrize(
    "reply",
    [
        {"status": "ok", "message": None, "data": {"id": 3}},
        {"sql": "SELECT 1", "result": []},
        {"answer": None, "reason": "It is not in the context."},
        {"role": "assistant", "tool_name": "ls", "tool_input": {"path": "."}},
    ],
)
def test_a_record_with_data_beside_an_empty_slot_is_a_reply(reply):
    assert not is_empty_field("response", reply)


def raw(text):
    """A model's raw output with this final text, in the templates of several families."""
    analysis = f"<|channel|>analysis<|message|>{THOUGHT}<|end|>"
    return [
        f"{analysis}<|start|>assistant<|channel|>final<|message|>{text}<|return|>",
        f"<|start|>assistant{analysis}{text}",
        f"analysisWe need to add.assistantfinal{text}",
        f"<|channel>thought\n{THOUGHT}<channel|>{text}",
        f"<thought>{THOUGHT}</thought>{text}",
        f"<Thinking>{THOUGHT}</Thinking>\n<answer>\n{text}</answer>",
        f"<seed:think>{THOUGHT}</seed:think>{text}",
        f"\u25c1think\u25b7{THOUGHT}\u25c1/think\u25b7{text}",
        f"<|START_THINKING|>{THOUGHT}<|END_THINKING|><|START_RESPONSE|>{text}<|END_RESPONSE|>",
        f"<|begin_of_thought|>{THOUGHT}<|end_of_thought|><|begin_of_solution|>{text}",
        f"{text}<think>{THOUGHT}</think>",
        f"{text}<|endoftext|>",
        f"<pad> {text}</s><pad>",
        f"{text}<\uff5cend\u2581of\u2581sentence\uff5c>",
        f"<|start_header_id|>assistant<|end_header_id|>\n\n{text}<|eot_id|>",
        f"```json\n{text}\n```",
        *transcripts(text),
    ]


def transcripts(text):
    return [
        f"Assistant: {text}",
        f"User: Add 2 and 2.\nAssistant: {text}",
        f"Call 17\r\nCustomer: Hi\r\nAgent: Hello\r\nCustomer: Add them.\r\nAgent: {text}\r\n",
        f"**User:** Add them.\n\n**Assistant:** {text}",
        f"[user] Add them.\n[assistant] {text}",
        f"Do this.\n\n### Instruction:\nAdd them.\n\n### Response:\n{text}",
        f"user\nAdd them.\nassistant\n{text}",
        f"Human: Add them.\n\nAssistant: <think>{THOUGHT}</think>{text}",
        f"<|im_start|>user\nAdd them.<|im_end|>\n<|im_start|>assistant\n{text}",
        f"<s>[INST] Add them. [/INST] {text}</s>",
    ]


@pytest.mark.parametrize("text", ["", "4", "It is:", "<b>4</b>"])
def test_raw_text_is_a_reply_only_if_it_has_final_words(text):
    forms = [*raw(text), *(SILENT | {"content": each} for each in raw(text))]
    assert [reply for reply in forms if is_empty_field("response", reply) == bool(text)] == []


@pytest.mark.parametrize("text", ["", "4"])
@pytest.mark.parametrize("name", ["transcript", "trace", "chat", ""])
def test_a_transcript_in_plain_text_needs_its_last_reply(name, text):
    assert [each for each in transcripts(text) if is_empty_field(name, each) == bool(text)] == []
    assert not any(is_empty_field("prompt", each) for each in transcripts(text))


@pytest.mark.parametrize(
    "reply",
    [
        *("<br>", "<B>", "[A]", "[[B]]", "<yes/>", '<img src="a.png">', "Assistant", "Model"),
        *("[]", "{}", "[0]", "N/A", "Make: Honda\nModel:", "[Reasoning] It is even. [Answer] 4"),
        *("```4```", "analysisResult = run()", "<analysis>Sales rose.</analysis>"),
        *("Customer: Hi\nAgent: Hello\nCustomer: Bye", "Answer: None", "<endpoint>", "[None, 1]"),
        *('{"max_tokens": 300}', '{"timeout_ms": 300, "host": "a", "proxy": null}'),
        "<|channel|>commentary to=functions.book <|constrain|>json<|message|>{}<|call|>",
        "<|channel|>analysis to=python<|message|>print(4)<|call|>",
    ],
)
def test_text_that_only_resembles_a_template_is_a_reply(reply):
    assert not is_empty_field("response", reply)


@pytest.mark.parametrize(
    ("name", "text"),
    [("trace", "[]"), ("messages", "None"), ("output", "['']"), ("reply", "[null]")],
)
def test_no_turns_or_a_list_of_blanks_is_empty_as_text_too(name, text):
    assert is_empty_field(name, text)


@pytest.mark.parametrize("text", [None, "", "It is 4."])
def test_a_wrapper_of_an_unknown_form_needs_words_too(text):
    forms = [
        {"said": text, "model": "m-1", "id": "r1"},
        {"success": True, "data": text},
        {"spoken": text, "region": "eu", "latencyMs": 12},
        {"llm": {"last": {"text": text}}, "region": "eu", "attempt": 2},
        {"request_id": "r", "error": None, "prompt": "Add 2 and 2.", "got": text},
    ]
    forms += map(json.dumps, list(forms))
    assert [reply for reply in forms if is_empty_field("response", reply) == bool(text)] == []


@pytest.mark.parametrize(
    "record",
    [
        {"name": "Ada", "middle_name": ""},
        {"status": "approved", "notes": ""},
        {"sentiment": "good", "topics": [], "error": None, "latency_ms": 12},
        {"allergies": "None"},
        {"id": 7},
        {"errors": ["A comma is missing."], "fix": None},
    ],
)
def test_a_record_of_data_is_a_reply_although_a_part_is_blank(record):
    assert not is_empty_field("response", record)


def test_none_is_a_reply_only_where_it_cannot_be_a_printed_null():
    said = SILENT | {"content": "None"}
    for lost in (said, [USER, said], {"text": "None"}, json.dumps(said)):
        assert is_empty_field("response", lost)
    assert is_empty_field("messages", [USER, said])
    assert not is_empty_field("answer", said)
    for meant in (
        {"choices": [{"message": said, "finish_reason": "stop"}]},
        {"response": "None", "done_reason": "stop"},
        {"answer": "None"},
        said | {"tool_calls": [CALL]},
    ):
        assert not is_empty_field("response", meant)


@pytest.mark.parametrize("tool", [None, "", "book"])
@pytest.mark.parametrize("name", ["response", "messages", "trace"])
def test_a_tool_call_counts_only_if_it_names_its_tool(name, tool):
    given = {"city": "Rome"}
    turns = [
        SILENT | {"tool_calls": [CALL | {"function": {"name": tool, "arguments": '{"a": 1}'}}]},
        SILENT | {"function_call": {"name": tool, "arguments": "{}"}},
        SILENT | {"content": [{"type": "tool_use", "id": "t", "name": tool, "input": given}]},
        {"role": "model", "parts": [{"functionCall": {"name": tool, "args": given}}]},
    ]
    assert [turn for turn in turns if is_empty_field(name, [USER, turn]) == bool(tool)] == []


def test_special_tokens_or_thinking_alone_are_empty_under_any_name_of_an_output():
    assert is_empty_field("summary", "<|endoftext|>")
    assert is_empty_field("result", f"<think>{THOUGHT}</think>")
    assert not is_empty_field("summary", "<b>Sales rose.</b>")
    assert not is_empty_field("reasoning", f"<think>{THOUGHT}</think>")


@pytest.mark.parametrize(
    "lost",
    [
        *("<coroutine object ask at 0x7f12>", "<Response [500]>", "[object Promise]", "b''"),
        *('"\\n"', "(None,)", "Final Answer:", "User: Hi\nAssistant: None"),
        SILENT | {"content": "None", "tool_calls": "[]", "refusal": "None"},
        SILENT | {"channel": "analysis", "content": THOUGHT},
        {"out": "", "cost": 0.1, "model": "large-2"},
    ],
)
def test_what_a_program_leaves_of_a_lost_reply_is_empty(lost):
    assert is_empty_field("response", lost)


def test_a_prompt_may_start_the_models_reply():
    assert not is_empty_field("prompt", [USER, SILENT | {"content": "Answer:"}])
    assert is_empty_field("prompt", [USER, SILENT])


def test_a_built_in_tool_is_named_by_its_type():
    assert not is_empty_field("response", {"output": [{"type": "web_search_call", "id": "w"}]})
