"""The stream of cases for a run, from files, pipes or Python objects."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Sized,
)
from contextlib import closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

from regrade.cases.case_rows import case_rows, combined, matching_files
from regrade.cases.documents import cases_in
from regrade.cases.generated_ids import NOT_IN_AN_ID
from regrade.cases.numbering import Numbering
from regrade.cases.python_values import is_a_frame, row_of, rows_of
from regrade.cases.rows import BadRow, Row
from regrade.core.case import Case
from regrade.core.errors import RegradeError
from regrade.suite.loading import LoadedSuite
from regrade.suite.schema import Fields

CaseSource = str | os.PathLike[str] | Iterable[Any] | AsyncIterable[Any] | None
"""A path or pattern, several of them, dicts, or a data frame. None for the suite's own `cases`."""

_BATCH = 64
_BATCH_BYTES = 2**20


class Inputs:
    """Where a run's cases come from."""

    def __init__(
        self, given: CaseSource, loaded: LoadedSuite, not_in_ids: tuple[str, ...] = NOT_IN_AN_ID
    ) -> None:
        self._suite, self.not_in_ids = loaded.suite, not_in_ids
        self._items: Iterable[Any] | AsyncIterable[Any] | None = None
        self.paths: list[str] = []
        if given is None:
            if not loaded.suite.cases:
                raise RegradeError(
                    f'No cases: name a file of them, or set cases = "..." in {loaded.place}.'
                )
            folder = loaded.path.parent if loaded.path else Path()
            self.paths = matching_files(loaded.suite.cases, folder)
        elif isinstance(given, str | os.PathLike):
            self.paths = matching_files([os.fspath(given)])
        elif isinstance(given, Sequence) and all(isinstance(p, str | os.PathLike) for p in given):
            self.paths = matching_files(map(os.fspath, given))
        else:
            self._items = given
        if self.paths.count("-") > 1:
            raise RegradeError("Standard input (-) is named twice, and can be read only once.")

    @property
    def files(self) -> list[str]:
        """The files to read the cases from again. Empty when they cannot be read twice."""
        regular = all(Path(p).is_file() and not p.startswith("/dev/") for p in self.paths)
        return [str(Path(path).resolve()) for path in self.paths] if regular else []

    @property
    def may_block(self) -> bool:
        """True if the next case may be slow to arrive, as from a pipe or a generator."""
        return not (
            self.files or isinstance(self._items, Sequence | Mapping) or is_a_frame(self._items)
        )

    def tally(self) -> Iterator[int] | None:
        """Return counts that sum to the number of cases, or None if that cannot be known."""
        items, fields = self._items, self._suite.fields
        if is_a_frame(items) and not isinstance(items, Sized):  # A lazy one.
            return _counted(_rows_of(cast(Any, items), fields))
        if isinstance(items, Sized) and isinstance(items, Iterable):
            if len(items) == 1 or isinstance(items, Mapping) or fields.rows or fields.join:
                return _counted(_rows_of(items, fields))
            return iter([len(items)])
        return _tally(self.files, fields) if self.files else None

    async def cases(self) -> AsyncIterator[Case]:
        """Yield the cases. A file with no rows raises RegradeError before the first case."""
        items = self._items
        with closing(Numbering(self._suite, self.not_in_ids)) as numbering:
            if isinstance(items, AsyncIterable):
                numbers = count(1)
                async for item in items:
                    yield numbering.case(row_of(f"item {next(numbers)}", item))
                return
            fields = self._suite.fields
            rows = case_rows(self.paths, fields) if items is None else _rows_of(items, fields)
            if not self.may_block:
                for batch in _in_batches(map(numbering.case, rows)):
                    for case in batch:
                        yield case
            else:
                async for row in _from_thread(rows):
                    yield numbering.case(row)


def _in_batches(cases: Iterator[Case]) -> Iterator[list[Case]]:
    """Yield the cases in small lists. Parsing many in a row keeps that code in the CPU's caches."""
    batch: list[Case] = []
    size = 0
    try:
        for case in cases:
            batch.append(case)
            size += len(case.state_bytes)
            if len(batch) >= _BATCH or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    except Exception:
        yield batch  # The cases before a fault are still graded.
        raise
    yield batch


def _rows_of(items: Iterable[Any], fields: Fields) -> Iterator[Row | BadRow]:
    rows = rows_of([items] if isinstance(items, Mapping) else items)
    yield from combined(cases_in(rows, fields.rows), fields)


def _tally(paths: list[str], fields: Fields) -> Iterator[int]:
    if not (fields.rows or fields.join) and all(map(_has_a_case_on_each_line, paths)):
        for path in paths:
            with Path(path).open("rb", 2**18) as file:
                for lines in iter(partial(file.readlines, 2**18), []):
                    yield len(lines) - sum(map(bytes.isspace, lines))
    else:
        yield from _counted(case_rows(paths, fields))


def _counted(rows: Iterator[Row | BadRow]) -> Iterator[int]:
    with suppress(RegradeError):  # The run itself reports it, when it gets there.
        yield from (1 for _ in rows)


def _has_a_case_on_each_line(path: str) -> bool:
    with Path(path).open("rb") as file:
        return path.endswith((".jsonl", ".ndjson")) and not file.read(16).startswith(b'{"resource')


async def _from_thread(rows: Iterator[Row | BadRow]) -> AsyncIterator[Row | BadRow]:
    """Yield rows that are read in a thread, so that answers need not wait for a slow source."""
    loop = asyncio.get_running_loop()
    ready, woken, abandoned = asyncio.Event(), threading.Event(), threading.Event()
    room = threading.Semaphore(1)  # For one batch, besides the one that is being read.
    waiting: deque[Row | BadRow | BaseException | None] = deque()

    def put(item: Row | BadRow | BaseException | None) -> None:
        waiting.append(item)
        if not woken.is_set():
            woken.set()
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(ready.set)

    def pump() -> None:
        try:
            for number, row in enumerate(rows, 1):
                put(row)
                if number % _BATCH == 0:
                    room.acquire()
                if abandoned.is_set():
                    return
            put(None)
        except BaseException as error:
            put(error)

    # A daemon, because a read that blocks cannot be cancelled.
    threading.Thread(target=pump, daemon=True).start()
    try:
        for taken in count(1):
            while not waiting:
                ready.clear()
                woken.clear()
                if not waiting:
                    await ready.wait()
            item = waiting.popleft()
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            if taken % _BATCH == 0:  # Waking the thread for each row would cost more than the row.
                room.release()
            yield item
    finally:
        abandoned.set()
        room.release()
