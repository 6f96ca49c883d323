"""The hash chain: each line holds the SHA-256 of the line before, line feed included."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from regrade.core.canonical import digest, to_bytes
from regrade.core.errors import DamagedLogError, LogWriteError, RegradeError
from regrade.store import format_1
from regrade.store.records import FORMAT, AnyRecord, Record, Seal

_KINDS = frozenset(record.__struct_config__.tag for record in get_args(AnyRecord))
_OPENING = b'{"kind":"'
_BUFFER_BYTES = 256 * 1024


class ChainEnd(NamedTuple):
    size: int = 0
    lines: int = 0
    head: str | None = None
    """The hash of the last line."""


class Link(msgspec.Struct, gc=False):
    """The fields of any line that the chain itself depends on."""

    kind: str
    prev: str | None
    format: Any = None
    finished: Any = None


_decode_link = msgspec.json.Decoder(Link).decode
_decode_record = msgspec.json.Decoder(AnyRecord).decode
_encode_lines = msgspec.json.Encoder().encode_lines


def now() -> str:
    return _time_text(time.time_ns() // 1_000_000)


@lru_cache(maxsize=1)
def _time_text(epoch_ms: int) -> str:
    return datetime.fromtimestamp(epoch_ms / 1000, UTC).isoformat(timespec="milliseconds")


def decode_record(line: bytes) -> AnyRecord:
    try:
        record: AnyRecord = _decode_record(line)
    except msgspec.ValidationError:
        if _decode_link(line).kind != "result":
            raise
        return format_1.decode_unchecked(line)
    return record


def read_records(path: Path) -> Iterator[tuple[int, AnyRecord, str]]:
    """Each record with its offset and its line's hash, checked as `read_chain` checks it."""
    for number, (offset, line, _, head) in enumerate(read_chain(path), 1):
        try:
            record = decode_record(line)
        except (ValueError, LookupError, AttributeError) as error:
            raise DamagedLogError(f"{path}:{number}: this line is not a record.") from error
        yield offset, record, head


def read_chain(path: Path) -> Iterator[tuple[int, bytes, Link, str]]:
    """Each line with its offset and its hash, checked against the line before.

    A last line with no line feed was never completely written, so it is not a record.
    """
    offset, head, unknown = 0, None, None
    with path.open("rb", buffering=_BUFFER_BYTES) as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                if _OPENING.startswith(line.strip(b"\0")[: len(_OPENING)]) and b"\r" not in line:
                    break
                raise DamagedLogError(f"{path}:{number}: this line is not the start of a record.")
            try:
                link = _decode_link(line)
            except (ValueError, RecursionError) as error:
                raise DamagedLogError(f"{path}:{number}: this line is not a record.") from error
            kind = link.kind
            if link.prev != head or (kind == "run") != (number == 1):
                crlf = " Its line endings were changed to CRLF." if line.endswith(b"\r\n") else ""
                raise DamagedLogError(
                    f"{path}:{number}: the chain is broken. This line or the one before was edited,"
                    f" or a line was added, moved or removed here.{crlf}"
                )
            # `finished` shows that a line is a seal even if its kind was edited.
            if (kind == "seal" or link.finished is not None) and not _seal_is_intact(line):
                raise DamagedLogError(f"{path}:{number}: this seal was edited.")
            if kind in ("run", "upgrade") and link.format not in range(1, FORMAT + 1):
                unknown = f"{path}: this version cannot read format {link.format}."
            elif kind not in _KINDS:
                unknown = f'{path}:{number}: this version cannot read a "{kind}" record.'
            head = sha256(line).hexdigest()
            if unknown is None:
                yield offset, line, link, head
            offset += len(line)
    # Raised only now, because an edit can look like a later format until the next link is checked.
    if unknown is not None:
        raise RegradeError(f"{unknown} Upgrade regrade.")


class ChainWriter:
    """Appends records. Nothing that it writes is ever rewritten."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("ab", buffering=0)
        self.size, self._lines, self._head = ChainEnd()
        self._unwritten = bytearray()
        self.torn_bytes = 0
        """The size of a half-written last line that was dropped."""
        self.failure: LogWriteError | None = None

    def continue_from(self, end: ChainEnd) -> None:
        self.size, self._lines, self._head = end
        self.torn_bytes = os.fstat(self._file.fileno()).st_size - end.size
        if self.torn_bytes:
            self._file.truncate(end.size)

    @property
    def end(self) -> ChainEnd:
        return ChainEnd(self.size, self._lines, self._head)

    def append(self, record: Record) -> int:
        """Returns the record's offset."""
        record.prev = self._head
        if type(record) is Seal:
            record.sha256 = None
            record.sha256 = digest(msgspec.to_builtins(record))
        try:
            line = _encode_lines([record])
        except UnicodeEncodeError:  # A file's name need not be UTF-8.
            line = to_bytes(msgspec.to_builtins(record)) + b"\n"
        offset, self._head = self.size, sha256(line).hexdigest()
        self.size += len(line)
        self._lines += 1
        self._unwritten += line
        if len(self._unwritten) > _BUFFER_BYTES:
            self.flush()
        return offset

    def flush(self) -> None:
        """Hand the records to the operating system, after which they survive a kill."""
        try:
            while self._unwritten and not self.failure:
                del self._unwritten[: self._file.write(self._unwritten)]
        except OSError as error:
            self.failure = write_failure(self._path, error)
        if self.failure:
            raise self.failure

    def sync(self) -> None:
        """Make what was flushed survive a power cut. Another thread may call this."""
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            self.failure = write_failure(self._path, error)
            raise self.failure from error

    def close(self) -> None:
        self._file.close()


def write_failure(path: Path, error: Exception) -> LogWriteError:
    cause = getattr(error, "strerror", None) or error
    return LogWriteError(
        f"{path}: cannot write: {cause}. What was recorded is intact."
        " Free some space, and run the same command again to resume."
    )


def _seal_is_intact(line: bytes) -> bool:
    """No later line holds the hash of the last one, so a seal holds a hash of its own fields."""
    try:
        fields = msgspec.json.decode(line)
    except ValueError:
        return False
    return bool(fields.pop("sha256", None) == digest(fields))
