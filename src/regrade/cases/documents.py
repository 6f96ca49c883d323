"""Finding the cases in a document that holds many, so that it is never graded as one."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from regrade.cases.document_shapes import (
    holds_no_cases,
    places_of_cases,
    table_records,
    uneven_columns,
)
from regrade.cases.failed_calls import failure_of
from regrade.cases.formats.inspect_log import missing_samples, with_whole_calls
from regrade.cases.roles import Role, role_of, snake_case
from regrade.cases.rows import BadRow, Row, bad_row, row_in
from regrade.core.canonical import to_bytes
from regrade.core.cause import CauseCode
from regrade.core.emptiness import is_blank
from regrade.core.errors import RegradeError
from regrade.suite.expressions import ExpressionError, at_route, expression, routes_of

_FAILURES = re.compile(
    r"(.+_)?(fail(ed|ures)|error(s|ed)|exceptions|timeouts|timed_out|crashed)(_.+)?"
)
_ABOUT_THE_DOCUMENT = frozenset({"title", "subject", "description", "user", "options"})


class ManyCasesError(RegradeError):
    """A document may hold many cases, and the suite does not say where."""

    def __init__(self, document: Row, places: list[str], tried: str | None) -> None:
        self.source, self.document = _name_of(document), document.data
        self.places = places
        """Expressions that could be its `[fields] rows`."""
        first, *others = places
        cause = f'rows = "{tried}" does not lead to its cases. ' if tried else ""
        choice = f" (or {', '.join(others[:5])})" if others else ""
        super().__init__(
            f"{self.source}: this document seems to hold many cases. {cause}Say where they are,"
            f" under [fields]: rows = '{first}'{choice}. If it is one case, write rows = '[@]'."
        )


def cases_in(rows: Iterator[Row | BadRow], place: str | None) -> Iterator[Row | BadRow]:
    """Return the rows of one file, with each document among them replaced by its cases.

    `place` is the suite's `[fields] rows`. Without it, only a file's sole row can be a document.
    """
    if (first := next(rows, None)) is None:
        return rows
    if isinstance(first, Row) and (place is None or _found(first, place) is None):
        if {"eval", "plan"} <= first.data.keys() and not first.data.get("samples"):
            raise RegradeError(f"{first.source}: this Inspect log has no samples to grade.")
        is_a_table = table_records(first.data, is_chosen=False) is not None
        is_an_inspect_sample = {"epoch", "target", "events"} <= first.data.keys()
        places = [] if is_a_table or is_an_inspect_sample else places_of_cases(first.data)
        # A pipe's second row may be slow to come, so it is waited for only if it matters.
        if is_a_table or places or holds_no_cases(first.data):
            if (second := next(rows, None)) is not None:
                rows = chain([second], rows)
            elif places:
                raise ManyCasesError(first, places, place)
            else:
                return _rows_at(first, "@") if is_a_table else iter(())
    rows = chain([first], rows)
    return rows if place is None else chain.from_iterable(_rows_at(row, place) for row in rows)


def _name_of(document: Row) -> str:
    """Each document but the first of a file needs its line, to tell it from the others."""
    return document.source.removesuffix(" (item 1)").removesuffix(":1")


def _found(row: Row, place: str) -> Any:
    try:
        return expression(place)(row.data)
    except ExpressionError as error:
        raise RegradeError(f"{row.source}: fields.rows: {error}.") from None


def _rows_at(row: Row | BadRow, place: str) -> Iterator[Row | BadRow]:
    """A row in which the expression finds nothing is a case itself, as in another file format."""
    if isinstance(row, BadRow) or (found := _found(row, place)) is None:
        yield row
        return
    if type(found) is dict:
        records = table_records(found, is_chosen=True)
        if records is None and (sizes := uneven_columns(found)):
            raise RegradeError(f"{row.source}: its columns differ in length: {sizes}.")
        if records is None and (places := places_of_cases(found)):
            inside = places if place == "@" else [f"{place}.{each}" for each in places]
            raise ManyCasesError(row, inside, place)
        found = [found] if records is None else records
    if type(found) is not list:
        detail = f"fields.rows finds no list of cases at {place}"
        yield bad_row(row.source, CauseCode.INVALID_CASE, detail, to_bytes(row.data)).uncounted()
    elif len(found) == 1 and found[0] is row.data:
        yield row
    else:
        name, shared = _name_of(row), _shared_fields(row.data, place)
        for number, item in enumerate(found, 1):
            case = _with_shared(item, shared) if shared and type(item) is dict else item
            yield with_whole_calls(row_in(f"{name} (item {number})", case))
        if {"eval", "status", "samples"} <= row.data.keys():
            if row.data["status"] != "success":
                yield missing_samples(name, to_bytes(row.data))
        elif key := failure_of(row.data) or _list_of_failures(row.data, place, found):
            detail = f'its document\'s own "{key}" says that something failed, so cases may be lost'
            content = to_bytes(row.data)
            yield bad_row(row.source, CauseCode.INVALID_CASE, detail, content).uncounted()


def _shared_fields(document: dict[str, Any], place: str) -> dict[str, Any]:
    """Return what a document states once for all its cases, such as their context or policy."""
    return {
        key: value
        for key, value in _beside_the_cases(document, place)
        if (role_of(key) in (Role.INPUT, Role.CONTEXT) and key not in _ABOUT_THE_DOCUMENT)
        or (key == "questions" and type(value) is dict)
    }


def _list_of_failures(document: dict[str, Any], place: str, cases: list[Any]) -> str | None:
    """Return the key of a list such as `failed`, if it has an item that is not among the cases."""
    for key, items in _beside_the_cases(document, place):
        if type(items) is list and _FAILURES.fullmatch(snake_case(key)):
            known = set(map(_id_or_content, cases))
            if not known.issuperset(map(_id_or_content, items)):
                return key
    return None


def _id_or_content(item: Any) -> bytes:
    return to_bytes(item.get("id", item) if type(item) is dict else item)


def _beside_the_cases(document: dict[str, Any], place: str) -> Iterator[tuple[str, Any]]:
    """Yield the filled fields of each object on the way to the cases."""
    find = expression(place)
    if not find.names:  # Its own fields are the columns of a table.
        return
    route = next(iter(routes_of(find.tree)), ("",))
    for holder in (at_route(document, route[:depth]) for depth in range(len(route))):
        for key, value in holder.items() if type(holder) is dict else ():
            if key not in find.names and not is_blank(value):
                yield key, value


def _with_shared(case: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    whole = case | {key: value for key, value in shared.items() if is_blank(case.get(key))}
    if "questions" in shared and type(whole["questions"]) is dict:
        whole["questions"] = shared["questions"] | whole["questions"]
    return whole
