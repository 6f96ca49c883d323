"""Whether a field holds evidence. In a reply or a trace, the model must have said something."""

import re
from itertools import dropwhile, takewhile
from typing import Any

from regrade.core.emptiness import (
    THINKING,
    has_other_output,
    is_a_message,
    is_a_nameless_call,
    is_empty,
    is_named,
    is_of_type,
    is_thinking,
    slots_of,
)
from regrade.core.lost_values import is_a_lost_reply
from regrade.core.printed import MAY_BE_PRINTED, events_in, printed_value
from regrade.core.raw_text import FIRST_MARKS, has_only_askers, has_words, is_only_marks
from regrade.core.reply_names import REPLIES, SHORT_REPLIES
from regrade.core.wrappers import is_only_an_error, own_data

__all__ = ["is_empty", "is_empty_field", "names_a_reply"]

_REPLY = re.compile(
    # What a tool returned, or what was expected, is evidence even if it is an error.
    r"(?!(?:tool|function|api|http|server|command|test|build|expected|reference|gold|ideal)[_. -])"
    rf"(?:.*[_. -])?(?:{'|'.join(REPLIES)})s?(?:_text|_[ab\d])?|assistant"
)
_SHORT_REPLY = re.compile(rf".*(?:{'|'.join(SHORT_REPLIES)}).*")
_TRACE = re.compile(r"(?:.*[_. -])?(?:trace|trajectory)")
_TURNS = re.compile(rf"messages|conversations?|transcript|traj|turns|steps|{_TRACE.pattern}")
_TRANSCRIPT = re.compile(rf"|chat|dialog(?:ue)?|.*_(?:transcript|conversation)|{_TURNS.pattern}")
"""A state that is one text has no name. In another field, a prompt may end in "Assistant:"."""

_SPEAKER_KEYS = ("role", "from", "speaker", "sender", "author", "source")
_MODEL = re.compile(r"(?:assistant|model|ai|gpt|bot|agent)(?:_?message)?(?:_chunk)?")
_ASKER = re.compile(r"(?:user|human|customer|system|developer)(?:_?message)?")
_NOT_THE_MODEL = re.compile(
    rf"{_ASKER.pattern}|(?:tool|function)(?:_?message)?|observation|ipython|request"
    r"|tool[_-]?(?:result|return)|\w+_call_output"
)
_WHY_IT_STOPPED = re.compile(r"(?:finish|stop|done|completion)_reason")
_COMMON_SLOT = re.compile(r"answer|message|result")
_BESIDE_A_REPLY = re.compile(
    r"(?:.*_)?(?:id|input|query|question|prompt|request|contexts?|history|documents|sources?"
    r"|citations|settings|config|model|provider|usage|metadata|headers|at|time|timestamp|status"
    r"|errors?|exception|traceback|message|details?|(?:finish|stop)_reason)"
    rf"|{THINKING.pattern}"
)
"""The keys that do not make up for an empty `answer`, `message` or `result`."""
_PRINTED_ERROR = re.compile(r"Error code: [45]\d\d(?: - |\Z)")
"""How the clients of OpenAI and Anthropic print a failed call."""
_BLANK_VALUE = re.compile(
    r"""(?:content|text|parts|output)(?:["']: ?|=)(?:null|None|\[\]|["'](?: |\\[nrt])*["'])"""
)
_START_CHARS = 1000


def is_empty_field(name: str, evidence: Any) -> bool:
    """Return true if a field is empty, or is a reply, a trace or a conversation that holds none."""
    if is_empty(evidence):
        return True
    if isinstance(evidence, str):
        return _is_empty_text(name, evidence.strip())
    if is_named(_TRACE, name):
        return _has_no_step(evidence)
    if is_named(_REPLY, name):
        return not _has_a_reply(evidence, is_named(_SHORT_REPLY, name))
    return _ends_in_silence(name, evidence)


def _is_empty_text(name: str, text: str) -> bool:
    if MAY_BE_PRINTED.match(text) and (value := _printed_reply(name, text)):
        return is_empty_field(name, value)
    if is_named(_REPLY, name):
        if _PRINTED_ERROR.match(text):
            return True
        return not _has_a_reply(text, is_named(_SHORT_REPLY, name))
    if is_named(_TRACE, name) and _says_that_nothing_ran(text):
        return True
    if not is_named(_TRANSCRIPT, name):
        may_be_marks = text.startswith(FIRST_MARKS) and not is_named(_BESIDE_A_REPLY, name)
        return may_be_marks and is_only_marks(text)
    # "[]" may be the right reply, but it is never a conversation.
    is_lost = bool(name) and (text in ("[]", "{}") or is_a_lost_reply(text))
    return is_lost or not has_words(text)


