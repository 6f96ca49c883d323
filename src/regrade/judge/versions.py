"""What a model's name says about its version, and whether two names are of one model."""

import re
from typing import NamedTuple

_DATE_OR_HASH = re.compile(r"\d{8}|\d{4}-\d\d-\d\d|@(sha256:)?[0-9a-f]{7}")
_VERSION_NUMBER = re.compile(r"(^|[-_ @])v?\d+(\.\d+)+(?!\.?\d|[bmk]\b|[bmk]_)")
"""Set apart from the name, unlike the generation in `llama3.2`, and not a size such as `0.8b`."""
_TAG_OR_FILE = re.compile(r":(?![a-z]+-v?\d+\.\d)|\.(gguf|safetensors|bin)$")
"""A tag can be pulled again, and a file replaced. In `typesafe:jev-1.14.0` the colon is no tag."""
_GENERATION = re.compile(
    r"(?<![\d.])\d+\.\d+[-_ ][a-z]"
    r"|\b(gpt|claude|gemini|gemma|grok|glm|phi|llama|qwen|mistral|deepseek|kimi)"
    r"[-_ a-z]*\d+\.\d+(?![\d.])"
)
"""A number in two parts names a line of models if a word follows it, or in these families."""

_OWNERS = re.compile(r"(.*[/\\])?((?!ft:)[a-z-]+[.:](?=[a-z]))*(typesafe(-ai)?-)?")
"""Gateways write `owner/model`, `owner:model` or `owner.model`. `ft:model` is a fine-tuned one."""
_PACKAGING = re.compile(r"(:(latest|free|nitro|floor|exacto)|\.(gguf|safetensors|bin))$")
"""A file type, or a tag that only chooses a route to the same weights."""
_PART = re.compile(
    r"""(?:sha256:)?(?P<hash>\b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7})[0-9a-f]*\b
    | (?P<size>\d+(?:\.\d+)?[bmk](?![a-z]))
    | (?P<stamp>\d\d-\d{4}\b | \d{3,}(?:-\d\d\b)*(?![\d.]) | \bv\d+:\d+ | \+b(?:uild)?\.?\d+
        | [@:]\d+$ | @[a-z-]+(?:-\d)?$)
    | (?P<number>(?:\bv)?\d+(?:(?:\.\d+)+ | (?:-\d\d?(?![\w.]))*))
    | (?P<word>[^\W\d_]+(?:\+(?!\w))?)""",
    re.VERBOSE,
)
_MOVING = {"latest", "preview"}


class _ModelName(NamedTuple):
    """`openai/gpt-4.1-mini-2025-04-14` has an owner, two words, a number and a stamp."""

    owners: set[str]
    words: list[str]
    """With sizes, and any number after the first."""
    number: str
    stamps: list[str]
    """Dates, hashes, builds and places such as `@eu`. Each marks one copy of a model."""


def has_version(model: str) -> bool:
    """True if the name stands for one model for ever, so that its answers can be reused."""
    model = model.casefold()
    name = model.rpartition("/")[2]
    if "latest" in name:
        return False
    if _DATE_OR_HASH.search(model):
        return True
    may_move = _GENERATION.search(model) or _TAG_OR_FILE.search(name)
    return bool(_VERSION_NUMBER.search(name)) and not may_move


def is_alias(model: str) -> bool:
    """True for a name of plain words, such as `jev-latest`: no owner, number, tag or file."""
    return bool(re.fullmatch(r"[A-Za-z_ -]+", model))


def is_jev(model: str) -> bool:
    """True for the vendor's own model, under any gateway's name, and not for one that copies it."""
    name = _OWNERS.sub("", model.casefold(), count=1)
    return bool(re.fullmatch(r"jev(-(latest|preview|[\d.]+)([-@:_][\d-]+)?)?", name))


def shorter_name(model: str) -> str | None:
    """Returns `jev-1.14` for `jev-1.14.0`, as some gateways call it. None for any other form."""
    found = re.fullmatch(r"(.*\d\.\d+)\.0", model)
    return found[1] if found else None


def is_same_model(asked: str, served: str) -> bool:
    """True if `served` is the name that was asked for, perhaps made more exact.

    It may add an owner, a version and a date or hash. It may change nothing, and add no word.
    So `jev-1.14.0` may be served as `typesafe/jev-1.14-20261014`, and not as `jev-1.14.0-mini`.
    """
    ours, theirs = _parse(asked), _parse(served)
    ignored = _MOVING if _MOVING.intersection(ours.words) else set()
    our_words, their_words = ([w for w in n.words if w not in ignored] for n in (ours, theirs))
    return (
        (ours.owners <= theirs.owners or theirs.owners <= ours.owners)
        and our_words == their_words
        and _is_same_number(ours.number, theirs.number)
        and ours.stamps == theirs.stamps[: len(ours.stamps)]
    )


def _is_same_number(asked: str, served: str) -> bool:
    """`1.14` may gain a part. A bare `4` or `v4` is a generation, and `4.5` a later one."""
    if not asked:
        return True
    wanted, given = (re.findall(r"\d+", number) for number in (asked, served))
    if len(wanted) == 1 and len(given) < 3:
        return given in (wanted, [*wanted, "0"])
    return bool(given) and [*given, "0", "0"][: len(wanted)] == wanted


def _parse(model: str) -> _ModelName:
    whole = _PACKAGING.sub("", model.casefold().strip("~/"))  # As in `~owner/alias`, or a folder.
    name = _OWNERS.sub("", whole, count=1)
    owners = re.findall(r"[^/\\.:]+", whole.removesuffix(name))
    words, number, stamps = [], "", []
    for part in _PART.finditer(name):
        if stamp := part["hash"] or part["stamp"]:
            stamps.append(stamp.replace("-", ""))
        elif part["number"] and not number:
            number = part["number"]
        elif part[0] != "v1":  # The first revision of a version is that version.
            words.append(part[0])
    # One vendor is `typesafe` at one gateway, and `typesafe-ai` at the next.
    return _ModelName({re.sub(r"(-?ai)?-?$", "", owner) for owner in owners}, words, number, stamps)
