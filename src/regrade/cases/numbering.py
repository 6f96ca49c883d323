"""Giving each case its position, and an id that no other case has."""

import sqlite3

from msgspec.structs import replace

from regrade.cases.generated_ids import NOT_IN_AN_ID
from regrade.cases.parse import CaseParser
from regrade.cases.rows import BadRow, Row
from regrade.core.canonical import digest
from regrade.core.case import Case, Facts
from regrade.core.cause import Cause, CauseCode
from regrade.suite.schema import Suite

_IDS_IN_MEMORY = 2**17
"""They take about 25 MB."""
_FILTER_SLOTS = 2**23


class Numbering:
    """Turns the rows of one input into cases, in order."""

    def __init__(self, suite: Suite, not_in_ids: tuple[str, ...] = NOT_IN_AN_ID) -> None:
        self._parse = CaseParser(suite, not_in_ids).parse
        self._has_trials = bool(suite.fields.trial)
        self._position = -1
        self._seen = _SeenIds()

    def case(self, row: Row | BadRow) -> Case:
        self._position += 1
        case, id_is_a_hash = self._parse(row, self._position)
        if id_is_a_hash:
            case = replace(case, id=f"{case.id}-{self._seen.add(case.id, case.source)[1]}")
        first, times = self._seen.add(case.id, case.source)
        if times == 1:
            return case
        name = case.source
        while self._seen.add(name, case.source)[1] > 1:
            name += "+"
        content = case.problem.subject if case.problem else digest(case.row)
        detail = f'"{case.id}" is first at {first}'
        if not self._has_trials:
            detail += "; if they are trials of one task, set trial under [fields]"
        problem = Cause(CauseCode.REPEATED_ID, subject=content, detail=detail)
        state_sha256 = case.state_sha256 or case.facts.unsent_state_sha256
        facts = Facts(
            case.facts.checks, case.facts.paths, paths_known=True, unsent_state_sha256=state_sha256
        )
        return Case.unreadable(name, case.position, case.source, problem, facts=facts)

    def close(self) -> None:
        self._seen.close()


class _SeenIds:
    """Counts ids. All but the latest are on disk, so memory does not grow with the input."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, int]] = {}
        """For each id, where it was first seen, and how many times."""
        self._filter = bytearray()
        """Once there are ids on disk, it marks a slot for each id, so that most need no query."""
        self._disk = sqlite3.connect("", check_same_thread=False)

    def add(self, name: str, source: str) -> tuple[str, int]:
        """Count an id. Return where it was first seen, and how many times it has been now."""
        before = self._latest.get(name)
        if before is None and self._filter:
            slot = hash(name) % _FILTER_SLOTS
            if self._filter[slot]:
                before = self._disk.execute(
                    "SELECT source, times FROM seen WHERE id = ?", (name,)
                ).fetchone()
            self._filter[slot] = 1
        seen = self._latest[name] = (source, 1) if before is None else (before[0], before[1] + 1)
        if len(self._latest) >= _IDS_IN_MEMORY:
            self._move_to_disk()
        return seen

    def close(self) -> None:
        self._disk.close()

    def _move_to_disk(self) -> None:
        if not self._filter:
            self._filter = bytearray(_FILTER_SLOTS)
            self._disk.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;"
                " CREATE TABLE seen (id TEXT PRIMARY KEY, source, times) WITHOUT ROWID"
            )
            for name in self._latest:
                self._filter[hash(name) % _FILTER_SLOTS] = 1
        rows = ((name, *seen) for name, seen in self._latest.items())
        self._disk.executemany("REPLACE INTO seen VALUES (?, ?, ?)", rows)
        self._latest.clear()
