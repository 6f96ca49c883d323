"""Whether a field holds evidence. In a reply or a trace, the model must have said something.

Libraries wrap a reply in many ways. So the reply is found by taking away all that is not one: other
speakers' turns, thinking, and whatever only describes or surrounds empty content.
"""

import re
from functools import lru_cache
from itertools import takewhile
from typing import Any

from regrade.core.emptiness import BOOKKEEPING_KEY, CONTENT_KEYS, is_empty, says_something
from regrade.core.json_text import json_inside

__all__ = ["is_empty", "is_empty_field", "names_a_reply"]

_REPLY_FIELD = re.compile(
    r"(?:.*[_. -])?(?:response|output|answer|completion|reply|generation)s?(?:_text)?"
)
_TRACE_FIELD = re.compile(r"(?:.*[_. -])?(?:trace|trajectory)")
_CONVERSATION_FIELD = re.compile(r"messages|conversations?|transcript|traj")
_HOLDS_A_REPLY = re.compile(
    "|".join(words.pattern for words in (_REPLY_FIELD, _TRACE_FIELD, _CONVERSATION_FIELD))
)

_SPEAKER_KEYS = ("role", "from", "speaker", "sender", "author", "source")
_NOT_THE_MODEL = re.compile(
    r"(?:user|human|customer|system|developer|tool|function|observation|ipython|request"
    r"|tool[_-]?(?:result|return)|\w+_call_output)(?:_?message)?"
)
_ASKERS = re.compile(r"user|human|customer|system|developer")
_THINKING = re.compile(r"(?:redacted_?)?(?:think|thought|reasoning).*")
_THINKING_TAGS = re.compile(  # A chat template may keep the opening tag in the prompt.
    r"\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|.*</think>", re.DOTALL
)
_TEXT_KEY = re.compile(
    r"(?:(?:final|generated|output|model|response)_)?"
    r"(?:content|text|parts|response|output|answer|completion|reply|generations?|result|messages?|raw)"
)
_ABOUT_A_CALL = re.compile(
    r"(?:.*_)?(?:role|from|speaker|sender|agent|source|type|kind|object|done|status)"
    r"|.*(?:model|usage|_reason|token).*"
)
_NOT_SAID = re.compile(
    r"(?:.*_)?(?:id|index|input|query|question|prompt|request|contexts?|history|documents|sources"
    r"|settings|config|params)|stop(?:_.*)?|llm_output"
)
_ABOUT_AN_ERROR = re.compile(
    r"(?:.*_)?(?:error|message|msg|details?|code|status|type|object|param|id|model|metadata)"
)
_EMPTY_OBJECT_AS_TEXT = re.compile(  # As Python prints it, such as AIMessage(content='', ...).
    r"""(?=\[?\w+\(|content=)(?=.*\b(?:content|text)=(?:None|'(?: |\\[nrt])*'|""|\[\]))"""
    r"(?=content=|\[?\w*(?:Message|Block|Chunk|Completion|Response|Choice|Generation|Result)\w*\()"
    r"""(?!.*\b(?:content|text)=(?:'(?!(?: |\\[nrt])*')|"[^"]|\[(?!\]|\w+\()))"""
    r"(?!.*(?:calls?|refusal|arguments|parsed|audio)(?:=|': )(?!None|\[\]))",
    re.DOTALL,
)
_NULL_AS_TEXT = frozenset({"None", "null", "undefined", "nan", "NaN", "<NA>", "[object Object]"})
"""What programs print for a value that was lost. In an `answer`, one of these may be meant."""
_LONG_REPLY_FIELD = re.compile(rf"(?!.*answer){_REPLY_FIELD.pattern}")
_MESSAGE_AS_TEXT = re.compile(
    r"""["'](?:role|type|from|source|model|choices|candidates|error|text|content)["']: ?"""
)
_BLANK_CONTENT = re.compile(r"""(?:content|text)["']: ?(?:null|None|\[\]|["'](?: |\\n)*["'])""")
_MESSAGE_START_CHARS, _END_CHARS = 1000, 40


