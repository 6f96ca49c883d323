"""From files to rows that are each one case."""

from collections.abc import Iterable, Iterator
from glob import glob, has_magic
from itertools import chain
from pathlib import Path

from regrade.cases.documents import cases_in
from regrade.cases.rows import BadRow, Row
from regrade.cases.sources import read_rows
from regrade.cases.telemetry import is_telemetry, trace_rows
from regrade.core.errors import RegradeError
from regrade.suite.schema import Fields


def matching_files(names: Iterable[str], folder: Path = Path()) -> list[str]:
    """Return the files that these names or patterns stand for. Each must match something."""
    paths: list[str] = []
    for name in names:
        path = name if folder == Path() else str(folder / name)
        if name == "-" or Path(path).exists():
            paths.append(name if name == "-" else path)
            continue
        found = glob(name, root_dir=folder, recursive=True) if has_magic(name) else []  # noqa: PTH207
        files = [str(folder / each) for each in sorted(found) if (folder / each).is_file()]
        if not files:
            raise RegradeError(f"{path}: no such file of cases.")
        paths += [file for file in files if file not in paths]
    return paths


def case_rows(paths: list[str], fields: Fields) -> Iterator[Row | BadRow]:
    """Yield the rows of each file, after a look at the start of every one."""
    return combined(_rows_of_files(paths, fields.rows), fields)


def combined(rows: Iterator[Row | BadRow], fields: Fields) -> Iterator[Row | BadRow]:
    """Yield the rows, with those that belong to one case put together."""
    if (first := next(rows, None)) is None:
        return
    rows = chain([first], rows)
    if is_telemetry(first):
        rows = trace_rows(rows)
    if fields.join:
        from regrade.cases.joining import joined

        rows = joined(rows, fields.join, fields.error)
    yield from rows


def _rows_of_files(paths: list[str], place: str | None) -> Iterator[Row | BadRow]:
    started = {}
    for path in paths[1:]:
        # A named pipe is left until its turn: its writer may be waiting on an earlier one.
        if path == "-" or path.startswith("/dev/"):
            started[path] = _start_reading(path, place)
        elif Path(path).is_file():
            _start_reading(path, place)
    for path in paths:
        yield from started.pop(path, None) or _start_reading(path, place)


def _start_reading(path: str, place: str | None) -> Iterator[Row | BadRow]:
    """Return a file's rows. An empty file often means that the step which wrote it failed."""
    rows = cases_in(read_rows(path, sheet=place and place.strip('"')), place)
    if (first := next(rows, None)) is None:
        name = "standard input" if path == "-" else path
        fault = f'rows = "{place}" finds none' if place else "the input is empty"
        raise RegradeError(
            f"No cases in {name}: {fault}. Check the step that writes it, or leave it out."
        )
    return _after_bad_rows(first, rows) if isinstance(first, BadRow) else chain([first], rows)


def _after_bad_rows(first: BadRow, rows: Iterator[Row | BadRow]) -> Iterator[Row | BadRow]:
    """A file with no readable row, such as an error page, may have replaced any number of cases."""
    latest = first
    for row in rows:
        yield latest
        if isinstance(row, Row):
            yield from chain([row], rows)
            return
        latest = row
    yield latest.uncounted()
