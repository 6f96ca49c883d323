"""Which columns of a label file are read, and which are not."""

import re
from typing import Any

from regrade.cases.roles import snake_case
from regrade.cases.row_values import as_id
from regrade.core.evidence import is_empty
from regrade.core.json_text import leaves_of
from regrade.core.label import number_in
from regrade.core.question import Questions
from regrade.core.trials import trial_id
from regrade.store.reader import AuditLog
from regrade.suite.expressions import expression
from regrade.suite.schema import Fields

COLUMNS = frozenset(
    (
        "case",
        "label",
        "labels",
        "question",
        "value",
        "outcome",
        "reason",
        "reviewer",
        "time",
        "sample",
        "state_sha256",
        "verdict",
        "settled",
        "review",
        "causes_id",
    )
)
_REVIEWER_COLUMNS = (
    *("rater", "rater_id", "annotator", "annotator_id", "reviewer_id"),
    *("labeler", "labeller", "reviewed_by"),
)
"""Other usual names for the column `reviewer`."""
_TIME_COLUMN = re.compile(r"(\b|_)(time|timestamp|date|datetime|at|when)\s*$", re.IGNORECASE)


def cells_of(data: dict[str, Any], log: AuditLog) -> dict[str, Any]:
    """The usual columns in any capitals, else the fields where the suite's cases keep them."""
    folded = _folded(data)
    if len(folded) < len(data):
        _check_no_column_twice(data, log.suite.fields)
    cells = {key: folded[key] for key in COLUMNS if not is_empty(folded.get(key))}
    fields = log.suite.fields
    places = [("case", fields.id), ("label", fields.label), ("case", "id")]
    places += [("reviewer", name) for name in _REVIEWER_COLUMNS if name in folded]
    if _has_only_a_rating(folded, fields):
        places.append(("label", "rating"))
    # In an export or a run's data frame, a column such as `truth` is never a reviewer's label.
    if "causes_id" in cells or "run_finished" in folded:
        places = [(key, place) for key, place in places if key != "label"]
    for key, place in places:
        if key not in cells and not is_empty(found := expression(place)(folded | data)):
            cells[key] = found
    if fields.trial and (task := as_id(cells.get("case"))):
        trial = as_id(expression(fields.trial)(folded | data), "trial")
        # A data frame saves 7 as 7.0 when its column has an empty cell.
        named = trial_id(task, trial or "")
        for case in (named, named.removesuffix(".0")) if trial else ():
            if log.index.results_of(case):
                return cells | {"case": case}
    return cells


def unread_columns(data: dict[str, Any], fields: Fields) -> list[str]:
    """The columns in which this row has something that `cells_of` does not read."""
    read = _read_columns(_folded(data), fields)
    return [
        k for k, cell in data.items() if k.strip().casefold() not in read and not is_empty(cell)
    ]


def check_not_about_one_question(
    data: dict[str, Any], unread: list[str], questions: Questions
) -> None:
    """Raise ValueError if a column such as `question_id` may narrow the row to one question."""
    if not unread:
        return
    names = {snake_case(text): n for n, q in questions.items() for text in (n, str(q.instructions))}
    for column in unread:
        words = (snake_case(str(leaf)) for leaf in leaves_of(data[column]))
        if name := next(filter(None, map(names.get, filter(None, words))), None):
            raise ValueError(
                f'"{column}" names the question "{name}", but this pass would release the whole'
                ' case. Head the columns "question" and "value", or remove that column'
            )


def time_under_another_name(data: dict[str, Any], unread: list[str]) -> str | None:
    """The cell of an unread column such as `created_at`. It may date the label, or the case."""
    return next((str(data[column]) for column in unread if _TIME_COLUMN.search(column)), None)


def is_unexplained_rating(data: dict[str, Any], fields: Fields) -> bool:
    """True if the row's label is a number under `rating`, which the suite gives no meaning."""
    folded = _folded(data)
    return (
        _has_only_a_rating(folded, fields)
        and number_in(folded["rating"]) is not None
        and not (fields.pass_words or fields.fail_words)
    )


def _read_columns(folded: dict[str, Any], fields: Fields) -> set[str]:
    places = f"id {fields.id} {fields.label} {fields.trial or ''}".casefold()
    read = {*COLUMNS, *_REVIEWER_COLUMNS, *re.findall(r'(?<=")[^"]+(?=")|\w+', places)}
    return read | {"rating"} if _has_only_a_rating(folded, fields) else read


def _check_no_column_twice(data: dict[str, Any], fields: Fields) -> None:
    """Of `Label` and `label`, only one would be read."""
    folded = _folded(data)
    read = _read_columns(folded, fields)
    for key, cell in data.items():
        name = key.strip().casefold()
        if name in read and not is_empty(cell) and cell != folded[name]:
            twins = " and ".join(f'"{each}"' for each in data if each.strip().casefold() == name)
            raise ValueError(f"the columns {twins} have one name, and disagree. Rename one")


def _has_only_a_rating(folded: dict[str, Any], fields: Fields) -> bool:
    return "rating" in folded and folded.keys().isdisjoint({"label", fields.label.casefold()})


def _folded(data: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().casefold(): value for key, value in data.items()}
