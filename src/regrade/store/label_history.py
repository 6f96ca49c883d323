"""Whether a row of a file is newer than what the run holds. Only then is it a new judgement."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from regrade.core.label import LabelEvent, ReviewerLabel
from regrade.decide.reviews import events_in_force
from regrade.store.label_rows import CaseLabels, LabelRows
from regrade.store.reader import AuditLog
from regrade.store.records import LabelRecord


def withdrawn(entry: CaseLabels, events: list[LabelEvent], now: ReviewerLabel) -> set[str]:
    """The fields of the row that its author said before, and has since changed or taken back.

    A question's answer is named as "labels.ID". Only a later time shows that such a row is a new
    judgement, and not an old file.
    """
    own = [event for event in events if event.reviewer == entry.reviewer]
    if not own or _is_later(entry, own):
        return set()
    standing = _parts(now.labels, now.outcome)
    before = [_parts(event.labels, event.outcome) for event in own]
    found = {
        name
        for name, value in _parts(entry.said.get("labels", {}), entry.said.get("outcome")).items()
        if standing.get(name) != value and any(old.get(name) == value for old in before)
    }
    if "label" in entry.said and not _has_label(now, entry) and (same := same_labels(entry, own)):
        # After an undo, a pass in an export that shows other causes is from a new export.
        is_undone_pass = now.label is None and entry.said["label"] == "pass"
        if not (is_undone_pass and entry.shown_causes.difference(*(e.covers for e in same))):
            found |= {"label", "rating", "reason"}
    return found


def without(said: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """The fields of an event, less those that `withdrawn` named."""
    answers = {q: v for q, v in said.get("labels", {}).items() if f"labels.{q}" not in names}
    return {key: value for key, value in said.items() if key not in names} | {"labels": answers}


def same_labels(entry: CaseLabels, events: list[LabelEvent]) -> list[LabelEvent]:
    """The events in which the row's author gave its label. A fail for a new reason is another."""
    reason = entry.said.get("reason") if entry.said.get("label") == "fail" else None
    return [
        event
        for event in events
        if event.reviewer == entry.reviewer
        and _has_label(event, entry)
        and reason in (None, event.reason)
    ]


def is_given_again(entry: CaseLabels, log: AuditLog, content: str | None) -> bool:
    """True if the row's author already gave its label, and nothing shows that they looked again.

    The case may since have been blocked by other causes, or have other evidence than `content`.
    """
    if entry.shown_causes:
        return False
    contents = {content}
    if not entry.names_evidence:
        contents |= {
            log.record(at, LabelRecord).state_sha256 for at in log.index.labels(entry.case)
        }
    events = [event for each in contents for event in log.label_events(entry.case, each)]
    given = [
        event
        for event in same_labels(entry, events)
        # A blind label and a copy, whose order is no time, were not meant to release the case.
        if not event.blind and event.order > len(events)
        if not entry.override or event.reason == entry.said["reason"]
    ]
    return bool(given) and not _is_later(entry, given)


def passes_of_unknown_order(found: LabelRows, log: AuditLog) -> Iterator[str]:
    """A message for each pass that would replace a fail, though it may be the older of the two."""
    for case, entries in found.by_case().items():
        labelled = [entry for entry in entries if "label" in entry.said]
        for entry in {entry.reviewer: entry for entry in labelled}.values():
            if time := _time_in_doubt(entry, labelled, log):
                by = f" by {entry.reviewer}" if entry.reviewer else ""
                yield (
                    f'case "{case}" has a fail, and a pass{by} whose time "{time}" does not tell'
                    " which is later. Label the case with --case, or write the times in ISO 8601"
                    ' under "time"'
                )


def order_at(time: datetime) -> int:
    """The `order` of an event at this time."""
    return round(time.timestamp() * 1000)


def _time_in_doubt(entry: CaseLabels, entries: list[CaseLabels], log: AuditLog) -> str | None:
    """The time of the pass, if a reviewer's last row leaves one in force that may be older."""
    unread: str | None = entry.said.get("unread_time")
    is_pass = entry.said["label"] == "pass"
    if entry.time is None and not (unread and is_pass and not entry.is_a_copy):
        return None
    result = log.results_of(entry.case)[0]
    events = log.label_events(entry.case, result.content_sha256)
    if "label" in withdrawn(entry, events, result.review.by(entry.reviewer)):
        return None
    if entry.time is None:
        failers = {e.reviewer for e in entries if e.said["label"] == "fail"}
        failers |= {
            e.reviewer for e in result.review.reviewers if e.label == "fail" and not e.overruled
        }
        return unread if entry.reviewer in failers or (entry.override and failers) else None
    own = [e for e in events_in_force(events) if e.reviewer == entry.reviewer and e.label]
    if not own or own[-1].label == entry.said["label"]:
        return None
    if is_pass:
        time = entry.time.isoformat(timespec="milliseconds")
        return time if time == own[-1].time else None
    day = entry.time.date().isoformat()
    if entry.time.time() == datetime.min.time() and (own[-1].time or "").startswith(day):
        return own[-1].time  # The fail has only a date, which is that of the pass.
    return own[-1].unread_time if order_at(entry.time) < own[-1].order else None


def _has_label(said: LabelEvent | ReviewerLabel, entry: CaseLabels) -> bool:
    rating = entry.said.get("rating")
    is_same = said.label == entry.said.get("label") if rating is None else said.rating == rating
    return is_same and (said.override or not entry.override)


def _is_later(entry: CaseLabels, own: list[LabelEvent]) -> bool:
    if entry.time is None or any(event.unread_time == entry.time.isoformat() for event in own):
        return False
    return order_at(entry.time) > max(event.order for event in own)


def _parts(answers: dict[str, Any], outcome: str | None) -> dict[str, Any]:
    parts = {f"labels.{name}": answer for name, answer in answers.items()}
    return parts | {"outcome": outcome} if outcome else parts
