"""A stored run's cases, found again in its kept copy or its files, and confirmed by hash."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace
from pydantic_core import from_json

from regrade.cases.case_rows import case_rows
from regrade.cases.numbering import Numbering
from regrade.cases.parse import CaseParser
from regrade.cases.rows import Row
from regrade.core.canonical import to_bytes
from regrade.core.case import Case, Facts
from regrade.core.cause import Cause, CauseCode
from regrade.core.changed_files import changed_files
from regrade.core.folder import Folder
from regrade.core.result import Result
from regrade.plan.unasked import unasked_questions
from regrade.store.run import Run, log_of
from regrade.store.states import kept_rows


class Evidence:
    """Reads the cases once, to disk, and then gives them in any order.

    `files` stand in for the run's own, when those have moved.
    """

    def __init__(self, run: Run, files: Folder | Sequence[Folder] = ()) -> None:
        files = [files] if isinstance(files, str | os.PathLike) else files
        self._suite, self._parser = run.suite, CaseParser(run.suite)
        self.files = [str(Path(file).resolve()) for file in files] or [
            file for file in run.start.files if Path(file).is_file()
        ]
        self._rows = sqlite3.connect("", check_same_thread=False)
        self._rows.execute("CREATE TABLE rows (id TEXT, row)")
        self._store(self._from_files(run))
        self._store(kept_rows(run.folder))
        self._rows.execute("CREATE INDEX by_id ON rows (id)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._rows.close()

    def case(self, result: Result) -> Case:
        """The case behind a result. Its `problem` says so if it is gone or has changed."""
        problem = result.measurement.problem or Cause(CauseCode.EVIDENCE_NOT_FOUND)
        found = self._rows.execute(
            "SELECT row FROM rows WHERE id = ? ORDER BY rowid DESC", (result.case,)
        )
        for (row,) in () if result.measurement.problem else found:
            case, _ = self._parser.parse(Row(result.source, from_json(row)), result.position)
            if case.state_sha256 == result.state_sha256:
                # The rest of the row may have been edited since, so the stored facts are used.
                questions, facts = result.measurement.questions, _with_files(result.facts, case)
                return replace(case, id=result.case, questions=questions, facts=facts)
            problem = Cause(CauseCode.EVIDENCE_CHANGED)
        return Case.unreadable(result.case, result.position, result.source, problem)

    def case_to_grade(self, result: Result) -> Case:
        """The same, but a case has also changed if its row now turns off a question's `when`."""
        case, gaps = self.case(result), result.measurement.gaps
        for name, gap in unasked_questions(case, self._suite).items():
            if gap.code is CauseCode.CONDITION_FALSE and gaps.get(name) != gap:
                problem = Cause(CauseCode.EVIDENCE_CHANGED)
                return Case.unreadable(result.case, result.position, result.source, problem)
        return case

    def _from_files(self, run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
        with closing(Numbering(run.suite, log_of(run).not_in_ids)) as numbering:
            for case in map(numbering.case, case_rows(self.files, run.suite.fields)):
                yield case.id, case.row

    def _store(self, rows: Iterable[tuple[str, dict[str, Any]]]) -> None:
        self._rows.executemany(
            "INSERT INTO rows VALUES (?, ?)", ((name, to_bytes(row)) for name, row in rows)
        )


def _with_files(facts: Facts, case: Case) -> Facts:
    """Add the files that the state names. An earlier version may have recorded fewer of them."""
    changed = changed_files(case.state, None)
    return replace(
        facts,
        paths=tuple(dict.fromkeys(facts.paths + changed.paths)),
        unread_files=tuple(dict.fromkeys(facts.unread_files + changed.unread)),
        renamed_files=facts.renamed_files or changed.renamed,
    )
