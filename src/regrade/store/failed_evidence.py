"""What reviewers failed or took back, which must outlast a change of id and a gap in the runs."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from regrade.core.label import LabelEvent
from regrade.decide.reviews import review_of
from regrade.store.reader import AuditLog
from regrade.store.writer import LogWriter


@dataclass(frozen=True)
class LabelHistory:
    """What people said in one run about one id, while it had one content."""

    run: AuditLog
    case: str
    events: list[LabelEvent]
    own_questions: frozenset[str] | None
    """None if the id no longer has this content, so that its questions are not known."""


class FailedEvidence:
    def __init__(self, runs: Iterable[AuditLog], pass_at: float | None) -> None:
        """Read the runs' labels. Those whose case has since changed or gone count too.

        `pass_at` is the lowest rating that passes in the run that they are for.
        """
        self._pass_at = pass_at
        self._histories: defaultdict[str, list[LabelHistory]] = defaultdict(list)
        self._undos: list[tuple[str, LabelHistory]] = []
        for run in runs:
            self._add(run)

    def _add(self, run: AuditLog) -> None:
        for case, content in run.labelled_contents():
            events = run.label_events(case, content)
            if undos := [event for event in events if _takes_back(event)]:
                self._undos.append((content, LabelHistory(run, case, undos, None)))
            if any(event.may_count_against for event in events):
                current = [r for r in run.results_of(case) if r.content_sha256 == content]
                own = run.own_questions(current[0].measurement.questions) if current else None
                self._histories[content].append(LabelHistory(run, case, events, own))
                # Whoever fails a row that could not be graded has failed its evidence too.
                if current and (unsent := current[0].facts.unsent_state_sha256):
                    self._histories[unsent].append(LabelHistory(run, case, events, None))

    def __contains__(self, content_sha256: str | None) -> bool:
        return content_sha256 in self._histories

    def copy_to(self, log: LogWriter, *, except_for: Container[str] = ()) -> None:
        """Copy each history under its own id, since a later run may have its evidence again.

        Every undo is copied, since an older run may bring back the label that it took back.
        """
        for content, histories in self._histories.items():
            for each in histories if content not in except_for else ():
                log.copy_labels(each.run, each.case, content, each.events)
        for content, each in self._undos:
            log.copy_labels(each.run, each.case, content, each.events)

    def no_longer_failed(self) -> set[str]:
        """The contents whose fails have all been undone or replaced."""
        return {
            content
            for content, histories in self._histories.items()
            if not any(self._still_fails(each.events) for each in histories)
        }

    def standing_fails(
        self, content_sha256: str, own: frozenset[str] | None
    ) -> Iterator[LabelHistory]:
        """The histories that fail this content, with these questions of the case's own, or any."""
        histories = self._histories[content_sha256]
        for history in histories:
            # A copy under another id shares its first events, and may hold an undo of them.
            copies = [other for other in histories if _share_an_event(history, other)]
            events = list(history.events)
            for copy in copies:
                events += [event for event in copy.events if event not in events]
            known = {copy.own_questions for copy in copies} - {None}
            at_the_time = {frozenset(e.own_questions) for e in events if e.may_count_against}
            is_the_same = own is None or not known or own in known | at_the_time
            if is_the_same and self._still_fails(events):
                yield LabelHistory(history.run, history.case, events, own if known else None)

    def _still_fails(self, events: list[LabelEvent]) -> bool:
        review = review_of(events, self._pass_at)
        return review.label == "fail" or bool(review.disputed)


def _takes_back(event: LabelEvent) -> bool:
    """In format 1, an undo is an event that replaces all others and has no label."""
    return event.undoes is not None or (event.replaces_all and event.label is None)


def _share_an_event(one: LabelHistory, other: LabelHistory) -> bool:
    return any(event in other.events for event in one.events)
