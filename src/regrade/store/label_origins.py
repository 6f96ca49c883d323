"""Whether a row of labels is a new judgement, or only repeats a label from somewhere else."""

from typing import Any

from regrade.cases.state import StatePicker
from regrade.core.canonical import sha256, to_bytes
from regrade.core.result import Result
from regrade.decide.releases import causes_id
from regrade.suite.expressions import ExpressionError
from regrade.suite.schema import Suite


def shows(cells: dict[str, Any], result: Result, suite: Suite) -> bool:
    """False if the row was exported while this result had another verdict or other causes."""
    if "causes_id" in cells:
        return _word(cells, "causes_id").partition("-")[0] == causes_id(result, suite)
    exported = "state_sha256" in cells and "verdict" in cells
    return not exported or _word(cells, "verdict") == result.verdict


def shows_a_fail(cells: dict[str, Any]) -> bool:
    """True if the row was exported with the label fail, so that whoever changed it saw that."""
    return _word(cells, "causes_id").endswith("-fail")


def has_exported_label(cells: dict[str, Any], suite: Suite) -> bool:
    """True if the row's label is the one that `export` wrote there."""
    if "label" not in cells or suite.fields.rating(cells["label"]) is not None:
        return False
    label = suite.fields.meaning(cells["label"])
    if "causes_id" in cells:
        return _word(cells, "causes_id").partition("-")[2] == label
    # Version 0.1.0 did not mark its label, so only a label that had changed the verdict is known.
    return "state_sha256" in cells and _word(cells, "verdict") != _word(cells, "settled") == label


def exported_review(cells: dict[str, Any]) -> dict[str, Any]:
    """The review that a line of a JSON Lines export holds. It is empty for any other row."""
    review = cells.get("review")
    return review if isinstance(review, dict) and "state_sha256" in cells else {}


class CaseRows:
    """Recognises a row of a cases file, whose label is ground truth."""

    def __init__(self, suite: Suite) -> None:
        self._picker = StatePicker(suite) if suite.state else None
        self._required = {name for name, field in suite.state.items() if not field.optional}

    def is_a_case(self, row: dict[str, Any], result: Result) -> bool:
        """True if the row holds this result's evidence, or other evidence that is complete."""
        if "state" in row or self._picker is None:
            return "state" in row
        try:
            state = self._picker.state_of(row)
        except ExpressionError:
            return True
        is_complete = state.keys() >= self._required
        return bool(state) and (is_complete or sha256(to_bytes(state)) == result.state_sha256)


def _word(cells: dict[str, Any], key: str) -> str:
    return str(cells.get(key, "")).strip().casefold()
