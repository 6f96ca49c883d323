"""Recording what people say about a run's cases. The grader's verdict is never rewritten."""

import dataclasses
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from regrade.cases.python_values import rows_of
from regrade.cases.sources import read_rows
from regrade.core.errors import RegradeError
from regrade.core.folder import Folder
from regrade.core.label import LabelEvent, Review, Sampling
from regrade.core.result import Result
from regrade.core.verdict import Verdict
from regrade.decide.releases import covered_by_a_pass, settle
from regrade.decide.reviews import events_in_force, review_of
from regrade.store.chain import now
from regrade.store.label_history import (
    is_given_again,
    order_at,
    passes_of_unknown_order,
    same_labels,
    withdrawn,
    without,
)
from regrade.store.label_rows import CaseLabels, read_label_rows, refusal
from regrade.store.reader import log_path
from regrade.store.run import open_run
from regrade.store.writer import LogWriter

if TYPE_CHECKING:
    from regrade.store.columns import Columns

LabelSource = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
"""A JSON Lines, CSV or TSV file of labels, or its rows as dicts."""


@dataclass(frozen=True)
class Labelled:
    """What `label` or `undo_label` did. The counts are of cases."""

    recorded: int
    unchanged: int = 0
    """They had these labels already."""
    replaced: int = 0
    """An earlier label said the opposite, and was replaced."""
    disputed: int = 0
    """Reviewers now disagree on them, so they need review."""
    still_failed: int = 0
    """They were labelled pass without an override, so they still fail."""
    out_of_date: int = 0
    """They are not released: their rows are ground truth, only repeat an earlier pass, or do not
    show all that blocks them."""
    blank_rows: int = 0
    """The rows that were skipped because they had no label."""
    head: str | None = None
    """The log's new head hash."""
    superseded: int = 0
    """The row's author has since changed or taken back what it says, and that stands."""
    unread_times: int = 0
    """The rows whose `time` is not a past time in ISO 8601. They count as given now."""
    exported_rows: int = 0
    """The rows that were skipped because they only repeat the label that `export` wrote."""
    ignored_columns: tuple[str, ...] = ()
    """The columns that were not read, in rows that are neither cases nor from an export."""
    still_stands: str | None = None
    """After an undo, what that reviewer still says, such as "pass". None if nothing is left."""

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return asdict(self)


def label(
    run: Folder,
    source: LabelSource | None = None,
    *,
    case: str | int | None = None,
    label: str | bool | float | None = None,
    question: str | None = None,
    value: str | float | bool | None = None,
    labels: Mapping[str, Any] | None = None,
    outcome: str | bool | None = None,
    reason: str | None = None,
    reviewer: str | None = None,
    sample: Sampling | None = None,
    override: bool = False,
) -> Labelled:
    """Record labels in a run: all of them, or none if any is wrong.

    A pass releases a held case from the causes that block it now, and from no later one. A fail
    fails the case. Without `source`, the keywords label one case. With it, they fill the rows'
    empty cells.

    Args:
        run: The run's folder.
        source: A file of labels, or its rows as dicts. The columns are the keywords below, and
            `time`. It may hold several reviewers' labels for one case.
        case: The id of the one case to label.
        label: "pass" or "fail", a word that the suite lists under [fields], or a rating if the
            suite has `pass_at` there.
        question: The id of a single question to label.
        value: That question's answer: true or false, a level from 0, or an option.
        labels: Several such answers, by question id.
        outcome: "pass" or "fail": what later happened in the real world.
        reason: Why.
        reviewer: Who says so. Labels with no name all count as one reviewer's.
        sample: How the cases were chosen. By default it is "queue" if they are all held.
        override: Let the label overturn a fail, or settle a dispute. It needs a reason.

    Returns:
        Counts of what was recorded, and the log's new head hash.

    Raises:
        RegradeError: A row names an unknown case, question or label, a reviewer has two labels
            for one case and time, a pass may replace a later fail or another person's, or the
            run is in use.

    Example:
        regrade.label("runs/a", "labels.csv", sample="random")
        regrade.label("runs/a", case="pr-812", label="pass", reason="The test covers it.")
    """
    if (source is None) == (case is None):
        raise RegradeError("Give a file of labels, or one case as in: --case ID --label pass.")
    keywords = {
        "case": case,
        "label": label,
        "question": question,
        "value": value,
        "labels": labels,
        "outcome": outcome,
        "reason": reason,
        "reviewer": reviewer,
    }
    defaults = {key: given for key, given in keywords.items() if given is not None}
    if isinstance(source, str | os.PathLike):
        rows = read_rows(os.fspath(source))
    else:
        rows = rows_of([{}] if source is None else source)
    with LogWriter(log_path(run).parent, for_labels=True) as log:
        columns = cache(lambda: _columns(run))
        found = read_label_rows(
            rows,
            log,
            defaults | {"sample": sample},
            has_ratings=lambda: columns().has_ratings,
            override=override,
            numbered=source is not None,
        )
        if unordered := list(passes_of_unknown_order(found, log)):
            raise RegradeError(refusal({"whose order is unknown": unordered}, numbered=True))
        for entry in found.entries.values():
            if entry.said.get("sample") == "random":
                entry.said["population"] = columns().population
        # Labels that are all on held cases came from the queue, even if nobody said so.
        from_queue = all(entry.held for entry in found.entries.values())
        counts = Counter[str]()
        # If this is interrupted, no release must be there without the file's fails.
        for entries in sorted(found.by_case().values(), key=_only_passes):
            counts.update(_record(log, entries, from_queue, from_file=source is not None))
    return Labelled(
        recorded=counts["recorded"],
        unchanged=counts["unchanged"],
        replaced=counts["replaced"],
        disputed=counts["disputed"],
        still_failed=counts["still_failed"],
        out_of_date=counts["out_of_date"],
        blank_rows=found.blank,
        head=log.chain.end.head,
        superseded=counts["superseded"],
        unread_times=found.unread_times,
        exported_rows=found.exported,
        ignored_columns=tuple(found.ignored_columns),
    )


