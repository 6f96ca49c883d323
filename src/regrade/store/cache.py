"""The files beside a log that only make it faster to read. Any of them may be deleted.

A cache is used only if its checksum is right, and the log has not been touched since it was made.
It is written under another name and then renamed, so a kill leaves nothing half-written.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

INDEX_NAME = "index.sqlite"
COLUMNS_NAME = "columns.msgpack"

_VERSION = 4
"""Raise this whenever what a cache holds, or how it is worked out, changes."""
_CHECKSUM_BYTES = 32


def stamp(log: Path) -> str:
    """A text that changes whenever the log does."""
    found = log.stat()
    return f"{_VERSION} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def is_current(cache: Path, log_stamp: str) -> bool:
    """True if the cache is unchanged since it was made from the log with this stamp."""
    try:
        with cache.open("rb") as file:
            size = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
            return _checksum(file, size, log_stamp) == file.read()
    except OSError:
        return False


def read_if_current(cache: Path, log_stamp: str) -> memoryview | None:
    """The cache's bytes, or None unless they were made from the log with this stamp.

    They are read once and then checked, so another process may replace the file at any time.
    """
    try:
        saved = memoryview(cache.read_bytes())
    except OSError:
        return None
    content, checksum = saved[:-_CHECKSUM_BYTES], hashlib.sha256(log_stamp.encode())
    checksum.update(content)
    return content if checksum.digest() == saved[-_CHECKSUM_BYTES:] else None


@contextmanager
def publishing(cache: Path, log_stamp: str) -> Iterator[Path]:
    """Gives a path to write the cache to. If the folder refuses it, the next read is only slower.

    The checksum is appended to the file. SQLite ignores it there.
    """
    draft = cache.with_name(f".{cache.stem}-{uuid.uuid4().hex}{cache.suffix}")
    try:
        with suppress(OSError):
            yield draft
            with draft.open("r+b") as file:
                file.write(_checksum(file, draft.stat().st_size, log_stamp))
            draft.replace(cache)
    finally:
        with suppress(OSError):
            draft.unlink()


def _checksum(file: BinaryIO, size: int, log_stamp: str) -> bytes:
    checksum = hashlib.sha256(log_stamp.encode())
    while size > 0 and (block := file.read(min(size, 2**20))):
        checksum.update(block)
        size -= len(block)
    return checksum.digest()
