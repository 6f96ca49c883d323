"""A run in forms that other programs read."""

from collections.abc import Iterator

from regrade.core.errors import RegradeError
from regrade.engine.runs import open_run
from regrade.engine.settings import Folder
from regrade.present.jsonl import jsonl

FORMATS = {"jsonl": jsonl}


def export(*runs: Folder, format: str = "jsonl") -> Iterator[bytes]:
    """The runs in one of FORMATS, as UTF-8, piece by piece."""
    if format not in FORMATS:
        raise RegradeError(f'There is no format "{format}". Choose from {", ".join(FORMATS)}.')
    return FORMATS[format]([open_run(run) for run in runs])
