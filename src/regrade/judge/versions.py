"""What a model's name says about its version, and which models a pinned version accepts."""

import re

_NAME = re.compile(r"(?P<family>.*?)[-_ ]?v?(?P<number>\d+(?:\.\d+)+)(?P<rest>.*)")
_FIRST_NUMBER = re.compile(r"(?P<family>\D+?)[-_ :]?v?(?P<number>\d+(?:\.\d+|-\d+\b)*)")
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
_TAG = re.compile(r":[a-z]+$")
_GATEWAY_SUFFIX = re.compile(
    r"(?:[-_]\d{4}-?\d\d-?\d\d|-v\d+)?(?:[@:](?!i?q\d|fp\d|int\d)[\w-]+|\+b\w*)?$"
)
"""A date, a revision or a tag. A tag such as `q4_0` names other, quantised weights."""
_WORD = re.compile(r"\d+(?:\.\d+)?[bmk]\b|\d+|[a-z]{2,}")
_SIZES = {"nano", "micro", "mini", "lite", "small", "medium", "large", "flash", "turbo", "pro"}
_PACKAGING = re.compile(r"(:latest|\.gguf)$")


def has_version(model: str) -> bool:
    """True if the name stands for one model for ever, so that its answers can be reused."""
    if _DATE_OR_HASH.search(model.casefold()) is None and _GENERATION.search(model.casefold()):
        return False
    return _is_pinned(model)


def _is_pinned(model: str) -> bool:
    """True if the name holds a number, a date or a hash that the answering model must have too."""
    name = model.casefold().rpartition("/")[2]
    if "latest" in name:
        return False
    if _DATE_OR_HASH.search(model.casefold()):
        return True
    return bool(_VERSION_NUMBER.search(name)) and not _TAG_OR_FILE.search(name)


def is_jev(model: str) -> bool:
    """True for the vendor's own model, under any gateway's name, and not for one that copies it."""
    return bool(
        re.fullmatch(r"jev(-(latest|preview|[\d.]+)([-@:_][\d-]+)?)?", _without_owner(model))
    )


def shorter_name(model: str) -> str | None:
    """Returns `jev-1.14` for `jev-1.14.0`, as some gateways call it. None for any other form."""
    found = re.fullmatch(r"(.*\d\.\d+)\.0", model)
    return found[1] if found else None


def accepts_model(asked: str, served: str) -> bool:
    """Return False if the names show that another version or another model answered."""
    if _is_pinned(asked):
        return is_same_version(asked, served)
    if _is_pinned(plain := _TAG.sub("", asked)) and is_jev(plain):
        return is_same_version(plain, served)
    if _is_a_sibling(asked, served) or _is_a_later_model(asked, served):
        return False
    # A tag or a file may stand for other weights, but not for those of another number.
    ours, theirs = (_FIRST_NUMBER.match(_without_owner(name)) for name in (asked, served))
    if not (ours and theirs) or ours["family"] != theirs["family"]:
        return True
    wanted, given = (name["number"].replace("-", ".") for name in (ours, theirs))
    return f"{given}.0.0.".startswith(f"{wanted}.")


def _is_a_sibling(asked: str, served: str) -> bool:
    """True if two numbered names start alike, and differ by a word each or by a size.

    So `gpt-6-sol` is a sibling of `gpt-6-luna`, and `gpt-5-nano` of `gpt-5`. An alias, or a
    deployment's own name, has none.
    """
    ours, theirs = (
        _WORD.findall(_without_owner(_TAG.sub("", _PACKAGING.sub("", name))))
        for name in (asked, served)
    )
    if ours[:1] != theirs[:1] or not any(word[0].isdigit() for word in ours):
        return False
    lacked, added = {*ours} - {*theirs, "latest", "preview"}, {*theirs} - {*ours}
    return bool((lacked and added) or (lacked | added) & _SIZES)


def _is_a_later_model(asked: str, served: str) -> bool:
    """True for `claude-sonnet-4-5` as `claude-sonnet-4`. One more digit is no date or revision."""
    ours, theirs = _without_owner(asked), _without_owner(served)
    return ours[-1:].isdigit() and bool(re.match(rf"{re.escape(ours)}-[1-9]\b", theirs))


def is_same_model(asked: str, served: str) -> bool:
    """True if `served` is the model that was asked for, perhaps with a date, a version or an owner.

    This is for servers that answer to any name, so it also compares names that have no version.
    """
    if _is_pinned(asked) and is_same_version(asked, served):
        return True
    if _is_a_later_model(asked, served):
        return False
    ours, theirs = (_without_owner(_PACKAGING.sub("", name)) for name in (asked, served))
    if ours.endswith("-latest"):  # `gemini-flash-latest` may be served as `gemini-2.5-flash`.
        return {*ours.split("-")} - {"latest"} <= {*re.split("[-@:_]", theirs)}
    return bool(re.fullmatch(rf"{re.escape(ours)}([-@:_]v?\d[\d.-]*)?", theirs))


def is_same_version(pinned: str, served: str) -> bool:
    """True if `served` is the pinned model, perhaps under a gateway's longer name.

    `jev-1.14.0` may be served as `typesafe/jev-1.14-20261014`, and `jev-1.14` as `jev-1.14.2`.
    """
    pinned, served = _without_owner(pinned), _without_owner(served)
    ours, theirs = _NAME.fullmatch(pinned), _NAME.fullmatch(served)
    if not (ours and theirs):
        return served.startswith(pinned)
    wanted = [int(digits) for digits in ours["number"].split(".")]
    given = [int(digits) for digits in theirs["number"].split(".")] + [0] * len(wanted)
    undated = _GATEWAY_SUFFIX.sub("", theirs["rest"], count=1)
    return (
        ours["family"] == theirs["family"]
        and given[: len(wanted)] == wanted
        and ours["rest"] in (theirs["rest"], undated)
    )


def _without_owner(model: str) -> str:
    """Gateways write `owner/model`, `owner:model`, `owner.model` or `typesafe-jev`.

    `ft:model` is a fine-tuned one, and so another model.
    """
    return re.sub(r"^.*/|^(?!ft:)[a-z-]+[.:](?=[a-z])|^typesafe(?:-ai)?-", "", model.casefold())
