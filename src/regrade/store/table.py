"""A run as a flat table, which a data frame or a Parquet file is made from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from regrade.core.cause import CauseCode
from regrade.core.trials import trial_of
from regrade.core.verdict import Verdict
from regrade.decide.releases import causes_id
from regrade.store.column_builder import LABEL_CODES, NO_LABEL
from regrade.store.column_scan import scan
from regrade.store.column_types import Ints, KeyColumn, ListColumn, Mask
from regrade.store.columns import Columns, columns_of
from regrade.store.run import Run, log_of

_Kind = type[str] | type[bool]
_ABOUT_VALUES = frozenset(
    {
        *(CauseCode.GATE_FAILED, CauseCode.GATE_LOW, CauseCode.VETO, CauseCode.LOW_CONFIDENCE),
        *(CauseCode.COMPOSITE_FAILED, CauseCode.COMPOSITE_LOW, CauseCode.WEIGHTED_LOW),
    }
)
_MAX_NAMES = 100
"""The most tags, and the most checks, that get a column. Cases may each have names of their own."""
_MAX_ROWS_AT_ONCE = 200_000
_ROWS_IN_A_PIECE = 50_000
_VERDICTS = [verdict.value for verdict in Verdict]
_LABELS = sorted(LABEL_CODES, key=LABEL_CODES.__getitem__)


class CodedColumn(NamedTuple):
    """A column of text or of booleans, as its distinct values and each row's index into them."""

    kind: _Kind
    values: list[Any]
    """None marks an absent value."""
    codes: Ints


Table = dict[str, CodedColumn | NDArray[Any]]
"""The columns by name. In an array of floats, NaN marks an absent value."""


@dataclass
class TableLayout:
    """The columns that depend on the runs. Tables with one layout have the same columns."""

    has_trials: bool = False
    questions: dict[str, None] = field(default_factory=dict)
    tags: Counter[str] = field(default_factory=Counter)
    checks: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "TableLayout":
        layout = cls()
        for run in runs:
            if _fits_at_once(run):
                layout.add(columns_of(run))
            else:
                layout._add_from_log(run)
        return layout

    def add(self, columns: Columns) -> None:
        self.has_trials |= bool(columns.suite.fields.trial)
        self.questions |= dict.fromkeys(columns.suite.questions)
        for names, entries in (self.tags, columns.tags), (self.checks, _checks(columns)):
            for (name, _), rows in entries.counts.items():
                names[name] += rows

    def _add_from_log(self, run: Run) -> None:
        self.add(Columns.from_results([], run.suite))
        for _, records in scan(log_of(run), _NamesRow):
            facts = [record.facts for record in records if type(record) is _NamesRow]
            self.tags.update([name for each in facts for name in each.tags])
            self.checks.update([name for each in facts for name in each.checks])


class _FactNames(msgspec.Struct, frozen=True, gc=False):
    tags: dict[str, Any] = {}
    checks: dict[str, Any] = {}


class _NamesRow(msgspec.Struct, tag_field="kind", tag="result", gc=False):
    facts: _FactNames = _FactNames()


def whole_table(run: Run) -> Table:
    """Return a row for each case and repeat, in input order."""
    columns, layout = columns_of(run), TableLayout()
    layout.add(columns)
    return _table(run, columns, layout)


def table_pieces(run: Run, layout: TableLayout) -> Iterator[Table]:
    """Yield the same rows in one table or more, so that memory is bounded."""
    if _fits_at_once(run):
        yield _table(run, columns_of(run), layout)
        return
    log = log_of(run)
    results, offsets = iter(run), log.index.results()
    while columns := Columns.from_results(islice(results, _ROWS_IN_A_PIECE), run.suite):
        own = np.fromiter(islice(offsets, len(columns)), np.int64)
        columns = replace(columns, log=log, offset=own)
        yield _table(run, columns, layout)


def _fits_at_once(run: Run) -> bool:
    return log_of(run).index.count_results() <= _MAX_ROWS_AT_ONCE


