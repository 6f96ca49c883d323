"""Turns results into the fields of `Columns`, a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from regrade.core.canonical import sha256
from regrade.core.cause import Cause, CauseCode
from regrade.core.label import Label, Sampling
from regrade.core.result import Margins, Result
from regrade.core.verdict import SEVERITY, Verdict
from regrade.decide.question_labels import question_labels_of
from regrade.store.column_labels import (
    NO_QUESTION_LABELS,
    QuestionLabelReader,
    QuestionLabels,
    VoteKey,
    votes_of,
)
from regrade.store.column_types import ArrayBuilder, Ints, KeyBuilder, KeyColumn, ListColumn
from regrade.store.records import PartRecord
from regrade.suite.schema import Suite

NO_LABEL = -1
LABEL_CODES: dict[Label | None, int] = {"pass": 1, "fail": 0, None: NO_LABEL}
"""How a column holds a label."""

_BATCH = 256
_MARGINS = np.dtype([(name, np.float64) for name in Margins.__struct_fields__])
_REPLY_NUMBERS = ("offset", "input_tokens", "latency_ms")


class _ReviewRow(Struct, frozen=True, gc=False, cache_hash=True):
    """The fields of `Review` that have a column, and the verdict after it."""

    settled: Verdict | None = None
    label: Label | None = None
    outcome: Label | None = None
    disputed: bool = False
    sample: Sampling | None = None
    rating: float | None = None
    outside_the_queue: Label | None = None
    draws: tuple[tuple[str | None, Label | None], ...] = ()
    votes: tuple[tuple[VoteKey, float], ...] = ()


_NO_REVIEW = _ReviewRow()


class _CauseRow(Struct, frozen=True, gc=False):
    code: CauseCode
    question: str | None = None


def cause_rows(causes: list[Cause]) -> tuple[_CauseRow, ...]:
    """What the columns keep of these causes."""
    return tuple([_CauseRow(cause.code, cause.question) for cause in causes])


class _FactsRow(Struct, frozen=True, gc=False):
    """The fields of `Facts` that have a column. None is faster to decode than an empty dict."""

    checks: dict[str, bool] | None = None
    paths: tuple[str, ...] = ()
    label: str | None = None
    labels: dict[str, Any] | None = None
    group: str | None = None
    tags: dict[str, str] | None = None


_NO_FACTS = _FactsRow()


class ResultRow(Struct, tag_field="kind", tag="result", gc=False):
    """What the columns need of one result. A result's record decodes straight into this."""

    case: str
    repeat: int
    position: int
    source: str
    state_sha256: str | None
    questions: str
    verdict: Verdict
    composite: float | None
    values: dict[str, float | None]
    """Only a record in format 1 can hold None, and such a row is made again from its Result."""
    parts: list[PartRecord]
    margins: tuple[float | None, ...] | None = None
    causes: tuple[_CauseRow, ...] = ()
    missing: tuple[str, ...] = ()
    unanswered: dict[str, Any] | None = None
    facts: _FactsRow = _NO_FACTS
    gaps: dict[str, Any] | None = None
    """What format 1 has in place of `unanswered`."""

    # No record has these. They come from labels.
    review: _ReviewRow = _NO_REVIEW
    question_labels: QuestionLabels = NO_QUESTION_LABELS

    @classmethod
    def of(cls, result: Result, labels: QuestionLabelReader) -> "ResultRow":
        measurement, decision, facts = result.measurement, result.decision, result.facts
        review, review_row = result.review, _NO_REVIEW
        if review.events or review:
            review_row = _ReviewRow(
                result.settled,
                review.truth,
                review.outcome,
                bool(review.disputed),
                review.sample,
                review.rating,
                review.truth_outside_queue,
                review.draws,
                votes_of(review, measurement.questions),
            )
        return cls(
            result.case,
            result.repeat,
            result.position,
            result.source,
            result.state_sha256,
            measurement.questions.sha256,
            decision.verdict,
            decision.composite,
            dict(decision.values),
            [PartRecord(part.reply.offset) for part in measurement.parts],
            astuple(decision.margins),
            cause_rows(decision.causes),
            tuple(decision.missing),
            measurement.gaps,
            _FactsRow(facts.checks, facts.paths, facts.label, None, facts.group, facts.tags),
            review=review_row,
            question_labels=labels.read(measurement, question_labels_of(result)),
        )


