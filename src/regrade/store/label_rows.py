"""The rows of a label file, checked against a run before anything is written."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from regrade.cases.row_values import as_id, as_object
from regrade.cases.rows import BadRow, Row
from regrade.core.errors import RegradeError, suggestion
from regrade.core.evidence import is_empty
from regrade.core.id_cells import may_be_converted
from regrade.core.label import Label, QuestionLabel, number_in
from regrade.core.reasons import describe
from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.decide.releases import covered_by_a_pass
from regrade.store.label_cases import cases_named
from regrade.store.label_columns import (
    COLUMNS,
    cells_of,
    check_not_about_one_question,
    is_unexplained_rating,
    time_under_another_name,
    unread_columns,
)
from regrade.store.label_origins import (
    CaseRows,
    exported_review,
    has_exported_label,
    shows,
    shows_a_fail,
)
from regrade.store.reader import AuditLog
from regrade.suite.label_words import (
    RESCORE_TO_APPLY,
    accepted_labels,
    read_question_label,
    wrong_scale,
)

_EXAMPLES = 3
_CHANGED_ID = "If a spreadsheet changed the id, as from 007 to 7, start from the CSV export"
_UNEXPLAINED_RATING = "with a rating"
_ONE_OR_ZERO = "with a number that may be a rating"
_ONE_OR_ZERO_FIX = (
    '"{}" may be a rating, and the suite does not say which ratings pass. Write pass or fail,'
    " or set pass_at under [fields]."
)


@dataclass
class CaseLabels:
    """All that one reviewer's rows say about one case, at one time."""

    case: str
    reviewer: str | None
    time: datetime | None
    """When they said it, if the rows tell."""
    held: bool
    failed: bool
    override: bool = False
    is_a_copy: bool = False
    """True if its label is an export's own, or a case's ground truth. It releases nothing."""
    seen_repeats: set[int] = field(default_factory=set)
    """The repeats whose causes a pass releases. An exported row may show other causes."""
    shown_causes: set[str] = field(default_factory=set)
    """The causes that its rows are known to show, because they are from an export."""
    names_evidence: bool = False
    """True if its rows have the hash of the evidence that the case has now."""
    said: dict[str, Any] = field(default_factory=dict)
    """Fields of a LabelEvent."""
    may_name_a_reviewer: list[str] = field(default_factory=list)
    """The columns that were not read, if no reviewer is named."""


@dataclass
class LabelRows:
    """What a file of labels holds."""

    entries: dict[tuple[str, str | None, datetime | None], CaseLabels] = field(default_factory=dict)
    """By case, reviewer and time."""
    blank: int = 0
    """The number of rows with no label."""
    exported: int = 0
    """The number of rows that only repeat an export's label, on a case that has its own labels."""
    unread_times: int = 0
    """The number of rows whose time could not be read."""
    ignored_columns: dict[str, None] = field(default_factory=dict)
    """The columns that were not read, in order."""

    def by_case(self) -> dict[str, list[CaseLabels]]:
        """Each case's entries, oldest first. One with no time is given now."""
        cases: dict[str, list[CaseLabels]] = {entry.case: [] for entry in self.entries.values()}
        now = datetime.max.replace(tzinfo=UTC)
        for entry in sorted(self.entries.values(), key=lambda entry: entry.time or now):
            cases[entry.case].append(entry)
        return cases


class _RowError(ValueError):
    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


