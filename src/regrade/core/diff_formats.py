"""Rewriting other kinds of diff with unified headers, so that one reader finds their files.

The result is only used to find files. The judge is always sent the original text.
"""

import re

from regrade.core.diff import FileDiff, shared_tail, split_diff, split_hunk

_COLOUR = re.compile(r"\x1b\[[0-9;:]*[A-Za-z]")
_MARGIN = re.compile(
    r"\n([ \t>]++)(?=diff -|@@+ -\d|\+\+\+ \S|\*{15}|\*\*\* Begin Patch|Binary files |Index: )"
)
_MOST_MARGINS = 20
_NORMAL_HUNK = r"\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n[<>]"
_BINARY = r"\nBinary files \1 and \2 differ"

# Each pattern starts with a line break and fixed text, which makes the search fast.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # `diff -c`.
        (r"\n\*\*\* (.+)\n--- (.+)(?=\n\*{15})", r"\n--- \1\n+++ \2"),
        (r"\n\*{15}.*(?=\n\*\*\* \d)", r"\n@@"),
        # `diff` with no option for the format.
        (
            rf"\ndiff (?:.* )?(\S+) (\S+)(?=\n{_NORMAL_HUNK})",
            r"\ndiff -u \1 \2\n--- \1\n+++ \2\n@@",
        ),
        (rf"\n(?<=\A\n)(?={_NORMAL_HUNK})", r"\n@@\n"),
        # The `apply_patch` tool of coding agents.
        (r"\n\*\*\* Update File: (?=.+\n\*\*\* Move to: )", r"\n*** Delete File: "),
        (r"\n\*\*\* Delete File: (.+)", r"\n--- a/\1\n+++ /dev/null\n@@"),
        (r"\n\*\*\* (?:(?:Add|Update) File|Move to): (.+)", r"\n--- \1\n+++ \1\n@@"),
        # JGit.
        (r"\n--- (.+)\n\+\+\+ (.+)\nBinary files differ(?=\n)", _BINARY),
        # A header with no hunk heading: written by hand or by a model, or its hunks are missing.
        (r"\n--- (?:a/.+|/dev/null)\n\+\+\+ (?:b/.+|/dev/null)(?=\n(?!@@))", r"\g<0>\n@@"),
        (r"\n--- .+\t\d{4}-.+\n\+\+\+ .+\t\d{4}-.+(?=\n(?!@@))", r"\g<0>\n@@"),
        (r"\n--- (?P<same>\S+)\n\+\+\+ (?P=same)(?=\n(?!@@))", r"\g<0>\n@@"),
        (r"\ndiff -(?!-git ).* (\S+/\S+) (\S+/\S+)(?=\n+\Z)", _BINARY),
        # Notices of a change whose content is left out.
        (r"\nFiles (\S+) and (\S+) differ(?=\n)", _BINARY),
        (r"\nSymbolic links (\S+) and (\S+) differ(?=\n)", _BINARY),
        (r"\nFile (\S+) is a [a-z ]+ while file (\S+) is a [a-z ]+(?=\n)", _BINARY),
        (r"\nBinary file ((.+)) has changed(?=\n)", _BINARY),
        # `git diff --submodule`.
        (
            r"\nSubmodule (.+) [0-9a-f]+\.{2,3}0{7,} .*",
            r"\ndiff --git a/\1 b/\1\ndeleted file mode 160000",
        ),
        (
            r"\nSubmodule (.+) (?:[0-9a-f]{7,}\.{2,3}[0-9a-f]{7,}.*|contains \w+ content)",
            r"\ndiff --git a/\1 b/\1\nindex 1..2 160000",
        ),
    ]
]
_ANY_REWRITE = re.compile("|".join(pattern.pattern for pattern, _ in _REWRITES))
_NEW_NAME = re.compile(r"\n\+\+\+ b/(.+)(?=\n@@)")
_FOLDER_COMMAND = re.compile(r"\ndiff -(?!-git ).* (\S+/\S+) (\S+/\S+)(?=\n)")
_UNKNOWN_LINE = r"\n(?![-+ \\@<>!*]|diff |Binary files |Only in |Index: )"


def unified_files(diff: str) -> tuple[str, list[FileDiff]]:
    """Return the text before the first file and each file, whatever the diff's format."""
    text = (_COLOUR.sub("", diff) if "\x1b" in diff else diff).removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    text = f"\n{text}" if text.endswith("\n") else f"\n{text}\n"
    for _ in range(_MOST_MARGINS):
        lead, files = split_diff(_with_unified_headers(text))
        text = _without_a_margin(lead, files) if _MARGIN.search(text) else ""
        if not text:
            return lead, files
    return f"\n@@\n{lead}", files  # What is still indented counts as a hunk with no file.


def _with_unified_headers(text: str) -> str:
    command = _FOLDER_COMMAND.search(text)
    if _ANY_REWRITE.search(text):
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    if command and (tail := shared_tail(command[1], command[2])):
        old, new = (side.removesuffix(tail).rstrip("/") for side in command.groups())
        if old and new:
            text = _with_english_notices(text, old, new)
    return _NEW_NAME.sub(_with_an_old_name, text)


def _with_english_notices(text: str, old: str, new: str) -> str:
    """Return the output of `diff -r OLD NEW`, whose notices may be in any language, in English.

    An unknown line that names a file under NEW is about content that the diff does not show.
    """

    def in_english(notice: re.Match[str]) -> str:
        path = re.sub(r"/?\s?: ", "/", notice[1]).rstrip(".'\"\u00bb\u00ab\u201c\u201d")
        return f"\nBinary files {old}{path} and {new}{path} differ"

    name = rf"(?<![\w/.-]){re.escape(new)}((?:/[^\s:]*)?\s?: \S+|/\S+)"
    return re.sub(rf"{_UNKNOWN_LINE}.*?{name}.*", in_english, text)


def _with_an_old_name(new: re.Match[str]) -> str:
    """Return a `+++` line, with a `---` line before it if that is missing."""
    line_before = new.string.rfind("\n", 0, new.start()) + 1
    return new[0] if new.string.startswith("--- ", line_before) else f"\n--- a/{new[1]}{new[0]}"


def _without_a_margin(lead: str, files: list[FileDiff]) -> str:
    """Return the text with its first indented or quoted diff moved left, or "" if it has none.

    The lines of a hunk are left alone: they may be the content of a file that holds a diff.
    """
    parts = [("", lead)]
    for file in files:
        parts += [("", file.header), *map(split_hunk, file.hunks)]
    for index, (content, other) in enumerate(parts):
        if margin := _MARGIN.search(f"\n{other}"):
            indent = f"(?m)^(?:{re.escape(margin[1])}|{re.escape(margin[1].rstrip())}$)"
            parts[index] = (content, re.sub(indent, "", other))
            return "".join(content + other for content, other in parts)
    return ""
