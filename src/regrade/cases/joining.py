"""Joining rows that share a key, such as a batch's requests and its replies."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from regrade.cases.failed_calls import is_an_error
from regrade.cases.roles import names_an_error
from regrade.cases.row_values import as_id
from regrade.cases.rows import BadRow, Row
from regrade.core.canonical import to_bytes
from regrade.core.json_text import parse_json
from regrade.suite.expressions import expression

_CAN_BLOCK = frozenset({"checks", "questions", "paths"})
"""A case that lost the row with one of these would pass without it."""


def joined(rows: Iterable[Row | BadRow], key: str, error: str | None) -> Iterator[Row | BadRow]:
    """Yield one row for each key, in the order in which the keys first appear.

    Rows that disagree on a field stay apart, so no value is lost. So does a row with no key.
    `error` is the suite's `[fields] error`.
    """
    error_keys = {name.casefold() for name in expression(error).names} if error else set()
    with closing(sqlite3.connect("", check_same_thread=False)) as disk:
        disk.execute("CREATE TABLE rows (key TEXT, source, data, fields)")
        given: set[str] = set()
        for row in rows:
            if isinstance(row, Row) and not row.fault and (name := _key_of(row, key)) is not None:
                fields = {field.casefold(): value for field, value in row.data.items()}
                given.update(_CAN_BLOCK.intersection(fields))
                # If good calls say that they had no error, a case must not just lack that field.
                errors = error_keys & fields.keys() if error else filter(names_an_error, fields)
                given.update(field for field in errors if not is_an_error(fields[field]))
                values = (name, row.source, to_bytes(row.data), to_bytes(sorted(fields)))
                disk.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", values)
            else:
                yield row
        disk.execute("CREATE INDEX by_key ON rows (key)")
        # Rows with the same fields count once, since a job that is retried writes its rows again.
        counts = "SELECT key, count(DISTINCT fields) AS n FROM rows GROUP BY key"
        [(most_rows,)] = disk.execute(f"SELECT max(n) FROM ({counts})")
        for name, own_rows in disk.execute(f"{counts} ORDER BY min(rowid)"):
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
            lacking = sorted(given.difference(map(str.casefold, merged[0].data)))
            if own_rows < most_rows and lacking:
                detail = f'it has fewer rows than other cases, and lacks their "{lacking[0]}"'
                merged[0] = replace(merged[0], fault=detail)
            yield from merged


def _key_of(row: Row, key: str) -> str | None:
    try:
        return as_id(expression(key)(row.data))
    except ValueError:
        return None


def _agree(known: dict[str, Any], new: dict[str, Any]) -> bool:
    return all(known[field] == new[field] for field in known.keys() & new.keys())
