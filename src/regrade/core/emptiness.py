"""Whether a value, such as a text or a chat message, holds anything to read.

A message is read only in the places that carry words or actions. Nothing else beside them counts.
"""

import re
import unicodedata
from functools import lru_cache
from typing import Any, NamedTuple

from regrade.core.lost_values import is_a_lost_reply

_SLOT = re.compile(
    r"(?!llm_output)(?:(?:final|generated|output|response|model|assistant|ai|llm|bot|agent|raw)_)?"
    r"(?:content|text|parts|response|outputs?|answer|completion|reply|generations?|result|messages?)"
    r"|(?:answer|reply)_text|replies|choices|candidates|predictions?|delta|blocks|content_block|raw"
)
"""Where a model's words go."""
_SLOT_OF_A_TURN = re.compile(r"value|body|msg|utterance|tool|args|command")
_CALLS = re.compile(r"(?:invalid_)?(?:tool|function)_calls?|tool_(?:invocations|uses?)")
_PLAIN_CALL = re.compile(r"(?:tool|function)[_-](?:call|use)")
_BESIDE_A_TOOLS_NAME = re.compile(r"(?:.*_)?(?:id|index|status|error|arguments|args|input)")
_OTHER_OUTPUT = re.compile(
    rf"{_CALLS.pattern}|arguments|actions?|refusal|tool_(?:name|input)"
    r"|audio|images|files|attachments|inline_data|file_data|executable_code"
    r"|(?:output_)?parsed|structured_\w+|explanation|rationale|label|verdict"
)
"""What a model may give in place of words: a call, a refusal, media or a structured reply."""
_TOOL_CALL = re.compile(r"\w*(?:tool_use|_call)|tool-(?!result|return).*")
THINKING = re.compile(r"(?:redacted_?|response\.)?(?:think|thought|reasoning).*|signature_delta")
_MESSAGE_TYPE = re.compile(
    r"(?:input_|output_)?text|refusal|assistant|user|system|ai|human|\w*(?:message|completion)\w*"
)
_SIGN_OF_A_CALL = re.compile(
    r"(?:finish|stop|done|completion)_reason|object|done|usage(?:_metadata)?|additional_kwargs"
)
_ONLY_IN_GEMINIS_REPLY = re.compile(r"prompt_feedback|usage_metadata")
_ABOUT_A_STOP = re.compile(r"(?:finish|stop)_\w+|index|safety_ratings")
_INVISIBLE_CATEGORIES = frozenset({"Cc", "Cf", "Zs", "Zl", "Zp"})
_OTHER_INVISIBLE = re.compile(  # Fillers, variation selectors and the blank Braille cell.
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0000-\U000e0fff]"
)


class _MessageKeys(NamedTuple):
    """What an object's keys say about it."""

    slots: list[str]
    other_outputs: list[str]
    is_from_a_call: bool


def is_empty(evidence: Any) -> bool:
    """Return true if there is nothing to read. Zero and false are something to read."""
    if isinstance(evidence, str):
        # The first test is for speed.
        return not "!" <= evidence < "\x7f" and _is_invisible(evidence)
    if evidence is None:
        return True
    if isinstance(evidence, dict):
        if isinstance(text := evidence.get("content"), str) and not is_empty(text):
            return False  # This test is for speed too.
        if is_a_message(evidence):
            return _is_empty_content(evidence)
        return all(map(is_empty, evidence.values()))
    return isinstance(evidence, list) and all(map(is_empty, evidence))


def is_blank(value: Any) -> bool:
    """Return true if a value has no text or figure at all, not even a message's role."""
    if isinstance(value, dict | list):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return is_empty(value)


def _is_empty_content(value: Any) -> bool:
    if isinstance(value, dict) and (is_thinking(value) or is_a_nameless_call(value)):
        return True
    if isinstance(value, dict) and ((slots := slots_of(value)) or is_a_message(value)):
        return _is_empty_content(slots) and not has_other_output(value)
    return all(map(_is_empty_content, value)) if isinstance(value, list) else is_empty(value)


def _is_invisible(text: str) -> bool:
    """Return true if no character of the text can be seen."""
    for character in text.lstrip():
        is_invisible = unicodedata.category(character) in _INVISIBLE_CATEGORIES
        if not is_invisible and not _OTHER_INVISIBLE.match(character):
            return False
    return True


