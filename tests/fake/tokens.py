"""The fake's own token count, which on purpose is not the product's estimate."""

import string

import orjson

_PROSE = (string.ascii_letters + " ").encode()
_ASCII = bytes(range(128))
_PER_REQUEST = 260
_PER_QUESTION = 9
_PER_OUTCOME = {"noul": 0, "score": 8, "choice": 12}


def count_tokens(data: bytes) -> int:
    """About 4.5 characters a token for English, and one for digits, punctuation and CJK."""
    dense = data.translate(None, _PROSE)
    wide = len(dense.translate(None, _ASCII))
    return round((len(data) - len(dense)) / 5 + (len(dense) - wide) * 0.9 + wide / 3)


def request_tokens(state: int, questions: list[int]) -> int:
    return _PER_REQUEST + state + sum(questions)


def question_tokens(question: dict) -> int:
    criteria = question.get("criteria") or ()
    wording = count_tokens(orjson.dumps([question.get("instructions"), criteria]))
    return _PER_QUESTION + wording + _PER_OUTCOME[question["type"]] * len(criteria)