def is_empty_field(name: str, evidence: Any) -> bool:
    """Return true if a field is empty, or is named as a reply or a trace and holds none."""
    if isinstance(evidence, str):
        if not "!" <= evidence < "\x7f":  # This test and the next are for speed.
            if is_empty(evidence):
                return True
        elif len(evidence) < 16 and evidence.rstrip() in _NULL_AS_TEXT:
            return _matches(_LONG_REPLY_FIELD, name)
        elif (evidence[-1] in ")]" or evidence[0] == "c") and _EMPTY_OBJECT_AS_TEXT.match(evidence):
            return True
        elif evidence[0] not in "{[<" and "</think>" not in evidence[-_END_CHARS:]:
            return False
        if _matches(_HOLDS_A_REPLY, name):
            evidence = _parsed(evidence)
        elif _BLANK_CONTENT.search(evidence, 0, _MESSAGE_START_CHARS):  # Parsing is slow.
            return is_empty(_parsed(evidence))
    elif is_empty(evidence):
        return True
    if _matches(_TRACE_FIELD, name):
        return _has_no_step(evidence)
    if _matches(_REPLY_FIELD, name):
        return is_empty(_reply_in(evidence))
    # A conversation may be only the prompt, with the reply beside it, so it may have no reply.
    is_a_conversation = type(evidence) is list and (
        _matches(_CONVERSATION_FIELD, name) or all(_speaker_of(_as_a_turn(t)) for t in evidence)
    )
    return is_a_conversation and _has_only_empty_replies(evidence)


def names_a_reply(name: str) -> bool:
    return _matches(_REPLY_FIELD, name)


def _parsed(text: str) -> Any:
    """Return the message that a table's cell holds as JSON or as Python text, or else the text."""
    inner = json_inside(text)
    return inner if inner is not text and _MESSAGE_AS_TEXT.search(text) else text


def _has_no_step(trace: Any) -> bool:
    """Return true for a count of steps, or if the agent has no turn that is not empty."""
    if isinstance(trace, dict) and _is_only_an_error(trace):
        return True
    if isinstance(trace, dict) and isinstance(trace.get("messages"), list) and len(trace) == 1:
        trace = trace["messages"]
    if isinstance(trace, list):
        speakers = (_speaker_of(_as_a_turn(turn)) or "" for turn in trace)
        return all(_matches(_ASKERS, name) for name in speakers) or _has_only_empty_replies(trace)
    return isinstance(trace, int | float)


def _has_only_empty_replies(turns: list[Any]) -> bool:
    own = (turn for turn in map(_as_a_turn, turns) if not _is_another_speaker(turn))
    are_empty = (is_empty(_reply_in(turn)) for turn in own)
    return next(are_empty, False) and all(are_empty)


def _reply_in(value: Any) -> Any:
    """Return the value, with None in place of each part that is no reply."""
    if isinstance(value, str):
        thinking = _THINKING_TAGS.match(value)
        return value[thinking.end() :] if thinking else value
    if isinstance(value, list):
        return [_reply_in(item) for item in _last_turns([*map(_as_a_turn, value)])]
    if not isinstance(value, dict):
        return value
    text = value.get("content")
    if value.get("role") == "assistant" and isinstance(text, str) and not is_empty(_reply_in(text)):
        return text  # The usual message needs none of the steps below.
    if _is_thinking(value) or _is_another_speaker(value) or _is_only_an_error(value):
        return None
    fields = {str(key): _field_of_a_reply(str(key), inner) for key, inner in value.items()}
    content = [
        key
        for key, inner in zip(fields, value.values(), strict=False)
        if _is_text(key, value) or _lost_all_content(inner, fields[key])
    ]
    return None if content and _has_only_empty_content(fields, content) else fields


