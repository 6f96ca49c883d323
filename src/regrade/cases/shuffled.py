"""An input in a random order. It is kept on disk, so memory does not grow with it."""

import asyncio
import heapq
import sqlite3
from collections.abc import AsyncIterator, Iterator

import msgspec
from msgspec.structs import replace

from regrade.cases.parse import CaseParser
from regrade.cases.rows import Row
from regrade.core.canonical import to_bytes
from regrade.core.case import Case, Facts
from regrade.core.cause import Cause
from regrade.core.json_text import parse_json
from regrade.core.random_order import order_key
from regrade.suite.schema import Suite

_BATCH = 256


class ShuffledCases:
    """Knows the id of every case. With a `limit`, it keeps only that many, the first in order."""

    def __init__(self, suite: Suite, seed: int, limit: int | None) -> None:
        self.seed, self.limit = seed, limit
        self.size = self.unreadable = 0
        self._parser = CaseParser(suite)
        self._kept_keys: list[int] = []
        """The smallest keys so far. They are negated, so that the heap's top is the largest."""
        self._disk = sqlite3.connect("", check_same_thread=False)
        self._disk.executescript(
            "PRAGMA journal_mode = OFF;"
            " CREATE TABLE cases (key TEXT, id TEXT, position, source, problem, row)"
        )

    async def read(self, cases: AsyncIterator[Case]) -> None:
        """Read the whole input."""
        async for case in cases:
            key = order_key(case.id, self.seed)
            problem = msgspec.json.encode((case.problem, case.facts)) if case.problem else None
            row = to_bytes(case.row) if self._is_among_first(key) or problem else None
            values = key, case.id, case.position, case.source, problem, row
            self._disk.execute("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?)", values)
            self.size += 1
            self.unreadable += problem is not None
            if self.size % _BATCH == 0:
                await asyncio.sleep(0)  # So that it can be cancelled.
        self._disk.execute("CREATE INDEX in_order ON cases (key, id)")

    def ids(self) -> Iterator[str]:
        """Yield every id, in the random order."""
        return (case for (case,) in self._disk.execute("SELECT id FROM cases ORDER BY key"))

    def unreadable_ids(self) -> Iterator[str]:
        found = self._disk.execute("SELECT id FROM cases WHERE problem IS NOT NULL")
        return (case for (case,) in found)

    def is_kept(self, name: str) -> bool:
        query = "SELECT 1 FROM cases WHERE key = ? AND row IS NOT NULL"
        return bool(self._disk.execute(query, (order_key(name, self.seed),)).fetchone())

    def case(self, name: str) -> Case:
        """Return a case that is kept, as it was read."""
        position, source, problem, row = self._disk.execute(
            "SELECT position, source, problem, row FROM cases WHERE key = ?",
            (order_key(name, self.seed),),
        ).fetchone()
        if problem:
            cause, facts = msgspec.json.decode(problem, type=tuple[Cause, Facts])
            return Case.unreadable(name, position, source, cause, parse_json(row), facts)
        case, _ = self._parser.parse(Row(source, parse_json(row)), position)
        return replace(case, id=name)

    def close(self) -> None:
        self._disk.close()

    def _is_among_first(self, key: str) -> bool:
        if self.limit is None:
            return True
        negated = -int(key, 16)
        if len(self._kept_keys) < self.limit:
            heapq.heappush(self._kept_keys, negated)
            return True
        return heapq.heappushpop(self._kept_keys, negated) != negated
