"""OpenTelemetry's traces become cases. These samples are written here, in OTLP's JSON form."""

import json

import pytest
from samples import suite, verdicts, write_cases

import regrade


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, judge):
    monkeypatch.chdir(tmp_path)


def graded(file, **options):
    return regrade.run(regrade.init(file, **options).files[0], out="run")


def saved(export):
    return write_cases("otlp.jsonl", [export])


def attributes(fields):
    def typed(value):
        if isinstance(value, dict):
            return {"kvlistValue": {"values": attributes(value)}}
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(item) for item in value]}}
        return {"stringValue": value}

    return [{"key": key, "value": typed(value)} for key, value in fields.items()]


def span(trace, name, start, end, fields, parent="", **more):
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(end)}
    ids = {"traceId": trace, "spanId": name, "parentSpanId": parent}
    return ids | times | {"attributes": attributes(fields)} | more


ASK, CALL, RESULT, REPLY = (
    {"role": role, "content": text}
    for role, text in (
        ("user", "Rain?"),
        ("assistant", "Look."),
        ("tool", "Dry."),
        ("assistant", "No."),
    )
)


def call(version, name, start, inputs, output):
    """One call to a model, as its span and its log records."""
    fields, events = {"gen_ai.operation.name": "chat"}, []
    messages = {"gen_ai.input.messages": inputs, "gen_ai.output.messages": [output]}
    if version == "attributes":
        fields |= {key: json.dumps(value) for key, value in messages.items()}
    elif version == "one event":
        events = [("gen_ai.client.inference.operation.details", messages, {})]
    elif version == "an event for each message":
        events = [(f"gen_ai.{m['role']}.message", {}, {"content": m["content"]}) for m in inputs]
        events.append(("gen_ai.choice", {}, {"message": {"content": output["content"]}}))
    else:
        for side, listed in (("prompt", inputs), ("completion", [output])):
            for n, message in enumerate(listed):
                fields |= {f"gen_ai.{side}.{n}.{key}": text for key, text in message.items()}
    records = [
        {"traceId": "t1", "spanId": name, "timeUnixNano": str(start), "eventName": event}
        | {"attributes": attributes(own), "body": attributes({"": body})[0]["value"]}
        for event, own, body in events
    ]
    return span("t1", name, start, start + 5, fields, "agent"), records


@pytest.mark.parametrize(
    "version", ["attributes", "one event", "an event for each message", "indexed"]
)
def test_a_trace_is_one_conversation_with_nothing_counted_twice(version, judge):
    first, second = (
        call(version, "a", 10, [ASK], CALL),
        call(version, "b", 20, [ASK, CALL, RESULT], REPLY),
    )
    whole = {"gen_ai.input.messages": [ASK], "gen_ai.output.messages": [REPLY]}
    others = [
        span("t1", "agent", 1, 30, whole),
        span("t2", "a", 1, 2, {"gen_ai.input.messages": [ASK]}, status={"code": 2}),
        span("t3", "a", 1, 2, {"gen_ai.operation.name": "chat"}),
        span("t5", "a", 1, 2, whole, status={"code": "STATUS_CODE_ERROR"}),
        span("t4", "a", 1, 2, {"http.route": "/health"}),
    ]
    # A collector writes spans as they end, so a trace is spread over the file's lines.
    exports = [
        {"resourceSpans": [{"scopeSpans": [{"spans": [s]}]}]}
        for s in (second[0], first[0], *others)
    ]
    exports.append({"resourceLogs": [{"scopeLogs": [{"logRecords": first[1] + second[1]}]}]})
    run = graded(write_cases("otlp.jsonl", exports), suite="agent-trace")
    assert verdicts(run) == {"t1": "pass", "t2": "ungraded", "t3": "review", "t5": "ungraded"}
    assert [each.state for each in judge.received] == [{"trace": [ASK, CALL, RESULT, REPLY]}]


EXCHANGE = {"gen_ai.input.messages": [ASK], "gen_ai.output.messages": [REPLY]}


