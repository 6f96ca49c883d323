"""The files beside a log that only make it faster to read. Any of them may be deleted.

A cache is used only if its checksum is right, and the log has not been touched since it was made.
It is written under another name and then renamed, so a kill leaves nothing half-written.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

INDEX_NAME = "index.sqlite"
COLUMNS_NAME = "columns.bin"

_VERSION = 5
"""Raise this whenever what a cache holds, or how it is worked out, changes."""
_CHECKSUM_BYTES = 32


def stamp(log: Path) -> str:
    """A text that changes whenever the log does."""
    found = log.stat()
    return f"{_VERSION} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def is_current(cache: Path, log_stamp: str) -> bool:
    """True if the cache is unchanged since it was made from the log with this stamp."""
    with opened_if_current(cache, log_stamp) as file:
        return file is not None


@contextmanager
def opened_if_current(cache: Path, log_stamp: str) -> Iterator[BufferedReader | None]:
    """Gives the cache to read from its start, or None unless it was made from this log.

    It is the very file that was checked, so another process may replace the cache at any time.
    """
    with ExitStack() as opened:
        try:
            file = opened.enter_context(cache.open("rb"))
            size = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
            matches = _checksum(file, size, log_stamp) == file.read()
            file.seek(0)
        except OSError:
            matches = False
        yield file if matches else None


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
    while size > 0 and (block := file.read(min(size, 2**18))):
        checksum.update(block)
        size -= len(block)
    return checksum.digest()
