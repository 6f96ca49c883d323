"""Where each record is in a log. It is in SQLite, so memory does not grow with the run.

A writer works on a private copy, and a published index never changes, so readers need no lock.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from regrade.core.cause import LOST, UNREADABLE, Cause, CauseCode
from regrade.core.request import Remedy
from regrade.core.verdict import SEVERITY
from regrade.store import cache, format_1
from regrade.store.chain import ChainEnd
from regrade.store.records import (
    AttemptRecord,
    DefinitionRecord,
    LabelRecord,
    Record,
    RemovedRecord,
    ReplyRecord,
    ResultRecord,
)
from regrade.store.totals import Totals

_TUNING = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -32000;"
_TABLES = {
    "definitions": "sha256 TEXT PRIMARY KEY, offset",
    "replies": "key INTEGER, offset, PRIMARY KEY (key, offset)",
    "results": "id TEXT, repeat, offset, position, fingerprint, severity, composite, error,"
    " PRIMARY KEY (id, repeat)",
    "format_1_results": "id TEXT, repeat, offset, PRIMARY KEY (id, repeat)",
    "labels": "id TEXT, offset, PRIMARY KEY (id, offset)",
    "too_long": "state_sha256 TEXT PRIMARY KEY, offset",
}
_BATCH = 2_048
_ROWS_PER_INSERT = 64
"""Inserting many rows with one statement takes a third less time than `executemany`."""
_FILTER_SLOTS = 2**23
_ERRORS = UNREADABLE | LOST


def reply_key(state_sha256: str, repeat: int, question_sha256: str | None = None) -> int:
    """Answers to a suite's questions share a key. An answer to a case's own has a separate one.

    Sixty bits are enough to find a record, which is then checked in full.
    """
    key = int(state_sha256[:15], 16)
    return (key ^ int(question_sha256[:15], 16) if question_sha256 else key) + repeat


class Index:
    def __init__(self, database: sqlite3.Connection, totals: Totals, end: ChainEnd) -> None:
        self._database, self._execute = database, database.execute
        self.totals, self.end = totals, end
        self._new_results: list[tuple[Any, ...]] = []
        self._new_replies: list[tuple[int, int]] = []
        self._present: list[tuple[str]] = []
        self._labelled: set[str] | None = None
        self._key_filter: bytearray | None = None
        """Marks a slot for each reply's key, so that most misses need no query."""

    @classmethod
    def empty(cls) -> "Index":
        database = _private_database()
        database.execute("CREATE TABLE meta (stamp, totals)")
        for table, columns in _TABLES.items():
            database.execute(f"CREATE TABLE {table} ({columns}) WITHOUT ROWID")
        return cls(database, Totals(), ChainEnd())

    @classmethod
    def published(cls, log: Path, *, writable: bool) -> "Index | None":
        """The index beside the log, or None if it is absent, damaged or out of date."""
        path, stamp = log.with_name(cache.INDEX_NAME), cache.stamp(log)
        if not cache.is_current(path, stamp):
            return None
        uri = f"{path.resolve().as_uri()}?immutable=1&mode=ro"
        with suppress(sqlite3.Error):
            database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            made_for, saved = database.execute("SELECT stamp, totals FROM meta").fetchone()
            if made_for == stamp:  # Otherwise a newer one has just replaced it.
                if writable:
                    with closing(database) as original:
                        original.backup(database := _private_database())
                return cls(database, *msgspec.json.decode(saved, type=tuple[Totals, ChainEnd]))
            database.close()
        return None

    def publish(self, log: Path, stamp: str) -> None:
        path = log.with_name(cache.INDEX_NAME)
        with suppress(sqlite3.Error, UnicodeError), cache.publishing(path, stamp) as draft:
            self._write_batches()
            saved = msgspec.json.encode((self.totals, self.end))
            self._execute(
                "REPLACE INTO meta (rowid, stamp, totals) VALUES (1, ?, ?)", (stamp, saved)
            )
            self._database.commit()
            with closing(sqlite3.connect(draft)) as copy:
                copy.executescript(_TUNING)
                self._database.backup(copy)

    def close(self) -> None:
        self._database.close()

    def equals(self, other: "Index") -> bool:
        if (self.totals, self.end) != (other.totals, other.end):
            return False
        for table in _TABLES:
            ours, theirs = (index.query(f"SELECT * FROM {table}") for index in (self, other))
            while (rows := ours.fetchmany(_BATCH)) == theirs.fetchmany(_BATCH):
                if not rows:
                    break
            else:
                return False
        return True

    def add_reply(self, offset: int, record: ReplyRecord, keys: Iterable[str | None]) -> None:
        """`keys` holds the last argument of each `reply_key` under which it should be found."""
        self.totals.add_reply(record)
        for question_sha256 in keys:
            key = reply_key(record.state_sha256, record.repeat, question_sha256)
            self._new_replies.append((key, offset))
            if self._key_filter is not None:
                self._key_filter[key % _FILTER_SLOTS] = 1
        if len(self._new_replies) >= _BATCH:
            self._write_replies()

    def add_result(self, offset: int, record: ResultRecord) -> None:
        case, repeat, causes = record.case, record.repeat, record.causes
        if record.margins is None:
            self._execute("REPLACE INTO format_1_results VALUES (?, ?, ?)", (case, repeat, offset))
            problem, gaps = format_1.problem_and_gaps(record)
            causes = [problem] if problem else list(gaps.values())
        severity, error = SEVERITY[record.verdict], _error(causes) if causes else None
        position, fingerprint = record.position, record.fingerprint
        self._new_results.append(
            (case, repeat, offset, position, fingerprint, severity, record.composite, error)
        )
        if len(self._new_results) >= _BATCH:
            self._write_batches()

    def add(self, offset: int, record: Record) -> None:
        """Index any record other than a reply or a result."""
        self.totals.add(record)
        match record:
            case DefinitionRecord():
                self._execute("REPLACE INTO definitions VALUES (?, ?)", (record.sha256, offset))
            case LabelRecord():
                self._execute("INSERT INTO labels VALUES (?, ?)", (record.case, offset))
                if self._labelled is not None:
                    self._labelled.add(record.case)
            case RemovedRecord():
                self.query("DELETE FROM results WHERE id = ?", record.case)
            case AttemptRecord(remedy=Remedy.SPLIT):
                self._execute("REPLACE INTO too_long VALUES (?, ?)", (record.state_sha256, offset))
                if record.input_tokens:  # A copied record says nothing of this log's replies.
                    since = 0 if record.origin else offset
                    self.totals.windows.setdefault(record.input_tokens, since)

    def query(self, sql: str, *values: Any) -> sqlite3.Cursor:
        self._write_batches()
        return self._execute(sql, values)

    def definition(self, sha256: str) -> int | None:
        found = self._offsets("definitions", "sha256", sha256)
        return found[0] if found else None

    def too_long(self, state_sha256: str) -> int | None:
        """The offset of an attempt that the judge refused because this state was too long."""
        found = self._offsets("too_long", "state_sha256", state_sha256)
        return found[0] if found else None

    def has_rows(self, table: str) -> bool:
        return bool(self._column(f"SELECT 1 FROM {table} LIMIT 1"))

    def replies(self, key: int) -> list[int]:
        if self._key_filter is None:
            self._key_filter = bytearray(_FILTER_SLOTS)
            for (known,) in self.query("SELECT key FROM replies"):
                self._key_filter[known % _FILTER_SLOTS] = 1
        if not self._key_filter[key % _FILTER_SLOTS]:
            return []
        self._write_replies()
        return self._offsets("replies", "key", key)

    def labels(self, case: str) -> list[int]:
        return self._offsets("labels", "id", case)

    def is_labelled(self, case: str) -> bool:
        if self._labelled is None:
            self._labelled = set(self._column("SELECT id FROM labels"))
        return case in self._labelled

    def labelled_cases(self) -> list[str]:
        return self._column(
            "SELECT DISTINCT id FROM labels"
            " WHERE EXISTS (SELECT 1 FROM results WHERE results.id = labels.id)"
        )

    def results_of(self, case: str) -> list[int]:
        return self._column("SELECT offset FROM results WHERE id = ?", case)

    def format_1_results_of(self, case: str) -> list[int]:
        return self._column("SELECT offset FROM format_1_results WHERE id = ?", case)

    def results(self) -> Iterator[int]:
        """The offset of each current result, in input order."""
        rows = self.query("SELECT offset FROM results ORDER BY position, id, repeat")
        return (offset for (offset,) in rows)

    def count_results(self) -> int:
        count: int = self._column("SELECT count(*) FROM results")[0]
        return count

    def count_cases(self) -> int:
        count: int = self._column("SELECT count(DISTINCT id) FROM results")[0]
        return count

    def results_with_error(self, code: CauseCode) -> list[int]:
        errors = self.query("SELECT offset, error FROM results WHERE error IS NOT NULL")
        return [at for at, error in errors if msgspec.json.decode(error, type=Cause).code is code]

    def all_passed(self) -> bool:
        """True if the grader passed every result, and no label can have changed that."""
        doubts = "SELECT 1 FROM results WHERE severity > 0 OR id IN (SELECT id FROM labels) LIMIT 1"
        return not self._column(doubts)

    def finished(self, case: str, fingerprint: str) -> list[tuple[int, int, int]]:
        """The repeat, position and offset of each result for this input that is complete."""
        return self._execute(
            "SELECT repeat, position, offset FROM results"
            " WHERE id = ? AND fingerprint = ? AND error IS NULL",
            (case, fingerprint),
        ).fetchall()

    def mark_present(self, case: str) -> None:
        self._present.append((case,))
        if len(self._present) >= _BATCH:
            self._write_batches()

    def absent(self) -> list[str]:
        """The cases that have a result and were never marked present."""
        return self._column("SELECT DISTINCT id FROM results WHERE id NOT IN temp.present")

    def _write_batches(self) -> None:
        self._insert("REPLACE INTO results", self._new_results)
        self._insert("INSERT OR IGNORE INTO temp.present", self._present)
        self._write_replies()

    def _write_replies(self) -> None:
        self._insert("INSERT OR IGNORE INTO replies", self._new_replies)

    def _insert(self, sql: str, rows: list[Any]) -> None:
        """Write the rows and empty the list. It needs only two compiled statements."""
        if not rows:
            return
        one_row = f"({','.join('?' * len(rows[0]))})"
        many_rows = f"{sql} VALUES {','.join([one_row] * _ROWS_PER_INSERT)}"
        rest = len(rows) - len(rows) % _ROWS_PER_INSERT
        for start in range(0, rest, _ROWS_PER_INSERT):
            self._execute(many_rows, [*chain.from_iterable(rows[start : start + _ROWS_PER_INSERT])])
        self._database.executemany(f"{sql} VALUES {one_row}", rows[rest:])
        rows.clear()

    def _offsets(self, table: str, column: str, value: str | int) -> list[int]:
        """Unlike `query`, this leaves the batches unwritten, so that they stay large."""
        found = self._execute(f"SELECT offset FROM {table} WHERE {column} = ?", (value,))
        return [offset for (offset,) in found]

    def _column(self, sql: str, *values: Any) -> list[Any]:
        return [value for (value,) in self.query(sql, *values)]


def _private_database() -> sqlite3.Connection:
    database = sqlite3.connect("", check_same_thread=False)
    database.executescript(
        f"{_TUNING} CREATE TEMP TABLE present (id TEXT PRIMARY KEY) WITHOUT ROWID;"
    )
    return database


def _error(causes: list[Cause]) -> bytes | None:
    """Why the result lacks an answer that another try might get, as JSON."""
    for cause in causes:
        if cause.code in _ERRORS:
            return msgspec.json.encode(replace(cause, question=None, subject=None))
    return None