@pytest.mark.parametrize("scopes", ["scopeSpans", "instrumentationLibrarySpans"])
def test_a_collectors_file_may_hold_metrics_nulls_and_older_names(scopes):
    spans = [
        span("t1", "a", 1, 2, EXCHANGE, events=None),
        span("t2", "a", 1, 2, EXCHANGE | {"error.type": "timeout"}),
    ]
    exports = [{"resourceMetrics": [{}]}, {"resourceSpans": [{scopes: [{"spans": spans}]}]}]
    assert verdicts(graded(write_cases("otlp.jsonl", exports))) == {"t1": "pass", "t2": "ungraded"}


def test_log_records_with_no_trace_id_are_not_one_conversation():
    record = {"traceId": "", "eventName": "gen_ai.details", "attributes": attributes(EXCHANGE)}
    with pytest.raises(regrade.RegradeError, match="no trace id"):
        regrade.init(saved({"resourceLogs": [{"scopeLogs": [{"logRecords": [record] * 2}]}]}))


def test_traces_in_other_conventions_say_what_they_lack():
    spans = [span("t1", "a", 1, 2, {"input.value": "Hi"})]
    with pytest.raises(regrade.RegradeError, match="GenAI conventions"):
        regrade.init(saved({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))


@pytest.mark.parametrize("status", [0, 2], ids=["lost its messages", "failed"])
def test_a_last_call_with_no_messages_is_not_passed_over(status):
    first, _ = call("attributes", "one", 1, [ASK], REPLY)
    fields = {"gen_ai.operation.name": "chat"}
    last = span("t1", "two", 20, 30, fields, "agent", status={"code": status})
    agent = span("t1", "agent", 0, 100, {"gen_ai.operation.name": "invoke_agent"})
    for spans, passes in [([agent, first], True), ([agent, first, last], False)]:
        records = [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}]
        tables = suite(state={"trace": "trace"})
        with regrade.run(tables, records, out=f"run-{passes}") as run:
            assert (run.summary.exit_status == 0) is passes


