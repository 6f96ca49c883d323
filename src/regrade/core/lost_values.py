"""The words that stand for a lost value once it is written as text.

They differ in how often somebody means them, so each reader takes only some of them.
"""

LOST_WORDS = frozenset({"null", "NULL", "nan", "NaN", "#N/A", "<NA>"})
"""What databases, data frames and spreadsheets write. A table's cell with one of these is null."""

_PRINTED_WORDS = frozenset({"None", "undefined", "NaT"})
"""What a program prints for its own null. A short answer may mean one of these."""

_TYPED_WORDS = frozenset({"N/A", "n/a", "NA", "-"})
"""What people type for "does not apply". No program loses a reply in this way."""

MAYBE_LOST_WORDS = _PRINTED_WORDS | _TYPED_WORDS
"""These are also usual answers, so a condition doubts them only where they do not match."""

LOST_REPLIES = LOST_WORDS | _PRINTED_WORDS | {"[object Object]", '""', "''"}
"""What is left of a reply when a program turns the wrong thing into text."""

_IN_LOWER_CASE = frozenset(word.lower() for word in LOST_WORDS | MAYBE_LOST_WORDS)


def says_none(value: object) -> bool:
    """Return true for any of the words, in any letter case. Use it where none can be data."""
    return isinstance(value, str) and value.strip().lower() in _IN_LOWER_CASE
