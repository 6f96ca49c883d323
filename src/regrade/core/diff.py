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

from regrade.core.globs import tails_of

HUNK_RANGES = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")

# No line inside a hunk can start like one of these, except the "---" and "+++" pair.
# Searching for the line break before one is several times as fast as searching for "^".
_HEADER_LINE = re.compile(
    r"""\n(?![ +])\ufeff?(?:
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
_LINE = re.compile(r".*\n|.+")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_QUOTED_NAME = re.compile(_QUOTED)
_AFTER_A_NAME = re.compile(r"\t| \d{4}-\d\d-\d\d \d\d:")
_FROM_DIFF_ITSELF = re.compile(r'\n--- .*\t\d{4}-\d\d-|\ndiff -(?!-git ).* "?b/|\nBinary files ')
"""The start of a file's diff from `diff`, which knows of no repository."""
_SIDE_PREFIX = re.compile(r"[abciow12]/")


class FileDiff(NamedTuple):
    paths: tuple[str, ...]
    """Every name that the headers give the file. Its new name is the last."""
    header: str
    hunks: tuple[str, ...]
    is_named: bool = True
    """False if the names may not be one file's own: two labels, or what may be a whole folder."""

    @property
    def text(self) -> str:
        return self.header + "".join(self.hunks)


def files_in(text: str) -> tuple[str, list[FileDiff]]:
    """Return the text before the first file (such as a commit message), and each file.

    Text that does not look like a unified diff is returned whole, with no files.
    """
    return split_diff(text) if _may_be_a_diff(text) else (text, [])


def split_diff(diff: str) -> tuple[str, list[FileDiff]]:
    """Return the same as `files_in`, for text that is already known to hold a diff."""
    outlines = _outlines(diff)
    if not outlines:
        return diff, []
    files = []
    ends = [outline.start for outline in outlines[1:]] + [len(diff)]
    for outline, end in zip(outlines, ends, strict=True):
        edges = [outline.start, *outline.hunk_starts, end]
        header, *hunks = [diff[start:stop] for start, stop in pairwise(edges)]
        is_named = outline.opened_by != "only" and (outline.is_moved or outline.names_agree)
        paths = [path for path in outline.paths if path != outline.paths[-1]] + outline.paths[-1:]
        files.append(FileDiff(tuple(dict.fromkeys(paths)), header, tuple(hunks), is_named))
    return diff[: outlines[0].start], files


def split_hunk(hunk: str) -> tuple[str, str]:
    """Return the lines that a hunk's heading counts, and any other text that follows them."""
    ranges = HUNK_RANGES.match(hunk)
    if not ranges or has_counted_length(hunk, ranges):
        return hunk, ""
    old, new = _lengths(ranges)
    heading, *lines = _LINE.findall(hunk)
    end = len(heading)
    for line in lines:
        if not line.startswith("\\"):  # "\ No newline at end of file" is not counted.
            if old <= 0 and new <= 0:
                break
            if not line.startswith("+"):
                old -= 1
            if not line.startswith("-"):
                new -= 1
        end += len(line)
    return hunk[:end], hunk[end:]


def lines_missing(hunk: str) -> int:
    """Return how many more lines of the new file a hunk's heading counts than the hunk has."""
    ranges = HUNK_RANGES.match(hunk)
    if not ranges:
        return 0
    return int(ranges[4] or 1) - (hunk.count("\n", 0, -1) - hunk.count("\n-"))


def has_counted_length(hunk: str, ranges: re.Match[str]) -> bool:
    """Return true if a hunk has just the lines that its heading (`ranges`) counts."""
    lines = hunk.count("\n", 0, -1)
    if "\\" in hunk:
        lines -= hunk.count("\n\\")
    return (lines - hunk.count("\n+"), lines - hunk.count("\n-")) == _lengths(ranges)


def goes_back(ranges: re.Match[str], following: re.Match[str]) -> bool:
    """Return true if a hunk does not come after the one before it, so is of another file."""
    return int(following[1]) <= int(ranges[1]) and int(following[3]) <= int(ranges[3])


def _lengths(ranges: re.Match[str]) -> tuple[int, int]:
    return int(ranges[2] or 1), int(ranges[4] or 1)


@dataclass
class _Outline:
    start: int
    opened_by: str | None
    paths: list[str] = field(default_factory=list)
    hunk_starts: list[int] = field(default_factory=list)
    is_moved: bool = False
    names_agree: bool = True


def _outlines(text: str) -> list[_Outline]:
    outlines: list[_Outline] = []
    compares_folders = False
    # With a line break in front, a mark's start is the place of its line in the text.
    for mark in _HEADER_LINE.finditer(f"\n{text}"):
        kind, last = mark.lastgroup, outlines[-1] if outlines else None
        if kind == "hunk":
            if last:
                last.hunk_starts.append(mark.start())
            continue
        if kind == "new" and last and _ends_the_hunk(mark, last):
            continue
        in_header = last and not last.hunk_starts and last.opened_by not in ("binary", "only")
        if not (in_header and kind in ("new", "moved", "binary")):
            # Without the line before it, this may be a sentence of a commit's message.
            if kind == "moved" and not mark.string.endswith("%", 0, mark.start()):
                continue
            outlines.append(_Outline(mark.start(), kind))
            compares_folders = compares_folders or bool(_FROM_DIFF_ITSELF.match(mark[0]))
        if kind == "new" and outlines[-1].opened_by in ("new", "command"):
            outlines[-1].paths += _shorter_names(plain_name(mark["old"]), plain_name(mark["new"]))
        names = [path.removeprefix("./") for path in _names(mark) if path]
        outlines[-1].paths += names
        outlines[-1].is_moved |= kind == "moved" or mark[0].startswith("\n=== renamed ")
        if kind in ("new", "binary") and not outlines[-1].is_moved and len(set(names)) > 1:
            compares_folders = compares_folders or bool(shared_tail(*names[-2:]))
            outlines[-1].names_agree = _name_one_file(*names[-2:])
    # In a diff of two folders, from `diff` or `git diff --no-index`, nothing says where each ends.
    for outline in outlines if compares_folders else ():
        names = outline.paths if outline.is_moved else outline.paths[-1:]
        outline.paths[:0] = [tail for path in dict.fromkeys(names) for tail in tails_of(path)]
    return outlines


def _name_one_file(old: str, new: str) -> bool:
    """Return true if both end in one file name, or one is a copy of the other, as `x.orig` is."""
    short, long = sorted((re.split(r"[/\\]", name)[-1] for name in (old, new)), key=len)
    return long.startswith(short) and not long[len(short) : len(short) + 1].isalnum()


def _may_be_a_diff(text: str) -> bool:
    # A search for one character is the fastest, so each of those comes first.
    return (
        text.startswith(_OPENINGS)
        or ("@" in text and "+" in text and "\n+++ " in text)
        or ("-" in text and "\ndiff --git " in text)
    )


def _ends_the_hunk(pair: re.Match[str], file: _Outline) -> bool:
    """Return true if "--- x" and "+++ y" end a hunk, as "-- x" removed and "++ y" added."""
    ranges = file.hunk_starts and HUNK_RANGES.match(pair.string, file.hunk_starts[-1] + 1)
    if not ranges:
        return False
    # A hunk whose last blank line was trimmed has the same counts, so the names decide too.
    old, new = plain_name(pair["old"]), plain_name(pair["new"])
    if old.startswith("a/") or "/dev/null" in (old, new):
        return False
    if not has_counted_length(pair.string[ranges.start() : pair.end()], ranges):
        return False
    return file.opened_by == "git" or not ("\t" in pair["new"] or shared_tail(old, new))


def _names(mark: re.Match[str]) -> Iterator[str]:
    match mark.lastgroup:
        case "new":
            yield from _without_prefixes(plain_name(mark["old"]), plain_name(mark["new"]))
        case "git":
            yield from _both_sides(mark["git"].rstrip("\r"), " ")
        case "binary":
            yield from _both_sides(mark["binary"], " and ")
        case "moved":
            yield plain_name(mark["moved"])
        case "single":
            yield from (plain_name(name).strip("'") for name in mark["single"].split("' => '"))
        case "only":
            path = mark["only"].rstrip("\r").replace("/: ", ": ", 1).replace(": ", "/", 1)
            yield from (path.partition("/")[2], path)


def _both_sides(names: str, between: str) -> Iterator[str]:
    """Yield the two names on one line. Either name may itself contain the separator."""
    middle = (len(names) - len(between)) // 2
    old, new = names[:middle], names[middle + len(between) :]
    if not (names.startswith(between, middle) and shared_tail(old, new)):
        sides = (
            re.fullmatch(f"({_QUOTED}){between}(.+)", names)
            or re.fullmatch(f'([^"]+){between}(".+|b/.+)', names)
            or re.fullmatch(f"(.+?){between}(.+)", names)
        )
        old, new = sides.groups() if sides else (names, names)
    yield from _without_prefixes(plain_name(old), plain_name(new))


def _without_prefixes(old: str, new: str) -> list[str]:
    names = [name for name in (old, new) if name != "/dev/null"]
    if old == new:
        return names
    if all(map(_SIDE_PREFIX.match, names)) and old[:2] != new[:2]:
        return [name[2:] for name in names]
    # `diff -ru before after` puts the names of its two folders first.
    tail = shared_tail(old, new)
    # A prefix such as "SRC:" has no slash, so it may end anywhere in the folder before the tail.
    endings = (new[-length:] for length in range(len(tail) + 3, len(new) + 1) if tail)
    return [tail, *takewhile(old.endswith, endings), *names]


def _shorter_names(old: str, new: str) -> list[str]:
    """Return the other paths that the one name of a new or deleted file may stand for.

    There is no second name to show which folders are a prefix, so any of them may be.
    """
    name = new if old == "/dev/null" else old
    if "/dev/null" not in (old, new) or _SIDE_PREFIX.match(name):
        return []
    return tails_of(name)


def shared_tail(old: str, new: str) -> str:
    """Return the folders and the file name that two paths both end with."""
    backwards = zip(reversed(old.split("/")), reversed(new.split("/")), strict=False)
    shared = [name for name, _ in takewhile(lambda pair: pair[0] == pair[1], backwards)]
    return "/".join(reversed(shared))


@lru_cache(maxsize=4)  # Each name is read several times for one file.
def plain_name(field: str) -> str:
    """Return a header's name, without the date after it or the C-style quotes around it."""
    quoted = _QUOTED_NAME.match(field)
    if not quoted:
        return _AFTER_A_NAME.split(field.rstrip("\r"), maxsplit=1)[0]
    escaped = quoted[0][1:-1].encode(errors="replace")
    raw = codecs.decode(escaped, "unicode_escape", "replace").encode("latin-1", "replace")
    return raw.decode(errors="replace")
