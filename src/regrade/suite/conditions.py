"""Checks and `when`: expressions that must come out true or false.

JMESPath answers whatever a case holds: to it "failed" is true, and null is not 'failed'. Here, a
value that could mean two things is a doubt, and the condition is tried with each meaning. A check
passes, and a question is skipped, only if every reading agrees.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from regrade.suite.condition_compiler import compile_condition
from regrade.suite.doubts import Doubt, Reading, other_results
from regrade.suite.expressions import (
    MISFITS,
    ExpressionError,
    brief,
    condition_tree,
    expression,
    first_found,
    misfit,
)
from regrade.suite.field_reads import field_reads
from regrade.suite.truth import is_lost

_NO_ANSWER = {
    Doubt.NO_ORDER: "compares the size of a value that is not a number",
    Doubt.WRONG_SHAPE: "looks inside a value of another shape, such as text where it expects an"
    " object or a list",
    Doubt.TEXT_OR_LIST: "reads a value that could be a text or a list. Write name[*] for the list,"
    " or to_string(name) for the text",
}
_PRESENT = {Doubt.OTHER_ITEMS, Doubt.OTHER_VALUE}
_TAKE_THE_STRICTER = {Doubt.FAILURE, Doubt.NO_PATHS, Doubt.NEARLY_EQUAL}


class Condition:
    """A check or a `when`. Its methods raise ExpressionError if a case gives no clear answer.

    `optional` names the fields whose absence is an answer, and not a loss.
    """

    def __init__(self, text: str, optional: tuple[str, ...] = ()) -> None:
        self.text = text
        self._truth = compile_condition(condition_tree(expression(text).tree), optional)

    def passes(self, row: dict[str, Any]) -> bool:
        """Return the result of this condition as a check."""
        return self._result(row, Reading(), stricter=False)

    def applies(self, row: dict[str, Any]) -> bool:
        """Return the result of this condition as a question's `when`."""
        return self._result(row, Reading(), stricter=True)

    def skips_for_lack_of(self, row: dict[str, Any]) -> tuple[str, ...]:
        """Return the lost fields of a case, if this `when` is false and could be true with them."""
        reading = Reading()
        with suppress(ExpressionError):
            if not self._result(row, reading, stricter=True) and reading:
                others, _ = other_results(reading, lambda other: self._result_or_none(row, other))
                if others != {False}:
                    return reading.lost_names or self._lost_at_the_top(row)
        return ()

    def _lost_at_the_top(self, row: dict[str, Any]) -> tuple[str, ...]:
        """In `meta | kind == 'sql'`, the step that meets a lost `meta` does not know its name."""
        reads = [read for read in field_reads(self.text, True).reads if read.on_row]
        return tuple(r.routes[0][-1] for r in reads if is_lost(first_found(row, r.routes)))

    def _result(self, row: dict[str, Any], reading: Reading, *, stricter: bool) -> bool:
        """`stricter` is the result that cannot make a case pass by mistake."""
        try:
            first: bool | None = self._truth(row, reading)
        except MISFITS as error:
            raise misfit(self.text, error) from None
        if first is None:
            raise ExpressionError(f"{brief(self.text)} gives nothing, not true or false")
        if not reading:
            return first
        others, doubts = other_results(reading, lambda other: self._result_or_none(row, other))
        if others == {first}:
            return first
        if doubts.isdisjoint(_NO_ANSWER):
            if doubts & _TAKE_THE_STRICTER or (stricter and Doubt.OTHER_TYPE in doubts):
                return stricter
            if stricter and Doubt.LOST in doubts:  # A case with no `kind` is not of that kind.
                return first
            if first is False:  # As `!error` is for a message.
                return False
            if stricter and doubts <= _PRESENT:  # As in `when = "sources && kind == 'qa'"`.
                return True
        lost_name = next(iter(reading.lost_names), "")
        raise ExpressionError(f"{brief(self.text)} {_explanation(doubts, lost_name)}")

    def _result_or_none(self, row: dict[str, Any], reading: Reading) -> bool | None:
        try:
            result: bool | None = self._truth(row, reading)
        except MISFITS:
            return None
        return result


condition = lru_cache(maxsize=1024)(Condition)


def _explanation(doubts: set[Doubt], lost_name: str) -> str:
    if lost_name and Doubt.NO_ORDER in doubts:
        return f'compares the size of "{lost_name}", which is null, absent or blank here'
    for doubt, explanation in _NO_ANSWER.items():
        if doubt in doubts:
            return explanation
    if lost_name:
        return (
            f'depends on "{lost_name}", which is null, absent or blank here. If that is fine, give'
            f' it a default with ||, or write optional = ["{lost_name}"] under [fields]'
        )
    if Doubt.LOST in doubts:
        return (
            "depends on an item that is null, absent or blank. To skip such items, filter the list"
            " with [?@ != `null`]"
        )
    if Doubt.OTHER_TYPE in doubts:
        return "compares values of different types, such as text and a number"
    return (
        "depends on a value that is neither true nor false. Compare it, as in status == 'done', or"
        " write !!name to ask only whether it is there"
    )
