"""Joining the shards of a run into one ordinary run."""

import shutil
import uuid
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from regrade.core.errors import LogWriteError, RegradeError
from regrade.core.folder import Folder
from regrade.core.shard import Shard
from regrade.store import cache
from regrade.store.chain import ChainEnd, read_records
from regrade.store.failed_evidence import FailedEvidence
from regrade.store.index import Index
from regrade.store.lock import locked
from regrade.store.reader import LOG_NAME, AuditLog, log_path
from regrade.store.records import (
    FORMAT,
    DefinitionRecord,
    LabelRecord,
    ReplyRecord,
    ResultRecord,
    RunLink,
    RunRecord,
    Seal,
    Start,
    UpgradeRecord,
    WholeInput,
)
from regrade.store.run import Run, open_run
from regrade.store.states import STATES_NAME
from regrade.store.writer import LogWriter


@dataclass(frozen=True)
class _FinishedShard:
    path: Path
    shard: Shard
    run: RunRecord
    start: Start
    suite_sha256: str
    provider: str
    served: str | None
    input: WholeInput
    pace: str
    notes: tuple[str, ...]
    end: ChainEnd


_MUST_AGREE: dict[str, Callable[[_FinishedShard], Any]] = {
    "number of shards": lambda each: each.shard.of,
    "suite": lambda each: each.suite_sha256,
    "model": lambda each: each.start.model,
    "provider or prompt": lambda each: (each.provider, each.start.prompt),
    "served model": lambda each: each.served,
    "input": lambda each: each.input.sha256,
    "--repeats": lambda each: each.start.repeats,
    "--advisory": lambda each: each.start.advisory,
}


def merge(*runs: Folder, out: Folder) -> Run:
    """Join all the shards of a run into one ordinary run.

    Args:
        *runs: The folder of each shard, in any order.
        out: A new folder. The merged run appears there complete, or not at all.

    Returns:
        The merged run, with the shards' answers, costs and labels.

    Raises:
        RegradeError: A shard is missing, repeated, unfinished or altered, the shards are not of
            one run, or `out` already holds a run.
    """
    folder = Path(out)
    _check_unused(folder)
    shards = sorted(map(_read_shard, runs), key=lambda each: each.shard)
    _check_same_run(shards)
    made, draft = not folder.exists(), folder / ".merging"
    with locked(folder):
        _check_unused(folder)
        try:
            shutil.rmtree(draft, ignore_errors=True)  # A killed merge leaves one.
            _write(shards, draft)
            _publish(draft, folder)
        except LogWriteError as error:
            raise RegradeError(
                f"{folder}: cannot write: {error.__cause__}. Free some space, and merge again."
            ) from error
        finally:
            complete = (folder / LOG_NAME).exists()
            shutil.rmtree(folder if made and not complete else draft, ignore_errors=True)
    return open_run(folder)


def _check_unused(folder: Path) -> None:
    if (folder / LOG_NAME).exists():
        raise RegradeError(f"{folder} holds a run already. Choose a new --out.")


def _read_shard(run: Folder) -> _FinishedShard:
    path = log_path(run)
    with AuditLog(path, use_cache=False) as log:
        start, seal, end = log.totals.start, log.totals.seal, log.index.end
        if start and not start.shard:
            raise RegradeError(f"{path.parent}: not a shard. Only runs made with --shard merge.")
        if not (start and seal and seal.finished and seal.input) or path.stat().st_size != end.size:
            raise RegradeError(
                f"{path.parent}: this shard is unfinished. Run its command again to resume it."
            )
        return _FinishedShard(
            path=path,
            shard=Shard.parse(str(start.shard)),
            run=log.run,
            start=start,
            suite_sha256=log.suite.sha256,
            provider=log.provider,
            served=log.totals.model,
            input=seal.input,
            pace=seal.pace,
            notes=log.totals.notes,
            end=end,
        )


def _check_same_run(shards: Sequence[_FinishedShard]) -> None:
    if not shards:
        raise RegradeError("No shards: name the folder of each.")
    for what, read in _MUST_AGREE.items():
        folders = {read(each): each.path.parent for each in shards}
        folders.pop(None, None)  # A shard that asked nothing has no served model.
        if len(folders) > 1:
            (ours, one), (theirs, other) = islice(folders.items(), 2)
            raise RegradeError(
                f"{other} has another {what} than {one} ({theirs}, not {ours}), so they are not"
                " shards of one run. Grade the one that differs again, into a new --out."
            )
    for each in shards:
        twins = [str(other.path.parent) for other in shards if other.shard == each.shard]
        if len(twins) > 1:
            raise RegradeError(f"Shard {each.shard} is repeated: {', '.join(twins)}. Name it once.")
    count, given = shards[0].shard.of, {each.shard.number for each in shards}
    if missing := [f"{n}/{count}" for n in range(1, count + 1) if n not in given]:
        raise RegradeError(f"Shards are missing: {', '.join(missing)}. Name all {count} folders.")