def read_label_rows(
    rows: Iterable[Row | BadRow],
    log: AuditLog,
    defaults: dict[str, Any],
    *,
    has_ratings: Callable[[], bool],
    override: bool,
    numbered: bool,
) -> LabelRows:
    """Read every row. Raises with every kind of mistake, counted."""
    mistakes: dict[str, list[str]] = {}
    found, columns = LabelRows(), dict[str, Any]()
    case_rows = CaseRows(log.suite)
    for row in rows:
        try:
            if isinstance(row, BadRow):
                raise _RowError("that cannot be read", describe(row.cause))
            columns = row.data
            cells = defaults | cells_of(_with_ids_as_written(row), log)
            if _is_blank(cells):
                found.blank += 1
                continue
            results = _results_named(cells, row.data, log)
            cells = _without_repeated_labels(cells, results[0], log)
            if _is_blank(cells):
                found.exported += 1
                continue
            is_a_copy = has_exported_label(cells, log.suite)
            if is_a_copy:  # Whoever reads the file in did not give this label.
                review = exported_review(cells)
                cells |= {key: review.get(key) for key in ("reviewer", "reason")}
            else:
                others = {key: value for key, value in row.data.items() if key not in COLUMNS}
                is_a_copy = case_rows.is_a_case(others, results[0])
            entry = _enter(cells, results, log, found, override=override, is_a_copy=is_a_copy)
            if _may_be_a_rating(cells, row.data, log, has_ratings):
                raise _RowError(_ONE_OR_ZERO, _ONE_OR_ZERO_FIX.format(cells["label"]))
            unread = [] if is_a_copy else unread_columns(row.data, log.suite.fields)
            if "state_sha256" not in cells:  # An export has many columns that are only to be read.
                if entry.said.get("label") == "pass" and "label" in cells:
                    check_not_about_one_question(row.data, unread, results[0].measurement.questions)
                found.ignored_columns |= dict.fromkeys(unread)
                if entry.time is None and (time := time_under_another_name(row.data, unread)):
                    entry.said.setdefault("unread_time", time)
            if entry.reviewer is None and not shows_a_fail(cells):
                entry.may_name_a_reviewer += unread
        except ValueError as error:
            kind = error.kind if isinstance(error, _RowError) else "that cannot be read"
            mistakes.setdefault(kind, []).append(
                f"{row.source}: {error}" if numbered else str(error)
            )
    if unsafe := list(_passes_over_unnamed_fails(found, log)):
        mistakes["that may replace another person's fail"] = unsafe
    if mistakes:
        raise RegradeError(refusal(mistakes, numbered=numbered))
    if not found.entries and not found.exported:
        named = f" The columns here are: {', '.join(columns)}." if columns else ""
        raise RegradeError(
            "No labels were found. Each needs a case, and a label, an outcome, or a question and"
            f" its value.{named}"
        )
    return found


def _may_be_a_rating(
    cells: dict[str, Any], data: dict[str, Any], log: AuditLog, has_ratings: Callable[[], bool]
) -> bool:
    """True if the label is a 0 or a 1, and its column or the run's other labels are ratings."""
    fields = log.suite.fields
    if fields.pass_at is not None or number_in(cells.get("label")) is None:
        return False
    return is_unexplained_rating(data, fields) or has_ratings()


def _passes_over_unnamed_fails(found: LabelRows, log: AuditLog) -> Iterator[str]:
    """Unnamed labels count as one person's, which is unsafe if an unread column may hold names."""
    for case, entries in found.by_case().items():
        unnamed = [entry for entry in entries if entry.reviewer is None and "label" in entry.said]
        last = unnamed[-1] if unnamed else None
        if last and last.may_name_a_reviewer and last.said["label"] == "pass" and not last.override:
            before = log.results_of(case)[0].review.by(None).label
            if "fail" in (before, *(entry.said["label"] for entry in unnamed)):
                yield (
                    f'case "{case}" has a fail with no reviewer, and these columns were not read:'
                    f" {', '.join(dict.fromkeys(last.may_name_a_reviewer))}. Head the column of"
                    ' names "reviewer". If the fail is your own, replace it with --case'
                )


def _is_blank(cells: dict[str, Any]) -> bool:
    return all(is_empty(cells.get(key)) for key in ("label", "labels", "value", "outcome"))


def _without_repeated_labels(
    cells: dict[str, Any], result: Result, log: AuditLog
) -> dict[str, Any]:
    """Leave out what an export wrote, if the case has labels here. They may since have changed."""
    repeated = set()
    if result.review.events and has_exported_label(cells, log.suite):
        repeated.add("label")
    if result.review.events and cells.get("labels") == exported_review(cells).get("labels"):
        repeated.add("labels")
    return {key: value for key, value in cells.items() if key not in repeated}


