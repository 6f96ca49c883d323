"""Rows from a sheet of a workbook. Every cell becomes text, as it would if saved as CSV."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

from msgspec.structs import replace
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from regrade.cases.cells import column_names, header_index, repeats_the_header, row_of_cells
from regrade.cases.formats.formulas import cell_with_no_value
from regrade.cases.rows import Row
from regrade.core.errors import RegradeError, suggestion

_SAMPLE_ROWS = 200
_LONGEST_CELL = 32_767
"""Excel's limit. pandas and others cut a longer text to it."""


def workbook_rows(name: str, path: str, sheet_name: str | None) -> Iterator[Row]:
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _chosen_sheet(name, workbook, sheet_name)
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
    filled = ((n, cells) for n, cells in enumerate(texts, 1) if any(map(str.strip, cells)))
    if not (sample := list(islice(filled, _SAMPLE_ROWS))):
        return
    set_apart = [below - above > 1 for (above, _), (below, _) in pairwise(sample)]
    start = header_index([cells for _, cells in sample], set_apart)
    number, header = sample[start]
    columns = column_names(f"{name}:{number}", header)
    for number, cells in chain(sample[start + 1 :], filled):
        if not repeats_the_header(source := f"{name}:{number}", columns, cells):
            yield _unless_cut(row_of_cells(source, columns, cells), max(map(len, cells)))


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
    name: str, workbook: CalamineWorkbook, sheet_name: str | None
) -> CalamineSheet | None:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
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
