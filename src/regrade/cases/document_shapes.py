"""Telling, from its shape and its names, where one JSON object may hold many cases."""

import re
from collections.abc import Iterator
from typing import Any

from regrade.cases.roles import Role, is_an_answer_key, role_of, snake_case, speakers_in
from regrade.cases.telemetry import TELEMETRY_KEYS
from regrade.core.emptiness import has_text_parts, is_a_message, is_empty
from regrade.core.file_records import is_from_github
from regrade.suite.expressions import quoted

_MAX_DEPTH = 4
_ITEMS_LOOKED_AT = 20
_OUTPUTS = {Role.OUTPUT, Role.OUTPUT_OR_REFERENCE, Role.TRACE}
_DESCRIPTIVE = ("description", "title", "subject", "summary")
"""A whole data set has these as often as a single case does."""
_SET_OF_CASES = re.compile(r"data|results|rows|records|samples|tests|(test_)?cases")
_AS_A_CASE = "{messages: @}"


def table_records(fields: dict[str, Any], *, is_chosen: bool) -> list[Any] | None:
    """Return the rows of a table that is stored by columns or by index, or None for other data.

    `is_chosen` is true if the suite says that the cases are here, so that one column is enough.
    """
    values = list(fields.values())
    if fields.keys() in ({"columns", "data"}, {"columns", "index", "data"}):  # pandas' "split".
        columns, data = fields["columns"], fields["data"]
        if type(data) is list and all(type(r) is list and len(r) == len(columns) for r in data):
            return [dict(zip(map(str, columns), cells, strict=True)) for cells in data]
    if (is_chosen or len(values) > 1) and _are_columns(fields):
        return [dict(zip(fields, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(map(str.isdigit, fields)) and all(type(v) is dict and v for v in values):
        return values
    return _records_by_index(fields, is_chosen=is_chosen)


def _are_columns(fields: dict[str, Any]) -> bool:
    lists = [value for value in fields.values() if type(value) is list and value]
    if len(lists) < len(fields) or len({*map(len, lists)}) != 1:
        return False
    # Such as {"train": [...], "test": [...]}, if those happen to be of one length.
    if all(type(column[0]) is dict for column in lists) and "state" not in fields:
        return False
    holds_cases = any(_looks_like_cases(v) for name, v in fields.items() if name != "state")
    return not holds_cases and not any(map(_is_one_cases_list, fields, lists))


def holds_no_cases(fields: dict[str, Any]) -> bool:
    """Return true for a document such as {"cases": []}, which has an empty list and no evidence."""
    has_evidence = any(value != [] and role_of(name) for name, value in fields.items())
    empty = [name for name, value in fields.items() if value == []]
    is_a_set = len(empty) == len(fields) or any(
        map(_SET_OF_CASES.fullmatch, map(snake_case, empty))
    )
    return bool(empty) and is_a_set and not (has_evidence or {"id", "state"} & fields.keys())


def uneven_columns(fields: dict[str, Any]) -> str | None:
    if not all(type(value) is list and role_of(name) for name, value in fields.items()):
        return None
    sizes = ", ".join(f"{name} has {len(value):,}" for name, value in fields.items())
    return sizes if len({*map(len, fields.values())}) > 1 else None


def _records_by_index(columns: dict[str, Any], *, is_chosen: bool) -> list[Any] | None:
    """Each column maps a row's index to its cell, as pandas writes a data frame by default."""
    if not columns or not all(type(column) is dict and column for column in columns.values()):
        return None
    index = dict.fromkeys(key for column in columns.values() for key in column)
    if all(key.lstrip("-").isdigit() for key in index):
        return [{name: column.get(key) for name, column in columns.items()} for key in index]
    # One case's input and output may also have the same keys, but those seldom hold digits.
    if not is_chosen and not all(re.search(r"\d", key) for key in index):
        return None
    has_fields = any(role_of(name) or name == "state" for name in columns)
    is_full = len(columns) > 1 and all(len(column) == len(index) for column in columns.values())
    if has_fields and is_full and len(index) > 1 and not any(map(role_of, index)):
        return [{"id": key} | {name: col[key] for name, col in columns.items()} for key in index]
    return None


def is_a_whole_case(fields: dict[str, Any]) -> bool:
    """Return true if an object has an input and an output of its own, beside any list in it."""
    roles = {role_of(name) for name, value in fields.items() if value and type(value) is not list}
    return Role.INPUT in roles and Role.OUTPUT in roles


def places_of_cases(fields: dict[str, Any]) -> list[str]:
    """Return where an object may hold many cases, the likeliest first. Empty if it is one case.

    The more evidence the object has of its own, the more a list in it must look like cases.
    """
    if not fields or not fields.keys().isdisjoint(TELEMETRY_KEYS):
        return []
    is_whole = is_a_whole_case(fields)
    searched = {
        name: value
        for name, value in fields.items()
        if name != "state" and not (is_whole and role_of(name) is Role.CONTEXT)
    }
    lists = dict(_lists_of_objects(searched, "", _MAX_DEPTH))
    if likely := [place for place, items in lists.items() if _looks_like_cases(items)]:
        return likely
    possible = [place for place, items in lists.items() if _may_be_cases(items)]
    if not is_empty(fields.get("state")) and type(fields.get("id")) is not list:
        return possible if type(fields["state"]) is str else []  # It may be a job's status.
    evidence = {
        name: value
        for name, value in fields.items()
        if role_of(name)
        and value
        and name.lower() not in _DESCRIPTIVE
        and quoted(name) not in lists
    }
    if place := _place_of_columns(fields, evidence):
        return [place]
    if any(role_of(name) in _OUTPUTS for name in evidence):
        return []
    if any(map(_is_one_piece_of_work, fields, fields.values())):
        return possible
    if len(fields) == 1 and _looks_like_cases(list(fields.values())):
        return []  # It is one case in a wrapper.
    if not evidence and (place := _place_of_a_map(fields)):
        return [place]
    by_size = sorted(lists, key=lambda place: -len(lists[place]))
    named = [p for p in by_size if len(lists[p]) > 1 and _SET_OF_CASES.fullmatch(snake_case(p))]
    return possible or (named if evidence else by_size)


def _place_of_columns(fields: dict[str, Any], evidence: dict[str, Any]) -> str | None:
    """Return an expression for evidence that is all columns, though not a plain table."""
    if _records_by_index(fields, is_chosen=True):
        return "@"
    if not evidence or not all(map(_may_be_a_column, evidence, evidence.values())):
        return None
    if len(evidence) == 1:
        [(name, cells)] = evidence.items()
        is_many_outputs = role_of(name) is Role.OUTPUT and name.endswith("s")
        if not is_many_outputs and not all(type(value) is list for value in fields.values()):
            return None
        if type(cells[0]) is dict:
            return quoted(name)
    return "{" + ", ".join(f"{quoted(name)}: {quoted(name)}" for name in evidence) + "}"


def _place_of_a_map(fields: dict[str, Any]) -> str | None:
    """Return an expression for the cases of an object that keeps each under its id."""
    values = list(fields.values())
    if len(values) > 1 and all(map(speakers_in, values)):
        return f"*.{_AS_A_CASE}"
    objects = [value for value in values if type(value) is dict]
    if len(objects) < 2 or not _each_is_a_case(objects):
        return None
    return "*" if len(objects) == len(values) else "values(@)[?type(@) == 'object']"


def _each_is_a_case(objects: list[Any]) -> bool:
    sample = objects[:_ITEMS_LOOKED_AT]
    have_one_form = all(each.keys() == sample[0].keys() for each in sample)
    return _looks_like_cases(sample) or (have_one_form and _may_be_cases(sample))


def _may_be_cases(items: list[Any]) -> bool:
    """Return true for several objects that each have an output, or an input and an answer key."""
    names = {name for item in items[:_ITEMS_LOOKED_AT] if type(item) is dict for name in item}
    roles = {role_of(name) for name in names if name not in ("text", "content", "patch", "diff")}
    has_a_key = any(map(is_an_answer_key, names))
    return len(items) > 1 and (
        not roles.isdisjoint(_OUTPUTS) or (has_a_key and Role.INPUT in roles)
    )


def _may_be_a_column(name: str, value: Any) -> bool:
    return type(value) is list and len(value) > 1 and not _is_one_cases_list(name, value)


def _is_one_cases_list(name: str, items: list[Any]) -> bool:
    """Return true for a conversation or a trace. A column of those would be a list of lists."""
    is_plural = name.lower() == "conversations"
    is_named = role_of(name) is Role.TRACE and not is_plural and not _holds_conversations(items)
    if speakers_in(items) or _is_one_piece_of_work(name, items):
        return True
    return is_named and not all(type(item) is list for item in items)


def _is_one_piece_of_work(name: str, items: Any) -> bool:
    """Return true for the files of one change, or the parts of one call, as an API lists them."""
    if type(items) is not list or not items or not all(type(item) is dict for item in items):
        return False
    if has_text_parts(items):
        return not any("id" in item for item in items)
    if name in ("candidates", "choices", "contents"):
        return all(map(is_a_message, items))
    if name == "parts":
        return all(len(item) == 1 or "thought" in item for item in items)
    are_files = all(is_from_github(i) or i.keys() >= {"old_path", "new_path"} for i in items)
    return are_files and not any("id" in item or _looks_like_cases([item]) for item in items)


def _holds_conversations(items: list[Any]) -> bool:
    first = items[0] if items and type(items[0]) is dict else {}
    return any(map(speakers_in, first.values()))


def _lists_of_objects(
    fields: dict[str, Any], prefix: str, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    for name, value in fields.items():
        place = prefix + quoted(name)
        if type(value) is dict and depth:
            if len(value) > 1 and _looks_like_cases(list(value.values())):
                yield f"{place}.*", list(value.values())
            else:
                yield from _lists_of_objects(value, f"{place}.", depth - 1)
        elif type(value) is not list or not (items := [v for v in value[:_ITEMS_LOOKED_AT] if v]):
            continue
        elif len(items) > 1 and not role_of(name) and all(map(speakers_in, items)):
            yield f"{place}[*].{_AS_A_CASE}", [{"messages": item} for item in items]
        elif type(items[0]) is dict:
            is_context = role_of(name) is Role.CONTEXT and not _looks_like_cases(value)
            if not is_context and not _is_one_cases_list(name, value):
                if items[0].keys() >= {"row_idx", "row"}:  # Hugging Face's rows.
                    yield f"{place}[*].row", [v.get("row") for v in value if type(v) is dict]
                else:
                    yield place, value


def _looks_like_cases(items: list[Any]) -> bool:
    """Return true for objects that each have a state, a conversation, or an input and an output."""
    sample = [item for item in items[:_ITEMS_LOOKED_AT] if item is not None]
    if not all(type(item) is dict for item in sample):
        return False
    for item in sample:
        roles = set(map(role_of, item))
        if ("state" in item and type(item["state"]) is not str) or {"id", "state"} <= item.keys():
            return True
        if Role.TRACE in roles or (Role.INPUT in roles and not roles.isdisjoint(_OUTPUTS)):
            return True
    return False
