"""Which files one diff changes, and which of them it does not show as text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from regrade.core.diff import HUNK_RANGES, FileDiff, files_in, goes_back, split_hunk
from regrade.core.diff_formats import unified_files
from regrade.core.diff_notices import (
    ends_with_a_cut_notice,
    files_not_shown,
    is_shortened,
    may_be_cut_short,
    may_have_a_notice,
    opens_with_a_cut_notice,
)
from regrade.core.globs import matches
from regrade.core.plain_diff import plain_diff
from regrade.core.unreadable import is_identified, is_unread

UNNAMED_FILE = "(a file that the diff does not name)"
_BESIDE_A_GRAPH = re.compile(r"\n\|[|/\\ ]* diff --git ")
"""`git log --graph` draws lines before a diff, which then cannot be read."""
_TEMPORARY_NAME = re.compile(r"/(?:dev/|proc/|.*/tmp[.\w]\w+$)")
_NOT_A_HUNK_LINE = re.compile(r"^[^-+ \\\n]", re.MULTILINE)
_LINK = re.compile(r"\n(?:new (?:file )?mode|deleted file mode|old mode|index \S+) 1[26]0000\n")
_RENAMED = re.compile(r"rename to |=== renamed ")
_MODE = re.compile(r"\Adiff --git .*\n(?:.*\n)*?(?:.* mode|index \S+) 1\d{5}\n")


class ChangedFiles(NamedTuple):
    paths: tuple[str, ...]
    """Every name of every file that the case changes. A link or a submodule ends with a slash."""
    known: bool
    """False if the case may change a file that is not in `paths`."""
    unread: tuple[str, ...]
    """The files whose new content is not in the state as text."""
    renamed: tuple[tuple[str, str], ...] = ()
    """The old and the new name of each file that is renamed."""


def read_diff(diff: str, in_prose: bool = False) -> ChangedFiles:
    """Return the files that one diff changes. Where a header has two readings, both are given.

    Unless the diff is quoted `in_prose`, its paths are unknown if it may be cut short.
    """
    if plain := plain_diff(diff):
        return ChangedFiles(plain.paths, True, ())
    return read_any_diff(diff, in_prose)


@lru_cache(maxsize=4)
def read_any_diff(diff: str, in_prose: bool) -> ChangedFiles:
    """Return the same as `read_diff`, with no short cut for a plain diff."""
    lead, files = unified_files(diff)
    paths = [path for file in files for path in _paths_of(file)]
    unread = [(file.paths or [UNNAMED_FILE])[-1] for file in files if is_unread(file, files)]
    _, heading, hunks = lead.partition("\n@@")
    if heading and is_unread(FileDiff((), "", (f"@@{hunks}",)), []):
        unread.append(UNNAMED_FILE)
    known = bool(files) and not heading and all(map(_owns_its_hunks, files))
    known = known and (in_prose or not may_be_cut_short(lead, files))
    if not in_prose and (opens_with_a_cut_notice(lead) or ends_with_a_cut_notice(diff)):
        unread.append(UNNAMED_FILE)
    if "|" in diff and _BESIDE_A_GRAPH.search(diff):
        known = False
        unread.append(UNNAMED_FILE)
    if may_have_a_notice(diff) and (not_shown := files_not_shown(lead, files)):
        paths += not_shown
        unread += not_shown
        known = known and not any(map(is_shortened, not_shown))
    renamed = (
        (old, file.paths[-1])
        for file in files
        if _RENAMED.search(file.header)
        for old in file.paths[:-1]
    )
    return ChangedFiles(
        tuple(dict.fromkeys(paths)), known, tuple(dict.fromkeys(unread)), (*renamed,)
    )


def are_exact(state: Any, listed: Sequence[str] | None, paths: tuple[str, ...]) -> bool:
    """Return true if git's own headers give all of these paths, each with its file's mode."""
    if not paths or listed:
        return False
    texts = state.values() if isinstance(state, dict) else [state]
    exact: set[str] = set()
    for text in texts:
        if isinstance(text, str) and text.startswith("diff --git a/"):
            if (plain := plain_diff(text)) and plain.has_modes:
                exact.update(plain.paths)
            else:
                files = (file for file in files_in(text)[1] if _MODE.search(file.header))
                exact.update(path for file in files for path in _paths_of(file))
    return exact.issuperset(paths)


def identified_files(state: Any) -> set[str]:
    """Return the files for which a diff in the state has the new content, or a hash of it."""
    if isinstance(state, str):
        files = unified_files(state)[1]
        return {path for file in files if is_identified(file) for path in file.paths}
    values = state.values() if isinstance(state, dict) else state if isinstance(state, list) else ()
    return {path for value in values for path in identified_files(value)}


def select(text: str, globs: tuple[str, ...]) -> str:
    """Return the diff of only the files that match. It is "" if they cannot be cut out safely."""
    _, files = files_in(text)
    if not files:
        return ""
    whole = read_diff(text, in_prose=True)
    if not whole.known or {p.rstrip("/") for p in whole.paths} - {
        p for f in files for p in f.paths
    }:
        return ""
    return "".join(file.text for file in files if any(matches(p, globs) for p in _paths_of(file)))


def _paths_of(file: FileDiff) -> list[str]:
    ending = "/" if _LINK.search(file.header) else ""
    return [path + ending for path in file.paths]


def _owns_its_hunks(file: FileDiff) -> bool:
    """Return false if a hunk under this header may be from another file, whose header is lost."""
    if not file.paths or not file.is_named or _TEMPORARY_NAME.match(file.paths[-1]):
        return False
    for hunk, following in pairwise(file.hunks):
        first, second = HUNK_RANGES.match(hunk), HUNK_RANGES.match(following)
        if first and second and goes_back(first, second):
            return False
        if _NOT_A_HUNK_LINE.search(split_hunk(hunk)[1]):
            return False
    return True
