"""Telling a field that only some cases have from a column that was dropped.

`when = "kind == 'sql'"` skips a case with no `kind`. That is safe only if its file has the field.
"""

from collections import Counter
from functools import lru_cache

from regrade.core.case import Case, file_of
from regrade.suite.conditions import condition
from regrade.suite.expressions import first_found
from regrade.suite.field_reads import FieldRead, field_reads
from regrade.suite.schema import Suite
from regrade.suite.truth import is_lost


class SkippedQuestions:
    """Finds the questions that a case skips only because it has no value for a field."""

    def __init__(self, suite: Suite) -> None:
        self._suite, self._optional = suite, tuple(suite.fields.optional)
        self._in_suite = {name: q.when for name, q in suite.questions.items() if q.when}
        self._filled: set[tuple[str | None, FieldRead]] = set()
        """Each file with the fields that it has a value for. None stands for any file."""
        self._sizes: Counter[str] = Counter()
        self._open_file: str | None = None
        self._skips: Counter[tuple[str, str]] = Counter()
        self._compared = lru_cache(maxsize=256)(self._compared_fields)

    def look_at(self, case: Case) -> None:
        """Remember which fields the case has. Call it as soon as a case is read."""
        if not (conditions := self._conditions(case)):
            return
        file = self._open_file = file_of(case.source)
        self._sizes[file] += 1
        for when in conditions.values():
            for read in self._compared(when):
                if (file, read) not in self._filled and _is_filled(read, when, case):
                    self._filled.update([(file, read), (None, read)])

    def end(self) -> None:
        """Note that there are no more cases."""
        self._open_file = None

    def of(self, case: Case) -> list[tuple[str, str]]:
        """Return each such question of this case, with the name of the field."""
        return [
            (name, field)
            for name, when in self._conditions(case).items()
            if any(_may_be_lost(read, case) for read in self._compared(when))
            for field in condition(when, self._optional).skips_for_lack_of(case.row)
        ]

    def doubt(self, case: Case, skips: list[tuple[str, str]]) -> str | None:
        """Return why the skips are unsafe, unless the cases so far show each field to be sparse."""
        file = file_of(case.source)
        # Where each case has a file of its own, the files are compared with each other.
        scope = None if self._sizes[file] == 1 and file != self._open_file else file
        for name, field in skips:
            for read in self._compared(self._conditions(case)[name]):
                if any(field in r for r in read.routes) and (scope, read) not in self._filled:
                    return (
                        f"questions.{name}.when: neither this case nor those near it in"
                        f' {file or "the input"} have a value for "{read.name}". If that is right,'
                        f' write optional = ["{read.name}"] under [fields].'
                    )
        return None

    def count(self, skips: list[tuple[str, str]]) -> None:
        """Count a case's skips for the notes."""
        self._skips.update(skips)

    def notes(self) -> list[str]:
        """Return a note on each of the suite's questions that was skipped in this way."""
        return [
            f'"{name}" was not asked of {count:,} {"case" if count == 1 else "cases"} with no value'
            f' for "{field}". If that is expected, write optional = ["{field}"] under [fields].'
            for (name, field), count in self._skips.items()
            if name in self._in_suite
        ]

    def _conditions(self, case: Case) -> dict[str, str]:
        if case.questions is self._suite.questions:
            return self._in_suite
        return {name: question.when for name, question in case.questions.items() if question.when}

    def _compared_fields(self, when: str) -> list[FieldRead]:
        reads = field_reads(when, True).reads
        return [r for r in reads if not r.tests_presence and not self._is_optional(r)]

    def _is_optional(self, read: FieldRead) -> bool:
        return read.name in self._optional or read.routes[0][-1] in self._optional


def _may_be_lost(read: FieldRead, case: Case) -> bool:
    return not read.on_row or is_lost(first_found(case.row, read.routes))


def _is_filled(read: FieldRead, when: str, case: Case) -> bool:
    holders = [case.row] if read.on_row else field_reads(when, True).objects(case.row).get(read, ())
    return any(not is_lost(first_found(holder, read.routes)) for holder in holders)
