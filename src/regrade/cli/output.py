"""Results go to standard output. A reader that leaves early never changes the exit status."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import typer


def print_lines(lines: Iterable[str]) -> None:
    with _until_closed():
        typer.echo("\n".join(lines))


def print_json(value: Any) -> None:
    from regrade.core.canonical import to_bytes

    print_bytes([to_bytes(value) + b"\n"])


def print_bytes(pieces: Iterable[bytes]) -> None:
    """As they are, whatever the console's encoding."""
    with _until_closed(), open(sys.stdout.fileno(), "wb", 2**16, closefd=False) as out:
        out.writelines(pieces)


@contextmanager
def _until_closed() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # Python flushes once more as it exits, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
