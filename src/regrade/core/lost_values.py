"""The words that stand for a lost value once it is written as text.

They differ in how often somebody means them, so each reader takes only some of them.
"""

import re

TEXT_TAKEN_FOR_A_FORMULA = ("#NAME?", "#ERROR!")
"""What Excel and Google Sheets save in place of a text that starts with "=", "+" or "-"."""
_SHEET_ERRORS = (
    *TEXT_TAKEN_FOR_A_FORMULA,
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
)
LOST_WORDS = frozenset({"null", "NULL", "\\N", "nan", "NaN", "<NA>", *_SHEET_ERRORS})
"""What databases, data frames and spreadsheets write. A table's cell with one of these is null."""

_PRINTED_WORDS = frozenset({"None", "undefined", "NaT"})
"""What a program prints for its own null. A short answer may mean one of these."""

_TYPED_WORDS = frozenset({"N/A", "n/a", "NA", "-"})
"""What people type for "does not apply". No program loses a reply in this way."""

MAYBE_LOST_WORDS = _PRINTED_WORDS | _TYPED_WORDS
"""These are also usual answers, so a condition doubts them only where they do not match."""

_LOST_ITEM = "|".join(map(re.escape, sorted(LOST_WORDS | _PRINTED_WORDS)))
_BLANK_IN_QUOTES = r"""b?(?:"(?: |\\[nrt])*+"|'(?: |\\[nrt])*+')"""
_NOT_A_TEXT = re.compile(
    rf"[\[(](?:[\s,]*+(?:{_LOST_ITEM}|{_BLANK_IN_QUOTES}))++[\s,]*+[\])]"
    r"|\[object \w+\]|<[^\n]{1,200} at 0x[0-9a-fA-F]+>|<Response \[\d{3}[\w ]*\]>"
)
_LOST_REPLY = re.compile(f"{_LOST_ITEM}|{_BLANK_IN_QUOTES}|{_NOT_A_TEXT.pattern}")
_IN_LOWER_CASE = frozenset(word.lower() for word in LOST_WORDS | MAYBE_LOST_WORDS)


def is_a_lost_reply(text: str, *, may_be_meant: bool = False) -> bool:
    """Return true for what a program prints when it turns the wrong thing into text.

    Where a word `may_be_meant`, only an object's address or a list of blanks counts.
    """
    return bool((_NOT_A_TEXT if may_be_meant else _LOST_REPLY).fullmatch(text.strip()))


def says_none(value: object) -> bool:
    """Return true for any of the words, in any letter case. Use it where none can be data."""
    return isinstance(value, str) and value.strip().lower() in _IN_LOWER_CASE
