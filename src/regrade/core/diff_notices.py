"""Signs that a diff does not show the whole change: a short hunk, a notice, or unknown text."""

import re
from collections.abc import Iterator

from regrade.core.diff import (
    HUNK_RANGES,
    FileDiff,
    has_counted_length,
    lines_missing,
    plain_name,
    split_hunk,
)
from regrade.core.lost_values import says_none

_STAT_TOTAL = re.compile(r"^ ?\d+ files? changed", re.MULTILINE)
_UNMERGED = re.compile(r"^\* Unmerged path (.+)", re.MULTILINE)
_STAT_LINE = re.compile(r"^ ?(\S.*) \| +(?:\d+ [-+]+|0 ?|Bin\b.*|Unmerged)$", re.MULTILINE)
_COUNTED_FILE = re.compile(r"^(?:\d+\t\d+|-\t-|:\d{6} .+?)\t(.+)", re.MULTILINE)
_NEXT_COMMIT = re.compile(
    r"\n(?![-+ ])(?:(?:From|commit) [0-9a-f]{7,}|(?!\d+ )[0-9a-f]{7,} |[0-9a-f]{40}\n|changeset: "
    r"|# HG changeset patch|From: .+@|Subject: |Property changes on: )"
)
_TOOL_LINE = re.compile(
    r"""\s*
      | \\\ No\ newline\ at\ end\ of\ \w+ | @@(?:\ -\d.*)? | \ ?\d+\ files?\ changed.*
      | \d+\.\d+\.\d+\S*(?:\ \(.*\))?  # Git's version, which signs a mailed patch.
      | [`~=*]{3,}\w* | </\w+> | <(?:diff|patch)>
      | \*\*\*\ (?:End\ Patch|End\ of\ File|Begin\ Patch|\d.*) | \*\ Unmerged\ path\ .+
      | (?:Index:|Binary\ files\ .+\ and|Only\ in|base-commit:)\ .+
      | diff\ -.+ | index\ \S+(?:\ \d+)? | ===\ \w+\ (?:file|directory)\ .+
      | (?:(?:old|new|new\ file|deleted\ file)\ mode|(?:dis)?similarity\ index)\ \d+%?
      | (?:rename|copy)\ (?:from|to)\ .+ | Files\ .+\ are\ identical | svn:mime-type\ .+
    """,
    re.VERBOSE,
)
_LISTED_FILE = re.compile(  # By `--stat`, `--summary`, `--numstat` and `--raw`.
    rf"{_STAT_LINE.pattern}| (?:(?:create|delete) mode|mode change|rename|copy) .+"
    rf"|{_COUNTED_FILE.pattern}"
)
_EXTRA_HUNK_LINE = re.compile(r"[-+ ](?!.*\b(?:\d+|more|other) files?\b|\s*\.\.\.$).*")
"""A hunk's counts are often wrong, so lines like its own may follow those that it counts."""
_NOT_CODE = re.compile(r"\n(?![-+ \n]|[!<>](?: |\n)|\*\*\* \d|\d[\d,]*[acd]\d)(.+)")
_TRANSLATED_MARK = re.compile(r"\\ \w[^\d\[(<.]+\.?")
"""`diff` writes "\\ No newline at end of file" in the user's language. Git never does."""
_BINARY_PATCH = re.compile(r"GIT binary patch\n(?:(?:literal|delta) \d+\n(?:[A-Za-z]\S+\n)+\n?)*")

_CUT_WORDS = ("truncated", "omitted", "elided", "not shown", "more file")
_CUT_WORD = rf"\b(?:{'|'.join(_CUT_WORDS)})s?\b"
_CUT_NOTICE = re.compile(rf"(?![-+ ]).{{0,80}}{_CUT_WORD}.{{0,80}}", re.IGNORECASE)
_NOTICE_IN_A_LINE = re.compile(
    rf"(?:\.\.\.|\u2026|[\[(<])[\w ,.]{{0,40}}{_CUT_WORD}[\w ,]{{0,40}}(?:\.\.\.|[\u2026\])>])+"
)
_ABOUT_MISSING_CONTENT = re.compile(
    rf"{_CUT_WORD}|\b(?:binary|differs?|too (?:large|big|long)|error|fatal)\b"
    r"|\b(?:unavailable|suppressed|exceeded|denied|forbidden|unauthori[sz]ed|failed|timed out)\b"
    r"|\b(?:not (?:found|available)|no diff|could not|cannot|unable to|Bin \d+)\b"
    r"|\A[45]\d\d\b"
    r"|\A(?:\w+://|====| ?[MAD?]+\s+\S+\n)|\A\S+\.(?:diff|patch)\s*\Z",
    re.IGNORECASE,
)
_LINE_OF_CODE = re.compile(r"^(?:[-+\t]|  ).*", re.MULTILINE)
_ELLIPSIS = re.compile(r"(?:\\ ?)?[\[(<]?(?:\.\.\.|\u2026)")
_TRAILS_OFF = re.compile(r"[^\s:.](?:\.\.\.|\u2026)$")
_CONTEXT_LINES = 3
"""Trimming a diff can take this many blank lines off its last hunk."""
_MOST_LINES_MISSING = 20
"""A diff that was tidied or written by hand has counts that are a few lines wrong."""


