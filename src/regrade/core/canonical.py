"""The one way that values become bytes, and bytes become hashes."""

import hashlib
import json
from typing import Any

import orjson


def to_bytes(value: Any) -> bytes:
    """Compact UTF-8 JSON. Key order changes the judge's answer, so it is never sorted."""
    try:
        data = orjson.dumps(value)
    except orjson.JSONEncodeError:  # orjson has no integers past 64 bits.
        # Nor lone surrogates. Cases with one are refused, but a file's name may not be UTF-8.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    # orjson keeps eight times the address space that it fills, and crashes when a cap refuses it.
    return data if len(data) < 2**16 else bytes(memoryview(data))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    return sha256(to_bytes(value))
