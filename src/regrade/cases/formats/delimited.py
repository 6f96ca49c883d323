"""Rows from CSV and TSV, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from regrade.cases.cells import (
    column_names,
    header_index,
    repeats_the_header,
    row_of_cells,
    share_as_wide,
)
from regrade.cases.rows import MAX_ROW_BYTES, NOT_UTF8, TOO_LONG, BadRow, Row, bad_row
from regrade.core.cause import CauseCode
from regrade.core.errors import RegradeError

DELIMITERS = ",\t;|"
_SAMPLE_LINES = 200
_UNDECODED = re.compile("[\udc80-\udcff]")
_QUOTE_FIX = 'Put the cell in quotes, and write each quote inside it twice ("").'


class _Layout(NamedTuple):
    fit: float
    """The share of the sampled rows that are as wide as the header."""
    width: int
    delimiter: str
    header_line: int
    """Counted from 0."""


def table_rows(name: str, parts: Iterator[bytes]) -> Iterator[Row | BadRow]:
    # The default refuses a cell over 128 KiB, and a diff can be longer.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    lines = (
        line.decode(errors="surrogateescape")
        for part in parts
        for line in part.splitlines(keepends=True)
    )
    sample = _sample(lines)
    _, _, delimiter, start = _layout(sample)
    padded = f"{delimiter} " in "".join(sample[start : start + 1])
    records = _Records(name, chain(sample[start:], lines), start, delimiter, padded)
    records.read_header()
    for cells in records:
        if cells is None:
            yield records.bad(CauseCode.BAD_TABLE_ROW, f"a quote is out of place. {_QUOTE_FIX}")
        elif records.is_data(cells):
            yield records.row(cells)


class _Records:
    """A CSV reader that keeps each record's own lines, to bound it and to say where it is."""

    def __init__(
        self, name: str, lines: Iterator[str], line: int, delimiter: str, padded: bool
    ) -> None:
        self.name, self.delimiter = name, delimiter
        self.lines: list[str] = []
        self.size, self.first_line = 0, line + 1
        self.columns: list[str] = []
        self.reader = csv.reader(
            map(self._keep, lines), delimiter=delimiter, skipinitialspace=padded, strict=True
        )

    @property
    def source(self) -> str:
        return f"{self.name}:{self.first_line}"

    def read_header(self) -> None:
        cells = next(self, [])
        if cells is None or _UNDECODED.search("".join(cells)):
            fault = "has a quote out of place" if cells is None else f"is {NOT_UTF8}"
            raise RegradeError(f"{self.source}: the header {fault}.")
        self.columns = column_names(self.source, cells)

    def is_data(self, cells: list[str]) -> bool:
        # In a table of one column, pandas writes a missing value as "", and not as a blank line.
        is_filled = any(map(str.strip, cells)) or (cells == [""] and len(self.columns) == 1)
        return is_filled and not repeats_the_header(self.source, self.columns, cells)

    def row(self, cells: list[str]) -> Row | BadRow:
        if any(not line.isascii() and _UNDECODED.search(line) for line in self.lines):
            return self.bad(CauseCode.NOT_UTF8, "")
        width = len(self.columns)
        if any(self.columns[len(cells) :]) or any(map(str.strip, cells[width:])):
            return self.bad(
                CauseCode.BAD_TABLE_ROW,
                f"the header has {width} cells and this row has {len(cells)}; a cell that holds "
                f"{self.delimiter!r} or a line break needs quotes, and an empty one its delimiter",
            )
        return row_of_cells(self.source, self.columns, cells)

    def bad(self, code: CauseCode, detail: str) -> BadRow:
        content = "".join(self.lines).encode(errors="surrogateescape")
        row = bad_row(self.source, code, detail, content)
        # If the file ends inside this row, it may have been cut short.
        return row if content.endswith((b"\n", b"\r")) else row.uncounted()

    def __iter__(self) -> "_Records":
        return self

    def __next__(self) -> list[str] | None:
        """Return a record's cells, or None if its quotes are wrong but its end is certain."""
        self.first_line += len(self.lines)
        self.lines, self.size = [], 0
        try:
            cells = next(self.reader)
        except csv.Error:
            if len(self.lines) > 1:
                raise self._unclosed() from None
            # Much TSV has no quoting at all, so that a cell may simply begin with a quote.
            return self.lines[0].rstrip("\r\n").split("\t") if self.delimiter == "\t" else None
        if len(self.lines) > 1 and self.delimiter == "\t" and all(map(self._is_a_row, self.lines)):
            raise self._unclosed()
        return cells

    def _is_a_row(self, line: str) -> bool:
        return not line[0].isspace() and line.count("\t") + 1 == len(self.columns)

    def _keep(self, line: str) -> str:
        self.lines.append(line)
        self.size += len(line)
        if self.size > MAX_ROW_BYTES:
            raise RegradeError(f"{self.source}: {TOO_LONG}. Is a quote left open?")
        return line

    def _unclosed(self) -> RegradeError:
        return RegradeError(
            f"{self.source}: a quote opens in this row and takes in the lines up to "
            f"{self.first_line + len(self.lines) - 1}, so the rows cannot be told apart. "
            + _QUOTE_FIX
        )


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) == _SAMPLE_LINES or size > 2**20:
            break
    return sample


def _layout(sample: list[str]) -> _Layout:
    """`csv.Sniffer` is misled by prose and by titles, so each delimiter is tried in full."""
    if sample and (stated := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', sample[0])):
        return _layout_with(["\n", *sample[1:]], stated[1])
    layouts = [_layout_with(sample, delimiter) for delimiter in DELIMITERS]
    wide = [layout for layout in layouts if layout.width > 1]
    return max(wide, key=lambda layout: layout[:2]) if wide else layouts[0]


def _layout_with(sample: list[str], delimiter: str) -> _Layout:
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    rows: list[list[str]] = []
    starts, ends = [], []
    line = 0
    for cells in reader:
        if any(map(str.strip, cells)):
            rows.append(cells)
            starts.append(line)
            ends.append(reader.line_num)
        line = reader.line_num
    if not rows:
        return _Layout(0, 1, delimiter, 0)
    set_apart = [start > end for start, end in zip(starts[1:], ends, strict=False)]
    header = header_index(rows, set_apart)
    return _Layout(share_as_wide(rows, header), len(rows[header]), delimiter, starts[header])
