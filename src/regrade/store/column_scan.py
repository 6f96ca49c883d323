"""Reads a whole log in large blocks, decoding only the fields that the columns need."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import Any, cast, get_args

import msgspec
import numpy as np
from msgspec.structs import astuple

from regrade.core.case import Facts
from regrade.core.result import Measurement
from regrade.core.verdict import Verdict
from regrade.decide.decision import check_thresholds
from regrade.store.column_builder import (
    ColumnBuilder,
    ReplyBuilder,
    ResultRow,
    cause_rows,
    split_origin,
)
from regrade.store.column_labels import QuestionLabelReader
from regrade.store.column_types import ArrayBuilder, Ints
from regrade.store.reader import AuditLog
from regrade.store.records import AnyRecord

_BLOCK_BYTES = 2**18
"""Small enough that a block's records stay in the CPU's cache."""
_NO_FACTS = Facts()


class _ReplyRow(msgspec.Struct, tag_field="kind", tag="reply", gc=False):
    input_tokens: int
    latency_ms: float
    origin: str | None = None
    in_shard: str | None = None


def scan(log: AuditLog, *wanted: type[msgspec.Struct]) -> Iterator[tuple[Ints, list[Any]]]:
    """The log's offsets and records, a block at a time, up to its end when it was opened.

    Each of the `wanted` structs has the tag of one kind of record. Other kinds come back empty.
    """
    tags = {struct.__struct_config__.tag for struct in wanted}
    others = [
        msgspec.defstruct("Skipped", [], tag_field="kind", tag=tag, gc=False)
        for record in get_args(AnyRecord)
        if (tag := record.__struct_config__.tag) not in tags
    ]
    decode_lines = msgspec.json.Decoder(reduce(or_, [*wanted, *others])).decode_lines
    start, end = 0, log.index.end.size
    with log.path.open("rb") as file:
        while block := file.read(min(_BLOCK_BYTES, end - start)):
            if not block.endswith(b"\n"):
                block += file.readline()
            line_ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            yield start + np.append(0, line_ends[:-1] + 1), decode_lines(block)
            start += len(block)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Decoding makes millions of objects and no cycles, so collecting garbage only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def build_from_log(log: AuditLog, current: Ints) -> dict[str, Any]:
    """The fields of `Columns` for the results at these offsets, in the order of the log."""
    builder, replies, suite = ColumnBuilder(), ReplyBuilder(), log.suite
    reply_offsets, used_replies = ArrayBuilder(np.int64), ArrayBuilder(np.int64)
    reviewed, current = set(log.index.labelled_cases()), np.sort(current)
    labels = QuestionLabelReader(suite)

    def question_ids(sha256: str) -> tuple[str, ...]:
        only_the_suites = sha256 == suite.questions.sha256
        return tuple(suite.questions if only_the_suites else log.definition(sha256))

    for offsets, records in scan(log, ResultRow, _ReplyRow):
        places = [place for place, record in enumerate(records) if type(record) is _ReplyRow]
        reply_offsets.add(offsets[places])
        _add_replies(replies, [records[place] for place in places], offsets[places], log.run.id)

        first, end = np.searchsorted(current, [offsets[0], offsets[-1] + 1])
        own_offsets = current[first:end]
        rows = [records[place] for place in np.searchsorted(offsets, own_offsets).tolist()]
        for place, row in enumerate(rows):
            if row.margins is None:
                _add_causes_to_format_1(row, log)
            # Only the reader knows how to apply labels, and how to read format 1.
            may_be_unreadable = row.facts.labels and row.verdict is Verdict.UNGRADED
            if row.margins is None or row.case in reviewed or may_be_unreadable:
                rows[place] = ResultRow.of(log.result(int(own_offsets[place])), labels)
            elif row.facts.labels:
                row.question_labels = labels.read(_answers_of(row, log), row.facts.labels)
        builder.add(rows, own_offsets)
        used_replies.add([part.reply for row in rows for part in row.parts])
    by_part = np.searchsorted(reply_offsets.build(), used_replies.build())
    return builder.build(replies.build().take(by_part), question_ids)


def _answers_of(row: ResultRow, log: AuditLog) -> Measurement:
    """The row's measurement without its facts, which is much faster to read than its Result."""
    questions, parts = log.questions(row.questions), log.parts(row.parts)
    return Measurement(questions, _NO_FACTS, parts, row.unanswered or {})


def _add_causes_to_format_1(row: ResultRow, log: AuditLog) -> None:
    """Gives the row its causes and margins, if they can only come from thresholds. Most do."""
    values, checks = row.values, row.facts.checks or {}
    if row.composite is None or row.gaps or row.missing or len(row.parts) != 1:
        return
    questions = log.questions(row.questions)
    rules = log.suite.rules(questions)
    if len(values) < len(rules.scales) or None in values.values() or not all(checks.values()):
        return
    passed = row.verdict is Verdict.PASS
    for_another_model = rules.policy.calibrated_for not in (None, log.totals.model)
    if rules.policy.sensitive_paths or (for_another_model and not passed):
        return
    parts = log.parts(row.parts) if rules.weighted_scores else []  # For their confidence.
    measurement = Measurement(questions, _NO_FACTS, parts, {})
    causes, margins = check_thresholds(measurement, rules, cast(Any, values), row.composite)
    if passed == (not causes):  # Otherwise the stored verdict had another cause.
        row.causes, row.margins = cause_rows(causes), astuple(margins)


def _add_replies(builder: ReplyBuilder, rows: list[_ReplyRow], offsets: Ints, run_id: str) -> None:
    runs, first_offsets = [run_id] * len(rows), offsets.copy()
    for place, row in enumerate(rows):
        if first := row.origin or row.in_shard:
            runs[place], first_offsets[place] = split_origin(first)
    builder.add(rows, runs, first_offsets)
