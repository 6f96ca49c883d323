"""Recognising the usual diff in one pass, so that no search for anything unusual is needed.

This holds no rule of its own about what is unread or unknown. It accepts only a diff in which the
full reader would find nothing of the kind, and a test compares the two.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from regrade.core.diff import HUNK_RANGES, goes_back, has_counted_length
from regrade.core.diff_notices import ends_with_a_cut_notice, is_only_trimmed
from regrade.core.unreadable import is_plain_text, may_hold_a_pointer

_PATH = r"(?!\.?/)[\w@+./-]++"
_HEADER = re.compile(
    rf"""(?:diff\ --git\ a/(?P<git>{_PATH})\ b/(?P=git)\n
            (?P<mode>(?:new|deleted)\ file\ mode\ 100\d{{3}}\n)?
            index\ [0-9a-f]+\.\.[0-9a-f]+(?P<same_mode>\ 100\d{{3}})?\n)?
        ---\ (?:a/(?P<old>{_PATH})|/dev/null(?=\n\+\+\+\ b))\n
        \+\+\+\ (?:b/(?P<new>{_PATH})|/dev/null)\n(?=@@)
    """,
    re.VERBOSE,
)
_HUNK = re.compile(
    HUNK_RANGES.pattern
    + r".*\n(?=[-+ ])(?: .*\n|\+(?!\+\+ ).*\n|-(?!-- ).*\n|\n|\\ No newline at end of file\n)++"
)


class PlainDiff(NamedTuple):
    paths: tuple[str, ...]
    has_modes: bool
    """True if git's own headers say that each path is an ordinary file."""


@lru_cache(maxsize=4)  # One diff is read for its case's facts, and again for `touches()`.
def plain_diff(diff: str) -> PlainDiff | None:
    """Return the paths of a diff that is only plain headers and whole hunks of text, or None."""
    text = diff if diff.endswith("\n") else f"{diff}\n"
    paths, has_modes, place = dict[str | None, None](), True, 0
    while header := _HEADER.match(text, place):
        git, mode, same_mode, old, new = header.groups()
        if old and new and old != new:
            return None
        paths[git] = paths[old] = paths[new] = None
        has_modes = has_modes and bool(mode or same_mode)
        place, previous = header.end(), None
        while hunk := _HUNK.match(text, place):
            is_whole = has_counted_length(hunk[0], hunk) or is_only_trimmed(hunk[0])
            if not is_whole or (previous and goes_back(previous, hunk)):
                return None
            place, previous = hunk.end(), hunk
    if place < len(text) or not is_plain_text(text):
        return None
    if may_hold_a_pointer(text) or ends_with_a_cut_notice(text):
        return None
    return PlainDiff(tuple(filter(None, paths)), has_modes)