def is_a_message(value: Any) -> bool:
    """Return true for a chat message, a text part of one, or an API's reply that wraps them."""
    if not isinstance(value, dict):
        return False
    keys_found, role = _message_keys(tuple(value)), value.get("role")
    if keys_found.is_from_a_call:
        return True
    if isinstance(role, str):
        return bool(keys_found.slots) or role.lower() in ("assistant", "model")
    if is_of_type(_MESSAGE_TYPE, value):
        return bool(keys_found.slots) or "refusal" in value
    choices = value.get("choices") or value.get("candidates")
    return isinstance(choices, list) and any(map(is_a_message, choices[:1]))


def has_text_parts(value: Any) -> bool:
    """Return true for a list that is one message's content, as in [{"type": "text", ...}]."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and first.get("type") == "text" and "text" in first


def slots_of(fields: dict[Any, Any]) -> list[Any]:
    """Return what is in each of an object's slots for words. A record of other data has none."""
    slots = {key: fields[key] for key in _message_keys(tuple(fields)).slots}
    if len(slots) > 1:
        if isinstance(slots.get("message"), str) and fields.keys() & {"status", "code", "success"}:
            del slots["message"]  # It is about the call, as in "OK".
        if isinstance(slots.get("text"), dict) and "output" in slots:  # The Responses API's format.
            del slots["text"]
    return list(slots.values())


def has_other_output(fields: dict[Any, Any]) -> bool:
    """Return true if a message has a tool call, a refusal, media or a structured reply."""
    if is_of_type(_TOOL_CALL, fields):
        return not is_a_nameless_call(fields)
    for key in _message_keys(tuple(fields)).other_outputs:
        output = fields[key]
        if output and (_names_a_tool(output) if is_named(_CALLS, key) else _is_filled(output)):
            return True
    more = fields.get("additional_kwargs")  # LangChain keeps the provider's own fields here.
    return isinstance(more, dict) and has_other_output(more)


def is_a_nameless_call(part: dict[Any, Any]) -> bool:
    """Return true for a tool call that names no tool, so that nothing could be run."""
    is_a_call = (
        is_of_type(_PLAIN_CALL, part)
        or (part.get("type") == "function" and "function" in part)
        or (len(part) == 1 and is_named(_CALLS, str(next(iter(part)))))
    )
    return is_a_call and not _names_a_tool(part)


def _names_a_tool(call: Any) -> bool:
    """Return true if a call has anything but its id and arguments. A built-in tool is its type."""
    if isinstance(call, list):
        return any(map(_names_a_tool, call))
    if not isinstance(call, dict):
        is_a_type = isinstance(call, str) and (call == "function" or is_named(_PLAIN_CALL, call))
        return _is_filled(call) and not is_a_type
    return any(
        _names_a_tool(v) for k, v in call.items() if not is_named(_BESIDE_A_TOOLS_NAME, str(k))
    )


def _is_filled(value: Any) -> bool:
    """Return false also for what is left of an empty field when a message is saved as texts."""
    is_printed = isinstance(value, str) and (value == "[]" or is_a_lost_reply(value))
    return not is_printed and not is_empty(value)


def is_thinking(part: dict[Any, Any]) -> bool:
    if part.get("channel") == "analysis":  # In Harmony, a message with a recipient calls a tool.
        return not part.get("recipient")
    return is_of_type(THINKING, part) or part.get("thought") is True


def is_of_type(types: re.Pattern[str], fields: dict[Any, Any]) -> bool:
    kind = (
        fields.get("type")
        or fields.get("kind")
        or fields.get("part_kind")
        or fields.get("block_type")
    )
    return isinstance(kind, str) and is_named(types, kind)


@lru_cache(maxsize=1024)
def _message_keys(keys: tuple[Any, ...]) -> _MessageKeys:
    def named(words: re.Pattern[str]) -> list[str]:
        return [key for key in keys if is_named(words, str(key))]

    slots = named(_SLOT)
    if {"role", "from", "annotations"}.intersection(keys):  # Elsewhere these names are too common.
        slots += named(_SLOT_OF_A_TURN)
    # A call that was blocked may have no slot, and only say why it stopped.
    has_stopped = len(named(_ABOUT_A_STOP)) >= min(2, len(keys))
    is_blocked = bool(named(_ONLY_IN_GEMINIS_REPLY))
    is_from_a_call = is_blocked or bool(named(_SIGN_OF_A_CALL) and (slots or has_stopped))
    return _MessageKeys(slots, named(_OTHER_OUTPUT), is_from_a_call)


def is_named(words: re.Pattern[str], name: str) -> bool:
    """Return true if the pattern matches the name, in any style: `toolCalls`, `TEXT` or `_role`."""
    return _is_named(words.pattern, name)  # A compiled pattern is hashed again for each look-up.


@lru_cache(maxsize=4096)
def _is_named(words: str, name: str) -> bool:
    return bool(re.fullmatch(words, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().lstrip("_")))
