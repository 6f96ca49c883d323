"""What some Markdown says, one statement at a time, each with the words that govern it.

Under "Must not", the item "Log email addresses" means the opposite of its own words. No list of
such headings is complete, so every heading, label and lead-in sentence is carried along.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from textwrap import dedent

from markdown_it.tree import SyntaxTreeNode

LISTS = ("bullet_list", "ordered_list")
_BOLD = re.compile(r"(\*\*|__)[^*\n]+\1:?")
_ENDS_WITH_A_COLON = re.compile(r"[:\uff1a][*_]*$")
_POINTS_AHEAD = re.compile(r"\b(?:following|these|below)\b", re.IGNORECASE)
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*(?:\[[ xX]\](?:\s+|$))?")
_HTML = re.compile(r"<!--.*?-->|</?[a-zA-Z][^<>]*>", re.DOTALL)
_HTML_TITLE = re.compile(r"<(summary|h\d)\b[^>]*>(.*?)</\1>", re.DOTALL)
_CELL_BORDER = re.compile(r"(?<!\\)\|")

# Headings have the levels 1 to 6. Each of these is nested inside the one before.
_BOLD_LABEL, _OUTER_LABEL, _LABEL = 7, 8, 9


@dataclass
class _Lead:
    """Words that govern the statements after them."""

    text: str
    level: int
    only_a_list: bool = False
    is_used: bool = False


@dataclass(frozen=True)
class Statement:
    text: str
    item: str | None = None
    """The source of the list item that it comes from, if any."""


def statements_in(blocks: list[SyntaxTreeNode], lines: list[str]) -> Iterator[Statement]:
    """Yield each item, row and paragraph. A heading or a label with nothing under it is one too."""
    leads: list[_Lead] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        text = source(block, lines)
        lead = _lead_of(block, following, lines)
        if lead:
            yield from _close(leads, lead.level)
        elif block.type == "paragraph" and leads and leads[-1].only_a_list:
            yield from _close(leads, leads[-1].level)

        if block.type in LISTS:
            items = [source(item, lines) for item in block.children]
            found = [Statement(_without_marker(item), item) for item in items]
        elif block.type == "table":
            found = [Statement(row) for row in _rows(text)]
        elif block.type == "html_block":
            body = _HTML_TITLE.sub("", text).replace("</li><li", "</li>\n<li")
            found = [Statement(_HTML.sub("", body).strip())]
        elif block.type == "hr" or (lead and not _says_more_than_it_introduces(block, text)):
            found = []
        else:
            found = [Statement(text)]

        if lead and block.type == "html_block":  # Its title governs the text beside it too.
            leads.append(lead)
        yield from (_governed(leads, statement) for statement in found if statement.text)
        if lead and block.type != "html_block":
            lead.is_used = bool(found)
            leads.append(lead)
    yield from _close(leads, 0)


def source(block: SyntaxTreeNode, lines: list[str]) -> str:
    return "\n".join(lines[slice(*block.map)]).strip() if block.map else ""


def heading_text(block: SyntaxTreeNode) -> str:
    return block.children[0].content.strip()


def html_title(html: str) -> str | None:
    """Return the text of the first heading or `<summary>`, if there is one."""
    title = _HTML_TITLE.search(html)
    return _HTML.sub("", title[2]).strip() if title else None


def with_leads(leads: list[str], text: str) -> str:
    """Return the text after the words that govern it, as in "API: Must not: retry"."""
    words = (lead.strip("*_ ") if lead.startswith(("*", "_")) else lead for lead in leads)
    ended = (w if w.endswith((".", ":", "?", "!", "\uff1a")) else f"{w}:" for w in words if w)
    return " ".join([*ended, text])


def _lead_of(
    block: SyntaxTreeNode, following: SyntaxTreeNode | None, lines: list[str]
) -> _Lead | None:
    text = source(block, lines)
    if block.type == "heading":
        return _Lead(heading_text(block), int(block.tag[1]))
    if block.type == "html_block" and (title := html_title(text)) is not None:
        return _Lead(title, _BOLD_LABEL, is_used=True)
    if block.type != "paragraph":
        return None
    before_a_list = following is not None and following.type in (*LISTS, "table")
    if _BOLD.fullmatch(text):
        return _Lead(re.sub(r"\*\*|__", "", text), _BOLD_LABEL, before_a_list)
    if _ENDS_WITH_A_COLON.search(text):
        before_a_label = following and _ENDS_WITH_A_COLON.search(source(following, lines))
        is_outer = before_a_label and not before_a_list
        return _Lead(text, _OUTER_LABEL if is_outer else _LABEL, before_a_list)
    return _Lead(text, _LABEL, only_a_list=True) if before_a_list else None


def _says_more_than_it_introduces(block: SyntaxTreeNode, text: str) -> bool:
    """Return true for a whole sentence that only happens to come before a list."""
    return block.type == "paragraph" and text.endswith(".") and not _POINTS_AHEAD.search(text)


def _close(leads: list[_Lead], level: int) -> Iterator[Statement]:
    """End the leads of this level and under it. Yield any that governed nothing."""
    while leads and leads[-1].level >= level:
        lead = leads.pop()
        # "Must not:" over a list that was left blank asks for nothing.
        if lead.text and not lead.is_used and not lead.only_a_list:
            yield _governed(leads, Statement(lead.text))


def _governed(leads: list[_Lead], statement: Statement) -> Statement:
    for lead in leads:
        lead.is_used = True
    return Statement(with_leads([lead.text for lead in leads], statement.text), statement.item)


def _rows(table: str) -> Iterator[str]:
    """Yield each row, with each cell after the heading of its column."""
    header, _, *rows = (_CELL_BORDER.split(r.strip().removeprefix("|")) for r in table.split("\n"))
    for row in rows:
        cells = zip_longest(map(str.strip, header), map(str.strip, row), fillvalue="")
        yield " | ".join(with_leads([name], cell) for name, cell in cells if cell)


def _without_marker(item: str) -> str:
    first, _, rest = _MARKER.sub("", item, count=1).partition("\n")
    return f"{first}\n{dedent(rest)}".strip()
