"""A report gets passed around, so this machine's folders stay out of it."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PureWindowsPath

from regrade.audit.chain import Record

# A Windows path takes either slash, so this reads the log of any system.
_Path = PureWindowsPath


def paths_in(start: Record) -> Iterator[str]:
    yield from (*start["files"], start.get("suite_file") or "", start["model"])
    yield from (run["folder"] for run in start.get("reuse", ()))


def shortener(paths: Iterable[str]) -> Callable[[str], str]:
    """Replaces each of these that is absolute by its last part, wherever a text has it.

    Only these, since anything else that looks like a path is the user's own text.
    """
    known = sorted({path for path in paths if _Path(path).root}, key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, known)) or '(?!)'})")
    return lambda text: pattern.sub(lambda found: _Path(found[0]).name, text)
