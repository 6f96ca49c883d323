"""Turning the bytes of a diff into text, whatever encoding each of its files has."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from regrade.core.diff import HUNK_RANGES, FileDiff, files_in, split_hunk
from regrade.core.diff_files import read_diff
from regrade.core.errors import RegradeError
from regrade.core.unreadable import BLOBS, is_readable

_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_BYTE_ORDER_MARKS = ("\udcff\udcfe", "\udcfe\udcff")
_PLAIN_TEXT = re.compile(rb"[ -~]{8}|\0[ -~]{4,}\r?\Z")  # The second is a line that was appended.
_LONG_PLAIN_TEXT = re.compile(
    rb"[ -~]{32}|[ -~]{8}(?:\r?\n?\Z|\r\n|\n[ -~]{4}|\n[ -~]+(?:[\n\0]|\Z))"
)
_KANA_BYTES = re.compile(rb"(?:.0){2,}")
_HALF_A_LINE_BREAK = re.compile("[\u0a00-\u0aff]")
_SWAPPED_LINE_BREAK = "\u0a00"
_CONTEXT_LINES = 3
_UNDECODED = re.compile("[\udc80-\udcff]")
_IN_ANOTHER_FORM = (
    "The diff has a file that is not UTF-8, and only a plain unified diff shows whether that file"
    " can be read. Write it with `git diff --no-color --text` or `diff -ruN`."
)


def diff_as_text(diff: str, blobs: Mapping[str, str] = MappingProxyType({})) -> str:
    """Return the diff with UTF-16 and UTF-32 files decoded, and other binary files only named.

    `blobs` has the whole content of some files, by the hashes in their headers: a hunk alone may
    not show that its file is binary, or in which byte order. Both arguments must have been decoded
    as UTF-8 with `errors="surrogateescape"`.
    """
    lead, files = files_in(diff)
    if _UNDECODED.search(lead) and read_diff(lead).paths:
        raise RegradeError(_IN_ANOTHER_FORM)
    return escape_undecoded(lead + "".join(_file_as_text(file, blobs) for file in files))


def may_not_be_plain(content: str) -> bool:
    """Return true if the content has a sign of binary data, or of UTF-16 or UTF-32."""
    return "\0" in content or content.startswith(_BYTE_ORDER_MARKS)


def escape_undecoded(text: str) -> str:
    """Return the text with each byte that is not UTF-8 written as an escape, such as `\\xe9`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _file_as_text(file: FileDiff, blobs: Mapping[str, str]) -> str:
    header, *names = re.split(r"(?m)^(?:---|\+\+\+) ", file.header)
    if len(names) != 2 and any(map(_UNDECODED.search, file.hunks)):
        raise RegradeError(_IN_ANOTHER_FORM)
    if len(names) != 2 or not file.hunks:
        return file.text
    last_hunk, after = split_hunk(file.hunks[-1])
    lines = "".join([*file.hunks[:-1], last_hunk]).split("\n")
    # The two sides are taken apart, since a change may convert a file to another encoding.
    hashes = BLOBS.search(header)
    old_blob, new_blob = map(blobs.get, hashes.groups()) if hashes else (None, None)
    for sign, blob in (("+", new_blob), ("-", old_blob)):
        side = _places_in_the_file(lines, sign)
        if blob is None or not side:
            texts = _as_text([lines[number][1:] for number in side], is_whole=False)
        elif texts := _as_text(blob.removesuffix("\n").split("\n"), is_whole=True):
            texts = [texts[place] for place in side.values()]
        if texts is None:
            old, new = (name.partition("\t")[0].rstrip() for name in names)
            if sign == "-" and new != "/dev/null" and (hunk := _whole_new_file(lines)):
                return file.header + hunk + after
            return f"{header}Binary files {old} and {new} differ\n{after}"
        for number, text in zip(side, texts, strict=True):
            lines[number] = lines[number][0] + text
    return file.header + "\n".join(lines) + after


