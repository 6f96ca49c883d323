"""What a run's input held before a resume and holds now, as far as its log tells."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from regrade.core.case import file_of
from regrade.core.cause import BAD_INPUT, UNREADABLE, CauseCode
from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.store.chain import read_records
from regrade.store.records import RemovedRecord, ResultRecord, Seal, Start
from regrade.store.writer import LogWriter

NOT_A_CASE = BAD_INPUT - {CauseCode.INVALID_CASE, CauseCode.REPEATED_ID}
"""The codes of a row that is repaired by deleting it or by joining it to another."""


class InputRow(NamedTuple):
    file: str
    """Empty for a case that was given in Python."""
    is_readable: bool
    is_a_case: bool


class _Entry(NamedTuple):
    case: str
    position: int
    row: InputRow
    state_sha256: str | None
    blocked_at: int | None
    """The offset of its result, if the grader did not pass it."""


class InputHistory:
    """Reads the whole log. The earlier input is the last one that was graded to its end.

    So the answer is the same however often the resume is stopped and started again.
    """

    def __init__(
        self, log: LogWriter, resumed_at: int, absent: Collection[str], follow: Collection[str]
    ) -> None:
        """`resumed_at` is the log's size before this resume. `follow` chooses ids for `edited`."""
        self.earlier_size = 0
        """The cases of the whole earlier input, or as many as are known to have been in it."""
        self.earlier_files = 0
        """How many files it came from. A pipe counts as none."""
        self.unfinished_size = 0
        """How far into their input the starts got that have been stopped or killed since."""
        self._log = log
        self._earlier: dict[int, _Entry] = {}
        self._current: dict[str, _Entry] = {}
        self._dropped: dict[str, list[int]] = defaultdict(list)
        """By evidence, the blocked results that were removed with no successor examined."""
        self._row = lru_cache(maxsize=None)(InputRow)
        fingerprints = defaultdict[str, set[str | None]](set)
        start: Start | None = None
        seal: Seal | None = None
        log.chain.flush()
        for offset, record, _ in read_records(log.path):
            if isinstance(record, ResultRecord):
                self._add(offset, record, is_earlier=offset < resumed_at)
                if record.case in follow:
                    fingerprints[record.case].add(record.fingerprint)
            elif isinstance(record, RemovedRecord):
                gone = self._current.pop(record.case, None)
                if gone and gone.blocked_at and gone.state_sha256:
                    self._dropped[gone.state_sha256].append(gone.blocked_at)
            elif isinstance(record, Seal):
                seal = seal if seal and seal.finished else record
            elif isinstance(record, Start):
                if self._dropped and seal and (seal.finished or seal.sample):
                    for entry in self._readable():
                        self._dropped.pop(entry.state_sha256 or "", None)
                if start and seal and seal.finished:
                    self._begin_from(start, seal)
                elif start:
                    self.earlier_files = max(self.earlier_files, len(start.files))
                start, seal = record, None
        for case in absent:
            del self._current[case]
        self.earlier = [entry.row for entry in self._earlier.values()]
        self.current = [entry.row for entry in self._current.values()]
        self.edited = {case for case, seen in fingerprints.items() if len(seen) > 1}
        """The followed ids that have had more than one content."""

    def displaced(self) -> Iterator[Result]:
        """The results whose evidence is gone, and whose id has passed to another earlier case.

        That is how a deleted row looks where ids are row numbers.
        """
        earlier = Counter(entry.state_sha256 for entry in self._earlier.values())
        del earlier[None]
        gone = earlier.keys() - {entry.state_sha256 for entry in self._current.values()}
        wanted = {
            (old.case, old.state_sha256)
            for old in self._earlier.values()
            if old.state_sha256 in gone
            and (new := self._current.get(old.case))
            and earlier[new.state_sha256] == 1  # A usual reply, such as "ok", may be a real edit.
        }
        offsets = {
            (record.case, record.repeat): offset
            for offset, record, _ in (read_records(self._log.path) if wanted else ())
            if isinstance(record, ResultRecord) and (record.case, record.state_sha256) in wanted
        }
        return map(self._log.result, offsets.values())

    def renamed(self, absent: list[Result]) -> Iterator[tuple[Result, Iterator[Result]]]:
        """Each of these results whose evidence is now under new ids, with the results of those.

        So too for one that an earlier start removed, as when its successor was not drawn.
        """
        earlier = {entry.case for entry in self._earlier.values()}
        ids = defaultdict(list)
        for entry in self._readable():
            ids[entry.state_sha256].append(entry.case)
        found = [(old, [c for c in ids[old.state_sha256] if c not in earlier]) for old in absent]
        for state_sha256, offsets in self._dropped.items():
            found += [(self._log.result(at), ids[state_sha256]) for at in offsets]
        for old, cases in found:
            if cases and old.settled is not Verdict.PASS:
                yield old, (self._log.results_of(case)[0] for case in cases)

    def _readable(self) -> Iterator[_Entry]:
        return (e for e in self._current.values() if e.state_sha256 and e.row.is_readable)

    def _add(self, offset: int, result: ResultRecord, *, is_earlier: bool) -> None:
        is_unreadable = result.problem or (result.causes and result.causes[0].code in UNREADABLE)
        code = result.causes[0].code if result.causes else None
        is_a_case = code not in NOT_A_CASE and code is not CauseCode.REPEATED_ID
        row = self._row(file_of(result.source), not is_unreadable, is_a_case)
        blocked_at = None if result.verdict is Verdict.PASS else offset
        entry = _Entry(result.case, result.position, row, result.state_sha256, blocked_at)
        self._current[result.case] = entry
        if is_earlier:
            self._earlier.setdefault(result.position, entry)
            self.unfinished_size = max(self.unfinished_size, result.position + 1)

    def _begin_from(self, start: Start, seal: Seal) -> None:
        self._earlier = {entry.position: entry for entry in self._current.values()}
        self.earlier_size = seal.input.cases if seal.input else len(self._earlier)
        self.earlier_files, self.unfinished_size = len(start.files), 0
