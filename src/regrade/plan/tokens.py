"""Token estimates. No tokenizer is published, so the judge has the last word."""

from functools import lru_cache
from string import ascii_letters

from regrade.core.question import Questions

MAX_STATE_TOKENS = 32_768
"""For the state and the longest question together."""
MAX_REQUEST_TOKENS = 65_536

_PER_REQUEST = 260
_PROSE = (ascii_letters + " ").encode()
_ASCII = bytes(range(128))
_SAMPLE_BYTES = 512


def text_tokens(text: bytes) -> int:
    """Letters run at about 4.5 to a token; digits, signs and CJK characters at about one."""
    if not text:
        return 0
    sample = text[:: len(text) // _SAMPLE_BYTES | 1]
    rest = sample.translate(None, _PROSE)
    wide = len(rest.translate(None, _ASCII))
    tokens = (len(sample) - len(rest)) / 4.5 + (len(rest) - wide) * 0.85 + wide / 3
    return round(tokens * len(text) / len(sample))


def request_tokens(state: bytes, questions: Questions) -> int:
    return _PER_REQUEST + text_tokens(state) + _questions_tokens(questions.wire_bytes)


def excess(state: bytes, questions: Questions) -> float:
    """A request's size as a share of the limit that it is nearest to."""
    longest = max(
        len(question.text) + len(str(question.criteria)) for question in questions.values()
    )
    return max(
        (_PER_REQUEST + text_tokens(state) + longest / 4) / MAX_STATE_TOKENS,
        request_tokens(state, questions) / MAX_REQUEST_TOKENS,
    )


@lru_cache(maxsize=256)
def _questions_tokens(wire: bytes) -> int:
    # The wire's keys and punctuation cost about what the service adds for each question and level.
    return text_tokens(wire)