class ColumnBuilder:
    """Works one field at a time over a batch of rows, which keeps the loops short and fast.

    Most fields take only a few different forms in a run. So a row is kept as the number of its
    form, and `build` turns each form into columns only once.
    """

    def __init__(self) -> None:
        self._integers: dict[str, ArrayBuilder] = defaultdict(lambda: ArrayBuilder(np.int64))
        self._floats: dict[str, ArrayBuilder] = defaultdict(lambda: ArrayBuilder(np.float64))
        self._keys: dict[str, KeyBuilder[Any]] = defaultdict(KeyBuilder)
        self._states = ArrayBuilder("S64")

    def add(self, rows: list[ResultRow], offsets: Iterable[int]) -> None:
        """Add these rows, whose records are at these offsets."""
        integers, floats, keys = self._integers, self._floats, self._keys
        integers["offset"].add(offsets)
        integers["repeat"].add([row.repeat for row in rows])
        integers["position"].add([row.position for row in rows])
        integers["parts"].add([len(row.parts) for row in rows])
        keys["case"].add([row.case for row in rows])
        keys["source_file"].add([row.source.rpartition(":")[0] for row in rows])
        keys["questions"].add([row.questions for row in rows])
        self._states.add([row.state_sha256 or "" for row in rows])

        facts = [row.facts for row in rows]
        keys["group"].add([each.group for each in facts])
        keys["checks"].add([tuple(each.checks.items()) if each.checks else () for each in facts])
        keys["tags"].add([tuple(each.tags.items()) if each.tags else () for each in facts])
        keys["paths"].add([each.paths for each in facts])
        keys["label"].add([each.label for each in facts])

        keys["verdict"].add([row.verdict for row in rows])
        keys["causes"].add([row.causes for row in rows])
        keys["missing"].add([row.missing for row in rows])
        keys["gaps"].add([tuple(row.unanswered) if row.unanswered else () for row in rows])
        keys["answered"].add([tuple(row.values) for row in rows])
        floats["values"].add(chain.from_iterable([row.values.values() for row in rows]))
        floats["composite"].add([row.composite for row in rows])  # NumPy reads None as NaN.
        floats["margins"].add(chain.from_iterable([row.margins or () for row in rows]))

        keys["review"].add([row.review for row in rows])
        keys["question_labels"].add([row.question_labels for row in rows])

    def build(
        self, replies: ListColumn[str], question_ids: Callable[[str], tuple[str, ...]]
    ) -> dict[str, Any]:
        """The fields of `Columns`, by name.

        `replies` has a row for each part of each result. `question_ids` takes a set's hash.
        """
        integers, floats, keys = self._integers, self._floats, self._keys
        questions = keys["questions"].build()
        verdict = keys["verdict"].build().numbers(SEVERITY.__getitem__)
        cases, states, reviews = keys["case"].build(), self._states.build(), keys["review"].build()
        is_sampled = any(review.draws for review in reviews.keys)
        return {
            "offset": integers["offset"].build(),
            "case": cases,
            "repeat": integers["repeat"].build(),
            "position": integers["position"].build(),
            "source_file": keys["source_file"].build(),
            "state_sha256": states,
            "stated_group": keys["group"].build(),
            "tags": keys["tags"].build().expanded(tuple),
            "checks": keys["checks"].build().mapped(lambda checks: tuple(sorted(checks))),
            "paths": keys["paths"].build(),
            "questions_sha256": questions,
            "question_ids": questions.mapped(question_ids),
            "verdict": verdict,
            "composite": floats["composite"].build(),
            "margins": floats["margins"].build().view(_MARGINS).reshape(len(verdict)),
            "values": keys["answered"].build().expanded(tuple, floats["values"].build()),
            "causes": keys["causes"].build().expanded(lambda causes: [*map(astuple, causes)]),
            "gaps": keys["gaps"].build().expanded(tuple),
            "missing": keys["missing"].build(),
            "replies": replace(replies, sizes=integers["parts"].build()),
            "label_word": keys["label"].build(),
            **_review_fields(reviews, verdict),
            **_draw_fields(reviews, population_of(cases, states) if is_sampled else ""),
            **_question_label_fields(keys["question_labels"].build()),
        }


