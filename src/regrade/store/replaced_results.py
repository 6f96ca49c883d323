"""The results that later starts have replaced. Only the whole log has them, and not its index."""

from collections import defaultdict

from regrade.core.verdict import Verdict
from regrade.store.chain import read_records
from regrade.store.reader import AuditLog
from regrade.store.records import RemovedRecord, ResultRecord, Seal, Start
from regrade.store.writer import LogWriter


def blocked_since_passing(log: LogWriter) -> dict[str, list[int]]:
    """For each case, the offsets of its results that did not pass, since the last that did."""
    offsets: dict[tuple[str, int], list[int]] = defaultdict(list)
    log.chain.flush()
    for offset, record, _ in read_records(log.path):
        if isinstance(record, ResultRecord) and record.verdict is Verdict.PASS:
            offsets.pop((record.case, record.repeat), None)
        elif isinstance(record, ResultRecord):
            offsets[record.case, record.repeat].append(offset)
    by_case: dict[str, list[int]] = defaultdict(list)
    for (case, _), own in offsets.items():
        by_case[case] += own
    return by_case


def shown_by_samples(log: LogWriter, seed: int) -> dict[str, int]:
    """For each case that had not passed after an earlier start with this seed, that offset.

    Call it once the current start is recorded.
    """
    shown: dict[str, int] = {}
    blocked: dict[str, dict[int, int]] = defaultdict(dict)
    last_seed = None
    log.chain.flush()
    for offset, record, _ in read_records(log.path):
        if isinstance(record, ResultRecord) and record.verdict is Verdict.PASS:
            blocked.get(record.case, {}).pop(record.repeat, None)
        elif isinstance(record, ResultRecord):
            blocked[record.case][record.repeat] = offset
        elif isinstance(record, RemovedRecord):
            blocked.pop(record.case, None)
        elif isinstance(record, Start):
            if last_seed == seed:
                shown = {case: max(at.values()) for case, at in blocked.items() if at} | shown
            last_seed = record.sample_seed
    return shown


def resume_needs_history(log: AuditLog) -> bool:
    """True if a resume must know more of this run than its latest results and settings."""
    if log.start.lacks_history or log.totals.starts == 1:
        return log.start.lacks_history
    is_finished = log.totals.seal and log.totals.seal.finished
    return _hides_a_failure(log) if is_finished else _has_changed_course(log)


def _has_changed_course(log: AuditLog) -> bool:
    """False if each start of an unfinished run only went on with the same input and seed."""
    rows: dict[int, tuple[str, str | None]] = {}
    for _, record, _ in read_records(log.path):
        match record:
            case ResultRecord():
                row = record.case, record.fingerprint
                if rows.setdefault(record.position, row) != row:
                    return True
            case Start(sample_seed=int(seed)) if seed != log.start.sample_seed:
                return True
            case RemovedRecord() | Seal(finished=True):
                return True
    return False


def _hides_a_failure(log: AuditLog) -> bool:
    """True if a result that was not examined whole may stand in for another that did not pass."""
    if log.index.all_passed():
        return False
    blocked: dict[str, set[str | None]] = defaultdict(set)
    partial: set[str] = set()
    unread: set[str] = set()
    has_dropped = False
    for _, record, _ in read_records(log.path):
        if not isinstance(record, ResultRecord | RemovedRecord):
            continue
        partial.discard(record.case)
        unread.discard(record.case)
        if isinstance(record, RemovedRecord):
            has_dropped |= record.case in blocked
        elif record.verdict is not Verdict.PASS:
            blocked[record.case].add(record.fingerprint)
            if record.unanswered or not record.parts:
                (partial if record.parts else unread).add(record.case)
        elif record.repeat == 0:
            blocked.pop(record.case, None)
    return (has_dropped and bool(unread)) or any(len(blocked[c]) > 1 for c in partial | unread)
