"""Whether a diff shows the new content of a file as text that a judge can read."""

import re
from collections import deque

from regrade.core.diff import FileDiff, shared_tail
from regrade.core.diff_notices import is_cut

_CONTROL_RUN = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]+")
_UNDECODED = re.compile("[\ufffd\udc80-\udcff]")
_PLAIN_BYTES = bytes(byte for byte in range(256) if byte > 31 or byte in b"\t\n\v\f\r")
_WIDE_CHARACTERS = re.compile(r"(?:\x00{1,3}[^\x00]){4}")  # UTF-16 or UTF-32, read as bytes.
_NOT_TEXT_REPEATED = re.compile("([\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd\udc80-\udcff])\\1*")
_STRETCH_CHARS = 64
_LEAST_BINARY_IN_A_STRETCH = 6
_MOST_CONTROL_CHARACTERS = 1000
_LEAST_TEXT_PER_CONTROL_RUN = 20
_MOST_UNDECODED_SHARE = 0.3

_HUNK_START = re.compile(r"@@+ -\d|GIT binary|@@.*\n+(?!-- \n)(?:[-+ ]|\*\*\* \d|\d[\d,]*[acd]\d)")
_ONLY_METADATA = re.compile(r"\A=== renamed file .+\n*\Z|\n\+\+\+ .+\n\nProperty changes on: ")
"""How Bazaar writes a rename, and Subversion a change of properties."""
_OTHER_LINE = re.compile(r"\n(?:[-\\]|@@|\*\*\* \d).*")
_POINTER = re.compile(
    r"""(?:\n[+!\ ]\ ?(?:version\ https://\S+|ext-\d\S+\ \S+)\r?)*
        \n[+!]\ ?(?:oid\ sha256:[0-9a-f]+|Subproject\ commit\ [0-9a-f]+\S*|\S*/annex/objects/\S+)
        \r?\n
    """,
    re.VERBOSE,
)
_DELETED = re.compile(
    r"^(?:deleted file mode |\+\+\+ (?:/dev/null|.*\(nonexistent\))|Index: .* \(deleted\)$"
    r"|=== removed file )",
    re.MULTILINE,
)
_BINARY_NOTICE = re.compile(r"^Binary files .+ and (.+) differ$", re.MULTILINE)
BLOBS = re.compile(r"^index ([0-9a-f,]+)\.\.([0-9a-f]+)", re.MULTILINE)
_EMPTY_BLOBS = ("e69de29", "473a0f4")  # The empty file, in SHA-1 and in SHA-256.
_SAME_CONTENT = re.compile(r"^(?:similarity index 100%|new mode |new file mode )", re.MULTILINE)
_ONLY_IN = re.compile(r"Only in (.+?): ")
_SIDES = re.compile(r"^(?:--- |Binary files )([^\t\n]+?)(?:\t.*)?(?:\n\+\+\+ | and )(\S+)", re.M)


def is_plain_text(content: str) -> bool:
    """Return true if the content has no control character but spacing, and nothing undecoded."""
    if not content.isascii() and _UNDECODED.search(content):
        return False
    # This is several times as fast as a search for a set of characters.
    return not content.encode(errors="replace").translate(None, _PLAIN_BYTES)


def is_readable(content: str) -> bool:
    """Return true if the content is text. A few stray control characters do not hide the rest."""
    if is_plain_text(content):
        return True
    undecoded = len(_UNDECODED.findall(content))
    if undecoded > max(3, _MOST_UNDECODED_SHARE * len(content)):
        return False
    runs = _CONTROL_RUN.findall(content)
    if runs and _has_a_binary_stretch(content):
        return False
    if "\0" not in content and len(runs) < 3:
        return True
    controls = sum(map(len, runs))
    return (
        controls <= _MOST_CONTROL_CHARACTERS
        and len(content) - controls - undecoded >= _LEAST_TEXT_PER_CONTROL_RUN * len(runs)
        and not _WIDE_CHARACTERS.search(content)
    )


def _has_a_binary_stretch(content: str) -> bool:
    """Return true if some short stretch is binary data, however much text is around it.

    Such data mixes control characters with other bytes that are not text. An old encoding has no
    control characters, and padding only repeats one.
    """
    recent: deque[int] = deque(maxlen=_LEAST_BINARY_IN_A_STRETCH)
    for mark in _NOT_TEXT_REPEATED.finditer(content):
        recent.append(mark.start())
        is_dense = len(recent) == recent.maxlen and recent[-1] - recent[0] < _STRETCH_CHARS
        if is_dense and _CONTROL_RUN.search(content, recent[0], mark.end()):
            return True
    return False


def is_a_pointer(content: str) -> bool:
    """Return true if a file only says where its content is kept, as with Git LFS."""
    return bool(_POINTER.match("".join(f"\n+{line}" for line in content.splitlines()) + "\n"))


def may_hold_a_pointer(diff: str) -> bool:
    """Return false quickly for the usual diff."""
    return "oid sha256:" in diff or "Subproject commit " in diff or "/annex/objects/" in diff


def is_unread(file: FileDiff, others: list[FileDiff]) -> bool:
    """Return true if the file has new content that this diff does not show as text."""
    notices = _BINARY_NOTICE.findall(file.header) if "Binary files " in file.header else []
    if any(new != "/dev/null" for new in notices):
        return not _DELETED.search(file.header)
    if not _has_content(file):
        return not _has_no_new_content(file.header, others)
    if file.hunks[0].startswith("GIT binary patch"):
        return not _DELETED.search(file.header)
    if any(map(is_cut, file.hunks)):
        return True
    new_lines = _OTHER_LINE.sub("", "\n" + "".join(file.hunks))
    return bool(_POINTER.match(new_lines)) or not is_readable(new_lines)


def is_identified(file: FileDiff) -> bool:
    """Return true if other content in the file would give another diff, even if it is unread."""
    return bool(BLOBS.search(file.header)) or (
        _has_content(file) and not any(map(is_cut, file.hunks))
    )


def _has_content(file: FileDiff) -> bool:
    return any(map(_HUNK_START.match, file.hunks))


def _has_no_new_content(header: str, others: list[FileDiff]) -> bool:
    """Return true if a header with no hunks is for a deletion, a move, a mode or an empty file."""
    if only := _ONLY_IN.match(header):
        return any(_is_in_the_old_folder(f"{only[1]}/", other.header) for other in others)
    if _DELETED.search(header):
        return True
    if not header.lstrip("\ufeff").startswith("diff --"):
        return bool(_ONLY_METADATA.search(header)) and "\nsvn:mime-type = " not in header
    if "\ncopy to " in header:  # It is a new file, and nothing shows what is in it.
        return False
    if blobs := BLOBS.search(header):
        return blobs[1] == blobs[2] or blobs[2].startswith(_EMPTY_BLOBS)
    if "\nsimilarity index " not in header and "\nrename to " in header:  # Mercurial's rename.
        return True
    return bool(_SAME_CONTENT.search(header))


def _is_in_the_old_folder(path: str, header: str) -> bool:
    """Return true if this header from `diff -r OLD NEW` shows that the path is under OLD."""
    sides = _SIDES.search(header)
    if not sides or not (tail := shared_tail(sides[1], sides[2])):
        return False
    old, new = (side.removesuffix(tail) for side in sides.groups())
    return path.startswith(old) and not path.startswith(new)
