"""The settings that `init` proposes for a file of cases."""

from dataclasses import dataclass, field
from typing import Any

from regrade.core.evidence import is_empty


@dataclass
class Guess:
    state: dict[str, str] = field(default_factory=dict)
    """The suite's [state] table: each name, with its expression."""
    optional: set[str] = field(default_factory=set)
    """The names in `state` that some cases lack."""
    fields: dict[str, str] = field(default_factory=dict)
    """The suite's [fields] table."""
    left_out: dict[str, str] = field(default_factory=dict)
    """What is not sent, in the form of `state`."""
    has_output: bool = True
    for_shipped_suites: dict[str, str] = field(default_factory=dict)
    """Expressions that replace a shipped suite's own under the same names."""
    notes: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    """The cases that it was made from."""


def columns_of(objects: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Return each field's non-empty values, with the fields in the order they first appear."""
    columns: dict[str, list[Any]] = {}
    for fields in objects:
        for name, value in fields.items():
            values = columns.setdefault(name, [])
            if not is_empty(value):
                values.append(value)
    return columns