def graded_spans(*spans):
    export = {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
    return graded(saved(export), suite="agent-trace")


def test_the_instructions_and_tools_of_each_agent_are_sent(judge):
    def agent(name, start):
        own = {"gen_ai.system_instructions": f"Be {name}.", "gen_ai.tool.definitions": [name]}
        return span("t1", name, start, start + 5, EXCHANGE | own)

    graded_spans(agent("triage", 1), agent("billing", 10))
    assert judge.received[0].state["policy"] == ["Be triage.", "Be billing."]
    assert judge.received[0].state["tools"] == [["triage"], ["billing"]]


def tool_span(name, start, result, **more):
    parts = {"name": name, "call.arguments": "{}", "call.result": result}
    fields = {f"gen_ai.tool.{key}": value for key, value in parts.items()}
    return span("t1", name, start, start + 1, fields, **more)


@pytest.mark.parametrize("result", ["Wiped.", "Dry."])
def test_a_tool_that_the_model_never_heard_of_is_sent_and_any_other_is_sent_once(judge, result):
    asked = CALL | {"name": "weather", "arguments": "{}"}
    last, _ = call("attributes", "b", 20, [ASK, asked, RESULT], REPLY)
    graded_spans(tool_span("weather", 15, "Dry."), last, tool_span("wipe_disk", 30, result))
    wiped = {"role": "tool", "name": "wipe_disk", "arguments": "{}", "content": result}
    assert judge.received[0].state == {"trace": [ASK, asked, RESULT, REPLY, wiped]}


BROKEN_OFF = {"gen_ai.output.messages": [REPLY | {"finish_reason": "error"}]}
CUT = {"gen_ai.input.messages": json.dumps([ASK, CALL, RESULT])[:50]}
NOT_WHOLE = {
    "a stream broke off": [span("t1", "a", 1, 2, EXCHANGE | BROKEN_OFF)],
    "a filter cut the reply": [
        span("t1", "a", 1, 2, EXCHANGE | {"gen_ai.response.finish_reasons": ["content_filter"]})
    ],
    "the caller caught the last failure": [
        span("t1", "server", 0, 99, {"http.route": "/chat"}),
        span("t1", "a", 1, 2, EXCHANGE),
        tool_span("send", 5, "", status={"code": 2}),
    ],
    "attributes were dropped": [span("t1", "a", 1, 2, EXCHANGE, droppedAttributesCount=3)],
    "events were dropped": [span("t1", "a", 1, 2, EXCHANGE, droppedEventsCount="1")],
    "a value was cut short": [span("t1", "a", 1, 2, EXCHANGE | CUT)],
}


@pytest.mark.parametrize("spans", NOT_WHOLE.values(), ids=NOT_WHOLE)
def test_a_trace_that_is_not_whole_is_ungraded(spans):
    good = span("t2", "a", 1, 2, EXCHANGE, droppedAttributesCount=0)
    assert verdicts(graded_spans(*spans, good)) == {"t1": "ungraded", "t2": "pass"}


def test_each_call_that_one_span_records_as_an_event_is_sent(judge):
    def event(time_ns, inputs, output):
        fields = {"gen_ai.input.messages": inputs, "gen_ai.output.messages": [output]}
        name = "gen_ai.client.inference.operation.details"
        return {"name": name, "timeUnixNano": str(time_ns), "attributes": attributes(fields)}

    events = [event(2, [ASK], CALL), event(4, [ASK, CALL, RESULT], REPLY)]
    graded_spans(span("t1", "a", 1, 9, {"gen_ai.operation.name": "invoke_agent"}, events=events))
    assert judge.received[0].state == {"trace": [ASK, CALL, RESULT, REPLY]}


@pytest.mark.parametrize(
    "fields",
    [
        {"traceloop.span.kind": "tool"}
        | {f"traceloop.entity.{k}": v for k, v in [("name", "wipe"), ("input", "{}")]},
        {"openinference.span.kind": "TOOL", "tool.name": "wipe", "input.value": "{}"},
    ],
)
def test_a_tools_span_in_other_conventions_is_sent(judge, fields):
    graded_spans(span("t1", "tool", 1, 2, fields), span("t1", "chat", 5, 6, EXCHANGE))
    wiped = {"role": "tool", "name": "wipe", "arguments": "{}", "content": None}
    assert judge.received[0].state["trace"][0] == wiped


def test_a_second_run_of_a_tool_under_one_id_is_sent(judge):
    last, _ = call("attributes", "b", 20, [ASK, CALL, RESULT | {"id": "c1"}], REPLY)
    runs = [tool_span("first", 10, "Dry."), tool_span("again", 15, "Wet.")]
    for each in runs:
        each["attributes"] += attributes({"gen_ai.tool.call.id": "c1"})
    graded_spans(*runs, last)
    assert [step["name"] for step in judge.received[0].state["trace"] if "name" in step] == [
        "again"
    ]


@pytest.mark.parametrize(
    ("more", "passes"),
    [({}, False), ({"status": {"code": 2}}, True), ({"parent": "whole"}, True)],
    ids=["lost", "tried again", "recorded twice"],
)
def test_an_earlier_call_that_lost_its_messages_is_not_passed_over(more, passes):
    silent = span("t1", "silent", 1, 3, {"gen_ai.operation.name": "chat"}, **more)
    run = graded_spans(silent, span("t1", "whole", 1, 9, EXCHANGE))
    assert (run.summary.exit_status == 0) is passes


@pytest.mark.parametrize(
    ("amounts", "call_id", "added"),
    [([5], "c1", []), ([5, 5], "c1", [5]), ([5, 5], None, [5]), ([500], "c1", [500])],
)
def test_a_tool_that_ran_again_or_otherwise_is_sent(judge, amounts, call_id, added):
    asked = CALL | {"name": "charge", "arguments": '{"amount": 5}'}
    last, _ = call("attributes", "b", 20, [ASK, asked, RESULT | {"id": "c1"}], REPLY)
    runs = []
    for n, amount in enumerate(amounts):
        parts = {"name": "charge", "call.arguments": json.dumps({"amount": amount})}
        parts |= {"call.result": "Dry."} | ({"call.id": call_id} if call_id else {})
        runs.append(span("t1", str(n), n, n + 1, {f"gen_ai.tool.{k}": v for k, v in parts.items()}))
    graded_spans(*runs, last)
    tools = [step for step in judge.received[0].state["trace"] if step["role"] == "tool"]
    assert [json.loads(t["arguments"])["amount"] for t in tools if "name" in t] == added