def _only_passes(entries: list[CaseLabels]) -> bool:
    return all(entry.said.get("label") != "fail" for entry in entries)


def _columns(folder: Folder) -> "Columns":
    from regrade.store.columns import columns_of  # NumPy is slow to load.

    with open_run(folder) as run:
        return columns_of(run)


def undo_label(run: Folder, case: str | int, *, reviewer: str | None = None) -> Labelled:
    """Take back a reviewer's latest label, answer or outcome. Call it again to go further back.

    Args:
        run: The run's folder.
        case: The case's id.
        reviewer: Whose label to take back. It can be left out if the case has only one reviewer.

    Returns:
        A count of one, what the reviewer still says, and the log's new head hash. The log keeps
        both the label and the undo.

    Raises:
        RegradeError: There is no such label, it is not clear whose is meant, or the run is in use.
    """
    case = str(case)
    with LogWriter(log_path(run).parent, for_labels=True) as log:
        content = next((result.content_sha256 for result in log.results_of(case)), None)
        events = log.label_events(case, content)
        in_force = events_in_force(events) if review_of(events) else []
        authors = {event.reviewer for event in in_force}
        if reviewer is None and len(authors) == 1:
            reviewer = in_force[0].reviewer
        if reviewer not in authors:
            raise RegradeError(f'{log.path.parent}: case "{case}" {_no_label(reviewer, authors)}')
        own = [event for event in in_force if event.reviewer == reviewer]
        said = replace(review_of(own).by(reviewer), time=None)
        # A label that was only given again goes together with the first one.
        while own and replace(review_of(own).by(reviewer), time=None) == said:
            undo = LabelEvent(order=next_order(events), time=now(), reviewer=reviewer)
            events.append(replace(undo, undoes=own.pop().id))
            log.add_label(case, content, events[-1])
        left = review_of(own, log.suite.fields.pass_at).by(reviewer)
    still_stands = ", ".join(filter(None, [left.label and left.says, left.answers_in_words]))
    return Labelled(recorded=1, head=log.chain.end.head, still_stands=still_stands or None)


def _no_label(reviewer: str | None, authors: set[str | None]) -> str:
    if not authors:
        return "has no label to take back."
    names = ", ".join(sorted(name or "an unnamed reviewer" for name in authors))
    advice = "Say whose to take back with --reviewer." if reviewer is None else ""
    return f"has labels only by {names}. {advice}".rstrip()


