"""The messages of one span, in whichever version of the GenAI conventions it has them."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from msgspec import Struct

from regrade.core.json_text import json_inside

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
MESSAGE_ATTRIBUTES = (_INPUT, _OUTPUT, "gen_ai.prompt", "gen_ai.completion")
TOOL_ATTRIBUTES = {
    "name": "gen_ai.tool.name",
    "arguments": "gen_ai.tool.call.arguments",
    "content": "gen_ai.tool.call.result",
}
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(.+)")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content")
_NOT_CONTENT = ("finish_reason", "index")
_BROKEN_OFF = ("error", "content_filter")


class Event(NamedTuple):
    name: str
    time_ns: int
    fields: dict[str, Any]


class Span(Struct, array_like=True):
    id: str
    parent: str
    start_ns: int
    end_ns: int
    failed: bool = False
    attributes: dict[str, Any] = {}
    """Only those of the GenAI conventions."""
    events: list[Event] = []
    has_dropped: bool = False
    """True if the SDK dropped attributes or events, as it does past its limits."""

    @property
    def is_gen_ai(self) -> bool:
        return bool(self.attributes or self.events)

    @property
    def is_cut(self) -> bool:
        """True if the span lacks some of what it was given. A value over the limit is cut short."""
        lists = [json_inside(self.attributes.get(name)) for name in (_INPUT, _OUTPUT)]
        has_a_cut_list = any(type(each) is str and each.startswith("[{") for each in lists)
        return self.is_gen_ai and (self.has_dropped or has_a_cut_list)


class Call(NamedTuple):
    """A span with its messages. It is a call to a model, or an agent's span around such calls."""

    span: Span
    inputs: list[Any]
    outputs: list[Any]
    has_failed: bool


def call_in(span: Span) -> Call | None:
    """A call to a model counts even with no messages: it may have failed, or lost its logs."""
    found, indexed = span.attributes, _indexed_messages(span.attributes)
    inputs = found.get(_INPUT) or found.get("gen_ai.prompt") or indexed["prompt"]
    outputs = found.get(_OUTPUT) or found.get("gen_ai.completion") or indexed["completion"]
    # Up to version 1.36, each message was an event.
    inputs = inputs or [
        {"role": role[1]} | _own_fields(event.fields)
        for event in span.events
        if (role := _MESSAGE_EVENT.fullmatch(event.name))
    ]
    choices = [event.fields for event in span.events if event.name == "gen_ai.choice"]
    outputs = outputs or [
        reply if isinstance(reply, dict) else {"content": reply}
        for choice in choices
        if (reply := json_inside(choice.get("message")))
    ]
    if not (inputs or outputs or found.get("gen_ai.operation.name") in _MODEL_OPERATIONS):
        return None
    replies = _as_messages(outputs, "assistant")
    reasons = [each.get("finish_reason") for each in (*replies, *choices)]
    reasons += json_inside(found.get("gen_ai.response.finish_reasons")) or ()
    has_failed = span.failed or any(reason in _BROKEN_OFF for reason in reasons)
    return Call(span, _content_of(_as_messages(inputs, "user")), _content_of(replies), has_failed)


def tool_message(span: Span) -> dict[str, Any] | None:
    """Return the call and the result of a tool's span, or None for any other span."""
    found = {key: span.attributes.get(name) for key, name in TOOL_ATTRIBUTES.items()}
    if all(value is None for value in found.values()):
        return None
    return {"role": "tool"} | found | ({"failed": True} if span.failed else {})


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


def _as_messages(given: Any, role: str) -> list[dict[str, Any]]:
    items = json_inside(given)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return [{"role": role, "content": given}]
    return [{"role": role} | item for item in items]


def _content_of(messages: list[dict[str, Any]]) -> list[Any]:
    """Without these notes, a reply equals its copy in the next call's input."""
    return [{k: v for k, v in each.items() if k not in _NOT_CONTENT} for each in messages]
