"""The files and hunks of a unified diff, as slices of its own text.

Diff parsers refuse many real diffs (their counts are wrong after tidying) and rewrite others.
Only the headers are read here, so the slices always join to the input.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from pathspec import GitIgnoreSpec

HUNK_RANGES = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")

# No line inside a hunk can start like one of these, except the "---" and "+++" pair.
_LANDMARK = re.compile(
    r"""^\ufeff?(?:
        (?P<hunk>@@|GIT\ binary\ patch)
      | ---\ (?P<old>.*)\n\+\+\+\ (?P<new>.*)(?=\n@@)
      | diff\ --git\ (?P<git>.+)
      | (?:diff\ --cc|diff\ --combined|Index:(?=.+\n====)|===\ \w+\ file)\ (?P<single>.+)
      | (?P<command>diff\ -.+(?=\n---\ ))
      | (?:rename|copy)\ (?:from|to)\ (?P<moved>.+)
      | Binary\ files\ (?P<binary>.+)\ differ\r?$
      | Only\ in\ (?P<only>.+)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_OPENINGS = ("diff --", "\ufeffdiff --", "Binary files ", "Only in ", "Index: ")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_SIDE_PREFIX = re.compile(r"[abciow12]/")


class FileDiff(NamedTuple):
    paths: tuple[str, ...]
    """Every name that the headers give the file."""
    header: str
    hunks: tuple[str, ...]

    @property
    def text(self) -> str:
        return self.header + "".join(self.hunks)


def files_in(text: str) -> tuple[str, list[FileDiff]]:
    """What precedes the first file (a commit message, say), and then each file."""
    outlines = _outlines(text)
    if not outlines:
        return text, []
    files = []
    ends = [outline.start for outline in outlines[1:]] + [len(text)]
    for outline, end in zip(outlines, ends, strict=True):
        edges = [outline.start, *outline.hunk_starts, end]
        header, *hunks = (text[start:stop] for start, stop in pairwise(edges))
        files.append(FileDiff(tuple(dict.fromkeys(outline.paths)), header, tuple(hunks)))
    return text[: outlines[0].start], files


def paths_in(text: str) -> tuple[str, ...]:
    """Every path that a diff touches. Where a header has two readings, both are given."""
    outlines = _outlines(text)
    if not outlines:
        return ()
    return tuple(dict.fromkeys(path for outline in outlines for path in outline.paths))


def matches(path: str, globs: tuple[str, ...]) -> bool:
    """Whether these lines of a .gitignore would name the path."""
    return _compiled(globs).match_file(path)


def select(text: str, globs: tuple[str, ...]) -> str:
    """The diff of only those files that match under any of their names."""
    _, files = files_in(text)
    return "".join(file.text for file in files if any(matches(p, globs) for p in file.paths))


@lru_cache(maxsize=1024)
def _compiled(globs: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(globs)


@dataclass
class _Outline:
    start: int
    opened_by: str | None
    paths: list[str] = field(default_factory=list)
    hunk_starts: list[int] = field(default_factory=list)


def _outlines(text: str) -> list[_Outline]:
    if not _may_be_a_diff(text):
        return []
    outlines: list[_Outline] = []
    for mark in _LANDMARK.finditer(text):
        kind, last = mark.lastgroup, outlines[-1] if outlines else None
        if kind == "hunk":
            if last:
                last.hunk_starts.append(mark.start())
            continue
        if kind == "new" and last and _ends_the_hunk(mark, last):
            continue
        in_header = last and not last.hunk_starts and last.opened_by not in ("binary", "only")
        if not (in_header and kind in ("new", "moved", "binary")):
            if kind == "moved":
                continue
            outlines.append(_Outline(mark.start(), kind))
        outlines[-1].paths += (path.removeprefix("./") for path in _names(mark) if path)
    return outlines


def _may_be_a_diff(text: str) -> bool:
    # Every string of every state comes here, and a search for one character is the fastest.
    return (
        text.startswith(_OPENINGS)
        or ("@" in text and "+" in text and "\n+++ " in text)
        or ("-" in text and "\ndiff --git " in text)
    )


def _ends_the_hunk(pair: re.Match[str], file: _Outline) -> bool:
    """Whether "--- x" and "+++ y" are a hunk's last lines: "-- x" removed and "++ y" added."""
    ranges = file.hunk_starts and HUNK_RANGES.match(pair.string, file.hunk_starts[-1])
    if not ranges:
        return False
    hunk = pair.string[ranges.start() : pair.end()]
    lines = hunk.count("\n") - hunk.count("\n\\")
    counted = (lines - hunk.count("\n+"), lines - hunk.count("\n-"))
    if counted != (int(ranges[2] or 1), int(ranges[4] or 1)):
        return False
    # A hunk whose last blank line was trimmed has the same counts, so the names decide.
    old, new = _name(pair["old"]), _name(pair["new"])
    if old.startswith("a/") or "/dev/null" in (old, new):
        return False
    return file.opened_by == "git" or not ("\t" in pair["new"] or _shared_tail(old, new))


def _names(mark: re.Match[str]) -> Iterator[str]:
    match mark.lastgroup:
        case "new":
            yield from _without_prefixes(_name(mark["old"]), _name(mark["new"]))
        case "git":
            yield from _both_sides(mark["git"].rstrip("\r"), " ")
        case "binary":
            yield from _both_sides(mark["binary"], " and ")
        case "moved":
            yield _name(mark["moved"])
        case "single":
            yield from (_name(name).strip("'") for name in mark["single"].split("' => '"))
        case "only":
            path = mark["only"].rstrip("\r").replace("/: ", ": ", 1).replace(": ", "/", 1)
            yield from (path.partition("/")[2], path)


def _both_sides(names: str, between: str) -> Iterator[str]:
    """Two names on one line, either of which may itself hold the separator."""
    middle = (len(names) - len(between)) // 2
    old, new = names[:middle], names[middle + len(between) :]
    if not (names.startswith(between, middle) and _shared_tail(old, new)):
        sides = (
            re.fullmatch(f"({_QUOTED}){between}(.+)", names)
            or re.fullmatch(f'([^"]+){between}(".+|b/.+)', names)
            or re.fullmatch(f"(.+?){between}(.+)", names)
        )
        old, new = sides.groups() if sides else (names, names)
    yield from _without_prefixes(_name(old), _name(new))


def _without_prefixes(old: str, new: str) -> list[str]:
    names = [name for name in (old, new) if name != "/dev/null"]
    if old == new:
        return names
    if all(_SIDE_PREFIX.match(name) for name in names) and old[:2] != new[:2]:
        return [name[2:] for name in names]
    # `diff -ru before after` puts the names of its two folders first.
    return [_shared_tail(old, new), *names]


def _shared_tail(old: str, new: str) -> str:
    backwards = zip(reversed(old.split("/")), reversed(new.split("/")), strict=False)
    shared = [name for name, _ in takewhile(lambda pair: pair[0] == pair[1], backwards)]
    return "/".join(reversed(shared))


def _name(field: str) -> str:
    """A header's name, without the date after it or the C-style quotes around it."""
    quoted = re.match(_QUOTED, field)
    if not quoted:
        return re.split(r"\t| \d{4}-\d\d-\d\d \d\d:", field.rstrip("\r"), maxsplit=1)[0]
    escaped = quoted[0][1:-1].encode(errors="replace")
    raw = codecs.decode(escaped, "unicode_escape", "replace").encode("latin-1", "replace")
    return raw.decode(errors="replace")
