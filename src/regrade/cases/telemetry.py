"""One case for each trace in OpenTelemetry's JSON (OTLP), by the GenAI conventions."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import msgspec

from regrade.cases.rows import BadRow, Row, bad_row
from regrade.cases.span_messages import TOOL_ATTRIBUTES, Event, Span
from regrade.cases.spans import is_cut, trace_case, whole_spans
from regrade.core.canonical import to_bytes
from regrade.core.cause import CauseCode

TELEMETRY_KEYS = ("resourceSpans", "resourceLogs", "resourceMetrics")
_ERROR_CODES = (2, "STATUS_CODE_ERROR")
_CUT = (
    "a span has lost some of its attributes or events. Check that messages are captured, raise the"
    " SDK's limits, and record it again"
)
_OTHER_TOOL_SPANS = {
    "traceloop.span.kind": [f"traceloop.entity.{part}" for part in ("name", "input", "output")],
    "openinference.span.kind": ["tool.name", "input.value", "output.value"],
}
"""The attribute that marks a tool's span, and those of its name, arguments and result."""


def is_telemetry(row: Row | BadRow) -> bool:
    return isinstance(row, Row) and not row.data.keys().isdisjoint(TELEMETRY_KEYS)


def trace_rows(exports: Iterable[Row | BadRow]) -> Iterator[Row | BadRow]:
    """Yield a row for each trace that used a model. Its spans may be spread over all the input."""
    with closing(sqlite3.connect("", check_same_thread=False)) as disk:
        disk.execute("CREATE TABLE spans (trace TEXT, source, span)")
        for export in exports:
            if isinstance(export, BadRow) or not is_telemetry(export):
                # An export holds spans of any number of traces.
                yield export.uncounted() if isinstance(export, BadRow) else export
                continue
            try:
                spans = [(t, export.source, msgspec.json.encode(s)) for t, s in _spans(export.data)]
            except (AttributeError, KeyError, TypeError, ValueError):
                yield _lost_traces(export.source, "it is not in OTLP's JSON form", export.data)
            else:
                disk.executemany("INSERT INTO spans VALUES (?, ?, ?)", spans)
        disk.execute("CREATE INDEX by_trace ON spans (trace)")
        traces = (
            "SELECT trace, source, min(rowid) AS first FROM spans GROUP BY trace ORDER BY first"
        )
        found_one, source = False, None
        for trace, source, _ in disk.execute(traces):
            stored = disk.execute("SELECT span FROM spans WHERE trace = ?", (trace,))
            whole = whole_spans([msgspec.json.decode(span, type=Span) for (span,) in stored])
            if case := trace_case(whole):
                found_one = True
                fault = _CUT if is_cut(whole) else None
                yield _row(source.removesuffix(" (item 1)"), trace, case, fault)
        if source and not found_one:
            detail = "no span has attributes of the GenAI conventions (gen_ai.*)"
            yield _lost_traces(source, detail, disk.execute(traces).fetchall())


def _row(source: str, trace: str, case: dict[str, Any], fault: str | None) -> Row | BadRow:
    if trace.strip("0"):
        return Row(f"{source} (trace {trace})", {"id": trace} | case, fault=fault)
    detail = "some records have no trace id, so their conversations cannot be told apart"
    return _lost_traces(source, detail, case)


def _lost_traces(source: str, detail: str, content: Any) -> BadRow:
    return bad_row(source, CauseCode.INVALID_CASE, detail, to_bytes(content)).uncounted()


def _spans(export: dict[str, Any]) -> Iterator[tuple[str, Span]]:
    """Yield each span with its trace's id. A log record becomes a span with one event."""
    for span in _records(export, "Spans", "spans"):
        attributes, status = _fields(span.get("attributes")), span.get("status") or {}
        events = [e for e in span.get("events") or () if e.get("name", "").startswith("gen_ai.")]
        yield (
            str(span["traceId"]),
            Span(
                id=str(span["spanId"]),
                parent=str(span.get("parentSpanId") or ""),
                start_ns=int(span.get("startTimeUnixNano", 0)),
                end_ns=int(span.get("endTimeUnixNano", 0)),
                failed=status.get("code") in _ERROR_CODES or bool(attributes.get("error.type")),
                attributes=_tool_in_other_conventions(attributes) | _gen_ai(attributes),
                events=[
                    Event(e["name"], int(e.get("timeUnixNano", 0)), _fields(e.get("attributes")))
                    for e in events
                ],
                has_dropped=any(map(_has_dropped, [span, *events])),
            ),
        )
    for record in _records(export, "Logs", "logRecords"):
        attributes, body = _fields(record.get("attributes")), _value(record.get("body") or {})
        name = str(record.get("eventName") or attributes.get("event.name", ""))
        if name.startswith("gen_ai."):
            time_ns = int(record.get("timeUnixNano") or record.get("observedTimeUnixNano") or 0)
            fields = _gen_ai(attributes) | (body if isinstance(body, dict) else {})
            trace_id, span_id = str(record.get("traceId") or ""), str(record.get("spanId") or "")
            events, has_dropped = [Event(name, time_ns, fields)], _has_dropped(record)
            yield trace_id, Span(span_id, "", time_ns, time_ns, False, {}, events, has_dropped)


def _has_dropped(record: dict[str, Any]) -> bool:
    return any(int(record.get(f"dropped{what}Count") or 0) for what in ("Attributes", "Events"))


def _records(export: dict[str, Any], signal: str, items: str) -> Iterator[Any]:
    for resource in export.get(f"resource{signal}") or ():
        # The second name is that of older exporters.
        scopes = resource.get(f"scope{signal}") or resource.get(f"instrumentationLibrary{signal}")
        for scope in scopes or ():
            yield from scope.get(items) or ()


def _gen_ai(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key.startswith("gen_ai.")}


def _tool_in_other_conventions(attributes: dict[str, Any]) -> dict[str, Any]:
    for kind, names in _OTHER_TOOL_SPANS.items():
        if str(attributes.get(kind)).lower() == "tool":
            return dict(zip(TOOL_ATTRIBUTES.values(), map(attributes.get, names), strict=True))
    return {}


def _fields(pairs: list[Any] | None) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: dict[str, Any]) -> Any:
    """Return the plain value of an OTLP `AnyValue`."""
    kind, value = next(iter(typed.items()), ("", None))
    if kind == "arrayValue":
        return [_value(item) for item in typed[kind].get("values", ())]
    if kind == "kvlistValue":
        return _fields(typed[kind].get("values"))
    return int(typed[kind]) if kind == "intValue" else value
