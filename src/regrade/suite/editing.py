"""Changing the numbers in a suite file, with its comments and layout kept."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from regrade.core.errors import RegradeError
from regrade.suite.loading import load_suite, suite_text
from regrade.suite.schema import Suite

_STAMP = re.compile(r"[#;] set by run [0-9a-f]+( \([^)]*\))?")


@dataclass(frozen=True)
class Change:
    key: tuple[str, ...]
    before: Any
    after: Any


@dataclass(frozen=True)
class Proposal:
    source: Path | None
    """The file that it is an edit of. None if that is gone, or is no longer this suite."""
    original: str
    text: str
    notes: list[str]

    @property
    def diff(self) -> str:
        name = self.source.name if self.source else "suite"
        old, new = self.original.splitlines(), self.text.splitlines()
        return "\n".join(unified_diff(old, new, name, name, n=1, lineterm=""))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Over a file only if it holds just what was edited, so that nobody's work is lost."""
        file = Path(path)
        if file.exists() and suite_text(file) not in (self.original, self.text):
            raise RegradeError(
                f"{file}: it exists, and is not the suite that this run was graded with, so it is"
                " left alone. Name a new file."
            )
        try:
            crlf = self.source is not None and b"\r\n" in self.source.read_bytes()
            file.write_text(self.text, encoding="utf-8", newline="\r\n" if crlf else "\n")
        except OSError as error:
            raise RegradeError(f"{file}: cannot write the suite: {error.strerror}.") from error


def changes_between(old: Suite, new: Suite) -> list[Change]:
    """For suites that differ in values, and not in keys."""
    return list(_changes((), old.definition, new.definition))


def propose(suite: Suite, file: str | None, changes: list[Change], stamp: str) -> Proposal:
    """An edit of `file` while that is still this suite, else of the suite written out afresh."""
    with suppress(RegradeError):
        if file and load_suite(file).suite.sha256 == suite.sha256:
            original = suite_text(Path(file))
            return Proposal(Path(file), original, edited_text(original, changes, stamp), [])
    original = tomlkit.dumps(suite.model_dump(exclude_defaults=True))
    note = (
        f"{file} is gone or has changed since the run, so the proposal is made from the run's"
        " record of it, with no comments. To edit the file itself, `regrade rescore` under it."
    )
    return Proposal(None, original, edited_text(original, changes, stamp), [note] if file else [])


def edited_text(text: str, changes: list[Change], stamp: str) -> str:
    """Each changed line gains `stamp` as a comment, in place of an earlier one."""
    text = text if text.endswith("\n") else text + "\n"
    document = tomlkit.parse(_with_policy_keys(text, changes))
    for change in changes:
        table: Any = document
        line = None  # An inline table cannot hold a comment, so it takes that of its values.
        for key in change.key[:-1]:
            table = table.setdefault(key, tomlkit.table())
            if line is None and isinstance(table, InlineTable):
                line = table
        table[change.key[-1]] = change.after
        trivia = (table[change.key[-1]] if line is None else line).trivia
        kept = _STAMP.sub("", trivia.comment).rstrip()
        trivia.comment = f"{kept}; {stamp}" if kept.startswith("#") else f"# {stamp}{kept}"
        trivia.comment_ws = trivia.comment_ws or "  "
    return tomlkit.dumps(document)


def _with_policy_keys(text: str, changes: list[Change]) -> str:
    """Left to itself, tomlkit puts a new key between the next table and that table's comment."""
    document = tomlkit.parse(text)
    policy = document.get("policy")
    if isinstance(policy, Table) and not policy.is_super_table():
        new = {c.key[1]: c.after for c in changes if c.key[:-1] == ("policy",)}
        plain = [item for key, item in policy.value.body if key and not isinstance(item, Table)]
        for last in plain[-1:]:
            last.trivia.trail += tomlkit.dumps({k: v for k, v in new.items() if k not in policy})
    return tomlkit.dumps(document)


def _changes(path: tuple[str, ...], old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for key, after in new.items():
        if isinstance(after, dict):
            yield from _changes((*path, key), old[key], after)
        elif after != old[key]:
            yield Change((*path, key), old[key], after)