def _says_that_nothing_ran(trace: str) -> bool:
    """A table's cell holds a count of steps as text."""
    return trace.isdecimal() or bool(_PRINTED_ERROR.match(trace)) or has_only_askers(trace)


def names_a_reply(name: str) -> bool:
    return is_named(_REPLY, name)


def _printed_reply(name: str, text: str) -> Any:
    """Return the reply or the turns that a text spells. Other data, such as "[]", stays text."""
    may_hold_a_reply = is_named(_REPLY, name) or is_named(_TURNS, name)
    if not may_hold_a_reply and not _BLANK_VALUE.search(text, 0, _START_CHARS):  # Parsing is slow.
        return None
    if events := events_in(text):
        return [*filter(_is_a_form_of_reply, events)] or events  # A ping says nothing.
    value = printed_value(text)
    items = value if isinstance(value, list) else [value]
    if any(map(_is_a_form_of_reply, items)):
        return value
    is_a_wrapper = isinstance(value, dict) and is_named(_REPLY, name) and not is_empty(value)
    return value if is_a_wrapper else None


def _is_a_form_of_reply(item: Any) -> bool:
    if not isinstance(turn := _as_a_turn(item), dict):
        return False
    return _places_of_words(turn) is not None or is_thinking(turn) or is_only_an_error(turn)


def _has_a_reply(value: Any, is_verbatim: bool = False) -> bool:
    """Return true if the model said or did something. In a conversation, it must have come last.

    Where the value `is_verbatim`, "None" is a word that the model wrote, and not a lost reply.
    """
    if isinstance(value, str):
        return not is_a_lost_reply(value, may_be_meant=is_verbatim) and has_words(value)
    if isinstance(value, list):
        return any(_has_a_reply(turn, is_verbatim) for turn in _last_turns(value))
    if not isinstance(value, dict):
        return value is not None
    text = value.get("content")
    is_usual = value.get("role") == "assistant" and "channel" not in value
    if is_usual and isinstance(text, str) and _has_a_reply(text):
        return True  # The usual message needs none of the steps below.
    fields = _as_a_turn(value)
    if isinstance(body := fields.get("body"), str):  # An HTTP response whose JSON is still text.
        fields = fields | {"body": _printed_reply("response", body) or body}
    if is_thinking(fields) or is_a_nameless_call(fields) or _is_by(_NOT_THE_MODEL, fields):
        return False
    places = _places_of_words(fields)
    is_verbatim = is_verbatim or places is None or _keeps_the_models_text(fields)
    if places is None:
        places = own_data(fields)
    elif _may_have_other_data(fields):
        others = (v for k, v in fields.items() if not is_named(_BESIDE_A_REPLY, str(k)))
        places += [v for v in others if isinstance(v, dict | list) or " " in str(v).strip()]
    has_output = any(_has_a_reply(place, is_verbatim) for place in places)
    return (has_output or has_other_output(fields)) and not is_only_an_error(fields)


def _keeps_the_models_text(fields: dict[Any, Any]) -> bool:
    """Return true for a provider's own record, which has null for no text, or a short answer."""
    return any(
        value and (is_named(_WHY_IT_STOPPED, str(key)) or is_named(_SHORT_REPLY, str(key)))
        for key, value in fields.items()
    )


def _may_have_other_data(fields: dict[Any, Any]) -> bool:
    """Return true if its only slots are usual keys of data, as in {"sql": ..., "result": []}."""
    common = {key: value for key, value in fields.items() if is_named(_COMMON_SLOT, str(key))}
    return 0 < len(common) == len(slots_of(fields)) and not is_a_message(fields)


def _places_of_words(fields: dict[Any, Any]) -> list[Any] | None:
    """Return what is in the slots, or else the messages that are wrapped. None for other data."""
    if (slots := slots_of(fields)) or is_a_message(fields):
        return [_without_marks(slot) if isinstance(slot, list) else slot for slot in slots]
    return [inner for key, inner in fields.items() if _wraps_a_reply(key, inner)] or None


def _wraps_a_reply(key: Any, value: Any) -> bool:
    if key in ("data", "body", "payload") and isinstance(value, dict):
        return _places_of_words(value) is not None
    last = value[-1] if isinstance(value, list) and value else value
    return is_a_message(last) and not _is_by(_NOT_THE_MODEL, last)


def _without_marks(parts: list[Any]) -> list[Any]:
    """Return the parts, without those such as {"type": "step-start"}."""
    return [part for part in parts if not (isinstance(part, dict) and part.keys() == {"type"})]