def _review_fields(reviews: KeyColumn[_ReviewRow], verdict: Ints) -> dict[str, Any]:
    settled = reviews.numbers(lambda review: SEVERITY[review.settled] if review.settled else -1)
    votes = reviews.expanded(lambda review: [vote for _, vote in review.votes])
    return {
        "settled": np.where(settled >= 0, settled, verdict),
        "review_label": reviews.numbers(lambda review: LABEL_CODES[review.label]),
        "review_outcome": reviews.numbers(lambda review: LABEL_CODES[review.outcome]),
        "disputed": reviews.where(lambda review: review.disputed),
        "review_sample": reviews.mapped(lambda review: review.sample),
        "review_rating": reviews.numbers(lambda review: review.rating, np.float64),
        "label_outside_queue": reviews.numbers(lambda r: LABEL_CODES[r.outside_the_queue]),
        "votes": reviews.expanded(
            lambda review: [key for key, _ in review.votes], votes.numbers(float, np.float64)
        ),
    }


def population_of(cases: KeyColumn[str], states: NDArray[np.bytes_]) -> str:
    """A hash of the cases' ids and evidence, whatever their order, repeats and answers."""
    order = np.argsort(states.astype("S8").view(">u8"))  # Nearly sorted lines sort much faster.
    rows = zip(cases.codes[order].tolist(), states[order].tolist(), strict=True)
    lines = [state + cases.keys[code].encode(errors="replace") for code, state in rows]
    return sha256(b"\n".join(dict.fromkeys(sorted(lines))))[:16]


def _draw_fields(reviews: KeyColumn[_ReviewRow], population: str) -> dict[str, Any]:
    def is_drawn_elsewhere(review: _ReviewRow) -> bool:
        return bool(review.draws) and dict(review.draws).keys().isdisjoint({population, None})

    return {
        "drawn_label": reviews.numbers(lambda r: LABEL_CODES[dict(r.draws).get(population)]),
        "drawn_elsewhere": reviews.where(is_drawn_elsewhere),
    }


def _question_label_fields(labels: KeyColumn[QuestionLabels]) -> dict[str, Any]:
    values = labels.expanded(lambda each: each.values).numbers(float, np.float64)
    return {
        "question_labels": labels.expanded(lambda each: each.questions, values),
        "picks": labels.expanded(lambda each: each.picks),
        "unknown_question_labels": labels.expanded(lambda each: each.unknown),
        "wrong_scales": labels.expanded(lambda each: each.wrong_scales),
    }


class ReplyBuilder:
    """Collects replies into a column that has a row for each."""

    def __init__(self) -> None:
        self._runs = KeyBuilder[str]()
        self._numbers = {name: ArrayBuilder(np.int64) for name in _REPLY_NUMBERS}

    def add(self, replies: Sequence[Any], runs: list[str], offsets: Iterable[int]) -> None:
        """`runs` and `offsets` say where each reply was first recorded."""
        self._runs.add(runs)
        self._numbers["offset"].add(offsets)
        self._numbers["input_tokens"].add([reply.input_tokens for reply in replies])
        self._numbers["latency_ms"].add(np.rint([r.latency_ms for r in replies]).astype(np.int64))

    def build(self) -> ListColumn[str]:
        runs = self._runs.build()
        numbers = np.empty(len(runs.codes), [(name, np.int64) for name in _REPLY_NUMBERS])
        for name, builder in self._numbers.items():
            numbers[name] = builder.build()
        return ListColumn(runs.keys, runs.codes, np.ones(len(numbers), np.int64), numbers)


def build_from_results(results: Iterable[Result], suite: Suite) -> dict[str, Any]:
    """The fields of `Columns` for these results."""
    builder, replies, remaining = ColumnBuilder(), ReplyBuilder(), iter(results)
    labels, question_ids = QuestionLabelReader(suite), dict[str, tuple[str, ...]]()
    while batch := list(islice(remaining, _BATCH)):
        builder.add([ResultRow.of(result, labels) for result in batch], [-1] * len(batch))
        for result in batch:
            questions = result.measurement.questions
            question_ids[questions.sha256] = tuple(questions)
        used = [part.reply for result in batch for part in result.measurement.parts]
        origins = [split_origin(reply.origin) for reply in used]
        replies.add(used, [run for run, _ in origins], [offset for _, offset in origins])
    return builder.build(replies.build(), question_ids.__getitem__)


def split_origin(origin: str) -> tuple[str, int]:
    """The run's id and the offset in a reply's origin."""
    run, _, offset = origin.rpartition(":")
    return run, int(offset)
