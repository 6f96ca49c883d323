"""The files that a case says it changes, in `paths` or under a key such as `changed_files`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from regrade.core.evidence import is_empty
from regrade.core.lost_values import says_none

_RENAME = re.compile(r"\{([^{}]*) => ([^{}]*)\}")
_WRAPPED_TEXT = re.compile(r"""[(:\[{] ?['"]""")
_QUOTED = re.compile(r"""(['"])(.+?)\1""")
_LIST_OF_FILES = re.compile(
    r"(?:changed|modified|touched|edited|affected|added|new|deleted|removed|renamed|diff|patch|pr"
    r"|created|untracked|updated|written|staged|unstaged|moved)?"
    r"(?:files?|(?:file)?paths?|filenames?|filelist)"
    r"(?:changed|modified|touched|edited|affected|added|deleted|removed|renamed|created|written)?"
)
_NAME_IN_A_RECORD = re.compile(r"(?:.*_)?(?:file|path|name|filename|filepath)", re.IGNORECASE)


def other_listed_paths(fields: Any) -> Iterator[str]:
    """Yield each path under a key such as `files`: in a list, in records, or as keys."""
    for key in _keys_of_files(tuple(fields)) if isinstance(fields, dict) else ():
        if isinstance(value := fields[key], str) and "\n@@" in value:
            continue
        if isinstance(value, dict):
            value = [*value, *(p for inner in value.values() if type(inner) is list for p in inner)]
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                names = [inner for k, inner in item.items() if _NAME_IN_A_RECORD.fullmatch(k)]
                yield from (name for name in names if isinstance(name, str))
            elif isinstance(item, str) and "\n@@" not in item:
                yield from listed_paths([item] if item is not value else item) or ()


@lru_cache(maxsize=1024)
def _keys_of_files(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if _LIST_OF_FILES.fullmatch(re.sub(r"[\W_]", "", key).lower())]


def says_no_paths(listed: Any) -> bool:
    """Return true for a blank `paths`, or a word that a table writes for a missing value."""
    if isinstance(listed, list):
        return all(map(says_no_paths, listed))
    return is_empty(listed) or says_none(listed)


def listed_paths(listed: Any) -> list[str] | None:
    """Return the case's own `paths`, or None if it does not say or they cannot be read."""
    if listed is None:
        return None
    if isinstance(listed, list) and all(isinstance(path, str) for path in listed):
        paths = listed
    elif isinstance(listed, str):
        # A table's cell: a list as JSON, Python or Postgres prints it, or as typed.
        is_wrapped = listed[:1] + listed[-1:] in ("[]", "{}") and " => " not in listed
        inside = listed[1:-1] if is_wrapped else listed
        paths = [item.strip("'\" \t\r") for item in re.split("[,;|\n\0]", inside)]
        if _WRAPPED_TEXT.search(inside):  # A tuple, or objects such as PosixPath('a.py').
            paths += [quoted for _, quoted in _QUOTED.findall(inside)]
    else:
        return None
    if listed in ([], "[]"):
        return []
    return [name for path in paths if not says_no_paths(path) for name in _names(path)] or None


def _names(path: str) -> list[str]:
    """Return both names of a rename as git abbreviates it, `app/{old => new}/a.py`."""
    if not _RENAME.search(path):
        return [path]
    return [_RENAME.sub(side, path).replace("//", "/") for side in (r"\1", r"\2")]
