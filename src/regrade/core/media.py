"""Pictures, audio and other files inside a state. A judge reads only text, so it gets a note."""

import re
from functools import lru_cache
from typing import Any

from regrade.core.canonical import digest, sha256, to_bytes
from regrade.core.json_text import json_inside, may_spell_json

_NOTE_START = "[Not shown \u2014 it is not text: "
_DATA_URL = r"data:(?P<type>[a-z]+/[\w.+-]+)(?:;[\w=-]+)*;base64,[A-Za-z0-9+/=_-]{64,}"
_SIGNATURES = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
    "JVBERi0": "application/pdf",
    "SUQz": "audio/mpeg",
}
"""How each kind of file begins in base64."""
_LANGFUSE_START = "@@@langfuseMedia:type="
_NOTE = rf"(?:{re.escape(_NOTE_START)}|{_LANGFUSE_START})(?P<noted>[a-z]+/[\w.+*-]+)"
_IN_TEXT = re.compile(f"{_DATA_URL}|{_NOTE}")
_IN_PYTHON_TEXT = re.compile(rf"(?<=')(?P<start>{'|'.join(_SIGNATURES)})[A-Za-z0-9+/=]{{64,}}(?=')")
_BASE64 = re.compile(r"[A-Za-z0-9+/=_\n-]{64,}")
_FILE_STARTS = tuple(_SIGNATURES)
_KINDS_OF_PART = {
    re.compile(r"(?:.*[-_])?(?:image|screenshot)(?:[-_](?:url|file))?"): "image/*",
    re.compile(r"(?:.*[-_])?audio(?:[-_](?:url|file))?"): "audio/*",
    re.compile(r"(?:.*[-_])?video(?:[-_](?:url|file))?"): "video/*",
    re.compile(r"(?:input_)?(?:blob|uri|file|document|media|binary)(?:[-_]url)?"): "application/*",
}
_PAYLOAD_KEYS = frozenset(
    {
        *("image", "image_url", "audio", "audio_url", "input_audio", "video", "video_url"),
        *("source", "data", "base64", "url", "uri", "file", "file_data", "file_id", "modality"),
        "image_file",
    }
)
_UNTYPED_PARTS = frozenset(
    {
        *("inline_data", "inlineData", "file_data", "fileData", "file", "document"),
        *("image", "image_url", "audio", "audio_url", "input_audio", "video", "video_url"),
    }
)
_ATTACHED = {"audio": "audio/*"} | dict.fromkeys(
    ("attachments", "experimental_attachments"), "application/*"
)
_PART_LISTS = ("content", "parts")
_MEDIA_TYPE = re.compile(rb'"(?:data:)?((?:image|audio|video|application)/[\w.+-]+)[";]')


def binary_placeholder(content: bytes) -> str:
    return _note("application/octet-stream", sha256(content))


def without_media(state: Any) -> tuple[Any, tuple[str, ...]]:
    """Return the state with a note in place of each picture or file, and their media types."""
    if not _may_hold_media(state):
        return state, ()
    found: list[str] = []
    cleaned = _replaced(state, found, is_a_part=False)
    return (cleaned, tuple(dict.fromkeys(found))) if found else (state, ())


def _may_hold_media(state: Any) -> bool:
    """Return false quickly for the usual state, which is a text or an object of texts."""
    if type(state) is not dict:
        return type(state) is list or (type(state) is str and _may_be_in(state))
    for value in state.values():
        kind = type(value)
        if kind is list or kind is dict or (kind is str and _may_be_in(value)):
            return True
    return False


def _may_be_in(text: str) -> bool:
    return text.startswith(_FILE_STARTS) or bool(may_spell_json(text)) or _has_a_mark(text)


def _has_a_mark(text: str) -> bool:
    # One character is found many times faster than a word, and most texts lack it.
    return (
        (";" in text and ";base64," in text)
        or ("\u2014" in text and _NOTE_START in text)
        or ("@" in text and _LANGFUSE_START in text)
    )


