"""CSV: one row for each case and repeat, which no spreadsheet reads as a formula."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import json

from regrade.core.id_cells import FORMULA_SIGNS, id_cell
from regrade.core.result import Result
from regrade.decide.releases import causes_id
from regrade.present.text import escape
from regrade.store.blocks import map_blocks
from regrade.store.run import Run
from regrade.suite.schema import Suite

# `label` is a reviewer's alone, so that ground truth releases nothing if the file is read back.
_COLUMNS = (
    *("case", "repeat", "verdict", "settled", "composite", "reasons", "label", "truth"),
    *("group", "tags", "source", "state_sha256", "causes_id", "mean_rating", "reviewers"),
    *("run", "run_finished", "advisory", "provider", "model"),
)
_MAY_START_A_FORMULA = (*FORMULA_SIGNS, '"')
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile(rf'(^|;)(?=[\s"]*[{FORMULA_SIGNS}])')
_BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel reads UTF-8 in the system's own encoding."""
_encode = json.Encoder().encode


def spreadsheet(runs: Iterable[Run]) -> Iterator[str]:
    """Yield the header and the rows. It loops over `runs` twice.

    The cells are joined here, since the csv module would double the time that an export takes.
    """
    names = dict.fromkeys(name for run in runs for name in run.suite.questions)
    header = [*_COLUMNS, *(_text(f"value.{name}") for name in names), "own_values", "shard"]
    yield _BYTE_ORDER_MARK + ",".join(header) + "\r\n"
    for run in runs:
        for rows in map_blocks(run, partial(_rows, names)):
            yield from rows


def _rows(names: dict[str, None], run: Run, results: Iterable[Result]) -> list[str]:
    """Return a row for each result. `names` has the questions that have a column of their own."""
    start, rows = run.start, []
    about = f"{_text(str(run.folder))},{run.finished},{start.advisory}"
    about += f",{_text(run.provider)},{_text(run.model)}"
    shard = f"part {start.shard}" if start.shard else ""  # A bare "1/3" would become a date.
    for result in results:
        values, own = result.values, {}
        if not values.keys() <= names.keys():
            own = {name: value for name, value in values.items() if name not in names}
        numbers = f"{_numbers([*map(values.get, names)])}," if names else ""
        rows.append(
            f"{_first_cells(result, run.suite)},{about},{numbers}{_object(own)},{shard}\r\n"
        )
    return rows


def _first_cells(result: Result, suite: Suite) -> str:
    facts, review = result.facts, result.review
    cells = (
        _quoted(id_cell(result.case)),
        str(result.repeat),
        result.verdict,
        result.settled,
        _numbers([result.composite]),
        _text(" | ".join(result.explanation)),
        review.label or "",
        result.truth or "",
        _text(facts.group),
        _object(facts.tags),
        _text(result.source),
        result.state_sha256 or "",
        causes_id(result, suite, review.label),
        "" if review.rating is None else _numbers([review.rating]),
        _text(" | ".join(review.who_said_what)) if review.events else "",
    )
    return ",".join(cells)


def _numbers(numbers: list[float | None]) -> str:
    """Return a cell for each number, and an empty one for each None."""
    return _encode(numbers)[1:-1].decode().replace("null", "")


def _object(fields: dict[str, Any]) -> str:
    return _text(_encode(fields).decode()) if fields else ""


def _text(text: str | None) -> str:
    """Return a cell that holds the text on one line, and that is never read as a formula."""
    if not text:
        return ""
    text = escape(text)
    if ";" in text or text.startswith(_MAY_START_A_FORMULA):
        text = _FORMULA.sub(r"\1'", text)
    return _quoted(text)


def _quoted(text: str) -> str:
    if '"' in text or "," in text:
        return '"' + text.replace('"', '""') + '"'
    return text
