"""From the spans of one trace to one conversation.

Each call to a model repeats the conversation so far, and an agent's span repeats its calls. So a
message is added only if the conversation does not have it yet. Nothing else is left out.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import json

from regrade.cases.span_messages import (
    MESSAGE_ATTRIBUTES,
    Call,
    Span,
    call_in,
    tool_message,
)
from regrade.core.json_text import json_inside, leaves_of

_WORD = re.compile(rb"\w+")
_identity = json.Encoder(order="sorted").encode


def whole_spans(records: list[Span]) -> list[Span]:
    """Put each span together with its log records, and return them in the order that they began."""
    spans: dict[str, Span] = {}
    # A span's own record has a duration, and a log record has none.
    for record in sorted(records, key=lambda each: each.start_ns == each.end_ns):
        span = spans.setdefault(record.id, record)
        if span is not record and not record.attributes:
            span.events += record.events
            span.has_dropped |= record.has_dropped
    whole = [each for span in spans.values() for each in _with_its_events(span)]
    return sorted(whole, key=lambda span: span.start_ns)


def _with_its_events(span: Span) -> Iterator[Span]:
    """Move the events' attributes onto the span. Events for several calls each become a span."""
    given = Counter(name for event in span.events for name in event.fields)
    has_several_calls = any(given[name] > 1 for name in MESSAGE_ATTRIBUTES)
    yield span
    for number, (_, time_ns, fields) in enumerate(span.events):
        attributes = {name: value for name, value in fields.items() if name.startswith("gen_ai.")}
        if has_several_calls:
            began_ns = max(time_ns, span.start_ns)
            yield Span(f"{span.id}.{number}", span.id, began_ns, began_ns, attributes=attributes)
        else:
            span.attributes = attributes | span.attributes


def trace_case(spans: list[Span]) -> dict[str, Any] | None:
    """Return the fields that the agent-trace suite reads, or None if no span is about a model."""
    if not (own := [span for span in spans if span.is_gen_ai]):
        return None
    calls = list(filter(None, map(call_in, own)))
    # The last call to begin must have a reply, or else the agent's span around it.
    last_calls = [calls[-1], max(calls, key=lambda call: call.span.end_ns)] if calls else []
    # An earlier failure does not matter if the agent went on. Its caller may have caught the last.
    last_to_end = [max(each, key=lambda span: span.end_ns) for each in (spans, own)]
    has_failed = any(span.failed for span in last_to_end) or any(c.has_failed for c in calls[-1:])
    is_answered = any(call.outputs for call in last_calls) and not has_failed
    return {
        "group": next(iter(_values_of(own, "gen_ai.conversation.id")), None),
        "policy": _one_or_all(_values_of(own, "gen_ai.system_instructions")),
        "tools": _one_or_all(_values_of(own, "gen_ai.tool.definitions")),
        # Without its reply, what is left of a conversation must not be graded.
        "trace": _conversation(spans, calls) if is_answered else None,
        "error": has_failed or (not is_answered and any(span.failed for span in spans)),
    }


def is_cut(spans: list[Span]) -> bool:
    """Return true if the SDK cut a span, or no span around a call has the reply that it lost."""
    calls = list(filter(None, map(call_in, spans)))
    parents = {span.id: span.parent for span in spans}
    answered = {call.span.id for call in calls if call.outputs}
    covered = answered.union(*(_spans_above(span, parents) for span in answered))
    silent = [call.span.id for call in calls if call.span.id not in covered and not call.has_failed]
    has_lost_one = any(answered.isdisjoint(_spans_above(span, parents)) for span in silent)
    return (bool(answered) and has_lost_one) or any(span.is_cut for span in spans)


def _spans_above(span: str, parents: dict[str, str]) -> set[str]:
    above: set[str] = set()
    while (span := parents[span]) in parents and span not in above:
        above.add(span)
    return above


def _values_of(spans: list[Span], attribute: str) -> list[Any]:
    """Return each different value. After a handoff, the next agent has its own instructions."""
    values = [json_inside(span.attributes.get(attribute)) for span in spans]
    return list({_identity(value): value for value in values if value}.values())


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values or None


def _conversation(spans: list[Span], calls: list[Call]) -> list[Any]:
    parents = {span.id: span.parent for span in spans}
    with_messages = (call.span.id for call in calls if call.inputs or call.outputs)
    wrappers = {above for span in with_messages for above in _spans_above(span, parents)}
    # Each step has its time, its messages, and whether they may repeat earlier ones.
    steps = [(call.span.start_ns, call.inputs, True) for call in calls]
    steps += [(call.span.end_ns, call.outputs, call.span.id in wrappers) for call in calls]
    steps += [(span.end_ns, [tool], False) for span, tool in _tools_not_shown(spans, calls)]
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


def _tools_not_shown(spans: list[Span], calls: list[Call]) -> Iterator[tuple[Span, Any]]:
    """Yield each tool's span, with its message, unless the model was given its result."""
    if not (tools := [(span, tool) for span in spans if (tool := tool_message(span))]):
        return
    messages = {_identity(message) for call in calls for message in call.inputs}
    results = b" ".join(m for m in messages if b'"role":"tool"' in m or b"tool_call_response" in m)
    said, returned = set(_WORD.findall(b" ".join(messages))), _letters(results)
    runs = Counter[bytes]()  # A framework may run a tool again, or change its arguments.
    for span, tool in tools:
        if call_id := span.attributes.get("gen_ai.tool.call.id"):
            run, asked = _identity(call_id), tool["arguments"]
            times_shown = int(run in results)
        else:
            run, asked = _identity(tool), [tool["name"], tool["arguments"]]
            times_shown = returned.count(_letters(_identity(tool["content"])))
        runs[run] += 1
        words = _WORD.findall(_identity([*leaves_of(asked)]))
        if runs[run] > times_shown or not said.issuperset(words):
            yield span, tool


def _letters(text: bytes) -> bytes:
    """Return JSON without its punctuation, which differs once it is written inside a string."""
    return re.sub(rb'[\\"\s]', b"", text)
