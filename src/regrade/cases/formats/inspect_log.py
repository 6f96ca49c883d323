"""Rows from Inspect's `.eval` log, a zip archive with one JSON file for each sample."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regrade.cases.rows import MAX_DOCUMENT_BYTES, BadRow, Row, bad_row, json_row
from regrade.core.canonical import to_bytes
from regrade.core.cause import CauseCode

if TYPE_CHECKING:
    from regrade.cases.formats.zip_archive import ZipFile

_HEADER, _JOURNAL = "header.json", "_journal/start.json"


def is_an_inspect_log(archive: "ZipFile") -> bool:
    return not {_HEADER, _JOURNAL}.isdisjoint(archive.namelist())


def inspect_rows(name: str, archive: "ZipFile") -> Iterator[Row | BadRow]:
    # A sample that was tried again is stored again under its name, and the last one counts.
    members = dict.fromkeys(archive.namelist())
    for member in members:
        if member.startswith("samples/") and member.endswith(".json"):
            yield _member(name, archive, member)
    header = _member(name, archive, _HEADER) if _HEADER in members else None
    if not isinstance(header, Row) or header.data.get("status") != "success":
        yield missing_samples(name, _checksums(archive))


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
