"""Which files a case changes, and which of them the judge cannot read."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from regrade.core.diff import FileDiff
from regrade.core.diff_files import UNNAMED_FILE, ChangedFiles, read_diff
from regrade.core.diff_formats import unified_files
from regrade.core.diff_notices import (
    has_unknown_text,
    opens_with_a_cut_notice,
    speaks_of_missing_content,
)
from regrade.core.file_records import FileRecord, file_record, is_from_github
from regrade.core.json_text import json_inside
from regrade.core.plain_diff import PlainDiff, plain_diff

PICTURES_AND_FONTS = (
    *("*.png", "*.jpg", "*.jpeg", "*.gif", "*.webp", "*.avif", "*.bmp", "*.ico", "*.icns"),
    *("*.tif", "*.tiff", "*.heic", "*.woff", "*.woff2", "*.ttf", "*.otf", "*.ttc", "*.eot"),
)
UNKNOWN_FORM = "(a part of the diff that is in no form that diff tools write)"
MERGED_FILES = "(the files of a merge commit, which git's log leaves out. Give the diff of A...B)"

_COLOUR = r"(?:\x1b\[[0-9;]*m)?"
_COMMIT = re.compile(rf"^{_COLOUR}commit [0-9a-f]{{7}}", re.MULTILINE)
_COMBINED_DIFF = re.compile(rf"^{_COLOUR}diff --(?:cc|combined) ", re.MULTILINE)
_OPENINGS = (
    *("diff -", "Binary file", "Only in ", "Index: ", "Submodule ", "Files ", "\x1b["),
    *("--- a/", "--- /dev/null", "*** Begin Patch"),
)
_FIRST_LINE = re.compile(
    r"""(?:[\s>\ufeff]|\x1b\[[0-9;]*m|```\w*\n)*
        (?:diff\ -|@@|(?:---|\+\+\+|\*\*\*)\ \S|Binary\ file|Index:\ |(?:From|commit)\ [0-9a-f]{40})
    """,
    re.VERBOSE,
)
_TRANSCRIPT = re.compile(r"\[?(?:user|human|assistant|agent|system)\b[^\n:\]]{0,80}[:\]]", re.I)
_SAYS_THAT_IT_IS_CUT = ("overflow", "truncated", "compare_timeout")
_DIFF_FIELD = re.compile(r"(?:.*_)?(?:diffs?|patch|patches|hunks?)(?:_text)?")
_FILES_FIELD = re.compile(r"(?:.*_)?(?:files|changes)")
_TRACE_FIELD = re.compile(r"(?:.*_)?(?:trace|messages|trajectory|traj|transcript|steps|history)")
_BACKGROUND_FIELD = re.compile(
    r"(?:.*_)?(?:task|spec|specification|conventions|description|statement|issue|ticket|title|body"
    r"|message|comments?|notes?|hints?|policy|system|prompt|instructions?|goal|tools|request"
    r"|question|query|input|contexts?|knowledge|sources|docs?|readme)(?:_text)?"
)

_NO_DIFF = ChangedFiles((), False, ())
_NOT_RECOGNISED = ChangedFiles((), False, (UNKNOWN_FORM,))


class _Field(Enum):
    """What a field's name says about the text in it."""

    DIFF = auto()
    FILES = auto()
    TRACE = auto()
    BACKGROUND = auto()
    OTHER = auto()


_UNMARKED = (_Field.FILES, _Field.OTHER)


def changed_files(state: Any, listed: Sequence[str] | None) -> ChangedFiles:
    """Return the files that the diffs in a state change, with the case's own `paths` (`listed`).

    A trace, or prose such as a task or a spec, may quote a diff. The files named there count as
    changed, but a quoted binary file or hunk does not make the change unread or unknown.
    """
    if not listed and (plain := _only_plain_diff(state)):
        return ChangedFiles(plain.paths, True, ())
    if not _may_hold_a_diff(state):
        if listed is None:
            return _NO_DIFF
        return ChangedFiles(tuple(dict.fromkeys(listed)), True, ())

    found = list(_diffs_in(state, _Field.OTHER))
    if len(found) == 1 and not listed and not found[0][1]:
        return found[0][0]
    changes = [files for files, quoted in found if not quoted]
    unread = [path for files in changes for path in files.unread]
    if listed and UNNAMED_FILE in unread:
        unread = [path for path in unread if path != UNNAMED_FILE] + list(listed)
    if listed and UNKNOWN_FORM in unread:  # It can only stand for a file that no header names.
        named = {path for files in changes for path in files.paths}
        others = [path for path in listed if path not in named]
        unread = [path for path in unread if path != UNKNOWN_FORM] + others
    deciding = changes or [files for files, _ in found]
    if listed:
        known = True
    elif deciding:
        known = all(files.known for files in deciding)
    else:
        known = listed is not None
    paths = [path for files, _ in found for path in files.paths] + list(listed or ())
    renamed = tuple(names for files in changes for names in files.renamed)
    return ChangedFiles(tuple(dict.fromkeys(paths)), known, tuple(dict.fromkeys(unread)), renamed)


def _only_plain_diff(state: Any) -> PlainDiff | None:
    """Return the diff of the usual change, which has only prose beside it. This is for speed."""
    key = _key_of_the_diff(tuple(state)) if type(state) is dict else None
    if key is None:
        return None
    for name, text in state.items():
        if type(text) is not str:
            return None
        if name != key and (_has_diff_marks(text) or json_inside(text) is not text):
            return None
    return plain_diff(state[key])


@lru_cache(maxsize=256)
def _key_of_the_diff(keys: tuple[str, ...]) -> str | None:
    others = [key for key in keys if _field_named(key) is not _Field.BACKGROUND]
    return others[0] if len(others) == 1 and _field_named(others[0]) is _Field.DIFF else None


def _may_hold_a_diff(state: Any) -> bool:
    """Return false quickly for the usual state. Every string of every case comes through here."""
    state = json_inside(state)  # A table's cell holds a state, or one field of it, as JSON text.
    values = [state]
    if type(state) is dict:
        values += [inner for text in state.values() if (inner := json_inside(text)) is not text]
    for value in values:
        if isinstance(value, str):
            if _has_diff_marks(value):
                return True
        elif isinstance(value, dict):
            if _has_a_diff_key(value) or is_from_github(value):
                return True
            values += value.values()
        elif isinstance(value, list):
            values += value
    return False


def _has_diff_marks(text: str) -> bool:
    # A search for one character is the fastest, so each of those comes first.
    return (
        ("@" in text and "+" in text and text.find("@@", text.find("@"), text.rfind("@") + 1) >= 0)
        or ("-" in text and "\n" in text and "diff --git " in text)
        or ("*" in text and "***************" in text)
        or text.startswith(_OPENINGS)
    )


def _diffs_in(value: Any, field: _Field) -> Iterator[tuple[ChangedFiles, bool]]:
    """Yield what each diff in the value changes, and whether that diff is only quoted."""
    if isinstance(value, str) and field is not _Field.TRACE:
        value = json_inside(value)
    if field in _UNMARKED and _lists_diffs(value, field):
        field = _Field.DIFF
    if isinstance(value, dict):
        found = list(_diffs_in_an_object(value, field))
        yield from found
        if found and any(value.get(key) is True for key in _SAYS_THAT_IT_IS_CUT):
            yield _NOT_RECOGNISED, found[0][1]
        elif field is _Field.DIFF and value and not found:
            yield _not_a_diff(str(value)), False
    elif isinstance(value, list):
        yield from _diffs_in_a_list(value, field)
    elif isinstance(value, str) and (files := _read_text(value, field)):
        yield files, _is_quoted(value, field)


def _diffs_in_a_list(items: list[Any], field: _Field) -> Iterator[tuple[ChangedFiles, bool]]:
    if len(items) > 1 and isinstance(items[0], dict) and "role" in items[0]:
        field = _Field.TRACE
    for item in items:
        found = list(_diffs_in(item, field))
        if field is _Field.DIFF and all(files == _NO_DIFF for files, _ in found):
            # One file's diff is missing, unless the list is of other things, as JSON Patch is.
            is_missing = not found or any(map(_is_a_diff, items))
            found = [(_NOT_RECOGNISED if is_missing else _NO_DIFF, False)]
        yield from found


def _diffs_in_an_object(
    fields: dict[str, Any], field: _Field
) -> Iterator[tuple[ChangedFiles, bool]]:
    is_about_a_diff = field is _Field.DIFF or _has_a_diff_key(fields) or is_from_github(fields)
    record = file_record(fields) if is_about_a_diff else None
    if field is _Field.DIFF and not record and any(map(_is_a_path, fields, fields.values())):
        for path, diff in fields.items():
            shown = [files for files, _ in _diffs_in(diff, field)]
            yield _of_one_file(FileRecord((path,), False), shown), False
        return
    own = []
    for name, value in fields.items():
        named = _field_named(name)
        inherits = field is _Field.TRACE or (field is _Field.BACKGROUND and named in _UNMARKED)
        for files, quoted in _diffs_in(value, field if inherits else named):
            if record and (named is _Field.DIFF or (field is _Field.DIFF and not quoted)):
                own.append(files)
            else:
                yield files, quoted
    if record:
        files = _of_one_file(record, own)
        # Elsewhere, a key such as `path` may name the repository or the file that holds the diff.
        if field is not _Field.DIFF and not (_is_a_hosts_record(fields) or is_from_github(fields)):
            files = files._replace(known=bool(own) and all(diff.known for diff in own))
        yield files, field in (_Field.TRACE, _Field.BACKGROUND)


def _lists_diffs(value: Any, field: _Field) -> bool:
    """Return true if one item shows that every item stands for a changed file."""
    if field is not _Field.FILES:
        return isinstance(value, list) and any(map(_is_a_hosts_record, value))
    if isinstance(value, str):
        return value.startswith("{") and _has_a_hunk(value)  # JSON lines.
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(map(_is_a_diff, items))


def _is_a_hosts_record(item: Any) -> bool:
    """Return true if the item has GitHub's or GitLab's keys for a file's name and its diff."""
    keys = item.keys() if isinstance(item, dict) else set()
    return keys >= {"filename", "patch"} or keys >= {"new_path", "diff"}


def _is_a_diff(item: Any) -> bool:
    if isinstance(item, dict):
        return _has_a_diff_key(item)
    return isinstance(item, str) and _has_diff_marks(item) and bool(_FIRST_LINE.match(item))


def _is_a_path(key: str, value: Any) -> bool:
    """Return true if a key shows that its object is a map from paths to diffs."""
    return "." in key or "/" in key or (isinstance(value, str) and f" b/{key}\n" in value)


def _has_a_diff_key(fields: dict[str, Any]) -> bool:
    return _Field.DIFF in map(_field_named, fields)


def _of_one_file(record: FileRecord, diffs: list[ChangedFiles]) -> ChangedFiles:
    """Return what a record changes. The record names the file, so its diffs need no header."""
    name = record.paths[-1]
    renamed = tuple((old, name) for old in record.paths[:-1])
    if not diffs:
        return ChangedFiles(record.paths, True, () if record.needs_no_diff else (name,), renamed)
    paths = [*record.paths, *(path for files in diffs for path in files.paths)]
    unread = [
        name if path in (UNNAMED_FILE, UNKNOWN_FORM) else path
        for files in diffs
        for path in files.unread
    ]
    known = all(files.known or not files.paths for files in diffs)
    renamed += tuple(names for files in diffs for names in files.renamed)
    return ChangedFiles(tuple(dict.fromkeys(paths)), known, tuple(dict.fromkeys(unread)), renamed)


def _not_a_diff(text: str) -> ChangedFiles:
    """The judge reads code or prose in full, unless it only stands for a change."""
    return _NOT_RECOGNISED if speaks_of_missing_content(text) else _NO_DIFF


def _read_a_diff_field(text: str) -> ChangedFiles:
    """Whatever is in such a field is a change, and text of unknown form may stand for any file."""
    files = read_diff(text)
    if files.known:
        return files
    lead, named = unified_files(text)
    start, heading, hunks = lead.partition("\n@@")
    if not (heading or named):
        return files if files.unread else _not_a_diff(text)._replace(paths=files.paths)
    if not heading:  # A message may come before a header.
        start = ""
    bare = FileDiff((), "", tuple(f"@@{hunk}" for hunk in hunks.split("\n@@")))
    if has_unknown_text(start, [bare, *named]) and UNNAMED_FILE not in files.unread:
        return files._replace(unread=(*files.unread, UNKNOWN_FORM))
    return files


def _read_text(text: str, field: _Field) -> ChangedFiles | None:
    if field is _Field.DIFF:
        return _with_merges(_read_a_diff_field(text), text) if text.strip() else None
    if not _has_diff_marks(text):
        return None
    if text.startswith("Only in ") and "\ndiff " not in text and " differ" not in text:
        return read_diff(text)._replace(known=False, unread=())  # It may be an English sentence.
    is_only_a_diff = _FIRST_LINE.match(text) or opens_with_a_cut_notice(text)
    in_prose = field is _Field.TRACE or not is_only_a_diff
    files = read_diff(text, in_prose)
    if not (files.paths or _has_a_hunk(text)):
        return None
    return files if in_prose else _with_merges(files, text)


def _with_merges(files: ChangedFiles, text: str) -> ChangedFiles:
    """For a merge, git shows no diff, or only the files that differ from both of its parents."""
    is_combined = "diff --c" in text and _COMBINED_DIFF.search(text)
    commits = _COMMIT.split(text) if "\nMerge: " in text else ()
    if is_combined or any("\nMerge: " in each and "diff --git" not in each for each in commits):
        return files._replace(unread=(*files.unread, MERGED_FILES))
    return files


def _has_a_hunk(text: str) -> bool:
    return bool(re.search(r"@@ -\d|(?<!@)@@.*\n[ \t>]*[-+]|\*{15}.*\n[ \t>]*\*\*\* \d", text))


def _is_quoted(text: str, field: _Field) -> bool:
    if field is _Field.BACKGROUND:
        return not _FIRST_LINE.match(text)
    return field is _Field.TRACE or (field in _UNMARKED and bool(_TRANSCRIPT.match(text)))


@lru_cache(maxsize=4096)
def _field_named(name: str) -> _Field:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()
    if _DIFF_FIELD.fullmatch(words):
        return _Field.DIFF
    if _FILES_FIELD.fullmatch(words):
        return _Field.FILES
    if _TRACE_FIELD.fullmatch(words):
        return _Field.TRACE
    return _Field.BACKGROUND if _BACKGROUND_FIELD.fullmatch(words) else _Field.OTHER