def _places_in_the_file(lines: list[str], sign: str) -> dict[int, int]:
    """Return the index in its file of each new line ("+") or removed line ("-") of some hunks."""
    places, place = {}, 0
    for number, line in enumerate(lines):
        if ranges := HUNK_RANGES.match(line):
            place = int(ranges[3 if sign == "+" else 1]) - 1
        elif line.startswith((sign, " ")):
            if sign in ("+", line[0]):
                places[number] = place
            place += 1
    return places


def _whole_new_file(lines: list[str]) -> str | None:
    """Return a hunk that puts text in place of a binary file, if the lines show all that text."""
    heading, *body = (line for line in lines if line and not line.startswith("\\"))
    ranges = HUNK_RANGES.match(heading)
    if not ranges or int(ranges[3]) > 1 or any(line.startswith("@@") for line in body):
        return None
    if all(line.startswith(" ") for line in body[-_CONTEXT_LINES:]):  # The file may go on.
        return None
    added = [f"+{line[1:]}\n" for line in body if not line.startswith("-")]
    return f"@@ -1 +{ranges[3]},{len(added)} @@\n-(binary data)\n{''.join(added)}"


def _as_text(lines: list[str], *, is_whole: bool) -> list[str] | None:
    """Return the lines as text that a judge can read, or None if they are binary."""
    content = "\n".join(lines)
    if may_not_be_plain(content):
        raw = content.encode(errors="surrogateescape")
        readings = list(_readings(raw, is_whole))
        marked = [reading for reading in readings if reading[0].startswith("\ufeff")]
        readings = marked[:1] or readings
        if any(_is_text("".join(reading), raw) for reading in readings):
            # The wrong byte order can give letters too, so with no mark all readings must agree.
            texts = {tuple(line.strip("\n\ufeff") for line in reading) for reading in readings}
            return list(texts.pop()) if len(texts) == 1 else None
    return lines if is_readable(content) else None


def _readings(raw: bytes, is_whole: bool) -> Iterator[list[str]]:
    """Yield the diff's lines in each wide encoding that could have given these bytes."""
    for encoding in _WIDE_ENCODINGS:
        # A diff breaks lines at one byte of each line break, and at that byte in other characters.
        # So a hunk may start with the rest of a character.
        for start in (b"", b"\n") if encoding.endswith("le") and not is_whole else (b"",):
            decode = codecs.getincrementaldecoder(encoding)().decode
            try:
                decode(start)
                lines = [decode(line + b"\n") for line in raw.split(b"\n")]
            except UnicodeDecodeError:
                continue
            text = "".join(lines)
            if "\0" not in text and _SWAPPED_LINE_BREAK not in text:
                yield lines


def _is_text(text: str, raw: bytes) -> bool:
    """Return true if this reading of the bytes looks like text, and hides no plain text."""
    is_mostly_ascii = len(text.encode("ascii", "ignore")) > len(text) / 2
    kinds = {unicodedata.category(character) for character in set(text) if not character.isspace()}
    has_lines = "\n" in text[:-1]  # Any data that ends in a NUL seems to end in a line break.
    return (
        (is_mostly_ascii or has_lines or text.startswith("\ufeff"))
        and kinds.isdisjoint(("Cc", "Cn", "Co"))
        and not _HALF_A_LINE_BREAK.search(text)
        and not _hides_plain_text(raw, text)
    )


def _hides_plain_text(raw: bytes, text: str) -> bool:
    """Return true if the bytes also have plain text, which this reading turns into other letters.

    Chinese, Japanese and Korean have short stretches of bytes that only look like plain text.
    """
    letters = (letter for letter in set(text) if "\u3040" <= letter <= "\ud7a3")
    if all(letter.encode("utf-16-le").isascii() for letter in letters):
        return bool(_PLAIN_TEXT.search(_KANA_BYTES.sub(b"\0", raw)))
    return bool(_LONG_PLAIN_TEXT.search(_KANA_BYTES.sub(b"\0", raw)))
