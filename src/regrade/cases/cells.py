"""What all tables share, whether they come from CSV, a workbook, Parquet or a data frame."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from regrade.cases.roles import role_of
from regrade.cases.rows import Row
from regrade.core.errors import RegradeError
from regrade.core.lost_values import LOST_WORDS, TEXT_TAKEN_FOR_A_FORMULA

_MAX_TITLE_ROWS = 10
_MISSING = "|".join(map(re.escape, sorted(LOST_WORDS)))
_MISSING_ITEM = f"\"\"|''|None|{_MISSING}"
_EMPTY = re.compile(
    rf"""\s*(?:(?P<none>{_MISSING}|"")|(?P<object>{{\s*}})|\[(?:\s*(?:{_MISSING_ITEM})\s*,?)*\s*\])\s*"""
)
_LONGEST_EMPTY = 24
_SHORTENED_BY_NUMPY = re.compile(r"\[\{'.*?\}\s+\.\.\.\s+\{'", re.DOTALL)


def cell_value(cell: Any) -> Any:
    """Return a cell's value. A table can hold an empty list or a missing value only as text."""
    if type(cell) is not str or len(cell) > _LONGEST_EMPTY or not (empty := _EMPTY.fullmatch(cell)):
        return cell
    if empty["none"]:
        return None
    # A check must still see that the item of "[NaN]" was lost.
    return {} if empty["object"] else [None] * len(re.findall(_MISSING_ITEM, cell))


def column_names(source: str, header: list[str]) -> list[str]:
    names = [_as_a_name(cell) for cell in header]
    for name, times in Counter(names).items():
        if name and times > 1:
            raise RegradeError(
                f'{source}: {times} columns are named "{name}". '
                "The first row must give each column its own name."
            )
    return names


def repeats_the_header(source: str, columns: list[str], cells: list[str]) -> bool:
    """Return true for the header of a table that was joined on. Refuse one in another order."""
    if _as_a_name(cells[0]) not in columns:  # For speed.
        return False
    names = [_as_a_name(cell) for cell in cells]
    if names != columns and sorted(names) == sorted(columns):
        raise RegradeError(
            f"{source}: this row is the header again, with the columns in another order, so the"
            " rows below it would be misread. Give the tables as separate files."
        )
    return names == columns


def _as_a_name(cell: str) -> str:
    return cell.removeprefix("\ufeff").strip()  # Each of the joined files may start with a BOM.


def row_of_cells(source: str, columns: list[str], cells: list[str]) -> Row:
    numbered = enumerate(zip(columns, cells, strict=False), 1)
    texts = {name or f"column {n}": cell for n, (name, cell) in numbered if name or cell}
    if any(map(_SHORTENED_BY_NUMPY.match, cells)):
        fault = 'NumPy has put "..." in place of most of a long list. Save the table as Parquet'
        return Row(source, texts, fault=fault)
    if "" in columns and (name := _spilt_cell(columns, cells)):
        fault = f'its "{name}" runs on into a column with no name. Put that text in one cell'
        return Row(source, texts, fault=fault)
    if not any(map(_EMPTY.fullmatch, [cell for cell in cells if len(cell) <= _LONGEST_EMPTY])):
        return Row(source, texts)
    values = {name: cell_value(cell) for name, cell in texts.items()}
    return Row(source, values, as_written=texts, fault=lost_text(texts))


def _spilt_cell(columns: list[str], cells: list[str]) -> str | None:
    """A comma with no quotes cuts a text in two, and the rest then begins with a space."""
    for (name, cell), (next_name, rest) in pairwise(zip(columns, cells, strict=False)):
        if name and not next_name and rest.strip() and rest[0] == " " != cell[:1]:
            return name
    return None


def lost_text(texts: dict[str, str]) -> str | None:
    """Say which cell a spreadsheet has spoilt, if any. As a blank, it could hide an error."""
    for name, cell in texts.items():
        if cell in TEXT_TAKEN_FOR_A_FORMULA:
            return f'its "{name}" is {cell}, so a spreadsheet has lost that text. Put it back'
    return None


def header_index(rows: list[list[str]], set_apart: Sequence[bool]) -> int:
    """Return which of a table's first rows is its header. Those above it are a title.

    `rows` has no blank row, and `set_apart` says for each whether one followed it.
    """
    table = max(map(_filled_width, rows))

    def is_a_title(index: int) -> bool:
        """Return true if the row is narrower than the table: one cell, or set apart."""
        own = _filled_width(rows[index])
        is_apart = index + 1 < len(rows) and set_apart[index] and len(rows[index + 1]) > own
        is_one_cell = sum(bool(cell.strip()) for cell in rows[index]) == 1
        return (own < table and (is_one_cell or is_apart)) or _groups_columns(
            rows[index : index + 2]
        )

    header = next((n for n in range(min(len(rows), _MAX_TITLE_ROWS)) if not is_a_title(n)), 0)
    return 0 if share_as_wide(rows, header) <= 0.5 or _filled_width(rows[header]) == 1 else header


def _groups_columns(rows: list[list[str]]) -> bool:
    """Return true if the first of two rows has gaps, and the second names the columns."""
    if len(rows) < 2:
        return False
    has_gaps = any(below.strip() and not above.strip() for above, below in zip(*rows, strict=False))
    names = {cell for cell in rows[1] if len(cell) <= _LONGEST_EMPTY}
    return has_gaps and sum(role_of(name) is not None for name in names) >= 2


def share_as_wide(rows: list[list[str]], header: int) -> float:
    """Return the share of the rows below a header that are as wide as it is."""
    below = rows[header + 1 :]
    return sum(len(row) == len(rows[header]) for row in below) / max(len(below), 1)


def _filled_width(cells: list[str]) -> int:
    """Return the number of cells up to the last one that is filled."""
    return max(n for n, cell in enumerate(cells, 1) if cell.strip())
