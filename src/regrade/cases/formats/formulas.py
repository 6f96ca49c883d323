"""Finding a formula in a workbook that has no value, and may be a text.

pandas stores any text that starts with "=" as a formula. Its value is then blank or 0, and the
library that reads the cells gives only that value.
"""

import re
from posixpath import join
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile, is_zipfile

from regrade.core.lost_values import TEXT_TAKEN_FOR_A_FORMULA

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_HAS_A_FORMULA = re.compile(rb'</(?:\w+:)?f>| t="e"')
"""An error also counts, since it stays when a formula is pasted as its value."""


def cell_with_no_value(path: str, sheet_name: str) -> str | None:
    """Return the name of the first such cell of a sheet, as in "C3", or None."""
    if not is_zipfile(path):
        return None
    with ZipFile(path) as archive:
        if not {_BOOK, _LINKS} <= set(archive.namelist()):
            return None
        book, links = (fromstring(archive.read(member)) for member in (_BOOK, _LINKS))
        sheet = archive.read(_member_of(sheet_name, book, links))
    if not _HAS_A_FORMULA.search(sheet):
        return None
    # A library asks for this since it cannot calculate, and a spreadsheet takes it out again.
    was_never_opened = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book)
    cells = fromstring(sheet)
    for cell in cells.iterfind(".//{*}c[@t='e']"):
        if cell.findtext("{*}v") in TEXT_TAKEN_FOR_A_FORMULA:
            return cell.get("r", "")
    for cell in cells.iterfind(".//{*}c[{*}f]"):
        value = cell.findtext("{*}v")
        is_absent = not value and cell.get("t") != "str"  # A formula may give an empty text.
        if was_never_opened or is_absent or value in TEXT_TAKEN_FOR_A_FORMULA:
            return cell.get("r", "")
    return None


def _member_of(sheet_name: str, book: Element, links: Element) -> str:
    [sheet] = [each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet_name]
    [link_id] = [value for key, value in sheet.items() if key.endswith("}id")]
    [target] = [link.attrib["Target"] for link in links if link.get("Id") == link_id]
    return join("/xl", target).removeprefix("/")