def _record(
    log: LogWriter, entries: list[CaseLabels], from_queue: bool, *, from_file: bool
) -> list[str]:
    """Record the entries of one case. Returns the counts of `Labelled` that it adds to."""
    results, pass_at = log.results_of(entries[0].case), log.suite.fields.pass_at
    case, content, before = results[0].case, results[0].content_sha256, results[0].review
    events = log.label_events(case, content)
    earlier, review, recorded = list(events), before, False
    stale = [withdrawn(e, earlier, before.by(e.reviewer)) if from_file else set() for e in entries]
    for entry in entries if from_file else ():
        if entry.said.get("label") == "pass" and is_given_again(entry, log, content):
            entry.seen_repeats.clear()
    for entry in _what_is_left(entries, stale):
        # An override settles what was there before, and not the other rows of its own file.
        settles = tuple(e.id for e in earlier if not entry.time or e.order <= order_at(entry.time))
        if from_file and entry.override:  # Nor, if it is read again, what has been said since.
            given = (e for e in same_labels(entry, earlier) if e.reason == entry.said["reason"])
            settles = next((event.settles for event in given), settles)
        event = _event(entry, results, events, settles)
        is_first = event.label and not review.by(entry.reviewer).label
        if is_first and from_queue and not event.sample:
            event = replace(event, sample="queue")
        after = review_of([*events, event], pass_at)
        old, new = review.by(entry.reviewer), after.by(entry.reviewer)
        if entry.time is None:
            new = replace(new, time=old.time)
        if from_file and old.overruled and (new.time, new.label) == (old.time, old.label):
            # Reading a file again reopens no dispute.
            new = replace(new, overruled=True, covers=old.covers)
        is_new = new != old or after.draws != review.draws
        is_new = is_new or (event.override and after.disputed != review.disputed)
        # A label that is given again has a later time, which counts when runs are combined. A file
        # that is read again is no new judgement.
        if is_new or not from_file:
            log.add_label(case, content, event)
            events, review, recorded = [*events, event], after, recorded or is_new

    latest = {entry.reviewer: entry for entry in entries if "label" in entry.said}.values()
    passes = [entry for entry in latest if entry.said["label"] == "pass"]
    superseded = any(review.by(e.reviewer).label != e.said["label"] for e in latest)
    last_rows = {entry.reviewer: names for entry, names in zip(entries, stale, strict=True)}
    superseded = superseded or any(last_rows.values())
    happened = {
        "recorded": recorded,
        "unchanged": not (recorded or superseded),
        "replaced": before.label not in (None, review.label) and not review.disputed,
        "disputed": bool(review.disputed),
        "still_failed": any(entry.failed for entry in passes) and not review.override,
        "out_of_date": any(_is_out_of_date(entry, results, review) for entry in passes),
        "superseded": superseded,
    }
    return [name for name, did in happened.items() if did]


def _what_is_left(entries: list[CaseLabels], stale: list[set[str]]) -> Iterator[CaseLabels]:
    for entry, names in zip(entries, stale, strict=True):
        said = without(entry.said, names)
        if not names:
            yield entry
        elif said["labels"] or said.keys() & {"label", "outcome"}:
            yield dataclasses.replace(entry, said=said, override=entry.override and "label" in said)


def _event(
    entry: CaseLabels, results: list[Result], events: list[LabelEvent], settles: tuple[str, ...]
) -> LabelEvent:
    event = LabelEvent(order=next_order(events), time=now(), reviewer=entry.reviewer, **entry.said)
    if entry.override:
        event = replace(event, override=True, settles=settles)
    if entry.time:
        order, taken = order_at(entry.time), {other.order for other in events}
        while order in taken:
            order += 1
        event = replace(event, order=order, time=entry.time.isoformat(timespec="milliseconds"))
    elif entry.is_a_copy and event.label == "pass":  # Its age is unknown, so it replaces nothing.
        event = replace(event, order=len(events) + 1)
    if event.label == "pass":
        seen = [result for result in results if result.repeat in entry.seen_repeats]
        event = replace(event, covers=covered_by_a_pass(seen, override=entry.override))
    return event


def _is_out_of_date(entry: CaseLabels, results: list[Result], review: Review) -> bool:
    """True if a pass leaves the case blocked, because its row is not about what blocks it now."""
    unseen = [result for result in results if result.repeat not in entry.seen_repeats]
    own = review.by(entry.reviewer)
    alone = Review(label="pass", override=own.override, covers=own.covers | review.covers)
    blocked = any(settle(r.measurement, r.decision, alone) is not Verdict.PASS for r in unseen)
    return blocked and own.label == "pass" and (entry.held or entry.override)


def next_order(events: list[LabelEvent]) -> int:
    """The `order` of a new event on a case that has these."""
    return max([time.time_ns() // 1_000_000, *(event.order + 1 for event in events)])