def _with_ids_as_written(row: Row) -> dict[str, Any]:
    """In any other column, a cell such as `null` is empty."""
    written = (row.as_written or {}).items()
    return row.data | {key: text for key, text in written if key.casefold() in ("case", "id")}


def _results_named(cells: dict[str, Any], row: dict[str, Any], log: AuditLog) -> list[Result]:
    case = as_id(cells.get("case"))
    if case is None:
        raise _RowError("with no case", 'no case is named. Put its id in a column headed "case"')
    results, *others = cases_named(case, row, log) or [[]]
    if others and row:  # With no row, the id is from --case, and is meant exactly.
        raise _RowError(
            "that could name two cases",
            f'"{case}" is one case\'s id, and is how "{others[0][0].case}" is exported. Keep the'
            " export's state_sha256 and source columns, or use --case",
        )
    if not results and (trials := log.trials_of(case)):
        raise _RowError(
            "that name a task and none of its trials",
            f'"{case}" is a task, and a label is for one trial. Name one such as "{trials[0]}",'
            f" or give its {log.suite.fields.trial} in the same row",
        )
    if not results:
        hint = f". {_CHANGED_ID}" if row and (case.isdigit() or may_be_converted(case)) else ""
        raise _RowError("for unknown cases", f'the run has no case "{case}"{hint}')
    case = results[0].case
    if str(cells.get("state_sha256", results[0].state_sha256)).strip() != str(
        results[0].state_sha256
    ):
        raise _RowError(
            "for evidence that has changed",
            f'case "{case}" was graded again on other evidence. Export it, and review it again',
        )
    return results


def _enter(
    cells: dict[str, Any],
    results: list[Result],
    log: AuditLog,
    found: LabelRows,
    *,
    override: bool,
    is_a_copy: bool,
) -> CaseLabels:
    case, verdicts = results[0].case, {result.verdict for result in results}
    held = any(verdict.held for verdict in verdicts)
    failed = Verdict.FAIL in verdicts or not all(results[0].facts.checks.values())
    time = _time_in(cells.get("time"))
    future_time = time if time and time > datetime.now(UTC) else None
    key = case, as_id(cells.get("reviewer")), None if future_time else time
    entry = found.entries.setdefault(key, CaseLabels(*key, held, failed, is_a_copy=is_a_copy))
    if "time" in cells and entry.time is None:
        found.unread_times += 1
        entry.said["unread_time"] = future_time.isoformat() if future_time else str(cells["time"])
    entry.names_evidence |= "state_sha256" in cells
    if not is_a_copy:
        entry.is_a_copy = False
        seen = [result for result in results if shows(cells, result, log.suite)]
        entry.seen_repeats.update(result.repeat for result in seen)
        if "causes_id" in cells:
            entry.shown_causes.update(covered_by_a_pass(seen, override=False))

    said = _said(cells, results[0], log)
    _add(entry, said)
    if reason := as_id(cells.get("reason")):
        entry.said["reason"] = reason
    review = results[0].review
    overturns_a_fail = failed and said.get("label") == "pass"
    contradicts = "label" in said and (review.disputed or review.label not in (None, said["label"]))
    if override and not is_a_copy and (overturns_a_fail or contradicts):
        if "reason" not in entry.said:
            raise _RowError("with no reason", f'overriding the verdict of "{case}" needs a reason')
        entry.override = True
    return entry


