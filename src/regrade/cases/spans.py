"""From the spans of one trace to one conversation.

Each call to a model repeats the conversation so far, and an agent's span repeats its calls. So a
message is added only if the conversation does not have it yet.
"""

import re
from collections import Counter, defaultdict
from typing import Any

from msgspec import Struct, json

from regrade.core.json_text import json_inside

_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(.+)")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_NOT_CONTENT = ("finish_reason", "index")
_identity = json.Encoder(order="sorted").encode


class Span(Struct, array_like=True):
    id: str
    parent: str
    start_ns: int
    end_ns: int
    failed: bool = False
    attributes: dict[str, Any] = {}
    """Only those of the GenAI conventions."""
    events: list[tuple[str, dict[str, Any]]] = []


def trace_case(records: list[Span]) -> dict[str, Any] | None:
    """Return the fields that the agent-trace suite reads, or None if no span is about a model."""
    spans = sorted(_with_their_logs(records), key=lambda span: span.start_ns)
    if not any(span.attributes or span.events for span in spans):
        return None
    calls = [(span, *_inputs_and_outputs(span)) for span in spans]
    # A call to a model counts even with no messages: it may have failed, or lost its log records.
    calls = [call for call in calls if call[1] or call[2] or _calls_a_model(call[0])]
    # The last call to begin must have a reply, or else the agent's span around it.
    last_calls = [calls[-1], max(calls, key=lambda call: call[0].end_ns)] if calls else []
    is_answered = any(outputs for _, _, outputs in last_calls)
    # An earlier failure does not matter if the agent went on.
    last_to_end = max(spans, key=lambda span: span.end_ns)
    has_failed = last_to_end.failed or any(span.failed for span, _, _ in calls[-1:])
    is_answered = is_answered and not has_failed
    return {
        "group": _first(spans, "gen_ai.conversation.id"),
        "policy": _first(spans, "gen_ai.system_instructions"),
        "tools": _first(spans, "gen_ai.tool.definitions"),
        # Without its reply, what is left of a conversation must not be graded.
        "trace": _conversation(spans, calls) if is_answered else None,
        "error": not is_answered and any(span.failed for span in spans),
    }


def _calls_a_model(span: Span) -> bool:
    return span.attributes.get("gen_ai.operation.name") in _MODEL_OPERATIONS


def _with_their_logs(records: list[Span]) -> list[Span]:
    """Put each span together with its log records, and move events' attributes onto it."""
    spans: dict[str, Span] = {}
    # A span's own record has a duration, and a log record has none.
    for record in sorted(records, key=lambda each: each.start_ns == each.end_ns):
        span = spans.setdefault(record.id, record)
        if span is not record and not record.attributes:
            span.events += record.events
    for span in spans.values():
        for _, fields in span.events:
            span.attributes = {k: v for k, v in fields.items() if k.startswith("gen_ai.")} | (
                span.attributes
            )
    return list(spans.values())


def _first(spans: list[Span], attribute: str) -> Any:
    return json_inside(
        next((s.attributes[attribute] for s in spans if attribute in s.attributes), None)
    )


def _conversation(spans: list[Span], calls: list[tuple[Span, list[Any], list[Any]]]) -> list[Any]:
    parents = {span.id: span.parent for span in spans}
    wrappers: set[str] = set()
    for span in [span for span, inputs, outputs in calls if inputs or outputs]:
        above = span.parent
        while above in parents and above not in wrappers:
            wrappers.add(above)
            above = parents[above]
    # Each step has its time, its messages, and whether they may repeat earlier ones.
    steps = [(span.start_ns, inputs, True) for span, inputs, _ in calls]
    steps += [(span.end_ns, outputs, span.id in wrappers) for span, _, outputs in calls]
    said = _identity([inputs for _, inputs, _ in calls])
    if b"tool_call_response" not in said and b'"role":"tool"' not in said:
        steps += [(span.end_ns, [tool], False) for span in spans if (tool := _tool_message(span))]
    conversation: list[Any] = []
    known = Counter[bytes]()
    for _, messages, may_repeat in sorted(steps, key=lambda step: step[0]):
        in_this_step = Counter[bytes]()
        for message in messages:
            in_this_step[identity := _identity(message)] += 1
            if not may_repeat or in_this_step[identity] > known[identity]:
                conversation.append(message)
                known[identity] += 1
    return conversation


def _tool_message(span: Span) -> dict[str, Any] | None:
    """Return a tool's call and result, for traces whose model calls do not record them."""
    parts = {"name": "name", "arguments": "call.arguments", "content": "call.result"}
    found = {key: span.attributes.get(f"gen_ai.tool.{name}") for key, name in parts.items()}
    return {"role": "tool"} | found if found["content"] is not None else None


def _inputs_and_outputs(span: Span) -> tuple[list[Any], list[Any]]:
    """Read the messages of a call, in whichever version of the conventions it has them."""
    found, indexed = span.attributes, _indexed_messages(span.attributes)
    inputs = found.get("gen_ai.input.messages") or found.get("gen_ai.prompt") or indexed["prompt"]
    outputs = found.get("gen_ai.output.messages") or found.get("gen_ai.completion")
    outputs = outputs or indexed["completion"]
    # Up to version 1.36, each message was an event.
    inputs = inputs or [
        {"role": role[1]} | _own_fields(fields)
        for name, fields in span.events
        if (role := _MESSAGE_EVENT.fullmatch(name))
    ]
    outputs = outputs or [
        {"role": "assistant"} | (reply if isinstance(reply, dict) else {"content": reply})
        for name, fields in span.events
        if name == "gen_ai.choice" and (reply := json_inside(fields.get("message")))
    ]
    return _as_messages(inputs, "user"), _as_messages(outputs, "assistant")


def _own_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if not key.startswith("gen_ai.")}


def _indexed_messages(attributes: dict[str, Any]) -> dict[str, list[Any]]:
    """Read attributes such as `gen_ai.prompt.0.content`, which OpenLLMetry writes."""
    sides: dict[str, defaultdict[int, dict[str, Any]]] = {
        side: defaultdict(dict) for side in ("prompt", "completion")
    }
    for key, value in attributes.items():
        if parts := _INDEXED.fullmatch(key):
            sides[parts[1]][int(parts[2])][parts[3]] = value
    return {side: [found[n] for n in sorted(found)] for side, found in sides.items()}


def _as_messages(given: Any, role: str) -> list[Any]:
    items = json_inside(given)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return [{"role": role, "content": given}]
    return [
        {"role": role} | {k: v for k, v in item.items() if k not in _NOT_CONTENT} for item in items
    ]
