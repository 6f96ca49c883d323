"""Reading a suite file."""

import os
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from regrade.core.errors import RegradeError
from regrade.suite.schema import Suite
from regrade.suite.table import ABOUT_TO_GRADE, mistakes

MAX_SUITE_BYTES = 16 * 2**20

SuiteSource = str | os.PathLike[str] | dict[str, Any] | Suite
"""A file's path, or the same content as a dict."""


class LoadedSuite(NamedTuple):
    """A suite, and the file that it came from, if any."""

    suite: Suite
    path: Path | None

    @property
    def place(self) -> str:
        """The suite's name in an error message."""
        return str(self.path or "suite")


def load_suite(source: SuiteSource) -> LoadedSuite:
    """Return the checked suite, or raise RegradeError with every mistake in it."""
    if isinstance(source, Suite):
        return LoadedSuite(source, None)
    if isinstance(source, dict):
        return LoadedSuite(_validated(source, "suite"), None)
    path = Path(source)
    try:
        tables = tomllib.loads(suite_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " The suite comes first, then the cases." if ".json" in path.name else ""
        raise RegradeError(f"{path}: not valid TOML: {error}.{hint}") from error
    return LoadedSuite(_validated(tables, str(path)), path)


def suite_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SUITE_BYTES + 1)
    except UnicodeDecodeError as error:
        raise RegradeError(
            f"{path}: not UTF-8 (perhaps UTF-16 or a Windows code page). Save it as UTF-8."
        ) from error
    except OSError as error:
        raise RegradeError(
            f"{path}: cannot read the suite: {error.strerror}. `regrade init` writes one."
        ) from error
    if len(text) > MAX_SUITE_BYTES:
        raise RegradeError(f"{path}: a suite may be at most 16 MB. Is this a cases file?")
    return text


def _validated(tables: dict[str, Any], place: str) -> Suite:
    try:
        return Suite.model_validate(tables, context=ABOUT_TO_GRADE)
    except ValidationError as error:
        raise RegradeError("\n".join(f"{place}: {line}" for line in mistakes(error))) from error