def _time_in(cell: Any) -> datetime | None:
    """The time in ISO 8601, in UTC unless it says otherwise. None if it is not one."""
    if cell is None:
        return None
    try:
        time = datetime.fromisoformat(str(cell).strip())
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _add(entry: CaseLabels, said: dict[str, Any]) -> None:
    """Add what a row says to the entry, unless an earlier row said something else."""
    answers = said.pop("labels")
    for known, new in ((entry.said, said), (entry.said.get("labels", {}), answers)):
        if key := next((key for key in new if known.get(key, new[key]) != new[key]), None):
            who, column = "", 'the people\'s names in a column headed "reviewer"'
            if entry.reviewer:
                who, column = f" by {entry.reviewer}", 'ISO 8601 times in a column headed "time"'
            raise _RowError(
                "in conflict with an earlier row",
                f'case "{entry.case}" has {key} {known[key]} and {new[key]}{who}. Keep one, or'
                f" put {column}",
            )
    entry.said |= said
    if answers:
        entry.said["labels"] = entry.said.get("labels", {}) | answers


def _said(cells: dict[str, Any], result: Result, log: AuditLog) -> dict[str, Any]:
    answers = dict(as_object(cells.get("labels"), "labels"))
    if "question" in cells:
        # With no `value`, the label in such a row is the question's and must not release the case.
        value = cells["value"] if "value" in cells else cells.pop("label", None)
        answers = answers | {str(cells["question"]).strip(): value}
    elif "value" in cells:
        raise _RowError("with no question", "a value needs the question that it answers")
    said: dict[str, Any] = {}
    if (rating := log.suite.fields.rating(cells.get("label"))) is not None:
        said["rating"] = rating
    if log.suite.fields.rating(cells.get("outcome")) is not None:
        raise _RowError("with a number as outcome", "beside ratings, an outcome is pass or fail")
    said |= {key: _meaning(cells[key], log) for key in ("label", "outcome") if key in cells}
    if cells["sample"] is not None:
        said["sample"] = str(cells["sample"]).strip().casefold()
        if said["sample"] not in ("queue", "random"):
            raise _RowError("with an unknown sample", f'"{cells["sample"]}" is not queue or random')
    said["labels"] = {
        name: _question_label(name, word, result, log)
        for name, word in answers.items()
        if not is_empty(word)
    }
    return said


def _meaning(word: Any, log: AuditLog) -> Label:
    meaning = log.suite.fields.meaning(word)
    if meaning is None and (mistake := log.suite.fields.missing_pass_at(word)):
        raise _RowError(_UNEXPLAINED_RATING, mistake)
    if meaning is None:
        kinds = "pass nor fail" if log.suite.fields.pass_at is None else "a number, pass nor fail"
        raise _RowError(
            "with an unknown label word",
            f'"{word}" is neither {kinds}, nor listed under [fields] in the run\'s suite',
        )
    return meaning


def _question_label(name: str, word: Any, result: Result, log: AuditLog) -> QuestionLabel:
    questions = result.measurement.questions
    if name not in questions:
        raise _RowError(
            "for unknown questions",
            f'case "{result.case}" has no question "{name}".{suggestion(name, questions)}',
        )
    outcome = read_question_label(
        word, questions[name], log.suite.rules(questions).scales.get(name)
    )
    if outcome is None:
        raise _RowError(
            "with an unknown value",
            wrong_scale(name, word, questions[name])
            or f'{name} takes {accepted_labels(questions[name])}, not "{word}"',
        )
    return outcome


def refusal(mistakes: dict[str, list[str]], *, numbered: bool) -> str:
    """The message for a file with these mistakes, which are listed by their kind."""
    lines = []
    for kind, found in mistakes.items():
        is_about_the_suite = kind in (_UNEXPLAINED_RATING, _ONE_OR_ZERO)
        shown = [f"{found[0]} {RESCORE_TO_APPLY}"] if is_about_the_suite else found
        if numbered:
            rows = "1 row" if len(found) == 1 else f"{len(found):,} rows"
            such_as = ", such as" if len(found) > len(shown[:_EXAMPLES]) else ""
            lines.append(f"{rows} {kind}{such_as}:")
        lines += [line if line[-1] in ".?" else f"{line}." for line in shown[:_EXAMPLES]]
    return "\n".join(["No label was recorded.", *lines])
