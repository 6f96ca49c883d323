"""Withdrawing the results that were decided before the run learned that the server cuts states."""

from collections.abc import Iterable

from regrade.core.result import Result
from regrade.store.reader import AuditLog
from regrade.store.writer import LogWriter

GRADED_ON_CUT_EVIDENCE = (
    "Some cases were graded before it was known that the server cuts long states, so their results"
    " were withdrawn. Resume the run to grade them again."
)


def withdraw_cut_results(log: LogWriter) -> bool:
    """Remove each case with an answer on cut evidence, and return True if there was one.

    A run that has met such a server also gets a note that says so.
    """
    if not log.totals.windows:
        return False
    log.add_note(
        f"The server has read only about {min(log.totals.windows):,} tokens of longer requests,"
        " and dropped the rest without saying so. Those answers are not used. Give it a larger"
        " context window to grade long cases whole."
    )
    cases = {
        result.case: None
        for result in map(log.result, log.index.results())
        if _is_on_cut_evidence(log, result)
    }
    for case in cases:
        log.remove(case)
    return bool(cases)


def without_cut_results(log: AuditLog, results: Iterable[Result]) -> Iterable[Result]:
    """Leave out those that the run would have withdrawn, if it had not been killed."""
    if not log.totals.windows:
        return results
    return (result for result in results if not _is_on_cut_evidence(log, result))


def _is_on_cut_evidence(log: AuditLog, result: Result) -> bool:
    return any(log.was_cut(part.reply) for part in result.measurement.parts)