def _table(run: Run, columns: Columns, layout: TableLayout) -> Table:
    def constant(kind: _Kind, value: Any) -> CodedColumn:
        return CodedColumn(kind, [value], np.zeros(len(columns), np.int64))

    table: Table = {"case": _text(columns.case)}
    if layout.has_trials:
        has_trials = columns.suite.fields.trial
        table["task"] = _text(columns.task)
        table["trial"] = _text(columns.case.mapped(trial_of)) if has_trials else constant(str, None)
    causes, values = columns.causes, columns.values
    firsts = causes.starts[causes.sizes > 0]
    table |= {
        "repeat": columns.repeat,
        "verdict": CodedColumn(str, _VERDICTS, columns.verdict),
        "settled": CodedColumn(str, _VERDICTS, columns.settled),
        "composite": columns.composite,
        "cause": _picked(causes, firsts, str, lambda cause: cause[0].value),
        "cause_question": _picked(causes, firsts, str, itemgetter(1)),
        **{f"value.{name}": values.dense(name) for name in layout.questions},
        **_spread("tag", columns.tags, layout.tags, str),
        **_spread("check", _checks(columns), layout.checks, bool),
        "own_values": _as_json(len(columns), _own_values(values, layout)),
        # No column is named `label`, so these rows record nothing if they go to `regrade.label`.
        "truth": CodedColumn(str, _LABELS, columns.file_label - NO_LABEL),
        "review_label": CodedColumn(str, _LABELS, columns.review_label - NO_LABEL),
        "mean_rating": columns.review_rating,
        "group": _text(columns.stated_group),
        "position": columns.position,
        "state_sha256": _hashes(columns.state_sha256),
        "causes_id": _causes_ids(columns),
        "run": constant(str, str(run.folder).encode(errors="backslashreplace").decode()),
        "run_finished": constant(bool, run.finished),
        "advisory": constant(bool, run.start.advisory),
        "provider": constant(str, run.provider),
        "model": constant(str, run.model),
        "shard": constant(str, run.start.shard),
    }
    return table


def _text(column: KeyColumn[Any]) -> CodedColumn:
    return CodedColumn(str, column.keys, column.codes)


def _hashes(hashes: NDArray[np.bytes_]) -> CodedColumn:
    texts = [each.decode() or None for each in hashes.tolist()]
    return CodedColumn(str, texts, np.arange(len(texts)))


def _causes_ids(columns: Columns) -> CodedColumn:
    """Return what ties a label to the causes that its row showed. It reads few of the results."""
    causes, places = columns.causes, columns.causes.starts.tolist()
    # The columns lack a cause's subject, such as a path, so such a row is a form of its own.
    has_subject = causes.any(causes.where(lambda cause: cause[0] not in _ABOUT_VALUES))
    kinds = np.where(has_subject, -1 - np.arange(len(columns)), columns.questions_sha256.codes)
    codes, ends = causes.codes.tolist(), [*places[1:], len(causes.codes)]
    rows = zip(kinds.tolist(), places, ends, strict=False)
    forms = KeyColumn.of([(kind, *codes[start:end]) for kind, start, end in rows])
    first_rows = np.unique(forms.codes, return_index=True)[1]
    ids = [causes_id(columns.result(row), columns.suite) for row in first_rows]
    return CodedColumn(str, ids, forms.codes)


def _checks(columns: Columns) -> ListColumn[tuple[str, bool]]:
    return columns.checks.expanded(tuple)


def _picked(
    column: ListColumn[Any],
    entries: Ints | Mask,
    kind: _Kind,
    value_of: Callable[[Any], Any],
) -> CodedColumn:
    """Return the value of each row's entry among these. A row has at most one of them."""
    used, numbers = np.unique(column.codes[entries], return_inverse=True)
    codes = np.full(len(column.sizes), len(used))
    codes[column.rows[entries]] = numbers
    return CodedColumn(
        kind, [*(value_of(column.keys[code]) for code in used.tolist()), None], codes
    )


def _spread(
    prefix: str, column: ListColumn[tuple[str, Any]], names: Counter[str], kind: _Kind
) -> Table:
    """Return a column for each of the commonest names, and one of JSON objects for any others."""
    numbers = {name: n for n, name in enumerate(sorted(dict(names.most_common(_MAX_NAMES))))}
    number = column.numbers(lambda key: numbers.get(key[0], -1))
    table: Table = {
        f"{prefix}.{name}": _picked(column, number == n, kind, itemgetter(1))
        for name, n in numbers.items()
    }
    if len(names) > len(numbers):
        rows, codes = column.rows[number < 0].tolist(), column.codes[number < 0].tolist()
        others = ((row, *column.keys[code]) for row, code in zip(rows, codes, strict=True))
        table[f"other_{prefix}s"] = _as_json(len(column.sizes), others)
    return table


def _own_values(values: ListColumn[str], layout: TableLayout) -> Iterator[tuple[int, str, float]]:
    """Return the values of the questions that have no column, each with its row and its id."""
    own = values.where(lambda name: name not in layout.questions)
    names = map(values.keys.__getitem__, values.codes[own].tolist())
    return zip(values.rows[own].tolist(), names, values.values[own].tolist(), strict=True)


def _as_json(size: int, entries: Iterable[tuple[int, str, Any]]) -> CodedColumn:
    """Return a column of JSON objects, from entries that each have a row, a name and a value."""
    objects: dict[int, dict[str, Any]] = defaultdict(dict)
    for row, name, value in entries:
        objects[row][name] = value
    codes = np.full(size, len(objects))
    codes[list(objects)] = np.arange(len(objects))
    texts = [msgspec.json.encode(each).decode() for each in objects.values()]
    return CodedColumn(str, [*texts, None], codes)
