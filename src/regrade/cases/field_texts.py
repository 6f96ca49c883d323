"""How much a field says, and whether the judge is told the same by another field."""

import re
from typing import Any

from regrade.cases.roles import REPLIERS, speakers_in
from regrade.core.canonical import to_bytes
from regrade.core.evidence import is_empty
from regrade.core.json_text import json_inside, leaves_of
from regrade.core.label import number_in
from regrade.suite.truth import truth_of

_LEAST_WORDS_OF_PROSE = 6
_UNSPACED_WORD = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{3}")
"""Thai, Chinese, Japanese and their neighbours put no spaces between words."""
_PROMPTERS = {"system", "developer", "user", "human"}


def texts_in(value: Any) -> list[str]:
    return [leaf for leaf in leaves_of(value) if type(leaf) is str and not is_empty(leaf)]


def has_words(value: Any, at_least: int = _LEAST_WORDS_OF_PROSE) -> bool:
    """Return true if one of its texts has this many words."""
    return any(
        text.strip().count(" ") + 1 >= at_least or len(_UNSPACED_WORD.findall(text)) >= at_least
        for text in texts_in(value)
    )


def has_text(value: Any) -> bool:
    """A count or a flag, such as `documents: 3`, is not evidence. In a table it is a text too."""
    return any(number_in(t) is None and truth_of(t) not in (True, False) for t in texts_in(value))


def is_repeated_in(sent: Any, value: Any) -> bool:
    """Return true if `sent` has each of the value's texts. A short one must stand alone there."""
    theirs = texts_in(sent)
    others = set(texts_in(value)).difference(theirs)
    return all(has_words(text) and any(text in each for each in theirs) for text in others)


def agents_part_of(trace: Any) -> Any:
    """Return a trace without what the agent was told, which may name a tool that it never used."""
    steps = json_inside(trace)
    if type(steps) is not list:
        return trace
    return [step for step in steps if _PROMPTERS.isdisjoint(speakers_in([step]))]


def ends_in(trace: Any, reply: Any) -> bool:
    """Return true if the agent's last words in a trace include this reply."""
    steps, said = json_inside(trace), _as_texts(reply)
    if type(steps) is not list:
        return all(" ".join(_as_texts(steps)).endswith(text) for text in said)
    own = [step for step in steps if not REPLIERS.isdisjoint(speakers_in([step]))]
    last = _as_texts((own or steps)[-1:])
    if not own:  # The last step may be a tool's result, which has many words.
        return set(last).issuperset(said)
    return all(any(_has_as_whole_words(whole, text) for whole in last) for text in said)


def _as_texts(value: Any) -> list[str]:
    texts = (leaf if type(leaf) is str else to_bytes(leaf).decode() for leaf in leaves_of(value))
    return [text.strip() for text in texts if text.strip()]


def _has_as_whole_words(text: str, part: str) -> bool:
    before, found, after = text.rpartition(part)
    return bool(found) and not any(c.isascii() and c.isalnum() for c in before[-1:] + after[:1])
