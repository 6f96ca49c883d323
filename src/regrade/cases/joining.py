"""Joining rows that share a key, such as a batch's requests and its replies."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from regrade.cases.parse import as_id
from regrade.cases.rows import BadRow, Row, bad_row
from regrade.core.canonical import to_bytes
from regrade.core.cause import CauseCode
from regrade.core.json_text import parse_json
from regrade.suite.expressions import expression

_CAN_BLOCK = frozenset({"checks", "questions", "paths"})
"""A case that lost the row with one of these would pass without it."""


def joined(rows: Iterable[Row | BadRow], key: str) -> Iterator[Row | BadRow]:
    """Yield one row for each key, in the order in which the keys first appear.

    Rows that disagree on a field stay apart, so no value is lost. So does a row with no key.
    """
    with closing(sqlite3.connect("", check_same_thread=False)) as disk:
        disk.execute("CREATE TABLE rows (key TEXT, source, data)")
        given: set[str] = set()
        for row in rows:
            if isinstance(row, Row) and (name := _key_of(row, key)) is not None:
                given.update(_CAN_BLOCK.intersection(row.data))
                disk.execute(
                    "INSERT INTO rows VALUES (?, ?, ?)", (name, row.source, to_bytes(row.data))
                )
            else:
                yield row
        disk.execute("CREATE INDEX by_key ON rows (key)")
        keys = disk.execute("SELECT key FROM rows GROUP BY key ORDER BY min(rowid)")
        for (name,) in keys:
            merged: list[Row] = []
            found = disk.execute("SELECT source, data FROM rows WHERE key = ?", (name,)).fetchall()
            for source, text in found:
                data = parse_json(text)
                if merged and _agree(merged[0].data, data):
                    merged[0].data.update(
                        {k: v for k, v in data.items() if k not in merged[0].data}
                    )
                else:
                    merged.append(Row(source, data))
            if len(found) == 1 and (lacking := sorted(given - merged[0].data.keys())):
                detail = f'no other row has its key, and other cases have "{lacking[0]}"'
                yield bad_row(source, CauseCode.INVALID_CASE, detail, text)
            else:
                yield from merged


def _key_of(row: Row, key: str) -> str | None:
    try:
        return as_id(expression(key)(row.data))
    except ValueError:
        return None


def _agree(known: dict[str, Any], new: dict[str, Any]) -> bool:
    return all(known[field] == new[field] for field in known.keys() & new.keys())
