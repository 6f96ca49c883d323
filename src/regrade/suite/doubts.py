"""The places where a case can be read in two ways, and the search through all such readings."""

from collections.abc import Callable, Hashable
from enum import Enum, auto

_MOST_READINGS = 256


class Doubt(Enum):
    """Why a part of a condition could be true or false."""

    LOST = auto()
    """A value is null, absent or blank, and so could have been anything."""
    NO_ORDER = auto()
    """`<` or `>` was given something other than two numbers or two times."""
    WRONG_SHAPE = auto()
    """A step such as `.error` or `[0]` met a value that has no such parts, such as text."""
    TEXT_OR_LIST = auto()
    """A function was given a text that spells a list, as a table's cell does."""
    OTHER_TYPE = auto()
    """A number or a boolean is compared with a text that spells neither."""
    NEARLY_EQUAL = auto()
    """Two texts differ only in letter case, or in their spaces or quotes."""
    FAILURE = auto()
    """It is a word such as "failed", which is false for `built`, but true for `error`."""
    NO_PATHS = auto()
    """`touches` was given a diff that does not clearly name its files."""
    OTHER_VALUE = auto()
    """It may be a message, which is present, or a status such as "pending", which is not true."""
    OTHER_ITEMS = auto()
    """It is a list or an object, which is present, but not all of its items are true."""


class UnknownValueError(Exception):
    """Leaves the nearest enclosing truth in doubt. In a list, it stands for the unknown item."""

    def __init__(self, doubt: Doubt) -> None:
        self.doubt = doubt


class Reading(dict[tuple[Hashable, Doubt], bool]):
    """One way to read a case: for each doubt that was met, whether its first meaning is taken."""

    lost_names: tuple[str, ...] = ()
    """The fields that were found to be lost, in that order."""

    def takes_first(self, place: Hashable, doubt: Doubt) -> bool:
        return self.setdefault((place, doubt), True)

    def meet_lost(self, name: str = "") -> None:
        """Go on with a lost value as JMESPath does, or in the other reading take it as unknown."""
        if name and name not in self.lost_names:
            self.lost_names += (name,)
        if not self.takes_first(None, Doubt.LOST):
            raise UnknownValueError(Doubt.LOST)


def other_results(
    first: Reading, result_of: Callable[[Reading], bool | None]
) -> tuple[set[bool | None], set[Doubt]]:
    """Return the results of every reading after the first, and all the doubts that were met."""
    results, doubts, reading = set[bool | None](), set[Doubt](), first
    for _ in range(_MOST_READINGS):
        doubts.update(doubt for _, doubt in reading)
        # As in counting: change the last choice that can still change, and forget those after it.
        choices = list(reading.items())
        while choices and not choices[-1][1]:
            choices.pop()
        if not choices:
            return results, doubts
        reading = Reading([*choices[:-1], (choices[-1][0], False)])
        results.add(result_of(reading))
    return {True, False}, doubts
