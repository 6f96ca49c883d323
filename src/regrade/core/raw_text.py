"""Whether a model's raw text has any words, once thinking and the marks of a template are gone."""

import re

from regrade.core.emptiness import is_empty
from regrade.core.lost_values import is_a_lost_reply
from regrade.core.reply_names import REPLIES

# Each family of models has its own brackets and prefixes, so a tag is known by the word in it.
_LEFT, _RIGHT = r"[<\u25c1][|\uff5c]?", r"[|\uff5c]?[>\u25b7]"
_THINKING = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reasoning|scratch_?pad|inner_monologue)"
_STARTS_THINKING = (
    rf"{_LEFT}(?:(?:start|begin)_(?:of_)?)?{_THINKING}(?:_start|_begin)?(?: [^<>]*)?{_RIGHT}"
    r"|\[THINK\]"
    r"|<\|channel\|?>(?:analysis|thought)(?! to=)"  # With a recipient, it is a call of a tool.
)
_ENDS_THINKING = (
    rf"{_LEFT}(?:/{_THINKING}|end_(?:of_)?{_THINKING}|{_THINKING}_end){_RIGHT}"
    r"|\[/THINK\]|<\|end\|>|<channel\|>|(?=<\|channel\|>)"
)
_MODEL = "assistant|ai|(?:chat)?bot|model|agent|(?:chat)?gpt|response"
_TOKEN_OF_THE_MODEL = (
    rf"{_LEFT}(?:im_)?start\w*+{_RIGHT}(?:assistant|model)\b"
    rf"|{_LEFT}(?:assistant|chatbot_token){_RIGHT}|\[/INST\]"
)
_MARK = (
    rf"{_TOKEN_OF_THE_MODEL}|<\|channel\|>\w+|<[|\uff5c][^<>\s]+>"
    r"|<(?:s|[be]o[st]|pad|unk|sep|mask|(?:start|end)_of_\w+|(?:extra_id_|unused)\d+)>"
    r"|\[(?:[BE]OS|PAD|UNK|SEP|CLS|TOOL_CALLS|assistant)\]|assistantfinal"
    rf"|[#* ]*+(?:{_MODEL}|(?:final )?answer)\**:\**"
    # Any other tag that stands alone, such as `<br>` or `<B>`, may be the answer.
    rf"|</[\w:]+>|<(?P<tag>\w+)>(?=.*</(?P=tag)>)|<(?:final_)?(?:{'|'.join(REPLIES)})>"
    r"|```(?:\w*(?=\n|\Z))?"
)
_UP_TO_A_TAG = r"(?-i:[^<\[\u25c1]*+(?:.[^<\[\u25c1]*+)*?)"  # This is much faster than `.*?`.
_HARMONY_WITHOUT_TOKENS = r"(?-i:analysis[A-Z][a-z]* [a-z].*?(?:assistant(?:final|commentary)|\Z))"
_UNSPOKEN = re.compile(
    rf"{_HARMONY_WITHOUT_TOKENS}?"
    rf"(?:\s*+(?:(?:{_STARTS_THINKING}){_UP_TO_A_TAG}(?:{_ENDS_THINKING}|\Z)|{_MARK}))*+",
    re.DOTALL | re.IGNORECASE,
)
FIRST_MARKS = ("<", "[", "`", "\u25c1", "analysis")
_END_OF_THINKING = "</think>"
"""The usual tag. The one that starts the thinking is often in the prompt."""


def _label(speakers: str) -> str:
    """Return a pattern for a line's start such as `User:`, `**User:**`, `[user]` or `### User`."""
    return rf"^[ #*>]*+(?:(?:{speakers})(?:\**+ ?[:\uff1a]\**+|\r?$)|\[(?:{speakers})\]:?)"


_MODELS_LABEL = _label(_MODEL)
_ASKERS_LABEL = re.compile(_label("user|human|customer|system|instruction"), re.I | re.MULTILINE)
_FILLED_LINE = re.compile(r"\S.*")
_FIRST_TOKENS = ("<|", "<\uff5c", "<s>", "<bos>", "<start", "[INST]")
_LONGEST_ENDING = 80
_UP_TO_THE_LAST_TURN = re.compile(
    rf"(?s:.*)(?:(?P<token>{_TOKEN_OF_THE_MODEL})|(?P<label>{_MODELS_LABEL}))", re.I | re.MULTILINE
)
_LAST_MARKS = (">", "]", ":", "\uff1a", "**", "ssistant", "ssistantfinal", "\nmodel", " None")


def has_words(text: str) -> bool:
    """Return true if a reply has words. In a transcript, the model's last turn must have them."""
    text = text.strip()
    if not text.startswith(FIRST_MARKS) and not text.endswith(_LAST_MARKS):  # For speed.
        return not is_empty(text)
    return not is_only_marks(text) and not _ends_in_an_empty_turn(text)


def has_only_askers(text: str) -> bool:
    """Return true if every line of a transcript is labelled as the user's or the system's."""
    lines = (line[0] for line in _FILLED_LINE.finditer(text))  # Lazily, since a trace is long.
    return all(map(_ASKERS_LABEL.match, lines))


def _ends_in_an_empty_turn(text: str) -> bool:
    """Return true for a transcript that gives the model its turn, with no words after that."""
    starts_with_a_token = text.startswith(_FIRST_TOKENS)
    if not starts_with_a_token and not text.endswith(_LAST_MARKS):
        return False
    # The search is slow, so it goes far back only in what starts as a transcript.
    is_a_transcript = starts_with_a_token or _ASKERS_LABEL.match(text)
    turn = _UP_TO_THE_LAST_TURN.match(text, 0 if is_a_transcript else len(text) - _LONGEST_ENDING)
    # With no other speaker, "Model:" may end a form, and "Assistant" may be a whole answer.
    if not turn or not (turn["token"] or _ASKERS_LABEL.search(text)):
        return False
    said = text[turn.end() :]
    return is_only_marks(said) or (not turn["token"] and is_a_lost_reply(said))


def is_only_marks(text: str) -> bool:
    """Return true if there is nothing but thinking, special tokens and empty tags."""
    if ">" in text:
        before, end, after = text.rpartition(_END_OF_THINKING)
        # Words may also come before the thinking starts.
        if end and (not is_empty(_UNSPOKEN.sub("", after, count=1)) or "<think>" not in before):
            text = after
    return is_empty(_UNSPOKEN.sub("", text, count=1))