def _is_only_an_error(fields: dict[Any, Any]) -> bool:
    """Return true for what a failed call returns. A record that has other data is a reply."""
    named = {str(key).lower(): value for key, value in fields.items()}
    codes = (named.get(key) for key in ("code", "status", "status_code", "statuscode"))
    is_an_error = (
        (not is_empty(named.get("error")) and named["error"] is not False)
        or "error" in (named.get("object"), named.get("type"))
        or any(type(code) is int and 400 <= code < 600 for code in codes)
    )
    return is_an_error and all(
        _matches(_ABOUT_AN_ERROR, str(key)) or _is_figures(value) for key, value in fields.items()
    )


def _as_a_turn(item: Any) -> Any:
    """Return a pair such as ["ai", "Hello"] as a message. Any other item is left as it is."""
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(speaker := item[0], str):
        is_a_speaker = speaker in ("ai", "assistant") or _ASKERS.fullmatch(speaker)
        return {"role": speaker, "content": item[1]} if is_a_speaker else item
    return item


def _lost_all_content(before: Any, after: Any) -> bool:
    """Return true for a field that wrapped only empty replies, whatever its name is."""
    return isinstance(before, dict | list) and is_empty(after) and before != after


def _field_of_a_reply(key: str, value: Any) -> Any:
    if not isinstance(value, int | float) and _matches(_THINKING, key):
        return None
    if key in ("parts", "content") and isinstance(value, list):  # {"type": "step-start"} is a mark.
        value = [part for part in value if not (isinstance(part, dict) and set(part) == {"type"})]
    return _reply_in(value)


def _has_only_empty_content(fields: dict[str, Any], content: list[str]) -> bool:
    """Beside empty content, a single word is data only in a record that is not about a call."""
    others = {key: value for key, value in fields.items() if not _matches(_NOT_SAID, key)}
    if not all(is_empty(fields[key]) for key in content):
        return False
    if any(_matches(_ABOUT_A_CALL, key) for key in fields):
        return not says_something(others)
    return all(
        is_empty(value) if key in CONTENT_KEYS else _is_figures(value)
        for key, value in others.items()
        if not _matches(BOOKKEEPING_KEY, key) or key in ("name", "author")
    )


def _last_turns(items: list[Any]) -> list[Any]:
    """Return the turns of the last speaker in a conversation. Any other list is returned whole."""
    speakers = [_speaker_of(item) for item in items]
    if all(speakers) and items:
        count = len(list(takewhile(lambda speaker: speaker == speakers[-1], reversed(speakers))))
    else:
        count = len(list(takewhile(lambda item: not _is_another_speaker(item), reversed(items))))
    return items[len(items) - count :]


def _speaker_of(turn: Any) -> str | None:
    if not isinstance(turn, dict) or not any(_is_text(str(key), turn) for key in turn):
        return None
    return next((turn[key] for key in _SPEAKER_KEYS if isinstance(turn.get(key), str)), None)


def _is_another_speaker(turn: Any) -> bool:
    """Return true for a turn by the user, the system or a tool."""
    if not isinstance(turn, dict):
        return False
    turn = turn["kwargs"] if isinstance(turn.get("kwargs"), dict) else turn  # LangChain's `dumpd`.
    names = (turn.get(key) for key in (*_SPEAKER_KEYS, "type", "kind"))
    if not any(isinstance(name, str) and _matches(_NOT_THE_MODEL, name) for name in names):
        return False
    return any(key == "data" or _is_text(str(key), turn) for key in turn)


def _is_thinking(part: dict[Any, Any]) -> bool:
    kinds = (part.get("type"), part.get("part_kind"))
    is_named_so = any(isinstance(kind, str) and _matches(_THINKING, kind) for kind in kinds)
    return is_named_so or part.get("thought") is True


def _is_text(key: str, fields: dict[Any, Any]) -> bool:
    is_named_so = _matches(_TEXT_KEY, key) and not _matches(_NOT_SAID, key)
    return is_named_so or (key == "value" and "from" in fields)


def _is_figures(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_figures, value.values()))
    return isinstance(value, int | float) or is_empty(value)


@lru_cache(maxsize=4096)
def _matches(words: re.Pattern[str], key: str) -> bool:
    """Return true if the pattern names the key, which may be in camel case or in capitals."""
    return bool(words.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()))