def is_cut(hunk: str) -> bool:
    """Return true if a hunk is far shorter than its heading says, or says that it is cut."""
    missing = lines_missing(hunk)
    counted, after = split_hunk(hunk)
    last_line = hunk.rstrip("\n").rpartition("\n")[2]
    lines = [*_NOT_CODE.findall(_before_a_commit(counted)), last_line]
    if missing > _MOST_LINES_MISSING or any(map(_CUT_NOTICE.fullmatch, lines)):
        return True
    if last_line.startswith("@@ -") or (missing >= 0 and _ELLIPSIS.match(last_line)):
        return True
    # A cut by characters leaves its notice inside a line. Only wrong counts tell that from code.
    ranges = HUNK_RANGES.match(hunk)
    if ranges and has_counted_length(counted, ranges) and not after.startswith(("+", "-", " ")):
        return False
    return _has_a_notice(hunk) or (missing > 0 and bool(_TRAILS_OFF.search(last_line)))


def _has_a_notice(text: str) -> bool:
    text = _before_a_commit(text).lower()
    return any(word in text for word in _CUT_WORDS) and bool(_NOTICE_IN_A_LINE.search(text))


def is_only_trimmed(hunk: str) -> bool:
    """Return true if a hunk's counts are wrong only as they are when blank lines come or go."""
    is_long_enough = lines_missing(hunk) <= _CONTEXT_LINES
    return is_long_enough and not split_hunk(hunk)[1].strip() and not is_cut(hunk)


def speaks_of_missing_content(text: str) -> bool:
    """Return true if text in the place of a diff may be a notice, a link or a file's name."""
    return says_none(text) or bool(_ABOUT_MISSING_CONTENT.search(_LINE_OF_CODE.sub("", text)))


def opens_with_a_cut_notice(text: str) -> bool:
    first_line = text.lstrip().partition("\n")[0].rstrip()
    return bool(_CUT_NOTICE.fullmatch(_before_a_commit(first_line)))


def ends_with_a_cut_notice(text: str) -> bool:
    """Return true even if the notice is joined to a line of code, and the counts are right."""
    ending = text[-100:].rstrip().rpartition("\n")[2].lower()
    if "truncated" not in ending:  # Real lines of code and prose end in the other words.
        return False
    return any(notice.end() == len(ending) for notice in _NOTICE_IN_A_LINE.finditer(ending))


def may_be_cut_short(lead: str, files: list[FileDiff]) -> bool:
    """Return true if the diff stops inside a hunk, or has text where more files could be."""
    last_hunks = (file.hunks[-1] for file in files[-1:] if file.hunks)
    stops_early = any(lines_missing(hunk) > _CONTEXT_LINES for hunk in last_hunks)
    return stops_early or has_unknown_text(lead, files)


def has_unknown_text(lead: str, files: list[FileDiff]) -> bool:
    """Return true if any line is neither code nor one that diff tools write."""
    return _has_an_unknown_start(lead) or any(map(_has_unknown_text, files))


def _has_an_unknown_start(lead: str) -> bool:
    lines = _before_a_commit(lead).split("\n")
    return not all(_TOOL_LINE.fullmatch(line) or _LISTED_FILE.fullmatch(line) for line in lines)


def _has_unknown_text(file: FileDiff) -> bool:
    """Return true if text in or after a file's diff may stand for files left out."""
    lines = [line for hunk in file.hunks for line in _lines_besides_code(hunk)]
    is_from_git = file.header.startswith("diff --git")
    if is_from_git or not file.hunks:  # Other tools write headers of many forms.
        lines += _before_a_commit(file.header).split("\n")
    may_be_translated = "\t" in file.header and not is_from_git
    return _has_a_notice(file.header) or not all(
        _TOOL_LINE.fullmatch(line)
        or _EXTRA_HUNK_LINE.fullmatch(line)
        or (may_be_translated and _TRANSLATED_MARK.fullmatch(line))
        for line in lines
    )


def _lines_besides_code(hunk: str) -> list[str]:
    hunk = _before_a_commit(hunk)
    if patch := _BINARY_PATCH.match(hunk):
        return hunk[patch.end() :].split("\n")
    counted, after = split_hunk(hunk)
    return [*_NOT_CODE.findall(counted), *after.split("\n")]


def _before_a_commit(text: str) -> str:
    """Return the text before the next commit's message, which may say anything."""
    commit = _NEXT_COMMIT.search(f"\n{text}")
    return text[: commit.start()] if commit else text


def may_have_a_notice(diff: str) -> bool:
    """Return false quickly for the usual diff."""
    has_a_total = "|" in diff and " changed" in diff
    return has_a_total or "\t" in diff or ("*" in diff and "* Unmerged path " in diff)


def files_not_shown(lead: str, files: list[FileDiff]) -> list[str]:
    """Return each name in a notice, as it is written there, that no file in the diff has."""
    text = "".join(_outside_the_hunks(lead, files))
    names = [plain_name(name.rstrip()) for name in _UNMERGED.findall(text)]
    names += [_stat_name(name.rstrip()) for name in _COUNTED_FILE.findall(text)]
    if _STAT_TOTAL.search(text):
        names += [_stat_name(name.rstrip()) for name in _STAT_LINE.findall(text)]
    shown = {path for file in files for path in file.paths}
    return [name for name in names if not _is_among(name, shown)]


def is_shortened(name: str) -> bool:
    """Return true if `--stat` cut the start off this name, or wrote a rename's two names as one."""
    return name.startswith("...") or " => " in name


def _outside_the_hunks(lead: str, files: list[FileDiff]) -> Iterator[str]:
    yield lead
    for file in files:
        yield file.header
        yield from (split_hunk(hunk)[1] for hunk in file.hunks)


def _stat_name(written: str) -> str:
    return written if is_shortened(written) else plain_name(written)


def _is_among(name: str, paths: set[str]) -> bool:
    if name in paths or not is_shortened(name):
        return name in paths
    ending = name.removeprefix("...").rpartition(" => ")[2].replace("}", "", 1)
    if ending.endswith('"'):
        ending = plain_name('"' + ending.removeprefix('"'))
    return any(f"/{path}".endswith(ending) for path in paths)
