"""Opens a run for a report. A second process checks a large log while this one reads it."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from regrade.core.errors import DamagedLogError
from regrade.store.columns import Columns, columns_of
from regrade.store.reader import log_path
from regrade.store.request_history import RequestHistory, request_history
from regrade.store.run import Run, log_of, open_run
from regrade.store.second_process import is_worth_a_process, second_process
from regrade.store.verify import Verification, verify_chain


class CheckedRun(NamedTuple):
    """A run whose log is not altered, with everything that takes a pass over that log."""

    run: Run
    verification: Verification
    columns: Columns
    histories: list[RequestHistory]

    @property
    def expected_cases(self) -> int:
        """The size of an unfinished run's input, as far as it was counted. Otherwise 0."""
        return log_of(self.run).totals.expected_cases


def open_checked(
    folder: Path,
    opened: ExitStack,
    *,
    requests: bool = True,
    meanwhile: Callable[[Run, Columns], object] = lambda run, columns: None,
) -> CheckedRun:
    """Return the run, which `opened` will close. It raises if the log is altered or empty.

    Without `requests` it has no histories, which saves a pass over the log. `meanwhile` is the
    caller's own work on the run, which may be done before the check has ended.
    """

    def read() -> tuple[Run, Columns]:
        run = opened.enter_context(open_run(folder))
        columns = columns_of(run)
        meanwhile(run, columns)
        return run, columns

    if not is_worth_a_process(log_path(folder)):
        verification = _verify_or_raise(folder)
        run, columns = read()
        return CheckedRun(run, verification, columns, _histories(run, requests))

    with second_process(_verify_and_read_requests) as process:
        process.send((folder, requests))
        try:
            run, columns = read()
        except Exception:
            _verify_or_raise(folder)  # If the log was altered, that is the error to report.
            raise
        found = process.receive()
    if found is None or found.head != run.head:  # It failed, or the log has grown meanwhile.
        return CheckedRun(run, _verify_or_raise(folder), columns, _histories(run, requests))
    return CheckedRun(run, found.verification, columns, found.histories)


class _FoundInLog(NamedTuple):
    verification: Verification
    histories: list[RequestHistory]
    head: str | None
    """The head hash of the log that the histories are from."""


def _verify_and_read_requests(task: tuple[Path, bool]) -> _FoundInLog:
    folder, requests = task
    verification = _verify_or_raise(folder)
    with open_run(folder) as run:
        return _FoundInLog(verification, _histories(run, requests), run.head)


def _histories(run: Run, are_wanted: bool) -> list[RequestHistory]:
    return request_history(run) if are_wanted else []


def _verify_or_raise(folder: Path) -> Verification:
    verification = verify_chain(folder)
    if verification.state == "altered":
        raise DamagedLogError(verification.message)
    return verification
