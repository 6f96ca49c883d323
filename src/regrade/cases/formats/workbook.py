"""Rows from a sheet of a workbook. Every cell becomes text, as it would if saved as CSV."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any
from zipfile import BadZipFile, ZipFile

from msgspec.structs import replace
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from regrade.cases.cells import column_names, header_index, repeats_the_header, row_of_cells
from regrade.cases.formats.formulas import cell_with_no_value
from regrade.cases.rows import Row
from regrade.core.errors import RegradeError, suggestion

_Rows = Iterator[tuple[int, list[str]]]
"""The cells of each row, with its number."""
_SAMPLE_ROWS = 200
_MERGED_ROWS = re.compile(rb'number-rows-spanned="(?!1")')
_LONGEST_CELL = 32_767
"""Excel's limit. pandas and others cut a longer text to it."""


def workbook_rows(name: str, path: str, sheet_name: str | None) -> Iterator[Row]:
    # The library cannot give an OpenDocument's merged cells.
    with_merges = not (content := _opendocument_content(path))
    if _MERGED_ROWS.search(content):
        raise RegradeError(
            f"{name}: it has a cell that is merged over several rows. Save it as .xlsx, or give"
            " each row its own value."
        )
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _chosen_sheet(name, workbook, sheet_name, with_merges=with_merges)
    except CalamineError as error:
        raise RegradeError(
            f"{name}: the workbook cannot be read ({error}). Save it again as .xlsx, with no"
            " password."
        ) from None
    if sheet is None:
        return
    if (cell := cell_with_no_value(path, sheet.name)) is not None:
        raise RegradeError(
            f"{name}: the cell {cell} is a formula that has no value. If it is a text that"
            ' starts with "=", write the table as CSV or Parquet. If it is a formula, open the'
            " workbook in a spreadsheet and save it."
        )
    texts = ([_text(cell) for cell in cells] for cells in sheet.iter_rows())
    rows = _with_merged_cells(enumerate(texts, 1), sheet) if with_merges else enumerate(texts, 1)
    filled = ((number, cells) for number, cells in rows if any(map(str.strip, cells)))
    if not (sample := list(islice(filled, _SAMPLE_ROWS))):
        return
    set_apart = [below - above > 1 for (above, _), (below, _) in pairwise(sample)]
    start = header_index([cells for _, cells in sample], set_apart)
    number, header = sample[start]
    columns = column_names(f"{name}:{number}", header)
    for number, cells in chain(sample[start + 1 :], filled):
        if not repeats_the_header(source := f"{name}:{number}", columns, cells):
            yield _unless_cut(row_of_cells(source, columns, cells), max(map(len, cells)))


def _opendocument_content(path: str) -> bytes:
    """Return the XML of an OpenDocument's sheets, or nothing for any other workbook."""
    with suppress(BadZipFile, KeyError), ZipFile(path) as archive:
        return archive.read("content.xml")
    return b""


def _with_merged_cells(rows: _Rows, sheet: CalamineSheet) -> _Rows:
    """Give each row the value of a cell that is merged with those above. Only the top has it."""
    first_column = sheet.start[1] if sheet.start else 0
    starting = defaultdict[int, list[tuple[int, int]]](list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        starting[top + 1].append((left - first_column, bottom + 1))
    merged: dict[int, tuple[int, str]] = {}
    above = None
    for number, cells in rows:
        is_blank = bool(merged) and not any(cells)
        for column, (last_row, text) in merged.items():
            if number <= last_row:
                cells[column] = text
        for column, last_row in starting.get(number, ()):
            if 0 <= column < len(cells):
                merged[column] = last_row, cells[column]
        if not (is_blank and cells == above):  # One tall case has all its cells merged.
            yield number, cells
        above = cells


def _unless_cut(row: Row, longest_cell: int) -> Row:
    """Return the row, with a fault if one of its cells is as long as a cell can be."""
    for column, cell in row.data.items() if 2 * longest_cell >= _LONGEST_CELL else ():
        if type(cell) is str and len(cell) <= _LONGEST_CELL:
            # When it was cut, each line may have ended in CRLF, and an emoji counted as two.
            size = len(cell.encode("utf-16-le")) // 2 + cell.count("\n")
            if size >= _LONGEST_CELL:
                fault = f'its "{column}" fills a workbook\'s cell, so it was probably cut short'
                return replace(row, fault=f"{fault}. Write the table as CSV or Parquet")
    return row


def _chosen_sheet(
    name: str, workbook: CalamineWorkbook, sheet_name: str | None, *, with_merges: bool
) -> CalamineSheet | None:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=with_merges)
    if sheet_name in workbook.sheet_names:
        return load(sheet_name)
    shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in map(load, shown) if sheet.height]
    # A sheet of notes has one column.
    if sheet_name is None:
        filled = [sheet for sheet in filled if sheet.width > 1] or filled
    if len(filled) > 1:
        names = [sheet.name for sheet in filled]
        hint = suggestion(sheet_name, names) if sheet_name else ""
        raise RegradeError(
            f"{name}: it has several sheets: {', '.join(names)}.{hint} Save the one to read by"
            f""" itself, or name it: rows = '"{names[0]}"' under [fields], or --rows for init."""
        )
    return filled[0] if filled else None


def _text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if type(cell) is bool:
        return "TRUE" if cell else "FALSE"
    # A workbook holds every number as a float, and shows 15 digits of it.
    return f"{cell:.15g}" if type(cell) is float else str(cell)
