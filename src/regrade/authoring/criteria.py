"""A spec's acceptance criteria, and the question that each one asks of a diff."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from regrade.authoring.statements import (
    LISTS,
    heading_text,
    html_title,
    source,
    statements_in,
    with_leads,
)
from regrade.core.question import CRITERION_LEAD

_GAP = r"(?:[\W_]|&nbsp;|</?\w+>){0,8}"
_TITLE_WORDS = re.compile(
    rf"(?:acceptance|success|completion){_GAP}criteri|definition{_GAP}of{_GAP}done", re.IGNORECASE
)
_OPENS_CRITERIA = re.compile(rf"(?:{_TITLE_WORDS.pattern})[^.\n]*[:\uff1a]", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_TITLE = re.compile(
    r"[\W\d_]*(?:(?:[\w-]+ ){0,2}acceptance criteri(?:a|on)|acceptance(?: tests)?|(?-i:ACs?|DoD)"
    r"|(?:[\w-]+ )?criteria|definition of done|done when)"
    r"(?: \(.*\)| for .*| [-\u2013\u2014] .*)?[\W_]*",
    re.IGNORECASE,
)
_PLAIN_TITLE = re.compile(
    r"[\W\d_]*(?:(?:acceptance )?criteri(?:a|on)|acceptance(?: tests)?|definition of done"
    r"|done when)[\W_]*",
    re.IGNORECASE,
)
_TITLE_WITH_TEXT = re.compile(
    r"^([#*_ ]*(?:acceptance criteri(?:a|on)|definition of done|done when)[*_]*:[*_]*) +(?=\w)",
    re.IGNORECASE | re.MULTILINE,
)
_LABEL = re.compile(r".{1,60}:[*_]*|\*\*.{1,60}\*\*")
_OTHER_TOPIC = re.compile(
    # Any other word before the topic, as in "Scheduled tasks:", may group more criteria.
    r"[\W\d_]*(?:(?:out|of|not|in|technical|tech|implementation|design|dev|developer|additional"
    r"|other|open|known|test|testing|qa|rollout|release|next|sub|useful|further|problem)[ -]){0,2}"
    r"(?:scope|non-?goals?|notes?|background|context|references?|links?|related|see also|design"
    r"|implementation|questions|risks|dependencies|future|later|follow-?ups?|nice to have|why"
    r"|motivation|description|summary|alternatives|resources|tasks|steps|plan|estimate)"
    r"(?: work| issues| tickets| details| considered| (?:to|for) .*| \(.*\))?[\W_]*",
    re.IGNORECASE,
)
_ITEM = r"(?:[-*+]|\d+[.)])\s"
_LABEL_BETWEEN_ITEMS = re.compile(
    rf"^((?:{_ITEM}|[ \t]+\S).*\n)(?!{_ITEM}|\s)(?=(?:.+:[*_]*|\*\*.+\*\*) *\n+{_ITEM})",
    re.MULTILINE,
)
_CHECK_BOX = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s*\[[ xX]\](?:\s|$)", re.MULTILINE)
_JIRA_HEADING = re.compile(r"^h([1-6])\. ", re.MULTILINE)


class _Section(NamedTuple):
    """What is under a title, which is a heading or a label such as "Done when:"."""

    leads: list[str]
    """The headings above the title, and the title if it says more, as "Rejection criteria" does."""
    level: int
    """A heading of this level or a higher one ends it."""
    is_a_label: bool
    blocks: list[SyntaxTreeNode]


def questions_from(spec: str) -> dict[str, dict[str, Any]]:
    """Return one yes/no question for each of the spec's acceptance criteria."""
    return {
        f"criterion_{number}": {
            "type": "noul",
            "instructions": CRITERION_LEAD + criterion,
            "combine": "requirement",
        }
        for number, criterion in enumerate(criteria_in(spec), 1)
    }


def mentions_criteria(spec: str) -> bool:
    """Return true if the spec has words such as "acceptance criteria", outside its comments."""
    return bool(_TITLE_WORDS.search(_COMMENT.sub("", spec)))


def has_a_title_for_criteria(spec: str) -> bool:
    """Return true if the spec has such words in a line that is not a sentence."""
    lines = _COMMENT.sub("", spec).splitlines()
    return any(mentions_criteria(line) and not line.rstrip().endswith(".") for line in lines)


