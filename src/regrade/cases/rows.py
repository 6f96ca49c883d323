"""A row of a user's file, and JSON text read into one with nothing rounded or replaced."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from math import isinf, isnan
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from regrade.core.canonical import sha256, to_bytes
from regrade.core.cause import Cause, CauseCode
from regrade.core.errors import RegradeError
from regrade.core.json_text import json_inside, parse_json, with_json_numbers

MAX_ROW_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 2**30
MAX_DEPTH = 200
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_LONG = f"longer than the limit of {MAX_ROW_BYTES // 2**20} MiB for one row"
NOT_UTF8 = "not UTF-8 text (save the file as UTF-8)"
_MAX_SKIPPED_BYTES = 2**30
_NEXT_OBJECT = re.compile(rb'\}(?:\s|\\[rn])*\{"')
_KINDS = {list: "a list", str: "a string", bool: "true or false", type(None): "null"}


class Row(Struct, frozen=True, gc=False):
    source: str
    """Where a person finds it, such as "cases.jsonl:418"."""
    data: dict[str, Any]
    nan_in_state: str | None = None
    """The first field of `state` that was NaN. In `data` it is null, like every NaN."""
    as_written: dict[str, Any] | None = None
    """A table's row with every cell as text, if `data` differs. Ids are read from it."""
    fault: str | None = None
    """Why its case cannot be graded, if its own fields do not show that."""


class BadRow(NamedTuple):
    source: str
    cause: Cause

    def uncounted(self) -> "BadRow":
        """Return it as a row that may stand for many cases, which no tolerance then covers."""
        return BadRow(self.source, replace(self.cause, uncounted=True))


def fields_in(row: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the fields inside one field of a row. A table's cell holds them as JSON text."""
    value = json_inside(row.get(key))
    return value if type(value) is dict else {}


def bad_row(source: str, code: CauseCode, detail: str, content: bytes) -> BadRow:
    """Return a row that cannot be read. A label on it is tied to the hash of its content."""
    return BadRow(source, Cause(code, subject=sha256(content.strip()), detail=detail))


def json_lines(name: str, lines: Iterator[bytes]) -> Iterator[Row | BadRow]:
    """Yield a row for each line. `lines` gives one that is over the limit in several parts."""
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_ROW_BYTES:
            yield _too_long(f"{name}:{number}", line, lines)
        elif not line.isspace():
            yield json_row(f"{name}:{number}", line)


def json_row(source: str, text: bytes) -> Row | BadRow:
    try:
        data = parse_json(text)
    except ValueError:
        return _unusual_row(source, text)
    if type(data) is not dict:
        return _not_an_object(source, data, text)
    if _holds_infinity(data.values()):
        detail = "a number is too large to hold, over 1.8e308; put it in quotes"
        return bad_row(source, CauseCode.OVER_A_LIMIT, detail, text)
    return Row(source, data)


def row_in(source: str, item: Any) -> Row | BadRow:
    """Return an item of a document as a row."""
    return Row(source, item) if type(item) is dict else _not_an_object(source, item, to_bytes(item))


def _not_an_object(source: str, value: Any, text: bytes) -> BadRow:
    row = bad_row(source, CauseCode.NOT_AN_OBJECT, _KINDS.get(type(value), "a number"), text)
    holds_objects = type(value) is list and any(type(item) is dict for item in value)
    return row.uncounted() if holds_objects else row


def _unusual_row(source: str, text: bytes) -> Row | BadRow:
    """Read a row that is not strict JSON. Python writes NaN for a missing number."""
    if text.startswith(BOM_UTF8):  # Files joined with `cat` keep theirs.
        return json_row(source, text.lstrip(BOM_UTF8))
    try:
        data = parse_json(text, allow_nan=True)
    except ValueError as error:
        row = bad_row(source, *_cause(str(error), text), text)
        is_cut = "EOF" in str(error) and not text.endswith(b"\n")
        return row.uncounted() if is_cut or _NEXT_OBJECT.search(text) else row
    if type(data) is not dict:
        return _not_an_object(source, data, text)
    return Row(source, with_json_numbers(data), _field_with_nan(data.get("state")))


def _field_with_nan(state: Any) -> str | None:
    """Name only a field. Any other key, such as a file's name, is part of the evidence."""
    if not _holds_nan(state):
        return None
    if type(state) is not dict:
        return "a value in the state"
    key = next(key for key, value in state.items() if _holds_nan(value))
    if not re.fullmatch(r"[\w -]+", key):
        return "a value in the state"
    return f"state.{key}" if type(state[key]) is float else f"a value in state.{key}"


def _holds_nan(value: Any) -> bool:
    if type(value) is dict:
        return any(map(_holds_nan, value.values()))
    if type(value) is list:
        return any(map(_holds_nan, value))
    return type(value) is float and isnan(value)


def _holds_infinity(values: Iterable[Any]) -> bool:
    # 1e400 parses to infinity, which would be sent as null.
    for value in values:
        kind = type(value)
        if kind is str:
            continue
        if kind is dict:
            if _holds_infinity(value.values()):
                return True
        elif kind is list:
            if _holds_infinity(value):
                return True
        elif kind is float and isinf(value):
            return True
    return False


def _too_long(source: str, part: bytes, lines: Iterator[bytes]) -> BadRow:
    """Read to the end of a line that is over the limit, and hash all of it."""
    content = hashlib.sha256()
    for _ in range(_MAX_SKIPPED_BYTES // MAX_ROW_BYTES):
        content.update(part.rstrip(b"\r\n"))
        if not part or part.endswith(b"\n"):
            cause = Cause(CauseCode.OVER_A_LIMIT, subject=content.hexdigest(), detail=TOO_LONG)
            return BadRow(source, cause)
        part = next(lines, b"")
    raise RegradeError(f"{source}: 1 GiB with no end of line. Put each row on its own line.")


def _cause(error: str, text: bytes) -> tuple[CauseCode, str]:
    try:
        text.decode()
    except UnicodeDecodeError:
        return CauseCode.NOT_UTF8, ""
    if repeated := re.fullmatch(r"(?s)Detected duplicate key .* at line (\d+) column (\d+)", error):
        where = f"column {repeated[2]}"
        if repeated[1] != "1":
            where = f"line {repeated[1]} {where} of this item"
        return CauseCode.NOT_JSON, f"an object repeats a key, near {where}; keep only one"
    if "recursion limit" in error:
        return CauseCode.OVER_A_LIMIT, TOO_DEEP
    if "surrogate" in error or "end of hex escape" in error:
        return CauseCode.NOT_JSON, "a string holds a lone surrogate, half of a \\ud83d\\ude00 pair"
    if "trailing characters" in error and b"\r" in text.strip():
        return CauseCode.NOT_JSON, "lines end in CR alone; save the file with LF or CRLF"
    try:
        # With its newline, a string left open is misreported.
        parse_json(text.rstrip(), allow_nan=True)
    except ValueError as plain:
        error = str(plain)
    where = f"{error} of this item" if b"\n" in text.rstrip() else error
    return CauseCode.NOT_JSON, where.replace("at line 1 column", "at column")