def _has_no_step(trace: Any) -> bool:
    """Return true for a count of steps, an error, or if the agent has no turn that is not empty."""
    if isinstance(trace, dict):
        lists = {k: v for k, v in trace.items() if type(v) is list and is_named(_TURNS, str(k))}
        if not lists:
            return is_only_an_error(trace) or is_empty(own_data(trace))
        rest = {key: value for key, value in trace.items() if key not in lists}
        has_a_reply = _has_a_reply(slots_of(rest)) or has_other_output(rest)
        return not has_a_reply and all(map(_has_no_step, lists.values()))
    if isinstance(trace, list):
        trace = list(dropwhile(_is_a_notice, trace))
        own = (turn for turn in trace if not _is_by(_NOT_THE_MODEL, _as_a_turn(turn)))
        if (first := next(own, None)) is None:
            return all(_is_by(_ASKER, _as_a_turn(turn)) for turn in trace)
        return not _is_a_step(first) and not any(map(_is_a_step, own))
    return isinstance(trace, int | float)


def _is_a_notice(item: Any) -> bool:
    """Return true for an event such as {"type": "system", "subtype": "init"}."""
    return isinstance(item, dict) and item.get("type") == "system"


def _is_a_step(item: Any) -> bool:
    """Return true unless it is an empty turn. A step with no speaker is a record of an action."""
    turn = _as_a_turn(item)
    if (said := _reply_in_an_exchange(turn)) is not turn:
        return _has_a_reply(said)
    if isinstance(turn, dict) and not (is_a_message(turn) or _speaker_of(turn)):
        is_blank = is_empty([value for key, value in turn.items() if key != "type"])
        return not (is_blank or is_thinking(turn) or is_only_an_error(turn))
    return _has_a_reply(turn)


def _reply_in_an_exchange(item: Any) -> Any:
    """Return the reply of ["Hi", None] or {"user": "Hi", "bot": ""}, or else the item itself."""
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and is_empty(item[1]):
        return None
    if isinstance(item, dict) and len(item) == 2 and any(is_named(_ASKER, str(k)) for k in item):
        return next((said for key, said in item.items() if is_named(_MODEL, str(key))), item)
    return item


def _ends_in_silence(name: str, evidence: Any) -> bool:
    """Return true if the model's last turn is empty. A prompt with no such turn is evidence."""
    if isinstance(evidence, dict):
        evidence = evidence.get("messages", [evidence]) if is_named(_TURNS, name) else [evidence]
    if not isinstance(evidence, list):
        return False
    for end in range(len(evidence), 0, -1):
        turn = _as_a_turn(evidence[end - 1])
        if not _is_by(_NOT_THE_MODEL, turn):
            if is_named(_BESIDE_A_REPLY, name) and not is_empty(turn):
                return False  # A prompt may start the reply, as with "Answer:".
            is_a_turn = _is_by(_MODEL, turn) or (is_named(_TURNS, name) and _speaker_of(turn))
            return bool(is_a_turn) and not (_has_a_reply(turn) or _has_a_reply(evidence[:end]))
    return False


def _last_turns(items: list[Any]) -> list[Any]:
    """Return the last speaker's turns in a conversation, last first, or all of any other list."""
    turns = [_as_a_turn(item) for item in reversed(items)]
    if turns and all(map(_speaker_of, turns)):
        return list(takewhile(lambda turn: _speaker_of(turn) == _speaker_of(turns[0]), turns))
    return list(takewhile(lambda turn: not _is_by(_NOT_THE_MODEL, turn), turns))


def _as_a_turn(item: Any) -> Any:
    """Return a pair such as ["ai", "Hello"], or a stored LangChain message, as a plain message."""
    if isinstance(item, dict):
        inner = item.get("kwargs") or item.get("data")
        if isinstance(inner, dict) and "type" in item and "content" in inner:
            class_path = item.get("id")  # A serialised message ends it with the name of its class.
            kind = class_path[-1] if isinstance(class_path, list) and class_path else item["type"]
            return item | {"type": kind} | inner
    is_a_pair = isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)
    if is_a_pair and (is_named(_MODEL, item[0]) or is_named(_ASKER, item[0])):
        return {"role": item[0], "content": item[1]}
    return item


def _speaker_of(turn: Any) -> str | None:
    for key in _SPEAKER_KEYS if isinstance(turn, dict) else ():
        if isinstance(speaker := turn.get(key), str):
            return speaker if is_a_message(turn) or slots_of(turn) else None
    return None


def _is_by(speakers: re.Pattern[str], turn: Any) -> bool:
    if speaker := _speaker_of(turn):
        return is_named(speakers, speaker)
    return isinstance(turn, dict) and is_of_type(speakers, turn) and bool(slots_of(turn))