def _write(shards: Sequence[_FinishedShard], folder: Path) -> None:
    first = shards[0]
    with LogWriter(folder) as log, ExitStack() as opened:
        began = min(each.run.time for each in shards)
        # It begins in the oldest format that it holds, and the writer then marks the upgrade.
        oldest = min(FORMAT, *(each.run.format for each in shards))
        log.append(RunRecord(format=oldest, id=uuid.uuid4().hex, time=began))
        sources = [opened.enter_context(AuditLog(each.path)) for each in shards]
        failed = FailedEvidence(sources, sources[0].suite.fields.pass_at)
        for each, source in zip(shards, sources, strict=True):
            _copy_records(each, log, failed)
            _copy_labels(source, log)
            _copy_states(each.path.with_name(STATES_NAME), folder / STATES_NAME)
        failed.copy_to(log)
        _check_each_case_once(log, first.input.cases)
        start = Start(
            model=first.start.model,
            provider=first.start.provider,
            prompt=first.start.prompt,
            base_url=first.start.base_url,
            repeats=first.start.repeats,
            advisory=first.start.advisory,
            files=first.start.files,
            not_in_ids=first.start.not_in_ids,
            suite_file=first.start.suite_file,
            price_usd_per_mtok=first.start.price_usd_per_mtok,
            keep_states=all(each.start.keep_states for each in shards),
            lacks_history=any(each.start.lacks_history for each in shards),
            replayed=next(filter(None, (each.start.replayed for each in shards)), None),
            merged=[RunLink(shard=str(s.shard), run=s.run.id, head=s.end.head) for s in shards],
        )
        log.begin(log.suite, start)
        # "No case had this field" is true of the run only if every shard says it.
        said = Counter(note for each in shards for note in each.notes)
        for each in shards:
            for note in each.notes:
                log.add_note(note if said[note] == len(shards) else f"Shard {each.shard}: {note}")
        paces = {each.pace for each in shards} - {""}
        log.end(None, pace=f"In a shard: {min(paces)}" if paces else "")


def _check_each_case_once(log: LogWriter, expected: int) -> None:
    cases = log.index.count_cases()
    if cases != expected:
        raise RegradeError(
            f"The shards hold {cases:,} cases, and their input had {expected:,}."
            " Resume each with the command that began it."
        )
    if log.index.query("SELECT count(DISTINCT position) FROM results").fetchone()[0] != cases:
        raise RegradeError(
            "The shards gave the cases different ids, so they hold some twice and lack others."
            " Grade each again with the same --reuse, into a new --out."
        )


def _copy_records(shard: _FinishedShard, log: LogWriter, failed: FailedEvidence) -> None:
    """Copy them as they are, with their times and the starts that price them. Offsets change."""
    old_offsets, new_offsets, head = array("q"), array("q"), None
    for offset, record, head in read_records(shard.path):  # noqa: B007
        if isinstance(record, RunRecord | UpgradeRecord | Seal | LabelRecord):
            continue
        if isinstance(record, DefinitionRecord) and log.index.definition(record.sha256):
            continue
        if isinstance(record, ResultRecord):
            for part in record.parts:
                part.reply = new_offsets[bisect_left(old_offsets, part.reply)]
        elif isinstance(record, ReplyRecord) and record.origin is None:
            record.in_shard = record.first_recorded(shard.run.id, offset)
        new_offset = log.append(record)
        if isinstance(record, ReplyRecord):
            old_offsets.append(offset)
            new_offsets.append(new_offset)
        elif isinstance(record, ResultRecord) and record.state_sha256 in failed:
            _copy_fails_that_changed_shard(record, log, failed)
    if head != shard.end.head:
        raise RegradeError(f"{shard.path.parent} changed during the merge. Merge again.")


def _copy_fails_that_changed_shard(
    result: ResultRecord, log: LogWriter, failed: FailedEvidence
) -> None:
    """A new id can move evidence to another shard, and leave its fail behind in the old one."""
    assert result.state_sha256 is not None
    own = log.own_questions(log.questions(result.questions))
    for fail in failed.standing_fails(result.state_sha256, own):
        if fail.own_questions is None:
            log.copy_labels(fail.run, result.case, result.state_sha256, fail.events)


def _copy_labels(source: AuditLog, log: LogWriter) -> None:
    for case in source.index.labelled_cases():
        log.copy_labels(source, case, source.results_of(case)[0].content_sha256)


def _copy_states(source: Path, target: Path) -> None:
    if source.exists():
        with source.open("rb") as theirs, target.open("ab") as ours:
            shutil.copyfileobj(theirs, ours)
            ours.write(b"\n")  # A kill may have left the last line unfinished.


def _publish(draft: Path, folder: Path) -> None:
    # Moving a log changes its stamp, and indexing it again would double the time.
    index = Index.published(draft / LOG_NAME, writable=True)
    if (draft / STATES_NAME).exists():
        (draft / STATES_NAME).replace(folder / STATES_NAME)
    path = (draft / LOG_NAME).replace(folder / LOG_NAME)
    if index:
        with closing(index):
            index.publish(path, cache.stamp(path))