def criteria_in(spec: str) -> list[str]:
    """Return what is under each title such as "Acceptance criteria".

    With no such title, return the spec's check boxes, or its items if it is only a list.
    """
    text = _TITLE_WITH_TEXT.sub(r"\1\n", re.sub(r"\r\n?", "\n", spec))
    # Pasted from a word processor or a tracker, a bullet is a character and not Markdown.
    text = re.sub(r"(?m)^([^\S\n]*)[\u2022\u25e6\u25aa][^\S\n]", r"\1- ", text)
    if _JIRA_HEADING.search(text) and not text.startswith("#"):  # In Jira, "#" begins an item.
        text = re.sub(r"(?m)^#(#*) ", lambda item: "  " * len(item[1]) + "- ", text)
    text = _JIRA_HEADING.sub(lambda heading: "#" * int(heading[1]) + " ", text)
    # With no blank line before it, Markdown reads "Must not:" as the end of the item above.
    text = _LABEL_BETWEEN_ITEMS.sub(r"\1\n", text)
    lines = text.split("\n")
    blocks = SyntaxTreeNode(MarkdownIt().enable("table").disable("inline").parse(text)).children
    if sections := list(_sections(blocks, lines)):
        found = [
            with_leads(section.leads, statement.text)
            for section in sections
            for statement in statements_in(section.blocks, lines)
            if not _PLAIN_TITLE.fullmatch(statement.text)
        ]
    else:
        items = [statement for statement in statements_in(blocks, lines) if statement.item]
        found = [each.text for each in items if _CHECK_BOX.search(each.item or "")]
        if not found and all(block.type in (*LISTS, "heading") for block in blocks):
            found = [each.text for each in items]
    return list(dict.fromkeys(found))


def _sections(blocks: list[SyntaxTreeNode], lines: list[str]) -> Iterator[_Section]:
    section, headings = None, dict[int, str]()
    top_headings = [block for block in blocks if block.tag == "h1"]
    for block, following in zip_longest(blocks, blocks[1:]):
        if section and _ends(section, block, lines):
            yield section
            section = None
        level = int(block.tag[1]) if block.type == "heading" else None
        if level:
            headings = {above: text for above, text in headings.items() if above < level}
        if section:
            section.blocks.append(block)
        else:
            section = _section_from(block, headings, lines)
        if not section and _introduces_criteria(block, following, lines):
            section = _Section(_leads(headings), max([2, *headings]), True, [block])
        if level and top_headings != [block]:  # The document's own title governs nothing.
            headings[level] = heading_text(block)
    if section:
        yield section


def _section_from(
    block: SyntaxTreeNode, headings: dict[int, str], lines: list[str]
) -> _Section | None:
    """Return the section that this block begins, if it is a title."""
    if block.type == "heading":
        title = heading_text(block)
        if _TITLE.fullmatch(title) or mentions_criteria(title) or "done when" in title.lower():
            return _Section(_leads(headings, title), int(block.tag[1]), False, [])
    if block.type != "paragraph" or not block.map:
        return None
    own = range(*block.map)
    # Wrapped prose may leave the word "criteria" on a line by itself.
    labels = (n for n in own if n == own.start or _LABEL.fullmatch(lines[n].strip()))
    label = next((n for n in labels if _TITLE.fullmatch(lines[n])), None)
    if label is None:
        return None
    leads = _leads(headings, lines[label].strip())
    lines[own.start : label + 1] = [""] * (label + 1 - own.start)
    return _Section(leads, max([2, *headings]), True, [block] if label + 1 in own else [])


def _introduces_criteria(
    block: SyntaxTreeNode, following: SyntaxTreeNode | None, lines: list[str]
) -> bool:
    """Return true if the block has a title in any other form. A passing mention is not one."""
    text = source(block, lines)
    if block.type in ("fence", "code_block") or not mentions_criteria(text):
        return False
    if _OPENS_CRITERIA.search(text) or any(map(_TITLE.fullmatch, text.split("\n"))):
        return True
    if block.type in LISTS:
        items = (item for item in block.children if len(item.children) > 1)
        return any(mentions_criteria(source(item.children[0], lines)) for item in items)
    is_before_a_list = following is not None and following.type in (*LISTS, "table")
    mention = next((line for line in text.split("\n") if mentions_criteria(line)), text)
    is_prose = block.type == "paragraph" and text.endswith((".", "?", "!"))
    return is_before_a_list or not is_prose or bool(_LABEL.fullmatch(mention))


def _leads(headings: dict[int, str], *title: str) -> list[str]:
    return [text for text in (*headings.values(), *title) if not _PLAIN_TITLE.fullmatch(text)]


def _ends(section: _Section, block: SyntaxTreeNode, lines: list[str]) -> bool:
    text = source(block, lines)
    if block.type == "heading":
        is_another_topic = section.is_a_label and _OTHER_TOPIC.fullmatch(text)
        return int(block.tag[1]) <= section.level or bool(is_another_topic)
    if block.type == "html_block" and section.is_a_label:
        return bool(_OTHER_TOPIC.fullmatch(html_title(text) or ""))
    # A label such as "API:" only groups the criteria.
    is_a_label = block.type == "paragraph" and _LABEL.fullmatch(text)
    return bool(
        section.is_a_label and section.blocks and is_a_label and _OTHER_TOPIC.fullmatch(text)
    )
