"""Looking into files of cases, to propose the `[fields]` and `[state]` that read them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from regrade.authoring.guess import Guess, columns_of
from regrade.authoring.infer import guess_from
from regrade.authoring.tool_logs import guess_for_tool
from regrade.authoring.unique_ids import choose_ids, id_candidates
from regrade.cases.case_rows import case_rows
from regrade.cases.document_shapes import is_a_whole_case, places_of_cases
from regrade.cases.documents import ManyCasesError
from regrade.cases.roles import role_of
from regrade.cases.rows import BadRow, Row
from regrade.core.errors import RegradeError
from regrade.core.reasons import describe
from regrade.suite.expressions import expression
from regrade.suite.schema import Fields

SAMPLE_ROWS = 1_000
_ID_ROWS = 1_000_000
_BAD_ROWS_SHOWN = 3
_PAGES_LOOKED_AT = 20
_PLACES_TRIED = 6


def settings_for(paths: list[str], place: str | None) -> Guess:
    """`place` is where a document keeps its cases, if the user has said."""
    try:
        sample = _sample(paths, place)
    except ManyCasesError as error:
        place = _only_place(error, may_choose=place is None)
        sample = _sample(paths, place)
    if place is None and (place := _place_in_pages(sample)):
        sample = _sample(paths, place)
    rows = [row.data for row in sample if isinstance(row, Row)]
    faults = [f"{row.source}: {describe(row.cause)}." for row in sample if isinstance(row, BadRow)]
    if not rows:
        raise RegradeError(
            "\n".join([*faults[:_BAD_ROWS_SHOWN], f"{paths[0]}: no case can be read from it."])
        )
    if (guess := guess_for_tool(rows)) is None:
        guess = guess_from(rows)
        is_whole = len(paths) == 1 and len(sample) < SAMPLE_ROWS
        every_row = rows if is_whole else islice(_readable(paths, place), _ID_ROWS)
        choose_ids(id_candidates(every_row, list(columns_of(rows))), guess)
    elif repeated := _repeated_ids(rows, guess):
        guess.notes.append(
            f"The ids are not unique: {repeated:,} repeat, and those cases will be ungraded. Grade"
            " each log as a run of its own, or set id under [fields]."
        )
    if place and "rows" in guess.fields:  # A tool's own `rows` applies to each of those.
        guess.fields["rows"] = f"{place} | [*].{guess.fields['rows']} | []"
    elif place:
        guess.fields = {"rows": place} | guess.fields
    guess.notes += faults[:_BAD_ROWS_SHOWN]
    guess.rows = rows
    return guess


def _only_place(error: ManyCasesError, *, may_choose: bool) -> str:
    """Return where a document keeps its cases, or raise if the user must say."""
    places = error.places[:_PLACES_TRIED]
    known = [place for place in places if _is_a_tools_log(expression(place)(error.document))]
    places = known or places
    if may_choose and len(places) == 1 and (known or not is_a_whole_case(error.document)):
        return places[0]
    raise RegradeError(
        f"{error.source}: its cases could be at {' or at '.join(places)}."
        " Say which with --rows, or give --rows '[@]' if it is one case."
    ) from None


def _is_a_tools_log(found: Any) -> bool:
    items = found[:SAMPLE_ROWS] if type(found) is list else []
    return guess_for_tool([item for item in items if type(item) is dict]) is not None


def _place_in_pages(sample: list[Row | BadRow]) -> str | None:
    """Return where the cases are if each row is a page that holds several, and nothing else."""
    pages = [row.data for row in sample[:_PAGES_LOOKED_AT] if isinstance(row, Row)]
    if not pages or any(role_of(name) or name == "state" for name in columns_of(pages)):
        return None
    places = {place for page in pages for place in places_of_cases(page)}
    return places.pop() if len(places) == 1 else None


def _repeated_ids(rows: list[dict[str, Any]], guess: Guess) -> int:
    if "join" in guess.fields:
        return 0
    parts = [expression(guess.fields[key]) for key in ("id", "trial") if key in guess.fields]
    return len(rows) - len({str([find(row) for find in parts]) for row in rows}) if parts else 0


def _sample(paths: list[str], place: str | None) -> list[Row | BadRow]:
    """Return the first rows of each file, since files that are joined have different fields."""
    each = max(SAMPLE_ROWS // len(paths), 20)
    return [row for path in paths for row in islice(_rows([path], place), each)]


def _readable(paths: list[str], place: str | None) -> Iterator[dict[str, Any]]:
    yield from (row.data for row in _rows(paths, place) if isinstance(row, Row))


def _rows(paths: list[str], place: str | None) -> Iterator[Row | BadRow]:
    return case_rows(paths, Fields.model_construct(rows=place))
