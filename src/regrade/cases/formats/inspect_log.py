"""Rows from Inspect's `.eval` log, a zip archive with one JSON file for each sample."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from regrade.cases.rows import MAX_DOCUMENT_BYTES, BadRow, Row, bad_row, json_row
from regrade.core.canonical import to_bytes
from regrade.core.cause import CauseCode

if TYPE_CHECKING:
    from regrade.cases.formats.zip_archive import ZipFile

_HEADER, _JOURNAL = "header.json", "_journal/start.json"
_ATTACHMENT = "attachment://"


def is_an_inspect_log(archive: "ZipFile") -> bool:
    return not {_HEADER, _JOURNAL}.isdisjoint(archive.namelist())


def inspect_rows(name: str, archive: "ZipFile") -> Iterator[Row | BadRow]:
    # A sample that was tried again is stored again under its name, and the last one counts.
    members = dict.fromkeys(archive.namelist())
    for member in members:
        if member.startswith("samples/") and member.endswith(".json"):
            yield with_whole_calls(_member(name, archive, member))
    header = _member(name, archive, _HEADER) if _HEADER in members else None
    if not isinstance(header, Row) or header.data.get("status") != "success":
        yield missing_samples(name, _checksums(archive))


def with_whole_calls(sample: Row | BadRow) -> Row | BadRow:
    """Put back the long texts of a sample's tool events, which Inspect keeps as attachments."""
    data = sample.data if isinstance(sample, Row) else {}
    events, attachments = data.get("events"), data.get("attachments")
    if attachments and type(attachments) is dict and type(events) is list:
        data["events"] = [
            _resolved(event, attachments) if type(event) is dict and "function" in event else event
            for event in events
        ]
    return sample


def _resolved(value: Any, attachments: dict[str, Any]) -> Any:
    if type(value) is dict:
        return {key: _resolved(item, attachments) for key, item in value.items()}
    if type(value) is list:
        return [_resolved(item, attachments) for item in value]
    if type(value) is str and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def missing_samples(source: str, log: bytes) -> BadRow:
    """Return a row that stands for the samples that this unfinished log lacks."""
    detail = "Inspect did not finish this log, so samples may be missing. Retry the eval"
    return bad_row(source, CauseCode.INVALID_CASE, detail, log).uncounted()


def _checksums(archive: "ZipFile") -> bytes:
    """Return what tells this log from any other, without reading it again."""
    return to_bytes([(each.filename, each.file_size, each.CRC) for each in archive.infolist()])


def _member(name: str, archive: "ZipFile", member: str) -> Row | BadRow:
    source = f"{name} ({member})"
    if archive.getinfo(member).file_size > MAX_DOCUMENT_BYTES:
        detail = "it unpacks to over 1 GiB"
        return bad_row(source, CauseCode.OVER_A_LIMIT, detail, _checksums(archive))
    return json_row(source, archive.read(member))