def _replaced(value: Any, found: list[str], *, is_a_part: bool) -> Any:
    if type(value) is str:
        return _replaced_in_text(value, found) if _may_be_in(value) else value
    if type(value) is list:
        return [_replaced(item, found, is_a_part=is_a_part) for item in value]
    if type(value) is not dict:
        return value
    if kind := _media_type(value, is_a_part):
        found.append(kind)
        return {"type": "text", "text": _note(kind, digest(value))}
    fields = {
        key: _replaced(item, found, is_a_part=key in _PART_LISTS) for key, item in value.items()
    }
    if "role" in value:  # Files that a message only refers to.
        found += [kind for key, kind in _ATTACHED.items() if value.get(key)]
    if "role" in value and type(images := fields.get("images")) is list:  # Ollama's form.
        unknown = [image for image in images if not str(image).startswith(_NOTE_START)]
        found += ["image/*"] * len(unknown)
        fields["images"] = [_note("image/*", digest(i)) if i in unknown else i for i in images]
    return fields


def _replaced_in_text(text: str, found: list[str]) -> str:
    has_a_diff = "\n@@ " in text

    def note(match: re.Match[str]) -> str:
        if has_a_diff and text[text.rfind("\n", 0, match.start()) + 1] in "+- @":
            return match[0]  # A line of a diff is code, and the judge must see all of it.
        found.append(match["type"] or match["noted"])
        return match[0] if match["noted"] else _note(match["type"], digest(match[0]))

    def note_for_a_file(match: re.Match[str]) -> str:
        return _note(_SIGNATURES[match["start"]], digest(match[0]))

    kind = next((kind for start, kind in _SIGNATURES.items() if text.startswith(start)), None)
    if kind and _BASE64.fullmatch(text):
        found.append(kind)
        return _note(kind, digest(text))
    # A table's cell holds messages as JSON text.
    if (inner := json_inside(text)) is not text:
        before = len(found)
        cleaned = _replaced(inner, found, is_a_part=False)
        return to_bytes(cleaned).decode() if len(found) > before else text
    if text.startswith(("{'", "[{'")):  # pandas writes them as Python text.
        text = _IN_PYTHON_TEXT.sub(note_for_a_file, text)
    return _IN_TEXT.sub(note, text) if _has_a_mark(text) else text


def _media_type(fields: dict[str, Any], is_a_part: bool) -> str | None:
    """Return the media type of a message's part that is not text, or None for any other object."""
    name, source = fields.get("type") or fields.get("kind"), fields.get("source")
    if type(name) is str:
        kind = _kind_of_part(name) or ("application/*" if "file_id" in fields else None)
        has_text = is_a_part and type(fields.get("text") or fields.get("content")) is str
        if kind is None or (_PAYLOAD_KEYS.isdisjoint(fields) and (has_text or not is_a_part)):
            return None
        is_text = type(source) is dict and source.get("type") in ("text", "content")
        # Outside a message, {"type": "file", "url": ...} is more likely a tool's own record.
        if is_text or (kind == "application/*" and not is_a_part):
            return None
    elif type(data := fields.get("data") or fields.get("blob")) is str and _BASE64.fullmatch(data):
        if stated := _MEDIA_TYPE.search(to_bytes(fields)):
            return stated[1].decode()
        # OpenAI's spoken reply names no type. An MP3 frame begins with "//" in base64.
        return "audio/*" if "transcript" in fields or data.startswith("//") else None
    elif is_a_part and (key := _untyped_payload(fields)):
        kind = _kind_of_part(key) or "application/*"
    else:
        return None
    stated = _MEDIA_TYPE.search(to_bytes(fields))
    return stated[1].decode() if stated else kind


def _untyped_payload(part: dict[str, Any]) -> str | None:
    """Return the key under which a part with no type holds a file, or its address alone."""
    keys = sorted(_UNTYPED_PARTS.intersection(part))
    return next((key for key in keys if type(part[key]) is dict or len(part) == 1), None)


@lru_cache(maxsize=256)
def _kind_of_part(name: str) -> str | None:
    return next((kind for names, kind in _KINDS_OF_PART.items() if names.fullmatch(name)), None)


def _note(media_type: str, content_sha256: str) -> str:
    """The hash keeps cases with different pictures apart, for reuse and for labels."""
    return f"{_NOTE_START}{media_type}, {content_sha256[:16]}]"
