"""Rows from Python objects: dicts, data frames, and what a library reads from a file."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from math import isfinite
from typing import Any
from uuid import uuid4

from msgspec.structs import replace
from pydantic_core import to_json

from regrade.cases.cells import cell_value, column_names, lost_text
from regrade.cases.rows import MAX_DEPTH, BadRow, Row, bad_row, json_row
from regrade.core.cause import CauseCode
from regrade.core.media import binary_placeholder

_FRAME_SLICE = 1_024


def rows_of(items: Iterable[Any]) -> Iterator[Row | BadRow]:
    if is_a_frame(items):
        return (table_row(f"row {n}", cells) for n, cells in enumerate(_records(items), 1))
    return (row_of(f"item {n}", item) for n, item in zip(count(1), items))


def is_a_frame(items: Any) -> bool:
    """Return true for a table of pandas, Polars or pyarrow, without importing any of them."""
    return any(hasattr(type(items), mark) for mark in ("iterrows", "collect_schema", "to_batches"))


def table_row(source: str, cells: dict[str, Any]) -> Row | BadRow:
    values = {column: cell_value(cell) for column, cell in cells.items()}
    row = row_of(source, values)
    if isinstance(row, BadRow):  # A cell that is not data matters only if the suite sends it.
        row = row_of(source, {column: _as_data(cell) for column, cell in values.items()})
    texts = {k: cell for k, cell in cells.items() if type(cell) is str and cell is not values[k]}
    if texts and isinstance(row, Row):
        return replace(row, as_written=row.data | texts, fault=lost_text(texts))
    return row


def _as_data(cell: Any) -> Any:
    if isinstance(row_of("", {"cell": cell}), Row):
        return cell
    return binary_placeholder(repr(cell).encode(errors="replace"))


def row_of(source: str, item: Any) -> Row | BadRow:
    """Return a copy of a Python value, as if it had been written to a file and read back."""
    if type(item) is dict:
        try:
            return Row(source, _copy_of_plain_data(item, MAX_DEPTH - 1))
        except ValueError:
            pass
    try:
        text = to_json(_without_binary(item), inf_nan_mode="constants", fallback=_plain)
    except (ValueError, TypeError, RecursionError) as error:
        # Nothing shows whether such a value has changed, so no label on it may be carried over.
        return bad_row(source, CauseCode.NOT_JSON, str(error), uuid4().bytes)
    return json_row(source, text)


def _records(frame: Any) -> Iterator[dict[str, Any]]:
    if hasattr(type(frame), "collect_schema"):
        yield from frame.lazy().collect().iter_rows(named=True)
        return
    if hasattr(type(frame), "to_batches"):
        for batch in frame.to_batches(_FRAME_SLICE):
            yield from batch.to_pylist()
        return
    # A named index is a column that was moved there, such as the id.
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns = column_names("The data frame", [str(name) for name in frame.columns])
    for start in range(0, len(frame), _FRAME_SLICE):
        part = frame.iloc[start : start + _FRAME_SLICE]
        for cells in part.astype(object).where(part.notna(), None).to_numpy().tolist():
            yield dict(zip(columns, cells, strict=True))


def _copy_of_plain_data(value: Any, levels_left: int) -> Any:
    """Return a copy that shares the strings. Raise ValueError if JSON might change anything."""
    kind = type(value)
    if kind is dict and levels_left:
        copy = {}
        for key, item in value.items():
            if type(key) is not str or not key.isascii():
                raise ValueError
            is_ascii = type(item) is str and item.isascii()
            copy[key] = item if is_ascii else _copy_of_plain_data(item, levels_left - 1)
        return copy
    if kind is list and levels_left:
        return [_copy_of_plain_data(item, levels_left - 1) for item in value]
    if kind is str:
        value.encode()  # A lone surrogate raises a ValueError.
        return value
    if kind is int and value.bit_length() < 64:
        return value
    if value is None or kind is bool or (kind is float and isfinite(value)):
        return value
    raise ValueError


def _without_binary(value: Any) -> Any:
    """Bytes that are not text, such as a picture, matter only if the suite sends them."""
    if type(value) is dict:
        return {key: _without_binary(item) for key, item in value.items()}
    if type(value) is list:
        return [_without_binary(item) for item in value]
    if type(value) is bytes:
        try:
            return value.decode()
        except UnicodeDecodeError:
            return binary_placeholder(value)
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's scalars and arrays, which data frames hand out.
        return value.tolist()
    if type(value).__name__ == "NAType":  # pandas' missing value.
        return None
    raise TypeError(f"it holds a value of type {type(value).__name__}")
