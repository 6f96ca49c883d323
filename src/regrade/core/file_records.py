"""Reading a record of one changed file, such as an item of GitHub's or GitLab's list."""

from typing import Any, NamedTuple

from regrade.core.unreadable import is_readable

_PATH_KEYS = (
    "new_path",
    "newPath",
    "filename",
    "fileName",
    "path",
    "file_path",
    "filePath",
    "file",
)
_OLD_PATH_KEYS = ("old_path", "oldPath", "previous_filename", "old_filename")
_CONTENT_KEYS = ("after", "content", "new_content", "value")
_GITHUB_STATUSES = ("added", "removed", "modified", "renamed", "copied", "changed")


class FileRecord(NamedTuple):
    paths: tuple[str, ...]
    """The file's old name if it has one, and then its new name."""
    needs_no_diff: bool
    """True if it has the new content, or proves that there is none. A binary file has no diff."""


def file_record(fields: dict[str, Any]) -> FileRecord | None:
    """Return what these fields say about a file, or None if they name none."""
    names = _texts(fields, _PATH_KEYS)
    if not names:
        return None
    is_deleted = (
        fields.get("status") in ("removed", "deleted") or fields.get("deleted_file") is True
    )
    # GitHub counts no changes in a binary file, so only GitLab's record can prove a mere rename.
    flags = [fields.get(flag) for flag in ("renamed_file", "too_large", "collapsed")]
    paths = dict.fromkeys([*_texts(fields, _OLD_PATH_KEYS), names[0]])
    contents = (fields[key] for key in _CONTENT_KEYS if fields.get(key) is not None)
    shows_content = "encoding" not in fields and any(is_readable(str(each)) for each in contents)
    return FileRecord(tuple(paths), is_deleted or shows_content or flags == [True, False, False])


def is_from_github(fields: dict[str, Any]) -> bool:
    """Return true for GitHub's record, which has no `patch` key when it leaves the diff out."""
    return "filename" in fields and fields.get("status") in _GITHUB_STATUSES


def _texts(fields: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    return [text for key in keys if isinstance(text := fields.get(key), str) and text]
