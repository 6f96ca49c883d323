"""Whether a value, such as a text or a chat message, holds anything to read."""

import re
import unicodedata
from typing import Any

_TEXT_TYPES = frozenset(
    {
        *("message", "text", "input_text", "output_text", "summary_text", "refusal"),
        *("thinking", "reasoning", "assistant", "user", "system", "ai", "human"),
    }
)
_TEXT_KEYS = frozenset({"content", "text", "parts", "refusal", "thinking", "summary", "data"})
_REPLY_KEYS = frozenset({"choices", "candidates", "output", "message", "messages", "delta"})
CONTENT_KEYS = (_TEXT_KEYS | _REPLY_KEYS) | {
    *("tool_calls", "toolCalls", "invalid_tool_calls", "function_call", "functionCall"),
    *("audio", "images", "files", "attachments", "parsed", "value", "arguments", "action"),
    *("output_text", "reasoning_content", "answer", "response", "result", "completion"),
}
_REPLY_MARKS = frozenset(
    {
        *("object", "model", "usage", "finish_reason", "stop_reason", "stopReason", "logprobs"),
        *("finishReason", "usageMetadata", "usage_metadata", "promptFeedback", "prompt_feedback"),
        *("modelVersion", "index", "id", "thought", "thoughtSignature", "thought_signature"),
    }
)
BOOKKEEPING_KEY = re.compile(
    r"name|author|model|error|usage|annotations|citations|logprobs|instructions|tools|date"
    r"|.*(?:meta|metadata|_at|(?-i:At)|time|timestamp|details|feedback|ratings|reason|_results|_fields)"
    r"|finish_?message",
    re.IGNORECASE,
)
_INVISIBLE_CATEGORIES = frozenset({"Cc", "Cf", "Zs", "Zl", "Zp"})
_OTHER_INVISIBLE = re.compile(  # Fillers, variation selectors and the blank Braille cell.
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0000-\U000e0fff]"
)


def is_empty(evidence: Any) -> bool:
    """Return true if there is nothing to read. Zero and false are something to read.

    A chat message that says nothing is empty, although it has a role, an id and other such fields.
    """
    if isinstance(evidence, str):
        return not "!" <= evidence < "\x7f" and _is_blank(evidence)  # The first test is for speed.
    if isinstance(evidence, dict):
        if _is_a_message(evidence):
            return not says_something(evidence)
        return all(map(is_empty, evidence.values()))
    if isinstance(evidence, list):
        return all(map(is_empty, evidence))
    return evidence is None


def _is_blank(text: str) -> bool:
    """Return true if no character of the text can be seen."""
    for character in text.lstrip():
        is_invisible = unicodedata.category(character) in _INVISIBLE_CATEGORIES
        if not is_invisible and not _OTHER_INVISIBLE.match(character):
            return False
    return True


def _is_a_message(fields: dict[str, Any]) -> bool:
    """Return true for a chat message, a text part of one, or a model's reply that wraps them."""
    role, kind = fields.get("role"), fields.get("type")
    if isinstance(role, str):
        return role.lower() in ("assistant", "model") or not CONTENT_KEYS.isdisjoint(fields)
    if isinstance(kind, str) and kind in _TEXT_TYPES:
        return not _TEXT_KEYS.isdisjoint(fields)
    if _REPLY_MARKS.isdisjoint(fields):
        return False
    if "finish_reason" in fields or "finishReason" in fields:
        return True
    if any(isinstance(fields.get(key), dict | list) for key in _REPLY_KEYS):
        return _wraps_a_reply(fields)
    if "promptFeedback" in fields or "prompt_feedback" in fields:  # Gemini refused the prompt.
        return True
    return not _TEXT_KEYS.isdisjoint(fields) and fields.keys() <= _TEXT_KEYS | _REPLY_MARKS


def _wraps_a_reply(fields: dict[str, Any]) -> bool:
    """Return false for a record of the user's own, such as a question with an id and `choices`."""
    if not (_REPLY_MARKS - {"id", "index"}).isdisjoint(fields):
        return True
    inner = [fields[key] for key in _REPLY_KEYS if key in fields]
    firsts = [value[0] if isinstance(value, list) and value else value for value in inner]
    return any(isinstance(first, dict) and _is_a_message(first) for first in firsts)


def says_something(value: Any) -> bool:
    """Return true if a message has content. In a key that is not known, only a phrase counts."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key in CONTENT_KEYS:
                if not is_empty(inner) and not _is_a_setting(key, inner):
                    return True
            elif says_something(inner) and not BOOKKEEPING_KEY.fullmatch(str(key)):
                return True
        return False
    if isinstance(value, list):
        return any(map(says_something, value))
    return isinstance(value, str) and " " in value.strip()


def _is_a_setting(key: str, value: Any) -> bool:
    """Return true for the `text` and `summary` by which a Responses reply repeats its settings."""
    if key == "text":
        return isinstance(value, dict) and "format" in value
    return key == "summary" and value in ("auto", "concise", "detailed")
