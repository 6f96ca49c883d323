"""One thing to grade."""

import re
from typing import Any

from msgspec import Struct

from regrade.core.cause import Cause
from regrade.core.question import Questions

_PLACE_IN_A_FILE = re.compile(r"(:\d+)?( \([^()]*\))*$|^item \d+$")


class Facts(Struct, frozen=True, gc=False, omit_defaults=True):
    """What is known of a case without a judge. A result keeps this, but not the state."""

    checks: dict[str, bool] = {}
    """Whether each deterministic check passed."""
    paths: tuple[str, ...] = ()
    """The files that the case changes."""
    label: str | None = None
    """The ground truth, as the cases file spells it."""
    labels: dict[str, Any] = {}
    """The ground truth for single questions."""
    group: str | None = None
    tags: dict[str, str] = {}
    paths_known: bool = False
    """True if `paths` is known to name every file that the case changes."""
    unread_files: tuple[str, ...] = ()
    """The changed files whose content the judge cannot read."""
    check_details: dict[str, tuple[str, ...]] = {}
    """What failed in each failed check, such as the names of tests."""
    check_inputs: dict[str, str] = {}
    """For each failed check of the suite, a hash of the fields that it read."""
    media: tuple[str, ...] = ()
    """The media type of each kind of picture or file that was taken out of the state."""
    paths_exact: bool = False
    """True if git gave each path with its mode, so that none is a list or a link in disguise."""
    renamed_files: tuple[tuple[str, str], ...] = ()
    """The old and the new name of each file that the case renames."""
    unsent_state_sha256: str | None = None
    """For a row that could not be graded, the hash of its evidence, if that could be found."""


class Case(Struct, frozen=True, gc=False):
    id: str
    position: int
    """Its place in the input, from 0."""
    source: str
    """Where a person finds it, such as `cases.jsonl:418`."""
    row: dict[str, Any]
    """The row as the user wrote it."""
    state: Any
    state_bytes: bytes
    state_sha256: str | None
    questions: Questions
    """The suite's questions, then the case's own."""
    facts: Facts
    problem: Cause | None = None
    """Why the case cannot be graded at all."""

    @classmethod
    def unreadable(
        cls,
        id: str,
        position: int,
        source: str,
        problem: Cause,
        row: dict[str, Any] | None = None,
        facts: Facts | None = None,
    ) -> "Case":
        return cls(
            id, position, source, row or {}, None, b"", None, Questions(), facts or Facts(), problem
        )


def file_of(source: str) -> str:
    """Return the file in a case's `source`, or "" for a case that was given in Python."""
    file, _, line = source.rpartition(":")
    return file if line.isdigit() else _PLACE_IN_A_FILE.sub("", source)
